"""The Python edition. Its pixels are read where they lie in the pickle."""

import codecs
from collections.abc import Sequence
from functools import cache
from threading import Lock
from typing import IO, Any

import numpy as np

from ...core.block import COARSE_LABEL, LABEL
from ...core.dataset import Part
from ...core.errors import REFETCH, CifarError, blaming
from ...core.splits import is_only_a_split
from ...core.text import listed
from ...system.scratch import Extent, Scratch
from ...system.storage import CHUNK_BYTES, File
from .. import unpickling
from ..unpickling import Call, Skipped
from .arrays import Array, Arrays, StoredArray


def read(files: Sequence[File], scratch: Scratch) -> list[Part]:
    return [_Batch(file, scratch).part() for file in files]


def holds_images(file: File) -> bool:
    try:
        content = unpickling.load(file)
    except CifarError:
        return is_only_a_split(file.name.partition(".")[0])
    return "data" in content and not content.keys().isdisjoint(["labels", "fine_labels"])


class _Batch:
    def __init__(self, file: File, scratch: Scratch) -> None:
        self._file, self._scratch = file, scratch
        self._content = unpickling.load(file)

    def part(self) -> Part:
        fields = {LABEL: "fine_labels" if "fine_labels" in self._content else "labels"}
        if "coarse_labels" in self._content:
            fields[COARSE_LABEL] = "coarse_labels"
        with blaming(self._file.path):
            if not {"data", fields[LABEL]} <= self._content.keys():
                found = listed([key[:40] for key in self._content])
                raise CifarError(
                    f"the pickle has {found}; expected data, and labels or fine_labels"
                )
            labels = {key: self._array(field) for key, field in fields.items()}
            part = Arrays(self._file.path, self._array("data"), labels)
        part.size = self._file.size
        return part

    def _array(self, field: str) -> Array:
        try:
            match self._content[field]:
                case list(items):
                    return np.array([n if type(n) is int else _number(n) for n in items])
                case Call("_reconstruct", _, [_, shape, dtype, fortran, data]):
                    return self._stored(data, shape, dtype, bool(fortran))
                case Call("_frombuffer", [data, dtype, shape, "C" | "F" as order]):
                    return self._stored(data, shape, dtype, order == "F")
                case Call("_frombuffer", [data, dtype, [count, 3, 32, 32], "K", [0, 2, 3, 1]]):
                    # Protocol 5 keeps a view of planes, such as Keras gives, as those planes.
                    return self._stored(data, [count, 3, 32, 32], dtype, False)
        except (ValueError, TypeError, OverflowError):
            pass
        raise CifarError(f"{field} is not an array of numbers")

    def _stored(self, data: object, shape: Any, dtype: object, fortran: bool) -> StoredArray:
        if not all(type(length) is int and length >= 0 for length in shape):
            raise ValueError
        array = StoredArray(self._file.open, 0, tuple(shape), _dtype(dtype), fortran)
        match data:
            case Skipped(offset, size):
                array = array._replace(offset=offset)
            case Call("encode", [Skipped() as text, "latin1"]):
                return _decoded_when_read(array, text, self._file, self._scratch)
            case _:
                extent = self._scratch.keep(unpickling.as_bytes(data))
                array, size = array._replace(open=extent.open), extent.size
        if size != array.nbytes:
            raise ValueError
        return array


def _decoded_when_read(
    array: StoredArray, text: Skipped, file: File, scratch: Scratch
) -> StoredArray:
    """Under protocol 2, Python 3 writes bytes as text."""
    lock = Lock()

    @cache
    def decoded() -> Extent:
        extent = scratch.reserve(array.nbytes)
        decoder = codecs.getincrementaldecoder("utf-8")()
        with file.open() as stream:
            stream.seek(text.offset)
            sizes = (min(CHUNK_BYTES, left) for left in range(text.size, 0, -CHUNK_BYTES))
            try:
                extent.fill(decoder.decode(stream.read(n)).encode("latin1") for n in sizes)
            except ValueError:
                raise CifarError("the pickle is damaged or cut short", REFETCH) from None
        return extent

    def open_decoded() -> IO[bytes]:
        with lock:
            return decoded().open()

    return array._replace(open=open_decoded)


def _number(value: object) -> Any:
    match value:
        case float():
            return value
        case Call("scalar", [dtype, data]):
            return np.frombuffer(unpickling.as_bytes(data), _dtype(dtype)).item()
    raise ValueError


def _dtype(value: object) -> np.dtype[Any]:
    match value:
        case Call("dtype", [code, *_], [_, byte_order, *_]):
            spelling = unpickling.as_text(byte_order) + unpickling.as_text(code)
            if len(spelling) == 3 and spelling[1] in "iuf":
                return np.dtype(spelling)
    raise ValueError
