"""The layers of SSD."""

from __future__ import annotations

import numpy as np
import torch

from pycaffe_lite.core.blob import to_array
from pycaffe_lite.core.layer import Layer
from pycaffe_lite.export.onnx.graph import BOOL, FLOAT, INT64, Graph, converts, varies
from pycaffe_lite.formats import schema
from pycaffe_lite.layer_types.forks import ssd

NO_SCORE = float(np.finfo(np.float32).min)  # the score of a box that is out


def extent(g: Graph, x: str) -> str:
    """The width and the height of a map."""
    return g.cast(g.op("Gather", g.op("Shape", x), [3, 2]), FLOAT)


def grid(g: Graph, x: str) -> str:
    """The column and the row of each place in a map: (H W, 1, 2)."""
    columns = g.op("Mul", g.unsqueeze(g.places(x, 3, FLOAT), [1]), np.array([1.0, 0]))
    rows = g.op("Mul", g.unsqueeze(g.places(x, 2, FLOAT), [1, 2]), np.array([0, 1.0]))
    return g.op("Reshape", g.op("Add", rows, columns), [-1, 1, 2])


def falling_ranks(g: Graph, x: str, axis: int) -> str:
    """..., 2, 1. For sorted lists they do as scores, and OpenCV takes no negative ones."""
    return g.op("Sub", g.count(x, axis, FLOAT), g.places(x, axis, FLOAT))


@converts(ssd.PriorBox)
def prior_box(g: Graph, layer: ssd.PriorBox, *bottoms: str) -> str:
    if not varies([*g.bottom[0][2:], *g.bottom[1][2:]]):
        return g.constant(to_array(layer.compute([torch.zeros(())], [])[0]), "priors")
    options = layer.definition.prior_box_param
    x, image = (g.unsqueeze(b, range(len(d), 4)) for b, d in zip(bottoms, g.bottom, strict=True))
    stated_size = ssd.width_and_height(options, "img_size", "img")
    stated_step = ssd.width_and_height(options, "step", "step")
    size = g.constant(np.array(stated_size, float)) if stated_size else extent(g, image)
    step = np.array(stated_step, float) if stated_step else g.op("Div", size, extent(g, x))
    centres = g.op("Mul", g.affine(grid(g, x), 1, options.offset), step)
    half = np.array(layer.sizes) / 2
    corners = [g.op("Div", g.op(way, centres, half), size) for way in ("Sub", "Add")]
    boxes = g.op("Concat", *corners, axis=2)
    boxes = g.op("Clip", boxes, 0, 1) if options.clip else boxes
    variances = g.filled(boxes, np.array(list(options.variance) or [0.1]))
    return g.op("Reshape", g.op("Concat", boxes, variances, axis=0), [1, 2, -1])


@converts(ssd.DetectionOutput)
def detection_output(
    g: Graph, layer: ssd.DetectionOutput, offsets: str, scores: str, priors: str, *_: str
) -> str:
    """The steps of `compute`, on lists of the shape (images, classes, best boxes)."""
    options, classes = layer.definition.detection_output_param, layer.classes
    scores = g.op("Transpose", g.op("Reshape", scores, [0, -1, classes]), perm=[0, 2, 1])
    most = g.size(scores, 2) if layer.top_k is None else _at_most(g, layer.top_k, scores, 2)
    labels = np.arange(classes, dtype=np.float32)[:, None]
    searched = (labels != options.background_label_id) & (layer.top_k != 0)
    valid = g.op("And", g.op("Greater", scores, layer.least_score), searched)
    scores, order = g.ops("TopK", 2, g.op("Where", valid, scores, NO_SCORE), most)

    boxes = _decode(g, layer, g.op("Reshape", offsets, [0, -1, layer.box_sets, 4]), priors)
    boxes = g.op("Clip", boxes, 0, 1) if options.clip else boxes
    boxes = g.op("Expand", g.op("Transpose", boxes, perm=[0, 2, 1, 3]), [1, classes, 1, 1])
    order = g.op("Expand", g.unsqueeze(order, [3]), [1, 1, 1, 4])
    boxes = g.op("GatherElements", boxes, order, axis=2)

    low, high = g.ops("Split", 2, g.op("Reshape", boxes, g.join([-1], most, [4])), axis=2)
    lists = g.op("Flatten", scores, axis=2)
    high = g.op("Max", low, high)  # An inverted box has no area.
    if options.nms_param.eta < 1 and layer.overlap > 0.5:
        kept = _suppress_in_a_loop(g, layer, low, high, lists)
    else:
        kept = suppress(g, layer.overlap, g.op("Concat", low, high, axis=2), lists)
    kept = g.op("Reshape", kept, g.join(g.size(scores, 0), [-1]))
    if options.keep_top_k >= 0:
        ranked = g.op("Where", kept, g.op("Flatten", scores), NO_SCORE)
        best = g.ops("TopK", 2, ranked, _at_most(g, options.keep_top_k, ranked, 1))[1]
        marks = g.filled(best, np.bool_(options.keep_top_k > 0))
        among_best = g.op("ScatterElements", g.filled(kept, np.False_), best, marks, axis=1)
        kept = g.op("And", kept, among_best)

    numbers = image_numbers(g, scores)
    heads = [g.filled(scores, each) for each in (g.unsqueeze(numbers, [2]), labels)]
    rows = g.op("Concat", *(g.unsqueeze(each, [3]) for each in (*heads, scores)), boxes, axis=3)
    return found_rows(g, rows, kept, numbers)


