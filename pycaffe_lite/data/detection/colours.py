"""`distort_param`: random changes of brightness, contrast, saturation, hue and channel order."""

from __future__ import annotations

import numpy as np

from pycaffe_lite.data.detection.draws import uniform
from pycaffe_lite.data.images import Image, opencv
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats.caffe_pb2 import DistortionParameter
from pycaffe_lite.rng import GlibcRand, RandomStream

_LEVELS = np.arange(256, dtype=np.float32)
_HSV_CHANNELS = {"hue": 0, "saturation": 1}


class Distortion:
    def __init__(self, options: DistortionParameter) -> None:
        self._options = options
        self.shuffler = GlibcRand()  # The fork orders the channels by C's `rand()`, unseeded.
        self._ranges = {
            "brightness": (-options.brightness_delta, options.brightness_delta),
            "contrast": (options.contrast_lower, options.contrast_upper),
            "saturation": (options.saturation_lower, options.saturation_upper),
            "hue": (-options.hue_delta, options.hue_delta),
        }
        for name, (low, high) in self._ranges.items():
            fits = low <= high < 1e30 and (_adds(name) or low >= 0)
            if getattr(options, f"{name}_prob") > 0 and not fits:
                rule = f"{name}_delta" if _adds(name) else f"{name}_lower <= {name}_upper"
                raise DefinitionError(f"distort_param needs 0 <= {rule}, and finite values.")

    def apply(self, pixels: Image, random: RandomStream) -> Image:
        early = uniform(random) > 0.5
        steps = ("contrast", "saturation", "hue") if early else ("saturation", "hue", "contrast")
        for name in ("brightness", *steps):
            if uniform(random) < getattr(self._options, f"{name}_prob"):
                pixels = _adjusted(pixels, name, uniform(random, *self._ranges[name]))
        if uniform(random) < self._options.random_order_prob:
            need_colour(pixels, "random_order_prob")
            self.shuffler.shuffle(order := [0, 1, 2])
            pixels = pixels.take(order, 2)
        return pixels


def _adds(name: str) -> bool:
    return name in ("brightness", "hue")


def _adjusted(pixels: Image, name: str, amount: np.float32) -> Image:
    """Values stop at 0 and 255. So the hue does not wrap around at its lower end."""
    if (name == "contrast" and abs(amount - 1) <= 1e-3) or (_adds(name) and amount == 0):
        return pixels
    cv2, table = opencv(), to_bytes(_LEVELS + amount if _adds(name) else _LEVELS * amount)
    if name not in _HSV_CHANNELS:
        return np.atleast_3d(cv2.LUT(pixels, table))
    need_colour(pixels, f"{name}_prob")
    hsv, channel = cv2.cvtColor(pixels, cv2.COLOR_BGR2HSV), _HSV_CHANNELS[name]
    hsv = cv2.insertChannel(cv2.LUT(cv2.extractChannel(hsv, channel), table), hsv, channel)
    return np.atleast_3d(cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR))


def to_bytes(values: np.typing.ArrayLike) -> Image:
    """Rounded and limited as OpenCV does it."""
    return np.asarray(np.rint(values).clip(0, 255), np.uint8)


def need_colour(pixels: Image, option: str) -> None:
    if pixels.shape[2] != 3:
        raise DataError(
            f"{option} needs 3 channels, but the image has {pixels.shape[2]}. "
            "Set force_color in transform_param."
        )
