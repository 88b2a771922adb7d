"""The tf.data functions. TensorFlow is imported when one is called, and only in this folder."""

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from ...core.arguments import GivenNames, PixelOrder
from ...core.block import IMAGE, IMAGE_BYTES, IMAGE_SHAPE, LABEL
from ...sources.opening import Source
from ..loading import Arguments, Scaling

if TYPE_CHECKING:
    import tensorflow as tf

_INSTALL = 'pip install tensorflow "numpy<2.6"'


def load_dataset(
    path: Source,
    split: str = "train",
    *,
    indices: ArrayLike | None = None,
    batch_size: int | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    crop: int = 0,
    flip: bool = False,
    normalize: bool | tuple[Any, Any] = False,
    scale: bool = True,
    channels_first: bool = False,
    label: str = LABEL,
    class_names: GivenNames | None = None,
    one_hot: bool = False,
    with_index: bool = False,
    drop_remainder: bool = False,
    part: tuple[int, int] | None = None,
    initial_epoch: int = 0,
    pixels: PixelOrder | None = None,
    allow: str | Iterable[str] = (),
) -> "tf.data.Dataset":
    """A tf.data dataset of `(image, label)`, an epoch for each pass. The split is checked first.

    Args:
        path: Shards, at any address that tf.io.gfile opens, or anything that `convert` takes.
        indices: The records to serve, in this order: whole numbers, which may repeat, or a boolean
            mask. Statistics, classes and "index" stay those of the whole split.
        batch_size: Single records unless it is set.
        shuffle: A new order each epoch, in place of source order.
        seed: Sets every epoch's order, crops and flips. By default it is drawn from TensorFlow's
            global generator.
        crop: Pad with that many black pixels, at most 16, and take a random 32x32 window.
        flip: Mirror half of the images.
        normalize: True for the train split's statistics, or `(mean, std)` on [0, 1].
        scale: float32 in [-0.5, 0.5], or else uint8.
        channels_first: Images are (3, 32, 32) in place of (32, 32, 3).
        label: "label", or "coarse_label" for the superclasses of CIFAR-100.
        class_names: As for `convert`. They also set the width of one-hot rows.
        one_hot: float32 rows in place of int32 labels.
        with_index: Yield a dict of "image", "label" and "index", the record's place in its split.
        drop_remainder: Leave out a short last batch.
        part: `(i, n)` keeps every nth record from the ith. tf.distribute needs no such help.
        initial_epoch: The epoch of the first pass.
        pixels: "planes" or "interleaved" states the order of the pixel bytes.
        allow: Names of checks that a source is meant to fail.
    """
    arguments = Arguments.among(locals())
    _import_tensorflow()
    from .pipeline import build

    return build(arguments)


def read_and_decode(
    serialized: "tf.Tensor", *, label: str = LABEL
) -> "tuple[tf.Tensor, tf.Tensor]":
    """Parse a record, or a batch, into float32 (32, 32, 3) in [-0.5, 0.5] and an int32 label.

        tf.data.TFRecordDataset(files).batch(128).map(read_and_decode)

    `label` is "label", or "coarse_label" for the superclasses of CIFAR-100.
    """
    _import_tensorflow()
    import tensorflow as tf

    serialized = tf.convert_to_tensor(serialized, tf.string)
    features = {
        IMAGE: tf.io.FixedLenFeature([], tf.string),
        label: tf.io.FixedLenFeature([], tf.int64),
    }
    example = tf.io.parse_example(serialized, features)
    pixels = tf.io.decode_raw(example[IMAGE], tf.uint8)
    pixels = tf.ensure_shape(pixels, serialized.shape.concatenate([IMAGE_BYTES]), name=IMAGE)
    image = tf.reshape(pixels, tf.concat([tf.shape(serialized), IMAGE_SHAPE], axis=0))
    image.set_shape(serialized.shape.concatenate(IMAGE_SHAPE))
    return Scaling().apply(tf.cast(image, tf.float32)), tf.cast(example[label], tf.int32)


# tf.autograph.experimental.do_not_convert sets this mark, but using it would import TensorFlow.
# Without the mark, AutoGraph would rewrite these functions: slower to trace, with the same result.
for _function in load_dataset, read_and_decode:
    vars(_function)["autograph_info__"] = None


def _import_tensorflow() -> None:
    try:
        import_module("tensorflow")
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "tensorflow":
            message = (
                f"read_and_decode and load_dataset need TensorFlow: run `{_INSTALL}` on Python "
                "3.14, as it has no build for 3.15 yet. Or use load_batches, which does not need it"
            )
            raise ModuleNotFoundError(message, name=error.name) from None
        cause = f"{type(error).__name__}: {error}"
        message = f"TensorFlow is installed, and fails to import ({cause}). Try `{_INSTALL}`"
        raise ImportError(message, name="tensorflow") from error
