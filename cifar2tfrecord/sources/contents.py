"""What a file turns out to hold: images that can be used, or something else."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from ..core.dataset import Part
from ..core.errors import CifarError, errors_about
from ..core.names import TRAIN, is_only_a_split, splits_in, splits_in_file_name, without_split
from ..shards.reading import Shard
from ..system.storage import Location, Storage

READABLE = "give CIFAR batches, NumPy, parquet or TFRecord files, or class folders of pictures"
READ_IT_IN_PYTHON = "read it into arrays in Python, and call convert((images, labels), out)"


class Folder(NamedTuple):
    path: str
    storage: Storage
    components: tuple[
        str, ...
    ]  # the name of the folder that the user gave, and of each one below it
    names: Sequence[str] = ()  # of its files, apart from those that are named like pictures
    pictures: str = ""  # their names in order, joined by "/" to take a tenth of a list's memory
    unread: str = ""  # the reason, if its files are not listed
    is_empty: bool = False
    has_manifest: bool = False

    def file(self, name: str) -> Location:
        return Location(self.storage.join(self.path, name), self.storage)

    @property
    def location(self) -> Location:
        return Location(self.path, self.storage)


class Names(NamedTuple):
    """The class names of one label."""

    names: list[str]
    origin: str


class Images(NamedTuple):
    part: Part
    file: Location  # For class folders, it is the folder above them.
    folder: Folder
    array: str = ""  # the name of the images in their file, if it holds several arrays of them
    split: str | None = None  # if the file's contents or its manifest say so
    label_files: tuple[Location, ...] = ()  # if the labels are not stored with the images
    class_names: Mapping[str, Names] = {}
    is_chosen: bool = True  # False for a shard that belongs with the named ones, and was not named

    @property
    def is_shard(self) -> bool:
        return isinstance(self.part, Shard)


class Why(Enum):
    """Why a file is not used. That decides whether it may be ignored."""

    BROKEN = auto()  # It is named like data, and is damaged.
    UNUSABLE = auto()  # It is sound, and may be data that we cannot read.
    OTHER = auto()  # It is in one of our formats, and holds something else.
    UNRELATED = auto()  # It is not like data at all, and so not worth a mention.
    REDUNDANT = auto()  # It is a copy of used files, or their archive, or shards made from them.
    LEFT_OUT = auto()  # The user asked for something else, or a manifest does not list it.


class Unused(NamedTuple):
    why: Why
    fault: CifarError  # the reason, and the error to raise if the file may not be ignored
    file: Location
    folder: Folder
    array: str = ""
    split: str | None = None


Content = Images | Unused


def images_in(contents: Iterable[Content]) -> list[Images]:
    return [content for content in contents if isinstance(content, Images)]


def unused_in(contents: Iterable[Content]) -> list[Unused]:
    return [content for content in contents if isinstance(content, Unused)]


def name_of(content: Content) -> str:
    is_folder = content.file == content.folder.location
    return content.folder.components[-1] if is_folder else content.file.name


def data_set_of(content: Content) -> tuple[tuple[str, ...], ...]:
    """The same for all the folders of one data set, which differ only in their splits."""
    components = (
        component for component in content.folder.components[1:] if not is_only_a_split(component)
    )
    return tuple(map(without_split, components))


def named_splits(content: Content, shared: set[str], top_counts: bool = True) -> set[str]:
    """The nearest name that has a split's word decides: the array's, the file's or a folder's.

    A folder that is `shared` by all the files counts only if it is nearest and says little else.
    """
    if content.split:
        return {content.split}
    found = splits_in(content.array) or splits_in_file_name(name_of(content))
    for distance, component in enumerate(
        reversed(content.folder.components[0 if top_counts else 1 :])
    ):
        if component not in shared:
            found = found or splits_in(component)
        elif distance == 0 and is_only_a_split(component):
            # By itself, dev is as likely to be where somebody works.
            found = found or splits_in(component) | (
                {TRAIN} if component.lower() == "dev" else set()
            )
    return found


def unused(
    why: Why, file: Location, folder: Folder, reason: str, hint: str | None = None
) -> Unused:
    return Unused(why, CifarError(reason, hint, file.path), file, folder)


def one_by_one(
    files: Iterable[Location], folder: Folder, read: Callable[[Location], Iterable[Content]]
) -> Iterator[Content]:
    """A file that fails to open is broken, and the plan decides what follows from that."""
    for file in files:
        try:
            with errors_about(file.path):
                found = list(read(file))
        except CifarError as fault:
            found = [Unused(Why.BROKEN, fault, file, folder)]
        yield from found
