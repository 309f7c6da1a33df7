"""Layers that multiply by a matrix of weights: Convolution and InnerProduct."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor

from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.schema import Message
from pycaffe_lite.layer_types import layout, spectral
from pycaffe_lite.layer_types.base import (
    Blobs,
    Flags,
    Layer,
    Shapes,
    Tensors,
    canonical_axis,
    positive,
)


class Convolution(Layer, kind="Convolution"):
    """Axes before `axis` are batch, and those after it spatial. All bottoms share the filters."""

    bottom_count = (1, None)
    top_count = (1, None)
    skip_tag = "base_conv_layer.cpp:157"

    def setup(self, shapes: Shapes) -> None:
        options = self.definition.convolution_param
        if len(self.definition.top) != len(shapes):
            raise DefinitionError(f"it needs one top for each of its {len(shapes)} bottoms.")
        self._axis = canonical_axis(options.axis, shapes[0])
        spatial = len(shapes[0]) - self._axis - 1
        self._kernel = _sizes(options, "kernel_size", spatial, default=None)
        self._stride = _sizes(options, "stride", spatial, default=1)
        self._pad = _sizes(options, "pad", spatial, default=0)
        self._dilation = _sizes(options, "dilation", spatial, default=1)
        self._channels = shapes[0][self._axis]
        self._outputs, self._groups = positive(options, "num_output"), positive(options, "group")
        if self._channels % self._groups or self._outputs % self._groups:
            raise DefinitionError(
                f"group {self._groups} must divide both the {self._channels} input channels "
                f"and num_output, {self._outputs}."
            )
        self.top_shapes(shapes)
        shape = (self._outputs, self._channels // self._groups, *self._kernel)
        weights = self.add_param(shape, options.weight_filler)
        weights.data = self._arrange(weights.data)
        if options.bias_term:
            self.add_param((self._outputs,), options.bias_filler)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        shape, axis = shapes[0], self._axis
        if any(other != shape for other in shapes):
            raise DefinitionError(f"its bottoms need one shape, but have {list(shapes)}.")
        if len(shape) != axis + 1 + len(self._kernel) or shape[axis] != self._channels:
            raise DefinitionError(
                f"its filters take {self._channels} channels and {len(self._kernel)} spatial "
                f"axes, but its bottom now has the shape {shape}."
            )
        spans = tuple(d * (k - 1) + 1 for d, k in zip(self._dilation, self._kernel, strict=True))
        padded = tuple(n + 2 * p for n, p in zip(shape[axis + 1 :], self._pad, strict=True))
        if any(span > n for span, n in zip(spans, padded, strict=True)):
            raise DefinitionError(
                f"its kernel spans {spans}, more than the padded input, {padded}. "
                f"The bottom has the shape {shape}."
            )
        self._arrange = self._layout_for(shape[axis + 1 :])
        self._spectral = (
            self.context.device.type == "cpu"
            and {axis, self._groups, *self._stride, *self._dilation} == {1}
            and spectral.pays_off(shape, (self._outputs, self._channels, *self._kernel), self._pad)
        )
        sizes = ((n - k) // s + 1 for n, k, s in zip(padded, spans, self._stride, strict=True))
        return [(*shape[:axis], self._outputs, *sizes)] * len(shapes)

    def _layout_for(self, sizes: Shape) -> Callable[[Tensor], Tensor]:
        """Channels last, but for two cases that oneDNN gets wrong in it (seen in torch 2.13)."""
        # It gives a false weight gradient for a strided 1x1 kernel on a few channels ...
        few = set(self._kernel) == {1} != set(self._stride) and self._channels < 16 * self._groups
        # ... and crashes if along an axis the windows step over all the data. That needs a step
        # wider than the data.
        blind = any(p and s > n for p, s, n in zip(self._pad, self._stride, sizes, strict=True))
        return layout.row_major if few or blind else layout.channels_last

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        bias = params[1] if len(params) > 1 else None
        results = []
        for x in inputs:
            y = self._convolve(self._as_batch(x), self._arrange(params[0]), bias)
            results.append(
                y if self._axis == 1 else y.reshape(*x.shape[: self._axis], *y.shape[1:])
            )
        return results

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if not 1 <= len(self._kernel) <= 3:
            super().backward(top, propagate_down, bottom)
            return
        weights, wants_weights = self.params[0], self.wants_gradient[0]
        for source, result, propagate in zip(bottom, top, propagate_down, strict=True):
            dy = self._as_batch(result.diff)
            if self.wants_gradient[1:] == [True]:
                self.params[1].add_to_diff(layout.sum_by_channel(dy))
            if not (propagate or wants_weights):
                continue
            dx, dw = self._gradients(self._as_batch(source.data), dy, propagate, wants_weights)
            if wants_weights:
                weights.add_to_diff(dw)
            if propagate:
                source.diff = dx

    def _gradients(self, x: Tensor, dy: Tensor, for_x: bool, for_weights: bool) -> Tensors:
        weights = self._arrange(self.params[0].data)
        if self._spectral and for_x and for_weights:
            return spectral.gradients(x, weights, dy, self._pad)
        geometry, wanted = self._geometry(len(self._kernel)), [for_x, for_weights, False]
        found: Tensors = torch.ops.aten.convolution_backward(
            dy, x, weights, None, *geometry, wanted
        )
        return found[:2]

    def _as_batch(self, x: Tensor) -> Tensor:
        return self._arrange(x if self._axis == 1 else x.reshape(-1, *x.shape[self._axis :]))

    def _geometry(self, axes: int) -> tuple[Shape, Shape, Shape, bool, Shape, int]:
        """The arguments of torch's convolution, for the last spatial axes."""
        stride, pad, dilation = (s[-axes:] for s in (self._stride, self._pad, self._dilation))
        return stride, pad, dilation, False, (0,) * axes, self._groups

    def _convolve(self, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        axes = x.dim() - 2
        if axes == 0:
            return torch.conv1d(x[..., None], weights[..., None], bias, groups=self._groups)[..., 0]
        if axes <= 3:
            return torch.convolution(x, weights, bias, *self._geometry(axes))
        # Torch stops at three axes. Beyond, the first joins the batch, and its taps are summed.
        stride, pad, dilation = self._stride[-axes], self._pad[-axes], self._dilation[-axes]
        x = torch.constant_pad_nd(x, (0, 0) * (axes - 1) + (pad, pad))
        taps = weights.shape[2]
        windows = x.unfold(2, dilation * (taps - 1) + 1, stride).transpose(1, 2).flatten(0, 1)
        parts = [
            self._convolve(windows[..., tap * dilation], weights[:, :, tap], None if tap else bias)
            for tap in range(taps)
        ]
        y: Tensor = torch.stack(parts).sum(0).unflatten(0, (x.shape[0], -1))
        return y.transpose(1, 2)


def _sizes(options: Message, name: str, axes: int, default: int | None) -> Shape:
    """One value for each spatial axis, from a list or from an _h and _w pair."""
    listed = tuple(getattr(options, name))
    pair = [] if name == "dilation" else [name.removesuffix("_size") + end for end in ("_h", "_w")]
    if any(map(options.HasField, pair)):
        if listed or axes != 2:
            raise DefinitionError(
                f"{' and '.join(pair)} need two spatial axes and no {name} beside them."
            )
        sizes = tuple(getattr(options, half) for half in pair)
    elif len(listed) == axes:
        sizes = listed
    elif len(listed) == 1:
        sizes = listed * axes
    elif not listed and default is not None:
        sizes = (default,) * axes
    else:
        raise DefinitionError(
            f"{name} is given {len(listed)} times. Give it once, or once for each of the "
            f"{axes} spatial axes."
        )
    if default != 0 and 0 in sizes:
        raise DefinitionError(f"{name} must be at least 1 on every axis, but is {sizes}.")
    return sizes


class InnerProduct(Layer, kind="InnerProduct"):
    """y = x W' + b, with x flattened from `axis` on. `transpose` stores W' in place of W."""

    skip_tag = "inner_product_layer.cpp:24"

    def setup(self, shapes: Shapes) -> None:
        options = self.definition.inner_product_param
        self._axis = canonical_axis(options.axis, shapes[0])
        self._inputs = math.prod(shapes[0][self._axis :])
        self._outputs = positive(options, "num_output")
        self._transposed: bool = options.transpose
        shape = (self._outputs, self._inputs)
        self.add_param(shape[::-1] if self._transposed else shape, options.weight_filler)
        if options.bias_term:
            self.add_param((self._outputs,), options.bias_filler)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        if math.prod(shapes[0][self._axis :]) != self._inputs:
            raise DefinitionError(
                f"its weights take {self._inputs} inputs, "
                f"but its bottom now has the shape {shapes[0]}."
            )
        return [(*shapes[0][: self._axis], self._outputs)]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = inputs[0].flatten(self._axis)
        return [torch.nn.functional.linear(x, self._outputs_first(params[0]), *params[1:])]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        dy = top[0].diff.reshape(-1, self._outputs)
        if self.wants_gradient[0]:
            x = bottom[0].data.reshape(-1, self._inputs)
            self.params[0].add_to_diff(x.T @ dy if self._transposed else dy.T @ x)
        if self.wants_gradient[1:] == [True]:
            self.params[1].add_to_diff(dy.sum(0))
        if propagate_down[0]:
            dx = dy @ self._outputs_first(self.params[0].data)
            bottom[0].diff = layout.like(dx.view(bottom[0].shape), bottom[0].data)

    def _outputs_first(self, weights: Tensor) -> Tensor:
        return weights.T if self._transposed else weights
