"""The pooling of C3D and video-caffe. Their convolutions are Caffe's."""

from __future__ import annotations

import math

import torch

from pycaffe_lite.core.blob import to_array
from pycaffe_lite.export.onnx.graph import Graph, converts, fixed
from pycaffe_lite.layer_types.forks.c3d import ClipPooling


@converts(ClipPooling)
def pool_clips(g: Graph, layer: ClipPooling, x: str) -> str:
    fixed(g.bottom[0][2:])
    kernel = [axis.kernel for axis in layer.axes]
    geometry = {
        "kernel_shape": kernel,
        "strides": [axis.stride for axis in layer.axes],
        "pads": [max(axis.margins[side], 0) for side in (0, 1) for axis in layer.axes],
    }
    if layer.is_max:
        return g.op("MaxPool", x, **geometry)
    y = g.op("AveragePool", x, count_include_pad=1, **geometry)
    shares = to_array(layer.divisors(torch.device("cpu"))) / math.prod(kernel)
    return y if (shares == 1).all() else g.op("Div", y, shares)
