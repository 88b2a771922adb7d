"""Derive checks/official.json: digest_official.py CIFAR_DIR [FINGERPRINTS.npz]

CIFAR_DIR holds cifar-10-batches-bin/ and cifar-100-binary/. The .npz stands in for CIFAR-100's
train.bin, with `hwc` (the XXH3-64 of each image), `label` and `coarse_label`. The published SHA-256
digests in the file are kept, and the data must match them.
"""

import json
import sys
import textwrap
from hashlib import sha256
from pathlib import Path

import numpy as np

from cifar2tfrecord.checks import official
from cifar2tfrecord.checks.hashing import fingerprints_of

FILES = {
    "CIFAR-10 train": [f"cifar-10-batches-bin/data_batch_{n}.bin" for n in range(1, 6)],
    "CIFAR-10 test": ["cifar-10-batches-bin/test_batch.bin"],
    "CIFAR-100 train": ["cifar-100-binary/train.bin"],
    "CIFAR-100 test": ["cifar-100-binary/test.bin"],
}


def read(paths, published):
    keys = [key for key in ("coarse_label", "label") if key in published]
    rows = np.concatenate([np.fromfile(p, np.uint8) for p in paths]).reshape(-1, len(keys) + 3072)
    images = rows[:, len(keys) :].reshape(-1, 3, 1024).transpose(0, 2, 1).reshape(-1, 3072)
    assert sha256(images).hexdigest() == published["image_raw"]
    return fingerprints_of(images), {key: rows[:, at].copy() for at, key in enumerate(keys)}


def facts(title, published, paths, fingerprints, labels):
    for key, values in labels.items():
        assert sha256(values).hexdigest() == published[key]

    def as_lines(sums):
        return textwrap.wrap(sums.astype("<u4").tobytes().hex(), 88)

    each = len(fingerprints) // len(paths)
    starts = range(0, len(fingerprints), each)
    sums, firsts = official.stretches_of(fingerprints)
    return {
        "title": title,
        "records": len(fingerprints),
        "sha256": published,
        "batches": {
            path.stem: [start, each, official.labels_digest(labels["label"][start : start + each])]
            for path, start in zip(paths, starts, strict=True)
        },
        "total": int(fingerprints.sum()),
        "order": official.order_digest(fingerprints),
        "pairings": official.pairings(fingerprints, labels),
        "stretch_sums": as_lines(sums),
        "stretch_starts": as_lines(firsts),
    }


def main(folder, stand_in=None):
    target = Path(official.__file__).with_suffix(".json")
    splits = []
    for old in json.loads(target.read_bytes()):
        paths = [Path(folder, name) for name in FILES[old["title"]]]
        if paths[0].exists():
            found = read(paths, old["sha256"])
        else:
            arrays = np.load(stand_in)
            found = arrays["hwc"], {key: arrays[key] for key in ("label", "coarse_label")}
        splits.append(facts(old["title"], old["sha256"], paths, *found))
    target.write_text(json.dumps(splits, indent=1) + "\n")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
