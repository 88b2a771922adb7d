"""Read a pickle as data. Nothing that it names is imported or called, not even NumPy."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from io import BytesIO
from typing import IO, Any, NamedTuple

from ..core.errors import REFETCH, CifarError, errors_about
from ..system.storage import Location

MAX_PICKLE_BYTES = 2 << 30

_ALLOWED_MODULES = ("numpy", "_codecs", "__builtin__", "builtins")
_ALLOWED_NAMES = ("_reconstruct", "_frombuffer", "ndarray", "dtype", "scalar", "encode", "bytes")
_LONG_STRING = 1 << 16

Instruction = Callable[[Any], None]
# The public unpickler can allocate gigabytes after one flipped bit, so we adapt the private one.
_internals: Any = pickle


class Call:
    """Stands for a call that the pickle asks for. The call is never made."""

    __match_args__ = ("name", "arguments", "state")

    def __init__(self, name: str, arguments: tuple[object, ...] = ()) -> None:
        self.name, self.arguments = name, arguments
        self.state: object = None

    def __call__(self, *arguments: object) -> Call:
        return Call(self.name, arguments)

    def __setstate__(self, state: object) -> None:
        self.state = state


class Skipped(NamedTuple):
    """Where a long string lies in the file, in place of its bytes."""

    offset: int
    size: int


def load(file: Location) -> dict[str, Any]:
    """The dictionary in a pickle. Its values may be or hold a `Call` or a `Skipped`."""
    with errors_about(file.path), file.open() as stream:
        if file.size > MAX_PICKLE_BYTES:
            raise CifarError(f"the pickle has {file.size:,} bytes; the limit is 2 GiB")
        _check_unpickler()
        try:
            content = _Unpickler(stream, file.size).run(budget=100_000 + file.size // 100)
        except CifarError, OSError, MemoryError:
            raise
        except Exception as error:  # A damaged pickle can fail in any way.
            if "unhashable" in str(error):
                raise CifarError("the pickle has tuples as keys, expected strings") from None
            raise CifarError("the pickle is damaged or cut short", REFETCH) from error
        if not isinstance(content, dict):
            raise CifarError(
                "the pickle does not hold a dictionary",
                'save it as {"data": images, "labels": labels}',
            )
        if stream.read(1):
            raise CifarError("more data follows the end of the pickle")
        return {as_text(k): value for k, value in content.items() if not isinstance(k, int | float)}


@cache
def _check_unpickler() -> None:
    """We rely on private parts of `pickle`, so try them on a pickle whose content we know."""
    long = b"x" * _LONG_STRING
    sample = pickle.dumps({"short": (1, 2.5, "a"), "long": long}, protocol=3)
    expected = {"short": [1, 2.5, "a"], "long": Skipped(sample.index(long), len(long))}
    with suppress(Exception):
        if _Unpickler(BytesIO(sample), len(sample)).run(budget=100) == expected:
            return
    hint = "upgrade cifar2tfrecord, or use the binary edition"
    raise CifarError("the pickle module of this Python does not work as we expect", hint)


def as_text(value: object) -> str:
    try:
        return value if isinstance(value, str) else as_bytes(value).decode()
    except ValueError:
        raise CifarError("the pickle has a name that is not UTF-8 text") from None


def as_bytes(value: object) -> bytes:
    match value:
        case bytes():
            return value
        case Call("encode", [str(text), "latin1"]):
            return text.encode("latin1")
        case Call("bytes", []):
            return b""
    raise ValueError


class _Unpickler(getattr(pickle, "_Unpickler", pickle.Unpickler)):  # type: ignore[misc]
    def __init__(self, stream: IO[bytes], size: int) -> None:
        super().__init__(stream, encoding="bytes")
        self.stream, self.size = stream, size
        self.read, self.readline = stream.read, stream.readline
        self.stack: list[object] = []
        self.metastack: list[object] = []
        self.append = self.stack.append

    def run(self, budget: int) -> object:
        read, instructions = self.read, _instructions()
        try:
            for _ in range(budget):
                instructions[read(1)](self)
        except _internals._Stop as stop:
            return stop.value
        raise CifarError("the pickle has far more objects than a batch of its size needs")

    def find_class(self, module: str, name: str) -> Call:
        if module.partition(".")[0] not in _ALLOWED_MODULES or name not in _ALLOWED_NAMES:
            raise CifarError(
                f"the pickle names {module[:60]}.{name[:60]}, which is not plain data or an array",
                "none of it was run; use the official files, or save plain lists and arrays",
            )
        return Call(name)


def _instructions() -> dict[bytes, Instruction]:
    """The unpickler's instructions, changed so that a small file cannot cost much."""
    table = {bytes([code]): load for code, load in _internals._Unpickler.dispatch.items()}
    table[pickle.FRAME] = lambda unpickler: unpickler.read(8)
    table[pickle.BINBYTES] = table[pickle.BINSTRING] = _string(4, is_text=False)
    table[pickle.BINBYTES8] = table[pickle.BYTEARRAY8] = _string(8, is_text=False)
    table[pickle.BINUNICODE] = _string(4, is_text=True)
    table[pickle.BINUNICODE8] = _string(8, is_text=True)
    # Hashing nested tuples can take forever. Lists cannot be hashed.
    for code in pickle.TUPLE, pickle.TUPLE1, pickle.TUPLE2, pickle.TUPLE3:
        table[code] = _making_a_list(table[code])
    # The first three would reach objects without passing find_class.
    for code in pickle.EXT1, pickle.EXT2, pickle.EXT4, pickle.LONG4:
        del table[code]
    return table


def _string(length_bytes: int, is_text: bool) -> Instruction:
    def load_string(unpickler: Any) -> None:
        size = int.from_bytes(unpickler.read(length_bytes), "little")
        if size < _LONG_STRING:
            data = unpickler.read(size)
            unpickler.append(data.decode(errors="surrogatepass") if is_text else data)
            return
        offset = unpickler.stream.tell()
        if offset + size > unpickler.size:
            raise EOFError
        unpickler.stream.seek(offset + size)
        unpickler.append(Skipped(offset, size))

    return load_string


def _making_a_list(make_tuple: Instruction) -> Instruction:
    def make_list(unpickler: Any) -> None:
        make_tuple(unpickler)
        unpickler.stack[-1] = list(unpickler.stack[-1])

    return make_list
