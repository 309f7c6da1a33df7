"""Checks of shapes, options and indices that many layers share. Each raises just the cause."""

from __future__ import annotations

import math

from google.protobuf.message import Message
from torch import Tensor

from pycaffe_lite.core.context import readable
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats.blobs import Shape


def canonical_axis(axis: int, shape: Shape) -> int:
    """An axis counted from the front; a negative one counts from the back."""
    if not -len(shape) <= axis < len(shape):
        raise DefinitionError(f"axis {axis} is out of range for a bottom of shape {shape}.")
    return axis % len(shape)


def four_axes(shape: Shape) -> Shape:
    """As num, channels, height and width: with ones added on the right."""
    if len(shape) > 4:
        raise DefinitionError(f"its bottom may have four axes at most, but has the shape {shape}.")
    return shape + (1,) * (4 - len(shape))


def image_shape(shape: Shape) -> Shape:
    if len(shape) != 4:
        raise DefinitionError(f"its bottom needs four axes, but has the shape {shape}.")
    return shape


def channels(shape: Shape) -> int:
    if len(shape) < 2:
        raise DefinitionError(f"its bottom needs two axes or more, but has {shape}.")
    return shape[1]


def check_indices(
    indices: Tensor, limit: int, what: str, if_too_large: str = "", if_finite: str = ""
) -> None:
    """Caffe reads outside its buffer for an index out of range, and says nothing.

    The last two are advice: no limit would let a negative index in, and no option a NaN.
    """
    for extreme in map(float, readable(indices).aminmax()) if indices.numel() else ():
        if not -1 < extreme < limit:
            parts = [f"got the {what} {extreme:g}, but it must be from 0 to {limit - 1}."]
            if math.isfinite(extreme):
                parts += [if_too_large * (extreme >= limit), if_finite]
            raise DataError(" ".join(filter(None, parts)))


def positive(options: Message, name: str) -> int:
    """The value of a field that must be written and above zero."""
    value: int = getattr(options, name)
    if value < 1:
        state = f"is {value}" if options.HasField(name) else "is not set"
        raise DefinitionError(f"{name} {state}. It must be at least 1.")
    return value


def refuse_clip_fields(options: Message) -> None:
    """The forks for video have added these to Caffe's blocks, for types of their own."""
    for field, _ in options.ListFields():
        if field.name.startswith(("temporal_", "kernel_depth")) or field.name.endswith("_shape"):
            raise DefinitionError(
                f"this type does not take {field.name}, which is for the 3D layers of C3D or the "
                "Nd layers of video-caffe."
            )
