"""The layers of the YOLO ports."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto

from pycaffe_lite.export.onnx.converters.detection import (
    NO_SCORE,
    extent,
    found_rows,
    grid,
    image_numbers,
    suppress,
)
from pycaffe_lite.export.onnx.graph import FLOAT, Graph, converts
from pycaffe_lite.layer_types.forks import yolo


@converts(yolo.Reorg)
def reorg(g: Graph, layer: yolo.Reorg, x: str) -> str:
    s, (channels, height, width) = layer.stride, (g.size(x, axis) for axis in (1, 2, 3))
    fewer = g.op("Div", channels, [s * s])
    if layer.definition.reorg_param.reverse:
        split = g.join([0, s, s], fewer, height, width)
        result = g.join([0], fewer, *(g.op("Mul", size, [s]) for size in (height, width)))
    else:
        split = g.join([0], fewer, height, [s], width, [s])
        result = g.join([0, -1], *(g.op("Div", size, [s]) for size in (height, width)))
    moved = g.op("Transpose", g.op("Reshape", x, split), perm=list(layer.order))
    return g.op("Reshape", moved, result)


@converts(yolo.Detections)
def detections(g: Graph, layer: yolo.Detections, *maps: str) -> str:
    """The steps of `compute`, on lists of the shape (images, boxes)."""
    lists, boxes, values = [], [], 5 + layer.options.num_classes
    for x, anchors in zip(maps, layer.anchors_in_cells, strict=True):
        cells = g.op("Transpose", x, perm=[0, 2, 3, 1])
        cells, size = g.op("Reshape", cells, [0, -1, len(anchors), values]), extent(g, x)
        centres = g.op("Add", g.op("Sigmoid", g.slice(cells, 3, 0, 2)), grid(g, x))
        half = g.op("Mul", g.op("Exp", g.slice(cells, 3, 2, 4)), anchors / 2)
        corners = [g.op("Div", g.op(way, centres, half), size) for way in ("Sub", "Add")]
        boxes.append(g.op("Reshape", g.op("Concat", *corners, axis=3), [0, -1, 4]))
        lists.append(g.op("Reshape", cells, [0, -1, values]))
    cells = g.op("Concat", *lists, axis=1)
    classes, sure = g.slice(cells, 2, 5), g.cast(g.slice(cells, 2, 4, 5), TensorProto.DOUBLE)
    labels = g.affine(g.cast(g.op("ArgMax", classes, axis=2), FLOAT), 1, 1)
    classes = g.cast(classes, TensorProto.DOUBLE)
    best = g.op("ReduceMax", classes, axes=[2])
    if layer.softmax:  # OpenCV's Softmax takes no float64, and it would make one of a Sub here.
        total = g.op("ReduceSum", g.op("Exp", g.op("Add", classes, g.op("Neg", best))), [2])
        scores = g.op("Div", g.op("Sigmoid", sure), total)
    else:
        scores = g.op("Mul", g.op("Sigmoid", best), g.op("Sigmoid", sure))
    scores = g.cast(scores, FLOAT)
    numbers = image_numbers(g, scores)
    heads = [g.filled(scores, g.unsqueeze(numbers, [2])), labels, scores]
    rows = g.op("Concat", *heads, g.op("Concat", *boxes, axis=1), axis=2)

    scores = g.op("Flatten", scores)
    scores = g.op("Where", g.op("Less", scores, layer.least_score), NO_SCORE, scores)
    scores, order = g.ops("TopK", 2, scores, g.size(scores, 1))
    rows = g.op("GatherElements", rows, g.op("Expand", g.unsqueeze(order, [2]), [1, 1, 7]), axis=1)
    if (limit := np.float32(layer.options.nms_threshold)) <= 0:  # The best overlaps all others.
        kept = g.op(
            "And", g.op("Greater", scores, NO_SCORE), g.op("Equal", g.places(scores, 1), [0])
        )
    else:  # ONNX drops a box above the limit, and the fork one that reaches it.
        kept = suppress(g, float(np.nextafter(limit, np.float32(0))), g.slice(rows, 2, 3), scores)
    return found_rows(g, rows, kept, numbers)
