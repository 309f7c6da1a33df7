"""Where Caffe's pooling windows lie, and whether PyTorch's lie there too."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor


class Windows(NamedTuple):
    """The pooling windows along one axis of `size` elements."""

    size: int
    kernel: int
    stride: int
    pad: int
    number: int

    @classmethod
    def along(
        cls, size: int, kernel: int, stride: int, pad: int, *, ceil: bool, any_pad: bool
    ) -> Windows:
        """`any_pad`: if either axis is padded, both drop a last window outside the data."""
        room = size + 2 * pad - kernel
        # Traced for ONNX, a quotient below 0 would be rounded towards 0.
        number = (room + stride - 1 if ceil else room) // stride + 1
        if any_pad and (number - 1) * stride >= size + pad:
            number -= 1
        return cls(size, kernel, stride, pad, number)

    @property
    def last_is_outside(self) -> bool:
        return (self.number - 1) * self.stride >= self.size + self.pad

    @property
    def torch_agrees(self) -> bool:
        """Torch pads by half a kernel at most, and always drops a window outside the data."""
        return 2 * self.pad <= self.kernel and not self.last_is_outside

    @property
    def margins(self) -> tuple[int, int]:
        """The padding before and after the data that makes the windows fit exactly."""
        return self.pad, (self.number - 1) * self.stride + self.kernel - self.size - self.pad

    def divisors(self, device: torch.device) -> Tensor:
        """AVE divides by the window, clipped to the padded extent."""
        starts = torch.arange(self.number, device=device) * self.stride - self.pad
        return (starts + self.kernel).clamp(max=self.size + self.pad) - starts
