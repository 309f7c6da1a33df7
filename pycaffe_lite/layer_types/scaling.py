"""Scale and Bias: an operand that is learned or a second bottom, lined up at `axis`."""

from __future__ import annotations

import math

import numpy as np
from torch import Tensor

from pycaffe_lite.core import fillers
from pycaffe_lite.core.blob import Blob, to_array
from pycaffe_lite.core.checks import canonical_axis
from pycaffe_lite.core.deferred import Normalized, ScaledDiff
from pycaffe_lite.core.layer import (
    Blobs,
    Doubles,
    Flags,
    Layer,
    Shapes,
    Tensors,
    log_skipped_filler,
)
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.caffe_pb2 import BiasParameter, ScaleParameter


class _Broadcast(Layer):
    bottom_count = (1, 2)
    follows_params = True
    options: ScaleParameter | BiasParameter  # set by `configure`

    @property
    def learned(self) -> bool:
        return len(self.definition.bottom) == 1

    def _learned_shape(self, shape: Shape) -> Shape:
        options = self.options
        rest = shape[canonical_axis(options.axis, shape) :]
        if not -1 <= options.num_axes <= len(rest):
            raise DefinitionError(
                f"num_axes must be from -1 to {len(rest)} for axis {options.axis} of a bottom of "
                f"shape {shape}, not {options.num_axes}."
            )
        return rest if options.num_axes == -1 else rest[: options.num_axes]

    def top_shapes(self, shapes: Shapes) -> Shapes:
        shape, operand = shapes[0], self.params[0].shape if self.learned else shapes[1]
        axis = canonical_axis(self.options.axis, shape) if operand else 0
        end = axis + len(operand)
        for other in (operand, *(param.shape for param in self.params)):
            if shape[axis:end] != other:
                raise DefinitionError(
                    f"its operand has the shape {other}, which does not match its bottom of shape "
                    f"{shape} from axis {axis} on."
                )
        self._outer = math.prod(shape[:axis])
        self._lined_up = operand + (1,) * (len(shape) - end)
        self._other_axes = [*range(axis), *range(end, len(shape))]
        return [shape]

    def _operand(self, inputs: Tensors, params: Tensors) -> Tensor:
        return (params[0] if self.learned else inputs[1]).reshape(self._lined_up)

    def _total(self, terms: Tensor) -> Tensor:
        """The sum over all that one element of the operand meets, as a new tensor."""
        return terms.sum(self._other_axes) if self._other_axes else terms.clone()

    def _by_channel(self) -> list[Doubles]:
        """The parameters, if the operand is learned and is one value, or one for each channel."""
        axes = len(self.params[0].shape) if self.learned else None
        if axes == 0 or (axes == 1 and self.options.axis == 1):
            return [to_array(blob.data).astype(np.float64) for blob in self.params]
        return []


class Bias(_Broadcast, kind="Bias"):
    """y = x + bias, with the bias lined up at `axis`.

    Bottoms: x (A..., B..., C...), and optionally the bias (B...).
    Tops: y, shaped as x.
    Parameters: with one bottom, bias (B...), which has `num_axes` axes.
    """

    skip_tag = "bias_layer.cpp:13"
    param_names: tuple[str, ...] = ("bias",)

    def configure(self) -> None:
        self.options = self.definition.bias_param
        self.param_names = ("bias",) * self.learned

    def setup(self, shapes: Shapes) -> None:
        if self.learned:
            self.add_param(self._learned_shape(shapes[0]), self.options.filler)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [inputs[0] + self._operand(inputs, params)]

    def as_affine(self) -> tuple[Doubles, Doubles] | None:
        return (np.ones(1), found[0]) if (found := self._by_channel()) else None