def _at_most(g: Graph, limit: int, x: str, axis: int) -> str:
    """How many to ask of TopK, which takes neither 0 nor more than there are."""
    return g.op("Min", g.size(x, axis), [max(limit, 1)])


def image_numbers(g: Graph, scores: str) -> str:
    """As a column."""
    return g.unsqueeze(g.places(scores, 0, FLOAT), [1])


def found_rows(g: Graph, rows: str, kept: str, numbers: str) -> str:
    blank_rows = g.op("Pad", numbers, [0, 0, 0, 6], -1)  # Caffe's result if nothing is found
    rows = g.op("Concat", g.op("Reshape", rows, [-1, 7]), blank_rows, axis=0)
    kept = g.op("Reshape", kept, [-1])
    nothing = g.op("Less", g.op("ReduceMax", g.cast(kept, FLOAT)), 1)
    wanted = g.op("Concat", kept, g.op("Expand", nothing, g.size(numbers, 0)), axis=0)
    return g.unsqueeze(g.op("Compress", rows, wanted, axis=0), [0, 1])


def _decode(g: Graph, layer: Layer, offsets: str, priors: str) -> str:
    options = layer.definition.detection_output_param
    both = g.op("Reshape", g.slice(priors, 0, 0, 1), [2, -1, 1, 4])
    priors, variances = g.ops("Split", 2, both, axis=0)
    if not options.variance_encoded_in_target:
        offsets = g.op("Mul", offsets, variances)
    code = schema.enum_name(options, "code_type")
    if code == "CORNER":
        return g.op("Add", priors, offsets)
    low, high = g.ops("Split", 2, priors, axis=3)
    size = g.op("Sub", high, low)
    if code == "CORNER_SIZE":
        return g.op("Add", priors, g.op("Mul", offsets, g.op("Concat", size, size, axis=3)))
    shift, growth = g.ops("Split", 2, offsets, axis=3)
    centre = g.op("Add", g.affine(g.op("Add", low, high), 0.5), g.op("Mul", shift, size))
    half = g.affine(g.op("Mul", g.op("Exp", growth), size), 0.5)
    return g.op("Concat", g.op("Sub", centre, half), g.op("Add", centre, half), axis=3)


def suppress(g: Graph, overlap: float, boxes: str, scores: str) -> str:
    """Which boxes stay. Each list counts as an image with one class."""
    listed, (low, high) = g.op("Greater", scores, NO_SCORE), g.ops("Split", 2, boxes, axis=2)
    # A box without area overlaps nothing. To OpenCV, any two such boxes or tiny ones are the same.
    has_area = g.op("Greater", g.op("ReduceMin", g.op("Sub", high, low), axes=[2], keepdims=0), 0)
    ranks = g.op("Where", g.op("And", listed, has_area), falling_ranks(g, scores, 1), 0)
    boxes, ranks = g.affine(boxes, 2.0**12), g.unsqueeze(ranks, [1])
    limit, least = np.full(1, min(overlap, 1.0)), np.full(1, 0.5)
    chosen = g.op("NonMaxSuppression", boxes, ranks, g.size(scores, 1), limit, least)
    places = g.op("Gather", chosen, [0, 2], axis=1)
    marks = g.op("Expand", np.True_, g.size(chosen, 0))
    return g.op("ScatterND", g.op("And", listed, g.op("Not", has_area)), places, marks)


def _suppress_in_a_loop(
    g: Graph, layer: ssd.DetectionOutput, low: str, high: str, scores: str
) -> str:
    """For `eta`, which lowers the limit after each kept box. NonMaxSuppression cannot."""
    eta = layer.definition.detection_output_param.nms_param.eta

    def area(start: str, end: str) -> str:
        return g.op("ReduceProd", g.op("Relu", g.op("Sub", end, start)), axes=[2], keepdims=0)

    areas = area(low, high)

    def turn(_: str, go_on: str, left: str, kept: str, worst: str, limit: str) -> list[str]:
        first = g.op("ArgMax", g.cast(left, FLOAT), axis=1)
        corner = g.op("Expand", g.unsqueeze(first, [2]), [1, 1, 2])
        own_low, own_high = (g.op("GatherElements", each, corner, axis=1) for each in (low, high))
        shared = area(g.op("Max", low, own_low), g.op("Min", high, own_high))
        own_area = g.op("GatherElements", areas, first, axis=1)
        union = g.op("Sub", g.op("Add", areas, own_area), shared)
        overlap = g.op("Div", shared, g.op("Where", g.op("Greater", shared, 0), union, 1))
        worst = g.op("Max", worst, overlap)
        limit = g.op("Where", g.op("Greater", limit, 0.5), g.affine(limit, eta), limit)
        rest = g.op("ScatterElements", left, first, g.filled(first, np.False_), axis=1)
        kept = g.op("Or", kept, g.op("Xor", left, rest))
        left = g.op("And", rest, g.op("Not", g.op("Greater", worst, limit)))
        go_on = g.cast(g.op("ReduceMax", g.cast(left, FLOAT), keepdims=0), BOOL)
        return [go_on, left, kept, worst, limit]

    body = g.body([(INT64, 0), (BOOL, 0), (BOOL, 2), (BOOL, 2), (FLOAT, 2), (FLOAT, 0)], turn)
    start = [g.op("Greater", scores, NO_SCORE), g.filled(scores, np.False_), g.filled(scores, 0)]
    return g.ops("Loop", 4, "", np.True_, *start, layer.overlap, body=body)[1]
