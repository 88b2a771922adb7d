"""Tar and zip sources."""

import gzip
import io
import tarfile
import zipfile

import numpy as np
import pytest

import samples
from cifar2tfrecord import convert, load_arrays
from cifar2tfrecord.sources import archives
from samples import (
    cifar10_files,
    cifar100_files,
    contents,
    flipped,
    inside,
    packed,
    pickled_files,
    refused,
    saved,
    without,
)

FILES = inside("cifar-10-batches-bin", cifar10_files())
LAST = "cifar-10-batches-bin/test_batch.bin"
every_kind = pytest.mark.parametrize("kind", ["tar", "tar.gz", "zip"])


@pytest.fixture
def convert_bytes(tmp_path, out):
    """The archive's name says nothing of its kind."""
    return lambda content: convert(saved(tmp_path / "download", content), out)


def member(name, **fields):
    info = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(info, field, value)
    return info


@every_kind
@pytest.mark.parametrize(
    "files",
    [
        pytest.param(dict(reversed(FILES.items())), id="any order"),
        pytest.param(cifar10_files(), id="no folder"),
        pytest.param(FILES | inside("__MACOSX", FILES) | {"a/._test_batch.bin": b"x"}, id="litter"),
        pytest.param(inside("../..", FILES), id="paths that climb"),
        pytest.param(inside("/tmp", FILES), id="absolute paths"),
        pytest.param(
            {name.replace("/", "\\"): data for name, data in FILES.items()}, id="backslashes"
        ),
        pytest.param(inside("cifar-10-batches-py", pickled_files()), id="pickles"),
    ],
)
def test_an_archive_gives_its_folders_output(convert_bytes, tmp_path, out, expected, files, kind):
    convert_bytes(packed(files, kind))
    assert contents(out) == expected
    assert sorted(path.name for path in tmp_path.iterdir()) == ["download", "out"]


@every_kind
@pytest.mark.parametrize(
    ("files", "message"),
    [
        (without(FILES, LAST), "lacks test_batch.bin\nHint: .*unpack the archive here and give"),
        (FILES | {f"./{LAST}": FILES[LAST]}, "test_batch.bin: appears twice"),
        (FILES | inside("other", cifar100_files()), "2 data sets"),
        ({"data_batch_1.mat": b"MATLAB 5.0"}, "the MATLAB edition"),
    ],
)
def test_wrong_contents_are_refused(convert_bytes, out, files, message, kind):
    with refused(message):
        convert_bytes(packed(files, kind))
    assert not out.exists()


@pytest.mark.parametrize(
    ("kind", "damage"),
    [
        pytest.param("tar.gz", lambda data: data[:-1], id="last byte of a gzip"),
        pytest.param("tar.gz", lambda data: flipped(data, -6), id="checksum of a gzip"),
        pytest.param("tar.gz", lambda data: flipped(data, len(data) // 2), id="middle of a gzip"),
        pytest.param(
            "tar", lambda data: data[: data.rindex(b"cifar-10")], id="tar cut at a header"
        ),
        pytest.param(
            "tar", lambda data: flipped(data, data.rindex(b"cifar-10")), id="last tar header"
        ),
        pytest.param("tar", lambda data: data[:5000], id="tar cut in a member"),
        pytest.param("tar", lambda data: data.replace(b"class 2\n", b""), id="tar lost bytes"),
        pytest.param("zip", lambda data: data[:-30], id="zip cut"),
        pytest.param("zip", lambda data: flipped(data, 200), id="zip member"),
        pytest.param(
            "zip",
            lambda data: flipped(data, data.rindex(LAST.encode()) - 13),
            id="zip entry hides the next",
        ),
    ],
)
def test_damage_is_refused(convert_bytes, out, kind, damage):
    with refused("damaged or cut short"):
        convert_bytes(damage(packed(FILES, kind)))
    assert not out.exists()


@pytest.mark.parametrize(
    "kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.CHRTYPE, tarfile.FIFOTYPE]
)
def test_links_and_devices_are_never_followed(convert_bytes, out, expected, kind):
    with refused("test_batch.bin: looks like a link"):
        convert_bytes(packed(without(FILES, LAST), "tar", [member(LAST, type=kind, linkname="x")]))
    convert_bytes(packed(FILES, "tar", [member("other", type=kind, linkname="x")]))
    assert contents(out) == expected


def test_a_huge_declared_member_is_refused_before_it_is_read(convert_bytes):
    with refused("expands past the limit"):
        convert_bytes(gzip.compress(member("train.bin", size=1 << 32).tobuf()))


def test_a_huge_header_is_refused_before_it_is_allocated(convert_bytes):
    with refused("impossible length"):
        convert_bytes(member("x", size=1 << 32, type=tarfile.XHDTYPE).tobuf())


def test_a_header_is_bounded_however_many_reads_it_takes(convert_bytes):
    """Python 3.15 reads one long header in pieces, as every version reads a chain of them."""
    link = member("x", size=1 << 19, type=tarfile.GNUTYPE_LONGNAME).tobuf() + b"x" * (1 << 19)
    with refused("impossible length"):
        convert_bytes(link * 3 + packed(FILES, "tar"))


def test_endless_padding_is_refused(convert_bytes):
    with refused("no proper end"):
        convert_bytes(packed(FILES, "tar.gz") + gzip.compress(bytes(1 << 20)) * 10_000)


@every_kind
def test_too_many_members_are_refused(convert_bytes, monkeypatch, kind):
    monkeypatch.setattr(archives, "MAX_MEMBERS", 3)
    with refused("limit of 3 members"):
        convert_bytes(packed(FILES, kind))


def test_a_tar_from_before_the_signature_is_read(convert_bytes, out, expected):
    content = bytearray(packed(FILES, "tar"))
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        for at in [info.offset for info in archive]:
            content[at + 257 : at + 512] = bytes(255)
            content[at + 148 : at + 156] = b" " * 8
            content[at + 148 : at + 155] = b"%06o\0" % sum(content[at : at + 512])
    convert_bytes(content)
    assert contents(out) == expected


def test_large_members_of_a_zip_are_checked_too(convert_bytes, out):
    content = packed(cifar10_files(per_batch=400), "zip")
    with refused("damaged or cut short"):
        convert_bytes(flipped(content, len(content) // 2))
    convert_bytes(content)
    assert np.array_equal(load_arrays(out)[0], samples.images(range(2000)))


def test_a_gzipped_batch_is_explained(convert_bytes):
    with refused("holds no tar archive"):
        convert_bytes(gzip.compress(FILES[LAST]))


def test_zip_methods_that_expand_without_bound_are_explained(tmp_path, out):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_BZIP2) as zipped:
        zipped.writestr(LAST, FILES[LAST])
    with refused("other than deflate"):
        convert(tmp_path / "a.zip", out)
