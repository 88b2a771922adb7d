"""Draw a small data set of coloured shapes in the CIFAR-10 binary layout: draw_sample.py FOLDER"""

import sys
from pathlib import Path

import numpy as np

RECORDS_PER_FILE = 200
FILES = [*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"]
OVERSAMPLING = 4


def star(x, y):
    turn = (np.arctan2(x, -y) / (2 * np.pi) * 5 + 0.5) % 1 - 0.5
    angle = np.abs(turn) * 2 * np.pi / 5
    return np.hypot(x, y) * np.sin(angle + 0.37) < 0.42


# Each shape says which points (x to the right, y down, both about -1 to 1) are inside it.
CLASSES = {
    "red circle": ((225, 45, 45), lambda x, y: np.hypot(x, y) < 1),
    "green square": ((50, 175, 80), lambda x, y: np.maximum(abs(x), abs(y)) < 0.85),
    "blue triangle": ((55, 110, 240), lambda x, y: (y < 0.8) & (1.8 * abs(x) < y + 1)),
    "yellow star": ((250, 215, 50), star),
    "orange ring": ((250, 140, 30), lambda x, y: abs(np.hypot(x, y) - 0.78) < 0.22),
    "purple diamond": ((160, 90, 225), lambda x, y: 1.3 * abs(x) + abs(y) < 1.1),
    "pink heart": ((250, 125, 180), lambda x, y: x**2 + (0.4 - 1.2 * y - abs(x) ** 0.6) ** 2 < 1),
    "cyan cross": (
        (50, 210, 220),
        lambda x, y: (abs(abs(x) - abs(y)) < 0.35) & (np.hypot(x, y) < 1.1),
    ),
    "white moon": (
        (245, 245, 240),
        lambda x, y: (np.hypot(x, y) < 1) & (np.hypot(x - 0.5, y + 0.2) > 0.8),
    ),
    "lime arrow": (
        (175, 230, 60),
        lambda x, y: (x > -1) & (abs(y) < np.where(x < 0.1, 0.3, 1 - x)),
    ),
}


def draw(label, random):
    """One image as planes (3, 32, 32)."""
    colour, inside = list(CLASSES.values())[label]
    side = 32 * OVERSAMPLING
    y, x = np.mgrid[:side, :side] / OVERSAMPLING - 16
    shift_x, shift_y = random.uniform(-3, 3, 2)
    radius = random.uniform(8, 12)
    mask = inside((x - shift_x) / radius, (y - shift_y) / radius)
    cover = mask.reshape(32, OVERSAMPLING, 32, OVERSAMPLING).mean(axis=(1, 3))
    background = random.uniform(20, 60, (3, 1, 1)) + np.linspace(25, 0, 32)[:, None]
    planes = cover * np.reshape(colour, (3, 1, 1)) + (1 - cover) * background
    return np.clip(planes + random.normal(0, 3, planes.shape), 0, 255).astype(np.uint8)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    for name in FILES:
        labels = random.permutation(RECORDS_PER_FILE) % len(CLASSES)
        rows = (bytes([label]) + draw(label, random).tobytes() for label in labels)
        (folder / name).write_bytes(b"".join(rows))
    (folder / "batches.meta.txt").write_text("\n".join(CLASSES) + "\n", "utf-8")
    print(f"Drew {len(FILES) * RECORDS_PER_FILE:,} images in {folder}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
