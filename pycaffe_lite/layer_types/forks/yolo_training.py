"""The layers of the YOLO ports that use labels and are no losses."""

from __future__ import annotations

import math

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike
from torch import Tensor

from pycaffe_lite.core.blob import to_array
from pycaffe_lite.core.checks import image_shape, positive
from pycaffe_lite.core.context import readable
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.data import images
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.fork_table import INTEL, YOLO
from pycaffe_lite.kernels.centred_boxes import by_anchor, corners, decoded, overlap
from pycaffe_lite.layer_types.forks.yolo import anchor_sizes, best_boxes, grid_of
from pycaffe_lite.layer_types.forks.yolo_losses import (
    Truths,
    has_ssd_rows,
    need_yolo_labels,
    sample_labels,
)

_ANCHORS = 5  # EvalDetection's, whatever its options say
_LEAST_SCORE = 0.005


class AssistedExcitation(Layer, kind="AssistedExcitation", fork=YOLO):
    """y = x + a mean inside the objects' boxes, in every channel, and y = x elsewhere.

    a = cos(pi / 2 iteration / (0.75 max_iter)), and at least 0. Outside a solver it is 0.

    Bottoms: x (N, C, H, W); labels (N, 1, 300, 5) of class, centre and size; mean (N, H, W).
    Tops: y, as x.
    Surprises: As in the fork, only the first image of a batch changes, and mean gets no gradient.
    """

    bottom_count = (3, 3)
    label_bottoms = (1,)
    needs_labels = True

    def top_shapes(self, shapes: Shapes) -> Shapes:
        num, _, height, width = image_shape(shapes[0])
        need_yolo_labels(shapes)
        if math.prod(shapes[2]) != num * height * width:
            raise DefinitionError(f"it needs one mean for each place, but has {list(shapes)}.")
        return shapes[:1]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x, truths = inputs[0], Truths.of(inputs[1], len(inputs[0]), None)
        share = max(math.cos(self.context.progress / 0.75 * math.pi / 2), 0) * self.training
        low, high = corners(truths.boxes[truths.images == 0])
        spans = []
        for axis, size in enumerate(x.shape[:1:-1]):
            start = (low[:, axis, None] * size).trunc().clamp(0, size - 1)
            end = (high[:, axis, None] * size + 0.95).trunc().maximum(start + 1)
            places = torch.arange(size, device=x.device)
            spans.append(((start <= places) & (places < end)).to(x.dtype))
        lift = share * inputs[2].detach().reshape(-1, *x.shape[2:])[0] * (spans[1].T @ spans[0] > 0)
        return [torch.cat([x[:1] + lift, x[1:]])]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            bottom[0].diff = top[0].diff
        bottom[2].clear_diff()

    def sample_values(self, shape: Shape, bottoms: Shapes, random: Generator) -> ArrayLike:
        return sample_labels(shape, random)


