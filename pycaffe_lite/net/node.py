"""A layer at its place in a net."""

from __future__ import annotations

from dataclasses import dataclass, field

from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.layer_types.base import Layer
from pycaffe_lite.layer_types.blob import Blob


@dataclass
class Node:
    layer: Layer
    bottom: list[Blob] = field(default_factory=list)
    top: list[Blob] = field(default_factory=list)
    top_names: list[str] = field(default_factory=list)
    loss_weights: list[float] = field(default_factory=list)  # for each top
    needs_backward: bool = False
    propagate_down: list[bool] = field(default_factory=list)  # for each bottom
    _shapes: list[Shape] | None = None

    def reshape(self) -> None:
        """Work out the tops' shapes, unless the bottoms' are those of the last time."""
        shapes = [blob.shape for blob in self.bottom]
        if shapes != self._shapes:
            self.layer.reshape(self.bottom, self.top)
            self._shapes = shapes

    def forward(self) -> None:
        self.reshape()
        self.layer.forward(self.bottom, self.top)

    def backward(self) -> None:
        for index in self.layer.label_bottoms:
            if self.propagate_down[index : index + 1] == [True]:
                raise DefinitionError(
                    f'it has no gradient for its bottom "{self.layer.definition.bottom[index]}", '
                    "but one is asked for. Set `propagate_down: false` for that bottom."
                )
        self.layer.backward(self.top, self.propagate_down, self.bottom)
