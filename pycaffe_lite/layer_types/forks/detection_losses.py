"""The losses of detectors, and R-FCN's mining of hard examples."""

from __future__ import annotations

import math
from typing import ClassVar

import torch
from torch import Tensor

from pycaffe_lite.core.checks import canonical_axis, four_axes, positive
from pycaffe_lite.core.labels import Classes, Divisor, without
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.core.traits import Count
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.fork_table import FASTER_RCNN, RFCN
from pycaffe_lite.layer_types.losses.class_losses import Labelled
from pycaffe_lite.layer_types.losses.value_losses import Loss, PairLoss

_FLT_MIN = torch.finfo(torch.float32).tiny


class L1Loss(PairLoss, kind="L1Loss", fork="nvcaffe"):
    """loss = sum(|a - b|) / N

    Bottoms: a (N, ...) and b (N, ...), which need only agree in count.
    Tops: loss ().
    """

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        error = inputs[0] - inputs[1].reshape(inputs[0].shape)
        return [error.abs().sum() / len(error), error.sign()]


class _SmoothL1(PairLoss):
    """`compute` keeps last the gradient for the first bottom, times the batch size."""

    def top_shapes(self, shapes: Shapes) -> Shapes:
        if any(math.prod(shape) != math.prod(shapes[0]) for shape in shapes):
            raise DefinitionError(
                f"its bottoms need one count, but have the shapes {list(shapes)}."
            )
        return super().top_shapes(shapes)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        super().forward(bottom, top)
        self.kept = self.kept[-1:]

    def terms(self, inputs: Tensors, sharpness: float) -> tuple[Tensor, Tensor]:
        """The loss of each element, and its slope."""
        a, b, *weights = (x.reshape(inputs[0].shape) for x in inputs)
        d = (a - b) * weights[0] if weights else a - b
        near = d.abs() < 1 / sharpness
        terms = torch.where(near, sharpness / 2 * d * d, d.abs() - 0.5 / sharpness)
        slopes = torch.where(near, sharpness * d, d.sign())
        if weights[1:]:
            return terms * weights[1], slopes * weights[0] * weights[1]
        return terms, slopes


class SmoothL1Loss(_SmoothL1, kind="SmoothL1Loss", fork=FASTER_RCNN):
    """loss = sum(outside f(inside (a - b))) / N

    f(d) = (sigma d)^2 / 2 where |d| < 1 / sigma^2, else |d| - 1 / (2 sigma^2).

    Bottoms: a (N, ...); b; optionally inside; optionally outside. All have the same count.
    Tops: loss ().
    Surprises: With `inside` alone, as in Fast R-CNN and SSD, the gradient is not multiplied by it.
        Of `loss_param`, only `normalization: NONE` counts, as in Intel Caffe.
    """

    bottom_count = (2, 4)

    def configure(self) -> None:
        if not self.definition.smooth_l1_loss_param.sigma:
            raise DefinitionError("sigma must not be 0.")

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        terms, slopes = self.terms(inputs, self.definition.smooth_l1_loss_param.sigma**2)
        options = self.definition.loss_param
        if options.normalization == options.NONE:
            return [terms.sum(), slopes * len(terms)]
        return [terms.sum() / len(terms), slopes]


class SmoothL1LossOHEM(_SmoothL1, kind="SmoothL1LossOHEM", fork=RFCN):
    """loss = sum(f(w (a - b))) / divisor, with f(d) = d^2 / 2 where |d| < 1, else |d| - 1 / 2

    `loss_param` chooses the divisor. By default it is N H W.

    Bottoms: a (N, C, H, W), or with fewer axes; b; optionally w. All have the same count.
    Tops: loss (); optionally the sums of f over the channels (N, 1, H, W).
    Surprises: The gradient is not multiplied by w. The second top has no gradient.
    """

    bottom_count = (2, 3)
    top_count: ClassVar[Count] = (1, 2)
    divisor: Divisor

    def configure(self) -> None:
        self.divisor = Divisor(self.definition.loss_param)
        if self.definition.smooth_l1_loss_param.HasField("sigma"):
            raise DefinitionError("R-FCN's layer has no sigma. That is Faster R-CNN's field.")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        num, _, height, width = four_axes(shapes[0])
        return [*super().top_shapes(shapes), (num, 1, height, width)]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        terms, slopes = self.terms(inputs, 1)
        sums = terms.reshape(four_axes(tuple(terms.shape))).sum(1, keepdim=True)
        divisor = self.divisor(sums, None)
        return [sums.sum() / divisor, sums, slopes * (len(sums) / divisor)]


class RfcnSmoothL1Loss(SmoothL1LossOHEM, kind="SmoothL1Loss", fork=RFCN):
    """SmoothL1LossOHEM under its first name, with the same formula and shapes."""


