"""Match arrays of images with their labels and class names, by name and never by position."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...core.block import COARSE_LABEL, LABEL, MAX_CLASSES
from ...core.errors import CifarError, errors_about
from ...core.messages import listed
from ...core.names import names_something_else, split_named_after, splits_in
from ...system.storage import Location
from ..classes import MAX_FILE_BYTES, cleaned
from ..contents import (
    READ_IT_IN_PYTHON,
    Content,
    Folder,
    Images,
    Names,
    Unused,
    Why,
    images_in,
    unused,
)
from .arrays import IMAGE_SHAPES, SHAPES_HINT, Array, Arrays, whole

# CIFAR-10-C and CIFAR-100-C have a file of test images for each of these, and one of labels.
_CORRUPTION = re.compile(
    r"(gaussian|shot|impulse|speckle)_noise|(defocus|glass|motion|zoom|gaussian)_blur|snow|frost"
    r"|fog|brightness|contrast|elastic_transform|pixelate|jpeg_compression|spatter|saturate"
)
_IMAGE_WORD = re.compile(r"(xs?|data|images?|imgs?|features|inputs?|pixels)$")
_LABEL_WORD = re.compile(r"(ys?|gt|labels?|lbls?|targets?|class|category|fine|coarse)$")
CLASS_NAMES = {
    LABEL: ("fine_label_names", "label_names", "class_names", "classes"),
    COARSE_LABEL: ("coarse_label_names",),
}
_NAME_THEM_ALIKE = f"name images and labels alike, as x_train and y_train, or {READ_IT_IN_PYTHON}"
_BOTH_HINTS = f"{SHAPES_HINT}; {_NAME_THEM_ALIKE}"


@dataclass(frozen=True, eq=False)
class NamedArray:
    name: str
    file: Location  # In an .npz or a pickle, this is a path below that file's.
    array: Array

    @cached_property
    def words(self) -> list[str]:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|^[xyXY](?=train|test|val)", r"\g<0> ", self.name)
        return re.findall(r"[^\W\d_]+|[0-9]+", spaced.lower())

    @cached_property
    def subject(self) -> tuple[str, ...]:
        """The words that `x_train` and `train_labels` have in common."""
        return tuple(w for w in self.words if not _IMAGE_WORD.match(w) and not _LABEL_WORD.match(w))

    @property
    def is_images(self) -> bool:
        is_mean = self.array.dtype.kind == "f" and not {"mean", "std"}.isdisjoint(self.words)
        return self.array.shape[1:] in IMAGE_SHAPES and not is_mean

    @property
    def may_be_images(self) -> bool:
        """This is also true of images of another shape, such as grey ones."""
        shape = self.array.shape
        is_flat = bool(shape) and shape[-1] >= 28 * 28 and shape[-1] % 16 == 0
        return self.is_images or len(shape) > 2 or (is_flat and self.has_image_word)

    @property
    def is_labels(self) -> bool:
        are_numbers = 1 <= len(self.array.shape) <= 2 and self.array.dtype.kind in "iuf"
        return are_numbers and not self.is_images and any(map(_LABEL_WORD.match, self.words))

    @property
    def is_corruption(self) -> bool:
        return bool(_CORRUPTION.fullmatch(self.name.lower()))

    @property
    def has_image_word(self) -> bool:
        return any(_IMAGE_WORD.match(word) and word != "features" for word in self.words)

    def __str__(self) -> str:
        return f"{self.file.name} ({self.array.dtype} {self.array.shape})"


class _Group:
    """Arrays that lie together: in one file, in one folder, or among those that the user named."""

    def __init__(self, arrays: Sequence[NamedArray]) -> None:
        self.arrays = arrays
        self.images = [array for array in arrays if array.is_images]
        self.labels: dict[tuple[str, ...], list[NamedArray]] = defaultdict(list)  # by subject
        for array in arrays:
            if array.is_labels:
                self.labels[array.subject].append(array)

    def labels_for(self, images: NamedArray) -> list[NamedArray]:
        """There are several if they are fine and coarse, or if the names are ambiguous."""
        if {array.name for array in self.arrays[:3]} == {"arr_0", "arr_1"}:  # np.savez(file, x, y)
            has_integers = any(array.array.dtype.kind in "iu" for array in self.arrays)
            return [array for array in self.arrays if array is not images and has_integers]
        if alike := self.labels.get(images.subject):
            return alike
        if images.is_corruption:
            return self.labels.get((), [])
        if not (self.images == [images] or (not self.images and images.has_image_word)):
            return []
        # These are the only images, so their name may be longer or shorter than their labels'.
        found = []
        for subject in [()] if () in self.labels else self.labels:
            if {*subject} <= {*images.subject} or {*images.subject} <= {*subject}:
                found += self.labels[subject]
        return [labels for labels in found if not names_something_else(labels.name)]

    @cached_property
    def class_names(self) -> dict[str, Names]:
        found = {}
        for named in self.arrays:
            is_text = named.array.dtype.kind in "SU" and len(named.array.shape) == 1
            for key in CLASS_NAMES:
                if is_text and named.name in CLASS_NAMES[key]:
                    found[key] = Names(_read_names(named), named.file.path)
        return found


def pair_in_file(arrays: Sequence[NamedArray], file: Location, folder: Folder) -> Iterator[Content]:
    """Pair the arrays of an .npz or a pickle, and report them as contents of that file."""
    group = _Group(arrays)
    is_one_batch = file.suffix != ".npz" and len(group.images) == 1
    contents = list(_pair(arrays, [group], folder, file.path if is_one_batch else None))
    used = images_in(contents)
    if not used:
        yield _explain_file(contents, arrays, file, folder)
        return
    if any(array.name == "split" and array.array.shape for array in arrays):
        message = "has an array called split, so its records may belong to several splits"
        raise CifarError(message, f"to separate them, {READ_IT_IN_PYTHON} with a mapping of splits")
    by_file = {array.file: array for array in arrays}
    for content in contents:
        named = by_file[content.file]
        if isinstance(content, Unused):
            # Whole-number images beside used ones are surely data, and must not be left out.
            is_data = named.is_images and named.array.dtype.kind != "f"
            why = Why.BROKEN if is_data else content.why
            yield content._replace(why=why, file=file, array=named.name)
        elif splits_in(named.name):
            yield content._replace(file=file, array=named.name)
        elif len(used) > 1:
            split = content.split or split_named_after("_".join(named.subject) or named.name)
            yield content._replace(file=file, array=named.name, split=split)
        else:
            yield content._replace(file=file)


def pair_files(
    arrays: Sequence[NamedArray],
    named: Sequence[NamedArray],
    beside: Sequence[NamedArray],
    folder: Folder,
) -> Iterator[Content]:
    """Pair .npy files. Labels are sought among those that the user `named`, and then `beside`."""
    given = _Group(named)
    if len(named) == 2 and len(given.images) == 1 and given.labels:
        # The user gave these two together, so their names need only not contradict each other.
        [images], [[labels]] = given.images, given.labels.values()
        if len(splits_in(images.name) | splits_in(labels.name)) < 2:
            given.labels = {images.subject: [labels]}
            return _pair(arrays, [given, _Group(beside)], folder)
    near = [array for array in named if array.file.folder == arrays[0].file.folder]
    return _pair(arrays, [_Group(near), _Group(beside)], folder)


def _pair(
    arrays: Sequence[NamedArray], groups: list[_Group], folder: Folder, name: str | None = None
) -> Iterator[Content]:
    """Take each array's labels from the first group that has any. `name` is for messages."""
    labels_of = {}
    for images in arrays:
        if images.may_be_images and not images.is_labels:
            labels_of[images] = next(filter(None, (g.labels_for(images) for g in groups)), [])
    times_taken = Counter(
        labels for images in labels_of if images.is_images for labels in labels_of[images]
    )
    widest = groups[-1]
    names_files = {found.origin for found in widest.class_names.values()}
    for named in arrays:
        labels = labels_of.get(named, [])
        split = named.name.lower() if named.is_corruption else None
        if named.is_images and labels:
            try:
                with errors_about(name or named.file.path):
                    if not named.is_corruption and any(times_taken[one] > 1 for one in labels):
                        message = f"would share the labels {labels[0].file.name} with other images"
                        raise CifarError(message, _NAME_THEM_ALIKE)
                    found = _with_labels(name or named.file.path, named, labels, widest, folder)
                yield found._replace(split=split)
            except CifarError as fault:
                yield Unused(Why.BROKEN, fault, named.file, folder)
        elif named not in times_taken and named.file.path not in names_files:
            yield _explain_array(named, bool(labels), widest, folder)._replace(split=split)


