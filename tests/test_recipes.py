"""Each recipe in the manual, run as it stands, and held to what it claims."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import forms
import readers
import samples
from cifar2tfrecord import convert, inspect, load_arrays, load_batches, verify
from manual import blocks, sections

RECIPES = {title: blocks(text, "python")[0] for title, text in sections("recipes.md", 3).items()}
IMAGES, LABELS = samples.pictures(1200), np.arange(1200) % 10
BATCHES = {name: slice(200 * n, 200 * n + 200) for n, name in enumerate(samples.BATCHES)}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shards():
    """`out`, of the real CIFAR-10 where there is one."""
    real = Path(os.environ.get("CIFAR_DIR", "nowhere"), "cifar-10-batches-bin")
    source = samples.ROOT / real if (samples.ROOT / real).exists() else (IMAGES, LABELS)
    convert(source, "out", index=True)


def follow(title):
    exec(RECIPES[title], names := {})
    return names


def assert_mine_is(images, labels, split="train"):
    assert all(map(np.array_equal, load_arrays("mine", split), (images, labels), strict=True))


def write_edition():
    rows = np.column_stack([LABELS.astype("u1"), forms.as_planes(IMAGES)])
    files = {f"{name}.bin": rows[span].tobytes() for name, span in BATCHES.items()}
    samples.write(Path("cifar-10-batches-bin"), files)


def test_every_recipe_has_a_test():
    files = Path(__file__), Path(__file__).with_name("test_remote_workers.py")
    code = "".join(file.read_text("utf-8") for file in files)
    assert [title for title in RECIPES if f'"{title}"' not in code] == []


def test_arrays():
    names = follow("Arrays")
    assert_mine_is(*names["splits"]["test"], "test")


def test_matlab():
    from scipy.io import savemat

    Path("cifar-10-batches-mat").mkdir()
    for name, span in BATCHES.items():
        batch = {"data": forms.as_planes(IMAGES[span]), "labels": LABELS[span, None].astype("u1")}
        savemat(f"cifar-10-batches-mat/{name}.mat", batch)
    follow("The MATLAB edition")
    assert_mine_is(IMAGES[:1000], LABELS[:1000])


def test_svhn():
    from scipy.io import savemat

    labels = np.where(LABELS, LABELS, 10)[:, None]
    savemat("train_32x32.mat", {"X": IMAGES.transpose(1, 2, 3, 0), "y": labels})
    follow("SVHN")
    assert_mine_is(IMAGES, LABELS)


def test_kaggle():
    files = {f"train/{n + 1}.png": samples.picture(IMAGES[n]) for n in range(12)}
    rows = ["id,label", *(f"{n + 1},class {LABELS[n]}" for n in range(12))]
    samples.write(Path(), files | {"trainLabels.csv": samples.lines(rows)})
    follow("Kaggle's pictures and CSV")
    assert_mine_is(IMAGES[:12], LABELS[:12])
    assert inspect("mine").class_names == {"label": samples.names()}


def test_stylegan():
    files = {f"00000/img{n:08}.png": samples.picture(IMAGES[n]) for n in range(12)}
    table = {"labels": list(zip(files, LABELS.tolist(), strict=False))}
    files["dataset.json"] = json.dumps(table).encode()
    Path("cifar10-32x32.zip").write_bytes(samples.packed(files, "zip"))
    follow("StyleGAN's zip")
    assert_mine_is(IMAGES[:12], LABELS[:12])


@pytest.mark.parametrize("files", [samples.cifar10_files(), samples.cifar100_files()])
def test_noisy_labels_are_used_only_in_the_right_order(files):
    source = samples.write(Path("cifar-10-batches-bin"), files)
    images, clean = load_arrays(source)
    np.save("labels.npy", {"clean_label": clean[::-1], "worse_label": clean[::-1] // 2})
    with pytest.raises(ValueError, match="another order"):
        follow("Noisy labels")
    np.save("labels.npy", {"clean_label": clean, "worse_label": clean // 2})
    follow("Noisy labels")
    assert_mine_is(images, clean // 2)
    assert_mine_is(*load_arrays(source, "test"), "test")


def test_back_out_to_npz(source):
    convert(source, "out")
    follow("Back out to `.npz`")
    assert np.array_equal(np.load("cifar.npz")["x_test"], samples.images(samples.TEST))
    assert verify("out", source="cifar.npz").ok


def class_counts(batches):
    return np.bincount(np.concatenate([labels for _, labels in batches]), minlength=10).tolist()


def test_subsets():
    convert((IMAGES[:1000], LABELS[:1000]), "out")
    assert class_counts(follow("Some of the classes")["pets"]) == [0, 0, 0, 100, 0, 100, 0, 0, 0, 0]
    names = follow("A long tail, sampled evenly")
    assert class_counts(names["tail"]) == [100, 59, 35, 21, 12, 7, 4, 2, 1, 1]
    assert class_counts(names["even"]) == [100] * 10
    names = follow("K folds")
    train, held = ({x.tobytes() for xs, _ in names[k] for x in xs} for k in ("train", "validation"))
    assert (len(train), len(held), len(train | held)) == (800, 200, 1000)


def test_backup_and_restore_resumes_onto_the_same_batches(monkeypatch):
    import keras

    convert((IMAGES[:300], LABELS[:300]), "out")
    whole = follow("Keras with BackupAndRestore")["model"].get_weights()

    def stop(self, epoch, logs=None):
        if epoch == 2:
            raise InterruptedError

    with monkeypatch.context() as patch:
        patch.setattr(keras.callbacks.BackupAndRestore, "on_epoch_begin", stop, raising=False)
        with pytest.raises(InterruptedError):
            follow("Keras with BackupAndRestore")
    resumed = follow("Keras with BackupAndRestore")["model"]
    assert resumed.history.epoch == [2, 3]
    assert all(map(np.array_equal, resumed.get_weights(), whole, strict=True))


def test_keras_resumes_onto_the_same_batches():
    convert((IMAGES[:300], LABELS[:300]), "out")
    whole = follow("Keras, stopped and resumed")["model"].get_weights()
    for epoch in 3, 4:
        Path(f"epoch-00{epoch}.keras").unlink()
    resumed = follow("Keras, stopped and resumed")
    assert resumed["model"].history.epoch == [2, 3]
    assert all(map(np.array_equal, resumed["model"].get_weights(), whole, strict=True))


def test_tensorflow_workers():
    """With one worker here. test_load_dataset.py has two."""
    convert((IMAGES, LABELS), "out")
    assert (
        samples.run_python(RECIPES["Several TensorFlow workers"] + "print(len(labels))") == "48\n"
    )


def test_tfds():
    convert((IMAGES, LABELS), "out")
    readers.offline_tfds()
    names = follow("TensorFlow Datasets")
    assert np.array_equal(names["image"], IMAGES[0])
    assert names["builder"].info.splits["train"].num_bytes == 1200 * (samples.RECORD_BYTES - 16)


def test_the_tfrecord_package_even_on_shards_of_one_record():
    convert(samples.pair(range(8)), "out")
    assert samples.run_python(RECIPES["The `tfrecord` package"] + "print(image[0, 0, 0])") == "7\n"


@pytest.mark.frameworks
@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_keras_without_tensorflow(shards, monkeypatch, backend):
    monkeypatch.setenv("KERAS_BACKEND", backend)
    check = "import sys; print('tensorflow' in sys.modules, model.history.history['accuracy'][-1])"
    printed = samples.run_python(RECIPES["Keras without TensorFlow"] + check).split()
    assert printed[-2] == "False"
    assert float(printed[-1]) > 0.13


@pytest.mark.frameworks
def test_pytorch(shards):
    check = "print(float((model(images).argmax(1) == labels).float().mean()))"
    assert float(samples.run_python(RECIPES["PyTorch"] + check)) > 0.13


@pytest.mark.frameworks
def test_pytorch_on_two_ranks(shards):
    check = """
