"""Batches of transformed images and their labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pycaffe_lite.data.transform import Images, Transform
from pycaffe_lite.errors import DataError, at
from pycaffe_lite.formats.blobs import Floats, Shape


class EncodedImages(list[NDArray[Any]]):
    """Images that were stored as files, and so can be decoded with other channels."""


class Records(NamedTuple):
    images: Images
    labels: list[int]
    shapes: dict[Shape, str]  # each shape that occurs, and where it first does


class Batch(NamedTuple):
    images: Floats
    labels: Floats
    restarts: int = 0  # how often a database ended during this batch
    warning: str = ""  # about one of its records
    names: Sequence[str] = ()  # of its records, if later layers may find fault with their labels
    more: Sequence[Floats] = ()  # for further tops


def transformed(records: Records, transform: Transform) -> Batch:
    common_shape(records, transform)
    return Batch(transform.apply(records.images), np.array(records.labels, np.float32))


def common_shape(records: Records, transform: Transform) -> Shape:
    """The shape that all the images come out with. Raises if there is none."""
    common: Shape = ()
    for shape, name in records.shapes.items():
        with at(name):
            output = transform.output_shape(shape)
            if common and output != common:
                raise DataError(
                    f"the image has the shape {shape}, but the first of its batch has "
                    f"{records.images[0].shape}. {_advice(output, common, records)}"
                )
        common = output
    return common


def _advice(one: Shape, other: Shape, records: Records) -> str:
    """For two shapes after any crop."""
    steps = []
    if one[0] != other[0]:
        mixed = "gray and colour images" if 1 in (one[0], other[0]) else "numbers of channels"
        cure = (
            "Set force_color or force_gray in transform_param."
            if isinstance(records.images, EncodedImages)
            else "Make it again with one number of channels."
        )
        steps.append(f"The database mixes {mixed}. {cure}")
    if one[1:] != other[1:]:
        steps.append("Resize the images, or set crop_size.")
    return " ".join(steps)
