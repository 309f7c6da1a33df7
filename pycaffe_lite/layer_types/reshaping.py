"""Layers that move elements without changing them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from numpy.random import Generator
from numpy.typing import ArrayLike

from pycaffe_lite.core.checks import canonical_axis, check_indices, positive
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.kernels import repeatable


class Flatten(Layer, kind="Flatten"):
    """y = x, with the axes from `axis` to `end_axis` made one.

    Bottoms: x (A..., B..., C...).
    Tops: y (A..., the product of B, C...).
    Surprises: The top shares the bottom's data. From the first backward pass on, the bottom shares
        the top's diff, which keeps the gradient from a recurrent layer below.
    """

    is_view = True
    moves_values = True
    restates = True
    lends_diff = True

    def configure(self) -> None:
        self.refuse_in_place()

    def top_shapes(self, shapes: Shapes) -> Shapes:
        options, shape = self.definition.flatten_param, shapes[0]
        self.axes = start, end = [
            canonical_axis(a, shape) for a in (options.axis, options.end_axis)
        ]
        if start > end:
            raise DefinitionError(f"axis {start} lies after end_axis {end}.")
        return [(*shape[:start], math.prod(shape[start : end + 1]), *shape[end + 1 :])]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [inputs[0].flatten(self.axes[0], self.axes[1])]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        top[0].share_data(bottom[0])

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        bottom[0].share_diff(top[0])


class Reshape(Layer, kind="Reshape"):
    """y = x, with `num_axes` axes from `axis` on replaced by `shape`.

    A size of 0 copies the bottom's, and -1 takes what is left.

    Bottoms: x (A..., B..., C...).
    Tops: y (A..., `shape`, C...).
    Surprises: The top shares the bottom's data and diff.
    """

    is_view = True
    moves_values = True
    restates = True

    def configure(self) -> None:
        self.refuse_in_place()
        sizes = list(self.definition.reshape_param.shape.dim)
        if sizes.count(-1) > 1 or min(sizes, default=0) < -1:
            raise DefinitionError(f"its shape {sizes} may have one negative size at most, a -1.")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        options, old = self.definition.reshape_param, shapes[0]
        start = options.axis if options.axis >= 0 else len(old) + options.axis + 1
        end = len(old) if options.num_axes == -1 else start + options.num_axes
        sizes = list(options.shape.dim)
        if not 0 <= start <= end <= len(old) or 0 in sizes[len(old) - start :]:
            raise DefinitionError(
                f"axis {options.axis}, num_axes {options.num_axes} and the shape {sizes} reach "
                f"beyond the axes of a bottom of shape {old}."
            )
        new: list[int] = [
            *old[:start],
            *(size or old[start + i] for i, size in enumerate(sizes)),
            *old[end:],
        ]
        known: int = math.prod(size for size in new if size != -1)
        if -1 in new and known:
            new[new.index(-1)] = math.prod(old) // known
        if math.prod(new) != math.prod(old) or -1 in new:
            raise DefinitionError(
                f"the shape {sizes} does not fit the {math.prod(old)} elements of a bottom of "
                f"shape {old}."
            )
        return [tuple(new)]

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().reshape(bottom, top)
        self.forward(bottom, top)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [inputs[0].reshape(self.top_shapes([tuple(inputs[0].shape)])[0])]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        top[0].share_data(bottom[0])
        top[0].share_diff(bottom[0])

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        pass


class Crop(Layer, kind="Crop"):
    """y = x, cut to the model's sizes from `axis` on, starting at `offset`.

    Bottoms: x (A..., B...), and the model (..., C...), whose values are not read.
    Tops: y (A..., C...).
    Surprises: The default axis is 2, and the default offset is 0, which is not the centre.
    """

    bottom_count = (2, 2)

    def offsets(self, shapes: Shapes) -> Sequence[int]:
        return self.definition.crop_param.offset or [0]

    def top_shapes(self, shapes: Shapes) -> Shapes:
        options, (shape, model) = self.definition.crop_param, shapes
        axis = canonical_axis(options.axis, shape)
        sizes, offsets = model[axis : len(shape)], list(self.offsets(shapes))
        if len(offsets) == 1:
            offsets *= len(shape) - axis
        if not len(shape) - axis == len(sizes) == len(offsets) or any(
            offset + size > n for offset, size, n in zip(offsets, sizes, shape[axis:], strict=True)
        ):
            raise DefinitionError(
                f"from axis {axis} on, the shape {model} at the offsets {offsets} does not lie "
                f"inside a bottom of shape {shape}."
            )
        self.part = (slice(None),) * axis + tuple(
            slice(o, o + size) for o, size in zip(offsets, sizes, strict=True)
        )
        return [shape[:axis] + sizes]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [inputs[0][self.part].clone()]


class Tile(Layer, kind="Tile"):
    """y = `tiles` copies of x, one after another along `axis`.

    Bottoms: x (..., D, ...).
    Tops: y (..., tiles D, ...).
    """

    moves_values = True

    def top_shapes(self, shapes: Shapes) -> Shapes:
        options, shape = self.definition.tile_param, shapes[0]
        self.repeats = [1] * len(shape)
        self.repeats[canonical_axis(options.axis, shape)] = positive(options, "tiles")
        return [tuple(size * times for size, times in zip(shape, self.repeats, strict=True))]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [inputs[0].repeat(self.repeats)]


class BatchReindex(Layer, kind="BatchReindex"):
    """y[i] = x[index[i]]

    Bottoms: x (N, ...), and index (M).
    Tops: y (M, ...).
    """

    bottom_count = (2, 2)
    label_bottoms = (1,)
    coded_bottom = 1

    def top_shapes(self, shapes: Shapes) -> Shapes:
        if len(shapes[1]) != 1 or not shapes[0]:
            raise DefinitionError(f"its indices need one axis, but the shapes are {list(shapes)}.")
        return [shapes[1] + shapes[0][1:]]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        check_indices(bottom[1].data, bottom[0].shape[0], "index")
        super().forward(bottom, top)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [repeatable.rows(inputs[0], inputs[1].long())]

    def sample_values(self, shape: Shape, bottoms: Shapes, random: Generator) -> ArrayLike:
        return random.integers(bottoms[0][0], size=shape)


class Filter(Layer, kind="Filter"):
    """y_i = the samples of x_i for which the selector is not 0.

    Bottoms: any number of x_i (N, ...), and then the selector (N, 1, ...).
    Tops: y_i (M, ...), where M changes from pass to pass and may be 0.
    """

    bottom_count = (2, None)
    top_count = (1, None)
    discontinuous = True
    data_dependent_axis = 0

    def configure(self) -> None:
        self.coded_bottom = len(self.definition.top)
        self.label_bottoms = (self.coded_bottom,)
        if len(self.definition.bottom) != len(self.definition.top) + 1:
            raise DefinitionError("it needs a bottom for each top, and then the selector.")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        selector = shapes[-1]
        if (
            not selector
            or math.prod(selector[1:]) != 1
            or any(s[:1] != selector[:1] for s in shapes)
        ):
            raise DefinitionError(
                f"its selector needs one value for each sample, but the shapes are {list(shapes)}."
            )
        return shapes[:-1]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        rows = inputs[-1].flatten().nonzero()[:, 0]
        return [repeatable.rows(x, rows) for x in inputs[:-1]]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        self.store_resized(top, self.compute([blob.data for blob in bottom], []))
