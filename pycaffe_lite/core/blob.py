"""Caffe's blob: a shape, and a buffer each for data and diff.

A pass never writes into a tensor that a blob holds. It puts a new tensor into the buffer. So a
layer can hand on a tensor, or keep one for its backward pass, without a copy; and blobs that share
a buffer still see each other's changes, as they do in Caffe. Only parameters change in place,
and a tensor that one layer has made and none has yet read: see `give_data` and `take_data`.

Scripts expect Caffe's fixed memory all the same. `Blob.array` is the one way in which they get at
values. It gives the buffer a mirror, which lasts for as long as the script holds an array of it.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from pycaffe_lite.core.mirror import Mirror
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats import blobs
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.kernels.pieces import rows_of


class Buffer:
    """The values behind a blob's data or diff. Several blobs may share one buffer.

    It is in one of four states, which docs/architecture.md follows through a training step:

    - blank: it holds nothing, and reads as zeros. A new buffer is blank, and so is a released one.
    - stored: it holds a tensor, of any strides.
    - deferred: it holds a function that computes the tensor on the first read.
    - mirrored: the values are in the memory of a script's arrays, until the next read or write.
    """

    __slots__ = ("_copies", "_mirror", "_pending", "_tensor", "_unshared", "seal")

    def __init__(self) -> None:
        self._tensor: Tensor | None = None
        self._pending: Callable[[], Tensor] | None = None
        self._mirror: Mirror | None = None  # It has the values only while it `leads`.
        self._unshared = False  # Nothing else holds the tensor, or has read it.
        self._copies = False
        # While it stays the same object, nothing has had the chance to change the values.
        self.seal: object = None

    @property
    def is_blank(self) -> bool:
        return self._tensor is None and self._pending is None and self._mirror is None

    @property
    def is_lent(self) -> bool:
        return self._mirror is not None

    @property
    def pending(self) -> Callable[[], Tensor] | None:
        """What was given to `defer`, until the buffer is read or written."""
        return self._pending

    def defer(self, compute: Callable[[], Tensor]) -> None:
        """Replace the values by those that `compute` gives, but call it only if they are read."""
        self.hold(None)
        self._pending = compute

    def release(self) -> None:
        """Drop the values, so that their memory is free and the buffer reads as zeros."""
        self.hold(None)

    def hold(self, tensor: Tensor | None) -> None:
        """Store this very tensor, so that a later change to it is a change to the buffer."""
        if self._mirror is not None:
            self._reclaim(values=False)
        self._tensor, self._pending, self._unshared, self.seal = tensor, None, False, None

    def copy_on_write(self) -> None:
        """From now on store copies, because something changes this buffer's tensor in place."""
        self._copies = True

    def write(self, tensor: Tensor, shape: Shape, unshared: bool = False) -> None:
        """`unshared`: nothing else holds the tensor, so its first reader may overwrite it."""
        if tensor.shape != shape:
            tensor = tensor.reshape(shape)
        self.hold(tensor.clone() if self._copies else tensor)
        self._unshared = unshared

    def read(self, shape: Shape, device: torch.device) -> Tensor:
        """The first values, as many as `shape` takes. Those that are missing are zeros."""
        self._unshared, self.seal = False, None
        if self._mirror is not None:
            self._reclaim()
        if self._pending is not None:
            self._tensor, self._pending = self._pending(), None
        tensor = self._tensor
        if tensor is not None and tensor.shape == shape:
            return tensor
        count = math.prod(shape)
        if tensor is None:
            tensor = torch.zeros(shape, dtype=torch.float32, device=device)
        elif tensor.numel() < count:
            tensor = torch.constant_pad_nd(tensor.reshape(-1), (0, count - tensor.numel()))
        self._tensor = tensor.contiguous()  # Another blob's shape: only row-major can be viewed.
        if tensor.numel() > count:
            return self._tensor.view(-1)[:count].view(shape)
        return self._tensor.view(shape)

    def take(self, shape: Shape, device: torch.device) -> tuple[Tensor, bool]:
        """What `read` gives, and whether the caller may write into that tensor."""
        unshared = self._unshared
        return self.read(shape, device), unshared

    def add(self, tensor: Tensor, shape: Shape, device: torch.device) -> None:
        """In place. A buffer without values takes the tensor over instead."""
        if self._mirror is not None:
            self._reclaim()
        if self._tensor is None and self._pending is None:
            self.write(tensor, shape)
        else:
            self.read(shape, device).add_(tensor.reshape(shape))

    def lend(self, blob: Blob, of_parameter: bool) -> Floats:
        """Move the values into the mirror, and give an array of it in the shape of `blob`."""
        mirror, self.seal = self._mirror, None
        if mirror is None or not mirror.leads or mirror.count < blob.count:
            self.read(blob.shape, blob.device)  # It now has a tensor that is large enough.
            self.publish()
            if (mirror := self._mirror) is None:
                assert self._tensor is not None
                mirror = Mirror(self._tensor, of_parameter)
                self._mirror, self._tensor = mirror, None
        mirror.askers.add(id(blob))
        return mirror.array()[: blob.count].reshape(blob.shape)

    def publish(self) -> None:
        """Move the values into the mirror if the script still holds an array; else drop that."""
        mirror = self._mirror
        if mirror is None or mirror.leads:
            return
        if mirror.held:
            if self._pending is not None:
                self._tensor, self._pending = self._pending(), None
            tensor = mirror.zeros() if self._tensor is None else self._tensor
            self._unshared = False
            if mirror.keep_blocks_for(tensor.numel()):
                mirror.show(tensor)
                self._tensor = None
                return
            self._tensor = tensor
        self._mirror = None

    def pass_arrays_to(self, new: Buffer, blob: Blob) -> None:
        """`blob` changes to the buffer `new`. Arrays follow the last blob that they came from."""
        mirror = self._mirror
        if self is new or mirror is None or id(blob) not in mirror.askers:
            return
        mirror.askers.remove(id(blob))
        if mirror.held and not mirror.askers:
            self._tensor, self._mirror = self.read(blob.shape, blob.device).clone(), None
            new.read(blob.shape, blob.device)
            if new._mirror is None:
                new._mirror = mirror
            else:
                new._mirror.absorb(mirror)
            new._mirror.askers.add(id(blob))
            _outdated.buffers.add(new)

    def _reclaim(self, values: bool = True) -> None:
        """Take the values back from the mirror. Without `values`, they are about to be replaced."""
        if self._mirror is None or not self._mirror.leads:
            return
        self._tensor, self._mirror.leads = self._mirror.take() if values else None, False
        if self._mirror.held:
            _outdated.buffers.add(self)
        else:
            self._mirror = None


