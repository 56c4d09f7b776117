"""Point-in-time-correct windowed features."""

import atexit

from . import _cpu, _native  # noqa: F401 - the first makes sure that the second can run.
from ._client import Client
from ._definitions import Aggregation, Operation, Service, Source, View, ViewUse, Window
from ._features import FeatureInfo, Features
from ._native import DataError, DefinitionError, Error
from ._online import Ingested, Unavailable, UnavailableError
from ._store import Erased, Store
from ._tiles import finish_tile, finish_tiles, merge_tiles

__version__ = _native.VERSION
__all__ = [
    "Aggregation",
    "Client",
    "DataError",
    "DefinitionError",
    "Erased",
    "Error",
    "FeatureInfo",
    "Features",
    "Ingested",
    "Operation",
    "Service",
    "Source",
    "Store",
    "Unavailable",
    "UnavailableError",
    "View",
    "ViewUse",
    "Window",
    "finish_tile",
    "finish_tiles",
    "merge_tiles",
]

atexit.register(_native.finish_with_s3)
