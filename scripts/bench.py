"""Time cifar2tfrecord against its peers on the real CIFAR-10, and print a Markdown table.

Runs on Linux and macOS, and needs 8 GB of disk under build/.
"""

import argparse
import compileall
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

OURS = [str(Path(sys.executable).with_name("cifar2tfrecord"))]
JOB = [sys.executable, str(Path(__file__).resolve().with_name("bench_jobs.py"))]
IMPORTS = [sys.executable, "-c", "import numpy, click"]
FLOOR = ["sh", "-c", '"$@" && cp -RL source out && sync', "sh", *IMPORTS]
TFRECORD, READER = "`tfrecord` loop", "`tfrecord` loader, no CRCs"


def ours(arguments):
    return OURS + arguments.split()


def job(arguments):
    return JOB + arguments.split()


def converting(source, options="", shards=8):
    peer = job(f"convert_with_tfrecord {source} out {shards}")
    return ours(f"convert {source} out --shards {shards} {options}"), {TFRECORD: peer}


def verifying(folder):
    return ours(f"verify {folder}"), {READER: job(f"verify_with_tfrecord {folder}")}


def loading(folder, wrapper=""):
    peer = job(f"{wrapper} arrays_with_tfrecord {folder}")
    return job(f"{wrapper} arrays_with_ours {folder}"), {READER: peer}


def feeding(arguments, peers):
    return job(f"pipeline ours {arguments}"), {
        f"{style} pipeline": job(f"pipeline {style} {arguments}") for style in peers
    }


CASES = {
    "convert": (
        ours("convert source out"),
        {
            "import, `cp`, `sync`": FLOOR,
            TFRECORD: job("convert_with_tfrecord source out"),
            "`TFRecordWriter` loop": job("convert_with_tensorflow source out"),
        },
    ),
    "convert .tar.gz": (
        ours("convert source.tar.gz out"),
        {"`tar xzf` alone": ["sh", "-c", "mkdir out && tar xzf source.tar.gz -C out"]},
    ),
    "convert to gzip": (
        ours("convert source out --compression gzip"),
        {"`TFRecordWriter`, GZIP": job("convert_with_tensorflow source out GZIP")},
    ),
    "convert .tar": converting("source.tar"),
    "convert .zip": converting("source.zip"),
    "convert pickles": converting("pickles"),
    "convert 100 records": converting("100"),
    "convert 600,000 records": converting("600k"),
    "convert, validation and index": converting("source", "--validation 5000 --index"),
    "convert 200 classes": converting("200-classes"),
    "convert, 1 shard": converting("source", shards=1),
    "convert, 1,000 shards": converting("source", shards=1000),
    "verify": (
        ours("verify shards"),
        {
            "tf.data": job("verify_with_tensorflow shards"),
            READER: job("verify_with_tfrecord shards"),
        },
    ),
    "verify --source": (
        ours("verify shards --source source"),
        {READER: job("verify_with_tfrecord shards source")},
    ),
    "verify gzip": verifying("shards-gzip"),
    "verify 100 records": verifying("shards-100"),
    "verify 600,000 records": verifying("shards-600k"),
    "verify 1,000 shards": verifying("shards-many"),
    "verify extra features": verifying("shards-extra"),
    "verify other key order": verifying("shards-label-first"),
    "inspect": (ours("inspect source"), {"NumPy `mean`, `std`": job("inspect_with_numpy source")}),
    "--help": (ours("--help"), {"import NumPy and click": IMPORTS}),
    "load_arrays": loading("shards"),
    "load_arrays, whole process": loading("shards", "whole_process"),
    "load_arrays, gzip": loading("shards-gzip"),
    "load_arrays, 1,000 shards": loading("shards-many"),
    "load_arrays, extra features": loading("shards-extra"),
    "load_arrays, pickles": (
        job("arrays_with_ours pickles"),
        {"`pickle.load`": job("arrays_with_pickle pickles")},
    ),
    "load_arrays, source": (
        job("arrays_with_ours source"),
        {"NumPy `fromfile`": job("arrays_with_numpy source")},
    ),
    "CifarDataSet, 3 epochs": (
        job("epochs_with_ours source"),
        {"tutorial class": job("epochs_with_tutorial_class source")},
    ),
    "load_dataset, batch 128": feeding("shards 128 10", ["cached", "tutorial"]),
    "load_dataset, batch 32": feeding("shards 32 10", ["cached"]),
    "load_dataset, batch 512": feeding("shards 512 10", ["cached"]),
    "load_dataset, streaming": feeding("shards-600k 128 3", ["uncached"]),
}


