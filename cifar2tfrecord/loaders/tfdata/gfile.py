"""Read shards from whatever tf.io.gfile opens."""

from collections.abc import Iterator

import tensorflow as tf

from ...system.storage import CHUNK_BYTES, Storage


class GFileStorage(Storage):
    def is_folder(self, path: str) -> bool:
        return bool(tf.io.gfile.isdir(path))

    def is_file(self, path: str) -> bool:
        return tf.io.gfile.exists(path) and not tf.io.gfile.isdir(path)

    def names(self, folder: str) -> list[str]:
        return [name.rstrip("/") for name in tf.io.gfile.listdir(folder or ".")]

    def size(self, path: str) -> int:
        return int(tf.io.gfile.stat(path).length)

    def chunks(self, path: str) -> Iterator[bytes]:
        try:
            with tf.io.gfile.GFile(path, "rb") as stream:
                while chunk := stream.read(CHUNK_BYTES):
                    yield chunk
        except tf.errors.OpError as error:
            raise OSError(error.message) from error

    def join(self, folder: str, name: str) -> str:
        return str(tf.io.gfile.join(folder, name))
