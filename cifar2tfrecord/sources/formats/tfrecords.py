"""TFRecords: ours, and those of TFDS, TF-slim, the estimator and the tutorials."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from ...core.block import IMAGE
from ...core.dataset import Part
from ...core.errors import CifarError
from ...shards.listing import is_shard, list_shards
from ...shards.reading import Shard
from ...system.scratch import Scratch
from ...system.storage import File, Storage
from ..classnames import read_names

holds_images = is_shard


def read(files: Sequence[File], scratch: Scratch) -> list[Part]:
    """A folder among the `files` stands for all its shards."""
    chosen: dict[tuple[str, Storage], list[str]] = defaultdict(list)
    for file in files:
        if file.storage.is_folder(file.path):
            chosen[file.path, file.storage].clear()
        else:
            chosen[file.folder, file.storage].append(file.name)
    parts: list[Part] = []
    for (folder, storage), names in chosen.items():
        listing = list_shards(folder, names or None, storage)
        if not listing.manifest:
            _learn_schemas(listing.shards)
            for shard in listing.shards:
                _describe(shard)
        parts += listing.shards
    return parts


def _learn_schemas(shards: list[Shard]) -> None:
    """A broken shard fails when it is read, and does not keep another split from loading."""
    known = {}
    for shard in shards:
        with suppress(CifarError):
            known[shard] = shard.schema
    if known:
        for shard in shards:
            shard.schema = known.get(shard) or next(iter(known.values()))


def _describe(shard: Shard) -> None:
    if shard.schema.encoded:
        shard.seekable = True  # Skipping records costs little beside decoding them.
    elif shard.schema.image != IMAGE:
        shard.planar = None  # The estimator has planes there, and tutorials have either.
    storage = shard.file.storage
    for key in shard.keys:
        tfds_names = storage.join(shard.file.folder, f"{key}.labels.txt")
        if storage.is_file(tfds_names):
            shard.class_names[key] = read_names(File(tfds_names, storage), key)
