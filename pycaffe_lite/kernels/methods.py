"""Choose how each pass of a 2-D convolution is done, from its shapes and the kind of CPU."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import torch
from torch import Tensor

from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.kernels import columns, products, spectral
from pycaffe_lite.kernels.winograd import Axis, Winograd

_LEAST_WORK = 2**24  # multiplications in a pass. Below this, oneDNN's one call is as fast.

# Costs, in units of one multiplication in oneDNN's direct forward pass: that of one in a batch of
# small matrix products, and that of making or using up one transformed value. Elsewhere
# `embedding_bag` has no fast kernel.
_COSTS = {"AVX512": (1.4, 90), "AVX2": (1.25, 55)}
_DIRECT_BACKWARD = 2.5
_MOST_POINT_VALUES = 2**21
_TILES_FOR_ONEDNN = 320
_LEAST_CHANNELS, _LEAST_CHANNELS_ON_AMD = 16, 48


class Geometry(NamedTuple):
    """Of a convolution without dilation."""

    bottom: Shape
    top: Shape
    kernel: Shape
    stride: Shape
    pad: Shape
    groups: int

    @property
    def pairs(self) -> int:
        """Of an input and an output channel that meet."""
        return self.bottom[1] * self.top[1] // self.groups

    @property
    def work(self) -> int:
        return self.pairs * math.prod((self.top[0], *self.top[2:], *self.kernel))


class Methods:
    """Takes and gives tensors with channels last."""

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = g = geometry
        large, weights = g.work >= _LEAST_WORK, (g.top[1], g.bottom[1], *g.kernel)
        # Two methods are plain products, so they need an MKL that is as fast as oneDNN.
        whole = g.groups == 1 and not products.prefers_onednn()
        self.spectral = whole and g.stride == (1, 1) and spectral.pays_off(g.bottom, weights, g.pad)
        self.tiled_forward = _best_tiling(g, backward=False) if large else None
        self.tiled_backward = _best_tiling(g, backward=True) if large else None
        # Windows are copied in runs of one row, and the copy must be small beside the product.
        self.by_columns = large and whole and g.kernel[1] * g.bottom[1] >= 32 and g.top[1] >= 64
        self.pointwise = self.by_columns and g.kernel == (1, 1) and not any(g.pad)

    def forward(self, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        g = self._geometry

        def direct(images: Tensor) -> Tensor:
            return torch.conv2d(images, weights, bias, g.stride, g.pad, 1, g.groups)

        if self.tiled_forward is None:
            return direct(x)
        flat = _images_with_flat_areas(x)
        if len(flat) > len(x) / 4:
            return direct(x)
        y = self.tiled_forward.forward(x, weights, bias)
        for index in flat:
            y[index : index + 1] = direct(x[index : index + 1])
        return y

    def gradients(
        self, x: Tensor, weights: Tensor, dy: Tensor, for_x: bool, for_weights: bool
    ) -> tuple[Tensor | None, Tensor | None]:
        g = self._geometry
        if self.spectral and for_x and for_weights:
            return spectral.gradients(x, weights, dy, g.pad)
        if self.tiled_backward is not None:
            return self.tiled_backward.gradients(x, weights, dy, for_x, for_weights)
        left = [for_x and not self.pointwise, for_weights and not self.by_columns, False]
        dx = dw = None
        if any(left):
            dx, dw, _ = torch.ops.aten.convolution_backward(
                dy, x, weights, None, g.stride, g.pad, (1, 1), False, (0, 0), g.groups, left
            )
        if for_weights and self.by_columns:
            dw = columns.filter_gradient(x, dy, g.kernel, g.stride, g.pad)
        if for_x and self.pointwise:
            dx = columns.pointwise_input_gradient(x, weights, dy, g.stride)
        return dx, dw


def _images_with_flat_areas(x: Tensor) -> list[int]:
    """Those with three equal pixels in a line, judged by their sums.

    There Caffe gets exactly equal outputs, or exact zeros, which decide where MAX pooling and ReLU
    send the gradient. Winograd's rounding depends on the place in the tile.
    """
    sums = x.sum(1)
    across, down = sums[:, :, 1:] == sums[:, :, :-1], sums[:, 1:] == sums[:, :-1]
    lines = (across[:, :, 1:] & across[:, :, :-1], down[:, 1:] & down[:, :-1])
    flat = lines[0].flatten(1).any(1) | lines[1].flatten(1).any(1)
    return flat.nonzero().flatten().tolist()


def _best_tiling(g: Geometry, backward: bool) -> Winograd | None:
    """None where the direct way is about as fast."""
    costs = _COSTS.get(torch.backends.cpu.get_cpu_capability())
    channels, outputs = g.bottom[1], g.top[1]
    least = _LEAST_CHANNELS_ON_AMD if products.prefers_onednn() else _LEAST_CHANNELS
    if costs is None or g.stride != (1, 1) or min(channels, outputs) < least * g.groups:
        return None
    product, value = costs

    def cost(axes: tuple[Axis, ...]) -> float:
        points = math.prod(axis.points for axis in axes)
        spread = points * g.bottom[0] * math.prod(axis.tiles for axis in axes)
        once = product * spread * g.pairs + value * (spread * channels + points * g.pairs)
        return (1 + backward) * once + value * spread * outputs

    sides = map(_tilings, g.bottom[2:], g.pad, g.top[2:], g.kernel)
    best = min(itertools.product(*sides), key=cost, default=None)
    if best is None or 1.1 * cost(best) > g.work * (_DIRECT_BACKWARD if backward else 1):
        return None
    # A piece should stay in the caches of the threads, but each reads all the filters again.
    rows, across = best
    most = _MOST_POINT_VALUES // (rows.points * across.points * max(channels, outputs))
    tiles = min(g.pairs // (channels + outputs) * 3, most)
    if products.prefers_onednn():  # It also rearranges them each time.
        tiles = _TILES_FOR_ONEDNN
    tiles *= max(torch.get_num_threads() // 2, 1)
    return Winograd(rows, across, g.groups, max(-(-tiles // across.tiles), 1))


def _tilings(size: int, pad: int, outputs: int, taps: int) -> list[Axis]:
    if pad >= taps or size < taps:  # Some gradients must then be exactly zero.
        return []
    # More points round worse. With seven, a result is off by about 4e-6 of its size.
    tiles = range(2, (8 if taps < 5 else 9) - taps + 1) if taps > 1 else (1,)
    return [Axis(size, pad, outputs, taps, tile) for tile in tiles]
