"""A tar or zip, checked to its last byte, and then read as if it were a folder."""

import os
import re
from typing import IO

from ...core.errors import REFETCH, CifarError, errors_about
from ...records import filetypes
from ...system.scratch import Extent, Scratch
from ...system.storage import File, Storage

MAX_MEMBERS = 2_000_000
MAX_DEPTH = 100
FREE_EXPANSION = 1 << 30
MAX_EXPANSION_RATIO = 20

LINK = "is a link or a device, expected a plain file"
_TWICE = "appears twice in the archive"

# A member's bytes, or why it cannot be read; and a folder's members by name.
Member = Extent | str
Tree = dict[str, "Member | Tree"]


class Members(Storage):
    def __init__(self, archive: File) -> None:
        self._root = archive.path
        self._tree: Tree = {}
        self._count = 0
        self._room = FREE_EXPANSION + MAX_EXPANSION_RATIO * archive.size

    def admit(self, name: str, size: int) -> None:
        """Call this before reading a member."""
        self._count += 1
        self._room -= size + len(name)
        if self._room < 0 or self._count > MAX_MEMBERS or len(_steps(name)) > MAX_DEPTH:
            raise CifarError(
                f"the archive expands past the limit of {MAX_MEMBERS:,} members, {MAX_DEPTH} "
                f"levels, or 1 GiB plus {MAX_EXPANSION_RATIO} times its size",
                "if you trust it, unpack it and convert the folder",
            )

    def add(self, name: str, member: Member) -> None:
        *folders, last = _steps(name) or ["_"]
        tree = self._tree
        for step in folders:
            below = tree.setdefault(step, {})
            if not isinstance(below, dict):
                raise CifarError(_TWICE, file=self.join(self._root, name))
            tree = below
        if isinstance(tree.get(last), dict):
            raise CifarError(_TWICE, file=self.join(self._root, name))
        tree[last] = _TWICE if last in tree else member

    def is_folder(self, path: str) -> bool:
        return isinstance(self._find(path), dict)

    def is_file(self, path: str) -> bool:
        found = self._find(path)
        return isinstance(found, Extent) or found == _TWICE

    def listing(self, folder: str) -> tuple[list[str], list[str]]:
        tree = self._find(folder)
        items = tree.items() if isinstance(tree, dict) else ()
        subfolders = [name for name, found in items if isinstance(found, dict)]
        return subfolders, [name for name, found in items if not isinstance(found, dict)]

    def size(self, path: str) -> int:
        return self._extent(path).size

    def open(self, path: str) -> IO[bytes]:
        return self._extent(path).open()

    def head(self, path: str, size: int) -> bytes:
        extent = self._extent(path)
        return extent.file.read_at(extent.offset, min(size, extent.size))

    def join(self, folder: str, name: str) -> str:
        return f"{folder}/{name}"

    def identity(self, path: str) -> str:
        return os.path.abspath(path)

    def inner_path(self, path: str) -> str:
        return "/".join(_steps(path[len(self._root) :]))

    def _find(self, path: str) -> Member | Tree | None:
        found: Member | Tree | None = self._tree if path.startswith(self._root) else None
        for step in _steps(path[len(self._root) :]):
            found = found.get(step) if isinstance(found, dict) else None
        return found

    def _extent(self, path: str) -> Extent:
        found = self._find(path)
        if not isinstance(found, Extent):
            raise CifarError(found if isinstance(found, str) else "does not exist", file=path)
        return found


def damaged(reason: object) -> CifarError:
    return CifarError(f"the archive is damaged or cut short ({reason})", REFETCH)


def _steps(name: str) -> list[str]:
    return [step for step in re.split(r"[/\\]", name) if step not in ("", ".", "..")]


def unpack(archive: File, scratch: Scratch) -> File:
    """Read the archive, and return it as a folder."""
    members = Members(archive)
    with errors_about(archive.path):
        if filetypes.identify(archive.head(4)) == filetypes.ZIP:
            from .zips import read_zip

            read_zip(archive, members, scratch)
        else:
            from .tars import read_tar

            read_tar(archive, members, scratch)
    return File(archive.path, members)
