"""What is raced against what. An input is named SIZE/FORM."""

import shlex
import sys
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
MLX_PYTHON = HERE.parents[1] / ".venv-mlx" / "bin" / "python"
IMPORTS = [sys.executable, "-c", "import numpy, click"]
LOOP, READER = "`tfrecord` loop", "`tfrecord` reader"
SIZES = 100, 60_000, 600_000
FORMS = "rows", "pickles", "tar", "tgz", "zip", "npy", "parquet", "png", "estimator", "shards"


class Case(NamedTuple):
    name: str
    ours: list[str]
    peers: dict[str, list[str]]
    after_imports: bool = False


def command(arguments):
    return [str(Path(sys.executable).with_name("cifar2tfrecord")), *arguments.split()]


def job(arguments):
    return [sys.executable, str(HERE / "contenders.py"), *arguments.split()]


def copying(source):
    return ["sh", "-c", '"$@" && cp -RL "$0" out && sync', source, *IMPORTS]


def calls(name, ours, peers):
    return Case(name, job(ours), {peer: job(text) for peer, text in peers.items()}, True)


def against_mlx(title, ours, size, arguments):
    """The peer's time is the sum of two processes, one that reads and one that feeds."""
    reading = shlex.join(job("read_for_mlx"))
    feeding = shlex.join([str(MLX_PYTHON), str(HERE / "feed_with_mlx.py")])
    peer = ["sh", "-c", f'{reading} "$0" && {feeding} "$@"', f"{size}/shards", f"{size}/npy"]
    return Case(f"`load_batches`, {title}", job(ours), {"mlx-data": peer + arguments.split()}, True)


def converting():
    rows, large = "60000/rows", "600000/rows"
    tensorflow = f"convert_with_tensorflow {rows}"
    floor = "import, `cp`, `sync`"
    peers = {floor: copying(rows), LOOP: job(f"convert_with_tfrecord {rows}")}
    peers["`TFRecordWriter`"] = job(tensorflow)
    yield Case("the command", command(f"convert {rows} out"), peers)
    peers = {LOOP: f"convert_with_tfrecord {rows}", "`TFRecordWriter`": tensorflow}
    yield calls("`convert()`", f"ours convert {rows}", peers)
    arrays = "memory:60000/npy"
    yield calls("arrays", f"ours convert {arrays}", {LOOP: f"convert_with_tfrecord {arrays}"})
    yield Case("600,000 records", command(f"convert {large} out"), {floor: copying(large)})
    untar = ["sh", "-c", 'mkdir out && tar xzf "$0" -C out', "60000/tgz"]
    yield Case("from .tar.gz", command("convert 60000/tgz out"), {"`tar xzf` alone": untar})
    gzip = {"`TFRecordWriter`, after imports": job(f"{tensorflow} GZIP")}
    yield Case("to gzip", command(f"convert {rows} out --compression gzip"), gzip, True)
    for options, shards in ("--validation 5000 --stratify --index", 8), ("--shards 1000", 1000):
        peer = {LOOP: job(f"convert_with_tfrecord {rows} {shards}")}
        yield Case(f"`{options}`", command(f"convert {rows} out {options}"), peer)


def verifying():
    shards = "60000/shards"
    tensorflow, reader = f"verify_with_tensorflow {shards}", f"verify_with_tfrecord {shards}"
    yield calls("`verify()`, warm", f"warm ours verify {shards}", {"tf.data": f"warm {tensorflow}"})
    yield Case(
        "the command",
        command(f"verify {shards}"),
        {READER: job(reader), "tf.data": job(tensorflow)},
    )
    yield Case("`--official`", command(f"verify {shards} --official"), {READER: job(reader)})
    for name, folder in variants():
        yield Case(
            name, command(f"verify {folder}"), {READER: job(f"verify_with_tfrecord {folder}")}
        )
    for size in SIZES[0], SIZES[2]:
        peer = {READER: job(f"verify_with_tfrecord {size}/shards")}
        yield Case(f"{size:,} records", command(f"verify {size}/shards"), peer)


