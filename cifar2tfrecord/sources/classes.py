"""Give all the parts one list of classes. Classes are matched by name, never by position."""

from collections.abc import Sequence

from ..core.block import MAX_CLASSES, ClassNames
from ..core.dataset import Part
from ..core.errors import CifarError, blaming
from ..core.messages import in_python, listed
from ..core.names import natural_order
from .classnames import cleaned
from .contents import Names
from .formats.pictures import Pictures

GIVEN = "class_names"


def common_keys(parts: Sequence[Part]) -> tuple[str, ...]:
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


def agreed_names(own: Sequence[Names], given: list[str] | None) -> Names | None:
    """The one list that the parts' `own` lists come to. Plain numbers yield to real names."""
    real = [some for some in own if not are_numbers(some.names)]
    if given:
        for some in real:
            for at, name in enumerate(some.names):
                if name in given and given.index(name) != at:
                    raise CifarError(
                        f"calls class {at} {name!r}, and {GIVEN} makes that {given.index(name)}",
                        f"{GIVEN} does not renumber labels: give the names in the source's order",
                        some.origin,
                    )
        return Names(given, GIVEN)
    for some in real:
        if some.names != real[0].names:
            message = f"and {real[0].origin} have different class names"
            hint = "one label would stand for two classes; convert each into a folder of its own"
            raise CifarError(message, hint, some.origin)
    return real[0] if real else max(own, key=lambda some: len(some.names), default=None)


def are_numbers(names: Sequence[str]) -> bool:
    return all(name == str(number) for number, name in enumerate(names))


def number_folders(
    parts: Sequence[Part], key: str, names: Names | None, suggested: ClassNames
) -> tuple[Names | None, dict[str, int]]:
    """The class names, and the label of each class folder. `suggested` serve if they fit."""
    pictures = [part for part in parts if isinstance(part, Pictures)]
    folders = {name for part in pictures for name in part.folder_names[key]}
    if not folders:
        return names, {}
    numbered = next((part for part in parts if not isinstance(part, Pictures)), None)
    if names is None and key in suggested and None not in _labels(folders, suggested[key]).values():
        names = Names(suggested[key], GIVEN)
    if names is None and numbered is None:
        _refuse_unrelated(pictures, key)
        with blaming(pictures[0].name):
            names = Names(cleaned(sorted(folders, key=natural_order)), pictures[0].name)
    labels = _labels(folders, names.names if names else [*map(str, range(MAX_CLASSES))])
    lacking = sorted((name for name in folders if labels[name] is None), key=natural_order)
    if lacking:
        place = next(part for part in pictures if lacking[0] in part.folder_names[key]).name
        if numbered and (names is None or are_numbers(names.names)):
            message = f"has class folders, and nothing says which is which label of {numbered.name}"
            raise CifarError(message, f"name the classes in order, {_how_to_name()}", place)
        assert names
        message = f"has the class folders {listed(lacking, 12)}, which {names.origin} lacks"
        hint = f"rename the folders, or list them there. It has {listed(names.names, 12)}"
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
        exact = lower = {}  # Some are numbers, so all are.
    labels = {}
    for folder in folders:
        number = numbers.get(folder.lstrip("0") or "0")
        labels[folder] = exact.get(folder, lower.get(folder.lower(), number))
    return labels


def _refuse_unrelated(parts: Sequence[Pictures], key: str) -> None:
    """Where only the folders name the classes, they must look like one set of classes."""
    first = set(parts[0].folder_names[key])
    spellings: dict[str, str] = {}
    hint = f"if that is meant, name all the classes {_how_to_name()}"
    for part in parts:
        folders = part.folder_names[key]
        if first.isdisjoint(folders):
            message = f"has the classes {listed(folders)}, and {parts[0].name} has none of them"
            raise CifarError(message, hint, part.name)
        for name in folders:
            if name.lower() in spellings and name not in first:
                message = f"has the class {name}, and {parts[0].name} has {spellings[name.lower()]}"
                raise CifarError(message, "spell the two folders alike", part.name)
        spellings = spellings or {name.lower(): name for name in first}


def _how_to_name() -> str:
    in_a_file = "one a line in a file called batches.meta.txt beside the folders"
    return f"with {GIVEN}=[...], or {in_a_file}" if in_python() else in_a_file