class EvalDetection(Layer, kind="EvalDetection", fork=INTEL):
    """Marks each of YOLOv2's boxes: true = it is the first to overlap an object of its class.

    Boxes that overlap a better one by `nms`, and those with a score below 0.005, are left out.

    Bottoms: x (N, 5 (5 + num_class), side, side); SSD's labels (1, 1, B, 8); any more are not read.
    Tops: (N, num_class + 20 side^2): each class's number of objects; then class, score, true and
        false for each box, by class and falling score; then zeros.
    Surprises: A box that misses by `threshold` is neither true nor false, unless the image has no
        object of its class. With the default `nms` of -1 there are no boxes at all.
    """

    bottom_count = (2, 3)
    label_bottoms = (0, 1)
    needs_labels = summarizes = True

    def top_shapes(self, shapes: Shapes) -> Shapes:
        options = self.definition.eval_detection_param
        grid = grid_of(shapes[0], options.num_object, positive(options, "num_class"), square=True)
        if (options.num_object, options.side) != (_ANCHORS, grid[0]):
            raise DefinitionError(f"it needs `num_object: {_ANCHORS}` and `side: {grid[0]:g}`.")
        if not has_ssd_rows(shapes[1]):
            raise DefinitionError(f"it needs labels of the shape (1, 1, B, 8), not {shapes[1]}.")
        if options.nms < 0:
            self.warn("without `nms` it gives no boxes, as in Intel Caffe.")
        self._anchors = self.context.tensor(anchor_sizes(options.biases, range(_ANCHORS)) / grid)
        return [(shapes[0][0], options.num_class + 4 * _ANCHORS * options.side**2)]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        options, cells = (
            self.definition.eval_detection_param,
            by_anchor(inputs[0].detach(), _ANCHORS),
        )
        truths, rows = Truths.of(inputs[1], len(cells), options.num_class), cells.flatten(1, 3)
        sure, (p, labels) = rows[..., 4].sigmoid(), rows[..., 5:].softmax(2).max(2)
        scores = (sure, p, sure * p)[options.score_type]
        boxes, scores, labels, kept = best_boxes(
            decoded(cells, self._anchors.to(cells)).flatten(1, 3),
            scores,
            labels,
            (scores >= _LEAST_SCORE) & (options.nms >= 0),
            options.nms,
        )
        owns = torch.arange(len(cells), device=cells.device)[:, None] == truths.images
        fitting = owns[:, None] & (labels[..., None] == truths.classes)
        overlaps = overlap(boxes[:, :, None], truths.boxes).where(fitting, -1)
        most, best = torch.constant_pad_nd(overlaps, (0, 1), -2).max(2, keepdim=True)
        hits = torch.zeros_like(overlaps, dtype=torch.bool)
        hits |= best == torch.arange(hits.shape[2], device=hits.device)
        hits &= (most >= options.threshold) & fitting & kept[..., None]
        true = (hits & (hits.cumsum(1) == 1)).any(2)
        false = (hits.any(2) & ~true) | ~fitting.any(2)
        found = torch.stack([labels, scores, true, false], 2).where(kept[..., None], 0)
        order = labels.where(kept, options.num_class).argsort(stable=True)
        found = found.gather(1, order[..., None].expand_as(found)).flatten(1)
        classes = truths.classes[:, None] == torch.arange(options.num_class, device=found.device)
        counts = owns.to(found.dtype) @ classes.to(found.dtype)
        spare = 4 * rows.shape[1] - found.shape[1]
        return [torch.cat([counts, torch.constant_pad_nd(found, (0, spare))], 1)]

    def sample_values(self, shape: Shape, bottoms: Shapes, random: Generator) -> ArrayLike:
        return sample_labels(shape, random)


class SegmentationEvaluate(Layer, kind="SegmentationEvaluate", fork=YOLO):
    """iou = the intersection over the union of the places above `threshold`, for each channel.

    Bottoms: p (N, C, H, W), from 0 to 1; masks (N, C, H', W').
    Tops: iou (1, 1, 1, C).
    Surprises: Only the first image counts. If the sizes differ, p is cut to 255 steps and resized,
        and a channel without any mask gets -1.
    """

    bottom_count = (2, 2)
    label_bottoms = (0, 1)
    needs_labels = summarizes = True

    def top_shapes(self, shapes: Shapes) -> Shapes:
        if image_shape(shapes[0])[1] != image_shape(shapes[1])[1]:
            raise DefinitionError(f"its bottoms need the same channels, but have {list(shapes)}.")
        if shapes[0][0] > 1:
            self.warn("it scores only the first image of a batch, as in MobileNet-YOLO.")
        return [(1, 1, 1, shapes[1][1])]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if not (least := float(readable(bottom[1].data).min())) >= 0:
            raise DataError(f"its masks hold {least:g}. They go from 0 to 1, and none is ignored.")
        super().forward(bottom, top)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        limit, p = self.definition.segmentation_evaluate_param.threshold, inputs[0][0].detach()
        true, same = inputs[1][0] > limit, p.shape == inputs[1].shape[1:]
        found = p > limit if same else _resized(p, true.shape) > int(np.float32(limit) * 255)
        iou = (found & true).sum((1, 2)) / (found | true).sum((1, 2)).clamp(min=1)
        return [(iou if same else iou.where(true.flatten(1).any(1), -1)).view(1, 1, 1, -1)]


def _resized(p: Tensor, shape: Shape) -> Tensor:
    steps = to_array((p * 255).clamp(0, 255)).astype(np.uint8)
    maps = [images.resize(each[None], *shape[1:]) for each in steps]
    return torch.from_numpy(np.concatenate(maps)).to(p.device)
