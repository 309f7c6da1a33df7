"""Crop, mirror, subtract the mean and scale, for a whole batch at once."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pycaffe_lite import glog
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats import blobs
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.caffe_pb2 import TransformationParameter
from pycaffe_lite.rng import RandomStream

# Each is (channels, height, width), of uint8 or float32.
Images: TypeAlias = Sequence[NDArray[Any]] | NDArray[Any]
Choices: TypeAlias = tuple[NDArray[np.bool_], NDArray[np.int64], NDArray[np.int64]]

_LAST_STOCK_FIELD = 7
_SAME_CHANNELS = (
    "All images need the channels of the mean. For encoded images, force_color or force_gray sets "
    "them, and for a list, is_color."
)


class Transform:
    """value = (pixel - mean) * scale, with a mean image read where the pixel came from."""

    def __init__(self, options: TransformationParameter, training: bool) -> None:
        self._size = crop_of(options)
        self._crop = all(self._size)
        self._random_crop = training and self._crop and not options.center_crop
        self._mirror: bool = options.mirror
        self._scale = np.float32(options.scale)
        self._mean_values = np.array(options.mean_value or [0], np.float32).reshape(-1, 1, 1)
        self._mean_file: str = options.mean_file
        self._mean_image = read_mean(options) if options.HasField("mean_file") else None
        self._random: RandomStream | None = None

    def seed_from(self, main: RandomStream) -> None:
        """A stream of its own lets the transform run ahead. Only a random one takes a seed."""
        if self._mirror or self._random_crop:
            self._random = RandomStream(main.draw())

    def random_parts(self) -> dict[str, RandomStream]:
        return {} if self._random is None else {"transform": self._random}

    def mean_bytes(self) -> bytes:
        """The values of the mean file, if there is one."""
        return b"" if self._mean_image is None else self._mean_image.tobytes()

    def output_shape(self, shape: Shape) -> Shape:
        """The shape that an image of this shape comes out with. Raises if it does not fit."""
        channels, height, width = shape
        high, wide = self._size
        if high > height or wide > width:
            crop = f"crop_size {high}" if high == wide else f"the crop of {high} x {wide}"
            raise DataError(
                f"{crop} is larger than the image, which is {height} high and {width} wide."
            )
        if self._mean_image is not None and self._mean_image.shape != shape:
            advice = (
                "A mean file needs all images in its size, before any crop. mean_value fits any."
                if channels == len(self._mean_image)
                else _SAME_CHANNELS
            )
            raise DataError(
                f"the image has the shape {shape}, but the mean in {self._mean_file} has "
                f"{self._mean_image.shape}. {advice}"
            )
        if len(self._mean_values) not in (1, channels):
            raise DataError(
                f"there are {len(self._mean_values)} mean_value entries for an image with "
                f"{channels} channels. Give one, or one for each channel. {_SAME_CHANNELS}"
            )
        return (channels, high, wide) if self._crop else shape

    def centred_mean(self) -> Floats:
        """For WindowData: the mean for a colour crop, from the middle of any mean image."""
        shape, size = (3, *self._size), self._size[0]
        if self._mean_image is None:
            self.output_shape(shape)
            return np.broadcast_to(self._mean_values, shape)
        start = (self._mean_image.shape[2] - size) // 2
        mean = self._mean_image[:, start : start + size, start : start + size]
        if start < 0 or mean.shape != shape:
            raise DataError(
                f"the mean in {self._mean_file} has the shape {self._mean_image.shape}, "
                f"which does not cover {shape}."
            )
        return mean

    def apply(self, images: Images, choices: Choices | None = None) -> Floats:
        """The images must all have one `output_shape`; before a crop their sizes may differ."""
        _, rows, columns = choices = choices or self.choose(images)
        if self._crop:
            high, wide = self._size
            corners = zip(images, rows.tolist(), columns.tolist(), strict=True)
            images = [image[:, y : y + high, x : x + wide] for image, y, x in corners]
        return self.finish(np.array(images, np.float32, order="C"), choices)

    def finish(self, batch: Floats, choices: Choices) -> Floats:
        """All that follows the crop, in place."""
        mirrored, rows, columns = choices
        if self._mean_image is not None and self._crop:
            windows = sliding_window_view(self._mean_image, batch.shape[1:])
            batch -= windows[0, rows, columns]
        elif self._mean_image is not None:
            batch -= self._mean_image
        elif self._mean_values.any():
            batch -= self._mean_values
        if self._scale != 1:
            batch *= self._scale
        if self._mirror:
            batch[mirrored] = batch[mirrored, :, :, ::-1]
        return batch

    def choose(self, images: Images) -> Choices:
        """Whether to mirror each image, and the row and the column of its crop: in that order."""
        count = len(images)
        mirrored = np.zeros(count, np.bool_)
        slack = np.zeros((count, 2), np.int64)
        if self._crop:
            slack = np.array([image.shape[1:] for image in images], np.int64) - self._size
        corners = slack // 2
        if self._random is not None:
            each = self._mirror + 2 * self._random_crop
            draws = self._random.draws(count * each).reshape(count, each)
            if self._mirror:
                mirrored = draws[:, 0] % 2 == 1
            if self._random_crop:
                corners = draws[:, -2:] % (slack + 1)
        return mirrored, corners[:, 0], corners[:, 1]


def crop_of(options: TransformationParameter) -> tuple[int, int]:
    """The height and width of the crop, or zeros."""
    if not options.crop_size and bool(options.crop_h) != bool(options.crop_w):
        raise DefinitionError("crop_h and crop_w must be set together.")
    return options.crop_size or options.crop_h, options.crop_size or options.crop_w


def refuse_forks_fields(options: TransformationParameter, known: Collection[str] = ()) -> None:
    """Every data layer has `transform_param`, but each obeys only some of what forks added."""
    for field, _ in options.ListFields():
        if field.number > _LAST_STOCK_FIELD and field.name not in known:
            raise DefinitionError(f"this type does not take {field.name} in transform_param.")


def forced_color(options: TransformationParameter) -> bool | None:
    """Whether encoded images get three channels or one. None: as many as they have."""
    if options.force_color and options.force_gray:
        raise DefinitionError("force_color and force_gray are both set. Keep only one.")
    return bool(options.force_color) if options.force_color or options.force_gray else None


def read_mean(options: TransformationParameter) -> Floats:
    if options.mean_value:
        raise DefinitionError("mean_file and mean_value are both set. Keep only one.")
    glog.caffe("data_transformer.cpp:25", f"Loading mean file from: {options.mean_file}")
    mean = blobs.read_blob(options.mean_file).data
    if mean.ndim != 4 or not len(mean):
        raise DataError(
            f"the mean in {options.mean_file} has the shape {mean.shape}, "
            "not (1, channels, height, width)."
        )
    first: Floats = mean[0].copy()
    return first
