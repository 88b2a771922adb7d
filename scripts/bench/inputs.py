"""Save CIFAR-10, cut or repeated to a size, in one form: inputs.py CIFAR_FOLDER SIZE/FORM"""

import os
import pickle
import sys
import tarfile
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import plain
from PIL import Image
from tfrecord import TFRecordWriter

from cifar2tfrecord import convert


class Maker:
    """Each method is a form."""

    def __init__(self, cifar, size):
        self.cifar, self.size = Path(cifar), int(size)
        self.names = (self.cifar / "batches.meta.txt").read_text().split()

    def make(self, form):
        target = Path(str(self.size), form)
        if not target.exists():
            target.parent.mkdir(exist_ok=True)
            if form.startswith("many-"):
                self.many(target, form.removeprefix("many-"))
            else:
                getattr(self, form.replace("-", "_"))(target)
        return target

    def batch(self, name):
        rows = np.fromfile(self.cifar / f"{name}.bin", np.uint8).reshape(-1, 3073)
        count = self.size // 6 + (self.size % 6 if "test" in name else 0)
        return rows[np.arange(count) % len(rows)]

    def splits(self):
        for split, names in plain.BATCHES.items():
            yield split, *plain.from_rows(np.concatenate([self.batch(name) for name in names]))

    def folder(self, target):
        target.mkdir()
        (target / "batches.meta.txt").write_text("\n".join(self.names))

    def rows(self, target):
        self.folder(target)
        for name in plain.BATCHES["train"] + plain.BATCHES["test"]:
            self.batch(name).tofile(target / f"{name}.bin")

    def pickles(self, target):
        self.folder(target)
        for name in plain.BATCHES["train"] + plain.BATCHES["test"]:
            rows = self.batch(name)
            files = [b"leptodactylus_s_%06d.png" % number for number in range(len(rows))]
            batch = {
                b"data": rows[:, 1:].copy(),
                b"labels": rows[:, 0].tolist(),
                b"filenames": files,
            }
            (target / name).write_bytes(pickle.dumps(batch, 3))

    def members(self):
        return sorted(self.make("rows").iterdir(), key=lambda path: ("test" not in path.name, path))

    def tar(self, target, mode="w", **options):
        with tarfile.open(target, mode, **options) as archive:
            for path in self.members():
                archive.add(path, f"rows/{path.name}")

    def tgz(self, target):
        self.tar(target, "w:gz", compresslevel=6)

    def zip(self, target):
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in self.members():
                archive.write(path, f"rows/{path.name}")

    def npy(self, target):
        self.folder(target)
        for split, images, labels in self.splits():
            np.save(target / f"x_{split}.npy", np.ascontiguousarray(images))
            np.save(target / f"y_{split}.npy", labels)

    def pictures(self, images):
        known = {}
        for image in images:
            if (key := image.tobytes()) not in known:
                Image.fromarray(image).save(stream := BytesIO(), "PNG")
                known[key] = stream.getvalue()
            yield known[key]

    def png(self, target):
        for split, images, labels in self.splits():
            for name in self.names:
                os.makedirs(target / split / name)
            for number, picture in enumerate(self.pictures(images)):
                (target / split / self.names[labels[number]] / f"{number}.png").write_bytes(picture)

    def parquet(self, target):
        from pyarrow import parquet, table

        self.folder(target)
        for split, images, labels in self.splits():
            cells = [{"bytes": picture, "path": ""} for picture in self.pictures(images)]
            content = table({"img": cells, "label": labels.astype(int)})
            parquet.write_table(content, target / f"{split}-00000-of-00001.parquet", 100)

    def records(self, target, features):
        self.folder(target)
        for split, images, labels in self.splits():
            writer = TFRecordWriter(str(target / f"{split}.tfrecords"))
            for number, label in enumerate(labels.tolist()):
                writer.write({**features(images[number], number), "label": (label, "int")})
            writer.close()

    def estimator(self, target):
        self.records(target, lambda x, _: {"image": (x.transpose(2, 0, 1).tobytes(), "byte")})

    def shards_extra(self, target):
        extra = {"height": (32, "int"), "width": (32, "int"), "depth": (3, "int")}
        self.records(target, lambda x, _: {"image_raw": (x.tobytes(), "byte"), **extra})

    def shards_named(self, target):
        """With a file name of many lengths in each record."""
        self.records(
            target,
            lambda x, n: {
                "image_raw": (x.tobytes(), "byte"),
                "name": (b"x" * (9 + n % 23), "byte"),
            },
        )

    def shards(self, target, **options):
        convert(self.make("rows"), target, **options)

    def shards_gzip(self, target):
        self.shards(target, compression="gzip")

    def shards_1000(self, target):
        self.shards(target, shards=1000)

    def many(self, target, form):
        """As many small files as the size says, of four records each."""
        from pyarrow import parquet, table

        self.folder(target)
        rows = np.fromfile(self.cifar / "data_batch_1.bin", np.uint8).reshape(-1, 3073)
        for number in range(self.size):
            some = rows[[number, *(9_999 - np.arange(3) - number)]]
            (images, labels), stem = plain.from_rows(some), target / f"part_{number}"
            match form:
                case "bin":
                    some.tofile(f"{stem}.bin")
                case "pkl":
                    Path(f"{stem}.pkl").write_bytes(pickle.dumps({"x": images, "y": labels}))
                case "npy":
                    np.save(f"{stem}_x.npy", np.ascontiguousarray(images))
                    np.save(f"{stem}_y.npy", labels)
                case "npz":
                    np.savez(f"{stem}.npz", x=images, y=labels)
                case "parquet":
                    content = table({"img": [*self.pictures(images)], "label": labels})
                    parquet.write_table(content, f"{stem}.parquet")
                case "tfrecords":
                    writer = TFRecordWriter(f"{stem}.tfrecords")
                    for image, label in zip(images, labels.tolist(), strict=True):
                        writer.write(
                            {"image_raw": (image.tobytes(), "byte"), "label": (label, "int")}
                        )
                    writer.close()
                case "png":
                    (folder := target / self.names[labels[0]]).mkdir(exist_ok=True)
                    (folder / f"{number}.png").write_bytes(next(self.pictures(images)))


if __name__ == "__main__":
    size, form = sys.argv[2].split("/")
    Maker(sys.argv[1], size).make(form)
