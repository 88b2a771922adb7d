"""Read class names, and give all the parts one list of them, matched by name."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from functools import cache

from ..core.arguments import as_list
from ..core.block import COARSE_LABEL, LABEL, MAX_CLASSES, ClassNames
from ..core.dataset import Part
from ..core.errors import CifarError, errors_about
from ..core.messages import in_python, listed
from ..core.names import is_only_a_split, natural_order
from ..records import filetypes
from ..shards import manifest as manifests
from ..system.storage import Location
from . import unpickling
from .contents import Images, Names

MAX_FILE_BYTES = 1 << 20
MAX_NAME_LENGTH = 1000

CIFAR10_NAMES_FILES = ("batches.meta.txt", "batches.meta")
_FINE_NAMES_FILES = ("fine_label_names.txt", "meta")
_COARSE_NAMES_FILES = ("coarse_label_names.txt", "meta")
NAMES_FILES = {*CIFAR10_NAMES_FILES, *_FINE_NAMES_FILES, *_COARSE_NAMES_FILES}

_PICKLE_FIELDS = {LABEL: ("fine_label_names", "label_names"), COARSE_LABEL: ("coarse_label_names",)}

GIVEN = "class_names"


def with_classes(
    splits: dict[str, list[Images]], given: ClassNames, paths: list[Location], suggested: ClassNames
) -> tuple[dict[str, list[Part]], dict[str, Names]]:
    """Return the parts, with class folders numbered, and the names that they all agree on.

    `paths` are those that the user gave, which may include a names file.
    """
    files = [images for members in splits.values() for images in members]
    parts = [images.part for images in files]
    keys = _common_keys(parts)
    if unknown := given.keys() - set(keys):
        raise CifarError(f"class_names has {listed(sorted(unknown))}, and the data does not")

    names_near = cache(lambda folder: _names_among([*_files_near(folder), *paths], keys))
    own: dict[Part, Mapping[str, Names]] = {}
    for images in files:
        is_in_memory = not images.folder.names and not images.folder.path
        near = {} if images.class_names or is_in_memory else names_near(images.folder.location)
        own[images.part] = images.class_names or near
    names, numbers = {}, {}
    for key in keys:
        lists = [found[key] for found in own.values() if key in found]
        agreed = _agreed_names(lists, given.get(key))
        if agreed and key not in given:
            unnamed = [part for part in parts if _has_only_numbers(part, own[part].get(key))]
            _refuse_shifted_numbers(agreed, unnamed)
            agreed = _with_more_numbers(agreed, [p for p in unnamed if key not in own[p]], key)
        agreed, numbers[key] = _number_folders(parts, key, agreed, suggested)
        if agreed:
            names[key] = agreed
    numbered = {split: [i.part.renumbered(numbers) for i in splits[split]] for split in splits}
    return numbered, names


def _files_near(folder: Location) -> Iterator[Location]:
    """The names of a split's folder, such as `data/train`, may also lie in the folder above."""
    storage, (above, name) = folder.storage, os.path.split(folder.path.rstrip("/"))
    paths = [folder.path]
    if is_only_a_split(name) and storage.is_folder(above or "."):
        paths.insert(0, above)
    for path in paths:
        for name in sorted(storage.listing(path)[1]):
            yield Location(storage.join(path, name), storage)


def _names_among(files: Iterable[Location], keys: tuple[str, ...]) -> dict[str, Names]:
    """Read the names of each label that has a file among `files`. Later files win."""
    by_name = {file.lower_name: file for file in files}
    file_names = {LABEL: [*CIFAR10_NAMES_FILES, *_FINE_NAMES_FILES]}
    if COARSE_LABEL in keys:
        file_names[LABEL] = [*_FINE_NAMES_FILES, *CIFAR10_NAMES_FILES]
        file_names[COARSE_LABEL] = [*_COARSE_NAMES_FILES]
    class_names = {}
    for key, candidates in file_names.items():
        if file := next((by_name[name] for name in candidates if name in by_name), None):
            class_names[key] = Names(read_names(file, key), file.path)
    return class_names


def read_names(file: Location, key: str) -> list[str]:
    with errors_about(file.path):
        if file.size > MAX_FILE_BYTES:
            raise CifarError(f"the names file has {file.size:,} bytes; the limit is 1 MiB")
        content = b"".join(file.chunks())
        kind = filetypes.identify(content[: filetypes.HEAD_BYTES])
        if kind == filetypes.PICKLE:
            return cleaned(_in_pickle(file, key))
        if file.lower_name == "meta" or kind not in (None, filetypes.TEXT):
            expected = "a pickle" if file.lower_name == "meta" else "one class name a line"
            raise CifarError(f"looks like {kind or 'something else'}, expected {expected}")
        text = content.decode("utf-8-sig", errors="replace")
        if "\N{REPLACEMENT CHARACTER}" in text or "\0" in text:
            raise CifarError("the class names are not UTF-8 text", "save the file as UTF-8")
        return cleaned([line for line in text.splitlines() if line.strip()])


