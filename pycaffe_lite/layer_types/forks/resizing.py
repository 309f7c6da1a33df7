"""Layers that enlarge maps, for segmentation and detection: Interp and Upsample."""

from __future__ import annotations

import torch
from numpy.random import Generator
from numpy.typing import ArrayLike
from torch.nn import functional

from pycaffe_lite.core.checks import check_indices, image_shape, positive
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.fork_table import SEGNET, YOLO
from pycaffe_lite.kernels import repeatable


class Interp(Layer, kind="Interp", fork="pspnet"):
    """y = x resized bilinearly, with the corner pixels in line, as in DeepLab and PSPNet.

    Bottoms: x (N, C, H, W); optionally a blob (., ., H', W') that only gives the size.
    Tops: y (N, C, H', W'). H' is `height`, or floor((H - 1) / shrink_factor) zoom_factor + 1.
    Surprises: A zoom of 2 gives 2H - 1. One written factor beats `height` and `width`, which beat
        two. `pad_beg` and `pad_end` are 0 or below, and trim x first.
    """

    bottom_count = (1, 2)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        options, shape = self.definition.interp_param, image_shape(shapes[0])
        sizes = [size + options.pad_beg + options.pad_end for size in shape[2:]]
        if max(options.pad_beg, options.pad_end) > 0 or min(sizes) < 1:
            raise DefinitionError(
                f"pad_beg and pad_end must be 0 or below, and leave some of {shape}."
            )
        self.part = [slice(-options.pad_beg, size - options.pad_beg) for size in sizes]
        factors = options.HasField("shrink_factor") + options.HasField("zoom_factor")
        if factors != 1 and options.HasField("height") and options.HasField("width"):
            sizes = [positive(options, "height"), positive(options, "width")]
        elif factors:
            shrink, zoom = positive(options, "shrink_factor"), positive(options, "zoom_factor")
            sizes = [(size - 1) // shrink * zoom + 1 for size in sizes]
        elif shapes[1:]:
            sizes = list(image_shape(shapes[1])[2:])
        else:
            raise DefinitionError("it needs zoom_factor, shrink_factor, or height and width.")
        self._sizes = tuple(sizes)
        return [shape[:2] + self._sizes]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = inputs[0][:, :, self.part[0], self.part[1]]
        return [repeatable.bilinear(x, self._sizes)]


class Upsample(Layer, kind="Upsample", fork=YOLO):
    """That of the YOLO ports: y = x with each value repeated `scale` times down and across.

    Bottoms: x (N, C, H, W).
    Tops: y (N, C, H scale, W scale). SegNet's options for the size work too.
    Surprises: `scale` is 1 by default.
    """

    default_scale = 1
    moves_values = True

    def size_rules(self) -> list[tuple[int, int]]:
        """For the height and the width, (a, b): a size n becomes a n + b."""
        options = self.definition.upsample_param
        scale = positive(options, "scale") if options.HasField("scale") else self.default_scale
        # SegNet reads the two sizes only as a pair.
        stated = self.fork != SEGNET or bool(options.upsample_h and options.upsample_w)
        axes = [
            (options.upsample_h * stated, options.scale_h or scale, options.pad_out_h),
            (options.upsample_w * stated, options.scale_w or scale, options.pad_out_w),
        ]
        return [(0, size) if size else (factor, -less) for size, factor, less in axes]

    def top_shapes(self, shapes: Shapes) -> Shapes:
        shape = image_shape(shapes[0])
        rules = zip(self.size_rules(), shape[2:], strict=True)
        self._sizes = tuple(factor * size + more for (factor, more), size in rules)
        return [shape[:2] + self._sizes]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [functional.interpolate(inputs[0], self._sizes, mode="nearest")]


class Unpooling(Upsample, kind="Upsample", fork=SEGNET):
    """SegNet's Upsample: y[mask] = x in each map, and 0 elsewhere.

    Bottoms: x (N, C, H, W); mask, as x: the second top of a MAX Pooling.
    Tops: y (N, C, H', W'). H' is `upsample_h`, or H scale - pad_out_h, with `scale` 2 by default.
    Surprises: Of several values with one place the last wins, but all get that place's diff.
    """

    bottom_count = (2, 2)
    coded_bottom = 1
    default_scale = 2
    moves_values = False
    own_gradient = True

    def top_shapes(self, shapes: Shapes) -> Shapes:
        if shapes[1] != image_shape(shapes[0]):
            raise DefinitionError(f"its mask needs the shape {shapes[0]}, but has {shapes[1]}.")
        return super().top_shapes(shapes)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        advice = "The top must have the size of the pooling layer's bottom."
        check_indices(bottom[1].data, self._sizes[0] * self._sizes[1], "mask value", advice)
        super().forward(bottom, top)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x, mask = inputs[0].flatten(2), inputs[1].flatten(2).long()
        # Where windows overlap, several values have one place, and the last wins. 0 is for none.
        turns = torch.ones_like(mask).cumsum(2)
        places = mask.new_zeros(*x.shape[:2], self._sizes[0] * self._sizes[1])
        y = functional.pad(x, (1, 0)).gather(2, places.scatter_reduce(2, mask, turns, "amax"))
        return [y.view(*x.shape[:2], *self._sizes)]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:  # The values that lost get the diff too.
            bottom[0].diff = top[0].diff.flatten(2).gather(2, bottom[1].data.flatten(2).long())

    def sample_values(self, shape: Shape, bottoms: Shapes, random: Generator) -> ArrayLike:
        return random.integers(self._sizes[0] * self._sizes[1], size=shape)
