"""Test data, and the values to expect from it, made without the code under test."""

import ast
import io
import json
import pickle
import re
import subprocess
import sys
import tarfile
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import xxhash
from PIL import Image

from cifar2tfrecord import CifarError, convert, load_arrays

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "cifar2tfrecord"]
BATCHES = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
RECORD_BYTES = 3130
TRAIN, TEST = range(20), range(20, 24)  # the record numbers in a default source


def images(numbers):
    """Every pixel depends on its record, row, column and channel."""
    n, y, x, c = np.ix_(np.array(numbers, int), range(32), range(32), range(3))
    return ((n * (x + 1) + (n >> 8) * (y + 1) + 7 * y + 3 * x + 85 * c) % 256).astype(np.uint8)


def pictures(count):
    """Random images that are smooth, as photographs are."""
    coarse = np.random.default_rng(count).integers(0, 256, (count, 4, 4, 3), np.uint8)
    return coarse.repeat(8, axis=1).repeat(8, axis=2)


def labels(numbers, classes=10):
    return np.array([(7 * number + 3) % classes for number in numbers])


def planes(numbers):
    pixels = images(numbers)
    return np.hstack([pixels[..., channel].reshape(-1, 1024) for channel in range(3)])


def rows(numbers, classes=10, coarse=None):
    columns = [labels(numbers, count) for count in (coarse, classes) if count]
    return np.column_stack([*columns, planes(numbers)]).astype(np.uint8).tobytes()


def names(classes=10, prefix="class"):
    return [f"{prefix} {number}" for number in range(classes)]


def lines(words):
    return "".join(f"{word}\n" for word in words).encode()


def cifar10_files(per_batch=4, classes=10):
    spans = [range(n * per_batch, (n + 1) * per_batch) for n in range(6)]
    files = {f"{name}.bin": rows(span, classes) for name, span in zip(BATCHES, spans, strict=True)}
    return {**files, "batches.meta.txt": lines(names(classes))}


def cifar100_files(classes=100, coarse=20, train=TRAIN, test=TEST):
    return {
        "train.bin": rows(train, classes, coarse),
        "test.bin": rows(test, classes, coarse),
        "fine_label_names.txt": lines(names(classes)),
        "coarse_label_names.txt": lines(names(coarse, "group")),
    }


def pickled_files(protocol=2):
    files = {"batches.meta": {"label_names": names()}}
    for number, name in enumerate(BATCHES):
        span = range(4 * number, 4 * number + 4)
        files[name] = {b"data": planes(span), b"labels": labels(span).tolist()}
    return {name: pickle.dumps(content, protocol) for name, content in files.items()}


def pair(numbers, classes=10):
    return images(numbers), labels(numbers, classes)


def npy(array, **options):
    stream = io.BytesIO()
    np.save(stream, array, **options)
    return stream.getvalue()


def npz(*unnamed, save=np.savez, **arrays):
    stream = io.BytesIO()
    save(stream, *unnamed, **arrays)
    return stream.getvalue()


def picture(image, kind="PNG", **options):
    stream = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
        stream, kind, **options
    )
    return stream.getvalue()


def parquet(images, names=None, column="img", rows_per_group=100, **labels):
    """As Hugging Face writes it. `names` are by column."""
    pyarrow = pytest.importorskip("pyarrow")
    cells = [{"bytes": picture(image, compress_level=1), "path": None} for image in images]
    features = {key: {"names": some} for key, some in (names or {}).items()}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    stream = io.BytesIO()
    table = pyarrow.table({column: cells, **labels}, metadata=metadata)
    pytest.importorskip("pyarrow.parquet").write_table(table, stream, rows_per_group)
    return stream.getvalue()


def record_numbers(path, split="train"):
    """Which of the first 256 sample records a split holds, in order."""
    found, _ = load_arrays(path, split)
    numbers = found[:, 0, 0, 0].tolist()
    assert np.array_equal(found, images(numbers))
    return numbers


def hinted_sources(error, which=0):
    """One of the lists of sources that a hint offers in Python."""
    return ast.literal_eval(re.findall(r'\[".*?"\]', error.hint)[which])


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def inside(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def without(files, name):
    return {other: content for other, content in files.items() if other != name}


def packed(files, kind, extra_members=()):
    """The bytes of a "tar", "tar.gz" or "zip"."""
    stream = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(stream, "w") as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        return stream.getvalue()
    with tarfile.open(fileobj=stream, mode="w:gz" if kind == "tar.gz" else "w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        for member in extra_members:
            archive.addfile(member)
    return stream.getvalue()


def saved(path, content):
    path.write_bytes(content)
    return path


def flipped(content, at, bit=0):
    changed = bytearray(content)
    changed[at] ^= 1 << bit
    return bytes(changed)


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


def contents(folder):
    """Every file below a folder, hidden ones too."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def shards(folder, split="*"):
    return sorted(folder.glob(f"{split}-*.tfrecords*"))


def manifest(folder):
    return json.loads((folder / "manifest.json").read_bytes())


def write_manifest(folder, document):
    document = without(document, "manifest_xxh3_128")
    text = json.dumps(document, sort_keys=True, separators=(",", ":"))
    document["manifest_xxh3_128"] = xxhash.xxh3_128_hexdigest(text.encode())
    (folder / "manifest.json").write_text(json.dumps(document))


def forget_choices(folder):
    """Leave the manifest as a release with no checks would have written it."""
    write_manifest(folder, without(manifest(folder), "choices") | {"cifar2tfrecord_format": 1})


def follow(hint, **options):
    """Make the call of convert that a hint ends with."""
    return eval(hint[hint.rindex("convert(") :], {"convert": partial(convert, **options)})


def refused(message):
    return pytest.raises(CifarError, match=message)


def findings(verification):
    return "\n".join(fault.finding for fault in verification.faults)


def run(*arguments, **options):
    """The command line, in a process of its own."""
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def run_python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout
