"""Clips from video files, and their transform. A clip is (C, L, H, W)."""

from __future__ import annotations

import os

import numpy as np

from pycaffe_lite.data import images
from pycaffe_lite.data.images import Image
from pycaffe_lite.data.transform import Transform
from pycaffe_lite.errors import DataError, DefinitionError, printable
from pycaffe_lite.formats import blobs, files, schema
from pycaffe_lite.formats.caffe_pb2 import TransformationParameter


class Video:
    """A video file. Its frames count from 0."""

    def __init__(self, path: str) -> None:
        files.read_bytes(path, DataError, limit=1)  # OpenCV would also take a URL or a pattern.
        self._path, self._cv2 = path, images.opencv()
        self._capture = self._cv2.VideoCapture(printable(os.path.abspath(path)))  # noqa: PTH100
        if not self._capture.isOpened():
            raise DataError(f"{path} is not a video that can be decoded.")
        self.length = int(self._capture.get(self._cv2.CAP_PROP_FRAME_COUNT))

    def frames(self, numbers: range, color: bool, size: tuple[int, int]) -> list[Image]:
        """Resized, unless the size is zeros."""
        cv2, found = self._cv2, []
        if numbers.start > 0:
            self._capture.set(cv2.CAP_PROP_POS_FRAMES, numbers.start)
        for number in range(numbers.start, numbers[-1] + 1):
            is_read, pixels = self._capture.read()
            if not is_read or number < 0:
                raise DataError(f"{self._path} has no frame {number}. It states {self.length}.")
            if number in numbers:
                pixels = pixels if color else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)[..., None]
                image = pixels.transpose(2, 0, 1)
                found.append(images.resize(image, *size) if all(size) else image)
        return found


class ClipTransform(Transform):
    """Caffe's, on a clip whose first two axes are merged. The mean may be a clip or an image."""

    def __init__(self, options: TransformationParameter, training: bool, length: int) -> None:
        plain = schema.copy_of(options)
        plain.ClearField("mean_file")
        super().__init__(plain, training)
        if len(self._mean_values) > 1:
            self._mean_values = self._mean_values.repeat(length, 0)
        if not options.HasField("mean_file"):
            return
        if options.mean_value:
            raise DefinitionError("mean_file and mean_value are both set. Keep only one.")
        self._mean_file, mean = options.mean_file, blobs.read_blob(options.mean_file).data
        clips = mean[:, :, np.newaxis].repeat(length, 2) if mean.ndim == 4 else mean
        if clips.ndim != 5 or not clips.size or clips.shape[2] != length:
            raise DataError(
                f"the mean in {options.mean_file} has the shape {mean.shape}, "
                f"not (1, channels, {length}, height, width)."
            )
        self._mean_image = clips[0].reshape(-1, *clips.shape[3:]).copy()
