"""DetectNet's augmentation of an image and its boxes, and the grids that its net learns."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pycaffe_lite.data import images
from pycaffe_lite.errors import DataError
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.formats.caffe_pb2 import (
    DetectNetAugmentationParameter,
    DetectNetGroundTruthParameter,
)
from pycaffe_lite.rng import RandomStream

Size: TypeAlias = tuple[int, int]  # width and height

ROW, CLASS_COLUMN = 16, 5  # of a box, which starts with x, y, width and height
GEOMETRY = 8  # the grids before those of the classes
_EPSILON = float(np.finfo(np.float32).eps)
_single = np.float32


@dataclass
class Augmentation:
    """Its steps, in this order. Images here are (H, W, 3), from 0 to 1."""

    old: Size
    scaled: Size
    hue: float = 0
    saturation: float = 1
    flips: bool = False
    degrees: float = 0
    corner: Size = (0, 0)

    @classmethod
    def drawn(
        cls, options: DetectNetAugmentationParameter, old: Size, new: Size, random: RandomStream
    ) -> Augmentation:
        def draw() -> float:
            return float(_single(random.draw()) / _single(2**32 - 1))

        it = cls(old, old)
        if draw() <= options.hue_rotation_prob:
            it.hue = min(max((draw() - 0.5) * 2 * options.hue_rotation, -180), 180)
        if draw() <= options.desaturation_prob:
            it.saturation = 1 - draw() * options.desaturation_max
        it.flips = draw() <= options.flip_prob
        if draw() <= options.scale_prob:
            scale = options.scale_min + (options.scale_max - options.scale_min) * draw()
            it.scaled = max(_rounded(old[0] * scale), 1), max(_rounded(old[1] * scale), 1)
        if draw() <= options.rotation_prob:
            it.degrees = (draw() - 0.5) * 2 * options.max_rotate_degree
        shares, shifts = (0.5, 0.5), (0, 0)
        if draw() <= options.crop_prob:
            shares, shifts = (draw(), draw()), (options.shift_x, options.shift_y)
        x, y = (
            _rounded(share * (size - wanted + shift) - shift // 2)
            for share, size, wanted, shift in zip(shares, it._turned(), new, shifts, strict=True)
        )
        it.corner = x, y
        return it

    @property
    def _turns(self) -> bool:
        return abs(self.degrees) > _EPSILON

    def _rotation(self) -> NDArray[np.float64]:
        cosine, sine = math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))
        return np.array([[cosine, -sine], [sine, cosine]])

    def _reach(self) -> NDArray[np.float64]:
        """From the centre to the sides of the upright box around the turned image."""
        reach: NDArray[np.float64] = np.abs(self._rotation()) @ self.scaled / 2
        return reach

    def _turned(self) -> Size:
        if not self._turns:
            return self.scaled
        width, height = 2 * np.ceil(self._reach()).astype(int) + 1
        return int(width), int(height)

    def _matrix(self) -> NDArray[np.float64]:
        """It turns the image about its centre, and moves that upright box to the origin."""
        centre, rotation = np.array(self.scaled) / 2, self._rotation()
        shift = centre - np.floor(centre - self._reach()) - rotation @ centre
        return np.column_stack([rotation, shift])

    def image(self, pixels: Floats, mean: Floats, new: Size) -> Floats:
        """What lies outside the image is 0, and so has the colour of the mean."""
        cv2 = images.opencv()
        desaturates = self.saturation < 1 - 1 / 255
        if abs(self.hue) > _EPSILON or desaturates:
            hsv = cv2.cvtColor(pixels, cv2.COLOR_BGR2HSV)
            hsv[..., 0] = (hsv[..., 0] + self.hue) % 360
            hsv[..., 1] *= self.saturation if desaturates else 1
            pixels = cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)
        pixels = np.ascontiguousarray((pixels - mean)[:, :: -1 if self.flips else 1])
        if self.scaled != self.old:
            pixels = cv2.resize(pixels, self.scaled, interpolation=cv2.INTER_CUBIC)
        if self._turns:
            canvas = np.zeros((*self._turned()[::-1], 3), _single)
            pixels = cv2.warpAffine(
                pixels, self._matrix(), self._turned(), canvas, borderMode=cv2.BORDER_TRANSPARENT
            )
        (x, y), result = self.corner, np.zeros((new[1], new[0], 3), _single)
        part = pixels[max(y, 0) : max(y + new[1], 0), max(x, 0) : max(x + new[0], 0)]
        row, column = max(-y, 0), max(-x, 0)
        result[row : row + part.shape[0], column : column + part.shape[1]] = part
        return result

    def boxes(self, rows: Floats) -> Floats:
        """A box keeps its size when the image turns: only its centre moves."""
        corners: NDArray[Any] = rows[:, :2].copy()
        sizes: NDArray[Any] = rows[:, 2:4]
        if self.flips:
            corners[:, 0] = self.old[0] - corners[:, 0] - sizes[:, 0] - 1
        factors = np.array(self.scaled, _single) / np.array(self.old, _single)
        corners, sizes = corners * factors, sizes * factors
        if self._turns:
            matrix = self._matrix().astype(_single)
            corners = (corners + sizes / 2) @ matrix[:, :2].T + matrix[:, 2] - sizes / 2
        return np.hstack([corners - np.array(self.corner, _single), sizes, rows[:, 4:]])


def _rounded(value: float) -> int:
    """As C rounds: halves away from 0."""
    return int(value + math.copysign(0.5, value))


def rows_of(label: Floats) -> Floats:
    """A record's boxes. Its first row holds their number, and the length of a row."""
    values = label.reshape(-1)
    count, length = map(float, values[:2])
    if count and length != ROW:
        raise DataError(f"its first row states boxes of {length:g} values, in place of {ROW}.")
    if not 0 <= count < len(values) // ROW:
        raise DataError(f"it states {count:g} boxes, but has room for {len(values) // ROW - 1}.")
    rows = values[ROW : ROW * (int(count) + 1)].reshape(-1, ROW)
    if not np.isfinite(rows[:, [0, 1, 2, 3, CLASS_COLUMN]]).all():
        raise DataError("one of its boxes has a value that is not finite.")
    return rows


