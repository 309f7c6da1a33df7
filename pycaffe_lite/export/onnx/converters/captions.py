"""The steps of Up-Down-Captioner."""

from __future__ import annotations

import math

import numpy as np

from pycaffe_lite.export.onnx.converters.linear import embed
from pycaffe_lite.export.onnx.converters.recurrent import cell, times
from pycaffe_lite.export.onnx.graph import BOOL, FLOAT, Graph, converts
from pycaffe_lite.layer_types.forks import captions


@converts(captions.LSTMNode)
def lstm_node(g: Graph, layer: captions.LSTMNode, x: str, c: str, cont: str = "") -> list[str]:
    gates = times(g, layer, 0, g.op("Flatten", x))
    gates = g.op("Add", gates, g.param(layer, 1)) if layer.params[1:] else gates
    cont = g.op("Reshape", cont, [-1, 1]) if cont else g.constant(1)
    return cell(g, g.op("Reshape", c, [-1, layer.size]), gates, cont)[::-1]


@converts(captions.BeamSearchNode)
def beam_search_node(g: Graph, layer: captions.BeamSearchNode, *bottoms: str) -> list[str]:
    total, earlier, scores, *states = ("", "") * layer.is_first + bottoms
    options, beams, words = layer.options, layer.beams, np.arange(float(layer.words))
    rows = g.unsqueeze(g.places(scores, 0), [1])
    beam = g.op("Mod", rows, [beams])
    if layer.is_first:
        barred = g.op("Greater", beam, [0])
    else:
        last = g.slice(earlier, 1, -1)
        ended = g.op("Equal", last, options.end_of_sequence)
        scores, *states = (g.op("Where", ended, 0, x) for x in (scores, *states))
        scores = g.op("Add", total, scores)
        barred = g.op("And", g.op("Equal", last, words), np.bool_(options.prevent_repeats))
        if options.allowed_multiple:
            seen = g.cast(g.op("Equal", g.unsqueeze(earlier, [2]), words), FLOAT)
            seen = g.cast(g.op("ReduceMax", seen, axes=[1], keepdims=0), BOOL)
            once = ~np.isin(words, list(options.allowed_multiple))
            barred = g.op("Or", barred, g.op("And", seen, once))
        others = g.op("And", ended, words != options.end_of_sequence)
        barred = g.op("Or", others, g.op("And", g.op("Not", ended), barred))
    ranked = g.op("Where", barred, -math.inf, g.op("Max", scores, captions.LOWEST))
    best = g.ops("TopK", 2, g.op("Reshape", ranked, [-1, beams * layer.words]), [beams])[1]
    best = g.op("Reshape", best, [-1, 1])
    source = g.op("Add", g.op("Sub", rows, beam), g.op("Div", best, [layer.words]))
    source, word = g.op("Reshape", source, [-1]), g.op("Mod", best, [layer.words])
    total = g.op("GatherElements", g.op("Gather", scores, source), word, axis=1)
    new = g.cast(word, FLOAT)
    longer = g.op("Concat", *([g.op("Gather", earlier, source)] if earlier else []), new, axis=1)
    return [total, longer, new, *(g.op("Gather", state, source) for state in states)]


@converts(captions.WordEmbed)
def word_embed(g: Graph, layer: captions.WordEmbed, x: str) -> str:
    return embed(g, layer, g.op("Squeeze", x, [-1]) if len(g.top[0]) == len(g.bottom[0]) else x)


@converts(captions.PartialSoftmax)
def partial_softmax(g: Graph, layer: captions.PartialSoftmax, x: str, widths: str = "") -> str:
    if widths:
        before, after = g.bottom[0][: layer.axis], g.bottom[0][layer.axis + 1 :]
        places = g.unsqueeze(g.places(x, layer.axis, FLOAT), range(1, 1 + len(after)))
        x = g.op(
            "Where", g.op("Less", places, g.reshape(widths, [*before, 1, *after])), x, -math.inf
        )
    return g.op("Softmax", x, axis=layer.axis)
