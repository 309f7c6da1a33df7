"""Layers that move, repeat or pick elements."""

from __future__ import annotations

import itertools

import numpy as np

from pycaffe_lite.core.layer import Layer
from pycaffe_lite.export.axes import Varying
from pycaffe_lite.export.onnx.graph import BOOL, END, FLOAT, INT64, REST, Graph, converts, varies
from pycaffe_lite.export.plan import Overwritten
from pycaffe_lite.layer_types import branching, reshaping
from pycaffe_lite.layer_types.forks import metric_learning, mobile, resizing, ssd


@converts(reshaping.Reshape, reshaping.Flatten, Overwritten)
def reshape(g: Graph, layer: Layer, x: str, *_: str) -> str:
    return g.reshape(x, g.top[0])


@converts(branching.Concat)
def concat(g: Graph, layer: branching.Concat, *bottoms: str) -> str:
    return g.op("Concat", *bottoms, axis=layer.axis)


@converts(branching.Slice)
def slice_(g: Graph, layer: branching.Slice, x: str) -> list[str]:
    points = layer.definition.slice_param.slice_point
    if not points:
        return g.ops("Split", len(g.top), x, axis=layer.axis)
    return [g.slice(x, layer.axis, a, b) for a, b in itertools.pairwise([0, *points, END])]


@converts(reshaping.Crop)
def crop(g: Graph, layer: reshaping.Crop, x: str, model: str) -> str:
    starts = [part.start for part in layer.part if part.start is not None]
    axes = list(range(len(layer.part)))[-len(starts) :]
    return g.op("Slice", x, starts, g.op("Add", starts, g.shape(g.top[0][axes[0] :])), axes)


@converts(reshaping.Tile)
def tile(g: Graph, layer: reshaping.Tile, x: str) -> str:
    return g.op("Tile", x, layer.repeats)


@converts(ssd.Permute)
def permute(g: Graph, layer: ssd.Permute, x: str) -> str:
    return g.op("Transpose", x, perm=layer.order)


@converts(metric_learning.Flip)
def flip(g: Graph, layer: metric_learning.Flip, x: str) -> str:
    return g.flip(x, layer.axes) if layer.axes else x


@converts(mobile.ShuffleChannel)
def shuffle_channel(g: Graph, layer: Layer, x: str) -> str:
    dims, groups = g.bottom[0], layer.definition.shuffle_channel_param.group
    each = dims[1] // groups if isinstance(dims[1], int) else REST
    runs = g.reshape(x, [dims[0], groups, each, *dims[2:]])
    return g.reshape(g.op("Transpose", runs, perm=[0, 2, 1, *range(3, len(dims) + 1)]), dims)


@converts(reshaping.BatchReindex)
def batch_reindex(g: Graph, layer: Layer, x: str, indices: str) -> str:
    return g.op("Gather", x, g.cast(indices, INT64))


@converts(reshaping.Filter)
def filter_(g: Graph, layer: Layer, *bottoms: str) -> list[str]:
    chosen = g.cast(g.op("Reshape", bottoms[-1], [-1]), BOOL)
    return [g.op("Compress", x, chosen, axis=0) for x in bottoms[:-1]]


@converts(resizing.Interp)
def interp(g: Graph, layer: resizing.Interp, x: str, *_: str) -> str:
    options = layer.definition.interp_param
    if options.pad_beg or options.pad_end:
        x = g.op("Slice", x, [-options.pad_beg] * 2, [options.pad_end or END] * 2, [2, 3])
    if varies(g.top[0][2:]) and any(map(options.HasField, ("shrink_factor", "zoom_factor"))):
        gaps = g.op("Sub", g.slice(g.op("Shape", x), 0, 2), [1])
        gaps = g.op("Mul", g.op("Div", gaps, [options.shrink_factor]), [options.zoom_factor])
        sizes = g.join(g.shape(g.top[0][:2]), g.op("Add", gaps, [1]))
    else:
        sizes = g.shape(g.top[0])
    rule = {"coordinate_transformation_mode": "align_corners"}
    return g.op("Resize", x, "", "", sizes, mode="linear", **rule)


def _whole_factor(factor: int, more: int, size: int | Varying) -> int:
    """By which a size grows to `factor size + more`; 0 if there is none."""
    if isinstance(size, int) and not more % size:
        return factor + more // size
    return 0 if more else factor


@converts(resizing.Upsample)
def upsample(g: Graph, layer: resizing.Upsample, x: str, mask: str = "") -> str:
    rules = layer.size_rules()

    def new_size(axis: int) -> str:
        factor, more = rules[axis - 2]
        if isinstance(size := g.top[0][axis], int):
            return g.constant([size])
        return g.op("Add", g.op("Mul", g.size(x, axis), [factor]), [more])

    if mask:
        maps, sizes = g.shape(g.top[0][:2]), [new_size(2), new_size(3)]
        places = g.op("Expand", 0.0, g.join(maps, g.op("Mul", *sizes)))
        values, indices = (g.op("Reshape", each, [0, 0, -1]) for each in (x, g.cast(mask, INT64)))
        y = g.op("ScatterElements", places, indices, values, axis=2)
        return g.op("Reshape", y, g.join(maps, *sizes))
    scales = [
        _whole_factor(factor, more, old)
        for (factor, more), old in zip(rules, g.bottom[0][2:], strict=True)
    ]
    if all(scales):
        rule = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return g.op("Resize", x, "", np.array([1.0, 1, *scales]), mode="nearest", **rule)
    y = x
    for axis in (2, 3):
        new = g.cast(g.op("Squeeze", new_size(axis), [0]), FLOAT)
        picked = g.op("Mul", g.op("Range", 0, new, 1), g.op("Div", g.count(x, axis, FLOAT), new))
        y = g.op("Gather", y, g.cast(g.op("Floor", picked), INT64), axis=axis)
    return y
