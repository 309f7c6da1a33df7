"""Layers that sum or rank along axes: Reduction and ArgMax."""

from __future__ import annotations

import math

import torch

from pycaffe_lite.core.checks import canonical_axis, positive
from pycaffe_lite.core.layer import Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats import schema
from pycaffe_lite.kernels import tracing


class Reduction(Layer, kind="Reduction"):
    """y = coeff times sum(x), sum(|x|), sum(x^2) or mean(x), over all axes from `axis` on.

    Bottoms: x (A..., B...).
    Tops: y (A...).
    Surprises: The default axis is 0, which gives a single value.
    """

    summarizes = True
    merges = True

    def configure(self) -> None:
        self.operation = schema.enum_name(self.definition.reduction_param, "operation")
        self.reads_bottom = self.operation in ("ASUM", "SUMSQ")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        self._axis = canonical_axis(self.definition.reduction_param.axis, shapes[0])
        return [shapes[0][: self._axis]]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = inputs[0].flatten(self._axis)
        if self.reads_bottom:
            x = x.abs() if self.operation == "ASUM" else x.square()
        total = x.mean(-1) if self.operation == "MEAN" else x.sum(-1)
        return [total * self.definition.reduction_param.coeff]


class ArgMax(Layer, kind="ArgMax"):
    """y = the indices of the `top_k` largest values, along `axis` or in each sample.

    Bottoms: x (N, ...).
    Tops: with `axis`, y shaped as x but for top_k on that axis. Without, y (N, 1, top_k, 1, ...).
    Surprises: Ties go to the higher index. With `axis`, `out_max_val` gives the values in place of
        the indices. Without, it gives both, and axis 1 has the size 2.
    """

    label_bottoms = (0,)
    discontinuous = True
    saturates = True
    restates = True

    def top_shapes(self, shapes: Shapes) -> Shapes:
        options, shape = self.definition.argmax_param, shapes[0]
        top_k = positive(options, "top_k")
        if options.HasField("axis"):
            axis = canonical_axis(options.axis, shape)
            choices, self._shape = shape[axis], (*shape[:axis], top_k, *shape[axis + 1 :])
        else:
            first = shape[canonical_axis(0, shape)]
            choices = math.prod(shape[1:])
            self._shape = (first, 1 + options.out_max_val, top_k, *(1,) * (len(shape) - 3))
        if top_k > choices:
            raise DefinitionError(f"top_k is {top_k}, but there are only {choices} values.")
        return [self._shape]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        options, x = self.definition.argmax_param, inputs[0]
        along = options.HasField("axis")
        x, axis = (x, options.axis) if along else (x.reshape(x.shape[0], -1), 1)
        # Torch puts the first of equal values first, so search from the far end.
        if options.top_k == 1:
            values, order = x.flip(axis).max(axis, keepdim=True)
        else:
            ranked = tracing.sort(x.flip(axis), axis, descending=True)
            values, order = (part.narrow(axis, 0, options.top_k) for part in ranked)
        indices = (x.shape[axis] - 1 - order).to(x.dtype)
        if along:
            return [values if options.out_max_val else indices]
        found = torch.stack([indices, values] if options.out_max_val else [indices], 1)
        return [found.reshape(-1, *self._shape[1:])]
