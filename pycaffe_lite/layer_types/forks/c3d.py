"""Convolution and pooling over clips: those of C3D (facebook/C3D) and of chuckcho/video-caffe."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Collection, Iterator
from typing import ClassVar

import torch
from google.protobuf.message import Message
from torch import Tensor

from pycaffe_lite.core.checks import positive
from pycaffe_lite.core.layer import Blobs, Doubles, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats import schema
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.caffe_pb2 import ConvolutionParameter, LayerParameter, PoolingParameter
from pycaffe_lite.formats.fork_table import C3D, VIDEO_CAFFE
from pycaffe_lite.kernels.pooling_windows import Windows
from pycaffe_lite.layer_types.convolution import Convolution, Deconvolution

_FILLED = ("num_output", "bias_term", "weight_filler", "bias_filler")
_SIZES = ("kernel_size", "kernel_depth", "stride", "temporal_stride", "pad")
_SHAPES = ("kernel_shape", "stride_shape", "pad_shape")


def _refuse_others(options: Message, known: Collection[str]) -> None:
    for field, _ in options.ListFields():
        if field.name not in known:
            raise DefinitionError(f"this type does not take {field.name}.")


def _block(layer: LayerParameter, own: str, stock: str) -> str:
    """C3D 1.1 has blocks of its own, where 1.0 adds to Caffe's."""
    return own if layer.HasField(own) else stock


def _single(options: Message, name: str, default: int = 0) -> int:
    values = getattr(options, name)
    if isinstance(values, int):
        return values
    if len(values) > 1:
        raise DefinitionError(f"{name} takes one value, which holds for the height and the width.")
    return int(values[0]) if values else default


def _cubes(options: ConvolutionParameter | PoolingParameter) -> tuple[Shape, Shape, Shape]:
    """C3D's kernel, stride and padding, each as (length, height, width)."""
    kernel, stride = _single(options, "kernel_size"), _single(options, "stride", 1)
    return (
        (positive(options, "kernel_depth"), kernel, kernel),
        (options.temporal_stride, stride, stride),
        (getattr(options, "temporal_pad", 0), _single(options, "pad"), _single(options, "pad")),
    )


def _listed(options: ConvolutionParameter | PoolingParameter) -> tuple[Shape, Shape, Shape]:
    """The same of video-caffe, for any number of axes."""
    if not (kernel := tuple(options.kernel_shape.dim)):
        raise DefinitionError("it needs a kernel_shape.")
    stride = tuple(options.stride_shape.dim) or (1,) * len(kernel)
    pad = tuple(options.pad_shape.dim) or (0,) * len(kernel)
    if not len(kernel) == len(stride) == len(pad):
        raise DefinitionError("stride_shape and pad_shape need as many sizes as kernel_shape.")
    if not all(0 <= size < 2**31 for size in kernel + stride + pad):
        raise DefinitionError("kernel_shape, stride_shape or pad_shape has a size out of range.")
    return kernel, stride, pad


def _check_axes(shape: Shape, kernel: Shape) -> None:
    if len(shape) != len(kernel) + 2:
        raise DefinitionError(
            f"its bottom needs {len(kernel) + 2} axes, but has the shape {shape}."
        )


class _Translated(Convolution):
    """Caffe's layer, with its options in other words."""

    block = "convolution_param"

    def translate(self, written: ConvolutionParameter, sizes: tuple[Shape, Shape, Shape]) -> None:
        kept = {name: getattr(written, name) for name in _FILLED if written.HasField(name)}
        self._options = ConvolutionParameter(
            kernel_size=sizes[0], stride=sizes[1], pad=sizes[2], **kept
        )

    def window_options(self) -> ConvolutionParameter:
        return self._options

    def setup(self, shapes: Shapes) -> None:
        _check_axes(shapes[0], tuple(self._options.kernel_size))
        super().setup(shapes)


