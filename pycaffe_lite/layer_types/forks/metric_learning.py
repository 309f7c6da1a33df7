"""The layers of caffe-windows that shape features and scores for face recognition."""

from __future__ import annotations

import math

import numpy as np
import torch
from google.protobuf.message import Message
from torch import Tensor

from pycaffe_lite.core import fillers, random_tensors
from pycaffe_lite.core.checks import check_indices, four_axes
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError, not_one_of
from pycaffe_lite.formats.caffe_pb2 import InnerDistanceParameter, MarginInnerProductParameter
from pycaffe_lite.formats.fork_table import LSOFTMAX, WINDOWS
from pycaffe_lite.kernels import repeatable, tracing
from pycaffe_lite.layer_types.linear import Dense
from pycaffe_lite.layer_types.losses.class_losses import Labelled


def is_l1(options: Message, field: str) -> bool:
    if getattr(options, field) not in ("L1", "L2"):
        raise not_one_of(field, getattr(options, field), ("L2", "L1"))
    return bool(getattr(options, field) == "L1")


class InnerDistance(Dense, kind="InnerDistance", fork=WINDOWS):
    """y[i, j] = sum((x[i] - weight[j])^2), or sum(|x[i] - weight[j]|) for L1.

    Bottoms: x (A..., B...), with K values from `axis` on. Optionally the weight (J, K), and after
        it labels (A...) for `update_center_only`.
    Tops: y (A..., num_output), or (A..., J).
    Parameters: weight (num_output, K), unless it is a bottom; bias (num_output), only if there is
        a second `param` block, which marks the fork's layer of before February 2017.
    Surprises: There is no root, and `bias_term` alone gives no bias. With `normalize`, each pass
        first overwrites the weight's rows with rows of length 1. The L1 gradient is faulty, as in
        the fork.
    """

    bottom_count = (1, 3)
    options: InnerDistanceParameter
    skip_tag = "inner_distance_layer.cpp:31"
    param_names: tuple[str, ...] = ("weight", "bias")

    def configure(self) -> None:
        self.options, bottoms = self.definition.inner_distance_param, len(self.definition.bottom)
        self.matrix_is_bottom, self.unit_rows = bottoms > 1, self.options.normalize
        self.changes_params = self.unit_rows and not self.matrix_is_bottom
        self.param_names = () if self.matrix_is_bottom else ("weight", "bias")
        self.l1 = is_l1(self.options, "distance_type")
        self.own_gradient = self.l1 or self.options.update_center_only
        if self.options.update_center_only:
            self.label_bottoms = (2,)
            if bottoms != 3:
                raise DefinitionError("update_center_only needs the bottoms x, weights and labels.")

    def setup(self, shapes: Shapes) -> None:
        super().setup(shapes)
        if self.params and self.options.bias_term and len(self.definition.param) > 1:
            self.warn("its second `param` block gives it a bias, as in caffe-windows until 2017.")
            self.add_param((self.outputs,), self.options.bias_filler)

    def compare(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = inputs[0].reshape(-1, self.inputs)
        w = (inputs[1] if self.matrix_is_bottom else params[0]).reshape(-1, self.inputs)
        if self.l1 and tracing.to_onnx():  # Its form of cdist lacks the absolute value.
            distances = (x[:, None] - w).abs().sum(2)
        elif self.l1:
            distances = torch.cdist(x, w, p=1)
        else:  # In float64, since the terms nearly cancel for a near row.
            a, b = x.double(), w.double()
            squares = a.square().sum(1, keepdim=True) + b.square().sum(1)
            distances = squares.addmm(a, b.T, alpha=-2).relu().to(x.dtype)
        distances = distances + params[1] if params[1:] else distances
        return [distances.reshape(*inputs[0].shape[: self.axis], -1)]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        x, w = (blob.data.reshape(-1, self.inputs) for blob in (bottom[0], self.matrix(bottom)))
        g = top[0].diff.reshape(len(x), len(w))
        if self.wants_matrix_gradient(propagate_down):
            own = torch.ones_like(g)
            if self.options.update_center_only:
                classes = torch.arange(len(w), device=w.device)
                own = own * (bottom[2].data.reshape(-1, 1).trunc() == classes)
            self.store_matrix_gradient(bottom, self._gradient(w, x, g.T, own.T))
        if self.wants_gradient[1:] == [True]:
            self.params[1].add_to_diff(g.sum(0))
        if propagate_down[0]:
            bottom[0].diff = self._gradient(x, w, g, torch.ones_like(g))

    def _gradient(self, a: Tensor, b: Tensor, g: Tensor, counts: Tensor) -> Tensor:
        """For the rows of `a`, given the diff of their distances from the rows of `b`."""
        g = g * counts
        if not self.l1:
            return 2 * (g.sum(1, keepdim=True) * a - g @ b)
        self.warn(
            "the L1 gradient is faulty, as in caffe-windows: half of it ignores the top's diff."
        )
        rows = zip(a, g, counts, strict=True)
        return torch.stack(
            [up @ (row > b).to(g.dtype) - n @ (row < b).to(g.dtype) for row, up, n in rows]
        )


class MarginInnerProduct(Dense, kind="MarginInnerProduct", fork=WINDOWS):
    """SphereFace's y = x weight', but (l y + |x| psi) / (1 + l) for the label's class.

    psi = (-1)^k cos(m a) - 2k, with a the angle between x and that row, m = type + 1 and k =
    floor(m a / pi). In pass t, l = max(lambda_min, base (1 + gamma t)^-power).

    Bottoms: x (A..., B...), with K values from `axis` on; labels (A...).
    Tops: y (A..., num_output); optionally l (1).
    Parameters: weight (num_output, K).
    Surprises: Each pass, in TEST too, counts for t and overwrites the weight's rows with rows of
        length 1. Backward is not the true gradient: the weight's ignores the margin.
    """

    bottom_count = (2, 2)
    top_count = (1, 2)
    label_bottoms = (1,)
    options: MarginInnerProductParameter
    unit_rows = True
    carried = ("passes",)
    param_names = ("weight",)
    needs_labels = True
    changes_params = True
    options_name = "margin_inner_product_param"

    def configure(self) -> None:
        self.options = getattr(self.definition, self.options_name)
        self.passes: int = self.options.iteration
        self._margin: int = self.options.type + 1

    def top_shapes(self, shapes: Shapes) -> Shapes:
        if math.prod(shapes[1]) != math.prod(shapes[0][: self.axis]):
            raise DefinitionError(f"it needs one label for each sample, but has {list(shapes)}.")
        return [*super().top_shapes(shapes), (1,)]

    def _blend(self) -> float:
        options = self.options
        with np.errstate(all="ignore"):
            decay = np.float64(1 + options.gamma * self.passes) ** -options.power
        return float(max(options.lambda_min, options.base * decay))

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        check_indices(bottom[1].data, self.outputs, "label", "Check num_output.")
        self.passes += 1
        super().forward(bottom, top)

    def with_unit_rows(self, matrix: Tensor) -> Tensor:
        unit: Tensor = matrix / matrix.norm(dim=1, keepdim=True)
        return unit

    def compare(self, inputs: Tensors, params: Tensors) -> Tensors:
        x, label = inputs[0].reshape(-1, self.inputs), inputs[1].reshape(-1, 1).long()
        scores, blend = x @ params[0].T, self._blend()
        is_label = torch.arange(scores.shape[1], device=x.device) == label
        plain = torch.where(is_label, scores, 0).sum(1, keepdim=True)
        length = self.lengths(x, params[0], label)
        if self._margin > 1:
            psi, _ = self._psi(plain / length)
            scores = torch.where(is_label, (blend * plain + length * psi) / (1 + blend), scores)
        scores = scores.reshape(*inputs[0].shape[: self.axis], -1)
        return [scores, x.new_full((1,), blend), plain / length]

    def lengths(self, x: Tensor, matrix: Tensor, label: Tensor) -> Tensor:
        """For each sample, its length times that of its label's row."""
        lengths: Tensor = x.norm(dim=1, keepdim=True)
        return lengths

    def _psi(self, cos: Tensor) -> tuple[Tensor, Tensor]:
        """psi and its slope, through the Chebyshev polynomials: cos(m a) is T_m(cos a)."""
        m = self._margin
        k = torch.stack([cos < math.cos(j * math.pi / m) for j in range(1, m)]).sum(0)
        t, u = [torch.ones_like(cos), cos], [torch.ones_like(cos), 2 * cos]
        for series in (t, u):
            for _ in range(m - 1):
                series.append(2 * cos * series[-1] - series[-2])
        sign = 1 - 2 * (k % 2)
        return sign * t[m] - 2 * k, sign * m * u[m - 1]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        x, w = bottom[0].data.reshape(-1, self.inputs), self.params[0].data
        g = top[0].diff.reshape(-1, self.outputs)
        if self.wants_gradient[0]:  # As if there were no margin.
            self.params[0].add_to_diff(g.T @ x)
        if not propagate_down[0]:
            return
        dx = g @ w
        if self._margin > 1:
            label, cos = bottom[1].data.reshape(-1, 1).long(), self.kept[-1]
            psi, a = self._psi(cos)
            b, own = (psi - cos * a) / x.norm(dim=1, keepdim=True), w[label[:, 0]]
            direction = (a * own + b * x) / torch.hypot(a, b)
            dx += g.gather(1, label) * (direction - own) / (1 + self._blend())
        bottom[0].diff = dx


class LargeMarginInnerProduct(MarginInnerProduct, kind="LargeMarginInnerProduct", fork=LSOFTMAX):
    """L-Softmax's y = x weight', but (l y + |x| |w| psi) / (1 + l) for the label's row w.

    psi and l are as in MarginInnerProduct.

    Bottoms: x (A..., B...), with K values from `axis` on; labels (A...).
    Tops: y (A..., num_output); optionally l (1).
    Parameters: weight (num_output, K).
    Surprises: Each pass counts for l, in TEST too. Unlike MarginInnerProduct it leaves the weight's
        lengths alone, and backward is the true gradient.
    """

    options_name = "largemargin_inner_product_param"
    unit_rows = changes_params = False

    def lengths(self, x: Tensor, matrix: Tensor, label: Tensor) -> Tensor:
        own = repeatable.rows(matrix, label[:, 0])
        lengths: Tensor = x.norm(dim=1, keepdim=True) * own.norm(dim=1, keepdim=True) + 1e-9
        return lengths

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        Layer.backward(self, top, propagate_down, bottom)


class LabelSpecificAdd(Labelled, kind="LabelSpecificAdd", fork=WINDOWS):
    """In TRAIN, y = x + b for the label's class where x > -b. Elsewhere y = x.

    b is `bias`. If `bias_base` is written, then in pass t it is bias_base + (1 + bias_gamma
    t)^bias_power - 1, kept between `bias_min` and `bias_max`.

    Bottoms: x (N, C); labels (N).
    Tops: y (N, C); optionally b (1).
    Surprises: TEST copies x whatever `transform_test` says, and gives 0 for b.
    """

    top_count = (1, 2)
    carried = ("passes",)
    needs_labels = True

    def configure(self) -> None:
        self.passes: int = self.definition.label_specific_add_param.iteration

    def top_shapes(self, shapes: Shapes) -> Shapes:
        return [*super().top_shapes(shapes), (1,)]

    def _bias(self) -> float:
        options = self.definition.label_specific_add_param
        if not options.HasField("bias_base"):
            return float(options.bias)
        with np.errstate(all="ignore"):
            growth = np.float32(1 + options.bias_gamma * self.passes) ** np.float32(
                options.bias_power
            )
            bias = np.float32(options.bias_base) + growth - 1
        return min(max(float(bias), options.bias_min), options.bias_max)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = inputs[0]
        if not self.training:
            return [x, x.new_zeros(1)]
        bias, is_label = self._bias(), self.classes.is_label(inputs[1]).view(x.shape)
        return [torch.where(is_label & (x > -bias), x + bias, x), x.new_full((1,), bias)]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if self.training:
            super().forward(bottom, top)
        else:  # The labels are not read.
            Layer.forward(self, bottom, top)
        self.passes += 1

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            bottom[0].diff = top[0].diff


class ChannelScale(Layer, kind="ChannelScale", fork=WINDOWS):
    """y = x s, with the same s for all channels of a place.

    Bottoms: x (N, C, H, W) or (N, C); s (N, 1, H, W), or another shape with N first and that count.
    Tops: y, as x; optionally the global factor (1), or 0 if there is none.
    Parameters: weight (1), if `global_scale`. It is frozen by default.
    Surprises: That weight replaces s in the forward pass only. It starts at `min_global_scale`, or
        at -1 if that is more: `init_global_scale` is not read. The three `do_` options each switch
        off one part of the passes.
    """

    bottom_count = (2, 2)
    top_count = (1, 2)
    reads_bottom = own_gradient = True

    def configure(self) -> None:
        self._options = self.definition.channel_scale_param
        if self._options.global_scale:
            self.param_names, self.changes_params = ("weight",), True

    def setup(self, shapes: Shapes) -> None:
        if self._options.global_scale:  # A frozen factor takes the second bottom's place, forward.
            if not self.definition.param:
                self.definition.param.add(lr_mult=0, decay_mult=0)
            self.add_param((1,), fillers.constant(-1))

    def top_shapes(self, shapes: Shapes) -> Shapes:
        num, _, height, width = four_axes(shapes[0])
        if shapes[1][:1] != (num,) or math.prod(shapes[1]) != num * height * width:
            raise DefinitionError(f"it needs one factor for each place, but has {list(shapes)}.")
        return [shapes[0], (1,)]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if self.params and self._options.do_forward:
            self.params[0].data.copy_(self._bounded(self.params[0].data))
        super().forward(bottom, top)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = inputs[0]
        if not self._options.do_forward:
            return [x, x.new_zeros(1)]
        if not params:
            return [_by_place(x, inputs[1]), x.new_zeros(1)]
        factor = self._bounded(params[0])
        return [x * factor, factor]

    def _bounded(self, factor: Tensor) -> Tensor:
        options = self._options
        return factor.clamp(max=options.max_global_scale).clamp(min=options.min_global_scale)

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        dy, options = top[0].diff, self._options
        if propagate_down[0]:
            bottom[0].diff = _by_place(dy, bottom[1].data) if options.do_backward_feature else dy
        bottom[1].clear_diff()
        if propagate_down[1] and options.do_backward_scale:
            bottom[1].diff = (bottom[0].data * top[0].diff).sum(1)


def _by_place(x: Tensor, factors: Tensor) -> Tensor:
    return x * factors.reshape(x.shape[0], 1, *x.shape[2:])


class Flip(Layer, kind="Flip", fork=WINDOWS):
    """y = x with its columns, its rows or both in reverse order.

    Bottoms: x (N, C, H, W).
    Tops: y, as x.
    Surprises: `flip_width` is on by default, also where only `flip_height` is written.
    """

    moves_values = True

    def configure(self) -> None:
        self.refuse_in_place()

    def top_shapes(self, shapes: Shapes) -> Shapes:
        options = self.definition.flip_param
        four_axes(shapes[0])  # It refuses more.
        flags = (False, False, options.flip_height, options.flip_width)
        self.axes = [axis for axis in range(len(shapes[0])) if flags[axis]]
        return shapes

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [inputs[0].flip(self.axes)]


class Insanity(Layer, kind="Insanity", fork=WINDOWS):
    """y = x where x > 0, else x / q.

    TRAIN draws q for each element, uniformly from `lb` to `ub`. TEST uses (ub - lb) / ln|ub / lb|.

    Bottoms: x (...).
    Tops: y, as x.
    Surprises: q is a divisor, not a slope. The positive elements take a draw too.
    """

    reads_bottom = True
    kinks = (0,)
    is_activation = keeps_sign = True

    def configure(self) -> None:
        self._low, self._high = self.definition.insanity_param.lb, self.definition.insanity_param.ub
        if not -1e38 < self._low < self._high < 1e38 or not self._low * self._high:
            raise DefinitionError(
                f"it needs lb < ub and neither 0, not {self._low:g} and {self._high:g}."
            )

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x, low, high = inputs[0], self._low, self._high
        if self.training:
            q = random_tensors.uniform(self.context, x, low, high)
        else:
            q = (high - low) / x.new_tensor(abs(high / low)).log()
        return [torch.where(x > 0, x, x / q), q, x]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            (q, x), dy = self.kept, top[0].diff
            x = x if self._low < 0 and top[0] is bottom[0] else bottom[0].data
            bottom[0].diff = torch.where(x > 0, dy, dy / q)
