"""The layers of the forks that read text."""

from __future__ import annotations

import numpy as np

from pycaffe_lite.core.blob import to_array
from pycaffe_lite.export.onnx.converters.recurrent import cell, times
from pycaffe_lite.export.onnx.graph import BOOL, FLOAT, INT64, Graph, converts
from pycaffe_lite.layer_types.forks import ctc, dense_block, lstm, sequence_order


@converts(sequence_order.Transpose)
def transpose(g: Graph, layer: sequence_order.Transpose, x: str) -> str:
    return g.op("Transpose", x, perm=layer.order)


@converts(sequence_order.Reverse)
def reverse(g: Graph, layer: sequence_order.Reverse, x: str) -> str:
    return g.flip(x, [layer.axis])


@converts(sequence_order.ReverseTime)
def reverse_time(g: Graph, layer: sequence_order.ReverseTime, x: str, lengths: str) -> str:
    sources = g.op("Sub", g.cast(lengths, INT64), g.unsqueeze(g.places(x, 0), [1]))
    sources = g.unsqueeze(g.op("Sub", sources, [1]), range(2, len(g.bottom[0])))
    y = g.op("GatherElements", x, g.filled(x, g.op("Max", sources, [0])), axis=0)
    return g.op("Where", g.op("Greater", sources, [-1]), y, x if layer.copies else 0)


@converts(sequence_order.ContinuationIndicator)
def continuation_indicator(g: Graph, layer: sequence_order.ContinuationIndicator) -> str:
    return g.op("Identity", layer.values())


@converts(ctc.CTCGreedyDecoder)
def greedy_decoder(g: Graph, layer: ctc.CTCGreedyDecoder, scores: str) -> str:
    best = g.op("ArgMax", g.op("Reshape", scores, [0, 0, -1]), axis=2, keepdims=0)
    best = g.op("Transpose", best, perm=[1, 0])
    dropped = g.op("Equal", best, [layer.blank])
    if layer.options.ctc_merge_repeated:
        before = g.slice(g.op("Pad", best, [0, 1, 0, 0], np.int64(-1)), 1, 0, -1)
        dropped = g.op("Or", dropped, g.op("Equal", best, before))
    # Equal values keep their order in TopK.
    order = g.ops("TopK", 2, g.cast(g.op("Not", dropped), FLOAT), g.size(best, 1))[1]
    labels = g.op("Where", dropped, -1, g.cast(best, FLOAT))
    return g.unsqueeze(g.op("GatherElements", labels, order, axis=1), [2, 3])


@converts(lstm.Lstm)
def lstm_(g: Graph, layer: lstm.Lstm, x: str, flags: str = "") -> str:
    x = g.op("Reshape", x, [-1, layer.streams, layer.inputs] if layer.is_flat else [0, 0, -1])
    if flags:
        y = _with_restarts(g, layer, x, flags)
    else:
        # ONNX has the gates in the order i, o, f, g, and two biases.
        order = np.arange(4 * layer.size).reshape(4, -1)[[0, 2, 1, 3]].ravel()
        w, r, b = (to_array(blob.data)[order][None] for blob in layer.params)
        b = np.pad(b, ((0, 0), (0, b.size)))
        y = g.op("Squeeze", g.op("LSTM", x, w, r, b, hidden_size=layer.size), [1])
    return g.op("Reshape", y, [-1, layer.size]) if layer.is_flat else y


def _with_restarts(g: Graph, layer: lstm.Lstm, x: str, flags: str) -> str:
    drive = g.op("Add", times(g, layer, 0, x), g.param(layer, 2))
    places = g.op("Add", g.unsqueeze(g.places(x, 0), [1]), g.places(x, 1))
    cont = g.cast(g.cast(g.op("Gather", g.op("Reshape", flags, [-1, 1]), places), BOOL), FLOAT)
    zeros = g.op("Expand", 0.0, g.op("Concat", g.size(x, 1), [layer.size], axis=0))

    def step(h: str, c: str, now: str, keep: str) -> list[str]:
        c, h = cell(g, c, g.op("Add", now, times(g, layer, 1, g.op("Mul", h, keep))), keep)
        return [h, c, h]

    body = g.body([(FLOAT, 2)] * 4, step)
    return g.ops("Scan", 3, zeros, zeros, drive, cont, body=body, num_scan_inputs=2)[2]


@converts(dense_block.DenseBlock)
def dense(g: Graph, layer: dense_block.DenseBlock, x: str) -> str:
    count = float(layer.params[-1].data)
    for step in range(layer.depth):
        y = x
        for norm, weights in layer.stages(step):
            scale, bias, *totals = (to_array(layer.params[index].data).ravel() for index in norm)
            mean, variance = (total / (count if count > 0 else 1) for total in totals)
            y = g.op(
                "BatchNormalization", y, scale, bias, mean, variance, epsilon=dense_block.EPSILON
            )
            side = layer.params[weights].shape[2]
            window = {"kernel_shape": [side] * 2, "pads": [side // 2] * 4}
            y = g.op("Conv", g.op("Relu", y), g.param(layer, weights), **window)
        x = g.op("Concat", x, y, axis=1)
    return x
