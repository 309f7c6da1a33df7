"""Caffe's blob: a shape, and a buffer each for data and diff.

A pass never writes into a tensor that a blob holds. It puts a new tensor into the buffer. So a
layer can hand on a tensor, or keep one for its backward pass, without a copy; and blobs that share
a buffer still see each other's changes, as they do in Caffe. Only parameters change in place.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats import blobs
from pycaffe_lite.formats.blobs import Floats, Shape


class Buffer:
    """Holds a tensor of any strides; None stands for zeros."""

    __slots__ = ("copies", "tensor")

    def __init__(self) -> None:
        self.tensor: Tensor | None = None
        self.copies = False  # Keep a copy of what is stored, since it will be changed in place.


class Blob:
    def __init__(self, device: torch.device, shape: Shape = ()) -> None:
        self.device = device
        self.data_buffer, self.diff_buffer = Buffer(), Buffer()
        self.shape: Shape = ()
        self.reshape(shape)

    def reshape(self, shape: Shape) -> None:
        if fault := blobs.shape_fault(shape):
            raise DefinitionError(f"{fault}.")
        self.shape = tuple(shape)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def data(self) -> Tensor:
        return self._read(self.data_buffer)

    @data.setter
    def data(self, tensor: Tensor) -> None:
        self._write(self.data_buffer, tensor)

    @property
    def diff(self) -> Tensor:
        return self._read(self.diff_buffer)

    @diff.setter
    def diff(self, tensor: Tensor) -> None:
        self._write(self.diff_buffer, tensor)

    def share_data(self, other: Blob) -> None:
        self.data_buffer = other.data_buffer

    def share_diff(self, other: Blob) -> None:
        self.diff_buffer = other.diff_buffer

    def clear_diff(self) -> None:
        self.diff_buffer.tensor = None

    def add_to_diff(self, gradient: Tensor) -> None:
        """For parameters. The blob takes `gradient` over, so nothing else may hold it."""
        if self.diff_buffer.tensor is None:
            self.diff = gradient
        else:
            self.diff.add_(gradient.reshape(self.shape))

    def _read(self, buffer: Buffer) -> Tensor:
        tensor = buffer.tensor
        if tensor is not None and tensor.shape == self.shape:
            return tensor
        if tensor is None or tensor.numel() != self.count:
            tensor = torch.zeros(self.shape, dtype=torch.float32, device=self.device)
        buffer.tensor = tensor.contiguous()  # Another blob's shape: only row-major can be viewed.
        return buffer.tensor.view(self.shape)

    def _write(self, buffer: Buffer, tensor: Tensor) -> None:
        if tensor.shape != self.shape:
            tensor = tensor.reshape(self.shape)
        buffer.tensor = tensor.clone() if buffer.copies else tensor


def to_array(tensor: Tensor) -> Floats:
    """The values as a NumPy array, which may share the tensor's memory."""
    return tensor.cpu().numpy()


def copy_into(tensor: Tensor, values: Floats) -> None:
    """Overwrite a tensor with as many values, keeping its strides. They may be read-only."""
    if tensor.device.type == "cpu":
        tensor.numpy()[...] = values.reshape(tensor.shape)
    else:
        tensor.copy_(torch.from_numpy(np.array(values).reshape(tensor.shape)))


def mean_magnitude(tensor: Tensor) -> float:
    """The figure behind `debug_info` and the patch lines."""
    return float(tensor.abs().mean())


def joint_l2_norm(tensors: Sequence[Tensor]) -> float:
    """The length of all the tensors' values, taken as one vector."""
    if not tensors:
        return 0
    return float(torch.stack([tensor.square().sum() for tensor in tensors]).sum().sqrt())
