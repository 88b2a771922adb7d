"""Class names, from the text files of the binary edition or the pickle of the Python one."""

import unicodedata
from collections import Counter
from collections.abc import Mapping

from ..core.errors import CifarError, blaming
from ..core.schema import COARSE_LABEL, LABEL, MAX_CLASSES
from ..records import filetypes
from .files import CIFAR10_NAMES_FILES, CIFAR100_NAMES_FILES, COARSE_NAMES_FILES, File

MAX_FILE_BYTES = 1 << 20
MAX_NAME_LENGTH = 1000

_PICKLE_FIELDS = {LABEL: ("fine_label_names", "label_names"), COARSE_LABEL: ("coarse_label_names",)}


def read_class_names(files: Mapping[str, File], keys: tuple[str, ...]) -> dict[str, list[str]]:
    """The names of each label in `keys` that has a file among `files`, which are by role."""
    if COARSE_LABEL in keys:
        roles = {
            LABEL: CIFAR100_NAMES_FILES + CIFAR10_NAMES_FILES,
            COARSE_LABEL: COARSE_NAMES_FILES,
        }
    else:
        roles = {LABEL: CIFAR10_NAMES_FILES + CIFAR100_NAMES_FILES}
    class_names = {}
    for key, candidates in roles.items():
        if file := next((files[role] for role in candidates if role in files), None):
            with blaming(file.name):
                class_names[key] = _cleaned(_read(file, key))
    return class_names


def _read(file: File, key: str) -> list[str]:
    if file.size > MAX_FILE_BYTES:
        raise CifarError(f"the names file has {file.size:,} bytes; the limit is 1 MiB")
    kind = file.kind()
    if kind == filetypes.PICKLE or not file.role.endswith(".txt"):
        return _read_pickle(file, key)
    if kind:
        raise CifarError(f"looks like {kind}, expected one class name a line")
    text = file.path.read_text("utf-8-sig", errors="replace")
    if "\N{REPLACEMENT CHARACTER}" in text or "\0" in text:
        raise CifarError("the class names are not UTF-8 text", "save the file as UTF-8")
    return [line for line in text.split("\n") if line.strip()]


def _read_pickle(file: File, key: str) -> list[str]:
    from .formats import unpickling

    content = unpickling.load(file)
    for field in _PICKLE_FIELDS[key]:
        if isinstance(content.get(field), list):
            return [unpickling.as_text(name) for name in content[field][: MAX_CLASSES + 1]]
    raise CifarError(f"the pickle has no list called {' or '.join(_PICKLE_FIELDS[key])}")


def _cleaned(raw_names: list[str]) -> list[str]:
    if not 1 <= len(raw_names) <= MAX_CLASSES:
        found = f"more than {MAX_CLASSES}" if raw_names else "no"
        raise CifarError(f"has {found} class names, expected 1 to {MAX_CLASSES}")
    names = []
    for number, raw in enumerate(raw_names):
        name = " ".join(raw.split())
        if not 1 <= len(name) <= MAX_NAME_LENGTH:
            expected = f"1 to {MAX_NAME_LENGTH:,}"
            raise CifarError(f"class {number} has {len(name):,} characters, expected {expected}")
        names.append(unicodedata.normalize("NFC", name))
    [(name, times)] = Counter(names).most_common(1)
    if times > 1:
        raise CifarError(f"{times} classes are called {name!r}", "give each class its own name")
    return names