class Grids:
    """For each cell: 1 if a box covers it, that box's corners as seen from the cell, the inverses
    of its width and height, a weight, and then 1 in the grid of its class. The last box wins.
    """

    def __init__(self, options: DetectNetGroundTruthParameter) -> None:
        self._options = options
        self._classes = {each.src: each.dst for each in options.object_class} or {1: 0}
        self.size: Size = options.image_size_x, options.image_size_y
        self.shape = (
            GEOMETRY + max(self._classes.values()) + 1,
            *(round(side / options.stride) for side in self.size[::-1]),
        )

    def of(self, rows: Floats) -> Floats:
        options, stride = self._options, self._options.stride
        low, high = rows[:, :2], rows[:, :2] + rows[:, 2:4]
        if options.crop_bboxes:
            low, high = (np.clip(x, 0, np.array(self.size, _single)) for x in (low, high))
        matches = np.trunc(rows[:, CLASS_COLUMN, None]) == list(self._classes)
        kept = matches.any(1) & ((high - low).clip(0).prod(1) >= _EPSILON)
        grids = np.zeros(self.shape, _single)
        if not kept.any():
            return grids
        low, high = low[kept], high[kept]
        classes = np.array(list(self._classes.values()))[matches[kept].argmax(1)]
        covered = self._covered(high - low)
        start, end = (low + high) / 2 - covered / 2, (low + high) / 2 + covered / 2
        across, down = (
            _overlaps(start[:, axis], end[:, axis], cells, stride)
            for axis, cells in enumerate(self.shape[:0:-1])
        )
        hits = down[:, :, None] * across[:, None, :] / stride**2 > _EPSILON
        y, x = np.nonzero(hits.any(0))
        box = len(hits) - 1 - hits[::-1, y, x].argmax(0)
        cell = np.column_stack([x, y]) * stride
        weight = np.maximum(stride**2 / covered[box].prod(1), 0 if options.obj_norm else 1)
        parts = (low[box] - cell, high[box] - cell, 1 / (high - low)[box], weight)
        grids[1:GEOMETRY, y, x] = np.column_stack(parts).T
        grids[0, y, x] = grids[GEOMETRY + classes[box], y, x] = 1
        return grids

    def _covered(self, sizes: Floats) -> NDArray[Any]:
        """The size of the middle part of each box, which is all that counts as covered."""
        options = self._options
        shrunk = sizes * _single(options.scale_cvg)
        if options.gridbox_type == options.GRIDBOX_MIN:
            return shrunk.clip(min=options.min_cvg_len).clip(max=sizes)
        return shrunk.clip(max=options.max_cvg_len)


def _overlaps(start: Floats, end: Floats, cells: int, stride: int) -> Floats:
    edges = np.arange(cells + 1, dtype=_single) * stride
    return np.diff(np.clip(edges, start[:, None], end[:, None]))
