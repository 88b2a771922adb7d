"""Look for a data set in and below a folder."""

import os
import re
from pathlib import Path

from ..core.errors import CifarError
from ..records import filetypes
from . import refusals
from .discovery import Selection, editions_among, select_whole
from .files import File, has_role, is_litter, named_like_cifar10

MAX_FOLDER_ENTRIES = 200_000

_ARCHIVE_NAME = re.compile(r"cifar-?10(?P<hundred>0)?(?![0-9])", re.IGNORECASE)


def search_folder(root: Path) -> Selection | File:
    """The data set or, if it has not been unpacked, its archive."""
    files, names = _walk(root)
    editions = editions_among(files)
    # Keras and torchvision leave the archive beside what they unpacked from it.
    unpacked = {10 if named_like_cifar10(batches[0]) else 100 for batches in editions}
    archives = [
        file
        for file in files
        if (match := _ARCHIVE_NAME.match(file.role))
        and (100 if match["hundred"] else 10) not in unpacked
        and file.kind() in filetypes.ARCHIVES
    ]
    if archives and len(editions) + len(archives) > 1:
        raise refusals.several_found(str(root), editions, archives)
    return archives[0] if archives else select_whole(str(root), files, names)


def _walk(root: Path) -> tuple[list[File], list[str]]:
    """The files that might matter, and every name seen. A data set's folder ends the descent."""
    files, seen, visited = [], [], set()
    os.listdir(root)  # os.walk would pass over an unreadable root in silence.
    for folder, subfolders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        seen += sorted(names + subfolders)
        if len(seen) > MAX_FOLDER_ENTRIES:
            message = f"has more than {MAX_FOLDER_ENTRIES:,} entries to search"
            raise CifarError(message, "name the folder that holds the batches", str(root))
        here = [File.at(Path(folder, n)) for n in names if has_role(n) or _ARCHIVE_NAME.match(n)]
        files += here
        worth_a_look = sorted(name for name in subfolders if not is_litter(name))
        subfolders[:] = [] if editions_among(here) else worth_a_look
    return files, seen
