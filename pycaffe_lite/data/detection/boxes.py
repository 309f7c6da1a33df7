"""Arithmetic on boxes: arrays whose last axis is left, top, right and bottom. They broadcast."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pycaffe_lite.formats.blobs import Floats

Mask: TypeAlias = NDArray[np.bool_]

# The columns of a row of labels, as AnnotatedData gives it.
IMAGE, CLASS, INSTANCE, CORNERS, DIFFICULT, COLUMNS = 0, 1, 2, slice(3, 7), 7, 8


def extent(height: float, width: float) -> Floats:
    """What turns a box in shares of such an image into one in pixels."""
    return np.array([width, height, width, height], np.float32)


def area(boxes: Floats, border: int = 0) -> Floats:
    """0 if a box is inside out. `border` is added to each side."""
    width, height = boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1]
    found: Floats = (width + border) * (height + border) * ((width >= 0) & (height >= 0))
    return found


def shared_sides(one: Floats, other: Floats) -> tuple[Floats, Floats]:
    """The width and height of the intersection. One is negative if there is none."""
    width, height = (
        np.minimum(one[..., i + 2], other[..., i + 2]) - np.maximum(one[..., i], other[..., i])
        for i in (0, 1)
    )
    return width, height


def shared_area(one: Floats, other: Floats) -> Floats:
    width, height = shared_sides(one, other)
    found: Floats = width.clip(min=0) * height.clip(min=0)
    return found


def overlap(one: Floats, other: Floats) -> Floats:
    """Intersection over union."""
    shared = shared_area(one, other)
    return _share(shared, area(one) + area(other) - shared)


def coverage(one: Floats, other: Floats) -> Floats:
    """The share of the first box that lies in the second."""
    return _share(shared_area(one, other), area(one))


def _share(part: Floats, whole: Floats) -> Floats:
    found: Floats = np.divide(part, whole, out=np.zeros_like(part), where=part > 0)
    return found


def seen_through(window: Floats, boxes: Floats) -> tuple[Floats, Mask]:
    """The boxes in shares of the window, cut at its edges; and which of them reach into it."""
    low, high = window[..., :2], window[..., 2:]
    inside = np.asarray(((boxes[..., :2] < high) & (boxes[..., 2:] > low)).all(-1))
    return ((boxes - np.tile(low, 2)) / np.tile(high - low, 2)).clip(0, 1), inside
