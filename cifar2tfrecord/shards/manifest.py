"""The manifest: which files make a data set, and what each must hold."""

import json
import re
from typing import Any, NamedTuple

from ..core.errors import CifarError, blaming
from ..core.schema import COARSE_LABEL, LABEL, MAX_CLASSES, SPLITS
from ..system.storage import LOCAL, Storage
from .digest import digest_of

NAME = "manifest.json"
FORMAT = 1
MAX_SHARDS = 10_000
MAX_BYTES = 16 << 20

SHARD_NAME = re.compile(rf"({'|'.join(SPLITS)})-[0-9]{{5}}-of-[0-9]{{5}}\.tfrecords(\.gz)?")
SIDECAR_NAME = re.compile(
    rf"(dataset_info|features)\.json|(coarse_)?label\.labels\.txt|index/{SHARD_NAME.pattern}\.idx"
)

_FORMAT_KEY = "cifar2tfrecord_format"
_CHECKSUM_KEY = "manifest_xxh3_128"


class Entry(NamedTuple):
    file: str
    records: int
    xxh3_128: str  # of the uncompressed bytes


class Manifest(NamedTuple):
    class_names: dict[str, list[str]]
    splits: dict[str, list[Entry]]
    sidecars: dict[str, str]  # digests by file name
    unfinished: list[str]  # While files are being swapped: all that are ours, old and new.

    def shard_files(self) -> list[str]:
        return [entry.file for entries in self.splits.values() for entry in entries]

    def files(self) -> list[str]:
        return [*self.shard_files(), *self.sidecars]

    def to_bytes(self) -> bytes:
        splits = {
            name: [entry._asdict() for entry in entries] for name, entries in self.splits.items()
        }
        document = {_FORMAT_KEY: FORMAT, **self._asdict(), "splits": splits}
        return json_bytes({**document, _CHECKSUM_KEY: _checksum(document)})


def shard_name(split: str, index: int, count: int, gzip: bool) -> str:
    return f"{split}-{index:05}-of-{count:05}.tfrecords{'.gz' if gzip else ''}"


def json_bytes(document: object) -> bytes:
    return json.dumps(document, indent=2).encode() + b"\n"


def read(folder: str, storage: Storage = LOCAL) -> Manifest | None:
    """The folder's manifest, or None if it has none or another program's."""
    path = storage.join(folder, NAME)
    if not storage.is_file(path):
        return None
    with blaming(path):
        try:
            _require(storage.size(path) <= MAX_BYTES, "it is larger than the limit of 16 MiB")
            return _parse(json.loads(b"".join(storage.chunks(path))))
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            hint = f"if cifar2tfrecord wrote this {NAME}, delete it and run convert again"
            raise CifarError(f"is not a sound manifest: {error}", hint) from None


def _parse(document: Any) -> Manifest | None:
    if not isinstance(document, dict) or document.keys().isdisjoint([_FORMAT_KEY, _CHECKSUM_KEY]):
        return None
    if document[_FORMAT_KEY] != FORMAT:
        message = (
            f"has format {document[_FORMAT_KEY]!r:.20}, and this version reads format {FORMAT}"
        )
        raise CifarError(message, "upgrade cifar2tfrecord")
    splits = {name: [Entry(**e) for e in entries] for name, entries in document["splits"].items()}
    manifest = Manifest(
        document["class_names"], splits, document["sidecars"], document["unfinished"]
    )
    _validate(manifest)
    checksum = document.pop(_CHECKSUM_KEY)
    _require(checksum == _checksum(document), "it has changed since it was written")
    return manifest


def _validate(manifest: Manifest) -> None:
    # These names are read and, by --overwrite, deleted: none may lead out of the folder.
    for name in [*manifest.shard_files(), *manifest.sidecars.keys(), *manifest.unfinished]:
        ours = SHARD_NAME.fullmatch(name) or SIDECAR_NAME.fullmatch(name)
        _require(ours, f"{name!r:.80} is not the name of one of our files in this folder")
    _require(manifest.splits and manifest.splits.keys() <= set(SPLITS), "its splits are wrong")
    for entries in manifest.splits.values():
        counts = [entry.records for entry in entries]
        _require(counts and all(type(n) is int and n > 0 for n in counts), "its counts are wrong")
    _require(manifest.class_names.keys() - {COARSE_LABEL} == {LABEL}, "its labels are wrong")
    for names in manifest.class_names.values():
        text = isinstance(names, list) and all(isinstance(name, str) for name in names)
        _require(text and 1 <= len(names) <= MAX_CLASSES, "its class names are wrong")


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def _checksum(document: object) -> str:
    return digest_of([json.dumps(document, sort_keys=True, separators=(",", ":")).encode()])
