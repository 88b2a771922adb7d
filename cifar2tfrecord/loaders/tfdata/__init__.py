"""Shards as tf.data datasets. This is the only package that imports TensorFlow."""

try:
    from .loading import load_dataset
    from .parsing import read_and_decode
except ModuleNotFoundError as error:
    if error.name != "tensorflow":
        raise
    raise ModuleNotFoundError(
        "read_and_decode and load_dataset need TensorFlow: run `pip install tensorflow`, "
        "or install cifar2tfrecord with its [tensorflow] extra",
        name=error.name,
    ) from None

__all__ = ["load_dataset", "read_and_decode"]
