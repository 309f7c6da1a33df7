"""The layers of the YOLO ports."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto

from pycaffe_lite.export.onnx.converters.detection import (
    NO_SCORE,
    found_rows,
    image_numbers,
    suppress,
)
from pycaffe_lite.export.onnx.graph import FLOAT, Graph, converts, fixed
from pycaffe_lite.layer_types.forks import yolo


@converts(yolo.Reorg)
def reorg(g: Graph, layer: yolo.Reorg, x: str) -> str:
    fixed(g.bottom[0][1:])
    moved = g.op("Transpose", g.op("Reshape", x, [0, *layer.split]), perm=list(layer.order))
    return g.op("Reshape", moved, [0, *layer.result])


@converts(yolo.Detections)
def detections(g: Graph, layer: yolo.Detections, *maps: str) -> str:
    """The steps of `compute`, on lists of the shape (images, boxes)."""
    lists, tables, values = [], [], 5 + layer.options.num_classes
    for x, shape, anchors in zip(maps, g.bottom, layer.anchors, strict=True):
        height, width = fixed(shape[2:])
        lists.append(g.op("Reshape", g.op("Transpose", x, perm=[0, 2, 3, 1]), [0, -1, values]))
        places = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1)[:, :, None]
        tables.append(
            np.stack(np.broadcast_arrays(places, [width, height], anchors)).reshape(3, -1, 2)
        )
    cells, (places, grids, sizes) = (
        g.op("Concat", *lists, axis=1),
        np.hstack(tables).astype(np.float32),
    )
    centres = g.op("Div", g.op("Add", g.op("Sigmoid", g.slice(cells, 2, 0, 2)), places), grids)
    half = g.op("Mul", g.op("Exp", g.slice(cells, 2, 2, 4)), sizes / 2)
    classes, sure = g.slice(cells, 2, 5), g.cast(g.slice(cells, 2, 4, 5), TensorProto.DOUBLE)
    labels = g.affine(g.cast(g.op("ArgMax", classes, axis=2), FLOAT), 1, 1)
    classes = g.cast(classes, TensorProto.DOUBLE)
    classes = g.op("Softmax", classes, axis=2) if layer.softmax else g.op("Sigmoid", classes)
    scores = g.cast(g.op("Mul", g.op("ReduceMax", classes, axes=[2]), g.op("Sigmoid", sure)), FLOAT)
    numbers = image_numbers(g, scores)
    heads = [g.filled(scores, g.unsqueeze(numbers, [2])), labels, scores]
    rows = g.op("Concat", *heads, g.op("Sub", centres, half), g.op("Add", centres, half), axis=2)

    scores = g.op("Flatten", scores)
    scores = g.op("Where", g.op("Less", scores, layer.least_score), NO_SCORE, scores)
    scores, order = g.ops("TopK", 2, scores, [len(places)])
    rows = g.op("GatherElements", rows, g.op("Expand", g.unsqueeze(order, [2]), [1, 1, 7]), axis=1)
    if (limit := np.float32(layer.options.nms_threshold)) <= 0:  # The best overlaps all others.
        kept = g.op("And", g.op("Greater", scores, NO_SCORE), np.arange(len(places)) == 0)
    else:  # ONNX drops a box above the limit, and the fork one that reaches it.
        kept = suppress(
            g, float(np.nextafter(limit, np.float32(0))), g.slice(rows, 2, 3), scores, len(places)
        )
    return found_rows(g, rows, kept, numbers)
