"""A folder of shards and its manifest: finding, reading, writing and publishing them."""
