"""Tell what a file is from its first bytes. CIFAR rows have no signature of their own."""

import re

from . import framing

HEAD_BYTES = 512

EMPTY = "an empty file"
GZIP = "a gzip file"
HTML = "a web page"
MATLAB = "the MATLAB edition"
PICKLE = "a pickle"
TAR = "a tar archive"
TFRECORD = "a TFRecord file"
ZIP = "a zip archive"

ARCHIVES = (GZIP, TAR, ZIP)

_SIGNATURES = {
    EMPTY: rb"\Z",
    GZIP: rb"\x1f\x8b\x08",
    ZIP: rb"PK(\x03\x04|\x05\x06)",
    TAR: rb"(?s).{257}ustar",
    PICKLE: rb"\x80[\x02-\x05][}\]c\x95]|\(dp[0-9]|\}q[\x00\x01]\(",
    MATLAB: rb"MATLAB ",
    HTML: rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|meta|\?xml)",
    "a Git LFS pointer": rb"version https://git-lfs",
    "a bzip2 file": rb"BZh[1-9]1AY",
    "an xz file": rb"\xfd7zXZ",
    "a 7z archive": rb"7z\xbc\xaf",
    "a NumPy file": rb"\x93NUMPY",
    "a PNG picture": rb"\x89PNG",
}


def identify(head: bytes) -> str | None:
    if framing.starts_with_header(head):
        return TFRECORD
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, head)), None)
