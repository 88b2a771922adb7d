"""NumPy's .npy and .npz files. Nothing in them is unpickled."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from io import BytesIO
from typing import IO

from numpy.lib import format as npy_format

from ...core.errors import REFETCH, CifarError, errors_about
from ...core.names import natural_order
from ...system.scratch import Scratch
from ...system.storage import Location
from ..contents import Content, Folder, Unused, Why, read_each
from .arrays import StoredArray
from .pairing import NamedArray, pair_files, pair_in_file


def find(
    files: Sequence[Location], folder: Folder, scratch: Scratch, named: Sequence[Location]
) -> Iterator[Content]:
    packed = [file for file in files if file.suffix == ".npz"]
    yield from read_each(packed, folder, lambda f: pair_in_file(_members(f, scratch), f, folder))
    arrays = []
    for file in files:
        try:
            if file.suffix != ".npz":
                arrays.append(_array_in(file))
        except CifarError as fault:
            yield Unused(Why.BROKEN, fault, file, folder)
    if arrays and named:
        beside = [folder.file(name) for name in folder.names]
        yield from pair_files(arrays, _with(arrays, named), _with(arrays, beside), folder)
    elif arrays:
        yield from pair_files(arrays, [], arrays, folder)


def _with(known: list[NamedArray], files: Sequence[Location]) -> list[NamedArray]:
    """Add the arrays of those files that are intact .npy files."""
    arrays = {array.file: array for array in known}
    for file in files:
        if file.suffix == ".npy" and file not in arrays:
            with suppress(CifarError):
                arrays[file] = _array_in(file)
    return list(arrays.values())


def _array_in(file: Location) -> NamedArray:
    with errors_about(file.path), file.open() as stream:
        array = _read_header(stream, file.size, file.open)
    return NamedArray(file.name.removesuffix(".npy"), file, array)


def _members(file: Location, scratch: Scratch) -> list[NamedArray]:
    """Only the headers are read now, so a model's weights are never unpacked."""
    from ..archives import open_zip, unpack

    unpacked = cache(partial(unpack, file, scratch))

    def open_member(path: str) -> IO[bytes]:
        return unpacked().storage.open(path)

    arrays = []
    with open_zip(file) as zipped:
        for info in sorted(zipped.infolist(), key=lambda info: natural_order(info.filename)):
            if info.filename.lower().endswith(".npy") and "/" not in info.filename:
                path = f"{file.path}/{info.filename}"
                with errors_about(path), zipped.open(info) as stream:
                    array = _read_header(stream, info.file_size, partial(open_member, path))
                arrays.append(NamedArray(info.filename[:-4], Location(path, file.storage), array))
    return arrays


def _read_header(stream: IO[bytes], size: int, open_again: Callable[[], IO[bytes]]) -> StoredArray:
    start = BytesIO(stream.read(1 << 14))  # A header's declared length is not to be trusted.
    try:
        if npy_format.read_magic(start) == (1, 0):
            shape, fortran, dtype = npy_format.read_array_header_1_0(start)
        else:
            shape, fortran, dtype = npy_format.read_array_header_2_0(start)
    except Exception as error:  # A damaged header can fail in any way.
        raise CifarError(f"the NumPy header is damaged ({error!s:.80})", REFETCH) from None
    array = StoredArray(open_again, start.tell(), shape, dtype, fortran)
    found = size - array.offset
    if (found != array.nbytes and not dtype.hasobject) or min(shape, default=0) < 0:
        message = f"has {found:,} bytes of data, and {dtype} {shape} takes {array.nbytes:,}"
        raise CifarError(message, REFETCH if found < array.nbytes else None)
    return array
