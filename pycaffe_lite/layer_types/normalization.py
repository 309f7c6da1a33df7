"""BatchNorm, and Scale, which gives it the factor and the shift that it lacks."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.layer_types import fillers, layout
from pycaffe_lite.layer_types.base import (
    Blobs,
    Flags,
    Layer,
    Shapes,
    Tensors,
    canonical_axis,
    log_skipped_filler,
)


class BatchNorm(Layer, kind="BatchNorm"):
    """y = (x - mean) / sqrt(variance + eps), by channel.

    The parameters are decayed sums: of the batch means, of the unbiased batch variances, and of 1.
    The stored statistics are the first two divided by the third, or 0 while that is 0.
    """

    skip_tag = "batch_norm_layer.cpp:23"

    def setup(self, shapes: Shapes) -> None:
        options = self.definition.batch_norm_param
        stated = options.HasField("use_global_stats")
        self._use_stored: bool = options.use_global_stats if stated else not self.training
        self._decay: float = options.moving_average_fraction
        self._eps: float = options.eps
        if len(shapes[0]) < 2:
            raise DefinitionError(f"its bottom needs two axes or more, but has {shapes[0]}.")
        specs = self.definition.param
        if any(spec.lr_mult for spec in specs[:3]):
            raise DefinitionError(
                "its parameters are statistics, which no solver learns. "
                "Remove its `param` blocks, or set `lr_mult: 0` in each."
            )
        while len(specs) < 3:
            specs.add(lr_mult=0)
        for shape in (shapes[0][1:2], shapes[0][1:2], (1,)):
            self.add_param(shape, fillers.constant(0))

    def top_shapes(self, shapes: Shapes) -> Shapes:
        if shapes[0][1:2] != self.params[0].shape:
            channels = self.params[0].count
            raise DefinitionError(
                f"it has {channels} channels, but its bottom now has {shapes[0]}."
            )
        return shapes

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = inputs[0]
        if self._use_stored:
            factor = torch.where(params[2] == 0, 0, 1 / params[2])
            mean, variance = params[0] * factor, params[1] * factor
            y, *_ = torch.native_batch_norm(x, None, None, mean, variance, False, 0, self._eps)
            return [y, (variance + self._eps).rsqrt()]
        # With a momentum of 1, torch leaves the batch's mean and unbiased variance in these two.
        mean, variance = torch.zeros_like(params[0]), torch.zeros_like(params[0])
        y, _, inverse = torch.native_batch_norm(x, None, None, mean, variance, True, 1, self._eps)
        if x.numel() == x.shape[1]:  # One value: Caffe gets exact zeros, torch noise and NaN.
            y, variance = x - x, torch.zeros_like(variance)
        return [y, inverse, x, mean, variance]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        super().forward(bottom, top)
        if not self._use_stored:
            terms: list[Tensor | float] = [*self.kept[2:], 1]
            for total, term in zip(self.params, terms, strict=True):
                total.data.mul_(self._decay).add_(term)

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        """Writes the bottom's diff whether it is wanted or not."""
        dy, inverse = top[0].diff, self.kept[0]
        if self._use_stored:
            bottom[0].diff = dy * inverse.view(-1, *(1,) * (dy.dim() - 2))
            return
        _, x, mean, _ = self.kept
        # The CUDA kernel wants a factor, though there is none to learn.
        ones, only_x = torch.ones_like(mean), [True, False, False]
        bottom[0].diff, *_ = torch.ops.aten.native_batch_norm_backward(
            layout.like(dy, x), x, ones, None, None, mean, inverse, True, self._eps, only_x
        )


class Scale(Layer, kind="Scale"):
    """y = x * factor + bias. The factor is learned or a second bottom, and lines up at `axis`."""

    bottom_count = (1, 2)

    def setup(self, shapes: Shapes) -> None:
        options = self.definition.scale_param
        self._learned = len(shapes) == 1
        self._has_bias: bool = options.bias_term
        if self._learned:
            if self.given_blobs:
                log_skipped_filler("scale_layer.cpp:16")
            shape = self._learned_shape(shapes[0])
            self.add_param(
                shape, options.filler if options.HasField("filler") else fillers.constant(1)
            )
        else:
            shape = shapes[1]
        self.top_shapes(shapes)
        if self._has_bias:
            self._add_bias(shape)

    def _add_bias(self, shape: Shape) -> None:
        """Caffe has an inner Bias layer do this, which sees the same `blobs`."""
        self.log_inner_layer()
        if self.given_blobs:
            log_skipped_filler("bias_layer.cpp:13")
            if self._learned and len(self.given_blobs) == 1:
                self.warn("`blobs` has no bias, so the bias starts as the factor, as in Caffe.")
                self.given_blobs *= 2
        self.add_param(shape, self.definition.scale_param.bias_filler)

    def _learned_shape(self, shape: Shape) -> Shape:
        options = self.definition.scale_param
        rest = shape[canonical_axis(options.axis, shape) :]
        if not -1 <= options.num_axes <= len(rest):
            raise DefinitionError(
                f"num_axes must be from -1 to {len(rest)} for axis {options.axis} of a bottom of "
                f"shape {shape}, not {options.num_axes}."
            )
        return rest if options.num_axes == -1 else rest[: options.num_axes]

    def top_shapes(self, shapes: Shapes) -> Shapes:
        shape, factor = shapes[0], self.params[0].shape if self._learned else shapes[1]
        axis = canonical_axis(self.definition.scale_param.axis, shape) if factor else 0
        end = axis + len(factor)
        for other in (factor, *(param.shape for param in self.params)):
            if shape[axis:end] != other:
                raise DefinitionError(
                    f"its factor has the shape {other}, which does not match its bottom of shape "
                    f"{shape} from axis {axis} on."
                )
        self._lined_up = factor + (1,) * (len(shape) - end)
        self._other_axes = [*range(axis), *range(end, len(shape))]
        self._one_to_one = math.prod(factor) == math.prod(shape)
        # In these cases Caffe stores the factor's gradient, where it should add it.
        self._overwrites = self._one_to_one or math.prod(shape[:axis]) == 1 < math.prod(factor)
        return [shape]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = inputs[0]
        factor = (params[0] if self._learned else inputs[1]).reshape(self._lined_up)
        if not self._has_bias:
            return [x * factor, x]
        return [(x * factor).add_(params[-1].reshape(self._lined_up)), x]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        dy, in_place = top[0].diff, top[0] is bottom[0]
        factor = self.params[0] if self._learned else bottom[1]
        if self._has_bias and self.wants_gradient[-1]:
            self.params[-1].add_to_diff(self._total(dy))
        if self.wants_gradient[0] if self._learned else propagate_down[1]:
            product = dy * (self.kept[0] if in_place else bottom[0].data)
            if self._learned and not self._overwrites:
                factor.add_to_diff(self._total(product))
            else:
                factor.diff = self._total(product)
            if not (in_place or self._one_to_one):
                bottom[0].diff = product  # Caffe's scratch space, which shows in the patch lines.
        if propagate_down[0]:
            bottom[0].diff = dy * factor.data.reshape(self._lined_up)

    def _total(self, terms: Tensor) -> Tensor:
        """The sum over all that one element of the factor multiplies, as a new tensor."""
        return terms.sum(self._other_axes) if self._other_axes else terms.clone()
