"""Memory that stays in one place, for the NumPy arrays through which a script sees a buffer."""

from __future__ import annotations

import weakref

import torch
from torch import Tensor

from pycaffe_lite.formats.blobs import Floats


class _Block:
    """Row-major memory on the host, which knows whether an array still points into it."""

    def __init__(self, memory: Tensor) -> None:
        self.memory = memory
        self._lent: weakref.ref[Floats] | None = None

    @property
    def held(self) -> bool:
        return self._lent is not None and self._lent() is not None

    def array(self) -> Floats:
        """Every view of this array keeps it alive, as its `base`."""
        array = self._lent() if self._lent else None
        if array is None:
            array = self.memory.numpy()
            self._lent = weakref.ref(array)
        return array


class Mirror:
    """The values go back and forth: `show` gives them to the script, and `take` to the engine.

    There is one block, unless two buffers with arrays of their own have become one. The first block
    of a parameter can be the tensor's own memory, since nothing keeps a parameter's old values.
    """

    def __init__(self, tensor: Tensor, of_parameter: bool) -> None:
        self._of_parameter = of_parameter
        usable = of_parameter and tensor.is_cpu and tensor.is_contiguous()
        memory = tensor if usable else tensor.clone(memory_format=torch.contiguous_format).cpu()
        self._blocks = [_Block(memory.view(-1))]
        self._shown: Tensor | None = None  # With several blocks: what all of them were given.
        self.askers: set[int] = set()  # the `id` of each blob through which arrays were asked for
        self._lead_as(tensor)

    @property
    def held(self) -> bool:
        return any(block.held for block in self._blocks)

    def array(self) -> Floats:
        """Flat, and perhaps longer than `count`."""
        return self._blocks[0].array()

    def zeros(self) -> Tensor:
        return self._empty().zero_()

    def keep_blocks_for(self, count: int) -> bool:
        """Let go of those that no array uses, or that are too small. Says whether one is left."""
        self._blocks = [x for x in self._blocks if x.held and len(x.memory) >= count]
        return bool(self._blocks)

    def absorb(self, other: Mirror) -> None:
        self._blocks += other._blocks

    def show(self, tensor: Tensor) -> None:
        self._lead_as(tensor)
        for block in self._blocks:
            if block.memory.data_ptr() != tensor.data_ptr():
                block.memory[: self.count].view(self._shape).copy_(tensor)
        self._shown = self._blocks[0].memory[: self.count].clone() if self._blocks[1:] else None

    def _lead_as(self, tensor: Tensor) -> None:
        if not (tensor.is_contiguous() or tensor.is_contiguous(memory_format=torch.channels_last)):
            tensor = tensor.contiguous()
        self._shape, self._strides, self._device = tensor.shape, tensor.stride(), tensor.device
        self._row_major, self.count = tensor.is_contiguous(), tensor.numel()
        self.leads = True  # The values are here, and the buffer has no tensor.

    def take(self) -> Tensor:
        """In the layout that was shown, so that looking at a blob changes no kernel or result."""
        memory = self._blocks[0].memory
        if self._shown is not None:
            for other in (block.memory[: self.count] for block in self._blocks[1:]):
                written = other.view(torch.int32) != self._shown.view(torch.int32)
                memory[: self.count][written] = other[written]
        may_share = self._of_parameter or not self._blocks[0].held
        if may_share and self._row_major and self._device.type == "cpu":
            return memory.as_strided(self._shape, self._strides)
        return self._empty().copy_(memory[: self.count].view(self._shape))

    def _empty(self) -> Tensor:
        return torch.empty_strided(
            self._shape, self._strides, dtype=torch.float32, device=self._device
        )
