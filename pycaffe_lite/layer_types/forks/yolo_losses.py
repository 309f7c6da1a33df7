"""The losses of the YOLO ports. Each works out its diff, and reports the sum of its squares."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike
from torch import Tensor

from pycaffe_lite import glog
from pycaffe_lite.core.checks import image_shape, positive
from pycaffe_lite.core.context import readable, record_name
from pycaffe_lite.core.layer import Blobs, Flags, Shapes, Tensors
from pycaffe_lite.data.detection.boxes import CLASS, COLUMNS, CORNERS, IMAGE
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats import schema
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.fork_table import YOLO
from pycaffe_lite.formats.run_state import State, Stateful
from pycaffe_lite.kernels import repeatable
from pycaffe_lite.kernels.centred_boxes import ascent, at_origin, by_anchor, decoded, overlap
from pycaffe_lite.layer_types.forks.yolo import anchor_sizes, grid_of
from pycaffe_lite.layer_types.losses.value_losses import Loss

MOST_OBJECTS = 300  # in an image, in YOLO's labels


class Truths(NamedTuple):
    """The objects of a batch, in the order of the labels."""

    images: Tensor
    classes: Tensor  # from 0
    boxes: Tensor  # centre and size

    @classmethod
    def of(cls, labels: Tensor, images: int, classes: int | None) -> Truths:
        """From YOLO's labels or SSD's. `classes`: how many there are, if that matters."""
        rows = readable(labels).detach()
        if has_ssd_rows(rows.shape):
            rows = rows.reshape(-1, COLUMNS)[: rows.shape[-2]]
            rows = rows[rows[:, CORNERS].diff(dim=1).ne(0).any(1)]  # Rows of one value are fillers.
            owners, kinds, (low, high) = (
                rows[:, IMAGE],
                rows[:, CLASS] - 1,
                rows[:, CORNERS].chunk(2, 1),
            )
            boxes = torch.cat([(low + high) / 2, high - low], 1)
        else:
            rows = rows.reshape(images, -1, 5)
            listed = (rows[..., 3] == 0).cumsum(1) == 0
            owners, kinds, boxes = listed.nonzero()[:, 0], rows[listed][:, 0], rows[listed][:, 1:]
        good = ((boxes >= 0) & boxes.isfinite()).all(1) & (boxes[:, :2] < 1).all(1)
        good &= (owners >= 0) & (owners < images) & (kinds >= 0) & (kinds < (classes or math.inf))
        if not good.all():
            first = int(good.byte().argmin())
            name = record_name(labels, int(owners[first].nan_to_num(-1, -1, -1)))
            limit = f" Classes go from 1 to num_class, which is {classes}." if classes else ""
            raise DataError(
                f"{name} has an object of class {float(kinds[first]) + 1:g}, with the centre and "
                f"size ({', '.join(f'{x:g}' for x in boxes[first].tolist())}). The centre must lie "
                f"in the image, from 0 to below 1.{limit}"
            )
        return cls(*(each.to(labels.device) for each in (owners.long(), kinds.long(), boxes)))

    def pick(self, index: Tensor) -> Truths:
        return Truths(*(each[index] for each in self))


def has_ssd_rows(shape: Shape) -> bool:
    return len(shape) == 4 and shape[3] == COLUMNS


def need_yolo_labels(shapes: Shapes) -> None:
    rows, whole = math.prod(shapes[1][1:]), 5 * MOST_OBJECTS
    if shapes[1][:1] != shapes[0][:1] or rows != whole or has_ssd_rows(shapes[1]):
        raise DefinitionError(
            f"it needs labels of the shape ({shapes[0][0]}, 1, {MOST_OBJECTS}, 5), but they have "
            f"{shapes[1]}. AnnotatedData gives those with `yolo_data_type: 1`."
        )


def sample_labels(shape: Shape, random: Generator) -> ArrayLike:
    """Two objects of the first class, in either form."""
    labels, boxes = np.zeros(shape).reshape(-1, *shape[-2:]), random.uniform(0.2, 0.4, (2, 4))
    if has_ssd_rows(shape):
        labels[..., CLASS], labels[..., CORNERS] = 1, boxes[0] + (0, 0, 0.3, 0.3)
    else:
        labels[:, :2, 1:] = boxes
    return labels.reshape(shape)


class Progress:
    """The line in which MobileNet-YOLO sums up every `period` passes but the last of them."""

    _NAMES = ("obj", "iou", "cat", "recall", "recall75")

    def __init__(self, tag: str, period: int) -> None:
        self._tag, self._period = tag, period
        self._passes = self._counted = self._objects = 0
        self._sums = np.zeros(6, np.float32)

    def add(self, objectness: Tensor, matches: Tensor) -> None:
        """`matches` has a row of objectness, overlap and the class's score for each."""
        self._passes, self._objects = self._passes + 1, self._objects + len(matches)
        if self._passes % self._period:
            self._sums[0] += float(objectness)
            if len(matches):
                hits = [matches[:, 1:2] > least for least in (0.5, 0.75)]
                self._sums[1:] += torch.cat([matches, *hits], 1).mean(0).tolist()
                self._counted += 1
        elif self._counted:
            means = zip(self._NAMES, self._sums[1:] / self._counted, strict=True)
            facts = {"noobj": self._sums[0] / self._period, **dict(means)}
            shown = " ".join(f"{name}: {glog.number(float(x))}" for name, x in facts.items())
            glog.caffe(self._tag, f"{shown} count: {self._objects // self._counted}")
            self._sums[:], self._counted, self._objects = 0, 0, 0

    def save(self) -> State:
        return {"counts": [self._passes, self._counted, self._objects], "sums": self._sums.copy()}

    def load(self, state: State) -> None:
        self._passes, self._counted, self._objects = map(int, state["counts"])
        self._sums = np.array(state["sums"], np.float32).reshape(6)


