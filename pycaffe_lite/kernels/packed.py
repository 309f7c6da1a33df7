"""A 2-D convolution for inference: its weights stay in oneDNN's layout, and ReLU is part of it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from pycaffe_lite.formats.blobs import Shape

# Multiplications in a pass. Below this, oneDNN's call takes longer than the plain method's work.
_LEAST_WORK = 2**19
# oneDNN compiles a kernel for each shape, in about the time of 2^25 multiplications, and keeps it.
# So a size that varies is rounded up to one of a few: below each work, it keeps so many bits.
_BITS = ((2**25, 3), (2**29, 4))


class Window(NamedTuple):
    pad: Shape
    stride: Shape
    dilation: Shape
    groups: int


def is_available() -> bool:
    return bool(torch.backends.mkldnn.is_available())


def padded_shape(shape: Shape, usual: Shape, work: int) -> Shape:
    """Each size that is not the usual one is rounded up."""
    bits = next((bits for most, bits in _BITS if work < most), 64)
    steps = (1 << max(size.bit_length() - bits, 0) for size in shape)
    sizes = zip(shape, usual, steps, strict=True)
    return tuple(size if size == own else -(-size // step) * step for size, own, step in sizes)


class PackedConvolution:
    """Its result depends on the weights, the input and `usual`, and never on earlier calls."""

    def __init__(
        self, weights: Callable[[], tuple[Tensor, Tensor | None]], window: Window, usual: Shape
    ) -> None:
        """`weights` gives the filters and the bias. `usual` is the input's declared shape."""
        self._weights, self._window, self._usual = weights, window, usual
        self._dense: tuple[Tensor, Tensor | None] | None = None
        self._packed: tuple[Tensor, Tensor | None] | None = None
        self._packed_for: Shape = ()
        self._last: Shape = ()

    def bound(self, bottom: Shape, top: Shape, taps: int) -> Callable[[Tensor, float], Tensor]:
        """For these shapes: from x, and the slope below 0 that is to follow, to the result."""
        (pad, stride, dilation, groups), work = self._window, math.prod(top) * taps
        if work < _LEAST_WORK and groups == 1:
            dense = self._dense = self._dense or self._weights()

            def plain(x: Tensor, slope: float) -> Tensor:
                y = torch.conv2d(x, *dense, stride, pad, dilation)
                return y if slope == 1 else torch.nn.functional.leaky_relu_(y, slope)

            return plain
        shape = padded_shape(bottom, self._usual, work)
        packed, convolve = self._pack(shape), torch.ops.mkldnn._convolution_pointwise.default

        def fused(x: Tensor, slope: float) -> Tensor:
            kind = "none" if slope == 1 else "leaky_relu" if slope else "relu"
            more = [slope] if kind == "leaky_relu" else []
            y: Tensor = convolve(x, *packed, pad, stride, dilation, groups, kind, more, "")
            return y

        def padding(x: Tensor, slope: float) -> Tensor:
            larger = torch.empty(shape, dtype=x.dtype, memory_format=torch.channels_last).zero_()
            larger.as_strided(bottom, larger.stride()).copy_(x)
            y = fused(larger, slope)
            return y.as_strided(top, y.stride())

        return fused if shape == bottom else padding

    def _pack(self, shape: Shape) -> tuple[Tensor, Tensor | None]:
        """A layout that was made for another shape only costs time, so it stays for a while."""
        if self._packed is None or self._last == shape != self._packed_for:
            weights, bias = self._weights()
            packed = torch.ops.mkldnn._reorder_convolution_weight(weights, *self._window, shape)
            self._packed, self._packed_for = (packed, bias), shape
        self._last = shape
        return self._packed
