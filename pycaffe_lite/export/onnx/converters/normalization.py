"""Layers that divide by a statistic of their input, and those that sum or rank."""

from __future__ import annotations

import numpy as np

from pycaffe_lite.core.layer import Layer
from pycaffe_lite.export.onnx.graph import FLOAT, Graph, converts
from pycaffe_lite.layer_types import activations, normalization, reductions
from pycaffe_lite.layer_types.forks import normalize


def _four_axes(g: Graph, x: str) -> str:
    return g.unsqueeze(x, range(len(g.bottom[0]), 4))


@converts(activations.Softmax)
def softmax(g: Graph, layer: Layer, x: str) -> str:
    return g.op("Softmax", x, axis=layer.definition.softmax_param.axis)


@converts(normalization.BatchNorm)
def batch_norm(g: Graph, layer: normalization.BatchNorm, x: str) -> str:
    if not layer.use_stored:
        centred, variance = moments(g, x, [0, *range(2, len(g.bottom[0]))])
        return g.op("Div", centred, g.op("Sqrt", g.op("Add", variance, layer.eps)))
    mean, stored = layer.stored_statistics()
    roles = {"scale": np.ones_like(mean), "shift": np.zeros_like(mean), "mean": mean, "var": stored}
    constants = [g.constant(values, role) for role, values in roles.items()]
    return g.op("BatchNormalization", x, *constants, epsilon=layer.eps)


def _centred(g: Graph, x: str, axes: list[int]) -> str:
    return g.op("Sub", x, g.op("ReduceMean", x, axes=axes))


def moments(g: Graph, x: str, axes: list[int]) -> tuple[str, str]:
    centred = _centred(g, x, axes)
    return centred, g.op("ReduceMean", g.op("Mul", centred, centred), axes=axes)


@converts(normalization.MVN)
def mvn(g: Graph, layer: normalization.MVN, x: str) -> str:
    if not layer.divides:
        return _centred(g, _four_axes(g, x), list(layer.axes))
    centred, variance = moments(g, _four_axes(g, x), list(layer.axes))
    spread = g.op("Add", g.op("Sqrt", variance), layer.definition.mvn_param.eps)
    return g.op("Div", centred, spread)


@converts(normalization.LRN)
def lrn(g: Graph, layer: normalization.LRN, x: str) -> str:
    options = layer.definition.lrn_param
    size, alpha, beta = options.local_size, options.alpha, options.beta
    if layer.across and alpha > 0 and beta > 0:  # Runtimes take no others.
        return g.op("LRN", x, size=size, alpha=alpha, beta=beta, bias=options.k)
    squares, kernel = g.op("Mul", x, x), [size, 1, 1] if layer.across else [1, size, size]
    squares, pads = g.unsqueeze(squares, [1]), [side // 2 for side in kernel] * 2
    means = g.op("AveragePool", squares, kernel_shape=kernel, pads=pads, count_include_pad=1)
    base = g.affine(g.op("Squeeze", means, [1]), alpha, options.k if layer.across else 1)
    return g.op("Mul", x, g.op("Pow", base, -beta))


@converts(normalize.Normalize)
def windows_normalize(g: Graph, layer: normalize.Normalize, x: str) -> list[str]:
    x = _four_axes(g, x)
    total = g.op("Add", g.op("ReduceL1" if layer.l1 else "ReduceSumSquare", x, axes=[1]), 1e-6)
    length = total if layer.l1 else g.op("Sqrt", total)
    return [g.op("Div", x, length), length]


@converts(normalize.ScaledNormalize)
def ssd_normalize(g: Graph, layer: normalize.ScaledNormalize, x: str) -> str:
    rank = len(g.bottom[0])
    axes = list(range(1, rank)) if layer.options.across_spatial else [1]
    squares = g.op("ReduceSumSquare", x, axes=axes)
    unit = g.op("Div", x, g.op("Sqrt", g.op("Add", squares, layer.options.eps)))
    return g.op("Mul", unit, g.param(layer, 0, [-1] + [1] * (rank - 2)))


@converts(reductions.Reduction)
def reduction(g: Graph, layer: reductions.Reduction, x: str) -> str:
    options, rank = layer.definition.reduction_param, len(g.bottom[0])
    axes = list(range(options.axis % rank, rank))
    if layer.operation == "SUM":
        return g.affine(g.op("ReduceSum", x, axes, keepdims=0), options.coeff)
    operator = {"ASUM": "ReduceL1", "SUMSQ": "ReduceSumSquare", "MEAN": "ReduceMean"}
    return g.affine(g.op(operator[layer.operation], x, axes=axes, keepdims=0), options.coeff)


@converts(reductions.ArgMax)
def arg_max(g: Graph, layer: Layer, x: str) -> str:
    options = layer.definition.argmax_param
    along, dims = options.HasField("axis"), g.bottom[0]
    x, axis = (x, options.axis % len(dims)) if along else (g.op("Flatten", x), 1)
    if options.top_k == 1 and not options.out_max_val:
        found = g.cast(g.op("ArgMax", x, axis=axis, select_last_index=1), FLOAT)
        return found if along else g.reshape(found, g.top[0])
    # TopK puts the first of equal values first, so search from the far end.
    values, order = g.ops("TopK", 2, g.flip(x, [axis]), [options.top_k], axis=axis)
    if along and options.out_max_val:
        return values
    last = g.op("Sub", g.size(x, axis), [1])
    found = g.cast(g.op("Sub", last, order), FLOAT)
    if options.out_max_val:
        found = g.op("Concat", found, values, axis=1)
    return found if along else g.reshape(found, g.top[0])
