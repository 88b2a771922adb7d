"""Decode PNG and JPEG pictures, and refuse those that are broken or would lose something."""

import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from io import BytesIO
from itertools import accumulate

import numpy as np

from ..core.block import IMAGE_BYTES, IMAGE_SHAPE, Bytes
from ..core.errors import CifarError

MAX_PICTURE_BYTES = 1 << 20

FaultAt = Callable[[int, str], CifarError]
"""Makes the error for the picture at an index."""

# What comes before and after the data in a 32x32 8-bit RGB PNG that has nothing else.
_PLAIN_START = bytes.fromhex("89504e470d0a1a0a0000000d4948445200000020000000200802000000fc18eda3")
_PLAIN_END = bytes.fromhex("0000000049454e44ae426082")
_MAX_PLAIN_BYTES = 4096
_SCANLINE = 1 + 96

_CHANNELS_BY_COLOUR_TYPE = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
# The width and height of each of the seven passes of an interlaced 32x32 PNG.
_INTERLACED_PASSES = (4, 4), (4, 4), (8, 4), (8, 8), (16, 8), (16, 16), (32, 16)
_JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")  # those that start a segment
_MAX_ZEROS_IN_A_SCAN = 100  # A flat picture, which compresses best, has about 12.
_START_OF_SCAN, _END_OF_JPEG = 0xDA, b"\xff\xd9"


class WrongSize(CifarError):
    """The picture is not 32x32. It may well be intact."""


def decode(pictures: Sequence[bytes], fault_at: FaultAt) -> Bytes:
    pixels = np.empty((len(pictures), IMAGE_BYTES), np.uint8)
    plain = {at: lines for at, picture in enumerate(pictures) if (lines := _scanlines(picture))}
    if plain:
        pixels[[*plain]] = _unfiltered([*plain.values()])
    for at, picture in enumerate(pictures):
        if at not in plain:
            try:
                pixels[at] = np.frombuffer(_decode_any(picture), np.uint8)
            except CifarError as fault:
                located = fault_at(at, fault.message)
                raise replace(fault, **vars(located)) from None  # This keeps the error's class.
    return pixels


def _scanlines(picture: bytes) -> bytes | None:
    """Inflate a PNG of the plainest kind, or return None. zlib's checksum covers every pixel."""
    from isal import isal_zlib

    data = picture[len(_PLAIN_START) + 8 : -len(_PLAIN_END) - 4]
    start = _PLAIN_START + len(data).to_bytes(4, "big") + b"IDAT"
    if len(data) > _MAX_PLAIN_BYTES or not (
        picture.startswith(start) and picture.endswith(_PLAIN_END)
    ):
        return None
    try:
        lines = isal_zlib.decompress(data)
    except isal_zlib.error:  # type: ignore[misc]  # isal's stub is wrong
        return None
    return lines if len(lines) == 32 * _SCANLINE and max(lines[::_SCANLINE]) <= 4 else None


def _unfiltered(scanlines: list[bytes]) -> Bytes:
    """Opening a picture costs Pillow more than decoding it, so give it one tall picture.

    PNG's filters expect zeros above the first row, so each picture gets a black row above it.
    """
    from PIL import Image

    data = zlib.compress(bytes(_SCANLINE).join([b"", *scanlines]), 0)
    tall = Image.frombytes("RGB", (32, 33 * len(scanlines)), data, "zip", "RGB")
    return np.frombuffer(tall.tobytes(), np.uint8).reshape(len(scanlines), -1)[:, -IMAGE_BYTES:]


def _decode_any(picture: bytes) -> bytes:
    from PIL import Image, UnidentifiedImageError

    if len(picture) > MAX_PICTURE_BYTES:
        raise WrongSize("the picture is larger than the limit of 1 MiB, expected 32x32 pixels")
    try:
        image = Image.open(BytesIO(picture), formats=("JPEG", "PNG"))
        if image.size != IMAGE_SHAPE[:2]:
            raise WrongSize(f"the picture is {image.width}x{image.height}, expected 32x32")
        if image.mode == "CMYK" or getattr(image, "is_animated", False):
            raise CifarError("the picture is CMYK or animated, expected one RGB or grey frame")
        if image.format == "PNG":
            _check_png(picture)
        else:
            _check_jpeg(picture)
            # Unlike loading, this fails on bad data even once LOAD_TRUNCATED_IMAGES is set.
            whole = Image.frombytes(image.mode, image.size, picture, "jpeg", image.mode, "")
            return whole.convert("RGB").tobytes()
        if image.has_transparency_data:
            image = image.convert("RGBA")  # type: ignore[assignment]
            if min(image.tobytes("raw", "A")) < 255:
                raise CifarError("the picture has transparency, which would be lost")
        return (image if image.mode == "RGB" else image.convert("RGB")).tobytes()
    except CifarError, MemoryError:
        raise
    except UnidentifiedImageError:
        raise CifarError("is not a PNG or JPEG picture, or its start is broken") from None
    except Exception as error:  # A broken picture can fail in any way.
        raise CifarError(f"the picture is broken ({error})") from None


def _check_png(picture: bytes) -> None:
    """Pillow skips the checksums when it loads, and fills rows that are missing with black."""
    bodies: dict[bytes, list[bytes]] = defaultdict(list)
    at = 8
    while b"IEND" not in bodies:
        end = at + 8 + int.from_bytes(picture[at : at + 4], "big")
        if zlib.crc32(picture[at + 4 : end]).to_bytes(4, "big") != picture[end : end + 4]:
            raise ValueError("it is cut short, or does not match its checksums")
        bodies[picture[at + 4 : at + 8]].append(picture[at + 8 : end])
        at = end + 4
    depth, colour_type, _, _, is_interlaced = bodies[b"IHDR"][0][8:13]
    if depth > 8:
        raise CifarError("the picture has 16 bits a channel, and half would be lost")
    bits = depth * _CHANNELS_BY_COLOUR_TYPE[colour_type]
    passes = _INTERLACED_PASSES if is_interlaced else [(32, 32)]
    rows = [1 + (width * bits + 7) // 8 for width, height in passes for _ in range(height)]
    lines = zlib.decompressobj().decompress(b"".join(bodies[b"IDAT"]), sum(rows))
    if len(lines) < sum(rows) or any(lines[start] > 4 for start in accumulate([0, *rows[:-1]])):
        raise ValueError("some of its rows are missing or damaged")


def _check_jpeg(picture: bytes) -> None:
    """Pillow decodes zeros as pixels, and does not ask for the marker that ends the data."""
    at = 2
    # A segment before the scan may hold a thumbnail, which has an end marker of its own.
    while (marker := _JPEG_MARKER.search(picture, at)) and marker[0][1] != _START_OF_SCAN:
        at = marker.end() + int.from_bytes(picture[marker.end() : marker.end() + 2], "big")
    scans, end, _ = picture[at:].partition(_END_OF_JPEG)
    if not end or bytes(_MAX_ZEROS_IN_A_SCAN) in scans:
        raise ValueError("it is cut short, or a part of it is zeros")
