from .core.errors import CifarError as CifarError
from .jobs.conversion import Conversion as Conversion
from .jobs.conversion import convert as convert
from .jobs.downloading import Download as Download
from .jobs.downloading import download as download
from .jobs.inspection import Inspection as Inspection
from .jobs.inspection import inspect as inspect
from .jobs.verification import Verification as Verification
from .jobs.verification import verify as verify
from .loaders.arrays import CifarDataSet as CifarDataSet
from .loaders.arrays import dense_to_one_hot as dense_to_one_hot
from .loaders.arrays import load_arrays as load_arrays
from .loaders.batches import Batches as Batches
from .loaders.batches import load_batches as load_batches
from .loaders.tfdata import load_dataset as load_dataset
from .loaders.tfdata import read_and_decode as read_and_decode

__version__: str
