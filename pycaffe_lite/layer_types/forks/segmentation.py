"""Losses and scores for a label at each pixel: those of SegNet, DeepLab, HED and RCF."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from pycaffe_lite.core.checks import four_axes
from pycaffe_lite.core.labels import Divisor, check_labels, without
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats.caffe_pb2 import LossParameter
from pycaffe_lite.formats.fork_table import HED, PSPNET, RCF, SEGNET
from pycaffe_lite.formats.run_state import State, Stateful
from pycaffe_lite.kernels import repeatable
from pycaffe_lite.layer_types.losses.class_losses import SoftmaxWithLoss
from pycaffe_lite.layer_types.losses.value_losses import SigmoidCrossEntropyLoss


class WeightedSoftmaxWithLoss(SoftmaxWithLoss, kind="SoftmaxWithLoss", fork=SEGNET):
    """SegNet's: loss = -sum(class_weighting[label] log(softmax(x)[label])) / divisor

    The divisor is the number of labels that are not `ignore_label`, or N without `normalize`.

    Bottoms: x (N, classes, ...), and labels, one for each place on the other axes.
    Tops: loss ().
    Surprises: The weights count only with `weight_by_label_freqs`, and play no part in the
        divisor. It ignores `normalization`. If all labels are ignored, the loss is NaN.
    """

    bottom_count = (2, 2)

    def configure(self) -> None:
        super().configure()
        options = self.definition.loss_param
        known = "ignore_label normalize normalization weight_by_label_freqs class_weighting"
        for field, _ in [*options.ListFields(), *self.definition.softmax_param.ListFields()]:
            if (name := field.name) not in [*known.split(), "axis", "engine", "normalize_type"]:
                raise DefinitionError(f"it is the loss of {SEGNET}, which has no {name}.")
        by_count = options.normalize or not options.HasField("normalize")
        stated, self.divisor = self.divisor, Divisor(LossParameter(normalize=by_count))
        if stated.mode != self.divisor.mode:
            self.warn("normalization is ignored, as in SegNet. It reads only `normalize`.")
        if options.class_weighting and not options.weight_by_label_freqs:
            self.warn("class_weighting is ignored without weight_by_label_freqs, as in SegNet.")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        loss, options = super().top_shapes(shapes), self.definition.loss_param
        weights = [1.0] * self.classes.number
        if options.weight_by_label_freqs:
            weights = list(options.class_weighting)
        if len(weights) != self.classes.number:
            raise DefinitionError(
                f"it has {len(weights)} class_weighting values for the {self.classes.number} "
                f"classes of its scores, {shapes[0]}."
            )
        self._weights = torch.tensor(weights, device=self.context.device)
        return loss

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        p = self.classes.softmax(inputs[0])
        index, ignored = self.classes.labels(inputs[1])
        divisor = self.divisor(index, ignored)
        if ignored is not None and self.divisor.mode == "VALID":
            divisor = (~ignored).sum()
        shares = without(self._weights[index], ignored) / divisor
        logs = p.gather(1, index).clamp(min=torch.finfo(torch.float32).tiny).log()
        return [0 - (logs * shares).sum(), p, index, shares]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            p, index, shares = self.kept
            errors = p.scatter(1, index, p.gather(1, index) - 1)
            bottom[0].diff = errors.mul_(shares * top[0].diff)


class BalancedLoss(SigmoidCrossEntropyLoss, kind="SigmoidCrossEntropyLoss", fork=HED):
    """HED's: loss = -sum(Q log(p) where t is 1, and P log(1 - p) where t is 0) / (P + Q) / N

    Here p = sigmoid(x), and P and Q count the ones and the zeros among the targets of an image.

    Bottoms: x (N, ...), and as many targets t.
    Tops: loss ().
    Surprises: Any other target adds no loss, but passes down the plain gradient, p - t. An image
        with neither ones nor zeros makes the loss NaN. It ignores `loss_param`.
    """

    of_zeros: ClassVar[float] = 1  # a factor on their terms
    of_others: ClassVar[float] = 1  # on their gradient

    def configure(self) -> None:
        if self.definition.loss_param.ListFields():
            self.warn(f"loss_param is ignored, as in {self.fork}.")

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x, target = (each.reshape(len(inputs[0]), -1) for each in inputs)
        is_one, is_zero = target == 1, target == 0
        ones, zeros = is_one.sum(1, keepdim=True), is_zero.sum(1, keepdim=True)
        weights = (is_one * zeros + is_zero * (self.of_zeros * ones)) / (ones + zeros)
        losses = x * ((x >= 0).to(x.dtype) - target) + (-x.abs()).exp().log1p()
        slopes = torch.where(is_one | is_zero, weights, self.of_others) * (x.sigmoid() - target)
        return [(weights * losses).sum() / len(x), slopes / len(x)]


class TolerantLoss(BalancedLoss, kind="SigmoidCrossEntropyLoss", fork=RCF):
    """RCF's: loss = that of HED, with the terms where t is 0 times 1.1.

    Bottoms: x (N, ...), and as many targets t.
    Tops: loss ().
    Surprises: Targets other than 0 and 1 are left out. An image with only those makes the loss
        NaN. It ignores `loss_param`.
    """

    of_zeros, of_others = 1.1, 0


class _Tally:
    """For each class, how many pixels are of it, are taken for it, and both."""

    def __init__(self, counts: Tensor) -> None:
        self.counts = counts

    def save(self) -> State:
        return {"counts": self.counts.cpu().numpy()}

    def load(self, state: State) -> None:
        if state["counts"].shape != self.counts.shape:
            raise DataError("it had another number of classes.")
        self.counts = torch.from_numpy(state["counts"].astype(np.int64)).to(self.counts.device)


class SegAccuracy(Layer, kind="SegAccuracy", fork=PSPNET):
    """DeepLab's: y = the share of right pixels, the mean recall, and the mean IoU.

    With `reset: false` they cover all passes so far.

    Bottoms: x (N, classes, H, W), and labels (N, 1, H, W).
    Tops: y (1, 1, 1, 3).
    Surprises: The recall is over the classes among the labels. The IoU is over all, and one that
        neither occurs nor is predicted counts as 1. A tie goes to the highest class. It ignores
        `metric`.
    """

    bottom_count = (2, 2)
    label_bottoms = (0, 1)
    needs_labels = summarizes = True

    def setup(self, shapes: Shapes) -> None:
        self.options, classes = self.definition.seg_accuracy_param, four_axes(shapes[0])[1]
        self._tally = _Tally(torch.zeros(3, classes, dtype=torch.long, device=self.context.device))

    def top_shapes(self, shapes: Shapes) -> Shapes:
        scores, labels = map(four_axes, shapes)
        classes = self._tally.counts.shape[1]
        if scores[1] != classes or labels != (scores[0], 1, *scores[2:]):
            raise DefinitionError(
                f"it needs scores (N, {classes}, H, W) and labels (N, 1, H, W), not {list(shapes)}."
            )
        return [(1, 1, 1, 3)]

    def hidden_parts(self) -> Mapping[str, Stateful]:
        return {} if self.options.reset else {"tally": self._tally}

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        check_labels(bottom[1].data, bottom[0].shape[1], self.options.ignore_label, can_ignore=True)
        super().forward(bottom, top)
        if not self.options.reset:
            self._tally.counts = self.kept[0]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        counts, labels = self._tally.counts.to(inputs[0].device), inputs[1].flatten()
        found = (counts.shape[1] - 1 - inputs[0].flip(1).max(1).indices).flatten()
        ignored = torch.zeros_like(labels, dtype=torch.bool)
        for label in self.options.ignore_label:
            ignored |= labels.trunc() == label
        truth = without(labels, ignored).long()
        marks = torch.stack([~ignored, ~ignored, ~ignored & (found == truth)]).long()
        counts = repeatable.add_at(counts.clone(), 1, torch.stack([truth, found, truth]), marks)
        actual, predicted, right = counts.to(inputs[0].dtype)
        union = actual + predicted - right
        scores = [
            right.sum() / actual.sum().clamp(min=1),
            (right / actual.clamp(min=1)).sum() / (actual > 0).sum().clamp(min=1),
            torch.where(union > 0, right / union, 1).mean(),
        ]
        return [torch.stack(scores), counts]
