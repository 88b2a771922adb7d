"""A tar or zip, checked to its last byte, and then read as if it were a folder."""

from ...core.errors import blaming
from ...records import filetypes
from ...system.scratch import Scratch
from ...system.storage import File
from .members import Members


def unpack(archive: File, scratch: Scratch) -> File:
    """The folder that the archive stands for."""
    members = Members(archive)
    with blaming(archive.path):
        if filetypes.identify(archive.head(4)) == filetypes.ZIP:
            from .zips import read_zip

            read_zip(archive, members, scratch)
        else:
            from .tars import read_tar

            read_tar(archive, members, scratch)
    return File(archive.path, members)