assert torch.from_numpy(images).data_ptr() == images.ctypes.data
torch.save((len(batches), model.module.state_dict()), f"rank-{part[0]}.pt")
"""
    Path("recipe.py").write_text(RECIPES["PyTorch, on several ranks"] + check)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    environment = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo",
        "PYTHONWARNINGS": "error:The given NumPy",
    }
    subprocess.run(
        [sys.executable, *launch.split(), "recipe.py"], env=environment, check=True, timeout=600
    )

    import torch

    (steps, weights), (other_steps, other_weights) = (torch.load(f"rank-{n}.pt") for n in "01")
    assert steps == other_steps
    assert all(torch.equal(weights[key], other_weights[key]) for key in weights)
    images, labels = next(iter(load_batches("out", batch_size=1000)))
    features = torch.conv2d(
        torch.from_numpy(images).permute(0, 3, 1, 2), weights["0.weight"], weights["0.bias"], 2
    )
    logits = features.relu().flatten(1) @ weights["3.weight"].T + weights["3.bias"]
    assert (logits.argmax(1).numpy() == labels).mean() > 0.13


IN_A_DATA_LOADER = """
import pytest
import torch
from cifar2tfrecord import CifarError, load_batches

class Wrapped(torch.utils.data.IterableDataset):
    def __init__(self, shuffle, epoch=None):
        self.batches = load_batches("out", batch_size=100, shuffle=shuffle, with_index=True, seed=1)
        self.epoch = epoch

    def __iter__(self):
        return iter(self.batches) if self.epoch is None else self.batches.epoch(self.epoch)

