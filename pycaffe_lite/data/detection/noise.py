"""`noise_param`: filters that act on every image, in a fixed order."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from pycaffe_lite.data.detection.colours import need_colour
from pycaffe_lite.data.images import Image, opencv
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats.caffe_pb2 import NoiseParameter, SaltPepperParameter
from pycaffe_lite.rng import RandomStream


def check(options: NoiseParameter) -> None:
    if options.convert_to_lab:
        raise DefinitionError(
            "convert_to_lab is not supported: the fork reads the bytes of its floats as pixels."
        )
    specks = options.saltpepper_param
    if options.saltpepper and specks.fraction and not (specks.value and 0 < specks.fraction <= 1):
        raise DefinitionError("saltpepper_param needs a value, and a fraction from 0 to 1.")


def apply(options: NoiseParameter, pixels: Image, random: RandomStream) -> Image:
    cv2 = opencv()
    for name in ("decolorize", "jpeg", "convert_to_hsv"):
        if getattr(options, name) > 0:
            need_colour(pixels, name)
    if options.decolorize:
        pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    if options.gauss_blur:
        pixels = cv2.GaussianBlur(pixels, (7, 7), 1.5)
    if options.hist_eq:
        pixels = _on_luma(cv2.equalizeHist, pixels)
    if options.clahe:
        pixels = _on_luma(cv2.createCLAHE(4).apply, pixels)
    if options.jpeg > 0:
        pixels = through_jpeg(pixels, int(min(options.jpeg, 100)))
    if options.erode:
        pixels = cv2.erode(pixels, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3)))
    if options.posterize:
        pixels = (pixels // 64 * 64 + 32).astype(np.uint8)
    if options.inverse:
        pixels = ~pixels
    if options.saltpepper and options.saltpepper_param.fraction:
        pixels = _speckled(np.atleast_3d(pixels), options.saltpepper_param, random)
    if options.convert_to_hsv:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2HSV)
    return np.atleast_3d(pixels)


def through_jpeg(pixels: Image, quality: int = 95) -> Image:
    """As it is after being stored as a JPEG and read again."""
    cv2 = opencv()
    try:
        done, content = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])
    except cv2.error:
        done = False
    if not done:
        raise DataError(f"its augmented image, of the shape {pixels.shape}, fits in no JPEG.")
    return np.atleast_3d(cv2.imdecode(content, cv2.IMREAD_UNCHANGED))


def for_each_channel(values: Sequence[float], channels: int, name: str) -> list[float]:
    if len(values) not in (1, channels):
        raise DataError(
            f"there are {len(values)} {name} entries for an image with {channels} channels. "
            "Give one, or one for each channel."
        )
    return list(values) * (channels // len(values))


def _on_luma(change: Callable[[Image], Image], pixels: Image) -> Image:
    if np.atleast_3d(pixels).shape[2] == 1:
        return change(pixels)
    need_colour(pixels, "hist_eq or clahe")
    cv2 = opencv()
    luma, *rest = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_BGR2YCrCb))
    return np.atleast_3d(cv2.cvtColor(cv2.merge([change(luma), *rest]), cv2.COLOR_YCrCb2BGR))


def _speckled(pixels: Image, options: SaltPepperParameter, random: RandomStream) -> Image:
    height, width, channels = pixels.shape
    colour = np.array(for_each_channel(options.value, channels, "saltpepper_param value"))
    count = int(np.float32(options.fraction) * np.float32(width) * np.float32(height))
    if channels in (1, 3):
        columns, rows = (random.draws(2 * count).reshape(count, 2) % [width, height]).T
        pixels = pixels.copy()
        pixels[rows, columns] = colour.astype(np.int64).astype(np.uint8)
    return pixels
