"""The resizing that NVCaffe and Intel Caffe do before the crop. Images are (C, H, W)."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pycaffe_lite.data import images, multi_scale
from pycaffe_lite.data.transform import Choices, Images, Transform
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.caffe_pb2 import ResizeParameter, TransformationParameter
from pycaffe_lite.rng import RandomStream

Pixels: TypeAlias = NDArray[Any]
Resizer: TypeAlias = Callable[[Pixels, RandomStream], Pixels]

_single = np.float32
_RANGES = ("img_rand_resize", "rand_resize_ratio", "vertical_stretch", "horizontal_stretch")
_INTEL = ("random_resize_param", "random_aspect_ratio_param")
_SWITCHES = (*(f"{name}_{end}" for name in _RANGES for end in ("lower", "upper")), *_INTEL)
FIELDS = (*_SWITCHES, "interpolation_algo_down", "interpolation_algo_up", "allow_upscale")
_OPENCV_MODES = {1: 1, 2: 3, 3: 0, 4: 2, 5: 4}  # by the number of an `interp_mode`


def fields_in_use(options: TransformationParameter) -> list[str]:
    """Those that turn the resizing on."""
    written = (field.name for field, value in options.ListFields() if value != 0)
    return [name for name in written if name in _SWITCHES]


def fixed_side(options: TransformationParameter) -> int:
    """The size that the shorter side of every image is given, or 0."""
    low = options.img_rand_resize_lower or options.random_resize_param.min_size
    return low * (low == (options.img_rand_resize_upper or options.random_resize_param.max_size))


def resizer(options: TransformationParameter) -> Resizer | None:
    if not (used := fields_in_use(options)):
        return None
    if not options.crop_size:
        raise DefinitionError(f"{used[0]} gives each image another size, so it needs crop_size.")
    if options.resize_param or multi_scale.is_wanted(options):
        raise DefinitionError(f"{used[0]} cannot be combined with another fork's resizing.")
    if not (intel := [name for name in used if name in _INTEL]):
        return _NVCaffe(options)
    if others := [name for name in used if name not in _INTEL]:
        raise DefinitionError(f"{intel[0]} is Intel Caffe's, and {others[0]} NVCaffe's. Keep one.")
    if options.HasField("mean_file"):
        raise DefinitionError(f"no mean_file fits the sizes of {intel[0]}. Use mean_value.")
    inner = getattr(options, intel[0]).resize_param
    _require(inner.resize_mode == inner.WARP, f"the resize_mode of {intel[0]} must be WARP")
    return _ShorterSide(options) if options.HasField(_INTEL[0]) else _AspectRatio(options)


class Resizing(Transform):
    """As in NVCaffe, the middle of a mean image is subtracted wherever the crop lies."""

    def __init__(self, options: TransformationParameter, training: bool, resize: Resizer) -> None:
        super().__init__(options, training)
        self._resize, crop = resize, options.crop_size
        has_size = options.random_resize_param.min_size or isinstance(resize, _AspectRatio)
        self._enlarges = has_size or (isinstance(resize, _NVCaffe) and options.allow_upscale)
        if self._mean_image is not None:
            y, x = ((size - crop) // 2 for size in self._mean_image.shape[1:])
            if min(y, x) < 0:
                raise DataError(f"the mean in {options.mean_file} is smaller than the crop.")
            self._mean_image = self._mean_image[:, y : y + crop, x : x + crop]

    def seed_from(self, main: RandomStream) -> None:
        self._random = RandomStream(main.draw())

    def output_shape(self, shape: Shape) -> Shape:
        stays_small = min(shape[1:]) < self._size[0] and not (self._enlarges and all(shape))
        return super().output_shape(shape if stays_small else (shape[0], *self._size))

    def apply(self, images: Images, choices: Choices | None = None) -> Floats:
        random, size = self._random or RandomStream(0), self._size[0]
        resized = [self._resize(image, random) for image in images]
        mirrored, rows, columns = self.choose(resized)
        corners = zip(resized, rows.tolist(), columns.tolist(), strict=True)
        crops = [image[:, y : y + size, x : x + size] for image, y, x in corners]
        return super().apply(crops, (mirrored, rows * 0, columns * 0))


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise DefinitionError(f"in transform_param, {rule}.")


def _resized(image: Pixels, height: int, width: int, mode: int) -> Pixels:
    if image.shape[1:] == (height, width):
        return image
    pixels = images.opencv().resize(image.transpose(1, 2, 0), (width, height), interpolation=mode)
    return np.atleast_3d(pixels).transpose(2, 0, 1)


class _NVCaffe:
    """A random shorter side, then a random ratio of the sides, then a stretch of each."""

    def __init__(self, options: TransformationParameter) -> None:
        self._options = options
        self._side, self._ratio, *self._stretches = ranges = [
            (getattr(options, f"{name}_lower"), getattr(options, f"{name}_upper"))
            for name in _RANGES
        ]
        for name, ends in zip(_RANGES, ranges, strict=True):
            _require(all(map(math.isfinite, ends)), f"{name}_lower and _upper must be finite")
        _require(
            not self._side[0] > self._side[1] > 0,
            "img_rand_resize_upper must be at least img_rand_resize_lower",
        )

    def __call__(self, image: Pixels, random: RandomStream) -> Pixels:
        options, old = self._options, image.shape[1:]
        low, high = self._side
        side = low + random.draw() % (high - low + 1) if low and high else min(old)
        sizes = _single(side) / _single(min(old)) * np.array(old, _single)
        if self._ratio[0] >= 1 and self._ratio[1] > 1:
            ratio = _between(*self._ratio, random)
            longer = int(sizes.argmax()) if sizes[0] != sizes[1] else random.draw() % 2
            sizes[longer] = sizes[1 - longer] * ratio
        for axis, ends in enumerate(self._stretches):
            if min(ends) > 0:
                sizes[axis] *= _between(*ends, random)
        new = [max(options.crop_size, int(float(size) + 0.5)) for size in sizes]
        height, width = new if options.allow_upscale else map(min, new, old)
        grows = height > old[0] or width > old[1]
        mode = options.interpolation_algo_up if grows else options.interpolation_algo_down
        return _resized(image, height, width, mode)


def _between(one: float, other: float, random: RandomStream) -> np.float32:
    if one == other:
        return _single(one)
    return _single(min(one, other) + abs(other - one) * random.draw() / (2**32 - 1))


def _mode(choice: ResizeParameter, random: RandomStream) -> int:
    modes = choice.interp_mode or [choice.LINEAR]
    return _OPENCV_MODES[modes[random.draw() % len(modes)]]


def _to_shorter_side(image: Pixels, side: int, mode: int) -> Pixels:
    _, height, width = image.shape
    longer = int(_single(max(height, width)) / _single(min(height, width)) * _single(side))
    return _resized(image, *((side, longer) if height < width else (longer, side)), mode)


class _ShorterSide:
    """Intel Caffe's `random_resize_param`."""

    def __init__(self, options: TransformationParameter) -> None:
        self._own = own = options.random_resize_param
        _require(not own.min_size > own.max_size > 0, "max_size must be at least min_size")
        for size in filter(None, (own.min_size, own.max_size)):
            _require(size >= options.crop_size, "min_size and max_size must be at least crop_size")

    def __call__(self, image: Pixels, random: RandomStream) -> Pixels:
        own, sides = self._own, image.shape[1:]
        low, high = own.min_size or min(sides), own.max_size or max(sides)
        side = low + random.draw() % (max(high - low, 0) + 1)
        return _to_shorter_side(image, side, _mode(own.resize_param, random))


