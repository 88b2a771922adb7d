"""The mlx-data peer: feed_with_mlx.py NPY_FOLDER BATCH_SIZE EPOCHS DTYPE [first | tenth]

mlx-data has no build for Python 3.14, so this runs in an environment without our package.
Loading the arrays is not timed here, as `read_for_mlx` in contenders.py stands for it.
"""

import sys
from time import perf_counter

import mlx.data
import numpy as np
from contenders import TENTH, drain


def main(folder, size, epochs, dtype, variant=""):
    def as_floats(images):
        images = images.transpose(0, 3, 1, 2) if variant == "first" else images
        floats = images.astype(np.float32, order="C")
        floats -= 127.5
        floats *= 1 / 255
        return floats

    images, labels = np.load(f"{folder}/x_train.npy"), np.load(f"{folder}/y_train.npy")
    start = perf_counter()
    if variant == "tenth":
        images, labels = images[TENTH], labels[TENTH]
    pairs = zip(images, labels.tolist(), strict=True)
    buffer = mlx.data.buffer_from_vector([{"x": x, "y": y} for x, y in pairs])
    for _ in range(int(epochs)):
        stream = buffer.shuffle().to_stream().pad("x", 0, 4, 4, 0).pad("x", 1, 4, 4, 0)
        stream = stream.image_random_crop("x", 32, 32).image_random_h_flip("x", 0.5)
        stream = stream.batch(int(size))
        if dtype == "float32":
            stream = stream.key_transform("x", as_floats)
        drain(stream.prefetch(4, 2), 1)
    # Freeing the buffer is timed too, as it is for every other contender.
    del images, labels, pairs, buffer, stream
    print(f"seconds {perf_counter() - start}")


if __name__ == "__main__":
    main(*sys.argv[1:])