def _with_labels(
    name: str, images: NamedArray, candidates: list[NamedArray], group: _Group, folder: Folder
) -> Images:
    coarse = [array for array in candidates if "coarse" in array.words]
    others = [array for array in candidates if array not in coarse]
    fine = [array for array in others if "fine" in array.words] or others
    if len(fine) != 1:
        names = listed([array.file.name for array in fine])
        message = f"its labels could be any of {names}" if fine else "has only coarse labels"
        raise CifarError(message, _NAME_THEM_ALIKE)
    labels = {LABEL: fine[0]} | ({COARSE_LABEL: coarse[0]} if coarse else {})
    part = Arrays(name, images.array, {key: named.array for key, named in labels.items()})
    class_names = {key: names for key, names in group.class_names.items() if key in labels}
    label_files = tuple(array.file for array in labels.values())
    return Images(part, images.file, folder, label_files=label_files, class_names=class_names)


def _explain_array(named: NamedArray, has_labels: bool, group: _Group, folder: Folder) -> Unused:
    dtype, shape = named.array.dtype, named.array.shape
    if named.is_images:
        is_data = named.has_image_word or splits_in(f"{named.name} {folder.components[-1]}")
        if dtype.kind == "f":  # It may be a model's weights, or a normalized copy of used images.
            why = Why.UNUSABLE if is_data else Why.OTHER
        else:
            why = Why.BROKEN if is_data else Why.UNUSABLE
        others = listed([str(array) for array in group.arrays[:20] if not array.is_images])
        reason = f"has no labels that are named like it; beside it there is {others}"
        return unused(why, named.file, folder, reason, _NAME_THEM_ALIKE)
    if has_labels:
        reason = f"the images are {dtype} {shape}"
        return unused(Why.UNUSABLE, named.file, folder, reason, SHAPES_HINT)
    what = "and no images are named like it" if named.is_labels else "not 32x32 RGB images"
    return unused(Why.OTHER, named.file, folder, f"holds {dtype} {shape}, {what}", _BOTH_HINTS)


def _explain_file(
    contents: list[Content], arrays: Sequence[NamedArray], file: Location, folder: Folder
) -> Unused:
    """For a file with no usable images, give the most serious reason among its arrays."""
    serious = [c for c in contents if isinstance(c, Unused) and c.why != Why.OTHER]
    if serious:
        worst = min(serious, key=lambda other: other.why)
        return worst._replace(file=file, array=worst.file.name.removesuffix(".npy"))
    found = f"only {listed([*map(str, arrays)])}" if arrays else "nor any other array"
    return unused(Why.OTHER, file, folder, f"holds no images with labels, {found}", _BOTH_HINTS)


def _read_names(named: NamedArray) -> list[str]:
    with errors_about(named.file.path):
        if named.array.nbytes > MAX_FILE_BYTES:
            raise CifarError(f"has {named.array.nbytes:,} bytes of names; the limit is 1 MiB")
        names = whole(named.array)[: MAX_CLASSES + 1].tolist()
        return cleaned([n if isinstance(n, str) else n.decode(errors="replace") for n in names])
