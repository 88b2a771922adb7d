"""Bytes: TFRecord framing, Examples, compression and pictures. Nothing here opens a file."""
