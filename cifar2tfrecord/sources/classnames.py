"""Class names: from the files beside the data, or as the user gives them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Set

from ..core.arguments import as_list
from ..core.block import COARSE_LABEL, LABEL, MAX_CLASSES, ClassNames
from ..core.errors import CifarError, blaming
from ..records import filetypes
from ..system.storage import File
from . import unpickling
from .contents import Names

MAX_FILE_BYTES = 1 << 20
MAX_NAME_LENGTH = 1000

CIFAR10_NAMES_FILES = ("batches.meta.txt", "batches.meta")
_FINE_NAMES_FILES = ("fine_label_names.txt", "meta")
COARSE_NAMES_FILES = ("coarse_label_names.txt", "meta")
NAMES_FILES = {*CIFAR10_NAMES_FILES, *_FINE_NAMES_FILES, *COARSE_NAMES_FILES}

_PICKLE_FIELDS = {LABEL: ("fine_label_names", "label_names"), COARSE_LABEL: ("coarse_label_names",)}


def names_among(files: Iterable[File], keys: tuple[str, ...]) -> dict[str, Names]:
    """The names of each label in `keys` that has a file among `files`. Later files win."""
    by_role = {file.role: file for file in files}
    if COARSE_LABEL in keys:
        roles = {LABEL: _FINE_NAMES_FILES + CIFAR10_NAMES_FILES, COARSE_LABEL: COARSE_NAMES_FILES}
    else:
        roles = {LABEL: CIFAR10_NAMES_FILES + _FINE_NAMES_FILES}
    class_names = {}
    for key, candidates in roles.items():
        if file := next((by_role[role] for role in candidates if role in by_role), None):
            class_names[key] = Names(read_names(file, key), file.path)
    return class_names


def read_names(file: File, key: str) -> list[str]:
    with blaming(file.path):
        if file.size > MAX_FILE_BYTES:
            raise CifarError(f"the names file has {file.size:,} bytes; the limit is 1 MiB")
        content = b"".join(file.chunks())
        kind = filetypes.identify(content[: filetypes.HEAD_BYTES])
        if kind == filetypes.PICKLE:
            return cleaned(_in_pickle(file, key))
        if file.role == "meta" or kind not in (None, filetypes.TEXT):
            expected = "a pickle" if file.role == "meta" else "one class name a line"
            raise CifarError(f"looks like {kind or 'something else'}, expected {expected}")
        text = content.decode("utf-8-sig", errors="replace")
        if "\N{REPLACEMENT CHARACTER}" in text or "\0" in text:
            raise CifarError("the class names are not UTF-8 text", "save the file as UTF-8")
        return cleaned([line for line in text.splitlines() if line.strip()])


def given_names(class_names: object) -> ClassNames:
    """From an argument: the names of `label`, or a mapping of names by label."""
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
        with blaming("class_names"):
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


def _in_pickle(file: File, key: str) -> list[str]:
    content = unpickling.load(file)
    for field in _PICKLE_FIELDS[key]:
        if isinstance(content.get(field), list):
            return [unpickling.as_text(name) for name in content[field][: MAX_CLASSES + 1]]
    raise CifarError(f"the pickle has no list called {' or '.join(_PICKLE_FIELDS[key])}")
