"""The layers called BN, waifu2x's crop, and TSN's Gather."""

from __future__ import annotations

import numpy as np

from pycaffe_lite.export.onnx.converters.normalization import moments
from pycaffe_lite.export.onnx.graph import Graph, converts
from pycaffe_lite.layer_types.forks import bn, cropping, exchange


@converts(bn.BN)
def batch_norm(g: Graph, layer: bn.BN, x: str) -> list[str]:
    rank, count = len(g.top[0]), layer.params[0].count
    x = g.unsqueeze(x, range(len(g.bottom[0]), rank))
    if layer.use_stored:
        factor, shift = layer.stored_affine()
        # Runtimes merge this operator into a convolution before it. The divisor comes to 1.
        roles = {"scale": factor, "shift": shift, "mean": np.zeros(count)}
        constants = [g.constant(values, role) for role, values in roles.items()]
        y = g.op("BatchNormalization", x, *constants, np.full(count, 0.5), epsilon=0.5)
        return [y, *(g.op("Identity", np.zeros((1, count, 1, 1))) for _ in g.top[1:])]
    layer.warn(
        "it uses the statistics of each batch, as in SegNet. For fixed ones, run SegNet's "
        "compute_bn_statistics.py, which writes a net with `bn_mode: INFERENCE`."
    )
    centred, variance = moments(g, x, [0, 2, 3])
    weight, bias = (g.param(layer, index) for index in range(2))
    factors = g.op("Div", weight, g.op("Sqrt", g.op("Add", variance, layer.eps)))
    y = g.op("Add", g.op("Mul", centred, factors), bias)
    return [y, g.op("ReduceMean", x, axes=[0, 2, 3]), variance] if g.top[1:] else [y]


@converts(exchange.Gather)
def gather(g: Graph, layer: exchange.Gather, *bottoms: str) -> list[str]:
    return list(bottoms)


@converts(cropping.CropCenter)
def crop_center(g: Graph, layer: cropping.CropCenter, x: str) -> str:
    axes = [axis for axis, margin in enumerate(layer.margins) if margin]
    margins = [layer.margins[axis] for axis in axes]
    return g.op("Slice", x, margins, [-margin for margin in margins], axes) if axes else x
