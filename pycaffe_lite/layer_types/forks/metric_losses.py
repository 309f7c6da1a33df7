"""The losses of caffe-windows on distances: CenterLoss and the two General losses."""

from __future__ import annotations

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from pycaffe_lite.core.checks import canonical_axis, positive
from pycaffe_lite.core.labels import Classes
from pycaffe_lite.core.layer import Blobs, Flags, Shapes, Tensors
from pycaffe_lite.formats.fork_table import FACE, WINDOWS
from pycaffe_lite.formats.run_state import Stateful
from pycaffe_lite.layer_types.forks.metric_learning import is_l1
from pycaffe_lite.layer_types.losses.class_losses import Labelled
from pycaffe_lite.layer_types.losses.value_losses import Loss


class CenterLoss(Labelled, Loss, kind="CenterLoss", fork=WINDOWS):
    """loss = sum(e^2) / 2N, or sum(|e|) / N for L1, with e = x - the centre of its class.

    Bottoms: x (N, ...), with K values from `axis` on; labels (N).
    Tops: loss ().
    Parameters: weight (num_output, K), the centres.
    Surprises: A centre with n samples gets the diff -sum(e) n / (n + 1), whatever the loss weight
        and the batch size. L1 uses the sign of e in both diffs, but e itself if the centres are
        frozen.
    """

    param_names = ("weight",)
    weighs_by_count = True

    def configure(self) -> None:
        self._l1 = is_l1(self.definition.center_loss_param, "distance_type")

    def setup(self, shapes: Shapes) -> None:
        options = self.definition.center_loss_param
        length = math.prod(shapes[0][canonical_axis(options.axis, shapes[0]) :])
        self.add_param((positive(options, "num_output"), length), options.center_filler)

    def find_classes(self, shapes: Shapes) -> Classes:
        number, length = self.params[0].shape
        return Classes([(math.prod(shapes[0]) // length, number), shapes[1]], 1)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        label = inputs[1].flatten().long()
        e = inputs[0].reshape(len(label), -1) - params[0][label]
        loss = e.abs().sum() if self._l1 else e.square().sum() / 2
        return [loss / len(label), e, label]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        e, label = self.kept
        if self.wants_gradient[0]:
            e = e.sign() if self._l1 else e  # The fork takes the sign here, so not when frozen.
            n = (label[:, None] == label).sum(1, keepdim=True)
            shares = e * ((n if self.weighs_by_count else 1) / -(n + 1))
            zeros = torch.zeros_like(self.params[0].data)
            self.params[0].add_to_diff(zeros.index_put_((label,), shares, accumulate=True))
        if propagate_down[0]:
            bottom[0].diff = e * (top[0].diff / len(label))


class FaceCenterLoss(CenterLoss, kind="CenterLoss", fork=FACE):
    """caffe-face's CenterLoss, with the same formula and shapes.

    Surprises: A centre with n samples gets the diff -sum(e) / (n + 1). So the two layers agree only
        while no label repeats in a batch.
    """

    weighs_by_count = False


class _GeneralLoss(Labelled, Loss):
    """Bottoms: distances to all classes, and labels. A second top holds statistics.

    `compute` keeps the terms and their slopes. The slopes are the fork's, not the true gradient.
    """

    bottom_count = (2, 3)
    top_count = (1, 2)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        super().forward(bottom, top)
        bottom[0].diff = self.kept[-2]  # The fork's scratch space, which shows in the patch lines.

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            bottom[0].diff = self.kept[-1] * (top[0].diff / len(self.kept[-1]))

    def split(self, distances: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The distances as a matrix, the mask of the labels, and the column of their distances."""
        is_label = self.classes.is_label(labels)
        d = distances.reshape(is_label.shape)
        return d, is_label, d.gather(1, labels.reshape(-1, 1).long())


def _first_largest(terms: Tensor) -> Tensor:
    return torch.zeros_like(terms, dtype=torch.bool).scatter_(
        1, terms.argmax(1, keepdim=True), True
    )


def _mean_of_others(values: Tensor, is_label: Tensor) -> Tensor:
    return values.masked_fill(is_label, 0).sum() / (values.numel() - len(values))


class GeneralContrastiveLoss(_GeneralLoss, kind="GeneralContrastiveLoss", fork=WINDOWS):
    """loss = sum(positive_weight p + negative_weight h) / N.

    For the label's class, p = max(0, d - positive_margin), up to `positive_outlier_thresh`. For
    each other class, h = max(0, negative_margin - d).

    Bottoms: distances d (N, C); labels (N); optionally values (N, C) that replace those of d.
    Tops: loss (); optionally the means of p and h (2), and with `add_intra_mae` the moving mean of
        p (3), which is then added to the negative margin.
    Surprises: `max_positive_only` keeps the smallest p. `square` is not read. With two tops, both
        loss weights must be written.
    """

    carried = ("intra_mae",)

    def configure(self) -> None:
        self._options = self.definition.general_contrastive_loss_param
        self.intra_mae = [torch.zeros((), device=self.context.device)]  # the pull's moving mean

    def hidden_parts(self) -> Mapping[str, Stateful]:
        return super().hidden_parts() if self._options.add_intra_mae else {}

    def top_shapes(self, shapes: Shapes) -> Shapes:
        return [*super().top_shapes(shapes), (2 + self._options.add_intra_mae,)]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        o = self._options
        d, is_label, own = self.split(inputs[2] if inputs[2:] else inputs[0], inputs[1])
        (before,) = self.intra_mae
        margin = before + o.negative_margin if o.add_intra_mae else o.negative_margin
        pull = (own - o.positive_margin).relu().clamp(max=o.positive_outlier_thresh)
        push, pushed = (margin - d).relu(), (d < margin) & ~is_label
        force = o.negative_weight * ((-d).exp() if o.exp_negative_weight else torch.ones_like(d))
        negative = torch.where(pushed, force if o.exp_negative_weight else force * push, 0)
        positive = o.positive_weight * pull
        pulled = (own > o.positive_margin) & (own < o.positive_outlier_thresh)
        if o.max_negative_only:  # The fork's search starts from class 0, even if that is the label.
            rivals = torch.where(is_label, -math.inf, negative)
            rivals[:, :1] = torch.where(is_label[:, :1], positive, negative[:, :1])
            pushed &= _first_largest(rivals)
        if o.max_positive_only:  # Despite the name, it keeps the smallest.
            chosen = _first_largest(-positive.T).T
            positive, pulled = positive * chosen, pulled & chosen
        if o.positive_first:
            far = own > o.positive_upper_bound
            pushed, pulled = pushed & ~far, pulled | far
        force = torch.where(pushed, force, 0)
        if o.HasField("normalize_negative"):
            ratio = force.sum().abs() / o.normalize_negative / len(d)
            force = torch.where(ratio > o.positive_weight, force / ratio, force)
        terms = torch.where(is_label, positive, negative * pushed)
        mae = (0.99 * before + 0.01 * pull.mean()).clamp(max=o.max_negative_margin)
        statistics = [pull.mean(), _mean_of_others(push, is_label), mae][: 2 + o.add_intra_mae]
        slopes = torch.where(is_label, o.positive_weight * pulled, -force)
        return [terms.abs().sum() / len(d), torch.stack(statistics), mae, terms, slopes]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        super().forward(bottom, top)
        self.intra_mae = [self.kept[-3]]


class GeneralTripletLoss(_GeneralLoss, kind="GeneralTripletLoss", fork=WINDOWS):
    """loss = negative_weight sum(max(0, d[label] + margin - d[other class])) / N

    Bottoms: distances d (N, C); labels (N); optionally a weight for each sample's gradient (N).
    Tops: loss (); optionally the mean distances of the labels and of the others (2).
    Surprises: Backward is not the true gradient: the label's distance gets `positive_weight` once,
        however many terms it is in, and with `add_center_loss` even if it is in none.
    """

    def top_shapes(self, shapes: Shapes) -> Shapes:
        return [*super().top_shapes(shapes), (2,)]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        o = self.definition.general_triplet_loss_param
        d, is_label, own = self.split(inputs[0], inputs[1])
        terms = o.negative_weight * (own + o.margin - d).relu().masked_fill(is_label, 0)
        pushed = (own + o.margin > d) & ~is_label
        if o.hardest_only:
            pushed = _first_largest(terms) & (terms > 0)
        pulled = pushed.any(1, keepdim=True) | o.add_center_loss
        if o.positive_first:
            far = own > o.positive_upper_bound
            pushed, pulled = pushed & ~far, pulled | far
        terms = terms * pushed
        slopes = torch.where(is_label, o.positive_weight * pulled, -o.negative_weight * pushed)
        if inputs[2:]:
            slopes = slopes * inputs[2].flatten()[: len(d), None]
        statistics = torch.stack([own.mean(), _mean_of_others(d, is_label)])
        return [terms.abs().sum() / len(d), statistics, terms, slopes]
