"""Other projects' readers, each returning a split's images and labels."""

import pickle
import tempfile
from pathlib import Path

import judge
import samples

# The tfrecord package cannot share a process with TensorFlow.
THROUGH_INDEXES = """
import pickle, sys
from pathlib import Path
import numpy as np
from tfrecord import tfrecord_loader
from tfrecord.tools.tfrecord2idx import create_index

folder, split, result = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
examples, features = [], {"image_raw": "byte", "label": "int"}
for shard in sorted(folder.glob(f"{split}-*")):
    index = folder / "index" / f"{shard.name}.idx"
    create_index(shard, result)
    assert index.read_text() == result.read_text(), "our index differs from their tool's"
    for worker in range(2):
        examples += tfrecord_loader(shard, index, features, (worker, 2))
images = np.frombuffer(b"".join(e["image_raw"] for e in examples), np.uint8).reshape(-1, 32, 32, 3)
result.write_bytes(pickle.dumps((images, np.concatenate([e["label"] for e in examples]))))
"""


def tfrecord_package(folder, split):
    judge.tensorflow()  # It is installed with that.
    with tempfile.TemporaryDirectory() as scratch:
        samples.run_python(THROUGH_INDEXES, folder, split, result := Path(scratch, "result"))
        return pickle.loads(result.read_bytes())


def offline_tfds():
    judge.tensorflow()
    import tensorflow_datasets as tfds
    from tensorflow_datasets.core.utils import gcs_utils

    gcs_utils._is_gcs_disabled = True
    return tfds


def tfds(folder, split):
    library = offline_tfds()
    in_order = library.ReadConfig(interleave_cycle_length=1, try_autocache=False)
    builder = library.builder_from_directory(str(folder))
    return judge.epoch(
        builder.as_dataset(split, as_supervised=True, read_config=in_order).batch(1000)
    )
