"""Layers with a matrix of weights, and those that are constants."""

from __future__ import annotations

from pycaffe_lite.core.blob import to_array
from pycaffe_lite.core.layer import Layer
from pycaffe_lite.export.onnx.graph import INT64, Graph, converts
from pycaffe_lite.layer_types import linear
from pycaffe_lite.layer_types.data import in_memory
from pycaffe_lite.layer_types.forks import metric_learning


def _rows(g: Graph, layer: linear.Dense, x: str) -> str:
    return x if len(g.bottom[0]) == 2 and layer.axis == 1 else g.op("Flatten", x, axis=layer.axis)


def _matrix(g: Graph, layer: linear.Dense, others: tuple[str, ...], transposed: bool) -> str:
    shape = [layer.inputs, -1] if transposed else [-1, layer.inputs]
    if layer.matrix_is_bottom:
        return g.op("Reshape", others[0], shape)
    if layer.unit_rows:
        rows = to_array(layer.with_unit_rows(layer.params[0].data))
        return g.constant(rows.reshape(shape), "weight")
    return g.param(layer, 0, shape)


@converts(linear.InnerProduct)
def inner_product(g: Graph, layer: linear.InnerProduct, x: str, *others: str) -> str:
    transposed = layer.options.transpose
    bias = [g.param(layer, 1)] if layer.options.bias_term else []
    matrix = _matrix(g, layer, others, transposed)
    y = g.op("Gemm", _rows(g, layer, x), matrix, *bias, transB=not transposed)
    return y if layer.axis == 1 else g.reshape(y, g.top[0])


@converts(metric_learning.InnerDistance)
def inner_distance(g: Graph, layer: metric_learning.InnerDistance, x: str, *others: str) -> str:
    gaps = g.op("Sub", g.unsqueeze(_rows(g, layer, x), [1]), _matrix(g, layer, others, False))
    y = g.op("ReduceL1" if layer.l1 else "ReduceSumSquare", gaps, axes=[2], keepdims=0)
    y = g.op("Add", y, g.param(layer, 1)) if layer.params[1:] else y
    return y if layer.axis == 1 else g.reshape(y, g.top[0])


@converts(linear.Embed)
def embed(g: Graph, layer: Layer, x: str) -> str:
    rows = g.op("Gather", g.param(layer, 0), g.cast(x, INT64))
    return g.op("Add", rows, g.param(layer, 1)) if layer.params[1:] else rows


@converts(in_memory.Parameter)
def parameter(g: Graph, layer: Layer) -> str:
    return g.param(layer, 0)


@converts(in_memory.DummyData)
def dummy_data(g: Graph, layer: in_memory.DummyData) -> list[str]:
    values = [filler.value for filler in layer.definition.dummy_data_param.data_filler] or [0.0]
    pairs = zip(layer.for_each_top("data_filler", values), layer.shapes, strict=True)
    return [g.op("Expand", value, shape) for value, shape in pairs]
