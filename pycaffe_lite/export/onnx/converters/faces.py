"""The layers of the forks for faces."""

from __future__ import annotations

import math

import numpy as np

from pycaffe_lite.export.onnx.converters.detection import extent, grid
from pycaffe_lite.export.onnx.converters.normalization import batch_norm
from pycaffe_lite.export.onnx.graph import Graph, converts
from pycaffe_lite.layer_types.forks import landmarks, windows_options


@converts(landmarks.Hotspot)
def hotspot(g: Graph, layer: landmarks.Hotspot, points: str, *_: str) -> str:
    canvas = g.op("Expand", 0.0, g.shape([1, 1, *g.top[0][2:]]))
    points = g.op(
        "Div", g.op("Reshape", points, [0, -1, 1, 2]), np.array(layer.extent[::-1], np.float32)
    )
    centres = g.op("Mul", g.affine(points, 1, layer.origin), extent(g, canvas))
    gaps = g.op("Sub", centres, g.op("Reshape", grid(g, canvas), [-1, 2]))
    squares = g.reshape(g.op("ReduceSumSquare", gaps, axes=[3], keepdims=0), g.top[0])
    heat = g.affine(g.op("Exp", g.affine(squares, -layer.sharpness)), layer.sharpness / math.pi)
    return g.op("Where", g.op("Greater", heat, landmarks.LEAST_HEAT), heat, 0)


@converts(windows_options.PartialBatchNorm)
def partial_batch_norm(g: Graph, layer: windows_options.PartialBatchNorm, x: str) -> str:
    if layer.use_stored:
        return batch_norm(g, layer, x)
    axes = [0, *range(2, len(g.bottom[0]))]
    x = g.op("Sub", x, g.op("ReduceMean", x, axes=axes)) if layer.centres else x
    if not layer.divides:
        return x
    variance = g.op("ReduceMean", g.op("Mul", x, x), axes=axes)
    return g.op("Div", x, g.op("Sqrt", g.op("Add", variance, layer.eps)))
