"""Time cifar2tfrecord against its peers on the real CIFAR-10, and print Markdown tables.

Runs on Linux and macOS. The inputs are kept in build/bench, and take up to 25 GB.
"""

import argparse
import compileall
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

import cases
from cases import HERE


def discard_output():
    """Empty the files and keep them: ext4 can be slow to create files just after deleting many."""
    if os.path.exists("out"):
        for file in filter(Path.is_file, Path("out").rglob("*")):
            os.truncate(file, 0)
        os.rename("out", Path(tempfile.mkdtemp(dir="discarded"), "out"))


def warm_up_memory():
    """Touch and free 1.5 GB, so that a contender's time does not depend on who ran before it.

    A virtual machine can give idle memory back to its host, which is slow to provide it again.
    """
    subprocess.run([sys.executable, "-c", "import numpy; numpy.ones(3 << 29, 'u1')"], check=True)


def measure(command, after_imports):
    """Seconds and peak megabytes, starting from a quiet disk and warm memory."""
    discard_output()
    os.sync()
    warm_up_memory()
    start = perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = perf_counter() - start
    if status:
        sys.exit(f"{' '.join(command)} failed:\n{output}")
    if after_imports and (own := re.findall(r"^seconds (.*)", output, re.MULTILINE)):
        seconds = sum(map(float, own))
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def check_output(command):
    """Whatever form the 60,000 records came in, they must be the official ones."""
    if command[1] == "convert" and command[2].startswith("60000/"):
        subprocess.run(cases.command("verify out --official --quiet"), check=True)
        if command[3:] == ["out"] and not command[2].endswith("png"):
            ours, theirs = (Path(folder, "manifest.json") for folder in ("out", "60000/shards"))
            assert (
                json.loads(ours.read_bytes())["splits"] == json.loads(theirs.read_bytes())["splits"]
            )


def race(case, options):
    """The medians for each contender. They take turns until the time or the turns are used up."""
    commands = [case.ours, *case.peers.values()]
    inputs = re.findall(
        r"\d+/[\w-]+", " ".join(word for c in commands for word in c[1:] if str(HERE) not in word)
    )
    for name in dict.fromkeys(["60000/shards", *inputs]):
        if not os.path.exists(name):
            subprocess.run([sys.executable, HERE / "inputs.py", options.source, name], check=True)
    is_sweep = not any(case.peers)
    if not is_sweep or case.ours[1] == "convert":
        measure(case.ours, False)  # This also brings its input into the page cache.
        check_output(case.ours)
    runs, deadline = [], perf_counter() + options.seconds / (4 if is_sweep else 1)
    least = 5 if not is_sweep else 1 if inputs[0].startswith("600000/") else 3
    while len(runs) < least or (len(runs) < 21 and perf_counter() < deadline):
        runs.append([measure(command, case.after_imports) for command in commands])
    return [
        [median(values) for values in zip(*turns, strict=True)] for turns in zip(*runs, strict=True)
    ]


def print_group(group, options):
    chosen = [c for c in cases.GROUPS[group]() if re.search(options.only, f"{group} {c.name}")]
    if chosen:
        print(f"\n{group}\n\n| Case | Ours | Peer | Its time | Speed-up |\n|---|---|---|---|---|")
    for case in chosen:
        (seconds, megabytes), *others = race(case, options)
        for peer, (its_seconds, its_megabytes) in zip(case.peers, others, strict=True):
            mine = f"{seconds:.3f} s, {megabytes:,.0f} MB"
            theirs = f"{its_seconds:.3f} s, {its_megabytes:,.0f} MB"
            ratio = f"{its_seconds / seconds:.2f}x"
            print(f"| {case.name} | {mine} | {peer} | {theirs} | {ratio} |", flush=True)


def print_forms(size, options):
    forms = [form for form in cases.FORMS if re.search(options.only, f"forms {size}/{form}")]
    names = [case.name for case in cases.each_form(size, "rows")]
    if forms:
        print(f"\n{size:,} records\n\n| Form | {' | '.join(names)} | Memory of `convert` |")
        print("|---" * (len(names) + 2) + "|")
    for form in forms:
        results = {case.name: race(case, options) for case in cases.each_form(size, form)}
        cells = {name: f"{a[0]:.3f} s, {b[0] / a[0]:.1f}x" for name, (a, b) in results.items()}
        row = " | ".join(cells.get(name, "") for name in names)
        print(f"| {form} | {row} | {results[names[0]][0][1]:,.0f} MB |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=os.path.abspath, help="the folder cifar-10-batches-bin")
    parser.add_argument("--only", default="", help="a pattern such as verify or 'forms 60000/'")
    parser.add_argument("--seconds", type=float, default=5, help="spent on a case, if it is quick")
    options = parser.parse_args()
    # pip compiles what it installs, but not an editable install.
    compileall.compile_dir(HERE.parents[1] / "cifar2tfrecord", quiet=1)
    compileall.compile_dir(HERE, quiet=1)
    os.makedirs("build/bench/discarded", exist_ok=True)
    os.chdir("build/bench")
    for group in cases.GROUPS:
        print_group(group, options)
    for size in cases.SIZES:
        print_forms(size, options)
    shutil.rmtree("discarded")


if __name__ == "__main__":
    main()
