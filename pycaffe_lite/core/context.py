"""What all the nets of one run share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pycaffe_lite import glog
from pycaffe_lite.core import fillers
from pycaffe_lite.data.order import EVERYTHING, Share
from pycaffe_lite.data.selection import Selection
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.caffe_pb2 import FillerParameter
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.run_state import Stateful
from pycaffe_lite.rng import GlibcRand, RandomStream

_ON_HOST, _RECORDS = "on_host", "records"


def readable(tensor: Tensor) -> Tensor:
    """The host's copy of a batch if there is one, so that reading it need not wait for the GPU."""
    found: Tensor = vars(tensor).get(_ON_HOST, tensor)
    return found


def name_records(staged: Tensor, names: Sequence[str]) -> None:
    """Note which records a batch of labels comes from, for `record_name`."""
    if names:
        vars(staged)[_RECORDS] = names


def record_names(labels: Tensor) -> Sequence[str]:
    names: Sequence[str] = vars(readable(labels)).get(_RECORDS, ())
    return names


def record_name(labels: Tensor, index: int) -> str:
    names = record_names(labels)
    return names[index] if 0 <= index < len(names) else f"image {index} of the batch"


@dataclass
class Context:
    random: RandomStream
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    hdf5_shuffler: GlibcRand = field(default_factory=GlibcRand)
    dialect: Dialect = field(default_factory=Dialect)
    share: Share = EVERYTHING  # of the training data
    product_type: torch.dtype = torch.float32  # of the operands of large products
    selections: Mapping[str, Selection] = field(default_factory=dict)  # by a source's first top
    batch_size: int | None = None  # in place of that of a solver's training net
    inputs: list[str] = field(default_factory=list)  # what was read, so that no layer overwrites it
    progress: float = 1  # the share of max_iter that the solver has done
    _said: set[str] = field(default_factory=set)
    _before_filling: Callable[[int], None] = field(default=lambda count: None)

    @property
    def dry(self) -> bool:
        """The nets are only being checked: blobs have shapes but no values."""
        return self.device.type == "meta"

    def filled(self, filler: FillerParameter, shape: Shape) -> Tensor:
        if self.dry:
            fillers.check(filler)
            return torch.empty(shape, device=self.device)
        self._before_filling(math.prod(shape))
        values = fillers.fill(filler, shape, self.random, self.dialect)
        return torch.from_numpy(values).to(self.device)

    @contextmanager
    def guarded(self, before_filling: Callable[[int], None]) -> Iterator[None]:
        """In the block, the function is told the count of each blob before it is filled."""
        usual, self._before_filling = self._before_filling, before_filling
        try:
            yield
        finally:
            self._before_filling = usual

    @property
    def tuned(self) -> bool:
        """Whether our own CPU kernels are in use. The native engine turns them off with oneDNN."""
        usual = self.device.type == "cpu" and self.product_type == torch.float32
        return usual and bool(torch.backends.mkldnn.enabled)

    def operand(self, tensor: Tensor) -> Tensor:
        """For a convolution or an inner product. Pass the result through `result`."""
        return tensor if self.product_type == torch.float32 else tensor.to(self.product_type)

    def result(self, tensor: Tensor) -> Tensor:
        return tensor if self.product_type == torch.float32 else tensor.float()

    def random_parts(self) -> dict[str, Stateful]:
        return {"main": self.random, "hdf5": self.hdf5_shuffler}

    def staged(self, values: NDArray[np.generic]) -> Tensor:
        """The array as a tensor on the host. For a GPU it is pinned, so a copy need not wait."""
        if self.device.type != "cuda":
            return torch.from_numpy(values)
        with torch.cuda.device(self.device):
            return torch.from_numpy(values).pin_memory()

    def tensor(self, values: NDArray[np.generic] | Tensor) -> Tensor:
        """The array, or a staged one, on the run's device."""
        staged = values if isinstance(values, Tensor) else self.staged(values)
        tensor = staged.to(self.device, non_blocking=True)
        if self.device.type == "cuda":
            vars(tensor)[_ON_HOST] = staged
        return tensor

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
