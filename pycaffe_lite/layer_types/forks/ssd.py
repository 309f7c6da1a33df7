"""The layers of SSD's inference: Permute, PriorBox and DetectionOutput."""

from __future__ import annotations

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats import schema
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.formats.schema import Message
from pycaffe_lite.layer_types.base import Blobs, Flags, Layer, Shapes, Tensors, four_axes, positive
from pycaffe_lite.layer_types.blob import to_array


class Permute(Layer, kind="Permute"):
    def top_shapes(self, shapes: Shapes) -> Shapes:
        order, shape = list(self.definition.permute_param.order), shapes[0]
        self._order = order + [axis for axis in range(len(shape)) if axis not in order]
        if len(self._order) != len(shape):
            raise DefinitionError(f"order {order} must list distinct axes of the shape {shape}.")
        return [tuple(shape[axis] for axis in self._order)]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [inputs[0].permute(self._order)]


class PriorBox(Layer, kind="PriorBox"):
    """The default boxes at each place of a map, as shares of the image, and their variances."""

    bottom_count = (2, 2)

    def configure(self) -> None:
        self._options = options = self.definition.prior_box_param
        small, large = options.min_size, options.max_size
        if min([*small, *options.aspect_ratio, *options.variance], default=0) <= 0 or not small:
            raise DefinitionError(
                "it needs a min_size; sizes, ratios and variances must be above 0."
            )
        if large and (len(large) != len(small) or any(map(float.__le__, large, small))):
            raise DefinitionError("it needs no max_size, or a larger one for each min_size.")
        if len(options.variance) not in (0, 1, 4):
            raise DefinitionError(f"it takes 1 or 4 variance values, not {len(options.variance)}.")
        ratios = [1.0]
        for ratio in options.aspect_ratio:
            if all(abs(ratio - known) >= 1e-6 for known in ratios):
                ratios += [ratio, 1 / ratio] if options.flip else [ratio]
        self._sizes: list[tuple[float, float]] = []  # width, height
        for i, size in enumerate(map(int, small)):  # SSD drops the fractions.
            self._sizes.append((size, size))
            if large:
                self._sizes.append((math.sqrt(size * int(large[i])),) * 2)
            self._sizes += [(size * math.sqrt(r), size / math.sqrt(r)) for r in ratios[1:]]

    def top_shapes(self, shapes: Shapes) -> Shapes:
        height, width = four_axes(shapes[0])[2:]
        image = np.array(
            _width_and_height(self._options, "img_size", "img") or four_axes(shapes[1])[:1:-1]
        )
        step = _width_and_height(self._options, "step", "step") or image / (width, height)
        places = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1)[:, :, None]
        centres, half = (places + self._options.offset) * step, np.array(self._sizes) / 2
        boxes = np.concatenate([(centres - half) / image, (centres + half) / image], -1)
        variances = np.broadcast_to(list(self._options.variance) or [0.1], boxes.shape)
        both = np.stack([boxes.clip(0, 1) if self._options.clip else boxes, variances])
        self._priors = self.context.tensor(both.reshape(1, 2, -1).astype(np.float32))
        return [tuple(self._priors.shape)]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [self._priors]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        pass


def _width_and_height(options: Message, both: str, prefix: str) -> tuple[float, float] | None:
    halves = (f"{prefix}_w", f"{prefix}_h")
    names = halves if any(map(options.HasField, halves)) else (both, both)
    if not any(map(options.HasField, names)):
        return None
    width, height = (getattr(options, name) for name in names)
    if min(width, height) <= 0 or (names == halves and options.HasField(both)):
        raise DefinitionError(f"give either {both}, or {' and '.join(halves)}; all above 0.")
    return width, height