class _SoftmaxLoss(Labelled, Loss):
    """`compute` keeps last the probabilities, and a factor for the gradient at each label."""

    divisor: Divisor

    def configure(self) -> None:
        self.divisor = Divisor(self.definition.loss_param)

    def setup(self, shapes: Shapes) -> None:
        self.log_inner_layer()

    def find_classes(self, shapes: Shapes) -> Classes:
        return Classes(shapes, self.definition.softmax_param.axis, self.definition.loss_param)

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            p, factors = self.kept[-2:]
            index, ignored = self.classes.labels(bottom[1].data)
            errors = without(p.scatter(1, index, p.gather(1, index) - 1), ignored)
            bottom[0].diff = errors * (factors * top[0].diff / self.divisor(index, ignored))


class SoftmaxWithLossOHEM(_SoftmaxLoss, kind="SoftmaxWithLossOHEM", fork=RFCN):
    """loss = sum(e) / divisor, where e = -log(softmax(x)[label]), as in SoftmaxWithLoss.

    Bottoms: x (A..., classes, B...), and labels, one for each place in A and B.
    Tops: loss (); optionally softmax(x); optionally e, in the shape of the labels.
    Surprises: e is 0 at `ignore_label`, as in the fork's GPU code. Only the loss has a gradient.
    """

    top_count = (1, 3)
    loss_cap = 87.3365

    def top_shapes(self, shapes: Shapes) -> Shapes:
        return [*super().top_shapes(shapes), *shapes]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        p = self.classes.softmax(inputs[0])
        index, ignored = self.classes.labels(inputs[1])
        each = without(0 - p.gather(1, index).clamp(min=_FLT_MIN).log(), ignored)
        loss = each.sum() / self.divisor(index, ignored)
        return [loss, p.reshape(inputs[0].shape), each.reshape(inputs[1].shape), p, p.new_ones(())]


class FocalLoss(_SoftmaxLoss, kind="FocalLoss", fork="focal-loss"):
    """loss = -sum(alpha (1 - p)^gamma log(p)) / divisor, where p = softmax(x)[label]

    The divisor is SoftmaxWithLoss's. Two forks have this layer, with one formula.

    Bottoms: x (A..., classes, B...), and labels, one for each place in A and B.
    Tops: loss ().
    Surprises: One alpha serves all classes. `axis` says where the labels look, but the softmax
        follows `softmax_param`. `type` and `beta` change nothing, as in the fork that has them.
    """

    def configure(self) -> None:
        super().configure()
        options = self.definition.focal_loss_param
        if options.type != options.ORIGIN:
            self.warn("type LINEAR gives the same loss as ORIGIN, as in the fork.")

    def find_classes(self, shapes: Shapes) -> Classes:
        options = self.definition.focal_loss_param
        self._axis = canonical_axis(self.definition.softmax_param.axis, shapes[0])
        axis = canonical_axis(options.axis, shapes[0]) if options.HasField("axis") else self._axis
        if axis != self._axis:
            self.warn(
                f"the labels count along axis {axis}, but the softmax runs along axis "
                f"{self._axis}, as in the fork. Set the axis in softmax_param too."
            )
        return Classes(shapes, axis, self.definition.loss_param)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        options = self.definition.focal_loss_param
        p = self.classes.scores(inputs[0].softmax(self._axis))
        index, ignored = self.classes.labels(inputs[1])
        right = p.gather(1, index)
        logs = right.clamp(min=_FLT_MIN).log()
        weights = without(options.alpha * (1 - right) ** options.gamma, ignored)
        factors = weights * (1 - options.gamma * right * logs / (1 - right).clamp(min=1e-10))
        return [(0 - (weights * logs).sum()) / self.divisor(index, ignored), p, factors]


class BoxAnnotatorOHEM(Layer, kind="BoxAnnotatorOHEM", fork=RFCN):
    """y = the labels and weights of the `roi_per_img` costliest regions of each image.

    The other regions get `ignore_label`, and weights of 0.

    Bottoms: regions (R, 5, H, W), of which the image numbers are read; losses (R, 1, H, W); labels
        (R, 1, H, W); weights (R, C, H, W). H and W may be left out.
    Tops: labels (R, 1, H, W); weights (R, C, H, W).
    Surprises: It has no gradient. Of equal losses the first wins; the fork leaves that open.
    """

    bottom_count = (4, 4)
    top_count = (2, 2)
    discontinuous = True

    def configure(self) -> None:
        self._most = positive(self.definition.box_annotator_ohem_param, "roi_per_img")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        found = list(map(four_axes, shapes))
        wanted = [(found[0][0], size, *found[0][2:]) for size in (5, 1, 1, found[3][1])]
        if found != wanted:
            raise DefinitionError(f"its bottoms need the shapes {wanted}, not {list(shapes)}.")
        self._shapes = wanted
        return wanted[2:]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        regions, losses, labels, weights = map(torch.reshape, inputs, self._shapes)
        images = regions[:, 0].flatten().long()
        order = losses.flatten().argsort(descending=True, stable=True)
        images, by_image = images[order].sort(stable=True)
        rank = torch.arange(len(images), device=images.device) - torch.searchsorted(images, images)
        left_out = (rank >= self._most)[order[by_image].argsort()].view(labels.shape)
        ignored = self.definition.box_annotator_ohem_param.ignore_label
        return [labels.masked_fill(left_out, ignored), weights.masked_fill(left_out, 0)]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        pass
