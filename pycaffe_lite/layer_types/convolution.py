"""Layers that slide a window over any number of axes: Convolution, its reverse, and Im2col."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import ClassVar

import torch
from torch import Tensor

from pycaffe_lite.core.checks import canonical_axis, positive, refuse_clip_fields
from pycaffe_lite.core.layer import Blobs, Doubles, Flags, Layer, Shapes, Tensors
from pycaffe_lite.core.traits import Count
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.caffe_pb2 import ConvolutionParameter, LayerParameter
from pycaffe_lite.kernels import memory_order
from pycaffe_lite.kernels.methods import Geometry, Methods


class Windowed(Layer):
    """Axes before `axis` are batch, `axis` holds the channels, and those after it are spatial."""

    def window_options(self) -> ConvolutionParameter:
        refuse_clip_fields(self.definition.convolution_param)
        return self.definition.convolution_param

    def setup(self, shapes: Shapes) -> None:
        options = self.window_options()
        self.axis = canonical_axis(options.axis, shapes[0])
        spatial = len(shapes[0]) - self.axis - 1
        sizes = functools.partial(_sizes, options, spatial)
        kernel, stride = (options.kernel_h, options.kernel_w), (options.stride_h, options.stride_w)
        self.kernel = sizes("kernel_size", options.kernel_size, kernel, default=None)
        self.stride = sizes("stride", options.stride, stride, default=1)
        self.pad = sizes("pad", options.pad, (options.pad_h, options.pad_w), default=0)
        self.dilation = sizes("dilation", options.dilation, (), default=1)
        self._spans = [d * (k - 1) + 1 for d, k in zip(self.dilation, self.kernel, strict=True)]
        self.channels = shapes[0][self.axis]
        self.overhang = [0] * spatial

    def _spatial_sizes(self, shapes: Shapes) -> Shape:
        shape = shapes[0]
        if any(other != shape for other in shapes):
            raise DefinitionError(f"its bottoms need one shape, but have {list(shapes)}.")
        if len(shape) != self.axis + 1 + len(self.kernel) or shape[self.axis] != self.channels:
            raise DefinitionError(
                f"it was set up for {self.channels} channels and {len(self.kernel)} spatial "
                f"axes, but its bottom now has the shape {shape}."
            )
        return shape[self.axis + 1 :]

    def _window_counts(self, sizes: Shape) -> Shape:
        rooms = [n + 2 * p - k for n, p, k in zip(sizes, self.pad, self._spans, strict=True)]
        # Caffe's division rounds towards zero, so a window may hang over by less than a stride.
        self.overhang = [max(-room, 0) for room in rooms]
        if any(over >= stride for over, stride in zip(self.overhang, self.stride, strict=True)):
            raise DefinitionError(
                f"its kernel spans {tuple(self._spans)}, more than its input of size {sizes} "
                f"with the padding {self.pad}."
            )
        return tuple(max(room, 0) // s + 1 for room, s in zip(rooms, self.stride, strict=True))

    def _padded(self, x: Tensor, pad: Shape) -> Tensor:
        margins = [(p, p + over) for p, over in zip(pad, self.overhang, strict=True)]
        return torch.constant_pad_nd(x, [side for pair in reversed(margins) for side in pair])


class Im2col(Windowed, kind="Im2col"):
    """y[n, (c, i, j), h, w] = x[n, c, stride h + dilation i - pad, stride w + dilation j - pad]

    So each window becomes a column. As in Convolution, there may be any number of spatial axes.

    Bottoms: x (N, C, H, W).
    Tops: y (N, C kernel_h kernel_w, H', W'), with the sizes that Convolution gives.
    """

    def top_shapes(self, shapes: Shapes) -> Shapes:
        counts = self._window_counts(self._spatial_sizes(shapes))
        return [(*shapes[0][: self.axis], self.channels * math.prod(self.kernel), *counts)]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x, first, axes = self._padded(inputs[0], self.pad), self.axis + 1, len(self.kernel)
        for i in range(axes):
            x = x.unfold(first + i, self._spans[i], self.stride[i])[..., :: self.dilation[i]]
        x = x.movedim(tuple(range(-axes, 0)), tuple(range(first, first + axes)))
        return [x.flatten(self.axis, self.axis + axes)]


class Convolution(Windowed, kind="Convolution"):
    """y[n, o, p] = bias[o] + sum over c, k of weight[o, c, k] x[n, c, stride p + dilation k - pad]

    The sum is over the channels c of o's `group`. Any axes before `axis` are batch, and any after
    it are spatial.

    Bottoms: any number of x (N, C, sizes...), all of one shape.
    Tops: for each a y (N, num_output, (size + 2 pad - span) // stride + 1, ...), where span =
        dilation (kernel - 1) + 1.
    Parameters: weight (num_output, C / group, kernel...); bias (num_output), if `bias_term`.
    Surprises: Without a `weight_filler` the weights are 0. The division rounds towards 0, so a
        kernel that is larger than the padded input by less than a stride gives one output.
    """

    bottom_count: ClassVar[Count] = (1, None)
    top_count: ClassVar[Count] = (1, None)
    skip_tag = "base_conv_layer.cpp:157"
    reads_bottom = fresh_tops = True
    transposed: ClassVar[bool] = False
    param_names = ("weight", "bias")

    def configure(self) -> None:
        options, bottoms = self.window_options(), len(self.definition.bottom)
        if len(self.definition.top) != bottoms:
            raise DefinitionError(f"it needs one top for each of its {bottoms} bottoms.")
        self.outputs, self.groups = positive(options, "num_output"), positive(options, "group")

    def setup(self, shapes: Shapes) -> None:
        super().setup(shapes)
        options = self.window_options()
        if self.channels % self.groups or self.outputs % self.groups:
            raise DefinitionError(
                f"group {self.groups} must divide both the {self.channels} input channels "
                f"and num_output, {self.outputs}."
            )
        self.top_shapes(shapes)
        self.declared = shapes[0]
        self.is_planar = (len(self.kernel), self.axis) == (2, 1) and not self.transposed
        first, second = (self.outputs, self.channels)[:: -1 if self.transposed else 1]
        weights = self.add_param(
            (first, second // self.groups, *self.kernel), options.weight_filler
        )
        weights.data = self._arrange(weights.data)
        if options.bias_term:
            self.add_param((self.outputs,), options.bias_filler)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        sizes = self._spatial_sizes(shapes)
        self._arrange = self._layout_for(sizes, self.channels)
        counts = self._window_counts(sizes)
        return [(*shapes[0][: self.axis], self.outputs, *counts)] * len(shapes)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        # Not in `top_shapes`, where a rule on the batch size would tie a traced graph to that size.
        super().reshape(bottom, top)
        self._shapes = bottom[0].shape, top[0].shape
        vars(self).pop("methods", None)

    def is_usual(self) -> bool:
        """Whether the fast kernels take it at its present shape."""
        is_last = self._arrange is memory_order.channels_last
        return self.is_planar and is_last and not any(self.overhang)

    @functools.cached_property
    def methods(self) -> Methods | None:
        if not (self.is_usual() and self.dilation == (1, 1) and all(self._shapes[0])):
            return None
        return Methods(Geometry(*self._shapes, self.kernel, self.stride, self.pad, self.groups))

    def _layout_for(self, sizes: Shape, channels: int) -> Callable[[Tensor], Tensor]:
        """Channels last, but for cases that oneDNN gets wrong in it (torch 2.11 and 2.13)."""
        # It gives a false weight gradient for a strided 1x1 kernel on a few channels ...
        few = set(self.kernel) == {1} != set(self.stride) and channels < 16 * self.groups
        # ... and can crash if a window meets only padding, or a step is wider than the data.
        axes = zip(self.pad, self._spans, self.stride, sizes, strict=True)
        blind = any(pad >= span or (pad and stride > size) for pad, span, stride, size in axes)
        return memory_order.row_major if few or blind else memory_order.channels_last

    def multiplications(self, bottom: Shapes, top: Shapes) -> int:
        shapes = bottom if self.transposed else top
        return sum(map(math.prod, shapes)) * math.prod(self.params[0].shape[1:])

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        params = list(map(self.context.operand, params))
        weights, bias = self._arrange(params[0]), params[1] if len(params) > 1 else None
        results = []
        for x in map(self.context.operand, inputs):
            if any(self.overhang):
                x = self._padded(x, (0,) * len(self.pad))
            y = self.context.result(self._apply(self._as_batch(x), weights, bias))
            results.append(y if self.axis == 1 else y.reshape(*x.shape[: self.axis], *y.shape[1:]))
        return results

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if self.methods is None or not self.context.tuned:
            super().forward(bottom, top)
            return
        weights = self._arrange(self.params[0].data)
        bias = self.params[1].data if self.params[1:] else None
        for source, result in zip(bottom, top, strict=True):
            result.give_data(self.methods.forward(self._arrange(source.data), weights, bias))

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if not 1 <= len(self.kernel) <= 3 or any(self.overhang):
            super().backward(top, propagate_down, bottom)
            return
        wants_weights = self.wants_gradient[0]
        for source, result, propagate in zip(bottom, top, propagate_down, strict=True):
            dy = self._as_batch(result.diff)
            if self.wants_gradient[1:] == [True]:
                self.params[1].add_to_diff(memory_order.sum_by_channel(dy))
            if not (propagate or wants_weights):
                continue
            dx, dw = self._gradients(self._as_batch(source.data), dy, propagate, wants_weights)
            if wants_weights and dw is not None:
                self.params[0].add_to_diff(self.context.result(dw))
            if propagate and dx is not None:
                source.give_diff(self.context.result(dx))

    def _gradients(
        self, x: Tensor, dy: Tensor, for_x: bool, for_weights: bool
    ) -> Sequence[Tensor | None]:
        weights = self._arrange(self.params[0].data)
        if self.methods is not None and self.context.tuned:
            return self.methods.gradients(x, weights, dy, for_x, for_weights)
        geometry = self._geometry(len(self.kernel), self.transposed)
        operands = map(self.context.operand, (dy, x, weights))
        found: Tensors = torch.ops.aten.convolution_backward(
            *operands, None, *geometry, [for_x, for_weights, False]
        )
        return found[:2]

    def _as_batch(self, x: Tensor) -> Tensor:
        return self._arrange(x if self.axis == 1 else x.reshape(-1, *x.shape[self.axis :]))

    def _geometry(
        self, axes: int, transposed: bool
    ) -> tuple[Shape, Shape, Shape, bool, Shape, int]:
        """The arguments of torch's convolution, for the last spatial axes."""
        stride, pad, dilation = (s[-axes:] for s in (self.stride, self.pad, self.dilation))
        return stride, pad, dilation, transposed, (0,) * axes, self.groups

    def _apply(self, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        return self._convolve(x, weights, bias)

    def _convolve(self, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        axes = x.dim() - 2
        if axes == 0:
            return torch.conv1d(x[..., None], weights[..., None], bias, groups=self.groups)[..., 0]
        if axes <= 3:
            return torch.convolution(x, weights, bias, *self._geometry(axes, transposed=False))
        # Torch stops at three axes. Beyond, the first joins the batch, and its taps are summed.
        stride, pad, dilation = self.stride[-axes], self.pad[-axes], self.dilation[-axes]
        x = torch.constant_pad_nd(x, (0, 0) * (axes - 1) + (pad, pad))
        windows = x.unfold(2, self._spans[-axes], stride).transpose(1, 2).flatten(0, 1)
        parts = [
            self._convolve(windows[..., tap * dilation], weights[:, :, tap], None if tap else bias)
            for tap in range(weights.shape[2])
        ]
        y: Tensor = torch.stack(parts).sum(0).unflatten(0, (x.shape[0], -1))
        return y.transpose(1, 2)

    def takes_factors(self) -> bool:
        return self.axis == 1 and len(self.definition.bottom) == 1

    def with_factors(self, weights: Floats, factors: Doubles, changed: LayerParameter) -> Doubles:
        changed.convolution_param.bias_term = True
        # In each group, (outputs, inputs) or the reverse.
        lined_up = (self.groups, 1, -1, 1) if self.transposed else (self.groups, -1, 1, 1)
        grouped = weights.reshape(self.groups, -1, weights.shape[1], math.prod(self.kernel))
        return (grouped * factors.reshape(lined_up)).reshape(weights.shape)


class Deconvolution(Convolution, kind="Deconvolution"):
    """y[n, o, stride p + dilation k - pad] = bias[o] + the sum of all weight[c, o, k] x[n, c, p]

    That is Convolution's backward pass, run forward.

    Bottoms: any number of x (N, C, sizes...), all of one shape.
    Tops: for each a y (N, num_output, stride (size - 1) + span - 2 pad, ...), where span = dilation
        (kernel - 1) + 1.
    Parameters: weight (C, num_output / group, kernel...); bias (num_output), if `bias_term`.
    Surprises: Fillers take the fan-in from the shape as it is stored, and so count the outputs.
    """

    transposed = True

    def top_shapes(self, shapes: Shapes) -> Shapes:
        axes = zip(self._spatial_sizes(shapes), self.stride, self._spans, self.pad, strict=True)
        self._sizes = tuple(s * (n - 1) + k - 2 * p for n, s, k, p in axes)
        if min(self._sizes, default=1) < 1:
            raise DefinitionError(
                f"pad {self.pad} leaves nothing of a bottom of shape {shapes[0]}."
            )
        self._arrange = self._layout_for(self._sizes, self.outputs)
        return [(*shapes[0][: self.axis], self.outputs, *self._sizes)] * len(shapes)

    def _apply(self, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        axes = len(self.kernel)
        if 1 <= axes <= 3:
            return torch.convolution(x, weights, bias, *self._geometry(axes, transposed=True))
        blank = x.new_zeros(x.shape[0], self.outputs, *self._sizes)
        y: Tensor = torch.func.vjp(lambda z: self._convolve(z, weights, None), blank)[1](x)[0]
        return y if bias is None else y + bias.reshape(-1, *(1,) * axes)


def _sizes(
    options: ConvolutionParameter,
    axes: int,
    name: str,
    listed: Sequence[int],
    halves: Shape,
    default: int | None,
) -> Shape:
    """One value for each spatial axis, from the list `name` or from its _h and _w fields."""
    pair = [name.removesuffix("_size") + end for end in ("_h", "_w")] if halves else []
    if any(map(options.HasField, pair)):
        if listed or axes != 2:
            raise DefinitionError(
                f"{' and '.join(pair)} need two spatial axes and no {name} beside them."
            )
        sizes = halves
    elif len(listed) in (axes, 1):
        sizes = tuple(listed) if len(listed) == axes else (listed[0],) * axes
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
