"""The layers of SSD's inference: Permute, PriorBox and DetectionOutput."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from pycaffe_lite.core.checks import four_axes, positive
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.data.detection.results import ResultFiles
from pycaffe_lite.errors import DefinitionError, printable
from pycaffe_lite.formats import paths, schema
from pycaffe_lite.formats.caffe_pb2 import LayerParameter, PriorBoxParameter
from pycaffe_lite.formats.fork_table import SSD
from pycaffe_lite.formats.run_state import Stateful
from pycaffe_lite.kernels import suppression, tracing
from pycaffe_lite.layer_types.forks import ssd_boxes

_MOST_CANDIDATES = 100  # of a class, where no threshold thins them out


class Permute(Layer, kind="Permute", fork=SSD):
    """y = x with its axes in the order `order`.

    Bottoms: x (...).
    Tops: y (...), whose axis i is axis order[i] of x.
    Surprises: The axes that are not listed follow, in their old order.
    """

    moves_values = True
    restates = True

    def top_shapes(self, shapes: Shapes) -> Shapes:
        order, shape = list(self.definition.permute_param.order), shapes[0]
        self.order = order + [axis for axis in range(len(shape)) if axis not in order]
        if len(self.order) != len(shape):
            raise DefinitionError(f"order {order} must list distinct axes of the shape {shape}.")
        return [tuple(shape[axis] for axis in self.order)]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [inputs[0].permute(self.order)]


class PriorBox(Layer, kind="PriorBox", fork=SSD):
    """The default boxes around each place of a map, as shares of the image, and their variances.

    Each `min_size` s gives a square of side s, one of side sqrt(s max_size) if there is a
    `max_size`, and a box s sqrt(r) wide and s / sqrt(r) high for each aspect ratio r but 1.
    Their centre = (place + `offset`) step.

    Bottoms: a map (N, C, H, W); the image (N, C', H', W'). Only their sizes are read.
    Tops: (1, 2, 4 H W B), for B boxes at each place: left, top, right and bottom; then variances.
    Surprises: `flip` is on by default, and adds 1 / r for each r. Sizes lose their fractions.
    """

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
        # Rounded as in the fork: the last bit decides between priors that fit an object alike.
        roots = np.sqrt(np.array(ratios[1:], np.float32)).tolist()
        self.sizes: list[tuple[float, float]] = []  # width, height
        for i, size in enumerate(map(int, small)):  # SSD drops the fractions.
            self.sizes.append((size, size))
            if large:
                self.sizes.append((math.sqrt(size * int(large[i])),) * 2)
            self.sizes += [(size * root, size / root) for root in roots]

    def top_shapes(self, shapes: Shapes) -> Shapes:
        height, width = map(int, four_axes(shapes[0])[2:])
        stated = width_and_height(self._options, "img_size", "img")
        image = np.array(stated or [int(size) for size in four_axes(shapes[1])[:1:-1]])
        step = width_and_height(self._options, "step", "step") or image / (width, height)
        places = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1)[:, :, None]
        centres = (places + self._options.offset).astype(np.float32) * np.array(step, np.float32)
        half = np.array(self.sizes, np.float32).astype(np.float64) / 2
        boxes = np.concatenate([(centres - half) / image, (centres + half) / image], -1)
        variances = np.broadcast_to(list(self._options.variance) or [0.1], boxes.shape)
        both = np.stack([boxes.clip(0, 1) if self._options.clip else boxes, variances])
        self._priors = self.context.tensor(both.reshape(1, 2, -1).astype(np.float32))
        return [tuple(self._priors.shape)]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [self._priors.to(inputs[0])]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        pass


def width_and_height(
    options: PriorBoxParameter, both: str, prefix: str
) -> tuple[float, float] | None:
    halves = (f"{prefix}_w", f"{prefix}_h")
    names = halves if any(map(options.HasField, halves)) else (both, both)
    if not any(map(options.HasField, names)):
        return None
    width, height = (getattr(options, name) for name in names)
    if min(width, height) <= 0 or (names == halves and options.HasField(both)):
        raise DefinitionError(f"give either {both}, or {' and '.join(halves)}; all above 0.")
    return width, height


def found_rows(rows: Tensor, kept: Tensor, numbers: Tensor) -> Tensor:
    """The kept rows as (1, 1, D, 7). If there are none, each image's number and -1s."""
    rows = torch.cat([rows.flatten(0, -2), torch.constant_pad_nd(numbers, (0, 6), -1)])
    return rows[torch.cat([kept.flatten(), (~kept.any()).expand(numbers.shape[0])])][None, None]


class Detector(Layer):
    """Its top holds rows of image, class, score and corners."""

    discontinuous = detects = True
    data_dependent_axis = 2

    @classmethod
    def classes_in(cls, layer: LayerParameter) -> tuple[int, int]:
        """How many numbers of classes there are, and which of them is the background's."""
        raise NotImplementedError

    @classmethod
    def find_more(cls, layer: LayerParameter) -> None:
        """Change the definition, so that it gives boxes whatever their scores."""
        raise NotImplementedError


class DetectionOutput(Detector, kind="DetectionOutput", fork=SSD):
    """The priors moved by the offsets, without boxes that overlap a better one of their class.

    With the default `code_type`, box = prior + variance offset.

    Bottoms: offsets (N, 4 P), or (N, 4 P num_classes) without `share_location`; scores (N, P
        num_classes); priors (1, 2, 4 P); optionally a fourth, which is not read.
    Tops: (1, 1, D, 7): rows of image, class, score, left, top, right and bottom, sorted by image,
        class and falling score.
    Surprises: D depends on the data. If nothing is found at all, each image gets one row of its
        number and -1s. `save_output_param` needs a directory, a format, a label map and a list of
        sizes that exist. Without one of them nothing is saved, and no export or module ever saves.
    """

    bottom_count = (3, 4)
    label_bottoms = (0, 1, 2)

    @classmethod
    def classes_in(cls, layer: LayerParameter) -> tuple[int, int]:
        options = layer.detection_output_param
        return options.num_classes, options.background_label_id

    @classmethod
    def find_more(cls, layer: LayerParameter) -> None:
        options = layer.detection_output_param
        options.ClearField("confidence_threshold")
        if not options.HasField("top_k") and options.nms_param.top_k < 1:
            options.nms_param.top_k = _MOST_CANDIDATES

    _results: ResultFiles | None = None

    def configure(self) -> None:
        self._options = options = self.definition.detection_output_param
        self.classes = positive(options, "num_classes")
        if options.visualize:
            self.warn(
                "visualize is ignored, and so is save_file. `predict --draw` draws the boxes."
            )
        self.box_sets = 1 if options.share_location else self.classes
        self.overlap: float = (
            options if options.HasField("nms_threshold") else options.nms_param
        ).nms_threshold
        limits = [each.top_k for each in (options, options.nms_param) if each.HasField("top_k")]
        self.top_k: int | None = limits[0] if limits and limits[0] >= 0 else None
        stated = options.HasField("confidence_threshold")
        self.least_score: float = options.confidence_threshold if stated else -math.inf

    def setup(self, shapes: Shapes) -> None:
        options = self._options.save_output_param
        needed = ("output_directory", "output_format", "label_map_file", "name_size_file")
        if not all(getattr(options, name) for name in needed):
            return
        for name in needed[2:]:
            setattr(
                options, name, path := printable(paths.find(getattr(options, name), self.place))
            )
            if not os.path.exists(path):  # noqa: PTH110 (Path raises for some names)
                # Published deploy nets name their author's files, and must run without them.
                self.warn(f"its detections are not saved, since there is no {path}.")
                return
            self.context.inputs.append(path)
        folder = paths.find_output(options.output_directory, self.place)
        try:
            self._results = ResultFiles(self._options, folder, self.context.inputs)
        except DefinitionError as error:
            self.warn(f"its detections are not saved: {error}")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        ssd_boxes.check_predictions(shapes, self.box_sets, self.classes)
        return [(1, 1, 1, 7)]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        self.store_resized(top, self.compute([blob.data for blob in bottom], []))
        if self._results:
            self._results.add(ssd_boxes.on_host(top[0].data).reshape(-1, 7), bottom[0].shape[0])

    def hidden_parts(self) -> Mapping[str, Stateful]:
        return {"results": self._results} if self._results else {}

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        images = inputs[0].shape[0]
        priors, variances = inputs[2][0].reshape(2, -1, 1, 4)
        boxes = self._decode(inputs[0].reshape(images, -1, self.box_sets, 4), priors, variances)
        scores = inputs[1].reshape(images, -1, self.classes).transpose(1, 2)
        labels = torch.arange(self.classes, device=scores.device)[:, None]
        valid = (scores > self.least_score) & (labels != self._options.background_label_id)
        scores, order = tracing.sort(scores.masked_fill(~valid, -math.inf), descending=True)
        most = scores.shape[2] if self.top_k is None else self.top_k
        if not torch.compiler.is_compiling():  # This only saves time.
            most = min(most, int(valid.sum(2).max()))
        scores, order = scores[..., : max(most, 1)], order[..., : max(most, 1)]
        boxes = boxes.transpose(1, 2).expand(-1, self.classes, -1, -1)
        boxes = boxes.gather(2, order[..., None].expand(-1, -1, -1, 4))
        kept = self._suppress(boxes.detach(), (scores > -math.inf) & (most > 0)).flatten(1)
        if self._options.keep_top_k >= 0:
            ranked = scores.flatten(1).masked_fill(~kept, -math.inf)
            best = tracing.sort(ranked, descending=True)[1][:, : self._options.keep_top_k]
            kept = kept & torch.zeros_like(kept).scatter(1, best, True)
        numbers = torch.arange(images, device=scores.device).to(scores.dtype)[:, None]
        heads = torch.broadcast_tensors(numbers[..., None], labels.to(scores.dtype), scores)
        return [found_rows(torch.cat([torch.stack(heads, 3), boxes], 3), kept, numbers)]

    def _decode(self, offsets: Tensor, priors: Tensor, variances: Tensor) -> Tensor:
        if not self._options.variance_encoded_in_target:
            offsets = offsets * variances
        boxes = ssd_boxes.decode(schema.enum_name(self._options, "code_type"), offsets, priors)
        return boxes.clamp(0, 1) if self._options.clip else boxes

    def _suppress(self, boxes: Tensor, candidates: Tensor) -> Tensor:
        """Going down each class's list, keep the boxes that overlap no kept one by over the limit.

        Each turn keeps the first box left, in all classes and images at once.
        """
        tracing.refuse_jit()
        eta, enough = self._options.nms_param.eta, self._options.keep_top_k
        low, high = boxes[..., :2].clone(), boxes[..., 2:].clone()
        areas = (high - low).relu().prod(3)

        def unfinished(left: Tensor, kept: Tensor, worst: Tensor, limit: Tensor) -> Tensor:
            return left.any() if enough < 0 else (left.any(2) & (kept.sum(2) < enough)).any()

        def turn(left: Tensor, kept: Tensor, worst: Tensor, limit: Tensor) -> tuple[Tensor, ...]:
            first = left.byte().argmax(2, keepdim=True)
            corner = first[..., None].expand(-1, -1, -1, 2)
            sides = high.minimum(high.gather(2, corner)) - low.maximum(low.gather(2, corner))
            shared = sides.relu().prod(3)
            union = torch.where(shared > 0, areas + areas.gather(2, first) - shared, 1)
            worst = worst.maximum(shared / union)
            limit = torch.where(limit > 0.5, limit * min(eta, 1), limit)
            rest = left.scatter(2, first, False)
            return rest & ~(worst > limit), kept | (left & ~rest), worst, limit

        limit = areas.new_full((), self.overlap)
        state = (candidates, torch.zeros_like(candidates), torch.zeros_like(areas), limit)
        return suppression.repeated(unfinished, turn, state)[1]
