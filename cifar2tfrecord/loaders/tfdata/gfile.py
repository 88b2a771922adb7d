"""Read from any address that tf.io.gfile opens."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import tensorflow as tf

from ...core.errors import CifarError
from ...system.storage import Storage


class GFileStorage(Storage):
    def is_folder(self, path: str) -> bool:
        with _as_cifar_errors(path):
            return bool(tf.io.gfile.isdir(path))

    def is_file(self, path: str) -> bool:
        with _as_cifar_errors(path):
            return tf.io.gfile.exists(path) and not tf.io.gfile.isdir(path)

    def listing(self, folder: str) -> tuple[list[str], list[str]]:
        with _as_cifar_errors(folder):
            names = [name.rstrip("/") for name in tf.io.gfile.listdir(folder)]
        subfolders = [name for name in names if self.is_folder(self.join(folder, name))]
        return subfolders, sorted(set(names).difference(subfolders))

    def size(self, path: str) -> int:
        with _as_cifar_errors(path):
            return int(tf.io.gfile.stat(path).length)

    def open(self, path: str) -> IO[bytes]:
        return io.BufferedReader(_Stream(path))

    def head(self, path: str, size: int) -> bytes:
        with self.open(path) as stream:
            return stream.read(size)

    def join(self, folder: str, name: str) -> str:
        return f"{folder.removesuffix('/')}/{name}"

    def identity(self, path: str) -> str:
        return path.removesuffix("/")


class _Stream(io.RawIOBase):
    def __init__(self, path: str) -> None:
        self._path, self._file = path, tf.io.gfile.GFile(path, "rb")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        with _as_cifar_errors(self._path):
            self._file.seek(offset, whence)
            return int(self._file.tell())

    def readinto(self, buffer: Any) -> int:
        with _as_cifar_errors(self._path):
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def _as_cifar_errors(path: str) -> Iterator[None]:
    try:
        yield
    except tf.errors.UnimplementedError as error:
        hint = "import a package that registers the scheme with TensorFlow, or copy the data here"
        raise CifarError(error.message, hint, path) from error
    except tf.errors.OpError as error:
        raise CifarError(error.message, file=path) from error
