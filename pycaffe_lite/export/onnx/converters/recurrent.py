"""LSTM and RNN as Scan loops. ONNX's own LSTM cannot restart a stream where `cont` is 0."""

from __future__ import annotations

from pycaffe_lite.core.blob import to_array
from pycaffe_lite.core.layer import Layer
from pycaffe_lite.export.onnx.graph import FLOAT, Graph, converts
from pycaffe_lite.layer_types import recurrent


def times(g: Graph, layer: Layer, index: int, x: str) -> str:
    """x W'"""
    return g.op("MatMul", x, g.constant(to_array(layer.params[index].data).T, f"param{index}"))


def cell(g: Graph, c: str, gates: str, cont: str) -> list[str]:
    """The next c and h. The gates are in the order i, f, o, g."""
    *switches, candidate = g.ops("Split", 4, gates, axis=-1)
    i, f, o = (g.op("Sigmoid", switch) for switch in switches)
    kept = g.op("Mul", g.op("Mul", f, cont), c)
    c = g.op("Add", kept, g.op("Mul", i, g.op("Tanh", candidate)))
    return [c, g.op("Mul", o, g.op("Tanh", c))]


@converts(recurrent.LSTMUnit)
def lstm_unit(g: Graph, layer: Layer, c: str, gates: str, cont: str) -> list[str]:
    return cell(g, c, gates, g.unsqueeze(cont, [2]))


@converts(recurrent.LSTM, recurrent.RNN)
def scan(g: Graph, layer: recurrent.Recurrent, x: str, cont: str, *others: str) -> list[str]:
    drive = g.op("Add", times(g, layer, 0, g.op("Reshape", x, [0, 0, -1])), g.param(layer, 1))
    if layer.static:
        drive = g.op("Add", drive, times(g, layer, 2, g.op("Flatten", others[0])))
    first = [g.op("Squeeze", state, [0]) for state in others[layer.static :]]
    first = first or [g.op("Expand", 0.0, g.shape([g.bottom[0][1], layer.size]))] * layer.states
    recurrence = 2 + layer.static

    def step(h: str, *rest: str) -> list[str]:
        *c, now, keep = rest
        gates = g.op("Add", now, times(g, layer, recurrence, g.op("Mul", h, keep)))
        state = cell(g, c[0], gates, keep)[::-1] if c else [g.op("Tanh", gates)]
        return [*state, state[0]]

    body = g.body([(FLOAT, 2)] * (layer.states + 2), step)
    scanned = [drive, g.unsqueeze(cont, [2])]
    *last, y = g.ops("Scan", layer.states + 1, *first, *scanned, body=body, num_scan_inputs=2)
    if isinstance(layer, recurrent.RNN):
        y = g.op("Add", times(g, layer, recurrence + 1, y), g.param(layer, recurrence + 2))
        y = g.op("Tanh", y)
    return [y, *(g.unsqueeze(state, [0]) for state in last[: layer.exposed])]
