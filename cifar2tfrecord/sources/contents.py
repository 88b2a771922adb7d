"""What a file turns out to hold: images that can be used, or something else."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from ..core.dataset import Part
from ..core.errors import CifarError, errors_about
from ..core.names import TRAIN, is_only_a_split, splits_in, splits_in_file_name, without_splits
from ..shards.reading import Shard
from ..system.storage import Location, Storage

READABLE = "give CIFAR batches, NumPy, parquet or TFRecord files, or class folders of pictures"
STALE = "it is probably left from an earlier run; move it away"
READ_IT_IN_PYTHON = "read it into arrays in Python, and call convert((images, labels), out)"


class Folder(NamedTuple):
    path: str
    storage: Storage
    components: tuple[str, ...]  # the names from the folder that the user gave down to this one
    names: Sequence[str] = ()  # of its files, except those that are named like pictures
    pictures: str = ""  # the names of those, joined by "/" to take a tenth of a list's memory
    unread: str = ""  # the reason, if its files were not listed
    is_empty: bool = False
    has_manifest: bool = False

    @property
    def location(self) -> Location:
        return Location(self.path, self.storage)

    def file(self, name: str) -> Location:
        return Location(self.storage.join(self.path, name), self.storage)


class Names(NamedTuple):
    """The class names of one label, and the file or argument that gave them."""

    names: list[str]
    origin: str


class Images(NamedTuple):
    """Labelled images that were found in a file, or in class folders."""

    part: Part
    file: Location  # For class folders, this is the folder above them.
    folder: Folder
    array: str = ""  # the name of the images in their file, if it holds several arrays of them
    split: str | None = None  # if the file's contents or its manifest say so
    label_files: tuple[Location, ...] = ()  # if the labels are not stored with the images
    class_names: Mapping[str, Names] = {}
    is_chosen: bool = True  # False for a shard whose set the user named only in part

    @property
    def is_shard(self) -> bool:
        return isinstance(self.part, Shard)


class Why(IntEnum):
    """Why a file is not used, from the most serious reason to the least."""

    BROKEN = auto()  # It is named like data, and is damaged.
    UNUSABLE = auto()  # It is intact, and may be data that we cannot read.
    OTHER = auto()  # It is in one of our formats, and holds something else.
    UNRELATED = auto()  # It is not like data at all, and so is not worth a mention.
    REDUNDANT = auto()  # It is a copy of used files, or their archive, or shards made from them.
    LEFT_OUT = auto()  # The user asked for something else, or a manifest does not list it.


class Unused(NamedTuple):
    """A file that gives no images. The plan decides whether it is ignored or is an error."""

    why: Why
    fault: CifarError  # the reason, and the error to raise if the file may not be ignored
    file: Location
    folder: Folder
    array: str = ""
    split: str | None = None
    kind: str | None = None  # what it looks like, if it is in none of our formats


Content = Images | Unused


class Listing(NamedTuple):
    """What was found in one folder or archive, or in files that the user named together."""

    contents: list[Content]
    given_split: str | None  # the NAME of NAME=PATH
    searched: Location | None = None  # the folder or archive, unless the user named the files

    @property
    def images(self) -> list[Images]:
        return images_in(self.contents)

    @property
    def unused(self) -> list[Unused]:
        return [content for content in self.contents if isinstance(content, Unused)]


def images_in(contents: Iterable[Content]) -> list[Images]:
    return [content for content in contents if isinstance(content, Images)]


def name_of(content: Content) -> str:
    is_folder = content.file == content.folder.location
    return content.folder.components[-1] if is_folder else content.file.name


def data_set_of(content: Content) -> tuple[object, ...]:
    """A key that is equal for `a/train` and `a/test`, and empty for the folder that was given."""
    return without_splits(content.folder.components[1:])


def named_splits(content: Content, shared: set[str], top_counts: bool = True) -> set[str]:
    """The splits in the nearest name that has any: the array's, the file's or a folder's.

    A folder that is `shared` by all the files may be a project such as `test_run_3`. It counts
    only if it is the file's own folder, and its name says little but the split.
    """
    if content.split:
        return {content.split}
    if found := splits_in(content.array) or splits_in_file_name(name_of(content)):
        return found
    folders = content.folder.components if top_counts else content.folder.components[1:]
    for distance, name in enumerate(reversed(folders)):
        if name not in shared and splits_in(name):
            return splits_in(name)
        if name in shared and distance == 0 and is_only_a_split(name):
            # A folder called dev is just as likely to be where somebody works.
            return splits_in(name) | ({TRAIN} if name.lower() == "dev" else set())
    return set()


def unused(
    why: Why, file: Location, folder: Folder, reason: str, hint: str | None = None
) -> Unused:
    return Unused(why, CifarError(reason, hint, file.path), file, folder)


def read_each(
    files: Iterable[Location], folder: Folder, read: Callable[[Location], Iterable[Content]]
) -> Iterator[Content]:
    """A file that fails to open is marked as broken, and the others are still read."""
    for file in files:
        try:
            with errors_about(file.path):
                found = list(read(file))
        except CifarError as fault:
            found = [Unused(Why.BROKEN, fault, file, folder)]
        yield from found
