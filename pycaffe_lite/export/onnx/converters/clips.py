"""The pooling of C3D and video-caffe. Their convolutions are Caffe's."""

from __future__ import annotations

from pycaffe_lite.export.onnx.converters.windows import geometry_of, without_overhang
from pycaffe_lite.export.onnx.graph import Graph, converts
from pycaffe_lite.layer_types.forks.c3d import ClipPooling


@converts(ClipPooling)
def pool_clips(g: Graph, layer: ClipPooling, x: str) -> str:
    if layer.definition.pooling_param.global_pooling and not any(a.pad for a in layer.axes):
        return g.op("GlobalMaxPool" if layer.is_max else "GlobalAveragePool", x)
    # The layer takes no size at which a window would lie outside.
    ends = [min(axis.pad + axis.stride, axis.kernel) - 1 for axis in layer.axes]
    geometry = geometry_of(g, layer.axes, ends)
    if layer.is_max:
        return g.op("MaxPool", x, **geometry)
    y = g.op("AveragePool", x, count_include_pad=1, **geometry)
    return y if layer.follows_cudnn else without_overhang(g, x, y, layer.axes)