class Convolution3D(_Translated, kind="Convolution3D", fork=C3D):
    """y[n, o, p] = bias[o] + sum over c, k of weight[o, c, k] x[n, c, stride p + k - pad]

    Along time the sizes are `kernel_depth`, `temporal_stride` and `temporal_pad`.

    Bottoms: x (N, C, L, H, W).
    Tops: y (N, num_output, L', H', W'), with Convolution's sizes.
    Parameters: weight (num_output, C, kernel_depth, kernel_size, kernel_size); bias (num_output),
        if `bias_term`.
    Surprises: `group` is ignored, and `filter_group` only splits the work.
    """

    bottom_count = top_count = (1, 1)

    def configure(self) -> None:
        self.block = _block(self.definition, "convolution3d_param", "convolution_param")
        written = getattr(self.definition, self.block)
        _refuse_others(written, (*_FILLED, *_SIZES, "temporal_pad", "group", "filter_group"))
        self.translate(written, _cubes(written))
        if self.transposed:  # Even 1.1 reads this one from the old block.
            self._options.bias_term = self.definition.convolution_param.bias_term
            if written.HasField("bias_term") and written.bias_term != self._options.bias_term:
                self.warn("bias_term is read only from convolution_param, as in C3D.")
        if written.group != 1:
            self.warn("group is ignored, as in C3D.")
        super().configure()

    def with_factors(self, weights: Floats, factors: Doubles, changed: LayerParameter) -> Doubles:
        getattr(changed, self.block).bias_term = True
        return super().with_factors(weights, factors, changed)


class Deconvolution3D(Convolution3D, Deconvolution, kind="Deconvolution3D", fork=C3D):
    """y[n, o, stride p + k - pad] = bias[o] + the sum of all weight[c, o, k] x[n, c, p]

    Bottoms: x (N, C, L, H, W).
    Tops: y (N, num_output, L', H', W'), with Deconvolution's sizes.
    Parameters: weight (C, num_output, kernel_depth, kernel_size, kernel_size); bias (num_output).
    Surprises: `bias_term` counts only in `convolution_param`.
    """


class NdConvolution(_Translated, kind="NdConvolution", fork=VIDEO_CAFFE):
    """y = Convolution's, by `kernel_shape`, `stride_shape` and `pad_shape`.

    Bottoms: any number of x (N, C, sizes...), all of one shape.
    Tops: for each a y (N, num_output, sizes...), with Convolution's sizes.
    Parameters: weight (num_output, C / group, kernel_shape...); bias (num_output), if `bias_term`.
    """

    def configure(self) -> None:
        written = self.definition.convolution_param
        _refuse_others(written, (*_FILLED, *_SHAPES, "group", "engine"))
        self.translate(written, _listed(written))
        self._options.group = written.group
        super().configure()