class _AspectRatio:
    """Intel Caffe's `random_aspect_ratio_param`: a random window, brought to the crop's size."""

    def __init__(self, options: TransformationParameter) -> None:
        self._own, self._crop = options.random_aspect_ratio_param, options.crop_size
        _require(
            0 < self._own.min_area_ratio <= self._own.max_area_ratio < math.inf,
            "min_area_ratio must be above 0, and at most max_area_ratio",
        )
        change = self._own.aspect_ratio_change
        _require(0 < change <= 1, "aspect_ratio_change must be above 0, and at most 1")

    def __call__(self, image: Pixels, random: RandomStream) -> Pixels:
        own, (_, height, width) = self._own, image.shape
        mode = _mode(own.resize_param, random)
        for _ in range(own.max_attempt):
            area = height * width * _thousandths(own.min_area_ratio, own.max_area_ratio, random)
            change = _thousandths(own.aspect_ratio_change, 1 / own.aspect_ratio_change, random)
            rows, columns = int(math.sqrt(area) * change), int(math.sqrt(area) / change)
            if _thousandths(0, 1, random) < 0.5:
                rows, columns = columns, rows
            if 0 < rows <= height and 0 < columns <= width:
                y, x = random.draw() % (height - rows + 1), random.draw() % (width - columns + 1)
                window = image[:, y : y + rows, x : x + columns]
                return _resized(window, self._crop, self._crop, mode)
        return _to_shorter_side(image, self._crop, mode)


def _thousandths(low: float, high: float, random: RandomStream) -> float:
    steps = int((_single(high) - _single(low)) * _single(1000) + _single(1))
    return low + random.draw() % steps / 1000
