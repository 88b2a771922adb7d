"""Write the splits of a data set as shards, with the files that other readers need beside them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.block import IMAGE, IMAGE_SHAPE, LABEL, Block, ClassNames, Indices
from ..core.dataset import Dataset, Part
from ..core.holdout import Subset
from ..records import compression, framing
from ..records.examples import encode
from ..system.disk import Chunks, Write
from ..system.storage import Location
from ..system.threads import THREADS, ThreadPool, even_edges
from .manifest import Digest, Entry, json_bytes, shard_name
from .reading import Shard

_FEATURES = "tensorflow_datasets.core.features"


class _Run(NamedTuple):
    """Consecutive shards, which one thread writes in one pass over their records."""

    split: str
    subset: Subset
    counts: dict[str, int]  # of records, by file name


class _Piece(NamedTuple):
    """A block of a part, or as much of it as goes into one file."""

    file: str
    part: Part
    block: Block


class Writer(NamedTuple):
    source: Dataset
    stage: Path
    gzip: bool
    write: Write
    pool: ThreadPool
    on_written: Callable[[Part, Block], None]  # is called with each block, as it is in the shard

    def shards(self, subsets: Mapping[str, Subset], per_split: int) -> dict[str, list[Entry]]:
        runs: list[_Run] = []
        for split, subset in subsets.items():
            runs += _runs(split, subset, per_split, self.gzip)
        splits: dict[str, list[Entry]] = {split: [] for split in subsets}
        for run, entries in zip(runs, self.pool.map(self._write_run, runs), strict=True):
            splits[run.split] += entries
        return splits

    def sidecars(self, files: Mapping[str, Chunks]) -> dict[str, str]:
        """Write the files for other readers, and return their digests."""
        digests = {name: Digest() for name in files}
        for name, chunks in files.items():
            if (self.stage / name).parent != self.stage:
                (self.stage / name).parent.mkdir(exist_ok=True)
            self.write(self.stage / name, map(digests[name].passing, chunks))
        return {name: digest.hex() for name, digest in digests.items()}

    def _write_run(self, run: _Run) -> list[Entry]:
        entries = []
        for file, pieces in groupby(self._pieces(run), key=lambda piece: piece.file):
            digest = Digest()
            chunks = map(digest.passing, map(self._encode, pieces))
            self.write(self.stage / file, compression.compress(chunks) if self.gzip else chunks)
            entries.append(Entry(file, run.counts[file], digest.hex()))
        return entries

    def _encode(self, piece: _Piece) -> bytes | memoryview:
        content, written = encode(piece.block)
        self.on_written(piece.part, written)
        return content

    def _pieces(self, run: _Run) -> Iterator[_Piece]:
        """The run's blocks, cut where a file is full."""
        files = iter(run.counts.items())
        file, room, before = "", 0, 0
        for part in self.source.parts(run.subset.origin):
            low, high = run.subset.indices.searchsorted([before, before + part.count()])
            blocks = self._blocks(part, run.subset.indices[low:high] - before)
            before += part.count()
            for block in self.pool.watch(blocks):
                while block.records > room:
                    if room:
                        yield _Piece(file, part, block.take(slice(room)))
                        block = block.take(slice(room, None))
                    file, room = next(files)
                room -= block.records
                yield _Piece(file, part, block)

    def _blocks(self, part: Part, indices: Indices) -> Iterator[Block]:
        if not len(indices):
            return
        start, stop = int(indices[0]), int(indices[-1]) + 1
        wanted = np.zeros(stop, np.bool_)
        wanted[indices] = True
        for block in self.source.read(part, start, stop):
            if len(indices) == stop - start:
                yield block
            elif len(kept := np.flatnonzero(wanted[block.indices])):
                yield block.take(kept)


def _runs(split: str, subset: Subset, shards: int, gzip: bool) -> Iterator[_Run]:
    """Divide a split's records evenly among its shards, and the shards among the threads."""
    shards = min(shards, len(subset.indices))
    edges = even_edges(len(subset.indices), shards)
    for first, stop in pairwise(even_edges(shards, min(shards, THREADS))):
        counts = {
            shard_name(split, number, shards, gzip): edges[number + 1] - edges[number]
            for number in range(first, stop)
        }
        yield _Run(split, Subset(subset.origin, subset.indices[edges[first] : edges[stop]]), counts)


def tfds_files(
    class_names: ClassNames, splits: dict[str, list[Entry]], stage: Path
) -> dict[str, Chunks]:
    """What `tfds.builder_from_directory` reads, by file name. It cannot read gzip shards."""
    info = {
        "name": f"cifar{len(class_names[LABEL])}_local",
        "version": "1.0.0",
        "fileFormat": "tfrecord",
        "supervisedKeys": {"tuple": {"items": [{"featureKey": IMAGE}, {"featureKey": LABEL}]}},
        "splits": [
            {
                "name": split,
                "numBytes": str(sum(_payload_bytes(entry, stage) for entry in entries)),
                "shardLengths": [str(entry.records) for entry in entries],
                "filepathTemplate": "{SPLIT}-{SHARD_X_OF_Y}.tfrecords",
            }
            for split, entries in splits.items()
        ],
    }
    shape = {"dimensions": [str(length) for length in IMAGE_SHAPE]}
    features = {
        IMAGE: {
            "pythonClassName": f"{_FEATURES}.tensor_feature.Tensor",
            "tensor": {"shape": shape, "dtype": "uint8", "encoding": "bytes"},
        }
    }
    files = {}
    for key, names in class_names.items():
        features[key] = {
            "pythonClassName": f"{_FEATURES}.class_label_feature.ClassLabel",
            "classLabel": {"numClasses": str(len(names))},
        }
        files[f"{key}.labels.txt"] = "".join(f"{name}\n" for name in names).encode(errors="replace")
    description = {
        "pythonClassName": f"{_FEATURES}.features_dict.FeaturesDict",
        "featuresDict": {"features": features},
    }
    files |= {"dataset_info.json": json_bytes(info), "features.json": json_bytes(description)}
    return {name: [content] for name, content in files.items()}


def _payload_bytes(entry: Entry, stage: Path) -> int:
    """TFDS uses this size to decide whether to cache a split."""
    return (stage / entry.file).stat().st_size - entry.records * (framing.HEADER + framing.FOOTER)


def index_files(shards: Iterable[Path]) -> dict[str, Chunks]:
    """The indexes go into a subfolder, where a `train-*` pattern cannot match them."""
    return {f"index/{shard.name}.idx": _index_lines(shard) for shard in shards}


def _index_lines(shard: Path) -> Iterator[bytes]:
    """The offset and the framed size of each record."""
    for records in Shard(Location(str(shard))).framed():
        sizes = (records.sizes + framing.HEADER + framing.FOOTER).tolist()
        yield b"".join(b"%d %d\n" % line for line in zip(records.offsets(), sizes, strict=True))
