"""Convolution and pooling. Every padding is written out, so no runtime's rounding rule matters."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pycaffe_lite.export.onnx.graph import FLOAT, REST, Graph, converts, varies
from pycaffe_lite.kernels.pooling_windows import Windows
from pycaffe_lite.layer_types import convolution, pooling

_LOWEST = float(np.finfo(np.float32).min)


def _slide(
    g: Graph, layer: convolution.Windowed, kind: str, x: str, params: Sequence[str], groups: int
) -> str:
    """The axes before `axis` become one batch axis, and there is at least one spatial axis."""
    sample, plain = g.bottom[0][layer.axis :], layer.axis == 1 and layer.kernel
    whole, x = x, x if plain else g.reshape(x, [REST, *sample, *[1] * (not layer.kernel)])
    ends = [pad + over for pad, over in zip(layer.pad, layer.overhang, strict=True)]
    if any(layer.overhang) and varies(sample):
        x, ends = _large_enough(g, layer, x), list(layer.pad)
    geometry = {
        "kernel_shape": layer.kernel,
        "strides": layer.stride,
        "dilations": layer.dilation,
        "pads": [*layer.pad, *ends],
    }
    y = g.op(kind, x, *params, group=groups, **(geometry if layer.kernel else {}))
    if plain:
        return y
    if not varies(sample):
        return g.reshape(y, g.top[0])
    before = [g.size(whole, axis) for axis in range(layer.axis)]
    return g.op("Reshape", y, g.join(*before, g.slice(g.op("Shape", y), 0, 1)))


def _large_enough(g: Graph, layer: convolution.Windowed, x: str) -> str:
    """Zeros at the ends, where the one window hangs over a small input."""
    axes = zip(layer.kernel, layer.dilation, layer.pad, strict=True)
    least = [0, 0, *(dilation * (kernel - 1) + 1 - 2 * pad for kernel, dilation, pad in axes)]
    lacking = g.op("Max", g.op("Sub", least, g.op("Shape", x)), [0])
    return g.op("Pad", x, g.join([0] * len(least), lacking))


@converts(convolution.Convolution)
def convolve(g: Graph, layer: convolution.Convolution, *bottoms: str) -> list[str]:
    params = [g.param(layer, 0, layer.params[0].shape + (1,) * (not layer.kernel))]
    params += [g.param(layer, 1)] if layer.params[1:] else []
    kind = "ConvTranspose" if layer.transposed else "Conv"
    return [_slide(g, layer, kind, x, params, layer.groups) for x in bottoms]


@converts(convolution.Im2col)
def im2col(g: Graph, layer: convolution.Im2col, x: str) -> str:
    """A convolution in which each filter picks one tap of one channel."""
    taps = np.tile(np.eye(math.prod(layer.kernel)), (layer.channels, 1))
    filters = g.constant(taps.reshape(-1, 1, *(layer.kernel or [1])))
    return _slide(g, layer, "Conv", x, [filters], layer.channels)


@converts(pooling.Pooling)
def pool(g: Graph, layer: pooling.Pooling, x: str) -> list[str]:
    if layer.is_max:
        return _maximum(g, layer, x, with_mask=len(g.top) == 2)
    if layer.is_average:
        return [_average(g, layer, x)]
    return [_expectation(g, x, lambda each: _mean_of_windows(g, layer, each))]


def _expectation(g: Graph, x: str, mean: Callable[[str], str]) -> str:
    """What STOCHASTIC gives: the sum of squares over the sum."""
    squares, total = mean(g.op("Mul", x, x)), mean(x)
    return g.op("Where", g.op("Greater", total, 0), g.op("Div", squares, total), 0)


@converts(pooling.SPP)
def pyramid(g: Graph, layer: pooling.SPP, x: str) -> str:
    if varies(g.bottom[0][2:]):
        levels = [_bins(g, level, x, 2**i) for i, (level, _) in enumerate(layer.levels)]
    else:
        levels = [pool(g, level, x)[0] for level, _ in layer.levels]
    if len(levels) == 1:
        return levels[0]
    return g.op("Concat", *(g.op("Flatten", level) for level in levels), axis=1)


def _bins(g: Graph, level: pooling.Pooling, x: str, bins: int) -> str:
    """A pooling's kernel is a constant. So here each bin gets axes of its own, to be reduced."""
    sizes = g.slice(g.op("Shape", x), 0, 2)
    kernel = g.op("Div", g.op("Add", sizes, [bins - 1]), [bins])
    lacking = g.op("Sub", g.op("Mul", kernel, [bins]), sizes)
    after = g.op("Div", lacking, [2])
    pads = g.join([0, 0], g.op("Sub", lacking, after), [0, 0], after)
    x = g.op("Pad", x, pads, _LOWEST if level.is_max else 0)
    x = g.op("Reshape", x, g.join([0, 0, bins], g.slice(kernel, 0, 0, 1), [bins, -1]))

    def reduced(each: str) -> str:
        return g.op("ReduceMax" if level.is_max else "ReduceMean", each, axes=[3, 5], keepdims=0)

    return reduced(x) if level.is_max or level.is_average else _expectation(g, x, reduced)


