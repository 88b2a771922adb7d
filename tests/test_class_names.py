"""Class names, as editors save them."""

import unicodedata

import pytest

from cifar2tfrecord import convert, inspect
from samples import contents, lines, names, refused, rows, write

NAMES = ["café", "red fox", "猫"]
CLEAN = "\n".join(NAMES)


def source_with(folder, text):
    return (
        write(folder / "source", {"a.bin": rows(range(5), 3), "batches.meta.txt": text}) / "a.bin"
    )


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n") + "\r\n",
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        "\n" + CLEAN.replace("\n", "\n \n") + "\n\n",
        " " + CLEAN.replace(" ", "\N{NO-BREAK SPACE} ").replace("\n", "\t\n  "),
        unicodedata.normalize("NFD", CLEAN),
    ],
)
def test_names_come_out_clean(tmp_path, out, text):
    assert convert(source_with(tmp_path, text.encode()), out).class_names == {"label": NAMES}
    assert contents(out)["label.labels.txt"] == lines(NAMES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("a\nb\nc".encode("utf-16-le"), "not UTF-8"),
        ("café\nb\nc".encode("cp1252"), "not UTF-8"),
        (b"\n \n", "has no class names"),
        (b"", "an empty file"),
        (b"<html>\na\nb", "a web page"),
        (b"a\nb\na", "2 classes are called 'a'"),
        (lines(names(257)), "more than 256"),
        (b"a" * 1001, "1,001 characters"),
        (b"a\n" * 600_000, "the limit is 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_names_are_explained(tmp_path, out, text, message):
    with refused(f"batches.meta.txt: .*{message}"):
        convert(source_with(tmp_path, text), out)


def test_without_names_classes_are_numbered(source):
    (source / "batches.meta.txt").unlink()
    assert inspect(source).class_names == {"label": list("0123456789")}
