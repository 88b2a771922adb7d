"""Folders of pictures, and parquet files of them."""

import io
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile

import judge
import samples
from cifar2tfrecord import convert, load_arrays
from samples import parquet, picture, record_numbers, refused, saved, write

IMAGE = samples.images([9])[0]


def folder_of(tmp_path, *paths, **others):
    files = {path: picture(samples.images([number])[0]) for number, path in enumerate(paths)}
    return write(tmp_path / "pictures", files | others)


def test_one_numbering_in_natural_order_serves_all_splits(tmp_path, out):
    paths = (
        "train/2/10.png",
        "train/2/9.png",
        "train/10/a.PNG",
        "valid/10/a.png",
        "test/1/no suffix",
        "test/2/nor this",
    )
    assert convert(folder_of(tmp_path, *paths), out).class_names == {"label": ["1", "2", "10"]}
    assert record_numbers(out) == [1, 0, 2]
    labels = [load_arrays(out, split)[1].tolist() for split in ("train", "validation", "test")]
    assert labels == [[1, 1, 2], [2], [0, 1]]


def test_two_levels_give_both_labels_and_a_class_may_be_called_train(tmp_path, out):
    paths = "train/vehicles/train/a.png", "train/animals/wolf/a.png", "test/vehicles/bus/a.png"
    folder = folder_of(tmp_path, *paths, "test/animals/wolf/a.png")
    names = {"label": ["bus", "train", "wolf"], "coarse_label": ["animals", "vehicles"]}
    assert convert(folder, out).class_names == names
    assert [load_arrays(out, label=key)[1].tolist() for key in names] == [[2, 1], [0, 1]]
    assert load_arrays(folder / "train")[1].tolist() == [1, 0]


def test_class_folders_alone_are_train_and_litter_is_skipped(tmp_path):
    chart = picture(np.zeros((99, 99, 3), np.uint8))
    litter = {"cat/Thumbs.db": b"x", "cat/._a.png": b"x", "cat/notes.txt": b"x", "sheet.png": chart}
    folder = folder_of(
        tmp_path, "cat/a.png", "train/a.png", "cat/.ipynb_checkpoints/a.png", **litter
    )
    assert record_numbers(folder) == [0, 1]


def test_given_names_set_the_numbering(tmp_path, out):
    convert(folder_of(tmp_path, "cat/a.png", "dog/a.png"), out, class_names=["dog", "eel", "cat"])
    assert load_arrays(out)[1].tolist() == [2, 0]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(picture(IMAGE[..., 0]), id="grey"),
        pytest.param(picture(Image.fromarray(IMAGE).quantize(16)), id="palette"),
        pytest.param(picture(Image.fromarray(IMAGE).convert("RGBA")), id="opaque"),
        pytest.param(picture(IMAGE, dpi=(72, 72)), id="more chunks"),
        pytest.param(picture(IMAGE[..., 0] > 99), id="one bit"),
        pytest.param(picture(IMAGE, "JPEG"), id="JPEG"),
        pytest.param(picture(IMAGE[..., 0], "JPEG"), id="grey JPEG"),
        pytest.param(picture(IMAGE, "JPEG", progressive=True), id="progressive"),
        pytest.param(picture(IMAGE, "JPEG") + bytes(99), id="padded JPEG"),
        pytest.param(
            picture(np.random.default_rng(0).integers(0, 256, (32, 32, 3), "u1")), id="noise"
        ),
    ],
)
def test_pictures_become_rgb_as_in_pillow(tmp_path, content):
    folder = folder_of(tmp_path, "a/1.png", "a/3.png", **{"a/2.png": content})
    expected = np.asarray(Image.open(io.BytesIO(content)).convert("RGB"))
    assert np.array_equal(load_arrays(folder)[0][1], expected)


def png(scanlines, depth=8, interlaced=False):
    def chunk(body):
        return (len(body) - 4).to_bytes(4, "big") + body + zlib.crc32(body).to_bytes(4, "big")

    header = b"IHDR" + (32).to_bytes(4, "big") * 2 + bytes([depth, 2, 0, 0, interlaced])
    bodies = header, b"IDAT" + zlib.compress(scanlines), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, bodies))


