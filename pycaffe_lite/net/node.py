"""A layer at its place in a net."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field

from pycaffe_lite.core.blob import Blob
from pycaffe_lite.core.layer import Layer
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Shape

_shape_of = operator.attrgetter("shape")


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
    _param_shapes: list[Shape] | None = None  # as the layer made them
    _has_run: bool = False

    def reshape(self) -> None:
        """Work out the tops' shapes, unless all is as it was the last time."""
        if self._has_reshaped_param():
            self._with_params_as_made(self._reshape)
        else:
            self._reshape()

    def has_params_as_made(self) -> bool:
        return list(map(_shape_of, self.layer.params)) == self._param_shapes

    def is_reshaped(self) -> bool:
        """Its blobs have the shapes that its last reshape left."""
        return self._current_shapes() == self._shapes

    def _has_reshaped_param(self) -> bool:
        """Asked in every pass, so it makes no list."""
        shapes, made = map(_shape_of, self.layer.params), self._param_shapes or ()
        return any(map(operator.ne, shapes, made)) and not self.layer.follows_params

    def _with_params_as_made(self, step: Callable[[], None]) -> None:
        """A script may reshape a parameter. As in Caffe, the layer goes on with its own sizes."""
        params, made = self.layer.params, self._param_shapes or []
        shapes = [blob.shape for blob in params]
        for index, (shape, own) in enumerate(zip(shapes, made, strict=False)):
            if math.prod(shape) != math.prod(own):
                raise DefinitionError(
                    f"its parameter {index} has been reshaped from {own} to {shape}, but the "
                    "layer keeps the sizes of its definition. Save the weights, and load them "
                    "into a net that is defined with the new sizes."
                )
        try:
            for blob, shape in zip(params, made, strict=False):
                blob.reshape(shape)
            step()
        finally:
            for blob, shape in zip(params, shapes, strict=True):
                blob.reshape(shape)

    def _reshape(self) -> None:
        if self.layer.runs_user_code or self._current_shapes() != self._shapes:
            self.layer.reshape(self.bottom, self.top)
            self._shapes = self._current_shapes()
            if self._param_shapes is None:
                self._param_shapes = [blob.shape for blob in self.layer.params]

    def _current_shapes(self) -> list[Shape]:
        """A script may reshape any blob. Only the tops of a source then stay as it left them."""
        blobs = self.bottom + self.top + self.layer.params if self.bottom else []
        return list(map(_shape_of, blobs))

    def forward(self) -> None:
        if self._has_reshaped_param():
            self._with_params_as_made(self.forward)
            return
        self._reshape()
        self.layer.forward(self.bottom, self.top)
        self._has_run = True

    def backward(self) -> None:
        if self._has_reshaped_param():
            self._with_params_as_made(self.backward)
            return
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
