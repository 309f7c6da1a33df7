"""A 2-D convolution for inference: its weights stay in oneDNN's layout."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from pycaffe_lite.formats.blobs import Shape

# With fewer multiplications and windows, oneDNN's call takes longer than the plain method's work.
_LEAST_WORK, _LEAST_WINDOWS = 2**20, 600
# oneDNN compiles a kernel for each shape, in about the time of 2^25 multiplications, and keeps it.
# So a size that varies is rounded up to one of a few: below each work, it keeps so many bits.
_BITS = ((2**22, 2), (2**26, 3), (2**29, 4))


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


def _by_pixel(x: Tensor, filters: Tensor, bias: Tensor | None) -> Tensor:
    return functional.linear(x.permute(0, 2, 3, 1), filters.flatten(1), bias).permute(0, 3, 1, 2)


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

    def bound(self, bottom: Shape, top: Shape, taps: int) -> Callable[[Tensor], Tensor]:
        """The convolution for these shapes. Each result has `taps` terms."""
        (pad, stride, dilation, groups), work = self._window, math.prod(top) * taps
        is_product = taps == bottom[1] and stride == (1, 1) and not any(pad)
        if is_product and groups == 1 and work < _LEAST_WORK:
            return self.through(_by_pixel)
        if work < _LEAST_WORK and math.prod(top) < _LEAST_WINDOWS * top[1] and groups == 1:
            return self.through(lambda x, w, b: torch.conv2d(x, w, b, stride, pad, dilation))
        shape = padded_shape(bottom, self._usual, work)
        packed, convolve = (
            self._arranged_for(shape),
            torch.ops.mkldnn._convolution_pointwise.default,
        )

        def exact(x: Tensor) -> Tensor:
            y: Tensor = convolve(x, *packed, pad, stride, dilation, groups, "none", [], "")
            return y

        def padding(x: Tensor) -> Tensor:
            larger = torch.empty(shape, dtype=x.dtype, memory_format=torch.channels_last).zero_()
            larger.as_strided(bottom, larger.stride()).copy_(x)
            y = exact(larger)
            return y.as_strided(top, y.stride())

        return exact if shape == bottom else padding

    def through(self, method: Callable[..., Tensor]) -> Callable[[Tensor], Tensor]:
        """As `bound`, by another method, which takes x and the weights."""
        weights = self._plain()
        return lambda x: method(x, *weights)

    def _plain(self) -> tuple[Tensor, Tensor | None]:
        self._dense = self._dense or self._weights()
        return self._dense

    def _arranged_for(self, shape: Shape) -> tuple[Tensor, Tensor | None]:
        """Packed, once a shape comes twice. From the layout of another, oneDNN can take ages."""
        if self._packed is None or self._last == shape != self._packed_for:
            weights, bias = self._dense or self._weights()
            packed = torch.ops.mkldnn._reorder_convolution_weight(weights, *self._window, shape)
            self._packed, self._packed_for = (packed, bias), shape
        self._last = shape
        return self._packed if shape == self._packed_for else self._plain()