def order(batches):
    return [index for batch in batches for index in batch["index"].tolist()]

if __name__ == "__main__":
    for context in "fork", "forkserver", "spawn":
        options = dict(batch_size=None, num_workers=1, multiprocessing_context=context)
        with pytest.raises(CifarError, match="call batches.epoch"):
            order(torch.utils.data.DataLoader(Wrapped(True), **options))
        for wrapped in Wrapped(False), Wrapped(True, epoch=3):
            assert order(torch.utils.data.DataLoader(wrapped, **options)) == order(wrapped)
"""


@pytest.mark.frameworks
def test_a_data_loader_never_repeats_an_epoch_in_silence(shards):
    Path("loader.py").write_text(IN_A_DATA_LOADER)
    assert subprocess.run([sys.executable, "loader.py"], timeout=600).returncode == 0


@pytest.mark.frameworks
def test_torchvision(shards):
    check = "    print(images.shape, labels[:10].tolist())"
    Path("recipe.py").write_text(RECIPES["torchvision transforms"] + check)
    printed = subprocess.check_output([sys.executable, "recipe.py"], text=True)
    assert printed.startswith("torch.Size([128, 3, 32, 32])")
    assert str(load_arrays("out")[1][:10].tolist()) not in printed


@pytest.mark.frameworks
def test_jax(shards):
    names = follow("JAX")
    batch = next(iter(names["batches"]))
    assert names["loss"](names["weights"], *batch) < np.log(10)


@pytest.mark.frameworks
def test_dali_shuffles_and_serves_each_record_once_an_epoch(shards):
    names = follow("NVIDIA DALI")
    stored = {image.tobytes(): number for number, image in enumerate(load_arrays("out")[0])}
    served = [stored[image.tobytes()] for image in names["images"].as_array()]
    assert max(served) > len(stored) * 0.9
    while len(served) < len(stored):
        served += [stored[image.tobytes()] for image in names["pipeline"].run()[0].as_array()]
    assert sorted(served[: len(stored)]) == list(range(len(stored)))
