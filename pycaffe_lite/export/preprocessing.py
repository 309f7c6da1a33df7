"""Build channel order, mean and scale into a net, as layers after its first input."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.export.recipe import Recipe
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.named_arrays import read_mean
from pycaffe_lite.formats.place import Located
from pycaffe_lite.run.options import File

Mean: TypeAlias = File | float | Sequence[float] | Floats | None


def transform_of(data_layer: Located | None) -> tuple[Mean, float]:
    """The mean and the scale that a data layer applies."""
    if data_layer is None:
        return None, 1
    layer, options = data_layer.message, data_layer.message.transform_param
    scale = layer.window_data_param.scale if layer.type == "WindowData" else options.scale
    return options.mean_file or list(options.mean_value) or None, scale


@dataclass
class Preprocessing:
    """(x[:, order] * raw_scale - mean) * scale, the sequence of pycaffe's Transformer."""

    blob: str
    order: list[int]
    raw_scale: float
    mean: Floats | None  # one value for each channel, or for each element of a sample
    scale: float

    @classmethod
    def checked(
        cls,
        blob: str,
        shape: Shape,
        order: Sequence[int],
        raw_scale: float,
        mean: Mean,
        scale: float,
    ) -> Preprocessing:
        if len(shape) < 2:
            raise DefinitionError(f'the input "{blob}" has the shape {shape}, without channels.')
        if len(order) and sorted(order) != list(range(shape[1])):
            raise DefinitionError(
                f'the channel order {list(order)} must list the channels of "{blob}", '
                f"0 to {shape[1] - 1}, once each."
            )
        for value in (raw_scale, scale):
            if not (value and np.isfinite(value)):
                raise DefinitionError(f"a scale of {value:g} would wipe out the input.")
        fitted = None if mean is None else _fitted(mean, shape[1:], blob)
        return cls(blob, list(order) if shape[1] > 1 else [], raw_scale, fitted, scale)

    def apply(self, x: Floats) -> Floats:
        x = (x[:, self.order] if self.order else x) * np.float32(self.raw_scale)
        if self.mean is not None:
            x = x - self.mean.reshape(self.mean.shape + (1,) * (x.ndim - 1 - self.mean.ndim))
        return x * np.float32(self.scale)

    def build_into(self, recipe: Recipe) -> None:
        first = next(i for i, each in enumerate(recipe.layers) if self.blob in each.message.top) + 1
        readers, current = recipe.layers[first:], [self.blob]

        def add(kind: str, name: str, tops: int = 1, **options: Any) -> Located:
            name = f"{self.blob}_{name}"
            top = [recipe.new_name(f"{name}_{i}" if tops > 1 else name) for i in range(tops)]
            position = len(recipe.layers) - len(readers)
            layer = recipe.insert(position, kind, name, bottom=current, top=top, **options)
            current[:] = top
            return layer

        if self.order:
            add("Slice", "channels", len(self.order))
            current[:] = [current[channel] for channel in self.order]
            add("Concat", "swapped")
        if self.raw_scale != 1:
            add("Power", "raw", power_param={"scale": self.raw_scale})
        if self.mean is not None:
            bias = add(
                "Bias", "centred", bias_param={"num_axes": self.mean.ndim}, param=[{"lr_mult": 0}]
            )
            recipe.arrays[id(bias.place)] = [-self.mean]
        if self.scale != 1:
            add("Power", "scaled", power_param={"scale": self.scale})
        for names in (
            recipe.outputs,
            *(n for r in readers for n in (r.message.bottom, r.message.top)),
        ):
            names[:] = [current[0] if name == self.blob else name for name in names]


def _fitted(mean: Mean, sample: Shape, blob: str) -> Floats:
    """A larger mean image is cut at the centre, as a data layer does in the TEST phase."""
    is_file = isinstance(mean, str | os.PathLike)
    values = (
        read_mean(os.fspath(mean))
        if isinstance(mean, str | os.PathLike)
        else np.asarray(mean, np.float32)
    )
    while values.ndim > len(sample) and len(values) == 1:
        values = values[0]
    if values.size in (1, sample[0]) and values.squeeze().ndim < 2:
        return np.broadcast_to(values.ravel(), sample[:1])
    room = [have - need for have, need in zip(values.shape, sample, strict=False)]
    if values.ndim != len(sample) or room[0] or min(room) < 0:
        raise DataError(
            f"the mean{f' in {mean}' if is_file else ''} has the shape {values.shape}, which does "
            f'not cover a sample of "{blob}", {sample}. Give one value, one for each channel, or '
            "an image at least as large."
        )
    return values[tuple(slice(r // 2, r // 2 + size) for r, size in zip(room, sample, strict=True))]
