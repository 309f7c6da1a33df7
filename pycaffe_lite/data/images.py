"""Decode, resize and encode images with OpenCV, to the pixels that Caffe gets from it.

Arrays here are (channels, height, width), with colours in the order blue, green, red.
"""

from __future__ import annotations

import functools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pycaffe_lite import glog
from pycaffe_lite.data import image_headers
from pycaffe_lite.errors import CaffeError, DataError, printable
from pycaffe_lite.formats import files

Image: TypeAlias = NDArray[np.uint8]

_INSTALL = "pip install opencv-python-headless"


def opencv() -> Any:
    """Whichever cv2 is installed. Its errors are no DataError: no image is at fault."""
    try:
        import cv2
    except Exception as error:  # One that was built for another NumPy raises various kinds.
        if isinstance(error, ModuleNotFoundError) and error.name == "cv2":
            raise CaffeError(
                f"images need OpenCV, which is not installed. Run: {_INSTALL}"
            ) from None
        raise CaffeError(
            "images need OpenCV, which is installed but cannot be loaded: "
            f"{type(error).__name__}: {error}"
        ) from error
    if not hasattr(cv2, "imdecode"):  # as after one of two distributions was uninstalled
        found = getattr(cv2, "__file__", None) or ", ".join(getattr(cv2, "__path__", ()))
        raise CaffeError(
            f"images need OpenCV, but `import cv2` finds {found}, which has no imdecode. If that "
            f"is your own, rename it. If not, uninstall each OpenCV package, and run: {_INSTALL}"
        )
    return cv2


def _channels_first(pixels: Image) -> Image:
    return np.atleast_3d(pixels).transpose(2, 0, 1)


def decode_as(content: bytes, mode: int, name: str, failure: type[DataError]) -> NDArray[Any]:
    """With a mode of `cv2.imdecode`, and the channels last."""
    cv2, still = opencv(), image_headers.without_animation(content)
    try:
        pixels = cv2.imdecode(np.frombuffer(still, np.uint8), mode)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise failure(f"{name} is {files.stand_in(content) or 'not an image that can be decoded'}.")
    return np.atleast_3d(pixels)


def decode(content: bytes, color: bool | None, name: str) -> Image:
    """`color`: three channels, one, or with None as many as the file has."""
    cv2 = opencv()
    mode = {True: cv2.IMREAD_COLOR, False: cv2.IMREAD_GRAYSCALE, None: cv2.IMREAD_UNCHANGED}[color]
    if not image_headers.has_orientation_for_caffe(content):
        mode |= cv2.IMREAD_IGNORE_ORIENTATION
    pixels = decode_as(image_headers.with_jpeg_end(content), mode, name, DataError)
    if image_headers.is_cut_jpeg(content):
        _warn_of_cut(name)
    if pixels.dtype != np.uint8:
        raise DataError(f"{name} has {pixels.dtype} pixels. Set force_color or force_gray.")
    if color is None and (spare := image_headers.spare_bmp_channel(content)) is not None:
        pixels = np.dstack([pixels[..., :3], spare])
    return _channels_first(pixels)


@functools.cache  # Each epoch reads it again.
def _warn_of_cut(name: str) -> None:
    glog.warn(f"{name} is a JPEG without its end marker. It is read as far as it goes.")


def read(path: str, color: bool, height: int = 0, width: int = 0) -> Image:
    """Resized if both sizes are above 0."""
    image = decode(files.read_bytes(path, DataError), color, path)
    return resize(image, height, width) if min(height, width) > 0 else image


def resize(image: Image, height: int, width: int, *, nearest: bool = False) -> Image:
    cv2 = opencv()
    how = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR
    return _channels_first(cv2.resize(image.transpose(1, 2, 0), (width, height), interpolation=how))


def encode(image: Image, suffix: str) -> bytes:
    cv2 = opencv()
    try:  # OpenCV crashes on text that is not UTF-8.
        done, content = cv2.imencode(f".{printable(suffix)}", image.transpose(1, 2, 0))
    except cv2.error:
        done = False
    if not done:
        raise DataError(f'cannot encode an image of the shape {image.shape} as "{suffix}".')
    return bytes(content)
