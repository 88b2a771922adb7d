"""What users bring: folders, archives, binary batches and pickles. See `opening.open_source`."""