class Scale(_Broadcast, kind="Scale"):
    """y = x weight + bias, with both lined up at `axis`.

    Bottoms: x (A..., B..., C...), and optionally the weight (B...).
    Tops: y, shaped as x.
    Parameters: with one bottom, weight (B...), which has `num_axes` axes and starts at 1; bias
        (B...), if `bias_term`.
    Surprises: If A holds one value and B several, or if B is all of x, the weight's gradient
        replaces its diff and is not added to it. That shows with `iter_size` and shared weights.
        caffe-windows' `min_value` and `max_value` overwrite the weight itself.
    """

    param_names: tuple[str, ...] = ("weight", "bias")

    def configure(self) -> None:
        self.options = options = self.definition.scale_param
        self.has_bias = options.bias_term
        self.param_names = ("weight",) * self.learned + ("bias",) * self.has_bias
        self.reads_bottom = self.definition.top[0] != self.definition.bottom[0]
        self.bounds = [
            options.min_value if options.HasField("min_value") else None,
            options.max_value if options.HasField("max_value") else None,
        ]
        self.own_gradient = self.bounds != [None, None]
        self.changes_params = self.learned and self.own_gradient

    def setup(self, shapes: Shapes) -> None:
        options = self.options
        if self.learned:
            if self.given_blobs:
                log_skipped_filler("scale_layer.cpp:16")
            shape = self._learned_shape(shapes[0])
            self.add_param(
                shape, options.filler if options.HasField("filler") else fillers.constant(1)
            )
        else:
            shape = shapes[1]
        self.top_shapes(shapes)
        if self.has_bias:
            self._add_bias(shape)

    def _add_bias(self, shape: Shape) -> None:
        """Caffe has an inner Bias layer do this, which sees the same `blobs`."""
        self.log_inner_layer()
        if self.given_blobs:
            log_skipped_filler("bias_layer.cpp:13")
            if self.learned and len(self.given_blobs) == 1:
                self.warn("`blobs` has no bias, so the bias starts as the factor, as in Caffe.")
                self.given_blobs *= 2
        self.add_param(shape, self.definition.scale_param.bias_filler)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if self.bounds != [None, None]:  # caffe-windows overwrites the factor itself.
            factor = self.params[0] if self.learned else bottom[1]
            factor.data = factor.data.clamp(*self.bounds)
        source, self._normalized = bottom[0].data_buffer.pending, None
        if isinstance(source, Normalized) and self._scales_channels_of(source.x, bottom[0].shape):
            self._normalized = source
            top[0].give_data(source(*(blob.data for blob in self.params)))
        else:
            super().forward(bottom, top)

    def forget(self) -> None:
        self.kept, self._normalized = (), None

    def _scales_channels_of(self, x: Tensor, shape: Shape) -> bool:
        """For each channel there must be more than one value, or Caffe's backward is another."""
        by_channel = self._lined_up == shape[1:2] + (1,) * (len(shape) - 2)
        plain = self.learned and by_channel and self.params[0].shape == shape[1:2]
        return plain and x.shape == shape and x.numel() > shape[1]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        factor = self._operand(inputs, params)
        y = inputs[0] * (factor if self.bounds == [None, None] else factor.clamp(*self.bounds))
        return [y.add_(params[-1].reshape(self._lined_up)) if self.has_bias else y, inputs[0]]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        dy, in_place = top[0].diff, top[0] is bottom[0]
        factor, source = self.params[0] if self.learned else bottom[1], self._normalized
        if source and propagate_down[0] and (in_place or bottom[0].data_buffer.pending is source):
            self._backward_with(source, dy, bottom[0])
            return
        if self.has_bias and self.wants_gradient[-1]:
            self.params[-1].add_to_diff(self._total(dy))
        if self.wants_gradient[0] if self.learned else propagate_down[1]:
            product = dy * (
                bottom[0].data if not in_place else source() if source else self.kept[0]
            )
            one_to_one = factor.count == top[0].count
            # In the last two cases Caffe stores the gradient, where it should add it.
            if not self.learned or one_to_one or self._outer == 1 < factor.count:
                factor.diff = self._total(product)
            else:
                factor.add_to_diff(self._total(product))
            if not (in_place or one_to_one):
                bottom[0].diff = product  # Caffe's scratch space, which shows in the patch lines.
        if propagate_down[0]:
            bottom[0].diff = dy * factor.data.reshape(self._lined_up)

    def _backward_with(self, source: Normalized, dy: Tensor, bottom: Blob) -> None:
        """Together with the BatchNorm layer below."""
        factor = self.params[0]
        dx, d_factor, d_bias = source.gradients(dy, factor.data)
        if self.has_bias and self.wants_gradient[1]:
            self.params[1].add_to_diff(d_bias)
        if self.wants_gradient[0]:
            if self._outer == 1 < factor.count:
                factor.clear_diff()
            factor.add_to_diff(d_factor)
        lined_up = factor.data.reshape(self._lined_up).clone()  # The update will change it.
        bottom.diff_buffer.defer(ScaledDiff(dy, lined_up, source, dx))

    def as_affine(self) -> tuple[Doubles, Doubles] | None:
        if not (found := self._by_channel()):
            return None
        low, high = self.bounds
        factor = found[0].clip(-np.inf if low is None else low, np.inf if high is None else high)
        return factor, found[1] if self.has_bias else np.zeros(1)
