"""The layers of the YOLO ports that a deploy net holds: Reorg and the two detection outputs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from pycaffe_lite.core.checks import image_shape, positive
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.caffe_pb2 import (
    LayerParameter,
    YoloDetectionOutputParameter,
    Yolov3DetectionOutputParameter,
)
from pycaffe_lite.formats.fork_table import YOLO
from pycaffe_lite.kernels import centred_boxes, suppression
from pycaffe_lite.layer_types.forks.ssd import Detector, found_rows


def anchor_sizes(biases: Sequence[float], chosen: Sequence[int]) -> Floats:
    """The width and height of each chosen anchor."""
    needed = 2 * max(chosen, default=-1) + 2
    if len(biases) < needed or not all(0 < size < math.inf for size in biases):
        raise DefinitionError(
            f"it needs {needed} `biases` above 0, a width and a height for each anchor, but has "
            f"{len(biases)}: {', '.join(f'{size:g}' for size in biases) or 'none'}."
        )
    return np.array(biases[:needed], np.float32).reshape(-1, 2)[list(chosen)]


def grid_of(shape: Shape, anchors: int, classes: int, square: bool = False) -> Floats:
    """The width and height of a map of predictions."""
    _, channels, height, width = image_shape(shape)
    if channels != anchors * (5 + classes):
        raise DefinitionError(
            f"{anchors} anchors and {classes} classes need {anchors * (5 + classes)} channels, but "
            f"its bottom has the shape {shape}."
        )
    if square and height != width:
        raise DefinitionError(f"it needs a square map, but its bottom has the shape {shape}.")
    return np.array([int(width), int(height)], np.float32)


def best_boxes(
    boxes: Tensor, scores: Tensor, labels: Tensor, valid: Tensor, limit: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The first three by falling score, and which valid boxes overlap no better one that stays."""
    order = scores.masked_fill(~valid, -math.inf).argsort(descending=True, stable=True)
    if not torch.compiler.is_compiling():  # This only saves time.
        order = order[:, : max(int(valid.sum(1).max()), 1)]
    images = torch.arange(order.shape[0], device=order.device)[:, None]
    boxes, scores, labels, valid = (each[images, order] for each in (boxes, scores, labels, valid))
    plain = boxes.detach().clone()

    def overlapping(first: Tensor) -> Tensor:
        some = plain.gather(1, first[..., None].expand(-1, -1, 4))
        return centred_boxes.overlap(some[:, :, None], plain[:, None]) >= limit

    return boxes, scores, labels, suppression.survivors(valid, overlapping)


