"""Point-in-time-correct windowed features."""

import atexit

from . import _native
from ._definitions import Aggregation, Operation, Service, Source, View, ViewUse, Window
from ._features import FeatureInfo, Features
from ._native import DataError, DefinitionError, Error

__version__ = _native.VERSION
__all__ = [
    "Aggregation",
    "DataError",
    "DefinitionError",
    "Error",
    "FeatureInfo",
    "Features",
    "Operation",
    "Service",
    "Source",
    "View",
    "ViewUse",
    "Window",
]

atexit.register(_native.finish_with_s3)
