"""What every other folder uses: errors, messages, the block, the data set and file names."""