class Reorg(Layer, kind="Reorg", fork=YOLO):
    """Darknet's y = x with each block of `stride` x `stride` values moved into the channels.

    Bottoms: x (N, C, H, W), where stride^2 divides C.
    Tops: y (N, C stride^2, H / stride, W / stride), or the other way with `reverse`.
    Surprises: As in Darknet, the blocks are those of x read as (N, C / stride^2, H stride,
        W stride), so they are not neighbours in x. As in the ports, no gradient passes.
    """

    moves_values = own_gradient = True

    def configure(self) -> None:
        self.refuse_in_place()
        self.stride = positive(self.definition.reorg_param, "stride")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        s, (num, channels, height, width) = self.stride, image_shape(shapes[0])
        reverse = self.definition.reorg_param.reverse
        if channels % (s * s) or (not reverse and (height % s or width % s)):
            raise DefinitionError(
                f"{s * s} must divide its channels, and without `reverse` {s} its height and "
                f"width, but its bottom has the shape {shapes[0]}."
            )
        if reverse:
            self.split, self.order = (s, s, channels // s**2, height, width), (0, 3, 4, 1, 5, 2)
            self.result = (channels // s**2, height * s, width * s)
        else:
            self.split, self.order = (channels // s**2, height, s, width, s), (0, 3, 5, 1, 2, 4)
            self.result = (channels * s**2, height // s, width // s)
        return [(num, *self.result)]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [inputs[0].reshape(-1, *self.split).permute(self.order).reshape(-1, *self.result)]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            self.warn("it passes no gradient down, as in the YOLO ports.")
            bottom[0].clear_diff()


class Detections(Detector):
    """Decodes maps of predictions, and keeps the best boxes."""

    options_name: ClassVar[str]
    options: YoloDetectionOutputParameter | Yolov3DetectionOutputParameter
    least_score: float  # that a box may have
    softmax: bool  # over the classes, and not a sigmoid for each

    @classmethod
    def classes_in(cls, layer: LayerParameter) -> tuple[int, int]:
        return getattr(layer, cls.options_name).num_classes + 1, 0

    @classmethod
    def find_more(cls, layer: LayerParameter) -> None:
        getattr(layer, cls.options_name).confidence_threshold = 0

    def anchors_for(self, index: int, shape: Shape) -> Floats:
        """For that bottom, in shares of the image."""
        raise NotImplementedError

    def top_shapes(self, shapes: Shapes) -> Shapes:
        positive(self.options, "num_box"), positive(self.options, "num_classes")
        self.label_bottoms = tuple(range(len(shapes)))
        anchors = [self.anchors_for(*each) for each in enumerate(shapes)]
        self._anchors = list(map(self.context.tensor, anchors))
        grids = ([int(shape[3]), int(shape[2])] for shape in shapes)
        self.anchors_in_cells = list(map(np.multiply, anchors, grids))
        if any(shape[0] != shapes[0][0] for shape in shapes):
            raise DefinitionError(f"its bottoms need one batch size, but have {list(shapes)}.")
        return [(1, 1, 1, 7)]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if bottom[0].shape[0] > 1:
            self.warn(
                "it keeps the images of a batch apart. MobileNet-YOLO mixes their boxes, and "
                "gives them all to image 0, so the results agree only at a batch size of 1."
            )
        self.store_resized(top, self.compute([blob.data for blob in bottom], []))

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        maps = [centred_boxes.by_anchor(x, self.options.num_box) for x in inputs]
        pairs = zip(maps, self._anchors, strict=True)
        boxes = torch.cat([centred_boxes.decoded(x, a.to(x)).flatten(1, 3) for x, a in pairs], 1)
        cells = torch.cat([each[..., 4:].flatten(1, 3) for each in maps], 1)
        # In float64, so that every device and export ranks nearly equal scores alike.
        classes = cells[..., 1:].double()
        best, labels = classes.max(2)
        chance = classes.softmax(2).amax(2) if self.softmax else best.sigmoid()
        scores = (chance * cells[..., 0].double().sigmoid()).to(cells.dtype)
        boxes, scores, labels, kept = best_boxes(
            boxes, scores, labels, scores >= self.least_score, self.options.nms_threshold
        )
        numbers = torch.arange(scores.shape[0], device=scores.device).to(scores.dtype)[:, None]
        heads = torch.stack([numbers.expand_as(scores), labels + 1, scores], 2)
        rows = torch.cat([heads, *centred_boxes.corners(boxes)], 2)
        return [found_rows(rows, kept, numbers)]


class YoloDetectionOutput(Detections, kind="YoloDetectionOutput", fork=YOLO):
    """YOLOv2's boxes, without those that overlap a better one, whatever their classes.

    score = sigmoid(objectness) max(softmax(classes)). `biases` are in cells.

    Bottoms: one or two maps (N, num_box (5 + num_classes), S, S).
    Tops: (1, 1, D, 7), as DetectionOutput's but sorted by image and falling score.
    Surprises: Classes count from 1. Boxes are not cut at the edges. `side` is not read.
    """

    bottom_count = (1, 2)
    options_name, softmax = "yolo_detection_output_param", True

    def configure(self) -> None:
        self.options = self.definition.yolo_detection_output_param
        self.least_score = self.options.confidence_threshold

    def anchors_for(self, index: int, shape: Shape) -> Floats:
        count = self.options.num_box
        grid = grid_of(shape, count, self.options.num_classes, square=True)
        return anchor_sizes(self.options.biases, range(count)) / grid


class Yolov3DetectionOutput(Detections, kind="Yolov3DetectionOutput", fork=YOLO):
    """YOLOv3's boxes, without those that overlap a better one, whatever their classes.

    score = sigmoid(objectness) max(sigmoid(classes)). `biases` are in pixels. Each bottom has its
    `anchors_scale`, the pixels of a cell, and takes the next part of `mask` for its anchors.

    Bottoms: `mask_group_num` maps (N, num_box (5 + num_classes), H, W), each with its own size.
    Tops: (1, 1, D, 7), as DetectionOutput's but sorted by image and falling score.
    Surprises: Classes count from 1. A box has only its best class, and is not cut at the edges.
    """

    bottom_count = (1, None)
    options: Yolov3DetectionOutputParameter
    options_name, softmax = "yolov3_detection_output_param", False

    def configure(self) -> None:
        self.options = options = self.definition.yolov3_detection_output_param
        self.least_score = float(np.nextafter(np.float32(options.confidence_threshold), np.inf))
        maps = len(self.definition.bottom)
        self._group = len(options.mask) // maps
        if options.mask_group_num != maps or len(list(filter(None, options.anchors_scale))) < maps:
            raise DefinitionError(
                f"its {maps} bottoms need `mask_group_num: {maps}`, and an anchors_scale each."
            )
        if (maps - 1) * self._group + options.num_box > len(options.mask):
            raise DefinitionError(f"it needs {options.num_box} `mask` entries for each bottom.")
        if options.nms_threshold >= 1:
            raise DefinitionError(f"nms_threshold must be below 1, not {options.nms_threshold:g}.")

    def anchors_for(self, index: int, shape: Shape) -> Floats:
        options = self.options
        pixels = grid_of(shape, options.num_box, options.num_classes) * options.anchors_scale[index]
        return (
            anchor_sizes(options.biases, options.mask[index * self._group :][: options.num_box])
            / pixels
        )
