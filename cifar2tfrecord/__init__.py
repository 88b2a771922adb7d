"""Convert CIFAR-10 and CIFAR-100 to sharded TFRecords, verify them, and load them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .core.errors import CifarError
    from .jobs.conversion import Conversion, convert
    from .jobs.downloading import Download, download
    from .jobs.inspection import Inspection, inspect
    from .jobs.verification import Verification, verify
    from .loaders.arrays import CifarDataSet, dense_to_one_hot, load_arrays
    from .loaders.tfdata import load_dataset, read_and_decode

__version__ = "0.1.0"

__all__ = [
    "CifarDataSet",
    "CifarError",
    "Conversion",
    "Download",
    "Inspection",
    "Verification",
    "convert",
    "dense_to_one_hot",
    "download",
    "inspect",
    "load_arrays",
    "load_dataset",
    "read_and_decode",
    "verify",
]

_EXPORTS = {
    "loaders.arrays": ("CifarDataSet", "dense_to_one_hot", "load_arrays"),
    "jobs.conversion": ("Conversion", "convert"),
    "jobs.downloading": ("Download", "download"),
    "core.errors": ("CifarError",),
    "jobs.inspection": ("Inspection", "inspect"),
    "loaders.tfdata": ("load_dataset", "read_and_decode"),
    "jobs.verification": ("Verification", "verify"),
}


def __getattr__(name: str) -> object:
    """Import on first use, so that only those who need TensorFlow wait for it."""
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