def variants():
    yield "gzip", "60000/shards-gzip"
    yield "1,000 shards", "60000/shards-1000"
    yield "`height`, `width`, `depth`", "60000/shards-extra"
    yield "a name of 23 lengths", "60000/shards-named"


def loading():
    for name, folder in variants():
        peer = {READER: f"arrays_with_numpy {folder}"}
        yield calls(f"`load_arrays`, {name}", f"ours load_arrays {folder}", peer)
    yield calls(
        "`CifarDataSet`, 3 epochs", "classic ours 60000/rows", {"NumPy": "classic plain 60000/rows"}
    )
    yield calls(
        "`dense_to_one_hot`", "warm one_hot ours", {"`np.eye(k)[labels]`": "warm one_hot plain"}
    )
    yield Case("`--help`", command("--help"), {"import NumPy and click": IMPORTS})


def training():
    for title, size, batch, epochs, dtype in (
        ("batch 128", 60_000, 128, 5, "float32"),
        ("batch 32", 60_000, 32, 5, "float32"),
        ("batch 512", 60_000, 512, 5, "float32"),
        ("uint8", 60_000, 128, 5, "uint8"),
        ("600,000 records", 600_000, 128, 2, "float32"),
    ):
        rest = f"{size}/shards {batch} {epochs} augment {dtype}"
        ours = f"feed_with_ours load_batches {rest}"
        yield against_mlx(title, ours, size, f"{batch} {epochs} {dtype}")
        peers = {"batched `tf.gather`": f"feed_with_tensorflow gather {rest}"}
        peers |= (
            {"Keras layers": f"feed_with_tensorflow layers {rest}"} if title == "batch 128" else {}
        )
        yield calls(f"`load_dataset`, {title}", f"feed_with_ours load_dataset {rest}", peers)
    for title, epochs, variant in (
        ("channels first", 5, "first"),
        ("a tenth, 50 epochs", 50, "tenth"),
    ):
        ours = f"feed_with_ours load_batches 60000/shards 128 {epochs} augment float32 {variant}"
        yield against_mlx(title, ours, 60_000, f"128 {epochs} float32 {variant}")
    rest = "60000/shards 128 5 plain float32"
    peer = {"cached pipeline": f"feed_with_tensorflow cached {rest}"}
    yield calls("`load_dataset`, no crop or flip", f"feed_with_ours load_dataset {rest}", peer)
    yield calls("`read_and_decode` in it", f"feed_with_tensorflow read_and_decode {rest}", peer)


def scaling():
    """The speed-up is how many times as long ten times the files take."""
    for form in "bin", "pkl", "npy", "npz", "parquet", "tfrecords", "png":
        many = {"5,000 files": f"ours convert 5000/many-{form}"}
        yield calls(f"500 files, {form}", f"ours convert 500/many-{form}", many)


def each_form(size, form):
    source, shards = f"{size}/{form}", f"{size}/shards"
    peer = f"convert_with_tfrecord {source}"
    yield Case("`convert`", command(f"convert {source} out"), {"": job(peer)})
    if size < SIZES[2]:  # There, start-up is too small to make a difference.
        yield calls("`convert()`", f"ours convert {source}", {"": peer})
    yield Case("`inspect`", command(f"inspect {source}"), {"": job(f"inspect_with_numpy {source}")})
    yield calls(
        "`load_arrays()`", f"ours load_arrays {source}", {"": f"arrays_with_numpy {source}"}
    )
    if form != "png":  # Class folders hold the records in another order.
        peer = {"": job(f"verify_with_tfrecord {shards} {source}")}
        yield Case("`verify --source`", command(f"verify {shards} --source {source}"), peer)


GROUPS = {"convert": converting, "verify": verifying, "load": loading, "train": training}
GROUPS["files"] = scaling