def prepare(source):
    shutil.copytree(source, "source")
    for command in (
        ["tar", "czf", "source.tar.gz", "source"],
        ["tar", "cf", "source.tar", "source"],
        [sys.executable, "-m", "zipfile", "-c", "source.zip", "source"],
        job("make_variants source ."),
        job("convert_with_tfrecord source shards-extra 8 extra"),
        ours("convert source shards"),
        job("put_label_first shards shards-label-first"),
        ours("convert source shards-gzip --compression gzip"),
        ours("convert source shards-many --shards 1000"),
        ours("convert 100 shards-100"),
        ours("convert 600k shards-600k"),
    ):
        measure(command)


def discard_output():
    """Empty the files and keep them: ext4 can be slow to create files just after deleting many."""
    if os.path.exists("out"):
        for file in filter(Path.is_file, Path("out").rglob("*")):
            os.truncate(file, 0)
        os.rename("out", Path(tempfile.mkdtemp(dir="."), "out"))


def measure(command):
    """Seconds, peak megabytes and bytes written to out/, starting from a quiet disk."""
    discard_output()
    os.sync()
    start = perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = perf_counter() - start
    if status:
        sys.exit(f"{' '.join(command)} failed:\n{output}")
    for line in output.splitlines():
        if line.startswith("seconds "):
            seconds = float(line.split()[1])
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return seconds, megabytes, sum(file.stat().st_size for file in Path("out").glob("*.tfrecords*"))


def race(commands, rounds):
    """The medians for each command. They take turns, and quick ones get three times the turns."""
    runs = [[measure(command) for command in commands]]
    quick = max(seconds for seconds, _, _ in runs[0]) < 1.5 or runs[0][0][0] < 0.25
    runs += [
        [measure(command) for command in commands] for _ in range(rounds * (1 + 2 * quick) - 1)
    ]
    return [
        [median(values) for values in zip(*turns, strict=True)] for turns in zip(*runs, strict=True)
    ]


def report(pattern, rounds):
    # pip compiles what it installs, but not an editable install.
    compileall.compile_dir(Path(JOB[1]).parents[1] / "cifar2tfrecord", quiet=1)
    print("| Job | Ours | Peer | Its time | Speed-up |\n|---|---|---|---|---|")
    for name, (command, peers) in CASES.items():
        if not re.search(pattern, name):
            continue
        (seconds, megabytes, size), *others = race([command, *peers.values()], rounds)
        for peer, (peer_seconds, peer_megabytes, peer_size) in zip(peers, others, strict=True):
            sizes = f", files {size / peer_size - 1:+.1%}" if "GZIP" in peer else ""
            mine = f"{seconds:.3f} s, {megabytes:,.0f} MB"
            theirs = f"{peer_seconds:.3f} s, {peer_megabytes:,.0f} MB"
            ratio = f"{peer_seconds / seconds:.2f}x{sizes}"
            print(f"| {name} | {mine} | {peer} | {theirs} | {ratio} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the folder cifar-10-batches-bin")
    parser.add_argument("--only", default="", help="a regular expression for the jobs to run")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    source = options.source.resolve()
    os.makedirs("build", exist_ok=True)
    with tempfile.TemporaryDirectory(dir=Path("build").resolve()) as scratch:
        os.chdir(scratch)
        prepare(source)
        report(options.only, options.rounds)


if __name__ == "__main__":
    main()
