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
    _has_run: bool = False

    def reshape(self) -> None:
        """Work out the tops' shapes, unless all is as it was the last time."""
        if self.layer.runs_user_code or self._current_shapes() != self._shapes:
            self.layer.reshape(self.bottom, self.top)
            self._shapes = self._current_shapes()

    def _current_shapes(self) -> list[Shape]:
        """A script may reshape any blob. Only the tops of a source then stay as it left them."""
        return [blob.shape for blob in self.bottom + self.top] if self.bottom else []

    def forward(self) -> None:
        self.reshape()
        self.layer.forward(self.bottom, self.top)
        self._has_run = True

    def backward(self) -> None:
        for index in self.layer.label_bottoms:
            if self.propagate_down[index : index + 1] == [True]:
                raise DefinitionError(
                    f'it has no gradient for its bottom "{self.layer.definition.bottom[index]}", '
                    "but one is asked for. Set `propagate_down: false` for that bottom."
                )
        try:
            self.layer.backward(self.top, self.propagate_down, self.bottom)
        except (AttributeError, IndexError, ValueError) as error:
            if self._has_run:
                raise
            raise DefinitionError(
                "its backward pass needs what its forward pass keeps. Run forward first."
            ) from error
