"""The layers of NVCaffe and Intel Caffe."""

from __future__ import annotations

from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.export.onnx.converters.normalization import batch_norm
from pycaffe_lite.export.onnx.graph import Graph, converts
from pycaffe_lite.layer_types.forks.vendor_batch_norm import AffineBatchNorm


@converts(AffineBatchNorm)
def affine_batch_norm(g: Graph, layer: AffineBatchNorm, x: str) -> str:
    factor, shift = layer.factor_and_shift()
    if layer.use_stored:
        mean, variance = layer.stored_statistics()
        roles = {"scale": factor, "shift": shift, "mean": mean, "var": variance}
        constants = [g.constant(values, role) for role, values in roles.items()]
        return g.op("BatchNormalization", x, *constants, epsilon=layer.eps)
    if layer.group_size:
        raise DefinitionError("stats_batch_size with `use_global_stats: false` has no ONNX form.")
    by_channel = (-1,) + (1,) * (len(g.bottom[0]) - 2)
    y = g.op("Mul", batch_norm(g, layer, x), g.constant(factor.reshape(by_channel), "scale"))
    return g.op("Add", y, g.constant(shift.reshape(by_channel), "shift"))
