"""Each hint that offers a command, a flag or a keyword is followed to the true data."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import forms
import samples
from cifar2tfrecord import CifarError, convert, load_arrays, load_batches, verify
from samples import TEST, TRAIN, npz, pair, refused, rows, write

X, Y = pair(TRAIN)
INTERLEAVED = npz(x=X.reshape(-1, 3072), y=Y)
SORTED = samples.pictures(200), np.arange(200) // 20
with_bash = pytest.mark.skipif(os.name != "posix" or not shutil.which("bash"), reason="needs bash")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_holds(folder, **splits):
    assert samples.manifest(Path(folder))["splits"].keys() == splits.keys()
    for split, expected in splits.items():
        assert all(map(np.array_equal, load_arrays(folder, split), expected, strict=True))


def hint_of(*arguments):
    result = samples.run(*arguments)
    assert result.returncode == 1
    return result.stderr.partition("Hint: ")[2]


def paste(text, which=0):
    """Run a command of a hint in a real shell."""
    command = re.findall(r"cifar2tfrecord ((?:convert|verify|inspect) .*)", text)[which]
    script = f"'{sys.executable}' -m cifar2tfrecord {command}"
    result = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@with_bash
@pytest.mark.parametrize(
    "name",
    ["$(touch x)", "`touch x`", "a;touch x", 'it\'s "so"', "-x", "b=c", "*", "a\nb", "猫 !", "~"],
)
def test_a_command_can_be_pasted_whatever_the_files_are_called(name):
    write(Path(), {"first.bin": rows(TRAIN), f"{name}.bin": rows(TEST)})
    hint = hint_of("convert", "first.bin", f"./{name}.bin", "my out", "--shards", 1)
    paste(hint, 0)
    assert sorted(samples.record_numbers("my out")) == [*TRAIN, *TEST]
    assert len(samples.shards(Path("my out"))) == 1
    shutil.rmtree("my out")
    paste(hint, 1)
    assert samples.record_numbers("my out", "first") == [*TRAIN]
    assert not Path("x").exists()


@with_bash
def test_a_hint_repeats_the_command_that_was_typed():
    write(Path("d"), {"train.npz": npz(*pair(TRAIN)), "extra.npz": npz(*pair(TEST))})
    assert "extra" in paste(hint_of("inspect", "d"))
    paste(hint_of("convert", "d", "out", "--compression", "gzip"))
    assert_holds("out", train=pair(TRAIN), extra=pair(TEST))
    assert samples.shards(Path("out"))[0].suffix == ".gz"
    assert paste(hint_of("verify", "out", "--source", "d")).startswith("OK: 24 records")


@with_bash
def test_the_command_for_an_incomplete_edition_in_an_archive():
    files = samples.inside("c", samples.without(samples.cifar10_files(), "test_batch.bin"))
    Path("a.zip").write_bytes(samples.packed(files, "zip"))
    hint = hint_of("convert", "a.zip", "out")
    assert "unpack the archive here and run" in hint
    shutil.unpack_archive("a.zip")
    paste(hint)
    assert_holds("out", train=pair(TRAIN))


@with_bash
def test_the_commands_that_add_a_split_and_that_mend_shards():
    convert(pair(TRAIN), "out")
    write(Path("their data"), forms.estimator({"test": pair(TEST)}, samples.names()))
    paste(hint_of("convert", "their data", "out"))
    assert_holds("out", train=pair(TRAIN), test=pair(TEST))
    paste(hint_of("verify", "their data"))
    assert_holds("OUT", test=pair(TEST))


FLAGS = {
    "--pixels interleaved": ({"a.npz": INTERLEAVED}, [], {"train": (X, Y)}),
    "--pixels planes": (
        {"a.npz": npz(x=forms.as_planes(X).reshape(X.shape), y=Y)},
        [],
        {"train": (X, Y)},
    ),
    "--allow overlap": (
        {"train.npz": npz(X, Y), "test.npz": npz(X, Y)},
        [],
        {"train": (X, Y), "test": (X, Y)},
    ),
    "--stratify": (
        {"a.npz": npz(*SORTED)},
        ["--validation", 20],
        {
            split: tuple(
                array[(np.arange(200) % 20 >= 18) == (split != "train")] for array in SORTED
            )
            for split in ("train", "validation")
        },
    ),
}


@pytest.mark.parametrize("flag", FLAGS)
def test_a_flag_and_its_keyword_each_give_the_true_data(flag):
    files, flags, truth = FLAGS[flag]
    write(Path("d"), files)
    assert flag in hint_of("convert", "d", "out", *flags)
    assert samples.run("convert", "d", "out", *flags, *flag.split()).returncode == 0
    assert_holds("out", **truth)

    options = {"validation": 20} if flags else {}
    with pytest.raises(CifarError) as error:
        convert("d", "again", **options)
    assert "--" not in str(error.value)
    name, value = re.search(r'(\w+)=("\w+"|True)', error.value.hint).groups()
    convert("d", "again", **options, **{name: ast.literal_eval(value)})
    assert_holds("again", **truth)


def test_the_overwrite_flag_and_keyword():
    convert(pair(TRAIN), "out")
    assert "add --overwrite" in hint_of("convert", "out", "out", "--shards", 2)
    with refused("add overwrite=True"):
        convert("out", "out", shards=2)
    convert("out", "out", shards=2, overwrite=True)
    assert_holds("out", train=(X, Y))


def test_an_order_that_fits_only_one_of_the_files_is_offered_for_that_one_alone():
    write(Path(), {"test.bin": rows(TEST), "train.npz": INTERLEAVED})
    with refused(
        'train.npz/x.npy: (?s:.*)convert it alone into another folder with pixels="interleaved"'
    ):
        convert(["train.npz", "test.bin"], "out")
    with refused("test.bin: .*does not fit this file"):
        convert(["train.npz", "test.bin"], "out", pixels="interleaved")
    convert("train.npz", "mended", pixels="interleaved")
    convert(["mended", "test.bin"], "out")
    assert_holds("out", train=(X, Y), test=pair(TEST))


def test_a_keyword_for_allow_keeps_what_is_allowed_already():
    black = np.zeros((30, 32, 32, 3), np.uint8), [0] * 30
    with refused(r'allow=\["overlap", "blank"\]'):
        convert({"train": (X, Y), "test": (X, Y), "dark": black}, "out", allow="overlap")


def test_class_folders_with_an_official_file_are_pointed_to_class_names():
    files = forms.class_folders({"train": (X[:2], [3, 5])}, samples.names())
    write(Path("d"), files | {"test_batch.bin": rows(TEST)})
    with refused("class_names="):
        convert("d", "out")
    convert("d", "out", class_names=samples.names())
    assert_holds("out", train=(X[:2], [3, 5]), test=pair(TEST))
    assert "batches.meta.txt" in (hint := hint_of("convert", "d", "again"))
    assert "class_names" not in hint
    write(Path("d"), {"batches.meta.txt": samples.lines(samples.names())})
    convert("d", "again")
    assert_holds("again", train=(X[:2], [3, 5]), test=pair(TEST))


def test_a_missing_kind_of_label_can_be_added_or_dropped():
    test = samples.saved(Path("test.bin"), rows(TEST, 10, 4))
    with refused("the train arrays: has no coarse_label(?s:.*)'coarse_label': coarse.*load_arrays"):
        convert({"train": (X, Y), "test": test}, "out")
    convert({"train": (X, {"label": Y, "coarse_label": Y % 4}), "test": test}, "added")
    convert({"train": (X, Y), "test": load_arrays(test, "test")}, "dropped")
    for folder in "added", "dropped":
        assert_holds(folder, train=(X, Y), test=pair(TEST))


def test_the_expressions_that_mend_arrays():
    for images, labels, expression in (
        (np.clip(X / 255 + 1e-4, 0, 1), Y, "np.rint(images * 255)"),
        (X, np.eye(10)[Y], "labels.argmax(axis=1)"),
    ):
        with refused(re.escape(expression)):
            convert((images, labels), "out")
        mended = eval(expression, {"np": np, "images": images, "labels": labels})
        convert((mended, labels) if "images" in expression else (images, mended), "out")
        assert_holds("out", train=(X, Y))


@pytest.mark.parametrize(
    "call",
    [
        lambda: convert((X, Y), "out", stratify=True),
        lambda: convert((X, Y), "out", validation=20),
        lambda: convert({"train": (X, Y), "validation": pair(TEST)}, "out", validation=2),
        lambda: convert((X, Y), "out", index=True, compression="gzip"),
        lambda: verify("out", pixels="planes"),
        lambda: load_batches((X.reshape(-1, 3072), Y)),
    ],
)
def test_an_error_in_python_names_keywords(call):
    with refused(r"\w=") as error:
        call()
    assert "--" not in str(error.value)


def test_no_flag_is_spelt_out_outside_the_command_line():
    for path in (samples.ROOT / "cifar2tfrecord").glob("*/**/*.py"):
        nodes = ast.walk(ast.parse(path.read_bytes())) if path.parent.name != "cli" else ()
        texts = [node.value for node in nodes if isinstance(getattr(node, "value", None), str)]
        assert path.name == "messages.py" or not re.search("--[a-z]", " ".join(texts)), path


@with_bash
def test_a_split_that_needs_a_pixel_order_is_added_in_two_steps():
    convert({"test": pair(TEST)}, "out")
    write(Path(), {"a.npz": INTERLEAVED})
    hint = hint_of("convert", "a.npz", "out", "--pixels", "interleaved")
    paste(hint, 0)
    paste(hint, 1)
    assert_holds("out", train=(X, Y), test=pair(TEST))


@with_bash
def test_a_file_of_an_unclear_split_can_be_made_train():
    write(Path(), {"latest.npz": npz(X, Y)})
    paste(hint_of("convert", "latest.npz", "out"), 1)
    assert_holds("out", train=(X, Y))


@with_bash
def test_the_folder_that_a_hint_offers_is_a_new_one():
    convert(pair(TEST), "added")
    convert(pair(range(30, 40)), "out")
    write(Path(), {"a.npz": INTERLEAVED})
    hint = hint_of("convert", "adv=a.npz", "out", "--pixels", "interleaved")
    paste(hint, 0)
    paste(hint, 1)
    assert_holds("out", train=pair(range(30, 40)), adv=(X, Y))
    assert_holds("added", train=pair(TEST))


@with_bash
def test_an_added_split_may_have_more_unnamed_classes():
    more = pair(TEST)[0], np.array([0, 9, 11, 3])
    convert((X, Y % 5), "out")
    write(Path(), {"b.npz": npz(*more)})
    paste(hint_of("convert", "test=b.npz", "out"))
    assert_holds("out", train=(X, Y % 5), test=more)
    assert samples.manifest(Path("out"))["class_names"] == {"label": [*map(str, range(12))]}


def class_folders(folder, names, images):
    files = {
        f"{name}/0.png": samples.picture(image) for name, image in zip(names, images, strict=True)
    }
    return write(Path(folder), files)


def test_bare_labels_beside_classes_that_count_from_one_are_refused_until_it_is_clear():
    convert(class_folders("pictures", "123", X[:3]), "out")
    test = pair(TEST)[0], np.array([1, 2, 2, 1])
    write(Path("more"), {"b.npz": npz(*test)})
    sources = ["out/manifest.json", "test=more/b.npz"]
    with refused("label 0 to a class called 1(?s:.*)original source(?s:.*)batches.meta.txt"):
        convert(sources, "both")
    convert(["pictures", "test=more/b.npz"], "together")
    assert_holds("together", train=(X[:3], [1, 2, 3]), test=test)
    write(Path("more"), {"batches.meta.txt": b"1\n2\n3\n"})
    convert(sources, "both")
    assert_holds("both", train=(X[:3], [0, 1, 2]), test=test)


def test_a_class_is_added_with_a_longer_list_and_not_in_the_manifest():
    convert(class_folders("old", ["cat", "dog"], X[:2]), "out")
    sources = ["out/manifest.json", f"test={class_folders('new', ['ant', 'cat'], X[2:4])}"]
    with refused("Do not edit the manifest(?s:.*)batches.meta.txt"):
        convert(sources, "out", overwrite=True)
    write(Path("new"), {"batches.meta.txt": b"ant\ncat\ndog\n"})
    with refused("has other class names"):
        convert(sources, "out", overwrite=True)
    write(Path("new"), {"batches.meta.txt": b"cat\ndog\nant\n"})
    convert(sources, "out", overwrite=True)
    assert_holds("out", train=(X[:2], [0, 1]), test=(X[2:4], [2, 0]))
