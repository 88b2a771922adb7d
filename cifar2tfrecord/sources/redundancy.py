"""Tell which shards and archives in a folder hold the same data as its other files."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..core.errors import CifarError, errors_about
from ..core.messages import listed
from ..core.names import TEST, TRAIN, VALIDATION, splits_in
from ..shards import manifest as manifests
from ..system.storage import CHUNK_BYTES, Location
from .contents import Content, Images, Why, data_set_of, images_in, named_splits, unused
from .formats.pictures import Pictures
from .formats.rows import is_batch

OFFICIAL_ARCHIVE = re.compile(r"cifar-(100?)-(binary|python|matlab|batches-py)", re.IGNORECASE)


def prefer_shards(top: Location, contents: list[Content]) -> list[Content]:
    """Shards in the folder that was given are read in place of their source, and of subfolders."""
    every = images_in(contents)
    shards = [images for images in every if images.is_shard and images.folder.path == top.path]
    if not shards:
        return prefer_original(contents, None)
    near = [images for images in every if not images.is_shard and not data_set_of(images)]
    passed = {images.part for images in every if data_set_of(images)}
    if near and _are_made_from(shards, near):
        passed |= {images.part for images in _in_splits(near, _likely_splits(shards))}
    reason = "is near shards, which are read in its place"
    return [
        unused(Why.REDUNDANT, content.file, content.folder, reason)
        if isinstance(content, Images) and content.part in passed
        else content
        for content in contents
    ]


def prefer_original(contents: list[Content], stated: str | None) -> list[Content]:
    """Shards are ignored where their source is at hand."""
    every, by_folder = images_in(contents), defaultdict(list)
    for images in every:
        if images.is_shard:
            by_folder[images.folder.path].append(images)
    originals = [images for images in every if not images.is_shard]
    not_ours = [i for i in every if not (i.is_shard and i.folder.has_manifest)]
    for shards in by_folder.values():
        folder = shards[0].folder
        others, manifest = (
            not_ours if folder.has_manifest else originals,
            folder.file(manifests.NAME),
        )
        if others and (_is_output_folder(shards, others, stated) or _are_made_from(shards, others)):
            files = {images.file for images in shards} | {manifest}
            contents = [content for content in contents if content.file not in files]
            reason = "holds shards, and the other files are read in their place"
            contents.append(unused(Why.REDUNDANT, folder.location, folder, reason))
        elif others and folder.has_manifest:
            raise CifarError(
                f"holds 2 data sets: its shards, and {listed([i.part.name for i in others], 3)}",
                f"in place of the folder, name those files or, for the shards, {manifest.path}",
                folder.path,
            )
    return contents


def _is_output_folder(shards: list[Images], originals: list[Images], stated: str | None) -> bool:
    """One that convert wrote beside the source, even if that has changed. It adds no split."""
    components = shards[0].folder.components
    is_apart = all(
        images.folder.components[: len(components)] != components for images in originals
    )
    added = (_likely_splits(shards) & {TRAIN, TEST}) - _likely_splits(originals) - {stated}
    return shards[0].folder.has_manifest and is_apart and not added


def _are_made_from(shards: list[Images], originals: list[Images]) -> bool:
    splits = _likely_splits(shards)
    if not splits - ({VALIDATION} if TRAIN in splits else set()) <= _likely_splits(originals):
        return False
    if all(is_batch(images.file) for images in originals):
        return True  # Tutorials write them there, in forms that we may not be able to read.
    sources = [images.part for images in _in_splits(originals, splits)]
    with errors_about():
        if sum(images.part.count() for images in shards) != sum(p.count() for p in sources):
            return False
        # The first image must be in the source, whatever the order of records and of pixels.
        first = np.sort(next(shards[0].part.blocks(0, None)).pixels[0])
        for block in (block for part in sources for block in part.blocks(0, None)):
            alike = block.pixels[block.pixels.sum(axis=1, dtype=np.uint32) == first.sum()]
            if (np.sort(alike) == first).all(axis=1).any():
                return True
    return False


def _likely_splits(some: Sequence[Images]) -> set[str]:
    return {split for i in some for split in named_splits(i, {i.folder.components[0]}) or [TRAIN]}


def _in_splits(some: list[Images], splits: set[str]) -> list[Images]:
    return [images for images in some if _likely_splits([images]) <= splits]


def is_official_archive_of(archive: Location, unpacked: list[Images]) -> bool:
    """Keras, torchvision and TFDS keep it. It need not be opened, as an edition must be whole."""
    edition = OFFICIAL_ARCHIVE.search(archive.name)
    batches = {"batch" in images.file.lower_name for images in unpacked if is_batch(images.file)}
    return edition is not None and (edition[1] == "10") in batches


def are_all_among(packed: list[Images], unpacked: list[Images]) -> bool:
    """Whether everything in an archive also lies outside it."""
    known = {_summary(images) for images in unpacked}
    return bool(packed) and all(_summary(images) in known for images in packed)


def _summary(images: Images) -> tuple[object, ...]:
    if isinstance(images.part, Pictures):
        return frozenset(splits_in(images.file.name)), images.part.file_names()
    start = images.file.head(CHUNK_BYTES) if images.part.size else b""
    return images.file.name, images.array, images.part.size, hash(start)
