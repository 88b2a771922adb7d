"""NumPy's .npy and .npz files. Images find their labels by name, and nothing is unpickled."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from ...core.block import COARSE_LABEL, LABEL, MAX_CLASSES
from ...core.dataset import Part
from ...core.errors import REFETCH, CifarError, blaming
from ...core.splits import file_of, own_split, splits_in
from ...core.text import listed, natural_order
from ...system.scratch import Scratch
from ...system.storage import File, files_in
from ..archives import unpack
from ..classnames import MAX_FILE_BYTES, cleaned
from .arrays import IMAGE_SHAPES, Arrays, StoredArray, whole

# CIFAR-10-C and CIFAR-100-C have a file of test images for each of these.
_CORRUPTION = re.compile(
    r"(gaussian|shot|impulse|speckle)_noise|(defocus|glass|motion|zoom|gaussian)_blur|snow|frost"
    r"|fog|brightness|contrast|elastic_transform|pixelate|jpeg_compression|spatter|saturate"
)
_IMAGE_WORD = re.compile(r"x|data|images?|imgs?|features|inputs?|pixels")
_LABEL_WORD = re.compile(r"y|labels?|lbls?|targets?|fine|coarse")
_CLASS_NAMES = {
    LABEL: ("fine_label_names", "label_names", "class_names", "classes"),
    COARSE_LABEL: ("coarse_label_names",),
}
_HINT = "name them alike, as x_train and y_train, or in Python call convert((images, labels), out)"


class _Named(NamedTuple):
    file: File
    array: StoredArray

    @property
    def stem(self) -> str:
        return self.file.name.removesuffix(".npy")

    @property
    def words(self) -> list[str]:
        parted = re.sub(r"(?<=[a-z])(?=[A-Z])|^[xyXY](?=train|test|val)", r"\g<0> ", self.stem)
        return re.findall("[a-z]+|[0-9]+", parted.lower())

    @property
    def tag(self) -> list[str]:
        """What `x_train` and `train_labels` have in common."""
        return [w for w in self.words if not (_IMAGE_WORD.fullmatch(w) or _LABEL_WORD.fullmatch(w))]

    @property
    def is_images(self) -> bool:
        """Also those of a wrong shape, so that they are refused and not dropped."""
        return len(self.array.shape) > 2 or self.array.shape[1:] in IMAGE_SHAPES

    @property
    def is_labels(self) -> bool:
        numbers = self.array.shape and self.array.dtype.kind in "iuf" and not self.is_images
        return bool(numbers and any(map(_LABEL_WORD.fullmatch, self.words)))


def read(files: Sequence[File], scratch: Scratch) -> list[Part]:
    parts = []
    loose = [_named(file) for file in files if not _is_npz(file)]
    if loose:
        folders = {named.file.folder: named.file for named in loose}
        beside = {file for one in folders.values() for file in one.siblings()} - set(files)
        parts += _paired(loose, _sound(sorted(beside)))
    for file in filter(_is_npz, files):
        folder = unpack(file, scratch)
        members = [m for m in files_in(folder.path, folder.storage) if m.role.endswith(".npy")]
        members.sort(key=lambda member: natural_order(member.name))
        parts += _paired([_named(member) for member in members], [])
    if not parts:
        hint = "images are (N, 32, 32, 3), (N, 3, 32, 32) or (N, 3072), and never pickled objects"
        raise CifarError("holds no images", hint, files[0].path)
    _refuse_two_versions(parts)
    return parts


def holds_images(file: File) -> bool:
    """A broken one counts if its name leaves no doubt, so that it is refused and not dropped."""
    try:
        return any(shape[1:] in IMAGE_SHAPES for shape in _shapes(file))
    except Exception:
        return bool(splits_in(file.name))


def _is_npz(file: File) -> bool:
    return file.role.endswith(".npz")


def _shapes(file: File) -> Iterator[tuple[int, ...]]:
    with file.open() as stream:
        if not _is_npz(file):
            yield _header(stream)[0]
            return
        from zipfile import ZipFile

        with ZipFile(stream) as zipped:
            for name in zipped.namelist():
                with zipped.open(name) as member:
                    yield _header(member)[0]


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    start = BytesIO(stream.read(1 << 14))  # A header's declared length is not to be trusted.
    if npy_format.read_magic(start) == (1, 0):
        header = npy_format.read_array_header_1_0(start)
    else:
        header = npy_format.read_array_header_2_0(start)
    stream.seek(start.tell())
    return header


def _named(file: File) -> _Named:
    with blaming(file.path), file.open() as stream:
        try:
            shape, fortran, dtype = _header(stream)
        except OSError:
            raise
        except Exception as error:  # A damaged header can fail in any way.
            raise CifarError(f"the NumPy header is damaged ({error!s:.80})") from None
        array = StoredArray(file.open, stream.tell(), shape, dtype, fortran)
        found = file.size - array.offset
        if (found != array.nbytes and not dtype.hasobject) or min(shape, default=0) < 0:
            message = f"has {found:,} bytes of data, and {dtype} {shape} takes {array.nbytes:,}"
            raise CifarError(message, REFETCH if found < array.nbytes else None)
    return _Named(file, array)


def _sound(files: Iterable[File]) -> list[_Named]:
    found = []
    for file in files:
        with suppress(CifarError):
            found += [_named(file)] if file.role.endswith(".npy") else []
    return found


def _paired(given: list[_Named], beside: list[_Named]) -> list[Part]:
    """A part for each array of images that was `given`. Its labels may lie `beside` it."""
    images = [named for named in given if named.is_images]
    labels = [_labels_of(named, given, beside) for named in images]
    parts: list[Part] = []
    for named, found in zip(images, labels, strict=True):
        part = Arrays(named.file.path, named.array, {key: found[key].array for key in found})
        part.class_names = _class_names([*beside, *given], named.file.folder, part.keys)
        one_of_many = len(images) > 1 and named.file.path != file_of(named.file.path)
        if _CORRUPTION.fullmatch(named.stem.lower()):
            part.split = named.stem.lower()
        elif (labels.count(found) > 1 or one_of_many) and not splits_in(named.stem):
            part.split = own_split("_".join(named.tag) or named.stem)
        parts.append(part)
    return parts


def _labels_of(images: _Named, given: list[_Named], beside: list[_Named]) -> dict[str, _Named]:
    others = [named for named in given if not named.is_images]
    near = [n for n in others + beside if n.file.folder == images.file.folder and n.is_labels]
    one_each = [named for named in others if named.array.shape[:1] == images.array.shape[:1]]
    is_alone = len(others) == len(given) - 1
    for candidates in (
        [named for named in near if named.tag == images.tag and named in others],
        [named for named in one_each if is_alone and len(others) == 1],
        [named for named in near if named.tag == images.tag],
        [named for named in near if not named.tag],
        [named for named in one_each if is_alone and named.is_labels],
    ):
        fine = [named for named in candidates if "coarse" not in named.words]
        if len(fine) > 1:
            names = listed([named.file.name for named in fine])
            raise CifarError(f"its labels could be any of {names}", _HINT, images.file.path)
        if fine:
            coarse = [n for n in near if n.tag == fine[0].tag and "coarse" in n.words]
            return {LABEL: fine[0]} | ({COARSE_LABEL: coarse[0]} if coarse else {})
    found = listed([f"{n.file.name} ({n.array.dtype})" for n in others + beside if not n.is_images])
    raise CifarError(f"has no labels; with it there is {found}", _HINT, images.file.path)


def _class_names(arrays: list[_Named], folder: str, keys: tuple[str, ...]) -> dict[str, list[str]]:
    class_names = {}
    for named in arrays:
        array = named.array
        is_text = array.dtype.kind in "SU" and len(array.shape) == 1
        for key in keys:
            if is_text and named.file.folder == folder and named.stem in _CLASS_NAMES[key]:
                with blaming(named.file.path):
                    if array.nbytes > MAX_FILE_BYTES:
                        raise CifarError(f"has {array.nbytes:,} bytes of names; the limit is 1 MiB")
                    names = whole(array)[: MAX_CLASSES + 1].tolist()
                    texts = [n if isinstance(n, str) else n.decode(errors="replace") for n in names]
                    class_names[key] = cleaned(texts)
    return class_names


def _refuse_two_versions(parts: list[Part]) -> None:
    versions = [part.name for part in parts if re.search(r"cifar10\.1_v[0-9]+_data", part.name)]
    if len(versions) > 1:
        message = f"and {versions[1]} are versions of one test set, and share most images"
        raise CifarError(message, "name one of them", versions[0])
