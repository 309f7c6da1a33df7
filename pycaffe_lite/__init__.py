"""Train unchanged Caffe recipes on PyTorch: same files, same seed, same log.

The names in `__all__` are the whole public interface. Submodules may change at any time.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from pycaffe_lite.errors import CaffeError, DataError, DefinitionError, OutputError, WeightsError
from pycaffe_lite.pycaffe.layer import Layer

if TYPE_CHECKING:
    from pycaffe_lite.layer_types.plugins import CustomLayer
    from pycaffe_lite.run.evaluation import evaluate
    from pycaffe_lite.run.training import TrainingResult, train

__version__ = "0.1.0"

TRAIN, TEST = 0, 1

__all__ = [
    "TEST",
    "TRAIN",
    "CaffeError",
    "CustomLayer",
    "DataError",
    "DefinitionError",
    "Layer",
    "OutputError",
    "TrainingResult",
    "WeightsError",
    "__version__",
    "evaluate",
    "train",
]

# Imported on first use: torch takes seconds to load, and `--help` should not wait for it.
_HOMES = {
    "CustomLayer": "layer_types.plugins",
    "evaluate": "run.evaluation",
    "train": "run.training",
    "TrainingResult": "run.training",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
