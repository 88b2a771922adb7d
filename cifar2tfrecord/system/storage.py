"""The few file operations that reading shards needs, so that a bucket can stand in for a disk."""

import os
from collections.abc import Iterator

CHUNK_BYTES = 1 << 20


class Storage:
    """The local file system."""

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def is_file(self, path: str) -> bool:
        return os.path.isfile(path)

    def names(self, folder: str) -> list[str]:
        return os.listdir(folder or ".")

    def size(self, path: str) -> int:
        return os.path.getsize(path)

    def chunks(self, path: str) -> Iterator[bytes]:
        with open(path, "rb") as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk

    def join(self, folder: str, name: str) -> str:
        return os.path.join(folder, name)


LOCAL = Storage()