def test_no_filter_sees_the_picture_before(tmp_path):
    data = np.random.default_rng(0).integers(0, 256, (5, 32, 97), np.uint8)
    data[:, :, 0] = np.arange(5)[:, None]
    files = {f"a/{number}.png": png(lines.tobytes()) for number, lines in enumerate(data)}
    expected = [np.asarray(Image.open(io.BytesIO(content))) for content in files.values()]
    assert np.array_equal(
        load_arrays(write(tmp_path / "a", files), pixels="interleaved")[0], expected
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (picture(IMAGE[1:]), "is 32x31"),
        (picture(IMAGE)[:-30], "broken"),
        (samples.flipped(picture(IMAGE), 60), "broken"),
        (png(bytes([9]) * 32 * 97), "broken"),
        (picture(IMAGE, "JPEG")[:-40], "broken"),
        (b"", "not a PNG or JPEG"),
        (picture(IMAGE, "BMP"), "not a PNG or JPEG"),
        (png(bytes(32 * 193), depth=16), "16 bits"),
        (picture(np.dstack([IMAGE, IMAGE[..., 0]])), "transparency"),
        (picture(IMAGE, transparency=tuple(IMAGE[0, 0].tolist())), "transparency"),
        (picture(IMAGE) + bytes(1 << 20), "limit of 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_picture_that_would_lose_something_is_refused_by_name(tmp_path, out, content, message):
    with refused(f"odd.png: .*{message}"):
        convert(folder_of(tmp_path, "a/1.png", "b/1.png", **{"b/odd.png": content}), out)


NOISE = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
JPEG = picture(NOISE, "JPEG")
WITH_THUMBNAIL = picture(NOISE, "JPEG", comment=JPEG)
INTERLACED_BYTES = 3072 + 60  # The seven passes have 60 rows, each with a filter byte.
INCOMPLETE = {
    "zero-filled JPEG": JPEG[:-200] + bytes(200),
    "zero-filled JPEG with a thumbnail": WITH_THUMBNAIL[:-200] + bytes(200),
    "cut JPEG": JPEG[:-200],
    "cut progressive JPEG": picture(NOISE, "JPEG", progressive=True)[:-200],
    "PNG of 20 rows": png(bytes([1]) * 20 * 97),
    "interlaced PNG that lacks a row": png(bytes(INTERLACED_BYTES - 97), interlaced=True),
    "cut PNG": picture(NOISE)[:-200],
    "zero-filled PNG": picture(NOISE)[:-200] + bytes(200),
    "PNG with an unknown filter": png(bytes(20 * 97) + bytes([9]) * 12 * 97),
}


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize("name", INCOMPLETE)
def test_an_incomplete_picture_is_refused(tmp_path, monkeypatch, name, lenient):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient)
    with refused("odd.jpg: the picture is broken"):
        load_arrays(folder_of(tmp_path, "a/1.png", "b/1.png", **{"b/odd.jpg": INCOMPLETE[name]}))


@pytest.mark.parametrize("name", INCOMPLETE)
def test_tensorflow_refuses_those_pictures_too(name):
    tf = judge.tensorflow()
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.io.decode_image(INCOMPLETE[name])


def test_a_whole_interlaced_png_is_read(tmp_path):
    content = png(bytes(INTERLACED_BYTES), interlaced=True)
    assert not load_arrays(folder_of(tmp_path, "a/1.png", **{"b/1.png": content}))[0][1].any()


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["1.png", "2.png"], "not in a folder for each class"),
        (["train/1.png", "test/1.png"], "not in a folder for each class"),
        (["cat/1.png", "dog/1.png", "lost.png"], "lost.png: is not in a class's folder"),
        (["train/cat/1.png", "train/lost.png"], "lost.png: is not in a class's folder"),
        (["a/cat/1.png", "b/cat/1.png"], "same class in several of a, b"),
        (["train/cat/1.png", "more/cat/1.png"], "2 data sets: .*more"),
        (["a/train/cat/1.png", "b/train/cat/1.png"], "not in a folder for each class"),
        ([f"{number}/1.png" for number in range(257)], "more than 256"),
    ],
)
def test_an_unclear_layout_is_explained(tmp_path, out, paths, message):
    with refused(message):
        convert(folder_of(tmp_path, *paths), out)


