"""The layers with which TSN moves a batch between the processes of MPI."""

from __future__ import annotations

from pycaffe_lite.core.layer import Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.fork_table import TSN


class Gather(Layer, kind="Gather", fork=TSN):
    """y_i = x_i, as in TSN without MPI.

    Bottoms: any number (...).
    Tops: as many, each shaped as its bottom.
    Surprises: With several workers, each keeps its own batch. Their gradients are averaged.
    """

    bottom_count = top_count = (1, None)
    moves_values = True

    def configure(self) -> None:
        if len(self.definition.bottom) != len(self.definition.top):
            raise DefinitionError("it is TSN's, which passes each bottom on to a top of its own.")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        return shapes

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [x.clone() for x in inputs]


class Scatter(Gather, kind="Scatter", fork=TSN):
    """The reverse of Gather under MPI, and here with the same formula and shapes."""
