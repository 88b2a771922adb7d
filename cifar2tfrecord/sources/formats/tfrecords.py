"""TFRecords: ours, and those of TFDS, TF-slim, the estimator and the tutorials."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from ...core.errors import CifarError
from ...core.names import is_shard_like, natural_order, whole_series
from ...records.schemas import Schema
from ...shards import manifest as manifests
from ...shards.manifest import Manifest
from ...shards.reading import FINISH, Shard, shards_of
from ...system.scratch import Scratch
from ...system.storage import Location
from ..classes import read_names
from ..contents import STALE, Content, Folder, Images, Names, Unused, Why, unused

_MOVE_IT = "move it out of the folder, where a pattern would mix it into the data"


def find(
    files: Sequence[Location], folder: Folder, scratch: Scratch, named: Sequence[Location]
) -> Iterator[Content]:
    """Also yield the missing shards that the manifest or the `-of-N` names promise."""
    manifest_file, manifest = folder.file(manifests.NAME), None
    try:
        manifest = manifests.read(folder.path, folder.storage)
    except CifarError as fault:
        yield Unused(Why.BROKEN, fault, manifest_file, folder)
    if manifest and manifest.unfinished:
        reason = "a conversion into this folder did not finish"
        yield unused(Why.BROKEN, manifest_file, folder, reason, FINISH)
    names = {file.name for file in files}
    if not named:
        yield from _listed(manifest, set(), folder) if manifest else _by_name(names, folder)
        return
    not_chosen = set(folder.names) - names
    for content in _listed(manifest, names, folder) if manifest else _by_name(names, folder):
        if isinstance(content, Images):
            yield content._replace(is_chosen=content.file.name not in not_chosen)
        else:
            yield content._replace(why=Why.BROKEN)


def _listed(manifest: Manifest, named: set[str], folder: Folder) -> Iterator[Content]:
    origin = folder.file(manifests.NAME).path
    class_names = {key: Names(names, origin) for key, names in manifest.class_names.items()}
    for split, shard in shards_of(manifest, folder.path, folder.storage):
        yield Images(shard, shard.file, folder, split=split, class_names=class_names)
    unlisted = {*named, *filter(is_shard_like, folder.names)}.difference(manifest.files())
    for name in sorted(unlisted):
        reason = "is not in the manifest beside it"
        yield unused(Why.LEFT_OUT, folder.file(name), folder, reason, _MOVE_IT)


def _by_name(names: set[str], folder: Folder) -> Iterator[Content]:
    belonging, stale = whole_series(names)
    for name in sorted(stale):
        reason = "does not belong to the series of shards beside it"
        yield unused(Why.BROKEN, folder.file(name), folder, reason, STALE)
    files = [folder.file(name) for name in sorted(belonging, key=natural_order)]
    schemas: dict[Location, Schema] = {}
    for file in files:
        with suppress(CifarError):
            schemas[file] = Shard(file).schema
    # A broken shard fails when it is read, and does not keep another split from loading.
    usual = next(iter(schemas.values()), None)
    class_names = {}
    for key in usual.labels if usual else ():
        if (name := f"{key}.labels.txt") in folder.names:
            class_names[key] = Names(read_names(folder.file(name), key), folder.file(name).path)
    for file in files:
        yield Images(Shard(file, schemas.get(file, usual)), file, folder, class_names=class_names)
