"""The Python edition and other pickles. Their pixels are read where they lie in the file."""

import codecs
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from threading import Lock
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ...core.block import MAX_CLASSES
from ...core.errors import REFETCH, CifarError
from ...system.scratch import Extent, Scratch
from ...system.storage import CHUNK_BYTES, Location
from .. import unpickling
from ..classes import MAX_NAME_LENGTH
from ..contents import Content, Folder, Unused, Why, read_each
from ..unpickling import Call, Skipped
from .arrays import Array, StoredArray
from .pairing import CLASS_NAMES, NamedArray, pair_in_file


def find(
    files: Sequence[Location], folder: Folder, scratch: Scratch, named: Sequence[Location]
) -> Iterator[Content]:
    return read_each(files, folder, lambda file: _contents(file, folder, scratch))


def _contents(file: Location, folder: Folder, scratch: Scratch) -> Iterator[Content]:
    try:
        values = unpickling.load(file)
    except CifarError as fault:
        if fault.hint == REFETCH or fault.__cause__:
            raise
        yield Unused(Why.OTHER, fault, file, folder)  # It may well be a model.
        return
    reader, arrays = _ArrayReader(file, scratch), []
    for name, value in values.items():
        with suppress(ValueError, TypeError, OverflowError):
            inner = Location(f"{file.path}/{name[:80]}", file.storage)
            is_names = any(name in fields for fields in CLASS_NAMES.values())
            array = _texts(value) if is_names else reader.array(value)
            arrays.append(NamedArray(name[:80], inner, array))
    yield from pair_in_file(arrays, file, folder)


class _ArrayReader:
    def __init__(self, file: Location, scratch: Scratch) -> None:
        self._file, self._scratch = file, scratch

    def array(self, value: object) -> Array:
        """Raises ValueError for what is not an array of numbers."""
        match value:
            case [Call("_reconstruct" | "_frombuffer"), *_] as images:
                return np.stack([*map(self._one_image, images)])
            case [_, *_] as items:
                return np.array([n if type(n) is int else _number(n) for n in items])
        return self._stored(*_array_fields(value))

    def _one_image(self, value: object) -> NDArray[Any]:
        data, shape, dtype, fortran = _array_fields(value)
        values = np.frombuffer(unpickling.as_bytes(data), _dtype(dtype))
        return values.reshape(shape, order="F" if fortran else "C")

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


def _texts(value: object) -> NDArray[np.str_]:
    if not isinstance(value, list) or not all(isinstance(v, str | bytes | Call) for v in value):
        raise ValueError
    texts = map(unpickling.as_text, value[: MAX_CLASSES + 1])
    return np.array([text[: 2 * MAX_NAME_LENGTH] for text in texts], str)


def _array_fields(value: object) -> tuple[object, Any, object, bool]:
    """The data, shape and type of a pickled array, and whether it is in Fortran's order."""
    match value:
        case Call("_reconstruct", _, [_, shape, dtype, fortran, data]):
            return data, shape, dtype, bool(fortran)
        case Call("_frombuffer", [data, dtype, shape, "C" | "F" as order]):
            return data, shape, dtype, order == "F"
        case Call("_frombuffer", [data, dtype, [count, 3, 32, 32], "K", [0, 2, 3, 1]]):
            # Protocol 5 keeps a view of planes, such as Keras gives, as those planes.
            return data, [count, 3, 32, 32], dtype, False
    raise ValueError


def _decoded_when_read(
    array: StoredArray, text: Skipped, file: Location, scratch: Scratch
) -> StoredArray:
    """Under protocol 2, Python 3 writes bytes as text. Decode that when it is first needed."""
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