class _Outdated(threading.local):
    """The buffers that this thread's engine has taken back from their mirrors."""

    def __init__(self) -> None:
        self.buffers: set[Buffer] = set()


_outdated = _Outdated()


def update_arrays() -> None:
    """Bring all arrays that scripts hold up to date. Call it before a script's code runs."""
    while _outdated.buffers:
        _outdated.buffers.pop().publish()


class Blob:
    def __init__(self, device: torch.device, shape: Shape = ()) -> None:
        self.device = device
        self.watched = False  # A script has asked for an array, and may well do so again.
        self._capacity = -1
        self.reshape(shape)

    def reshape(self, shape: Shape) -> None:
        """As in Caffe, the values stay until the blob grows beyond its largest count so far."""
        if fault := blobs.shape_fault(shape):
            raise DefinitionError(f"{fault}.")
        self.shape: Shape = tuple(shape)
        self.count: int = math.prod(shape)
        if self.count > self._capacity:
            self._capacity = self.count
            self.data_buffer, self.diff_buffer = Buffer(), Buffer()

    @property
    def data(self) -> Tensor:
        return self.data_buffer.read(self.shape, self.device)

    @data.setter
    def data(self, tensor: Tensor) -> None:
        self.data_buffer.write(tensor, self.shape)

    @property
    def diff(self) -> Tensor:
        return self.diff_buffer.read(self.shape, self.device)

    @diff.setter
    def diff(self, tensor: Tensor) -> None:
        self.diff_buffer.write(tensor, self.shape)

    def give_data(self, tensor: Tensor) -> None:
        """Store a tensor that nothing else holds."""
        self.data_buffer.write(tensor, self.shape, unshared=True)

    def give_diff(self, tensor: Tensor) -> None:
        self.diff_buffer.write(tensor, self.shape, unshared=True)

    def take_data(self) -> tuple[Tensor, bool]:
        """For a layer that works in place: the data, and whether it may write into that tensor."""
        return self.data_buffer.take(self.shape, self.device)

    def take_diff(self) -> tuple[Tensor, bool]:
        return self.diff_buffer.take(self.shape, self.device)

    def array(self, buffer: Buffer, of_parameter: bool) -> Floats:
        """A row-major view of one of its buffers, for a script to read, write and keep."""
        self.watched = True
        return buffer.lend(self, of_parameter)

    def share_data(self, other: Blob) -> None:
        self.data_buffer.pass_arrays_to(other.data_buffer, self)
        self.data_buffer = other.data_buffer

    def share_diff(self, other: Blob) -> None:
        self.diff_buffer.pass_arrays_to(other.diff_buffer, self)
        self.diff_buffer = other.diff_buffer

    def clear_diff(self) -> None:
        self.diff_buffer.release()

    def add_to_diff(self, gradient: Tensor) -> None:
        """For parameters. The blob takes `gradient` over, so nothing else may hold it."""
        self.diff_buffer.add(gradient, self.shape, self.device)


@contextmanager
def sealed(blobs: Sequence[Blob]) -> Iterator[None]:
    """For a block that only reads these blobs. Each keeps its buffer's `seal`, or gets one.

    A buffer of which a script holds an array gets none, since that may write at any time.
    """
    seals = [blob.data_buffer.seal for blob in blobs]
    for blob in blobs:
        _ = blob.data  # That takes the values back from an array that the script has dropped.
    yield
    for blob, seal in zip(blobs, seals, strict=True):
        blob.data_buffer.seal = None if blob.data_buffer.is_lent else seal or object()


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
    return mean_of(torch.abs, tensor)


def mean_of(function: Callable[..., Tensor], *tensors: Tensor) -> float:
    """Of a function of each element, without room for all its results."""
    if not tensors[0].dim():
        return float(function(*tensors))
    sums = [function(*parts).sum() for parts in rows_of(*tensors)]
    return float(torch.stack(sums).sum() / tensors[0].numel())


def joint_l2_norm(tensors: Sequence[Tensor]) -> float:
    """The length of all the tensors' values, taken as one vector."""
    if not tensors:
        return 0
    return float(torch.stack([tensor.square().sum() for tensor in tensors]).sum().sqrt())
