"""The bytes of a TFRecord of images: framing, examples and gzip. Nothing here opens a file."""
