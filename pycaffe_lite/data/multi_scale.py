"""TSN's transform: crops of several sizes from fixed places, and the mirror of optical flow."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycaffe_lite.data import images
from pycaffe_lite.data.transform import Choices, Images, Transform
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.caffe_pb2 import TransformationParameter

FIELDS = ("fix_crop", "more_fix_crop", "multi_scale", "scale_ratios", "max_distort", "is_flow")
_RATIOS = (1, 0.875, 0.75, 0.66)
# Rows and columns, in quarters of the slack: the corners and the centre, then `more_fix_crop`.
_PLACES = ((0, 0), (0, 4), (4, 0), (4, 4), (2, 2))
_MORE_PLACES = ((0, 2), (4, 2), (2, 0), (2, 4), (1, 1), (1, 3), (3, 1), (3, 3))
_SNAP = 3  # A side that is less than this off `crop_size` becomes that.


def is_wanted(options: TransformationParameter) -> bool:
    return any(field.name in FIELDS for field, _ in options.ListFields())


def check(options: TransformationParameter) -> None:
    if not all(0 < ratio <= 1 for ratio in options.scale_ratios):
        raise DefinitionError("each of scale_ratios must be above 0, and at most 1.")
    if options.max_distort < 0:
        raise DefinitionError(f"max_distort must be 0 or more, not {options.max_distort}.")
    if is_wanted(options) and (options.crop_h or options.crop_w):
        raise DefinitionError("TSN's transform takes crop_size, and not crop_h and crop_w.")


class MultiScale(Transform):
    """The mean values repeat along the channels, so one frame's serve for a stack of frames."""

    def __init__(self, options: TransformationParameter, training: bool) -> None:
        super().__init__(options, training)
        self._options = options
        self._places = _PLACES + _MORE_PLACES * options.more_fix_crop

    def output_shape(self, shape: Shape) -> Shape:
        repeats, rest = divmod(shape[0], len(self._mean_values))
        if not rest:
            self._mean_values = np.tile(self._mean_values, (repeats, 1, 1))
        return super().output_shape(shape)

    def apply(self, images: Images, choices: Choices | None = None) -> Floats:
        windows, *chosen = zip(*map(self._window, images), strict=True)
        mirrored, rows, columns = map(np.array, chosen)
        batch = np.array(windows, np.float32)
        if self._options.is_flow:  # The channels are x and y in turn, about 127.5.
            batch[mirrored, ::2] = 255 - batch[mirrored, ::2]
        if self._options.multi_scale:  # A mean image is then read from its corner.
            rows = columns = np.zeros_like(rows)
        return self.finish(batch, (mirrored, rows, columns))

    def _window(self, image: NDArray[Any]) -> tuple[NDArray[Any], bool, int, int]:
        """The crop at its final size, whether to mirror it, and its row and column."""
        options, crop = self._options, self._options.crop_size
        mirrored = options.mirror and self._pick(2) == 1
        if not crop:
            return image, mirrored, 0, 0
        high = wide = crop
        if self._random_crop and options.multi_scale:
            sizes = self._sizes(min(image.shape[1:]))
            high, wide = sizes[self._pick(len(sizes))]
        down, across = image.shape[1] - high, image.shape[2] - wide
        row, column = down // 2, across // 2
        if self._random_crop and options.fix_crop:
            quarters = self._places[self._pick(len(self._places))]
            row, column = down // 4 * quarters[0], across // 4 * quarters[1]
        elif self._random_crop:
            row, column = self._pick(down + 1), self._pick(across + 1)
        window = image[:, row : row + high, column : column + wide]
        if (high, wide) != (crop, crop):
            window = np.concatenate([images.resize(plane[None], crop, crop) for plane in window])
        return window, mirrored, row, column

    def _sizes(self, shorter: int) -> list[tuple[int, int]]:
        options, crop = self._options, self._options.crop_size
        ratios = np.array(options.scale_ratios or _RATIOS, np.float32)
        sides = [max(int(side), 1) for side in ratios * np.float32(shorter)]
        sides = [crop if abs(side - crop) < _SNAP else side for side in sides]
        return [
            (high, wide)
            for i, high in enumerate(sides)
            for j, wide in enumerate(sides)
            if abs(i - j) <= options.max_distort
        ]

    def _pick(self, count: int) -> int:
        assert self._random is not None
        return self._random.draw() % count