class ClipPooling(Layer):
    """One axis after another, in elementwise operations, which are repeatable on a GPU."""

    fresh_tops = True
    follows_cudnn: ClassVar[bool]

    def read(self, options: PoolingParameter, sizes: tuple[Shape, Shape, Shape]) -> None:
        if (method := schema.enum_name(options, "pool")) == "STOCHASTIC":
            raise DefinitionError("its fork has no STOCHASTIC pooling of clips.")
        self.reads_bottom = self.reads_top = self.own_gradient = self.is_max = method == "MAX"
        self._kernel, self._stride, self._pad = sizes
        if 0 in self._kernel + self._stride:
            raise DefinitionError(
                f"its kernel and stride must be at least 1, but are {sizes[0]} and {sizes[1]}."
            )

    def top_shapes(self, shapes: Shapes) -> Shapes:
        _check_axes(shapes[0], self._kernel)
        sizes = shapes[0][2:]
        kernel = sizes if self.definition.pooling_param.global_pooling else self._kernel
        self.axes = [
            Windows.along(*axis, ceil=True, any_pad=self.follows_cudnn and axis[3] > 0)
            for axis in zip(sizes, kernel, self._stride, self._pad, strict=True)
        ]
        if any(x.number < 1 or x.last_is_outside or x.pad >= x.kernel for x in self.axes):
            raise DefinitionError(
                f"with the kernel {kernel}, the stride {self._stride} and the padding {self._pad}, "
                f"a window lies outside its bottom of shape {shapes[0]}."
            )
        return [(*shapes[0][:2], *(axis.number for axis in self.axes))]

    def _padded(self, x: Tensor) -> Tensor:
        margins = [max(side, 0) for axis in reversed(self.axes) for side in axis.margins]
        fill = -math.inf if self.is_max else 0
        return torch.constant_pad_nd(x, margins, fill) if any(margins) else x

    def _taps(self) -> list[list[slice]]:
        """For each axis and each place in the kernel, the elements that the windows have there."""
        return [
            [slice(k, k + (x.number - 1) * x.stride + 1, x.stride) for k in range(x.kernel)]
            for x in self.axes
        ]

    def divisors(self, device: torch.device) -> Tensor:
        each = [
            torch.full((x.number,), x.kernel, device=device)
            if self.follows_cudnn
            else x.divisors(device)
            for x in self.axes
        ]
        return functools.reduce(lambda a, b: a[..., None] * b, each)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        y = self._padded(inputs[0])
        for axis, taps in enumerate(self._taps(), 2):
            parts = (y[(*[slice(None)] * axis, tap)] for tap in taps)
            y = functools.reduce(torch.maximum if self.is_max else torch.add, parts)
        if not self.is_max:
            return [y / self.divisors(y.device)]
        return [y if any(x.kernel > 1 for x in self.axes) else y.clone()]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if not (self.is_max and propagate_down[0]):
            super().backward(top, propagate_down, bottom)
            return
        x, y, dy = self._padded(bottom[0].data), top[0].data, top[0].diff
        dx = torch.zeros_like(x)
        for place in self._places():
            share = dy * (x[place] == y)
            dx[place] += share
            dy = dy - share if self.follows_cudnn else dy
        inner = (slice(axis.pad, axis.pad + axis.size) for axis in self.axes)
        bottom[0].diff = dx[(slice(None), slice(None), *inner)]

    def _places(self) -> Iterator[tuple[slice, ...]]:
        return itertools.product([slice(None)], [slice(None)], *self._taps())


class Pooling3D(ClipPooling, kind="Pooling3D", fork=C3D):
    """y = the maximum or the mean of each window, which is `kernel_depth` frames long.

    Bottoms: x (N, C, L, H, W).
    Tops: y (N, C, ceil((L - kernel_depth) / temporal_stride) + 1, H', W'), as Pooling rounds.
    Surprises: Every element that equals the maximum gets the window's whole diff. Only AVE takes a
        `pad`, and never along time. Its divisor is Pooling's.
    """

    follows_cudnn = False

    def configure(self) -> None:
        options = getattr(
            self.definition, _block(self.definition, "pooling3d_param", "pooling_param")
        )
        _refuse_others(options, ("pool", *_SIZES))
        self.read(options, _cubes(options))
        if self.is_max and options.pad:
            raise DefinitionError("in C3D only AVE pooling takes a pad.")


class NdPooling(ClipPooling, kind="NdPooling", fork=VIDEO_CAFFE):
    """y = the maximum or the mean of each window of `kernel_shape`.

    Bottoms: x (N, C, sizes...).
    Tops: y (N, C, sizes...), as Pooling rounds.
    Surprises: As in cuDNN, AVE always divides by the size of the whole kernel. `global_pooling`
        still needs a `kernel_shape`, for the number of axes.
    """

    follows_cudnn = True

    def configure(self) -> None:
        options = self.definition.pooling_param
        _refuse_others(options, ("pool", "engine", "global_pooling", *_SHAPES))
        self.read(options, _listed(options))
