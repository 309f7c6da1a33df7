"""Crops that need no offsets: those of HED, RCF and waifu2x."""

from __future__ import annotations

from collections.abc import Sequence

from pycaffe_lite.core.checks import image_shape
from pycaffe_lite.core.layer import Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.fork_table import HED, RCF
from pycaffe_lite.layer_types.reshaping import Crop


class AligningCrop(Crop, kind="Crop", fork=HED):
    """HED's, and FCN's of 2015: y = the part of x that lies where the model does.

    The offsets follow from the windows between each bottom and a blob that both come from.

    Bottoms: x (N, C, H, W), and the model (., ., H', W'), whose values are not read.
    Tops: y (N, C, H', W').
    Surprises: With `axis` or `offset` it is Caffe's Crop, since these forks have neither.
    """

    found: Sequence[int] = (0, 0)  # The net works them out.

    @property
    def aligns(self) -> bool:
        options = self.definition.crop_param
        return not (options.HasField("axis") or options.offset)

    def offsets(self, shapes: Shapes) -> Sequence[int]:
        if not self.aligns:
            return super().offsets(shapes)
        for shape in shapes:
            image_shape(shape)
        return self.found


class AutoCrop(AligningCrop, kind="AutoCrop", fork=RCF):
    """RCF's name for HED's Crop, with the same formula and shapes."""

    def configure(self) -> None:
        if not self.aligns:
            raise DefinitionError("it finds its offsets itself, and takes no crop_param.")


class PlainCrop(Crop, kind="Crop", fork=RCF):
    """RCF keeps Caffe's Crop, with the same formula and shapes."""


class CropCenter(Layer, kind="CropCenter", fork="waifu2x"):
    """y = x without a margin of `crop_size` at both ends of each axis.

    Bottoms: x (...), with one axis for each `crop_size`.
    Tops: y, whose shape is smaller by twice the margins.
    Surprises: `crop_size` is what goes, and not what stays.
    """

    def top_shapes(self, shapes: Shapes) -> Shapes:
        self.margins = margins = list(self.definition.crop_center_param.crop_size)
        sizes = tuple(n - 2 * margin for n, margin in zip(shapes[0], margins, strict=False))
        if len(margins) != len(shapes[0]) or any(size < 1 for size in sizes):
            raise DefinitionError(
                f"crop_size is {margins}. It needs a margin for each axis of its bottom of shape "
                f"{shapes[0]}, and must leave some of each."
            )
        return [sizes]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [inputs[0][tuple(slice(n, -n or None) for n in self.margins)].clone()]
