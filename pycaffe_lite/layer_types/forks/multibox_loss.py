"""SSD's loss."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from pycaffe_lite.core.carried_state import Attributes
from pycaffe_lite.core.checks import positive
from pycaffe_lite.core.labels import Divisor
from pycaffe_lite.core.layer import Blobs, Flags, Shapes, Tensors, log_creation
from pycaffe_lite.data.detection.boxes import CLASS, CORNERS, DIFFICULT, IMAGE, Mask
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats import schema
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.fork_table import SSD
from pycaffe_lite.formats.run_state import Stateful
from pycaffe_lite.layer_types.forks import multibox_matching, ssd_boxes
from pycaffe_lite.layer_types.forks.multibox_matching import LEFT_OUT, UNMATCHED, Indices
from pycaffe_lite.layer_types.forks.ssd_boxes import on_host
from pycaffe_lite.layer_types.losses.value_losses import Loss

_FLT_MIN = torch.finfo(torch.float32).tiny


class _Objects(NamedTuple):
    rows: Floats  # of labels, sorted by image
    starts: Indices  # of each image's rows, and the end of the last


class _Choice(NamedTuple):
    matches: Indices  # (images, sets of boxes, priors): an object's number within its image
    negatives: Mask  # (images, priors)


class MultiBoxLoss(Loss, kind="MultiBoxLoss", fork=SSD):
    """loss = (loc_weight smooth_l1(offsets - those to the object) + cross-entropy) / matches

    Each object is matched with its best prior, and other priors with an object that they overlap
    by `overlap_threshold`. The cross-entropy is that of these, and of `neg_pos_ratio` times as many
    of the costliest others, as background.

    Bottoms: offsets (N, 4 P), or (N, 4 P num_classes) without `share_location`; scores (N, P
        num_classes); priors (1, 2, 4 P); labels (1, 1, B, 8), as AnnotatedData gives them.
    Tops: loss ().
    Surprises: An image without objects gives no negative examples. `propagate_down: false` takes
        that bottom's term out of the loss. Only a backward pass forgets the matches: a net that
        only runs forward reuses its first ones for as long as they fit. In `nms_param`, `top_k`
        defaults to 0, which selects nothing. LOGISTIC starts all targets at `background_label_id`,
        and without mining it puts those of later images in wrong places. With
        `encode_variance_in_target`, the gradient lacks one division by the variance.
    """

    bottom_count = (4, 4)
    label_bottoms = (2, 3)
    pairs_records = False
    divisor: Divisor

    def configure(self) -> None:
        self._options = options = self.definition.multibox_loss_param
        self.divisor = Divisor(self.definition.loss_param)
        self._classes = positive(options, "num_classes")
        self._sets = 1 if options.share_location else self._classes
        self._code = schema.enum_name(options, "code_type")
        self._mines = options.mining_type != options.NONE
        self._softmax = options.conf_loss_type == options.SOFTMAX
        self._unspent: list[Tensor] = []  # the choice that no backward pass has used
        self._has_left_fork = 0
        self._check_options()

    def _check_options(self) -> None:
        options, background = self._options, self._options.background_label_id
        if options.HasField("do_neg_mining") and options.do_neg_mining != self._mines:
            raise DefinitionError("do_neg_mining contradicts mining_type. Keep only mining_type.")
        if self._mines and not options.share_location:
            raise DefinitionError("without share_location it needs `mining_type: NONE`.")
        if background >= self._classes and (self._mines or self._softmax):
            raise DefinitionError(
                f"background_label_id must be below num_classes, {self._classes}."
            )
        if options.map_object_to_agnostic and (self._classes, background) != (2, 0):
            raise DefinitionError("map_object_to_agnostic needs 2 classes, with the background 0.")
        if options.mining_type == options.HARD_EXAMPLE and options.sample_size < 1:
            raise DefinitionError(f"sample_size is {options.sample_size}. It must be at least 1.")
        nms = options.nms_param
        if self._mines and options.HasField("nms_param") and nms.nms_threshold > 0 == nms.top_k:
            self.warn("with a top_k of 0, nms_param selects nothing, as in the fork. Set top_k.")

    def setup(self, shapes: Shapes) -> None:
        is_l2 = self._options.loc_loss_type == self._options.L2
        conf = ["softmax_conf"] * 2 if self._softmax else ["logistic_conf"]
        for inner in ("l2_loc" if is_l2 else "smooth_L1_loc", *conf):
            log_creation(f"{self.name}_{inner}")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        ssd_boxes.check_predictions(shapes, self._sets, self._classes)
        ssd_boxes.check_rows(shapes[3], 8, "labels")
        return [()]

    def hidden_parts(self) -> Mapping[str, Stateful]:
        return {"attributes": Attributes(self, ["_unspent", "_has_left_fork"], self.context.device)}

    def sample_values(self, shape: Shape, bottoms: Shapes, random: Generator) -> Floats:
        if shape != bottoms[3]:
            return np.resize(ssd_boxes.sample_boxes(shape[2] // 4, random), shape)
        label = int(not self._options.background_label_id)
        return ssd_boxes.sample_labels(shape[2], bottoms[0][0], label, random)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        objects = self._objects(inputs)
        return self._loss(inputs, objects, self._choose(inputs, objects))

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        inputs = [blob.data for blob in bottom]
        objects = self._objects(inputs)
        choice = self._reused(inputs, objects) or self._choose(inputs, objects)
        self._unspent = [] if self._has_left_fork else list(map(torch.from_numpy, choice))
        self.store(top, self._loss(inputs, objects, choice))

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        for index, length in enumerate((4, self._classes)):
            if propagate_down[index]:
                rows, slopes = self.kept[2 * index : 2 * index + 2]
                diff = slopes.new_zeros(bottom[index].shape)
                diff.view(-1, length)[rows] = slopes * top[0].diff
                bottom[index].diff = diff
        self._unspent = []

    def _objects(self, inputs: Tensors) -> _Objects:
        options = self._options
        limit = None if options.map_object_to_agnostic else self._classes
        rows = ssd_boxes.objects_in(inputs[3], options.background_label_id, limit)
        rows = rows if options.use_difficult_gt else rows[rows[:, DIFFICULT] == 0]
        rows = rows[np.argsort(rows[:, IMAGE], kind="stable")]
        return _Objects(rows, rows[:, IMAGE].searchsorted(np.arange(len(inputs[0]) + 1)))

    def _reused(self, inputs: Tensors, objects: _Objects) -> _Choice | None:
        """The fork appends each pass's choice to a list, and reads the first entry."""
        if not self._unspent:
            return None
        old = _Choice(on_host(self._unspent[0]).astype(np.intp), on_host(self._unspent[1]) > 0)
        counts, shape = np.diff(objects.starts), (len(inputs[0]), inputs[2].shape[2] // 4)
        if (
            old.negatives.shape == shape
            and (
                np.maximum(old.matches.max((1, 2)), -1 + (old.matches != LEFT_OUT).any((1, 2)))
                < counts
            ).all()
        ):
            new = self._choose(inputs, objects, old.matches.copy())
            if new.negatives.sum() == old.negatives.sum():
                self.warn(
                    "no backward pass has followed its last forward pass, so it reuses that one's "
                    "matches, as the fork does. This loss says little. Use DetectionEvaluate."
                )
                return _Choice(new.matches, old.negatives)
        self._has_left_fork = 1  # It would stop here, or read outside its lists.
        return None

    @torch.no_grad()
    def _choose(self, inputs: Tensors, objects: _Objects, given: Indices | None = None) -> _Choice:
        options, priors = self._options, on_host(inputs[2][0, 0]).reshape(-1, 4)
        images, in_nms = len(inputs[0]), options.HasField("nms_param")
        in_nms &= not options.use_prior_for_nms
        moved = np.broadcast_to(priors[:, None], (images, len(priors), self._sets, 4))
        if in_nms or not options.use_prior_for_matching:
            moved = on_host(self._decoded(inputs))
        matches = np.full((images, self._sets, len(priors)), LEFT_OUT)
        overlaps = np.zeros((images, len(priors)), np.float32)
        for image in np.flatnonzero(np.diff(objects.starts)):
            rows = objects.rows[objects.starts[image] : objects.starts[image + 1]]
            matches[image], overlaps[image] = self._match(priors, moved[image], rows)
        choice = _Choice(matches if given is None else given, np.zeros(overlaps.shape, np.bool_))
        if self._mines:
            costs = self._costs(inputs, objects, choice.matches)
            for i, (found,) in enumerate(choice.matches):
                at = moved[i, :, 0] if in_nms else priors
                chosen = multibox_matching.mine(options, found, overlaps[i], costs[i], at)
                choice.negatives[i] = chosen & (found == UNMATCHED)
                if options.mining_type == options.HARD_EXAMPLE:
                    found[(found >= 0) & ~chosen] = UNMATCHED
        return choice

    def _match(self, priors: Floats, moved: Floats, rows: Floats) -> tuple[Indices, Floats]:
        """For one image. The overlaps count only with a shared location."""
        options, classes = self._options, np.arange(self._sets)[:, None]
        if options.use_prior_for_matching or options.share_location:
            tried = priors if options.use_prior_for_matching else moved[:, 0]
            found, overlaps = multibox_matching.match(options, tried, rows[:, CORNERS])
            own = options.share_location | ((found >= 0) & (rows[found.clip(0), CLASS] == classes))
            return np.where(own, found, UNMATCHED), overlaps
        matches = np.full((self._sets, len(priors)), UNMATCHED)
        for label in np.intersect1d(classes, rows[:, CLASS]).astype(np.intp):
            numbers = np.flatnonzero(rows[:, CLASS] == label)
            found, _ = multibox_matching.match(options, moved[:, label], rows[numbers, CORNERS])
            matches[label, found >= 0] = numbers[found[found >= 0]]
        return matches, np.zeros(len(priors), np.float32)

    def _decoded(self, inputs: Tensors) -> Tensor:
        """(images, priors, sets of boxes, 4)"""
        priors, variances = inputs[2][0].reshape(2, -1, 1, 4)
        offsets = inputs[0].reshape(len(inputs[0]), -1, self._sets, 4)
        scaled = offsets if self._options.encode_variance_in_target else offsets * variances
        return ssd_boxes.decode(self._code, scaled, priors)

    def _costs(self, inputs: Tensors, objects: _Objects, matches: Indices) -> Floats:
        """(images, priors): what each would add to the loss. Mining ignores `loc_weight`."""
        places, rows = _matched(objects, matches)
        classes = np.full(matches.size, self._options.background_label_id)
        classes[places] = self._labels(rows)
        wanted, scores = self._on(inputs[1], classes), inputs[1].reshape(-1, self._classes)
        if not self._softmax:
            wanted = torch.zeros_like(scores).scatter(1, wanted[:, None], 1)
        costs = on_host(self._class_errors(scores, wanted)[0])
        if self._options.mining_type == self._options.HARD_EXAMPLE:
            costs[places] += on_host(self._box_errors(inputs, places, rows)[0])
        return costs.reshape(len(matches), -1)

    def _labels(self, rows: Floats) -> Indices:
        labels = rows[:, CLASS].astype(np.intp)
        return np.ones_like(labels) if self._options.map_object_to_agnostic else labels

    def _box_errors(self, inputs: Tensors, places: Indices, rows: Floats) -> tuple[Tensor, Tensor]:
        """The cost of each of these boxes, and its slopes."""
        options, index = self._options, self._on(inputs[0], places)
        both = inputs[2][0].reshape(2, -1, 4).detach()
        priors, variances = both[:, index // self._sets % both.shape[1]]
        offsets = inputs[0].reshape(-1, 4)[index]
        wanted = ssd_boxes.encode(self._code, self._on(offsets, rows[:, CORNERS]), priors)
        if options.encode_variance_in_target:
            errors = offsets / variances - wanted / variances
        else:
            errors, offsets = offsets - wanted / variances, offsets * variances
        if options.bp_inside:
            by_prior = options.use_prior_for_matching
            at = priors if by_prior else ssd_boxes.decode(self._code, offsets, priors)
            errors = errors.masked_fill((at < 0) | (at > 1), 0)
        slopes = errors if options.loc_loss_type == options.L2 else errors.clamp(-1, 1)
        return (slopes * (errors - slopes / 2)).sum(1), slopes

    def _class_errors(self, scores: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
        """The cost of each row of scores, and its probabilities. LOGISTIC wants rows of targets."""
        if self._softmax:
            p = scores.softmax(1)
            return -p.gather(1, wanted[:, None])[:, 0].clamp(min=_FLT_MIN).log(), p
        return (torch.nn.functional.softplus(scores) - scores * wanted).sum(1), scores.sigmoid()

    def _targets(self, choice: _Choice, places: Indices, rows: Floats) -> tuple[Indices, Floats]:
        """The rows of scores that count, and their classes or, for LOGISTIC, their targets."""
        background, priors = self._options.background_label_id, choice.negatives.shape[1]
        positives, labels = places // self._sets, self._labels(rows)
        if self._mines:
            counted = np.concatenate([positives, np.flatnonzero(choice.negatives)])
            positives = np.arange(len(counted))
            labels = np.concatenate([labels, np.full(len(counted) - len(labels), background)])
        else:
            counted = np.arange(choice.negatives.size)
        if self._softmax:
            targets = np.full(len(counted), background, np.float32)
            targets[positives] = labels  # Of several classes at one prior, the last holds.
            return counted, targets
        targets = np.full((len(counted), self._classes), background, np.float32)
        # Without mining, the fork starts each image one value further for each prior, not one row.
        within = positives if self._mines else positives % priors
        targets.flat[positives - within + within * self._classes + labels] = 1
        return counted, targets

    def _loss(self, inputs: Tensors, objects: _Objects, choice: _Choice) -> Tensors:
        """Beyond the loss: the rows of the offsets that count and their slopes; those of scores."""
        places, rows = _matched(objects, choice.matches)
        box_costs, box_slopes = self._box_errors(inputs, places, rows)
        counted, targets = (self._on(inputs[1], x) for x in self._targets(choice, places, rows))
        scores = inputs[1].reshape(-1, self._classes)[counted]
        costs, p = self._class_errors(scores, targets.long() if self._softmax else targets)
        if self._softmax:
            targets = torch.zeros_like(p).scatter(1, targets.long()[:, None], 1)
        counts = {"VALID": len(places), "FULL": choice.negatives.size, "BATCH_SIZE": len(inputs[0])}
        divisor, weight = max(counts.get(self.divisor.mode, 1), 1), self._options.loc_weight
        terms = zip(
            (weight * box_costs, costs), self.definition.propagate_down or (1, 1), strict=False
        )
        loss = sum((term.sum() / divisor for term, wanted in terms if wanted), p.new_zeros(()))
        box_rows = self._on(inputs[0], places)
        return [loss, box_rows, box_slopes * weight / divisor, counted, (p - targets) / divisor]

    @staticmethod
    def _on(other: Tensor, values: Indices | Floats) -> Tensor:
        """On the device of the other tensor and, unless they are indices, in its type."""
        kind = other.dtype if values.dtype == np.float32 else torch.long
        return torch.as_tensor(values, dtype=kind, device=other.device)


def _matched(objects: _Objects, matches: Indices) -> tuple[Indices, Floats]:
    """The matched boxes, numbered as in the offsets, and the rows of their objects."""
    by_prior = matches.transpose(0, 2, 1).ravel()
    places = np.flatnonzero(by_prior >= 0)
    return places, objects.rows[objects.starts[places // matches[0].size] + by_prior[places]]