class SquaredDiffs(Loss):
    """`errors` gives the loss, and the diff before it is divided by the batch size."""

    label_bottoms: tuple[int, ...] = (1,)

    def errors(self, x: Tensor, *labels: Tensor) -> Tensors:
        raise NotImplementedError

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = inputs[0]
        with torch.no_grad():
            loss, diff, *rest = self.errors(*inputs)
            diff = diff / len(x)
        if x.requires_grad:  # Under autograd, the diff is the gradient.
            loss = loss + ((x - x.detach()) * diff).sum()
        return [loss, diff, *rest]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            bottom[0].diff = self.kept[0] * top[0].diff


class GridLoss(SquaredDiffs):
    """Each object goes to anchors of the cell that holds its centre. A slot is one such anchor."""

    progress: Progress
    reports = True

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        super().forward(bottom, top)
        if self.reports:
            self.progress.add(*self.kept[1:])

    def hidden_parts(self) -> Mapping[str, Stateful]:
        return {"progress": self.progress}

    def sample_values(self, shape: Shape, bottoms: Shapes, random: Generator) -> ArrayLike:
        return sample_labels(shape, random)


def _near_an_object(boxes: Tensor, truths: Truths, limit: float, kind: str = "IOU") -> Tensor:
    """For each slot, whether its box overlaps an object of its image by more than the limit."""
    near = overlap(boxes.flatten(1, 3)[truths.images], truths.boxes[:, None], kind) > limit
    owns = torch.arange(len(boxes), device=boxes.device)[:, None] == truths.images
    return (owns.float() @ near.float()).flatten() > 0


def _first_slots(truths: Truths, cells: Tensor) -> tuple[Tensor, Tensor]:
    """That of each object's cell, and where in the cell its centre lies."""
    _, height, width, anchors, _ = cells.shape
    places = truths.boxes[:, :2] * cells.new_tensor([width, height])
    column, row = places.long().T
    return ((truths.images * height + row) * width + column) * anchors, places - places.trunc()


