"""Files beside the shards that other readers need: TFDS metadata, and DALI and PyTorch indexes."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..core.block import IMAGE, IMAGE_SHAPE, LABEL, ClassNames
from ..records import framing
from ..system.disk import Chunks
from ..system.storage import File
from .manifest import Entry, json_bytes
from .reading import Shard

_FEATURES = "tensorflow_datasets.core.features"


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
    """From this TFDS decides whether to cache a split."""
    return (stage / entry.file).stat().st_size - entry.records * (framing.HEADER + framing.FOOTER)


def index_files(shards: Iterable[Path]) -> dict[str, Chunks]:
    """The indexes go into a subfolder, where a `train-*` pattern cannot match them."""
    return {f"index/{shard.name}.idx": _index_lines(shard) for shard in shards}


def _index_lines(shard: Path) -> Iterator[bytes]:
    """The offset and the framed size of each record."""
    for records in Shard(File(str(shard))).framed():
        sizes = (records.sizes + framing.HEADER + framing.FOOTER).tolist()
        yield b"".join(b"%d %d\n" % line for line in zip(records.offsets(), sizes, strict=True))
