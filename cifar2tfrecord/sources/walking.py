"""Go through a folder, or an archive, past what systems and tools leave in it."""

from collections.abc import Iterator
from typing import NamedTuple

from ..core.errors import CifarError
from ..core.text import natural_order
from ..system.storage import File

MAX_FOLDER_ENTRIES = 2_000_000


class Place(NamedTuple):
    folder: File
    steps: tuple[str, ...]  # from the top
    subfolders: list[str]  # Remove one, and the walk does not enter it.
    names: list[str]  # of its files
    is_empty: bool

    def file(self, name: str) -> File:
        return File(self.folder.storage.join(self.folder.path, name), self.folder.storage)


def walk(top: File, skip_unreadable: bool = False) -> Iterator[Place]:
    """Each folder before its subfolders, in natural order. Links are followed, but not round."""
    storage, entries, visited = top.storage, 0, set()
    waiting: list[tuple[File, tuple[str, ...]]] = [(top, ())]
    while waiting:
        folder, steps = waiting.pop()
        if (identity := storage.identity(folder.path)) in visited:
            continue
        visited.add(identity)
        try:
            subfolders, names = storage.listing(folder.path)
        except PermissionError:
            if not steps or not skip_unreadable:
                raise
            continue
        entries += len(subfolders) + len(names)
        if entries > MAX_FOLDER_ENTRIES:
            message = f"has more than {MAX_FOLDER_ENTRIES:,} entries to search"
            raise CifarError(message, "name the folder that holds the data", top.path)
        place = Place(
            folder,
            steps,
            sorted((name for name in subfolders if not _is_litter(name)), key=natural_order),
            [name for name in names if not name.startswith(".")],
            is_empty=not subfolders and not names,
        )
        yield place
        waiting += [(place.file(name), (*steps, name)) for name in reversed(place.subfolders)]


def _is_litter(folder: str) -> bool:
    """Whether systems and tools keep their own copies of files in a folder of this name."""
    hidden = folder.startswith(".") and folder != ".keras"
    return hidden or folder.lower() in ("__macosx", "$recycle.bin", "@eadir", "lost+found")