def geometry_of(g: Graph, axes: Sequence[Windows], ends: Sequence[int]) -> dict[str, Any]:
    """`ends` is the padding after the data that fits any size."""
    if not varies(g.bottom[0][2:]):
        ends = [max(axis.margins[1], 0) for axis in axes]
    return {
        "kernel_shape": [axis.kernel for axis in axes],
        "strides": [axis.stride for axis in axes],
        "pads": [*(axis.pad for axis in axes), *ends],
    }


def without_overhang(g: Graph, x: str, means: str, axes: Sequence[Windows]) -> str:
    """Caffe's divisor counts the stated padding, but not what a last window needs beyond it."""
    for index, axis in enumerate(axes, 2):
        shape = [-1] + [1] * (len(axes) + 1 - index)
        if varies([g.bottom[0][index]]):
            starts = g.affine(g.places(means, index, FLOAT), axis.stride, -2 * axis.pad)
            inside = g.op("Min", g.op("Sub", g.count(x, index, FLOAT), starts), axis.kernel)
            means = g.op("Div", means, g.op("Reshape", g.op("Div", inside, axis.kernel), shape))
        elif axis.margins[1] > axis.pad:
            inside_each = axis.size + 2 * axis.pad - np.arange(axis.number) * axis.stride
            means = g.op("Div", means, np.minimum(inside_each / axis.kernel, 1).reshape(shape))
    return means


def _geometry(g: Graph, layer: pooling.Pooling) -> dict[str, Any]:
    return geometry_of(g, (layer.rows, layer.columns), layer.ends())


def _is_global(g: Graph, layer: pooling.Pooling) -> bool:
    if varies(g.bottom[0][2:]):
        return layer.definition.pooling_param.global_pooling
    axes = (layer.rows, layer.columns)
    return all(axis.kernel == axis.size and not axis.pad and axis.number == 1 for axis in axes)


def _may_lie_outside(geometry: dict[str, Any]) -> bool:
    return bool(np.greater_equal(geometry["pads"][2:], geometry["kernel_shape"]).any())


def _pad_outside(
    g: Graph, layer: pooling.Pooling, x: str, value: float
) -> tuple[str, dict[str, Any]]:
    """Runtimes refuse a window that holds only padding, so that padding is made part of x."""
    if not _may_lie_outside(geometry := _geometry(g, layer)):
        return x, geometry
    top, left, bottom, right = geometry.pop("pads")
    return g.op("Pad", x, [0, 0, top, left, 0, 0, bottom, right], value), geometry


def _maximum(g: Graph, layer: pooling.Pooling, x: str, with_mask: bool) -> list[str]:
    if _is_global(g, layer):
        if not with_mask:
            return [g.op("GlobalMaxPool", x)]
        first = g.op("ArgMax", g.op("Reshape", x, [0, 0, -1, 1]), axis=2)
        return [g.op("GlobalMaxPool", x), g.cast(first, FLOAT)]
    # With indices, OpenCV finds no maximum in a window of nothing but the lowest value.
    padded, geometry = _pad_outside(g, layer, x, _LOWEST * (1 - 2**-24 * with_mask))
    if not with_mask:
        return [g.op("MaxPool", padded, **geometry)]
    y, indices = g.ops("MaxPool", 2, padded, **geometry)
    # ONNX counts through the whole padded batch, and Caffe through one map.
    within = g.op("Mod", indices, g.op("Mul", g.size(padded, 2), g.size(padded, 3)))
    if padded == x:
        return [y, g.cast(within, FLOAT)]
    starts = g.op("Mul", g.unsqueeze(g.places(x, 2), [1]), g.size(x, 3))
    places = g.unsqueeze(g.cast(g.op("Add", starts, g.places(x, 3)), FLOAT), [0, 1])
    return [y, g.op("Gather", g.op("Reshape", _pad_outside(g, layer, places, -1)[0], [-1]), within)]


def _mean_of_windows(g: Graph, layer: pooling.Pooling, x: str) -> str:
    """The sum of each window over the size of the kernel."""
    if _is_global(g, layer):
        return g.op("GlobalAveragePool", x)
    x, geometry = _pad_outside(g, layer, x, 0)
    if "pads" not in geometry:  # Or onnxruntime would merge the padding back into the pooling.
        x = g.op("Max", x, x)
    return g.op("AveragePool", x, count_include_pad=1, **geometry)


def _average(g: Graph, layer: pooling.Pooling, x: str) -> str:
    geometry, axes = _geometry(g, layer), (layer.rows, layer.columns)
    pads, ends = geometry["pads"][:2], geometry["pads"][2:]
    if _is_global(g, layer) or (any(pads) and np.less_equal(ends, pads).all()):
        return _mean_of_windows(g, layer, x)
    if not (any(pads) or _may_lie_outside(geometry)):
        return g.op("AveragePool", x, count_include_pad=0, **geometry)
    return without_overhang(g, x, _mean_of_windows(g, layer, x), axes)
