"""The layers that put an image's columns in order for a recurrent layer."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from pycaffe_lite.core.carried_state import Attributes
from pycaffe_lite.core.checks import check_indices, positive
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats import blobs
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.fork_table import OCR
from pycaffe_lite.formats.run_state import Stateful
from pycaffe_lite.layer_types.data.in_memory import Source
from pycaffe_lite.layer_types.forks.ctc import WARP_CTC


class Transpose(Layer, kind="Transpose", fork=OCR):
    """y = x with its axes in the order `dim`, which lists them all.

    Bottoms: x (...).
    Tops: y (...), whose axis i is axis dim[i] of x.
    """

    moves_values = restates = True

    def top_shapes(self, shapes: Shapes) -> Shapes:
        self.refuse_in_place()
        self.order = list(self.definition.transpose_param.dim)
        if sorted(self.order) != list(range(len(shapes[0]))):
            raise DefinitionError(f"dim {self.order} must list each axis of the shape {shapes[0]}.")
        return [tuple(shapes[0][axis] for axis in self.order)]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [inputs[0].permute(self.order)]


class Reverse(Layer, kind="Reverse", fork=OCR):
    """y = x backwards along `axis`, by default the first.

    Bottoms: x (...).
    Tops: y, as x.
    """

    moves_values = True

    def top_shapes(self, shapes: Shapes) -> Shapes:
        self.refuse_in_place()
        self.axis: int = self.definition.reverse_param.axis
        if not 0 <= self.axis < len(shapes[0]):
            raise DefinitionError(f"axis {self.axis} is not from 0 to the last of {shapes[0]}.")
        return shapes

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [inputs[0].flip(self.axis)]


class ReverseTime(Layer, kind="ReverseTime", fork=OCR):
    """y[t, m] = x[length[m] - 1 - t, m], for t below the sequence's length.

    Bottoms: x (T, M, ...); lengths (M).
    Tops: y, as x.
    Surprises: `copy_remaining` passes the later steps through. Without it, their top and diff keep
        what earlier passes wrote there. An export has zeros there.
    """

    bottom_count = (2, 2)
    coded_bottom = 1
    time_first = True

    def top_shapes(self, shapes: Shapes) -> Shapes:
        self.refuse_in_place()
        if len(shapes[0]) < 2 or shapes[1] != shapes[0][1:2]:
            raise DefinitionError(
                f"it needs x as (steps, batch, ...) and lengths as (batch), not {list(shapes)}."
            )
        self.copies: bool = self.definition.reverse_time_param.copy_remaining
        self.last_top: Tensors = ()
        self.last_diff: Tensors = ()
        return shapes[:1]

    def hidden_parts(self) -> Mapping[str, Stateful]:
        return {"attributes": Attributes(self, ["last_top", "last_diff"], self.context.device)}

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [self._reversed(inputs[0], inputs[1], ())]

    def _reversed(self, x: Tensor, lengths: Tensor, earlier: Tensors) -> Tensor:
        steps, streams = (torch.arange(size, device=x.device) for size in x.shape[:2])
        sources = lengths.long() - 1 - steps[:, None]
        inside = (sources >= 0)[(..., *[None] * (x.dim() - 2))]
        rest = x if self.copies else earlier[0] if earlier else x.new_zeros(())
        return torch.where(inside, x[sources.clamp(min=0), streams], rest)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        check_indices(bottom[1].data, bottom[0].shape[0] + 1, "length")
        top[0].data = y = self._reversed(bottom[0].data, bottom[1].data, self.last_top)
        self.last_top = () if self.copies else [y]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            bottom[0].diff = dx = self._reversed(top[0].diff, bottom[1].data, self.last_diff)
            self.last_diff = () if self.copies else [dx]

    def sample_values(self, shape: Shape, bottoms: Shapes, random: Generator) -> ArrayLike:
        return np.resize([bottoms[0][0], bottoms[0][0] // 2], shape)


class ContinuationIndicator(Source, kind="ContinuationIndicator", fork=WARP_CTC):
    """The `cont` of an LSTM whose sequences all start at the first step: 0 there, and 1 after it.

    Bottoms: none.
    Tops: cont (time_step, batch_size).
    """

    top_count = (1, 1)

    def configure(self) -> None:
        options = self.definition.continuation_indicator_param
        self.shapes = [(positive(options, "time_step"), positive(options, "batch_size"))]
        if fault := blobs.shape_fault(self.shapes[0]):
            raise DefinitionError(f"{fault}.")

    def values(self) -> NDArray[np.float32]:
        flags = np.ones(self.shapes[0], np.float32)
        flags[0] = 0
        return flags

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().reshape(bottom, top)
        self.forward(bottom, top)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        top[0].data = self.context.tensor(self.values())
