"""Data for training: arrays, batches and tf.data."""