class DetectionOutput(Layer, kind="DetectionOutput"):
    """Rows of image, class, score, left, top, right and bottom: by image, class, and falling score.

    If nothing is found at all, each image gets one row of its number and -1s.
    """

    bottom_count = (3, 4)
    label_bottoms = (0, 1, 2)

    def configure(self) -> None:
        self._options = options = self.definition.detection_output_param
        self._classes = positive(options, "num_classes")
        self._box_sets = 1 if options.share_location else self._classes
        self._overlap: float = (
            options if options.HasField("nms_threshold") else options.nms_param
        ).nms_threshold
        limits = [each.top_k for each in (options, options.nms_param) if each.HasField("top_k")]
        self._top_k: int | None = limits[0] if limits and limits[0] >= 0 else None
        stated = options.HasField("confidence_threshold")
        self._least_score = np.float32(options.confidence_threshold if stated else -np.inf)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        priors = four_axes(shapes[2])[2] // 4
        found = [(shape[:1], math.prod(shape[1:])) for shape in shapes[:2]]
        wanted = [(shapes[0][:1], priors * n) for n in (4 * self._box_sets, self._classes)]
        if found != wanted or four_axes(shapes[2])[1] != 2:
            raise DefinitionError(
                f"{priors} priors and {self._classes} classes need {wanted[0][1]} offsets and "
                f"{wanted[1][1]} scores for each image, but the shapes are {list(shapes)}."
            )
        return [(1, 1, 1, 7)]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        self.store_resized(top, self.compute([blob.data for blob in bottom], []))

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        images = inputs[0].shape[0]
        priors, variances = inputs[2][0].reshape(2, -1, 1, 4)
        boxes = self._decode(inputs[0].reshape(images, -1, self._box_sets, 4), priors, variances)
        scores = inputs[1].reshape(images, -1, self._classes)
        pairs = zip(to_array(boxes.detach()), to_array(scores.detach()), strict=True)
        rows = np.concatenate([self._detect(image, *pair) for image, pair in enumerate(pairs)])
        if not len(rows):
            rows = np.array([[image] + [-1] * 6 for image in range(images)], np.float32)
        return [self.context.tensor(rows)[None, None]]

    def _decode(self, offsets: Tensor, priors: Tensor, variances: Tensor) -> Tensor:
        if not self._options.variance_encoded_in_target:
            offsets = offsets * variances
        code, size = schema.enum_name(self._options, "code_type"), priors[..., 2:] - priors[..., :2]
        if code != "CENTER_SIZE":
            return priors + (offsets if code == "CORNER" else offsets * size.repeat(1, 1, 2))
        centre = (priors[..., :2] + priors[..., 2:]) / 2 + offsets[..., :2] * size
        half = offsets[..., 2:].exp() * size / 2
        return torch.cat([centre - half, centre + half], -1)

    def _detect(self, image: int, boxes: Floats, scores: Floats) -> Floats:
        found = [np.empty((0, 7), np.float32)]
        for label in range(self._classes):
            if label == self._options.background_label_id:
                continue
            order = np.flatnonzero(scores[:, label] > self._least_score)
            order = order[np.argsort(-scores[order, label], kind="stable")][: self._top_k]
            own = boxes[order, label % self._box_sets]
            kept = _suppress(own, self._overlap, self._options.nms_param.eta)
            heads = np.broadcast_to(np.array([image, label], np.float32), (len(kept), 2))
            found.append(np.column_stack([heads, scores[order[kept], label], own[kept]]))
        rows = np.concatenate(found)
        if self._options.keep_top_k < 0:
            return rows
        best: Floats = rows[
            np.sort(np.argsort(-rows[:, 2], kind="stable")[: self._options.keep_top_k])
        ]
        return best


def _suppress(boxes: Floats, limit: float, eta: float) -> NDArray[np.intp]:
    """Going down the list, keep each box that overlaps no kept one by more than `limit`."""
    areas = (boxes[:, 2:] - boxes[:, :2]).clip(0).prod(1)
    worst, kept = np.zeros(len(boxes), np.float32), []
    for i, box in enumerate(boxes):
        if worst[i] > limit:
            continue
        kept.append(i)
        rest = slice(i + 1, None)
        sides = np.minimum(boxes[rest, 2:], box[2:]) - np.maximum(boxes[rest, :2], box[:2])
        shared = sides.clip(0).prod(1)
        union = np.where(shared > 0, areas[rest] + areas[i] - shared, 1)
        np.maximum(worst[rest], shared / union, out=worst[rest])
        if eta < 1 and limit > 0.5:
            limit *= eta
    return np.array(kept, np.intp)
