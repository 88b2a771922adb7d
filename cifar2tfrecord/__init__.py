"""Convert CIFAR-10 and CIFAR-100 to sharded TFRecords, verify them, and load them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .arrays import CifarDataSet, dense_to_one_hot, load_arrays
    from .conversion import Conversion, convert
    from .downloading import Download, download
    from .errors import CifarError
    from .inspection import Inspection, inspect
    from .tfdata import load_dataset, read_and_decode
    from .verification import Verification, verify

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
    "arrays": ("CifarDataSet", "dense_to_one_hot", "load_arrays"),
    "conversion": ("Conversion", "convert"),
    "downloading": ("Download", "download"),
    "errors": ("CifarError",),
    "inspection": ("Inspection", "inspect"),
    "tfdata": ("load_dataset", "read_and_decode"),
    "verification": ("Verification", "verify"),
}


def __getattr__(name: str) -> object:
    """Import on first use, so that only those who need TensorFlow wait for it."""
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
