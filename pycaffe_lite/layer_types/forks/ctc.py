"""The CTC losses and decoders of caffe_ocr and warpctc-caffe."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar

import torch
from torch import Tensor

from pycaffe_lite.core.carried_state import Attributes
from pycaffe_lite.core.checks import check_indices, four_axes, positive
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats.fork_table import OCR
from pycaffe_lite.formats.run_state import Stateful
from pycaffe_lite.kernels import sequences
from pycaffe_lite.layer_types.losses.value_losses import Loss

WARP_CTC = "warpctc-caffe"


def _sizes(shapes: Shapes, batch_axis: int, blank: int) -> tuple[int, int, int]:
    """Those of the scores. A second bottom that is the last holds a row of labels for each."""
    first, second, classes, rest = four_axes(shapes[0])
    if len(shapes[0]) < 3 or rest != 1 or not first * second:
        order = "steps, batch" if batch_axis else "batch, steps"
        raise DefinitionError(f"it needs scores as ({order}, classes), not {shapes[0]}.")
    count = shapes[0][batch_axis]
    if len(shapes) == 2 and (shapes[1][:1] != (count,) or math.prod(shapes[1][2:]) != 1):
        raise DefinitionError(
            f"scores of shape {shapes[0]} need labels as ({count}, length), not {shapes[1]}."
        )
    if not 0 <= blank < classes:
        raise DefinitionError(f"the blank is {blank}, but the shape {shapes[0]} has no such class.")
    return first, second, classes


def _without_blanks(labels: Tensor, classes: int, blank: int) -> Tensor:
    advice = f"The scores have {classes} classes, the blank among them: check num_output."
    check_indices(labels, classes, "label", advice, f"Pad short sequences with the blank, {blank}.")
    rows = labels.reshape(len(labels), -1).long()
    return sequences.packed(rows, rows != blank)


class _Ctc(Loss):
    """It works out its gradient in the forward pass, and writes it into the bottom's diff."""

    label_bottoms: tuple[int, ...] = (1,)
    foreign_fields: ClassVar[Sequence[str]]
    blank: int

    def configure(self) -> None:
        self.options = self.definition.ctc_loss_param
        for name in filter(self.options.HasField, self.foreign_fields):
            raise DefinitionError(
                f"{name} is a field of the other CTC loss. CtcLoss takes alphabet_size, time_step "
                "and blank_label; WarpCTCLoss takes blank_index."
            )
        self.written: Tensors = ()

    def top_shapes(self, shapes: Shapes) -> Shapes:
        self.steps, self.count, self.classes = _sizes(shapes, 1, self.blank)
        return [()]

    def hidden_parts(self) -> Mapping[str, Stateful]:
        return {"attributes": Attributes(self, ["written"], self.context.device)}

    def targets(self, inputs: Tensors) -> tuple[Tensor, Tensor]:
        """The labels, and the number of steps of each sequence."""
        labels = _without_blanks(inputs[1], self.classes, self.blank)
        return labels, labels.new_full((self.count,), self.steps)

    def mean(self, costs: Tensor) -> Tensor:
        return costs.mean()

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        scores, (labels, steps) = inputs[0].flatten(2), self.targets(inputs)
        costs, gradient = sequences.ctc(scores, labels, steps, self.blank)
        fits = sequences.steps_needed(labels) <= steps
        if not fits.all():
            self.warn(
                "a sequence has too many labels for its steps. As in the fork it costs 0, and "
                "gets the gradient that an earlier batch left in its place."
            )
        read = (torch.arange(len(scores), device=steps.device)[:, None] < steps) & fits
        return [self.mean(costs.masked_fill(~read[0], 0)), gradient, read[..., None]]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        top[0].data, gradient, read = self.compute([blob.data for blob in bottom], [])
        if not read.all():
            left = [old for old in self.written if old.shape == gradient.shape]
            gradient = torch.where(read, gradient, left[0] if left else 0)
        bottom[0].diff, self.written = gradient, [gradient]


class WarpCTCLoss(_Ctc, kind="WarpCTCLoss", fork=OCR):
    """loss = the mean of -log(the probability of all paths that spell a sequence's labels)

    Bottoms: scores (T, M, classes), before any softmax; labels (M, K), padded with the blank.
        Or scores; cont (T, M), whose first later 0 ends a sequence; labels (T, M), ended by -1.
        Or scores; the numbers of steps (M); the numbers of labels (M); labels (K, M).
    Tops: loss ().
    Surprises: The gradient is that of the sum, and `loss_weight` does not scale it. A sequence with
        too many labels costs 0, and keeps its diffs from an earlier pass, as do unused steps. An
        infinite cost is left out of the mean. With three bottoms and the blank 0, each label is
        raised by 1.
    """

    bottom_count = (2, 4)
    foreign_fields = ("alphabet_size", "time_step", "blank_label")

    def configure(self) -> None:
        super().configure()
        self.blank = self.options.blank_index
        self.label_bottoms = tuple(range(1, len(self.definition.bottom)))
        for field, value in self.options.ListFields():
            if field.name != "blank_index" and value != field.default_value:
                self.warn(f"{field.name} is ignored, as in the fork.")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        super().top_shapes(shapes)
        found, grid = list(map(four_axes, shapes[1:])), (self.steps, self.count, 1, 1)
        if len(found) == 2 and found != [grid, grid]:
            raise DefinitionError(f"cont and the labels need the shape {grid[:2]}: {list(shapes)}.")
        if found[2:] and ({*map(math.prod, found[:2])} != {self.count} or found[2][1:] != grid[1:]):
            raise DefinitionError(
                f"it needs two lists of {self.count} lengths, and labels as (length, "
                f"{self.count}), not {list(shapes[1:])}."
            )
        return [()]

    def targets(self, inputs: Tensors) -> tuple[Tensor, Tensor]:
        if len(inputs) == 2:
            return super().targets(inputs)
        labels = inputs[-1].reshape(-1, self.count).T
        if len(inputs) == 3:
            ends = (inputs[1].reshape(-1, self.count).T[:, 1:] + 0.5).long() == 0
            steps, used = (
                1 + sequences.before_first(ends).sum(1),
                sequences.before_first(labels < 0),
            )
            labels, steps = (labels + 0.5).trunc() + (self.blank == 0), steps * used[:, 0]
        else:
            check_indices(inputs[1], self.steps + 1, "number of steps")
            check_indices(inputs[2], labels.shape[1] + 1, "number of labels")
            steps, lengths = inputs[1].flatten().long(), inputs[2].reshape(-1, 1).long()
            used = torch.arange(labels.shape[1], device=labels.device) < lengths
        if (used & (labels.trunc() == self.blank)).any():
            raise DataError(f"got the blank, {self.blank}, as a label within a sequence.")
        return _without_blanks(labels.where(used, self.blank), self.classes, self.blank), steps

    def mean(self, costs: Tensor) -> Tensor:
        return costs.masked_fill(~costs.isfinite(), 0).sum() / costs.isfinite().sum()

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            bottom[0].diff = self.written[0]


