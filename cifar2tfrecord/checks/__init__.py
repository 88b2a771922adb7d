"""Fingerprints of the images, and what they show about the data."""
