"""What everything subsets: errors, the block, the data set and the rule for splits."""
