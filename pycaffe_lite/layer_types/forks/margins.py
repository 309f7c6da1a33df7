"""Layers that make the true class's score harder to win with, for face recognition."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

from pycaffe_lite.core import fillers
from pycaffe_lite.core.checks import four_axes
from pycaffe_lite.core.context import readable
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.fork_table import WINDOWS
from pycaffe_lite.layer_types.losses.class_losses import Labelled

_ARCFACE = "arcface-caffe"


class Margin(Labelled):
    """Each sample's score for its label goes through `margin`. The others are multiplied."""

    needs_labels = True
    reads_bottom = True
    is_active = True  # If not, the scores are copied, and the labels are not read.
    others = 1.0

    def margin(self, own: Tensor) -> tuple[Tensor, Tensor]:
        """The new scores, and what the backward pass takes for their slopes."""
        raise NotImplementedError

    def _changed(self, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        is_label = self.classes.is_label(labels)
        scores = x.reshape(is_label.shape)
        own, slope = self.margin(torch.where(is_label, scores, 0).sum(1, keepdim=True))
        y = torch.where(is_label, own, scores * self.others)
        return y.view(x.shape), torch.where(is_label, slope, self.others).view(x.shape)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return self._changed(*inputs)[:1] if self.is_active else inputs[:1]

    def check_labels(self, labels: Tensor) -> None:
        self.classes.check(labels)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if self.is_active:
            self.check_labels(bottom[1].data)
        Layer.forward(self, bottom, top)

    def slopes(self, bottom: Blobs) -> Tensor:
        return self._changed(bottom[0].data, bottom[1].data)[1]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            dy = top[0].diff.reshape(bottom[0].shape)
            bottom[0].diff = dy * self.slopes(bottom) if self.is_active else dy


class LabelSpecificRescale(Margin, kind="LabelSpecificRescale", fork=WINDOWS):
    """y = p x for the label's class, and negative_weight x for the rest.

    p is `positive_weight`. If `positive_weight_base` is written, then in pass t of TRAIN it is that
    times (1 + gamma t)^-power, within the bounds that are written. `bias_fix` adds 1 - p, and
    `power_on_positive` gives sign(x) |x|^p instead. With `for_ip`, only an x above 0 changes.

    Bottoms: x (N, C); labels (N).
    Tops: y, as x; optionally p (1).
    Surprises: TEST copies x, unless `rescale_test` is set. The two `_bound` options do nothing.
    """

    top_count = (1, 2)
    carried = ("passes",)

    def configure(self) -> None:
        self._options = options = self.definition.label_specific_rescale_param
        self.passes: int = options.iteration
        self.is_active, self.others = self.training or options.rescale_test, options.negative_weight
        self.reads_bottom = options.for_ip or options.power_on_positive
        if options.power_on_positive:
            self.refuse_in_place()

    def top_shapes(self, shapes: Shapes) -> Shapes:
        return [*super().top_shapes(shapes), (1,)]

    def _weight(self) -> float:
        options = self._options
        if not (self.training and options.HasField("positive_weight_base")):
            return float(options.positive_weight)
        with np.errstate(all="ignore"):
            decay = np.float64(1 + options.gamma * self.passes) ** -options.power
        weight = float(options.positive_weight_base * decay)
        if options.HasField("positive_weight_min"):
            weight = max(weight, options.positive_weight_min)
        if options.HasField("positive_weight_max"):
            weight = min(weight, options.positive_weight_max)
        return weight

    def margin(self, own: Tensor) -> tuple[Tensor, Tensor]:
        options, p = self._options, self._weight()
        if options.power_on_positive:
            y, slope = own.sign() * own.abs() ** p, p * own.abs() ** (p - 1)
        else:
            y, slope = own * p + (1 - p) * options.bias_fix, torch.full_like(own, p)
        return (y.where(own > 0, own), slope.where(own > 0, 1)) if options.for_ip else (y, slope)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [*super().compute(inputs, params), inputs[0].new_full((1,), self._weight())]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        self.passes += 1
        super().forward(bottom, top)


class LabelMargin(Margin, kind="LabelMargin", fork="caffe-zf"):
    """In TRAIN, y = c (x - sqrt(1 - x^2)) for the label's class where x > c, with c = cos(bias).

    Bottoms: cosines x (N, C); labels (N).
    Tops: y (N, C, 1, 1).
    Surprises: It is meant as ArcFace's cos(a + bias), but the fork takes the cosine of `bias` for
        its sine too. Its slope, -c (x + sqrt(1 - x^2)), has the wrong sign. Both are kept.
    """

    limited_domain = True

    def configure(self) -> None:
        angle = self.definition.label_margin_param.bias
        if not 0 < angle < math.pi / 2:
            raise DefinitionError(f"bias must be an angle between 0 and pi / 2, not {angle:g}.")
        self._cos, self.is_active = math.cos(angle), self.training
        if self.training:
            self.warn("its margin and its gradient are faulty, as in Caffe-ZF. See CosinAddm.")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        return [four_axes(super().top_shapes(shapes)[0])]

    def margin(self, own: Tensor) -> tuple[Tensor, Tensor]:
        sine, near = (1 - own * own).sqrt(), own > self._cos
        return (self._cos * (own - sine)).where(near, own), (-self._cos * (own + sine)).where(
            near, 1
        )


class CosinAddm(Margin, kind="CosinAddm", fork=_ARCFACE):
    """ArcFace's y = cos(acos(x) + m) for the label's class, or x - m sin(m) beyond the angle pi.

    Bottoms: cosines x (N, C); labels (N).
    Tops: y, as x.
    Surprises: It acts in TEST too, as the fork does on the CPU. An x above 1 counts as 1.
    """

    reads_bottom = False

    def margin(self, own: Tensor) -> tuple[Tensor, Tensor]:
        m, cos = self.definition.cosin_add_m_param.m, own.clamp(max=1)
        sine, beyond = (1 - cos * cos).sqrt(), cos <= math.cos(math.pi - m)
        y = torch.where(beyond, cos - m * math.sin(m), cos * math.cos(m) - sine * math.sin(m))
        return y, torch.where(beyond | (sine == 0), 1, math.cos(m) + math.sin(m) * cos / sine)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return self._changed(*inputs)

    def slopes(self, bottom: Blobs) -> Tensor:
        return self.kept[0]


class CombinedMargin(Margin, kind="CombinedMargin", fork=_ARCFACE):
    """y = cos(m1 acos(x) + m2) - m3 for the label's class: SphereFace, ArcFace and CosFace in one.

    Bottoms: cosines x (N, C); labels (N), below 0 for a sample that is to be copied.
    Tops: y, as x.
    Surprises: It acts in TEST too. `m1` is 4 by default.
    """

    limited_domain = True

    def check_labels(self, labels: Tensor) -> None:
        super().check_labels(readable(labels).clamp(min=0))

    def margin(self, own: Tensor) -> tuple[Tensor, Tensor]:
        options = self.definition.combined_margin_param
        angle = options.m1 * own.acos() + options.m2
        return angle.cos() - options.m3, options.m1 * angle.sin() * (1 - own * own).rsqrt()


class GlobalLSEMargin(Labelled, kind="GlobalLSEMargin", fork=WINDOWS):
    """y = s (x - max(m, 0)) for the label's class, and s x for the rest, where m finds itself.

    A sample's lead is its label's x less log(sum(exp(s x))) / s over the other classes. Each pass
    moves m a tenth of the way to the mode of the leads that is nearest to it.

    Bottoms: cosines x (N, C); labels (N); optionally lengths (N), in place of s.
    Tops: y, as x; optionally (5): s, the means of the label's x, of that logarithm and of the best
        other x, and m.
    Parameters: s (1), which is 30 without a filler in `scale_param`, and is kept between its
        `min_value` and `max_value`; m (1).
    Surprises: The fork has it only on the GPU. TEST moves m too. Backward overwrites s's diff.
    """

    bottom_count = (2, 3)
    top_count = (1, 2)
    param_names = ("weight", "bias")
    needs_labels = changes_params = reads_top = True
    spoils_itself = False

    def setup(self, shapes: Shapes) -> None:
        options, specs = self.definition.scale_param, self.definition.param
        self.add_param((1,), options.filler if options.HasField("filler") else fillers.constant(30))
        self.add_param((1,), fillers.constant(0))
        self.reads_bottom = len(shapes) == 3
        for rate in (float(len(shapes) == 2), 0)[len(specs) :]:
            specs.add(lr_mult=rate, decay_mult=0)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        if shapes[2:] and math.prod(shapes[2]) != math.prod(shapes[1]):
            raise DefinitionError(f"it needs one length for each sample, but has {list(shapes)}.")
        return [*super().top_shapes(shapes), (5,)]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        options, is_label = self.definition.scale_param, self.classes.is_label(inputs[1])
        most = options.max_value if options.HasField("max_value") else math.inf
        bounded, x = params[0].clamp(options.min_value, most), inputs[0].reshape(is_label.shape)
        s = inputs[2].reshape(-1, 1) if inputs[2:] else bounded
        with torch.no_grad():
            own, others = x.where(is_label, 0).sum(1, keepdim=True), x.where(~is_label, -math.inf)
            smooth = (s * x).where(~is_label, -math.inf).logsumexp(1, keepdim=True) / s
            m = x.new_full((1,), _next_margin(readable(own - smooth), float(params[1])))
            means = [each.mean() for each in (s, own, smooth, others.amax(1).clamp(min=-1), m)]
        y = (x - is_label * m.relu()) * s
        return [y.view(inputs[0].shape), torch.stack(means), bounded, m]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        super().forward(bottom, top)
        for blob, values in zip(self.params, self.kept[-2:], strict=True):
            blob.data.copy_(values)

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        holder, dy = bottom[2] if bottom[2:] else self.params[0], top[0].diff.flatten(1)
        s = holder.data.reshape(-1, 1)
        shares = (dy * top[0].data.flatten(1) / s).sum(1)
        if not bottom[2:]:
            holder.diff = shares.sum()
        elif propagate_down[2]:
            holder.diff = shares
        if propagate_down[0]:
            bottom[0].diff = dy * s


def _next_margin(leads: Tensor, margin: float) -> float:
    """By mean shift, in a window of 0.1 to each side. A margin of 0 is yet to be found."""
    mode = margin or float(leads.mean())
    if not ((leads - mode).abs() < 0.1).any():
        mode = float(leads.mean())
    for _ in range(1 if margin else 20):
        near = leads[(leads - mode).abs() < 0.1]
        if not len(near):  # Here the fork would search without end.
            break
        last, mode = mode, float(near.mean())
        if abs(mode - last) < 0.001:
            break
    if math.isnan(mode):
        return margin
    return 0.9 * margin + 0.1 * mode if margin else mode
