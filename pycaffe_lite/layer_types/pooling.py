"""Pooling and SPP, with Caffe's sizes and divisors."""

from __future__ import annotations

import functools
import math

import torch
from torch import Tensor
from torch.nn import functional

from pycaffe_lite.core import random_tensors
from pycaffe_lite.core.blob import Blob
from pycaffe_lite.core.checks import image_shape, positive, refuse_clip_fields
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError, at
from pycaffe_lite.formats import schema
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.caffe_pb2 import LayerParameter, PoolingParameter
from pycaffe_lite.formats.place import Located
from pycaffe_lite.kernels import max_pool, memory_order, repeatable, tracing
from pycaffe_lite.kernels.pooling_windows import Windows

_LOWEST = torch.finfo(torch.float32).min
# With fewer values, or a larger kernel, the many calls of `max_pool.maxima` do not pay.
_LEAST_FOR_STRIPS, _WIDEST_STRIP = 2**15, 5


class Pooling(Layer, kind="Pooling"):
    """y = the maximum of each window, its mean, or an element that is picked at random.

    STOCHASTIC picks in TRAIN with a chance in proportion to the value, and in TEST gives the
    expectation.

    Bottoms: x (N, C, H, W).
    Tops: y (N, C, ceil((H + 2 pad - kernel) / stride) + 1, the same of W). For MAX, optionally a
        mask of that shape, which holds `row * W + column` of each maximum.
    Surprises: Sizes round up, unlike Convolution's. AVE counts the padding in its divisor, but not
        what hangs over it. MAX takes the first maximum in row order.
    """

    top_count = (1, 2)
    fresh_tops = True
    saturates = True

    def configure(self) -> None:
        refuse_clip_fields(options := self.definition.pooling_param)
        method = schema.enum_name(options, "pool")
        self.is_max, self.is_average = method == "MAX", method == "AVE"
        picks = method == "STOCHASTIC" and self.training
        self.discontinuous = picks or len(self.definition.top) > 1
        if len(self.definition.top) > 1 and not self.is_max:
            raise DefinitionError("only MAX pooling has a second top.")
        self._ceil: bool = options.round_mode == options.CEIL and options.ceil_mode
        self._global: bool = options.global_pooling
        pair = functools.partial(_pair, options)
        self._kernel = pair("kernel_size", options.kernel_size, options.kernel_h, options.kernel_w)
        self._stride = pair("stride", options.stride, options.stride_h, options.stride_w)
        self._pad = pair("pad", options.pad, options.pad_h, options.pad_w)
        if method == "STOCHASTIC" and any(self._pad):
            raise DefinitionError("STOCHASTIC pooling takes no pad.")
        if self._global:
            if any(self._kernel) or any(self._pad) or self._stride != (1, 1):
                raise DefinitionError("global_pooling takes no kernel size, pad or stride.")
        elif 0 in self._kernel + self._stride:
            raise DefinitionError(
                f"kernel_size and stride must be at least 1, but are {self._kernel} and "
                f"{self._stride}."
            )
        elif any(pad >= kernel for pad, kernel in zip(self._pad, self._kernel, strict=True)):
            raise DefinitionError(f"pad {self._pad} must be below the kernel size {self._kernel}.")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        shape = image_shape(shapes[0])
        if self._global:
            self._kernel = shape[2:]
        self.rows, self.columns = rows, columns = [
            Windows.along(*axis, ceil=self._ceil, any_pad=any(self._pad))
            for axis in zip(shape[2:], self._kernel, self._stride, self._pad, strict=True)
        ]
        if min(rows.number, columns.number) < 1:
            raise DefinitionError(
                f"its kernel, {self._kernel}, does not fit in its bottom of shape {shape}."
            )
        if rows.last_is_outside or columns.last_is_outside:
            value = "-3.4e38" if self.is_max else "NaN or 0"
            self.warn(
                f"the last window lies outside the input, and gives {value}, as in Caffe. "
                "`round_mode: FLOOR` drops it."
            )
        self._torch_agrees = rows.torch_agrees and columns.torch_agrees
        return [(*shape[:2], rows.number, columns.number)] * 2

    def ends(self) -> tuple[int, int]:
        """The padding below and to the right with which rounding down gives Caffe's sizes.

        Unlike the windows' `margins`, it holds for an input of any size.
        """
        height, width = (
            min(pad + stride - 1, kernel - 1) if any(self._pad) else stride - 1
            for kernel, stride, pad in zip(self._kernel, self._stride, self._pad, strict=True)
        )
        return (height, width) if self._ceil else (self._pad[0], self._pad[1])

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = memory_order.for_pooling(inputs[0])
        if self.is_average:
            return [x.mean((2, 3), keepdim=True) if self._has_free_kernel() else self._average(x)]
        y, where = self._maximum(x) if self.is_max else self._stochastic(x)
        return [y, where.float(), where] if len(self.definition.top) > 1 else [y, where]

    def infer(self, bottom: Blobs, top: Blobs) -> None:
        if not (self.is_max and self._torch_agrees and len(top) == 1):
            self.forward(bottom, top)
            return
        x, window = bottom[0].data, (self._kernel, self._stride, self._pad)
        if bottom[0].count < _LEAST_FOR_STRIPS or max(self._kernel) > _WIDEST_STRIP:
            top[0].give_data(torch.max_pool2d(x, *window, 1, self._ceil))
        else:
            top[0].give_data(max_pool.maxima(x, self.rows, self.columns))

    def _has_free_kernel(self) -> bool:
        """Whether it is global, over traced sizes. To pass those as a kernel would fix them."""
        return self._global and any(isinstance(size, torch.SymInt) for size in self._kernel)

    def _average(self, x: Tensor) -> Tensor:
        # Compiled by Inductor, ceil_mode's gradient is wrong in a window that hangs over the edge.
        if self._torch_agrees and not (self._ceil and x.requires_grad):
            return functional.avg_pool2d(x, self._kernel, self._stride, self._pad, self._ceil)
        window = self._padded(x, 0), self._kernel, self._stride
        if tracing.to_onnx():  # It would drop divisor_override without a word.
            sums = functional.avg_pool2d(*window) * math.prod(self._kernel)
        else:
            sums = functional.avg_pool2d(*window, divisor_override=1)
        return sums / torch.outer(self.rows.divisors(x.device), self.columns.divisors(x.device))

    def _maximum(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if self._has_free_kernel():
            return x.flatten(2)[..., None].max(2, keepdim=True)
        pool = functional.max_pool2d_with_indices
        if self._torch_agrees:
            return pool(x, self._kernel, self._stride, self._pad, ceil_mode=self._ceil)
        padded = self._padded(x, _LOWEST)
        y, where = pool(padded, self._kernel, self._stride)
        row, column = (
            where // padded.shape[3] - self._pad[0],
            where % padded.shape[3] - self._pad[1],
        )
        return y, _position(row, column, x)

    def _stochastic(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """TRAIN picks an element with a chance in proportion to it. TEST gives the expectation."""
        (height, width), (down, across) = self._kernel, self._stride
        windows = self._padded(x, 0).unfold(2, height, down).unfold(3, width, across).flatten(4)
        running = repeatable.running_sums(windows)
        total = running[..., -1]
        if not self.training:
            y = windows.square().sum(4) / torch.where(total > 0, total, math.inf)
            return y, torch.full_like(y, -1, dtype=torch.long)
        chance = random_tensors.uniform(self.context, total, 0, 1)
        pick = (running >= (chance * total)[..., None]).byte().argmax(4)
        row = torch.arange(total.shape[2], device=x.device)[:, None] * down + pick // width
        column = torch.arange(total.shape[3], device=x.device) * across + pick % width
        return windows.gather(4, pick[..., None])[..., 0], _position(row, column, x)

    def _padded(self, x: Tensor, value: float) -> Tensor:
        return functional.pad(x, self.columns.margins + self.rows.margins, value=value)

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if not propagate_down[0]:
            return
        dy, x = top[0].diff, bottom[0].data
        window = (self._kernel, self._stride, self._pad)
        if self._torch_agrees and (self.is_max or self.is_average):
            # These kernels take only the shape and the layout from x.
            dy, x = memory_order.for_pooling(dy), memory_order.for_pooling(x)
            aten = torch.ops.aten
            bottom[0].give_diff(
                aten.max_pool2d_with_indices_backward(dy, x, *window, 1, self._ceil, self.kept[0])
                if self.is_max
                else aten.avg_pool2d_backward(dy, x, *window, self._ceil, True, None)
            )
        elif not self.is_average:  # Slot 0 takes the diffs of windows outside the input.
            slots = dy.new_zeros(*x.shape[:2], 1 + x.shape[2] * x.shape[3])
            repeatable.add_at(slots, 2, self.kept[0].flatten(2) + 1, dy.flatten(2))
            bottom[0].diff = slots[..., 1:]
        else:
            super().backward(top, propagate_down, bottom)


class SPP(Layer, kind="SPP"):
    """y = x pooled into 2^l by 2^l bins, for each level l below `pyramid_height`.

    Bottoms: x (N, C, H, W).
    Tops: y (N, C (1 + 4 + 16 + ...)), or (N, C, 1, 1) for a single level.
    Surprises: Each level is a Pooling with padding, which a small map may not allow.
    """

    def top_shapes(self, shapes: Shapes) -> Shapes:
        options, shape = self.definition.spp_param, image_shape(shapes[0])
        self.levels: list[tuple[Pooling, Shape]] = []
        for level in range(positive(options, "pyramid_height")):
            definition = LayerParameter(name=self.name, type=self.kind, top=["level"])
            definition.phase, bins, own = self.definition.phase, 2**level, definition.pooling_param
            own.MergeFrom(PoolingParameter(pool=schema.enum_name(options, "pool")))
            own.kernel_h = own.stride_h = (shape[2] + bins - 1) // bins
            own.kernel_w = own.stride_w = (shape[3] + bins - 1) // bins
            own.pad_h = (own.kernel_h * bins - shape[2] + 1) // 2
            own.pad_w = (own.kernel_w * bins - shape[3] + 1) // 2
            pooling = Pooling(Located(definition, self.place), self.context)
            with at(f"at level {level} of a bottom of shape {shape}"):
                pooling.configure()
            self.levels.append((pooling, pooling.top_shapes(shapes)[0]))
        if len(self.levels) == 1:
            return [self.levels[0][1]]
        return [(shape[0], sum(math.prod(top[1:]) for _, top in self.levels))]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        results = [pooling.compute(inputs, params) for pooling, _ in self.levels]
        levels = [result[0] for result in results]
        y = torch.cat([level.flatten(1) for level in levels], 1) if levels[1:] else levels[0]
        return [y, *(result[-1] for result in results)]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if not propagate_down[0]:
            return
        parts = top[0].diff.flatten(1).split([math.prod(s[1:]) for _, s in self.levels], 1)
        gradients = []
        for (pooling, shape), part, where in zip(self.levels, parts, self.kept, strict=True):
            blob = Blob(self.context.device, shape)
            blob.diff, pooling.kept = part, [where]
            pooling.backward([blob], propagate_down, bottom)
            gradients.append(bottom[0].diff)
        bottom[0].diff = functools.reduce(torch.add, gradients)


def _position(row: Tensor, column: Tensor, x: Tensor) -> Tensor:
    """`row * width + column`, or -1 outside the input."""
    inside = (row >= 0) & (row < x.shape[2]) & (column >= 0) & (column < x.shape[3])
    return torch.where(inside, row * x.shape[3] + column, -1)


def _pair(options: PoolingParameter, name: str, both: int, height: int, width: int) -> Shape:
    """The values for rows and columns, from one field or from an _h and _w pair."""
    halves = [name.removesuffix("_size") + end for end in ("_h", "_w")]
    written = sum(map(options.HasField, halves))
    # Caffe lets a lone half pass beside kernel_size, and ignores it.
    if not written or (written == 1 and name == "kernel_size" and options.HasField(name)):
        return both, both
    if written == 2 and not options.HasField(name):
        return height, width
    raise DefinitionError(f"give either {name}, or both {' and '.join(halves)}.")