def given_names(class_names: object) -> ClassNames:
    """Check the `class_names` argument: a list for `label`, or a mapping of lists by label."""
    if class_names is None:
        return {}
    given = {}
    by_key = class_names if isinstance(class_names, Mapping) else {LABEL: class_names}
    for key, names in by_key.items():
        several = [name for name in as_list(names) if isinstance(name, str)]
        in_order = not isinstance(names, str | Set | Iterator)
        if key not in _PICKLE_FIELDS or not in_order or len(several) < len(as_list(names)):
            hint = "give a list of str, or a mapping of label and coarse_label to such lists"
            raise CifarError(f"class_names is {class_names!r:.60}", hint)
        with errors_about("class_names"):
            given[key] = cleaned(several)
    return given


def cleaned(raw_names: list[str]) -> list[str]:
    if not 1 <= len(raw_names) <= MAX_CLASSES:
        found = f"more than {MAX_CLASSES}" if raw_names else "no"
        raise CifarError(f"has {found} class names, expected 1 to {MAX_CLASSES}")
    names = []
    for number, raw in enumerate(raw_names):
        name = tidy(raw)
        if not 1 <= len(name) <= MAX_NAME_LENGTH:
            expected = f"1 to {MAX_NAME_LENGTH:,}"
            raise CifarError(f"class {number} has {len(name):,} characters, expected {expected}")
        names.append(name)
    [(name, times)] = Counter(names).most_common(1)
    if times > 1:
        raise CifarError(f"{times} classes are called {name!r}", "give each class its own name")
    return names


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()))


def _in_pickle(file: Location, key: str) -> list[str]:
    content = unpickling.load(file)
    for field in _PICKLE_FIELDS[key]:
        if isinstance(content.get(field), list):
            return [unpickling.as_text(name) for name in content[field][: MAX_CLASSES + 1]]
    raise CifarError(f"the pickle has no list called {' or '.join(_PICKLE_FIELDS[key])}")


def _common_keys(parts: Sequence[Part]) -> tuple[str, ...]:
    fullest = max(parts, key=lambda part: len(part.keys))
    for part in parts:
        if missing := [key for key in fullest.keys if key not in part.keys]:
            raise CifarError(
                f"has no {missing[0]}, and {fullest.name} has one",
                "in Python, add it with (images, {'label': fine, 'coarse_label': coarse}), or drop "
                "it from the other source by passing load_arrays(path, split) in its place",
                part.name,
            )
    return fullest.keys


def _agreed_names(own: Sequence[Names], given: list[str] | None) -> Names | None:
    """Reduce the parts' `own` lists to one. Real names are preferred to plain numbers."""
    real = [found for found in own if not are_numbers(found.names)]
    if given:
        for found in real:
            for at, name in enumerate(found.names):
                if name in given and given.index(name) != at:
                    raise CifarError(
                        f"has {name!r} as class {at}, and {GIVEN} has it as {given.index(name)}",
                        f"{GIVEN} does not renumber labels: give the names in the source's order",
                        found.origin,
                    )
        return Names(given, GIVEN)
    longest = max(real or own, key=lambda found: len(found.names), default=None)
    for found in real:
        # A list that only adds classes at the end leaves every label with its meaning.
        if longest and found.names != longest.names[: len(found.names)]:
            message = f"has other class names than {longest.origin}"
            hint = "one label would stand for two classes; convert each into a folder of its own"
            raise CifarError(message, hint, found.origin)
    return longest


def _has_only_numbers(part: Part, own: Names | None) -> bool:
    return not part.folder_names and (own is None or are_numbers(own.names))


def _refuse_shifted_numbers(names: Names, unnamed: list[Part]) -> None:
    """Class folders called 1, 2 and 3 have the labels 0, 1 and 2, so a bare 1 could be either."""
    if unnamed and all(map(str.isdecimal, names.names)) and not are_numbers(names.names):
        label, name = next(pair for pair in enumerate(names.names) if pair[1] != str(pair[0]))
        raise CifarError(
            f"has no class names, and {names.origin} gives the label {label} to a class called "
            f"{name}, so it is unclear which of those numbers its labels use",
            f"if it labels that class {name}, convert it together with the original source. If it "
            f"labels it {label}, name its classes {listed(names.names)}, {_how_to_name()}",
            unnamed[0].name,
        )


