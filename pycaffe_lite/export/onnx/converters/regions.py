"""The layers of the detectors that work on regions."""

from __future__ import annotations

import numpy as np

from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.export.onnx.converters.detection import falling_ranks, grid
from pycaffe_lite.export.onnx.graph import FLOAT, REST, Graph, converts
from pycaffe_lite.layer_types.forks import proposal, rcnn


@converts(rcnn.ROIPooling)
def roi_pooling(g: Graph, layer: rcnn.ROIPooling, x: str, regions: str) -> str:
    if len(layer.grid) != 2:
        raise DefinitionError("ONNX pools regions of two axes only. Export it as .pt2.")
    regions = g.op("Flatten", regions)
    return g.op("MaxRoiPool", x, regions, pooled_shape=layer.grid, spatial_scale=layer.scale)


@converts(rcnn.PSROIPooling)
def psroi_pooling(g: Graph, layer: rcnn.PSROIPooling, x: str, regions: str) -> str:
    group, (height, width) = layer.group, g.bottom[0][2:]
    regions = g.op("Reshape", regions, [-1, 5, 1])
    rounded = g.op(
        "Mul", g.op("Sign", regions), g.op("Floor", g.op("Add", g.op("Abs", regions), 0.5))
    )
    _, left, top, right, bottom = g.ops("Split", 5, rounded, axis=1)

    def shares(first: str, last: str, axis: int) -> str:
        """By region, bin and pixel."""
        first, last = g.affine(first, layer.scale), g.affine(g.op("Add", last, 1), layer.scale)
        step = g.op("Div", g.op("Max", g.op("Sub", last, first), 0.1), group)
        counts, pixels = np.arange(group, dtype=np.float32)[:, None], g.places(x, axis, FLOAT)
        start, end = (g.op("Add", g.op("Mul", step, counts + n), first) for n in (0, 1))
        after_start = g.op("Greater", g.op("Add", pixels, 1), g.op("Floor", start))
        inside = g.cast(g.op("And", after_start, g.op("Less", pixels, g.op("Ceil", end))), FLOAT)
        return g.op("Div", inside, g.op("Max", g.op("ReduceSum", inside, [2]), 1))

    numbers = g.unsqueeze(g.places(x, 0, FLOAT), [1])
    own = g.cast(g.op("Equal", g.op("Floor", g.slice(regions, 1, 0, 1)), numbers), FLOAT)
    down = g.unsqueeze(g.op("Transpose", shares(top, bottom, 2), perm=[1, 0, 2]), [2])
    down = g.op("Reshape", g.op("Mul", down, own), [0, 0, -1])
    maps = g.reshape(x, [REST, layer.outputs, group, group, height, width])
    maps = g.op("Transpose", maps, perm=[2, 0, 4, 3, 1, 5])
    line = g.op("Mul", g.size(x, 3), [group * layer.outputs])
    rows = g.op("MatMul", down, g.op("Reshape", maps, g.join([group, -1], line)))
    rows = g.reshape(rows, [group, REST, group, layer.outputs, width])
    weighted = g.op("Mul", rows, g.unsqueeze(shares(left, right, 3), [2]))
    return g.op("Transpose", g.op("ReduceSum", weighted, [4], keepdims=0), perm=[1, 3, 0, 2])


@converts(proposal.Proposal)
def propose(g: Graph, layer: proposal.Proposal, scores: str, offsets: str, image: str) -> list[str]:
    options, sizes = layer.options, layer.sizes
    centres = g.affine(grid(g, scores), options.feat_stride, options.base_size / 2)
    scores = g.slice(scores, 1, len(sizes))
    scores, offsets = (g.op("Transpose", x, perm=[0, 2, 3, 1]) for x in (scores, offsets))
    shift, growth = g.ops("Split", 2, g.op("Reshape", offsets, [-1, len(sizes), 4]), axis=2)
    middle = g.op("Add", g.op("Mul", shift, sizes), centres)
    half, image = g.op("Mul", g.op("Exp", growth), sizes / 2), g.op("Reshape", image, [-1])
    middle, half = (g.op("Reshape", each, [-1, 2]) for each in (middle, half))
    last = g.op("Sub", g.op("Gather", image, [1, 0]), 1)
    low, high = (g.op("Relu", g.op("Min", g.op(way, middle, half), last)) for way in ("Sub", "Add"))
    least = g.affine(g.op("Gather", image, layer.scale_places), options.min_size)
    small = g.cast(g.op("Less", g.op("Add", g.op("Sub", high, low), 1), least), FLOAT)
    large = g.op("Sub", 1, g.op("ReduceMax", small, axes=[1], keepdims=0))
    scores = g.op("Mul", g.op("Reshape", scores, [-1]), large)
    competing = g.op("Min", g.size(scores, 0), [options.pre_nms_topn])
    scores, order = g.ops("TopK", 2, scores, competing)
    boxes = g.op("Gather", g.op("Concat", low, high, axis=1), order)
    whole = g.op("Add", boxes, np.array([[[0.0, 0, 1, 1]]]))  # Both corners are inside a box.
    ranks = g.unsqueeze(falling_ranks(g, scores, 0), [0, 1])  # They settle ties.
    limit = np.full(1, min(options.nms_thresh, 1.0))
    chosen = g.op("NonMaxSuppression", whole, ranks, [options.post_nms_topn], limit)
    kept = g.op("Gather", chosen, np.int64(2), axis=1)
    regions = g.op("Pad", g.op("Gather", boxes, kept), [0, 1, 0, 0])
    return [regions, g.op("Gather", scores, kept)][: len(g.top)]