def _outermost(slots: Tensor, total: int, end: str) -> Tensor:
    """Which of the matches is the first ("amin") or the last ("amax") for its slot."""
    turns = torch.arange(len(slots), device=slots.device)
    found = slots.new_zeros(total).scatter_reduce(0, slots, turns, end, include_self=False)
    return found[slots] == turns


def _as_map(diff: Tensor, cells: Tensor) -> Tensor:
    return diff.view(cells.shape).permute(0, 3, 4, 1, 2).flatten(1, 2)


class RegionLoss(GridLoss, kind="RegionLoss", fork=YOLO):
    """YOLOv2's loss = sum(diff^2) / N, with the errors of boxes, objectness and softmax as diff.

    Each object goes to the anchor of its cell that is most like it in size. Other boxes learn the
    objectness 0, unless they overlap an object by more than `thresh`.

    Bottoms: x (N, num (5 + num_class), S, S); labels (N, 1, 300, 5) of class, centre and size, or
        SSD's labels (1, 1, B, 8).
    Tops: loss ().
    Surprises: The labels choose the port: YOLO's mean MobileNet-YOLO, and SSD's mean Intel Caffe.
        Intel's loss is not divided by N, its errors of boxes stop at 1, and its error of objectness
        is 2 (1 - objectness)^3 whatever `rescore` says. Of two objects in one slot the last wins.
    """

    def configure(self) -> None:
        self._options = options = self.definition.region_loss_param
        self._sizes = anchor_sizes(options.biases, range(positive(options, "num")))
        self.progress = Progress("region_loss_layer.cpp:384", 10)
        if options.coords != 4:
            raise DefinitionError(f"coords must be 4, not {options.coords}.")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        options = self._options
        grid = grid_of(shapes[0], options.num, positive(options, "num_class"), square=True)
        self._anchors = self.context.tensor(self._sizes / grid)
        self._is_intels = has_ssd_rows(shapes[1])
        self.reports = not self._is_intels
        if not self._is_intels:
            need_yolo_labels(shapes)
        elif options.side != grid[0]:
            raise DefinitionError(f"side is {options.side}, but its bottom has {shapes[0]}.")
        return [()]

    def errors(self, x: Tensor, *labels: Tensor) -> Tensors:
        options, truths = self._options, Truths.of(labels[0], len(x), self._options.num_class)
        cells, anchors = by_anchor(x, options.num), self._anchors.to(x)
        rows, boxes = cells.flatten(0, 3), decoded(cells, anchors)
        diff, objectness = torch.zeros_like(rows), rows[:, 4].sigmoid()
        slopes = objectness * (1 - objectness)
        near = _near_an_object(boxes, truths, options.thresh)
        diff[:, 4] = torch.where(near, 0, options.noobject_scale * objectness * slopes)

        (slots, centres), boxes = _first_slots(truths, cells), boxes.flatten(0, 3)
        choices = slots[:, None] + torch.arange(options.num, device=x.device)
        offered = anchors if options.bias_match else boxes[choices, 2:]
        sizes = truths.boxes[:, 2:]
        best = overlap(at_origin(offered), at_origin(sizes[:, None])).argmax(1)
        slots = slots + best
        own, iou = rows[slots], overlap(boxes[slots], truths.boxes)
        place, sure, p = own[:, :2].sigmoid(), objectness[slots], own[:, 5:].softmax(1)
        off = torch.cat([place - centres, own[:, 2:4] - (sizes / anchors[best]).log()], 1)
        if self._is_intels:
            off, doubt = off.clamp(-1, 1), 2 * (1 - sure) ** 3
        elif options.rescore:
            doubt = iou - sure
        else:
            off, doubt = off * (2 - sizes.prod(1, keepdim=True)), 1 - sure
        is_class = truths.classes[:, None] == torch.arange(p.shape[1], device=x.device)
        parts = [
            options.coord_scale * off[:, :2] * place * (1 - place),
            options.coord_scale * off[:, 2:],
            (-options.object_scale * doubt * slopes[slots])[:, None],
            options.class_scale * (p - is_class.to(p.dtype)),
        ]
        last = _outermost(slots, len(rows), "amax")
        diff[slots[last]] = torch.cat(parts, 1)[last]
        loss = diff.square().sum() / (1 if self._is_intels else len(x))
        return [
            loss,
            _as_map(diff, cells),
            objectness.mean(),
            torch.stack([sure, iou, p[is_class]], 1),
        ]


