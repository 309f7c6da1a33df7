"""Layers with a matrix of weights, the recurrent ones, and those that are constants."""

from __future__ import annotations

import math

import numpy as np
import torch

from pycaffe_lite.core.blob import to_array
from pycaffe_lite.core.layer import Layer
from pycaffe_lite.export.pytorch.code import Code, Held, emits, not_emitted, weight_and_bias
from pycaffe_lite.export.pytorch.spelling import call, unless
from pycaffe_lite.layer_types import linear, recurrent
from pycaffe_lite.layer_types.data import in_memory
from pycaffe_lite.layer_types.forks import metric_learning


def rows(c: Code, layer: linear.Dense, x: str) -> str:
    return x if len(c.bottom[0]) == layer.axis + 1 else f"{x}.flatten({layer.axis})"


def _matrix(c: Code, layer: linear.Dense) -> Held:
    """With a row for each output. In training, the code itself gives the rows their length."""

    def arrange(values: np.ndarray) -> np.ndarray:
        if layer.unit_rows and not c.for_training:
            values = to_array(layer.with_unit_rows(torch.from_numpy(values)))
        return values.T if layer.transposed else values

    return Held(layer.params[0], arrange)


def _given_matrix(c: Code, layer: linear.Dense, weights: str) -> str:
    if layer.transposed:
        return f"{weights}.reshape({layer.inputs}, -1).T"
    return weights if len(c.bottom[1]) == 2 else f"{weights}.reshape(-1, {layer.inputs})"


@emits(linear.InnerProduct)
def inner_product(c: Code, layer: linear.InnerProduct, x: str, weights: str = "") -> str:
    if layer.matrix_is_bottom:
        return call("functional.linear", rows(c, layer, x), _given_matrix(c, layer, weights))
    kind = "UnitLinear" if layer.unit_rows and c.for_training else "nn.Linear"
    if kind == "UnitLinear" and layer.transposed:
        raise not_emitted("`normalize` with `transpose`")
    made = call(kind, layer.inputs, layer.outputs, bias=unless(layer.options.bias_term, True))
    member = c.module(made, **{**weight_and_bias(layer), "weight": _matrix(c, layer)})
    return call(member, rows(c, layer, x))


@emits(metric_learning.InnerDistance)
def inner_distance(c: Code, layer: metric_learning.InnerDistance, x: str, *others: str) -> str:
    if c.for_training and (layer.l1 or layer.options.update_center_only):
        raise not_emitted("a backward pass that is not the true gradient")
    if layer.matrix_is_bottom:
        matrix = _given_matrix(c, layer, others[0])
    else:
        matrix = c.parameter(_matrix(c, layer))
        if layer.unit_rows and c.for_training:
            matrix = call("with_unit_rows", matrix)
    found = call("distances", rows(c, layer, x), matrix, l1=unless(layer.l1, False))
    return " + ".join([found, *(c.parameter(Held(blob), "_bias") for blob in layer.params[1:])])


@emits(linear.Embed)
def embed(c: Code, layer: Layer, x: str) -> str:
    table = c.module(call("nn.Embedding", *layer.params[0].shape), weight=Held(layer.params[0]))
    bias = [c.parameter(Held(blob), "_bias") for blob in layer.params[1:]]
    return " + ".join([f"{table}({x}.long())", *bias])


@emits(in_memory.Parameter)
def parameter(c: Code, layer: Layer) -> str:
    return c.parameter(Held(layer.params[0]))


@emits(in_memory.DummyData)
def dummy_data(c: Code, layer: in_memory.DummyData) -> list[str]:
    values = [filler.value for filler in layer.definition.dummy_data_param.data_filler] or [0.0]
    pairs = zip(layer.for_each_top("data_filler", values), layer.shapes, strict=True)
    return [c.constant(call("torch.full", shape, value)) for value, shape in pairs]


@emits(recurrent.LSTM, recurrent.RNN)
def over_time(c: Code, layer: recurrent.Recurrent, x: str, cont: str, *more: str) -> str:
    names = ["input.weight", "input.bias", *["static.weight"] * layer.static, "hidden.weight"]
    held = dict(
        zip([*names, "output.weight", "output.bias"], map(Held, layer.params), strict=False)
    )
    static = math.prod(c.bottom[2][1:]) if layer.static else None
    made = call(f"Caffe{layer.kind}", math.prod(c.bottom[0][2:]), layer.size, static=static)
    if c.for_training and not layer.exposed:
        made, held = call("Carrying", made), {f"layer.{name}": x for name, x in held.items()}
    state = more[layer.static :] or None
    y = call(c.module(made, **held), x, cont, static=more[0] if static else None, state=state)
    return y if layer.exposed else f"{y}[0]"


@emits(recurrent.LSTMUnit)
def lstm_unit(c: Code, layer: Layer, *bottoms: str) -> str:
    return call("lstm_cell", *bottoms)