class CtcLoss(_Ctc, kind="CtcLoss", fork=WARP_CTC):
    """loss = the mean of -log(the probability of all paths that spell a sequence's labels)

    Bottoms: scores (T, M, alphabet_size), before any softmax, of which the first `time_step` are
        read; labels (M, K), padded with `blank_label`.
    Tops: loss ().
    Surprises: The gradient is that of the sum. A sequence with too many labels costs 0, and keeps
        its diffs from an earlier pass, which `loss_weight` scales again.
    """

    limited_domain = True
    foreign_fields = (
        *("blank_index", "output_delay", "preprocess_collapse_repeated"),
        *("ctc_merge_repeated", "loss_calculation_t"),
    )

    def configure(self) -> None:
        super().configure()
        self.blank = self.options.blank_label
        self._stated = positive(self.options, "time_step"), positive(self.options, "alphabet_size")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        super().top_shapes(shapes)
        steps, classes = self._stated
        if steps > self.steps or classes != self.classes:
            raise DefinitionError(
                f"time_step is {steps} and alphabet_size {classes}, but the scores have the shape "
                f"{shapes[0]}."
            )
        self.steps = steps
        return [()]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            self.written = [self.written[0] * top[0].diff]
            bottom[0].diff = self.written[0]


class CTCGreedyDecoder(Layer, kind="CTCGreedyDecoder", fork=OCR):
    """y = the best class of each step, without blanks and, by default, without repeats.

    With labels it scores y: one minus the mean of edit distance over the longer length, and the
    share of exact matches.

    Bottoms: scores (T, M, classes); optionally labels (M, K), padded with the blank or ended by -1.
    Tops: y (M, T, 1, 1), filled up with -1; or, with labels, the two scores (1, 2, 1, 1).
    Surprises: Two empty sequences are no match. A negative `blank_index` means the last class.
    """

    bottom_count = (1, 2)
    needs_labels = True

    def configure(self) -> None:
        self.options = self.definition.ctc_decoder_param
        self.needs_labels = len(self.definition.bottom) > 1
        self.label_bottoms = (1,) if self.needs_labels else ()
        self.discontinuous = not self.needs_labels

    def top_shapes(self, shapes: Shapes) -> Shapes:
        self.blank: int = self.options.blank_index
        if self.blank < 0:
            self.blank = four_axes(shapes[0])[2] - 1
        steps, count, self.classes = _sizes(shapes, 1, self.blank)
        return [(1, 2, 1, 1) if self.needs_labels else (count, steps, 1, 1)]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        scores = inputs[0].flatten(2).transpose(0, 1)
        found = sequences.greedy(scores, self.blank, self.options.ctc_merge_repeated)
        if not self.needs_labels:
            return [found.to(scores.dtype)[..., None, None]]
        labels = inputs[1].reshape(len(found), -1)
        labels = (labels + 0.5).trunc().where(sequences.before_first(labels < 0), self.blank)
        labels = _without_blanks(labels, self.classes, self.blank)
        distances = sequences.edit_distances(found, labels)
        longer = torch.maximum((found >= 0).sum(1), (labels >= 0).sum(1))
        each = torch.stack([1 - distances / longer.clamp(min=1), (distances == 0) & (longer > 0)])
        return [each.mean(1).view(1, 2, 1, 1)]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        pass


class LabelsequenceAccuracy(Layer, kind="LabelsequenceAccuracy", fork=WARP_CTC):
    """accuracy = the share of sequences whose best classes, without repeats and blanks, are right.

    Bottoms: scores (M, T, classes); labels (M, K), padded with `blank_label`.
    Tops: accuracy ().
    Surprises: Unlike CtcLoss, it takes the batch first.
    """

    bottom_count = (2, 2)
    label_bottoms = (0, 1)
    needs_labels = summarizes = True

    def top_shapes(self, shapes: Shapes) -> Shapes:
        self.blank: int = self.definition.labelsequence_accuracy_param.blank_label
        self.classes = _sizes(shapes, 0, self.blank)[2]
        return [()]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        found = sequences.greedy(inputs[0].flatten(2), self.blank)
        labels = _without_blanks(inputs[1], self.classes, self.blank)
        return [(sequences.edit_distances(found, labels) == 0).to(inputs[0].dtype).mean()]
