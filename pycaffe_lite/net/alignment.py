"""Where a Crop's two bottoms lie against each other, by the windows that lead to them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from pycaffe_lite.core.blob import Blob
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.fork_table import HED
from pycaffe_lite.layer_types.convolution import Deconvolution, Windowed
from pycaffe_lite.layer_types.forks.cropping import AligningCrop
from pycaffe_lite.layer_types.pooling import Pooling
from pycaffe_lite.layer_types.reshaping import Crop
from pycaffe_lite.net.node import Node


class _Map(NamedTuple):
    """Along one axis, place p of a blob lies at `step` p + `start` of an earlier one."""

    step: Fraction = Fraction(1)
    start: Fraction = Fraction(0)

    @classmethod
    def of_window(cls, span: int, stride: int, pad: int) -> _Map:
        return cls(Fraction(stride), Fraction(span - 1, 2) - pad)

    def then(self, earlier: _Map) -> _Map:
        return _Map(earlier.step * self.step, earlier.step * self.start + earlier.start)

    def inverse(self) -> _Map:
        return _Map(1 / self.step, -self.start / self.step)


def align(node: Node, earlier: Sequence[Node]) -> None:
    """Give a Crop that aligns itself its offsets. Warn of one that may be meant to."""
    layer = node.layer
    if isinstance(layer, AligningCrop):
        if layer.aligns and all(len(blob.shape) == 4 for blob in node.bottom):
            layer.found = _offsets(node, earlier)
    elif isinstance(layer, Crop) and layer.context.dialect.is_in_doubt(layer.kind):
        if any(each.layer.definition.HasField("crop_param") for each in [*earlier, node]):
            return
        with contextlib.suppress(DefinitionError):  # Then it cannot be the other.
            if any(offsets := _offsets(node, earlier)):
                layer.warn(
                    "without crop_param it cuts at the offset 0, as in Caffe 1.0. In HED and the "
                    f"FCN of 2015 it aligns its bottoms, and would cut at {offsets}. For that, "
                    f"pass --dialect {HED}. To keep 0, write `crop_param {{ offset: 0 }}`."
                )


def _offsets(node: Node, earlier: Sequence[Node]) -> list[int]:
    makers = {blob: each for each in reversed(earlier) for blob in each.top}  # not those in place
    paths = [list(_lineage(blob, makers)) for blob in node.bottom]
    common = next(filter(set(paths[0]).__contains__, paths[1]), None)
    # Inputs of one size, such as an image and its label map, lie on each other.
    if common is None and paths[0][-1].shape[2:] != paths[1][-1].shape[2:]:
        raise DefinitionError("it cannot align its bottoms, which come from no common blob.")
    offsets = []
    for axis in range(2):
        maps = [_Map(), _Map()]
        for side, path in enumerate(paths):
            for blob in path[: path.index(common) if common else -1]:
                maps[side] = maps[side].then(_to_bottom(makers[blob], blob, axis))
        step, start = maps[1].then(maps[0].inverse())
        if step != 1 or start < 0 or start.denominator != 1:
            raise DefinitionError(
                f"it cannot align its bottoms. On axis {axis + 2}, place p of the second lies at "
                f"{step} p + {float(start):g} of the first, and not at p plus a whole number from "
                "0 on. Check the strides and pads before it."
            )
        offsets.append(int(start))
    return offsets


def _lineage(blob: Blob, makers: dict[Blob, Node]) -> Iterator[Blob]:
    """The blob, its layer's first bottom, and so on."""
    yield blob
    while makers[blob].bottom:
        yield (blob := makers[blob].bottom[0])


def _to_bottom(node: Node, top: Blob, axis: int) -> _Map:
    layer, before = node.layer, node.bottom[0].shape
    if len(top.shape) == len(before) == 4:
        if isinstance(layer, Windowed) and len(layer.kernel) == 2:
            span = layer.dilation[axis] * (layer.kernel[axis] - 1) + 1
            window = _Map.of_window(span, layer.stride[axis], layer.pad[axis])
            return window.inverse() if isinstance(layer, Deconvolution) else window
        if isinstance(layer, Pooling):
            windows = (layer.rows, layer.columns)[axis]
            return _Map.of_window(windows.kernel, windows.stride, windows.pad)
        if isinstance(layer, Crop):
            return _Map(start=Fraction(layer.part[axis + 2].start or 0))
        if top.shape[2:] == before[2:]:
            return _Map()
    raise DefinitionError(
        f'it cannot align its bottoms through layer "{layer.name}", which resizes without windows.'
    )
