"""What all the nets of one run share."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.schema import Message
from pycaffe_lite.layer_types import fillers
from pycaffe_lite.logs import glog
from pycaffe_lite.rng import GlibcRand, RandomStream


@dataclass
class Context:
    random: RandomStream
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    hdf5_shuffler: GlibcRand = field(default_factory=GlibcRand)
    dialect: Dialect = field(default_factory=Dialect)
    _said: set[str] = field(default_factory=set)

    @property
    def dry(self) -> bool:
        """The nets are only being checked: blobs have shapes but no values."""
        return self.device.type == "meta"

    def filled(self, filler: Message, shape: Shape) -> Tensor:
        if self.dry:
            fillers.check(filler)
            return torch.empty(shape, device=self.device)
        return self.tensor(fillers.fill(filler, shape, self.random))

    def tensor(self, values: NDArray[np.generic]) -> Tensor:
        """The array on the run's device. On the CPU the tensor takes over its memory."""
        return torch.from_numpy(values).to(self.device)

    def first_time(self, message: str) -> bool:
        """Whether this run has yet to say `message`. Training and test nets often both would."""
        fresh = message not in self._said
        self._said.add(message)
        return fresh

    def log_hdf5_type(self, kind: str) -> None:
        """Caffe names each of HDF5's number types when it first reads one."""
        line, name = (32, "H5T_FLOAT") if kind == "f" else (35, "H5T_INTEGER")
        if self.first_time(name):
            glog.caffe(f"hdf5.cpp:{line}", f"Datatype class: {name}")