@pytest.mark.parametrize("rows_per_group", [7, 1000])
def test_parquet_keeps_its_order_with_both_labels(tmp_path, out, rows_per_group):
    images, fine = samples.pair(range(600), 100)
    names = {"fine_label": samples.names(100), "coarse_label": ["a", "b"]}
    content = parquet(
        images, names, "image", rows_per_group, fine_label=fine, coarse_label=fine % 2
    )
    result = convert(saved(tmp_path / "a.parquet", content), out, shards=3)
    assert list(result.class_names.values()) == list(names.values())
    assert all(map(np.array_equal, load_arrays(out), (images, fine), strict=True))
    assert np.array_equal(load_arrays(out, label="coarse_label")[1], fine % 2)


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
def test_the_hubs_cache_is_read_through_its_links(tmp_path):
    cache = tmp_path / ".cache" / "hub" / "datasets--uoft-cs--cifar10"
    write(cache, {"blobs/0a1b": parquet(samples.images([4]), label=[0]), "refs/main": b"ff"})
    link = write(cache / "snapshots/ff/plain_text", {}) / "test-00000-of-00001.parquet"
    link.symlink_to("../../../blobs/0a1b")
    assert record_numbers(cache, "test") == record_numbers(cache.parent, "test") == [4]
    (cache / "blobs/0a1b").unlink()
    with refused(f"{link.name}: looks like a link"):
        load_arrays(cache, "test")


def test_unusable_parquet_is_explained(tmp_path, out, monkeypatch):
    images = samples.images([0, 1])
    sound = parquet(images, label=[0, 1])
    for name, content, message in (
        ("train-00000-of-00002", sound, "lacks train-00001-of-00002.parquet"),
        ("cut", sound[:-9], "damaged or cut short"),
        (
            "unlabelled",
            parquet(images, label=[-1, -1]),
            "every label is -1, which says that the labels are withheld",
        ),
        ("missing", parquet(images, label=[0, None]), "record 1: label is nan"),
        ("other", parquet(images, kind=[0, 1]), "has the columns img"),
        ("large", parquet([IMAGE, IMAGE[1:]], label=[0, 1]), "record 1: the picture is 32x31"),
    ):
        with refused(message):
            convert(write(tmp_path / name, {f"{name}.parquet": content}), out)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with refused("pip install pyarrow"):
        convert(write(tmp_path / "sound", {"a.parquet": sound}), out)


def test_a_hole_inside_a_jpeg_is_refused(tmp_path):
    holed = JPEG[:-202] + bytes(200) + JPEG[-2:]
    with refused("odd.jpg: the picture is broken"):
        load_arrays(folder_of(tmp_path, "a/1.png", "b/1.png", **{"b/odd.jpg": holed}))


def test_sorted_class_names_give_other_loaders_labels(tmp_path):
    names = ["2", "10", "apple", "Cat"]
    folder = folder_of(tmp_path, *(f"{name}/1.png" for name in names))
    assert load_arrays(folder)[1].tolist() == [0, 1, 2, 3]
    assert load_arrays(folder, class_names=sorted(names))[1].tolist() == [1, 0, 3, 2]


def test_exif_rotation_is_not_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    folder = folder_of(tmp_path, "a/1.png", **{"b/1.png": picture(IMAGE, exif=exif)})
    assert np.array_equal(load_arrays(folder)[0][1], IMAGE)


def test_a_changed_palette_is_refused(tmp_path):
    content = picture(Image.fromarray(IMAGE).quantize(16))
    for at in content.index(b"PLTE") + 5, len(content) - 14:  # The second is the data's checksum.
        with refused("odd.png: .*broken"):
            load_arrays(
                folder_of(tmp_path, "a/1.png", **{"b/odd.png": samples.flipped(content, at)})
            )
