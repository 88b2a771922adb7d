"""Match arrays of images with their labels and class names, by name and never by position."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...core.block import COARSE_LABEL, LABEL, MAX_CLASSES
from ...core.errors import CifarError, errors_about
from ...core.messages import listed
from ...core.names import names_something_else, own_split, splits_in
from ...system.storage import Location
from ..classes import MAX_FILE_BYTES, cleaned
from ..contents import READ_IT_IN_PYTHON, Content, Folder, Images, Names, Unused, Why, unused
from .arrays import IMAGE_SHAPES, SHAPES_HINT, Array, Arrays, whole

# CIFAR-10-C and CIFAR-100-C have a file of test images for each of these, and one of labels.
_CORRUPTION = re.compile(
    r"(gaussian|shot|impulse|speckle)_noise|(defocus|glass|motion|zoom|gaussian)_blur|snow|frost"
    r"|fog|brightness|contrast|elastic_transform|pixelate|jpeg_compression|spatter|saturate"
)
_IMAGE_WORD = re.compile(r"xs?|data|images?|imgs?|features|inputs?|pixels")
_LABEL_WORD = re.compile(r"ys?|gt|labels?|lbls?|targets?|class|category|fine|coarse")
CLASS_NAMES = {
    LABEL: ("fine_label_names", "label_names", "class_names", "classes"),
    COARSE_LABEL: ("coarse_label_names",),
}
_NAME_THEM_ALIKE = f"name images and labels alike, as x_train and y_train, or {READ_IT_IN_PYTHON}"


@dataclass(frozen=True, eq=False)
class NamedArray:
    name: str
    file: Location  # In an .npz or a pickle, this is a path below that file's.
    array: Array

    @cached_property
    def words(self) -> list[str]:
        parted = re.sub(r"(?<=[a-z])(?=[A-Z])|^[xyXY](?=train|test|val)", r"\g<0> ", self.name)
        return re.findall(r"[^\W\d_]+|[0-9]+", parted.lower())

    @cached_property
    def subject(self) -> tuple[str, ...]:
        """What `x_train` and `train_labels` have in common."""
        general = _IMAGE_WORD.fullmatch, _LABEL_WORD.fullmatch
        return tuple(word for word in self.words if not any(match(word) for match in general))

    @property
    def is_images(self) -> bool:
        is_mean = self.array.dtype.kind == "f" and not {"mean", "std"}.isdisjoint(self.words)
        return self.array.shape[1:] in IMAGE_SHAPES and not is_mean

    @property
    def may_be_images(self) -> bool:
        """Also those of another shape, such as grey ones."""
        shape = self.array.shape
        is_flat = bool(shape) and shape[-1] >= 28 * 28 and shape[-1] % 16 == 0
        return self.is_images or len(shape) > 2 or (is_flat and self.has_image_word)

    @property
    def is_labels(self) -> bool:
        are_numbers = 1 <= len(self.array.shape) <= 2 and self.array.dtype.kind in "iuf"
        return are_numbers and not self.is_images and any(map(_LABEL_WORD.fullmatch, self.words))

    @property
    def has_image_word(self) -> bool:
        return any(_IMAGE_WORD.fullmatch(word) and word != "features" for word in self.words)

    def __str__(self) -> str:
        return f"{self.file.name} ({self.array.dtype} {self.array.shape})"


class _Scope:
    """Arrays that lie together: in one file or one folder, or in what the user named."""

    def __init__(self, arrays: Sequence[NamedArray]) -> None:
        self.arrays = arrays
        self.images = [array for array in arrays if array.is_images]
        self.labels: dict[tuple[str, ...], list[NamedArray]] = defaultdict(list)
        for array in arrays:
            if array.is_labels:
                self.labels[array.subject].append(array)

    def candidates_for(self, images: NamedArray) -> list[NamedArray]:
        if {array.name for array in self.arrays[:3]} == {"arr_0", "arr_1"}:  # as np.savez has it
            has_integers = any(array.array.dtype.kind in "iu" for array in self.arrays)
            return [array for array in self.arrays if array is not images and has_integers]
        if alike := self.labels.get(images.subject):
            return alike
        if _CORRUPTION.fullmatch(images.name.lower()):
            return self.labels.get((), [])
        # The only images may have a longer or a shorter name than their labels.
        is_alone = self.images == [images] or (not self.images and images.has_image_word)
        subjects = sorted(self.labels, key=len) if is_alone else []
        return [
            labels
            for subject in (subjects[:1] if () in subjects else subjects)
            for labels in self.labels[subject]
            if {*subject} <= {*images.subject} or {*images.subject} <= {*subject}
            if not names_something_else(labels.name)
        ]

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
    """For an .npz or a pickle. An array that cannot be used may keep the whole file from it."""
    scope = _Scope(arrays)
    contents = list(_pair(arrays, [scope], folder, file))
    used = [content for content in contents if isinstance(content, Images)]
    if not used:
        others = [content for content in contents if isinstance(content, Unused)]
        worst = min(others, key=lambda other: other.why, default=None)
        if worst and worst.why != Why.OTHER:
            yield worst._replace(file=file, array=worst.file.name.removesuffix(".npy"))
            return
        found = f"only {listed([*map(str, arrays)])}" if arrays else "nor any other array"
        reason = f"holds no images with labels, {found}"
        yield unused(Why.OTHER, file, folder, reason, f"{SHAPES_HINT}; {_NAME_THEM_ALIKE}")
        return
    if any(array.name == "split" and array.array.shape[:1] != () for array in arrays):
        raise CifarError("has an array called split", f"divide it by that, and {READ_IT_IN_PYTHON}")
    names = {array.file: array for array in arrays}
    for content in contents:
        named = names[content.file]
        if isinstance(content, Unused):
            is_images = named.is_images and named.array.dtype.kind != "f"
            why = Why.BROKEN if is_images else content.why
            yield content._replace(why=why, file=file, array=named.name)
        elif len(used) > 1 and not content.split and not splits_in(named.name):
            split = own_split("_".join(named.subject) or named.name)
            yield content._replace(file=file, array=named.name, split=split)
        else:
            has_a_say = len(used) > 1 or splits_in(named.name)
            yield content._replace(file=file, array=named.name if has_a_say else "")


def pair_loose(
    arrays: Sequence[NamedArray],
    named: Sequence[NamedArray],
    beside: Sequence[NamedArray],
    folder: Folder,
) -> Iterator[Content]:
    """For .npy files, whose labels are sought among those `named` and then those `beside` them."""
    given = _Scope(named)
    if named is not beside and len(named) == 2 and len(given.images) == 1 and given.labels:
        # The user gave these two together, so their names need only not contradict each other.
        [images], [[labels]] = given.images, given.labels.values()
        if len(splits_in(images.name) | splits_in(labels.name)) < 2:
            given.labels = {images.subject: [labels]}
            return _pair(arrays, [given, _Scope(beside)], folder, None)
    near = [array for array in named if array.file.folder == arrays[0].file.folder]
    return _pair(arrays, [_Scope(near), _Scope(beside)], folder, None)


def _pair(
    arrays: Sequence[NamedArray], scopes: list[_Scope], folder: Folder, container: Location | None
) -> Iterator[Content]:
    is_one_file = container and container.suffix != ".npz" and len(scopes[0].images) == 1
    candidates = {}
    for named in arrays:
        if named.may_be_images:
            found = (scope.candidates_for(named) for scope in scopes)
            candidates[named] = [] if named.is_labels else next(filter(None, found), [])
    sharers = Counter(a for images, some in candidates.items() if images.is_images for a in some)
    names_files = {some.origin for some in scopes[-1].class_names.values()}
    for named in arrays:
        is_corruption = _CORRUPTION.fullmatch(named.name.lower())
        split, labels = named.name.lower() if is_corruption else None, candidates.get(named, [])
        if named.is_images and labels:
            try:
                with errors_about(
                    name := container.path if container and is_one_file else named.file.path
                ):
                    if not is_corruption and any(sharers[array] > 1 for array in labels):
                        message = f"and other images would share the labels {labels[0].file.name}"
                        raise CifarError(message, _NAME_THEM_ALIKE)
                    yield _with_labels(name, named, labels, scopes[-1], folder)._replace(
                        split=split
                    )
            except CifarError as fault:
                yield Unused(Why.BROKEN, fault, named.file, folder)
        elif named not in sharers and named.file.path not in names_files:
            yield _explain(named, bool(labels), scopes[-1], folder)._replace(split=split)


def _with_labels(
    name: str, images: NamedArray, candidates: list[NamedArray], scope: _Scope, folder: Folder
) -> Images:
    coarse = [array for array in candidates if "coarse" in array.words]
    others = [array for array in candidates if array not in coarse]
    fine = [array for array in others if "fine" in array.words] or others
    if len(fine) != 1:
        names = listed([array.file.name for array in fine])
        message = f"its labels could be any of {names}" if fine else "has only coarse labels"
        raise CifarError(message, _NAME_THEM_ALIKE)
    labels = {LABEL: fine[0]} | ({COARSE_LABEL: coarse[0]} if coarse else {})
    part = Arrays(name, images.array, {key: a.array for key, a in labels.items()})
    class_names = {key: names for key, names in scope.class_names.items() if key in labels}
    label_files = tuple(array.file for array in labels.values())
    return Images(part, images.file, folder, label_files=label_files, class_names=class_names)


def _explain(named: NamedArray, has_labels: bool, scope: _Scope, folder: Folder) -> Unused:
    dtype, shape = named.array.dtype, named.array.shape
    if named.is_images:
        others = listed([str(array) for array in scope.arrays[:20] if not array.is_images])
        is_data = named.has_image_word or splits_in(named.name) or splits_in(folder.components[-1])
        if dtype.kind == "f":  # It may be a model's weights, or a normalized copy of used images.
            why = Why.UNUSABLE if is_data else Why.OTHER
        else:
            why = Why.BROKEN if is_data else Why.UNUSABLE
        reason = f"has no labels that are named like it; with it there is {others}"
        return unused(why, named.file, folder, reason, _NAME_THEM_ALIKE)
    if has_labels:
        reason = f"the images are {dtype} {shape}"
        return unused(Why.UNUSABLE, named.file, folder, reason, SHAPES_HINT)
    what = "and no images are named like it" if named.is_labels else "not 32x32 RGB images"
    reason = f"holds {dtype} {shape}, {what}"
    return unused(Why.OTHER, named.file, folder, reason, f"{SHAPES_HINT}; {_NAME_THEM_ALIKE}")


def _read_names(named: NamedArray) -> list[str]:
    with errors_about(named.file.path):
        if named.array.nbytes > MAX_FILE_BYTES:
            raise CifarError(f"has {named.array.nbytes:,} bytes of names; the limit is 1 MiB")
        names = whole(named.array)[: MAX_CLASSES + 1].tolist()
        return cleaned([n if isinstance(n, str) else n.decode(errors="replace") for n in names])