def _with_more_numbers(names: Names, unnamed: list[Part], key: str) -> Names:
    """Shards of unnamed classes list the numbers that they had. Added data may have larger ones."""
    if not unnamed or not are_numbers(names.names):
        return names
    count = max(len(names.names), *(int(part.labels(key).max()) + 1 for part in unnamed))
    return names._replace(names=[str(label) for label in range(count)])


def are_numbers(names: Sequence[str]) -> bool:
    return all(name == str(number) for number, name in enumerate(names))


def _number_folders(
    parts: Sequence[Part], key: str, names: Names | None, suggested: ClassNames
) -> tuple[Names | None, dict[str, int]]:
    """Return the class names, and the label of each class folder by its name."""
    pictures = [part for part in parts if part.folder_names]
    folders = {name for part in pictures for name in part.folder_names[key]}
    if not folders:
        return names, {}
    numbered = next((part for part in parts if not part.folder_names), None)
    suggestion_fits = key in suggested and None not in _labels(folders, suggested[key]).values()
    if names is None and suggestion_fits:
        names = Names(suggested[key], GIVEN)
    if names is None and numbered is None:
        _refuse_unrelated(pictures, key)
        with errors_about(pictures[0].name):
            names = Names(cleaned(sorted(folders, key=natural_order)), pictures[0].name)
    labels = _labels(folders, names.names if names else [*map(str, range(MAX_CLASSES))])
    lacking = sorted((name for name in folders if labels[name] is None), key=natural_order)
    if lacking:
        place = next(part for part in pictures if lacking[0] in part.folder_names[key]).name
        if numbered and (names is None or are_numbers(names.names)):
            message = (
                f"has class folders, {numbered.name} has numbered labels, and nothing says which "
                "folder has which number"
            )
            raise CifarError(message, f"name the classes in order, {_how_to_name()}", place)
        assert names
        message = f"has the class folders {listed(lacking, 12)}, which {names.origin} lacks"
        hint = f"it has {listed(names.names, 12)}. Rename the folders, or add them to that list"
        if os.path.basename(names.origin) == manifests.NAME:
            hint += f". Do not edit the manifest: give the longer list {_how_to_name()}"
        raise CifarError(message, hint, place)
    for part in pictures:
        if len({labels[name] for name in part.folder_names[key]}) < len(part.folder_names[key]):
            raise CifarError("has two folders for one class", "merge them into one", part.name)
    return names, {name: label for name, label in labels.items() if label is not None}


def _labels(folders: set[str], names: list[str]) -> dict[str, int | None]:
    """A folder is the class of its name, in any case, or else the class of its number."""
    numbers = {str(label): label for label in range(len(names))}
    lower = {name.lower(): label for label, name in enumerate(names)}
    exact = {name: label for label, name in enumerate(names)}
    if all(folder.isdecimal() for folder in folders) and not folders <= exact.keys():
        exact = lower = {}  # The folders are all labels, even those that equal a class's name.
    labels = {}
    for folder in folders:
        number = numbers.get(folder.lstrip("0") or "0")
        labels[folder] = exact.get(folder, lower.get(folder.lower(), number))
    return labels


def _refuse_unrelated(parts: Sequence[Part], key: str) -> None:
    """Where only the folders name the classes, the splits must look like one set of classes."""
    hint = f"if that is meant, name all the classes {_how_to_name()}"
    first = parts[0].folder_names[key]
    spellings = {_plain_spelling(name): name for name in first}
    for part in parts[1:]:
        folders = part.folder_names[key]
        if set(first).isdisjoint(folders):
            message = f"has the classes {listed(folders)}, and {parts[0].name} has none of them"
            raise CifarError(message, hint, part.name)
        for name in folders:
            similar = spellings.get(_plain_spelling(name))
            if similar and name not in first:
                message = f"has the class {name}, and {parts[0].name} has {similar}"
                raise CifarError(message, f"spell the two folders alike or, {hint}", part.name)


def _plain_spelling(name: str) -> str:
    """Leave out what people vary between splits: case, spaces, dashes and a plural's s."""
    return re.sub(r"(?<=[a-z])[ _-]|(?<=[a-z]{2})s$", "", name.lower())


def _how_to_name() -> str:
    in_a_file = "in a file called batches.meta.txt beside the data, with one name on each line"
    return f"with {GIVEN}=[...], or {in_a_file}" if in_python() else in_a_file
