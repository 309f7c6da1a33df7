"""Layers that compare scores with a target: SoftmaxWithLoss, EuclideanLoss and Accuracy."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats import schema
from pycaffe_lite.formats.schema import Message
from pycaffe_lite.layer_types.base import (
    Blobs,
    Flags,
    Layer,
    Shapes,
    Tensors,
    canonical_axis,
    positive,
)

# The least probability whose logarithm is taken. It caps a sample's loss at 87.3365.
_FLT_MIN = torch.finfo(torch.float32).tiny


class Loss(Layer):
    bottom_count = (2, 2)
    is_loss = True

    def top_shapes(self, shapes: Shapes) -> Shapes:
        if not shapes[0] or shapes[0][:1] != shapes[1][:1]:
            raise DefinitionError(
                f"its bottoms need the same size on axis 0, but have the shapes {shapes[0]} and "
                f"{shapes[1]}."
            )
        return [()]


class Classes:
    """Scores with a class axis, and one label for each place on the other axes."""

    def __init__(self, shapes: Shapes, axis: int, options: Message) -> None:
        scores, labels = shapes
        axis = canonical_axis(axis, scores)
        self.outer, self.number = math.prod(scores[:axis]), scores[axis]
        self.inner = math.prod(scores[axis + 1 :])
        self._ignored = options.ignore_label if options.HasField("ignore_label") else None
        if math.prod(labels) != self.outer * self.inner:
            raise DefinitionError(
                f"scores of shape {scores} with classes on axis {axis} need "
                f"{self.outer * self.inner} labels, but the labels have the shape {labels}."
            )

    def scores(self, scores: Tensor) -> Tensor:
        """As (outer, classes, inner)."""
        return scores.reshape(-1, self.number, self.inner)

    def labels(self, labels: Tensor) -> tuple[Tensor, Tensor | None]:
        """As indices of shape (outer, 1, inner), 0 where ignored; and, if any can be, where."""
        index = labels.reshape(-1, 1, self.inner).long()
        if self._ignored is None:
            return index, None
        ignored = index == self._ignored
        return index.masked_fill(ignored, 0), ignored

    def check(self, labels: Tensor) -> None:
        """Caffe reads outside its buffer for a label out of range, and says nothing."""
        if self._ignored is not None:
            labels = labels.masked_fill(labels.trunc() == self._ignored, 0)
        for extreme in map(float, labels.aminmax()) if labels.numel() else ():
            if not -1 < extreme < self.number:
                raise DataError(
                    f"got the label {extreme:g}, but with {self.number} classes the labels must "
                    f"be from 0 to {self.number - 1}. Check num_output and ignore_label."
                )


def _without(values: Tensor, ignored: Tensor | None) -> Tensor:
    return values if ignored is None else values.masked_fill(ignored, 0)


def _counted(index: Tensor, ignored: Tensor | None) -> Tensor | int:
    """How many labels are not ignored, as a divisor: at least 1."""
    return max(index.numel(), 1) if ignored is None else (~ignored).sum().clamp(min=1)


class SoftmaxWithLoss(Loss, kind="SoftmaxWithLoss"):
    """The sum of -log(max(p, FLT_MIN)) over a divisor. The gradient ignores that cap."""

    label_bottoms = (1,)

    def setup(self, shapes: Shapes) -> None:
        self.log_inner_layer()
        options = self.definition.loss_param
        self._normalization = schema.enum_name(options, "normalization")
        if options.HasField("normalize") and not options.HasField("normalization"):
            self._normalization = "VALID" if options.normalize else "BATCH_SIZE"

    def top_shapes(self, shapes: Shapes) -> Shapes:
        axis = self.definition.softmax_param.axis
        self._classes = Classes(shapes, axis, self.definition.loss_param)
        return super().top_shapes(shapes)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        self._classes.check(bottom[1].data)
        super().forward(bottom, top)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        # A softmax over the last axis is far faster, so a trailing axis of size 1 goes.
        p = self._classes.scores(self._classes.scores(inputs[0]).squeeze(2).softmax(1))
        index, ignored = self._classes.labels(inputs[1])
        logs = _without(p.gather(1, index).clamp(min=_FLT_MIN).log(), ignored)
        return [(0 - logs.sum()) / self._divisor(index, ignored), p]  # A bare minus could give -0.

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            p = self.kept[0]
            index, ignored = self._classes.labels(bottom[1].data)
            errors = _without(p.scatter(1, index, p.gather(1, index) - 1), ignored)
            bottom[0].diff = errors.mul_(top[0].diff / self._divisor(index, ignored))

    def _divisor(self, index: Tensor, ignored: Tensor | None) -> Tensor | int:
        if self._normalization == "VALID":
            return _counted(index, ignored)
        sizes = {"FULL": index.numel(), "BATCH_SIZE": index.shape[0], "NONE": 1}
        return max(sizes[self._normalization], 1)


class EuclideanLoss(Loss, kind="EuclideanLoss"):
    """sum((a - b)^2) / 2N. Beyond axis 0, the bottoms need only agree in count."""

    def top_shapes(self, shapes: Shapes) -> Shapes:
        if math.prod(shapes[0][1:]) != math.prod(shapes[1][1:]):
            raise DefinitionError(
                f"its bottoms need as many values for each sample, but have the shapes "
                f"{shapes[0]} and {shapes[1]}."
            )
        return super().top_shapes(shapes)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        error = inputs[0] - inputs[1].reshape(inputs[0].shape)
        return [error.square().sum() / (2 * error.shape[0]), error]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        error = self.kept[0]
        for blob, sign, propagate in zip(bottom, (1, -1), propagate_down, strict=True):
            if propagate:
                blob.diff = error * (top[0].diff / (sign * error.shape[0]))


class Accuracy(Layer, kind="Accuracy"):
    """The share of labels among the `top_k` scores; and by class, in a second top.

    A tie counts against the label, and so does a score that is NaN.
    """

    bottom_count = (2, 2)
    top_count = (1, 2)
    label_bottoms = (0, 1)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        options = self.definition.accuracy_param
        self._classes = Classes(shapes, options.axis, options)
        self._top_k = positive(options, "top_k")
        if self._top_k > self._classes.number:
            raise DefinitionError(
                f"top_k is {self._top_k}, but there are only {self._classes.number} classes."
            )
        return [(), (self._classes.number,)]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        self._classes.check(bottom[1].data)
        super().forward(bottom, top)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        scores = self._classes.scores(inputs[0])
        index, ignored = self._classes.labels(inputs[1])
        rank = (scores >= scores.gather(1, index)).sum(1, keepdim=True)
        right = _without((rank >= 1) & (rank <= self._top_k), ignored)
        results = [right.sum() / _counted(index, ignored)]
        if len(self.definition.top) > 1:
            zeros = scores.new_zeros(self._classes.number)
            hits, totals = (
                zeros.index_add(0, index.flatten(), flags.flatten().to(zeros.dtype))
                for flags in (right, _without(torch.ones_like(right), ignored))
            )
            results.append(hits / totals.clamp(min=1))
        return results

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        pass
