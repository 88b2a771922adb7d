"""Convert CIFAR-10 and CIFAR-100 to sharded TFRecords, verify them, and load them."""

import lazy_loader

__version__ = "0.3.0"

# The stub beside this file lists the API. Each name is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
