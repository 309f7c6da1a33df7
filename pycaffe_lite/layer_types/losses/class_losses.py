"""Layers that compare scores with class labels."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from pycaffe_lite.core.checks import positive
from pycaffe_lite.core.context import readable
from pycaffe_lite.core.labels import Classes, Divisor, counted, ignore_label, without
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats import blobs
from pycaffe_lite.formats.fork_table import WINDOWS, softmax_additions
from pycaffe_lite.kernels import repeatable
from pycaffe_lite.layer_types.losses.value_losses import Loss

# The least probabilities whose logarithm is taken. The first caps a sample's loss at 87.3365.
_FLT_MIN = torch.finfo(torch.float32).tiny
_FLOOR = 1e-20


class Labelled(Layer):
    """Its second bottom holds labels, which are checked on every pass."""

    bottom_count = (2, 2)
    label_bottoms: tuple[int, ...] = (1,)

    def find_classes(self, shapes: Shapes) -> Classes:
        return Classes.by_sample(shapes)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        if self.fork != WINDOWS and (added := softmax_additions(self.definition)):
            raise DefinitionError(f"only the SoftmaxWithLoss of {WINDOWS} takes {added[0]}.")
        self.classes = self.find_classes(shapes)
        return super().top_shapes(shapes)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        self.check_labels(bottom[1].data)
        super().forward(bottom, top)

    def check_labels(self, labels: Tensor) -> None:
        self.classes.check(labels)


class SoftmaxWithLoss(Labelled, Loss, kind="SoftmaxWithLoss"):
    """loss = -sum(log(softmax(x)[label])) / divisor

    By default the divisor is the number of labels that are not `ignore_label`.

    Bottoms: x (A..., classes, B...), and labels, one for each place in A and B.
    Tops: loss ().
    Surprises: A probability counts as at least FLT_MIN, so a sample's loss stops at 87.3365. The
        gradient ignores that cap.
    """

    loss_cap = 87.3365
    softmax_options = "softmax_param"
    divisor: Divisor

    def configure(self) -> None:
        self.divisor = Divisor(self.definition.loss_param)
        if (kind := self.definition.softmax_param.normalize_type) != "Softmax":
            raise DefinitionError(f'normalize_type "{kind}" is not supported, only "Softmax".')

    def setup(self, shapes: Shapes) -> None:
        self.log_inner_layer()

    def find_classes(self, shapes: Shapes) -> Classes:
        return Classes(shapes, self.definition.softmax_param.axis, self.definition.loss_param)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        p = self.classes.softmax(inputs[0])
        index, ignored = self.classes.labels(inputs[1])
        logs = without(p.gather(1, index).clamp(min=_FLT_MIN).log(), ignored)
        return [(0 - logs.sum()) / self.divisor(index, ignored), p]  # A bare minus could give -0.

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            p = self.kept[0]
            index, ignored = self.classes.labels(bottom[1].data)
            errors = without(p.scatter(1, index, p.gather(1, index) - 1), ignored)
            bottom[0].diff = errors.mul_(top[0].diff / self.divisor(index, ignored))


class InfogainLoss(Labelled, Loss, kind="InfogainLoss"):
    """loss = -sum(H[label] log(softmax(x))) / divisor, with the divisor of SoftmaxWithLoss.

    Bottoms: x (A..., classes, B...); labels, one for each place in A and B; H (classes, classes),
        unless it is in the file `source`.
    Tops: loss (), and optionally softmax(x).
    Surprises: It takes scores, and applies the softmax itself. A probability counts as at least
        1e-20.
    """

    bottom_count = (2, 3)
    top_count = (1, 2)  # The second holds the probabilities.
    label_bottoms = (1, 2)
    softmax_options = "infogain_loss_param"
    divisor: Divisor

    def configure(self) -> None:
        self.divisor = Divisor(self.definition.loss_param)
        if len(self.definition.bottom) == 2 and not self.definition.infogain_loss_param.source:
            raise DefinitionError("it needs its matrix as a third bottom, or as `source`.")

    def setup(self, shapes: Shapes) -> None:
        self.log_inner_layer()
        if len(shapes) == 2:
            stored = blobs.read_blob(self.definition.infogain_loss_param.source)
            self._matrix = self.context.tensor(stored.data.copy())

    def find_classes(self, shapes: Shapes) -> Classes:
        return Classes(shapes, self.definition.infogain_loss_param.axis, self.definition.loss_param)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        loss = super().top_shapes(shapes)
        matrix, number = shapes[2] if shapes[2:] else tuple(self._matrix.shape), self.classes.number
        if math.prod(matrix) != number**2:
            raise DefinitionError(f"its matrix must be {number} by {number}, but is {matrix}.")
        return [*loss, shapes[0]]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        p = self.classes.softmax(inputs[0])
        index, ignored = self.classes.labels(inputs[1])
        matrix = (inputs[2] if inputs[2:] else self._matrix).reshape(-1, self.classes.number)
        gains = without(matrix[index[:, 0]].transpose(1, 2), ignored)
        divisor = self.divisor(index, ignored)
        loss = (0 - (gains * p.clamp(min=_FLOOR).log()).sum()) / divisor
        return [
            loss,
            p.reshape(inputs[0].shape),
            (p * gains.sum(1, keepdim=True) - gains) / divisor,
        ]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            bottom[0].diff = self.kept[-1] * top[0].diff

    def opens_files(self) -> bool:
        return self.definition.infogain_loss_param.HasField("source")


class MultinomialLogisticLoss(Labelled, Loss, kind="MultinomialLogisticLoss"):
    """loss = -mean(log(p[label]))

    Bottoms: the probabilities p (N, classes...), and labels (N).
    Tops: loss ().
    Surprises: A probability counts as at least 1e-20. It ignores `loss_param`.
    """

    reads_bottom = True

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [0 - self._of_label(inputs[0], inputs[1]).log().mean()]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            p, labels = self._of_label(bottom[0].data, bottom[1].data), bottom[1].data
            slopes = -top[0].diff / len(p) / p[..., 0]
            bottom[0].diff = torch.where(self.classes.is_label(labels), slopes, 0)

    def _of_label(self, p: Tensor, labels: Tensor) -> Tensor:
        return self.classes.scores(p).gather(1, self.classes.labels(labels)[0]).clamp(min=_FLOOR)


class HingeLoss(Labelled, Loss, kind="HingeLoss"):
    """loss = sum(m) / N, where m = max(0, 1 - x) for the label and max(0, 1 + x) for the rest.

    With `norm: L2`, each m is squared.

    Bottoms: x (N, classes...), and labels (N).
    Tops: loss ().
    Surprises: The forward pass leaves m in the bottom's diff.
    """

    def configure(self) -> None:
        options = self.definition.hinge_loss_param
        self._squared: bool = options.norm == options.L2

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        signs = torch.where(self.classes.is_label(inputs[1]), -1, 1)
        margins = (1 + signs * inputs[0].reshape(signs.shape)).relu()
        return [(margins.square() if self._squared else margins).sum() / len(signs), margins, signs]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        super().forward(bottom, top)
        bottom[0].diff = self.kept[0]  # Caffe's scratch space, which shows in the patch lines.

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            margins, signs = self.kept
            slopes = 2 * margins if self._squared else margins.sign()
            bottom[0].diff = signs * slopes * (top[0].diff / len(signs))


class Accuracy(Labelled, kind="Accuracy"):
    """accuracy = the share of labels that are among the `top_k` highest scores.

    Bottoms: x (A..., classes, B...), and labels, one for each place in A and B.
    Tops: accuracy (), and optionally that of each class (classes).
    Surprises: A tie counts against the label, and so does a score that is NaN. Before Caffe 1.0
        the higher class won a tie, and a label beyond the classes counted as a miss. A class that
        is absent from a batch scores 0 there.
    """

    top_count = (1, 2)
    label_bottoms = (0, 1)
    _has_warned = False
    needs_labels = True
    summarizes = True

    def top_shapes(self, shapes: Shapes) -> Shapes:
        options = self.definition.accuracy_param
        self.classes = Classes(shapes, options.axis, options)
        if positive(options, "top_k") > self.classes.number:
            raise DefinitionError(
                f"top_k is {options.top_k}, but there are only {self.classes.number} classes."
            )
        return [(), (self.classes.number,)]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        super().forward(bottom, top)
        if len(top) > 1 and not self._has_warned:
            present = set(readable(bottom[1].data).long().unique().tolist())
            present.add(ignore_label(self.definition.accuracy_param))
            if not present.issuperset(range(self.classes.number)):
                self.warn_of_absent_classes()

    def check_labels(self, labels: Tensor) -> None:
        """SegNet's recipes leave the label for unmarked pixels to this layer."""
        if self.context.dialect.is_before_1_0:
            values, ignored = readable(labels), ignore_label(self.definition.accuracy_param)
            beyond = (values >= self.classes.number) & values.isfinite()
            if (beyond if ignored is None else beyond & (values.trunc() != ignored)).any():
                self.warn(
                    f"labels above {self.classes.number - 1} count as misses, as before Caffe 1.0. "
                    "To leave one out, set ignore_label."
                )
                labels = values.masked_fill(beyond, 0)
        super().check_labels(labels)

    def warn_of_absent_classes(self) -> None:
        self._has_warned = True
        self.warn(
            f'in "{self.definition.top[1]}", a class that is absent from a batch scores 0 there, '
            "as in Caffe. So its mean over the batches is lower than the accuracy of that class."
        )

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        options = self.definition.accuracy_param
        scores = self.classes.scores(-inputs[0] if options.min_is_better else inputs[0])
        index, ignored = self.classes.labels(inputs[1])
        unknown = index >= self.classes.number if self.context.dialect.is_before_1_0 else None
        index = without(index, unknown)
        ahead = scores >= (own := scores.gather(1, index))
        if self.context.dialect.is_before_1_0:
            classes = torch.arange(self.classes.number, device=index.device)[:, None]
            ahead &= (scores > own) | (classes >= index)
        rank = ahead.sum(1, keepdim=True)
        right = without(without((rank >= 1) & (rank <= options.top_k), ignored), unknown)
        results = [right.sum() / counted(index, ignored)]
        if len(self.definition.top) > 1:
            zeros = scores.new_zeros(self.classes.number)
            hits, totals = (
                repeatable.add_at(zeros.clone(), 0, index.flatten(), flags.flatten().to(zeros))
                for flags in (right, without(without(torch.ones_like(right), ignored), unknown))
            )
            results.append(hits / totals.clamp(min=1))
        return results
