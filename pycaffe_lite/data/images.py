"""Decode, resize and encode images with OpenCV, whose pixels are Caffe's.

Arrays here are (channels, height, width), with colours in the order blue, green, red.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pycaffe_lite.errors import DataError
from pycaffe_lite.formats import files

Image: TypeAlias = NDArray[np.uint8]


def _opencv() -> Any:
    import cv2  # Slow to load, and most recipes never need it.

    return cv2


def _channels_first(pixels: Image) -> Image:
    return np.atleast_3d(pixels).transpose(2, 0, 1)


def decode(content: bytes, color: bool | None, name: str) -> Image:
    """`color`: three channels, one, or with None as many as the file has."""
    cv2 = _opencv()
    mode = {True: cv2.IMREAD_COLOR, False: cv2.IMREAD_GRAYSCALE, None: cv2.IMREAD_UNCHANGED}[color]
    try:
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), mode)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise DataError(
            f"{name} is {files.stand_in(content) or 'not an image that can be decoded'}."
        )
    if pixels.dtype != np.uint8:
        raise DataError(f"{name} has {pixels.dtype} pixels. Set force_color or force_gray.")
    return _channels_first(pixels)


def read(path: str, color: bool, height: int = 0, width: int = 0) -> Image:
    """Resized if both sizes are above 0."""
    image = decode(files.read_bytes(path, DataError), color, path)
    return resize(image, height, width) if min(height, width) > 0 else image


def resize(image: Image, height: int, width: int) -> Image:
    return _channels_first(_opencv().resize(image.transpose(1, 2, 0), (width, height)))


def encode(image: Image, suffix: str) -> bytes:
    cv2 = _opencv()
    try:
        return bytes(cv2.imencode(f".{suffix}", image.transpose(1, 2, 0))[1])
    except cv2.error:
        raise DataError(f'cannot encode an image as "{suffix}".') from None
