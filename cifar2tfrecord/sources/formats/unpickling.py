"""Read a pickle as data. Nothing that it names is imported or called, not even NumPy."""

import pickle
from collections.abc import Callable
from types import SimpleNamespace
from typing import IO, Any

import numpy as np

from ...core.errors import CifarError, blaming
from ..files import REFETCH, File

MAX_PICKLE_BYTES = 2 << 30

_ALLOWED_MODULES = ("numpy", "_codecs", "__builtin__", "builtins")
_ALLOWED_NAMES = ("_reconstruct", "_frombuffer", "ndarray", "dtype", "scalar", "encode", "bytes")


def load(file: File) -> dict[str, Any]:
    """The dictionary in a pickle. Pass its values to `as_array` or `as_text`."""
    with blaming(file.name), file.path.open("rb") as stream:
        if file.size > MAX_PICKLE_BYTES:
            raise CifarError(f"the pickle has {file.size:,} bytes; the limit is 2 GiB")
        unpickler: Any = _Unpickler(_capped(stream, file.size), encoding="bytes")
        unpickler.dispatch = _Instructions(budget=100_000 + file.size // 100)
        try:
            content = unpickler.load()
        except (CifarError, OSError):
            raise
        except Exception as error:  # A damaged pickle can fail in any way.
            raise CifarError("the pickle is damaged or cut short", REFETCH) from error
        if not isinstance(content, dict):
            raise CifarError("the pickle holds no dictionary, as CIFAR's do")
        if stream.read(1):
            raise CifarError("more data follows the end of the pickle")
        return {as_text(key): value for key, value in content.items()}


def _capped(stream: IO[bytes], size: int) -> Any:
    """A read allocates all that it is asked for, and a damaged length can ask for gigabytes."""
    return SimpleNamespace(read=lambda n: stream.read(min(n, size)), readline=stream.readline)


def as_text(value: object) -> str:
    try:
        return value if isinstance(value, str) else _as_bytes(value).decode()
    except ValueError:
        raise CifarError("the pickle has a name that is not UTF-8 text") from None


def as_array(value: object) -> np.ndarray[Any, Any] | None:
    """The numbers of a pickled array or list, or None if it is anything else."""
    try:
        match value:
            case list():
                return np.array([_as_number(item) for item in value])
            case _Call("_reconstruct", _, [_, shape, dtype, fortran, data]):
                return _array(data, dtype, shape, "F" if fortran else "C")
            case _Call("_frombuffer", [data, dtype, shape, "C" | "F" as order]):
                return _array(data, dtype, shape, order)
    except (ValueError, TypeError, OverflowError, CifarError):
        pass
    return None


def _as_number(value: object) -> Any:
    match value:
        case int() | float():
            return value
        case _Call("scalar", [dtype, data]):
            return _array(data, dtype, [], "C").item()
    raise ValueError


def _as_bytes(value: object) -> bytes:
    match value:
        case bytes():
            return value
        case _Call("encode", [str(text), "latin1"]):
            return text.encode("latin1")
        case _Call("bytes", []):
            return b""
    raise ValueError


def _array(data: object, dtype: object, shape: Any, order: Any) -> np.ndarray[Any, Any]:
    match dtype:
        case _Call("dtype", [code, *_], [_, byte_order, *_]):
            spelling = as_text(byte_order) + as_text(code)
            if len(spelling) == 3 and spelling[1] in "iuf":
                return np.frombuffer(_as_bytes(data), spelling).reshape(shape, order=order)
    raise ValueError


class _Call:
    """A note of what the pickle wanted called, in place of the result."""

    __match_args__ = ("name", "arguments", "state")

    def __init__(self, name: str, arguments: tuple[object, ...] = ()) -> None:
        self.name, self.arguments = name, arguments
        self.state: object = None

    def __call__(self, *arguments: object) -> "_Call":
        return _Call(self.name, arguments)

    def __setstate__(self, state: object) -> None:
        self.state = state


class _Unpickler(pickle._Unpickler):
    """The Python unpickler: the C one allocates gigabytes on one flipped bit in an index."""

    def find_class(self, module: str, name: str) -> _Call:
        if module.partition(".")[0] not in _ALLOWED_MODULES or name not in _ALLOWED_NAMES:
            raise CifarError(
                f"the pickle names {module[:60]}.{name[:60]}, which is not plain data or an array",
                "none of it was run; use the official files, or save plain lists and arrays",
            )
        return _Call(name)


class _Instructions(dict[int, Callable[[Any], None]]):
    """The unpickler's instruction table, with bounds on what a small file can cost."""

    def __init__(self, budget: int) -> None:
        super().__init__(pickle._Unpickler.dispatch)
        self._budget = budget
        # A bytearray would be allocated in full before any of it is read.
        self[pickle.BYTEARRAY8[0]] = self[pickle.BINBYTES8[0]]
        # Hashing nested tuples can take forever. Lists cannot be hashed.
        for code in pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3:
            self[code] = self._making_a_list(self[code])
        # These would reach objects without passing find_class.
        for code in pickle.EXT1 + pickle.EXT2 + pickle.EXT4:
            del self[code]

    def __getitem__(self, code: int) -> Callable[[Any], None]:
        self._budget -= 1
        if self._budget < 0:
            raise CifarError("the pickle has far more objects than a batch of its size needs")
        return super().__getitem__(code)

    @staticmethod
    def _making_a_list(make_tuple: Callable[[Any], None]) -> Callable[[Any], None]:
        def make_list(unpickler: Any) -> None:
            make_tuple(unpickler)
            unpickler.stack[-1] = list(unpickler.stack[-1])

        return make_list
