"""The manifest: which files make a data set, and the digest that each must have."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from xxhash import xxh3_128

from ..core.arguments import PIXEL_ORDERS
from ..core.block import COARSE_LABEL, LABEL, MAX_CLASSES, ClassNames
from ..core.dataset import Choices
from ..core.errors import CifarError, errors_about
from ..core.names import SPLIT_NAME, STANDARD_SPLITS
from ..system.storage import LOCAL, Location, Storage

NAME = "manifest.json"
FORMATS = (1, 2)
MAX_BYTES = 16 << 20

SHARD_NAME = re.compile(rf"({SPLIT_NAME})-[0-9]{{5}}-of-[0-9]{{5}}\.tfrecords(\.gz)?")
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
    class_names: ClassNames
    splits: dict[str, list[Entry]]
    sidecars: dict[str, str]  # digests by file name
    unfinished: list[str]  # empty, except during a swap, when it has our old and new files
    choices: Choices

    def files(self) -> list[str]:
        return [*self.digests()]

    def digests(self) -> dict[str, str]:
        entries = (entry for entries in self.splits.values() for entry in entries)
        return {entry.file: entry.xxh3_128 for entry in entries} | self.sidecars

    def same_data(self, other: Manifest) -> bool:
        """The sidecars' contents are not compared, as a later release may add to them."""
        same_records = self.splits == other.splits and self.class_names == other.class_names
        return same_records and self.sidecars.keys() == other.sidecars.keys()

    def to_bytes(self) -> bytes:
        """Format 2 is used only if the data needs it, so that older releases read the rest."""
        splits = {
            name: [entry._asdict() for entry in entries] for name, entries in self.splits.items()
        }
        document = {_FORMAT_KEY: 2, **self._asdict(), "splits": splits}
        document["choices"] = self.choices._asdict()
        if self.choices == Choices() and self.splits.keys() <= set(STANDARD_SPLITS):
            document[_FORMAT_KEY] = 1
            del document["choices"]
        content = json_bytes({**document, _CHECKSUM_KEY: _checksum(document)})
        if len(content) > MAX_BYTES:
            raise CifarError("the manifest would pass its limit of 16 MiB", "use fewer shards")
        return content


def shard_name(split: str, index: int, count: int, gzip: bool) -> str:
    return f"{split}-{index:05}-of-{count:05}.tfrecords{'.gz' if gzip else ''}"


def json_bytes(document: object) -> bytes:
    return json.dumps(document, indent=2).encode() + b"\n"


def read(folder: str, storage: Storage = LOCAL) -> Manifest | None:
    """The folder's manifest, or None if it has none or another program's."""
    file = Location(storage.join(folder, NAME), storage)
    if not file.is_file:
        return None
    with errors_about(file.path):
        try:
            _require(file.size <= MAX_BYTES, "it is larger than the limit of 16 MiB")
            return _parse(json.loads(b"".join(file.chunks())))
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            hint = (
                "if you edited it, undo that. Otherwise delete it, and repeat the convert command "
                "that made this folder"
            )
            raise CifarError(f"is not a valid manifest: {error}", hint) from None


def is_ours(file: Location) -> bool:
    """Whether a manifest.json starts as ours do. The rest of it may be damaged."""
    with errors_about(file.path):
        return _FORMAT_KEY.encode() in file.head(100)


def _parse(document: Any) -> Manifest | None:
    if not isinstance(document, dict) or document.keys().isdisjoint([_FORMAT_KEY, _CHECKSUM_KEY]):
        return None
    version = document[_FORMAT_KEY]
    if version not in FORMATS:
        message = f"has format {version!r:.20}, and this version reads up to format {FORMATS[-1]}"
        raise CifarError(message, "upgrade cifar2tfrecord")
    splits = {name: [Entry(**e) for e in entries] for name, entries in document["splits"].items()}
    choices = Choices(**document["choices"]).allowing([]) if version > 1 else Choices()
    manifest = Manifest(
        document["class_names"], splits, document["sidecars"], document["unfinished"], choices
    )
    _validate(manifest)
    checksum = document.pop(_CHECKSUM_KEY)
    _require(checksum == _checksum(document), "it has changed since it was written")
    return manifest


def _validate(manifest: Manifest) -> None:
    # These names are read and, by --overwrite, deleted: none may lead out of the folder.
    for name in [*manifest.files(), *manifest.sidecars.keys(), *manifest.unfinished]:
        ours = SHARD_NAME.fullmatch(name) or SIDECAR_NAME.fullmatch(name)
        _require(ours, f"{name!r:.80} is not the name of one of our files in this folder")
    safe_names = all(re.fullmatch(SPLIT_NAME, split) for split in manifest.splits)
    _require(manifest.splits and safe_names, "its splits are wrong")
    for entries in manifest.splits.values():
        counts = [entry.records for entry in entries]
        _require(counts and all(type(n) is int and n > 0 for n in counts), "its counts are wrong")
    _require(manifest.class_names.keys() - {COARSE_LABEL} == {LABEL}, "its labels are wrong")
    for names in manifest.class_names.values():
        text = isinstance(names, list) and all(isinstance(name, str) for name in names)
        _require(text and 1 <= len(names) <= MAX_CLASSES, "its class names are wrong")
    _require(manifest.choices.pixels in (None, *PIXEL_ORDERS), "its choices are wrong")


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def _checksum(document: object) -> str:
    return digest_of([json.dumps(document, sort_keys=True, separators=(",", ":")).encode()])


class Digest:
    """XXH3-128, which costs a fortieth of SHA-256."""

    def __init__(self) -> None:
        self.size = 0
        self._hasher = xxh3_128()

    def passing[Chunk: bytes | memoryview](self, chunk: Chunk) -> Chunk:
        """Add a chunk to the digest, and return it for the next step."""
        self._hasher.update(chunk)
        self.size += len(chunk)
        return chunk

    def hex(self) -> str:
        return self._hasher.hexdigest()


def digest_of(chunks: Iterable[bytes]) -> str:
    digest = Digest()
    for chunk in chunks:
        digest.passing(chunk)
    return digest.hex()