class Yolov3(GridLoss, kind="Yolov3", fork=YOLO):
    """YOLOv3's loss = sum(diff^2) / N for one map, with the errors of sigmoids and sizes as diff.

    An object goes to the anchor that is most like it in size, if `mask` has that one, and to those
    in `mask` that overlap it by more than `iou_thresh`. Other boxes learn the objectness 0, unless
    they overlap an object by more than `thresh`. With an `iou_loss` other than MSE, the boxes' part
    of the sum is iou_normalizer mean(1 - overlap).

    Bottoms: x (N, num (5 + num_class), H, W); labels (N, 1, 300, 5) of class, centre and size.
    Tops: loss ().
    Surprises: Labels are smoothed by 0.1 by default. `noobject_scale` is not read, and
        `object_scale` only with `use_logic_gradient`. The second search leaves out the anchor whose
        number is the best one's place in `mask`, so the best may count twice.
    """

    def configure(self) -> None:
        self._options = options = self.definition.yolov3_param
        self._mask = options.mask[: positive(options, "num")]
        if len(self._mask) < options.num:
            raise DefinitionError(
                f"num is {options.num}, but `mask` has {len(self._mask)} entries."
            )
        self._sizes = anchor_sizes(
            options.biases, range(max(len(options.biases) // 2, max(self._mask) + 1))
        )
        self._by_squares = options.iou_loss == options.MSE
        self._kind = "IOU" if self._by_squares else schema.enum_name(options, "iou_loss")
        self.progress = Progress("yolov3_layer.cpp:764", 16)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        options = self._options
        grid = grid_of(shapes[0], options.num, positive(options, "num_class"))
        self._anchors = self.context.tensor(
            self._sizes / (grid * positive(options, "anchors_scale"))
        )
        need_yolo_labels(shapes)
        return [()]

    def _matches(self, truths: Truths, anchors: Tensor) -> tuple[Tensor, Tensor]:
        """The object and the place in `mask` of each match, in the fork's order."""
        numbers, limit = range(len(anchors)), self._options.iou_thresh
        places = truths.images.new_tensor(
            [self._mask.index(n) if n in self._mask else -1 for n in numbers]
        )
        likeness = overlap(at_origin(anchors), at_origin(truths.boxes[:, None, 2:]), self._kind)
        most, best = likeness.max(1, keepdim=True)
        first = torch.where(most > 0, places[best], -1)
        more = (likeness > limit) & (limit < 1) & (places.new_tensor(numbers) != first)
        chosen = torch.cat([first, torch.where(more, places, -1)], 1)
        return (chosen >= 0).nonzero()[:, 0], chosen[chosen >= 0]

    def errors(self, x: Tensor, *labels: Tensor) -> Tensors:
        options, truths = self._options, Truths.of(labels[0], len(x), self._options.num_class)
        cells, anchors = by_anchor(x, options.num), self._anchors.to(x)
        rows, boxes = cells.flatten(0, 3), decoded(cells, anchors[self._mask])
        diff, objectness = torch.zeros_like(rows), rows[:, 4].sigmoid()
        near = _near_an_object(boxes, truths, options.thresh, self._kind)
        diff[:, 4] = torch.where(near, 0, objectness)

        objects, places = self._matches(truths, anchors)
        truths = truths.pick(objects)
        slots, centres = _first_slots(truths, cells)
        slots, sizes = slots + places, truths.boxes[:, 2:]
        own, boxes = rows[slots], boxes.flatten(0, 3)[slots]
        if self._by_squares:
            wanted = (sizes / anchors[self._mask][places]).log()
            off = torch.cat([own[:, :2].sigmoid() - centres, own[:, 2:4] - wanted], 1)
            off *= options.coord_scale * (2 - sizes.prod(1, keepdim=True))
            iou = overlap(boxes, truths.boxes)
        else:
            off = -options.iou_normalizer * ascent(boxes, truths.boxes, self._kind)
            off[:, 2:] *= own[:, 2:4].exp()
            off = off.nan_to_num(0, 0, 0).clamp(-options.max_delta, options.max_delta)
            iou = overlap(boxes, truths.boxes, "DIOU" if self._kind == "IOU" else self._kind)
        if self._by_squares or not options.accumulate:
            off = off.where(_outermost(slots, len(rows), "amax")[:, None], 0)
        repeatable.add_at(diff, 0, slots[:, None].expand_as(off), off)
        sure = objectness[slots]
        diff[slots, 4] = (sure - 1) * (options.object_scale if options.use_logic_gradient else 1)
        scores = self._learn_classes(diff[:, 5:], own[:, 5:].sigmoid(), slots, truths.classes)

        loss = (diff if self._by_squares else diff[:, 4:]).square().sum()
        if len(slots) and not self._by_squares:
            loss += options.iou_normalizer * (1 - iou).mean()
        if options.use_logic_gradient:
            values = rows.sigmoid()
            if not self._by_squares:  # The fork has put the centre's raw values back by now.
                values[:, :2] = rows[:, :2]
            slopes = values * (1 - values)
            slopes[:, 2:4] = 1
            diff *= slopes
        return [
            loss / len(x),
            _as_map(diff, cells),
            objectness.mean(),
            torch.stack([sure, iou, scores], 1),
        ]

    def _learn_classes(self, diff: Tensor, p: Tensor, slots: Tensor, classes: Tensor) -> Tensor:
        """A slot's first match sets all classes, a later one only its own. Returns p of that."""
        options = self._options
        is_class = classes[:, None] == torch.arange(p.shape[1], device=p.device)
        target, smoothing, own = is_class.to(p.dtype), options.label_smooth_eps, p[is_class]
        whole = plain = options.class_scale * (p - target * (1 - smoothing) - smoothing / 2)
        if options.use_focal_loss:
            q = own[:, None] + 1e-15
            whole = options.class_scale * (p - target) * (q - 1) * (2 * q * q.log() + q - 1) / 2
        first = _outermost(slots, len(diff), "amin")
        diff[slots[first]] = whole[first]
        diff[slots[~first], classes[~first]] = plain[is_class][~first]
        return own


class YoloSeg(SquaredDiffs, kind="YoloSeg", fork=YOLO):
    """loss = sum(diff^2) / N, with diff = object_scale (sigmoid(x) - mask).

    With areas, a place above 0.5 in a mask weighs 2 - area / (H W - area), over the batch.

    Bottoms: x (N, C, H, W); masks, as x, from 0 to 1; optionally the masks' areas (N, C).
    Tops: loss ().
    Surprises: Backward gives diff / N, without the sigmoid's slope. No other option is read.
    """

    bottom_count = (2, 3)
    label_bottoms = (1, 2)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        counts = [math.prod(image_shape(shapes[0])), math.prod(shapes[0][:2])]
        if list(map(math.prod, shapes[1:])) != counts[: len(shapes) - 1]:
            raise DefinitionError(
                f"it needs a mask for each map, and any areas likewise, but has {list(shapes)}."
            )
        return super().top_shapes(shapes)

    def errors(self, x: Tensor, *labels: Tensor) -> Tensors:
        masks = labels[0].reshape(x.shape)
        diff = self.definition.yolo_seg_param.object_scale * (x.sigmoid() - masks)
        if labels[1:]:
            areas = labels[1].reshape(len(x), -1, 1, 1).mean(0)
            diff *= torch.where(masks > 0.5, 2 - areas / (x[0, 0].numel() - areas), 1)
        return [diff.square().sum() / len(x), diff]
