"""Class labels beside scores, and the divisors of losses."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from pycaffe_lite.core.checks import canonical_axis, check_indices
from pycaffe_lite.core.context import readable, record_names
from pycaffe_lite.core.layer import Shapes
from pycaffe_lite.errors import DataError, DefinitionError, at
from pycaffe_lite.formats import schema
from pycaffe_lite.formats.caffe_pb2 import AccuracyParameter, LossParameter


class Classes:
    """Scores with a class axis, and one label for each place on the other axes."""

    def __init__(
        self, shapes: Shapes, axis: int, options: LossParameter | AccuracyParameter | None = None
    ) -> None:
        scores, labels = shapes[:2]
        axis = canonical_axis(axis, scores)
        self.number, self._inner = scores[axis], math.prod(scores[axis + 1 :])
        self._ignored = ignore_label(options) if options is not None else None
        self._can_ignore = options is not None
        needed = math.prod(scores[:axis]) * self._inner
        if math.prod(labels) != needed:
            raise DefinitionError(
                f"scores of shape {scores} with classes on axis {axis} need {needed} labels, "
                f"but the labels have the shape {labels}."
            )

    @classmethod
    def by_sample(cls, shapes: Shapes) -> Classes:
        """One label for each sample, whose scores are all on the later axes."""
        return cls([(*shapes[0][:1], math.prod(shapes[0][1:])), shapes[1]], -1)

    def scores(self, scores: Tensor) -> Tensor:
        """As (outer, classes, inner)."""
        return scores.reshape(-1, self.number, self._inner)

    def softmax(self, scores: Tensor) -> Tensor:
        # A softmax over the last axis is far faster, so a trailing axis of size 1 goes.
        return self.scores(self.scores(scores).squeeze(2).softmax(1))

    def labels(self, labels: Tensor) -> tuple[Tensor, Tensor | None]:
        """As indices of shape (outer, 1, inner), 0 where ignored; and, if any can be, where."""
        index = labels.reshape(-1, 1, self._inner).long()
        ignored = None if self._ignored is None else index == self._ignored
        return without(index, ignored), ignored

    def is_label(self, labels: Tensor) -> Tensor:
        """For `by_sample`: a (samples, classes) mask of the true classes."""
        classes = labels.new_ones(self.number, dtype=torch.long).cumsum(0) - 1
        return labels.reshape(-1, 1).trunc() == classes

    def check(self, labels: Tensor) -> None:
        ignored = [] if self._ignored is None else [self._ignored]
        check_labels(labels, self.number, ignored, self._can_ignore)


def check_labels(labels: Tensor, classes: int, ignored: Sequence[int], can_ignore: bool) -> None:
    """The error names the record, if the source has noted it."""
    values = readable(labels)
    for label in ignored:
        values = values.masked_fill(values.trunc() == label, 0)
    ignoring = "If it marks what is to be left out, set ignore_label." * can_ignore
    advice = f"The scores have {classes} classes: check the labels, and num_output."
    try:
        check_indices(values, classes, "label", advice, ignoring)
    except DataError:
        for name, row in zip(
            record_names(labels), values.unbind() if values.dim() else (), strict=False
        ):
            with at(name):
                check_indices(row, classes, "label", advice, ignoring)
        raise


def ignore_label(options: LossParameter | AccuracyParameter) -> int | None:
    return int(options.ignore_label) if options.HasField("ignore_label") else None


def without(values: Tensor, ignored: Tensor | None) -> Tensor:
    return values if ignored is None else values.masked_fill(ignored, 0)


def counted(labels: Tensor, ignored: Tensor | None) -> Tensor | int:
    """How many labels are not ignored, as a divisor: at least 1."""
    return max(labels.numel(), 1) if ignored is None else (~ignored).sum().clamp(min=1)


class Divisor:
    """What `loss_param` says to divide a sum by."""

    def __init__(self, options: LossParameter, default: str = "VALID") -> None:
        self.mode, self._fixed = default, options.pre_fixed_normalizer
        if options.HasField("normalization"):
            self.mode = schema.enum_name(options, "normalization")
        elif options.HasField("normalize"):
            self.mode = "VALID" if options.normalize else "BATCH_SIZE"

    def __call__(self, labels: Tensor, ignored: Tensor | None) -> Tensor | float:
        if self.mode == "PRE_FIXED":
            return max(self._fixed, 1)
        if self.mode == "VALID":
            return counted(labels, ignored)
        return max({"FULL": labels.numel(), "BATCH_SIZE": labels.shape[0], "NONE": 1}[self.mode], 1)
