"""Tell what a file is from its first bytes. CIFAR rows have no signature of their own."""

import re
import zlib

from . import compression, framing

HEAD_BYTES = 4096

ARRAY_RECORD = "an array_record file of TFDS"
ARROW = "an Arrow file of Hugging Face's cache"
EMPTY = "an empty file"
GZIP = "a gzip file"
HDF5 = "an HDF5 file"
HTML = "a web page"
JPEG = "a JPEG picture"
LFS_POINTER = "a Git LFS pointer"
MATLAB = "the MATLAB edition"
NUMPY = "a NumPy file"
PARQUET = "a parquet file"
PICKLE = "a pickle"
PNG = "a PNG picture"
PYTORCH = "a PyTorch file"
TAR = "a tar archive"
TEXT = "text"
TFRECORD = "a TFRecord file"
ZIP = "a zip archive"
OTHER_ARCHIVES = BZIP2, XZ, SEVEN_ZIP = "a bzip2 file", "an xz file", "a 7z archive"

# A CIFAR row can start like one of these by chance.
UNCERTAIN = (GZIP, JPEG, PICKLE, TEXT)

_SIGNATURES = {
    EMPTY: rb"\Z",
    GZIP: re.escape(compression.GZIP_START),
    PYTORCH: rb"(?s)PK\x03\x04.{26}[^/]{1,200}/data\.pkl|\x80\x02\x8a\x0a\x6c\xfc",
    ARROW: rb"(?s)ARROW1|\xff\xff\xff\xff..\0\0\x10\0\0\0",
    ZIP: rb"PK(\x03\x04|\x05\x06)",
    TAR: rb"(?s).{257}ustar",
    PICKLE: rb"\x80[\x02-\x05][}\]c\x95]|\(dp[0-9]|\}q[\x00\x01][(XU]",
    NUMPY: rb"\x93NUMPY",
    PARQUET: rb"PAR1",
    PNG: rb"\x89PNG",
    JPEG: rb"\xff\xd8\xff",
    MATLAB: rb"MATLAB ",
    HTML: rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|meta|\?xml)",
    LFS_POINTER: rb"version https://git-lfs",
    HDF5: rb"\x89HDF",
    BZIP2: rb"BZh[1-9]1AY",
    XZ: rb"\xfd7zXZ",
    SEVEN_ZIP: rb"7z\xbc\xaf",
    TEXT: rb"(\xef\xbb\xbf)?(?=[^\n,]*[\n,])[\t\r\n -~]+\Z",
}


def identify(head: bytes) -> str | None:
    """A compressed tar or TFRecord counts as a tar or a TFRecord, and not as gzip."""
    if framing.starts_with_header(head):
        return TFRECORD
    if _is_tar_header(head):
        return TAR
    if inner := _inflated(head):
        if framing.starts_with_header(inner):
            return TFRECORD
        if _is_tar_header(inner):
            return TAR
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, head)), None)


def _inflated(head: bytes) -> bytes:
    wbits = compression.wbits_of(head)
    try:
        return zlib.decompressobj(wbits).decompress(head, 512) if wbits else b""
    except zlib.error:
        return b""


def _is_tar_header(head: bytes) -> bool:
    """The oldest tars have no signature, but every header has a checksum."""
    stated = re.match(rb" *([0-7]{3,7})[ \0]", head[148:156])
    return bool(stated and int(stated[1], 8) == sum(head[:148] + b" " * 8 + head[156:512]))
