"""`resize_param`: what its three modes do to an image and its boxes, and the way back."""

from __future__ import annotations

import numpy as np

from pycaffe_lite.data.detection import boxes
from pycaffe_lite.data.detection.draws import weighted
from pycaffe_lite.data.detection.noise import for_each_channel
from pycaffe_lite.data.images import Image, opencv
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats import blobs, schema
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.formats.caffe_pb2 import ResizeParameter
from pycaffe_lite.rng import RandomStream

_BORDERS = {"CONSTANT": "CONSTANT", "MIRRORED": "REFLECT101", "REPEAT_NEAREST": "REPLICATE"}


class Resize:
    """Pairs of sizes are (width, height) inside this class, as in a box."""

    def __init__(self, options: ResizeParameter) -> None:
        self.options = options
        if not (options.height and options.width):
            raise DefinitionError("resize_param needs a height and a width.")
        if fault := blobs.shape_fault((options.height, options.width)):
            raise DefinitionError(f"in resize_param, {fault}.")
        self.pads = options.resize_mode == options.FIT_LARGE_SIZE_AND_PAD
        self.varies = options.resize_mode == options.FIT_SMALL_SIZE
        self._frame = np.array([options.width, options.height], np.float32)
        # With FIT_SMALL_SIZE, boxes may be in shares of this size and not of the image.
        self._unit = boxes.extent(options.height_scale, options.width_scale)
        self.has_unit = self.varies and bool(self._unit.all())

    def _content(self, height: int, width: int) -> Floats:
        """The size of the image itself, without padding and before rounding."""
        wide, high = self._frame
        aspect = np.float32(width) / np.float32(height)
        if not (self.pads or self.varies):
            return self._frame
        by_width = aspect > wide / high if self.pads else aspect < wide / high
        return np.array([wide, wide / aspect] if by_width else [aspect * high, high], np.float32)

    def size(self, height: int, width: int) -> tuple[int, int]:
        """The height and width that such an image comes out with."""
        wide, high = self._content(height, width) if self.varies else self._frame
        return int(high), int(wide)

    def image(self, pixels: Image, random: RandomStream) -> Image:
        cv2, options = opencv(), self.options
        wide, high = map(int, self._content(*pixels.shape[:2]))
        if not (wide and high):
            raise DataError(f"resize_param leaves nothing of an image of the shape {pixels.shape}.")
        method = getattr(cv2, f"INTER_{self._method(random)}")
        resized = cv2.resize(pixels, (wide, high), interpolation=method)
        if self.pads:
            across, down = options.width - wide, options.height - high
            edges = (down // 2, down - down // 2, across // 2, across - across // 2)
            border = getattr(cv2, f"BORDER_{_BORDERS[schema.enum_name(options, 'pad_mode')]}")
            colour = for_each_channel(options.pad_value or [0], pixels.shape[2], "pad_value")
            resized = cv2.copyMakeBorder(resized, *edges, border, value=colour[:3])
        return np.atleast_3d(resized)

    def _method(self, random: RandomStream) -> str:
        """A list takes a draw, even if it has one entry."""
        if not (modes := self.options.interp_mode):
            return "LINEAR"
        chosen = modes[weighted(random, [1 / len(modes)] * len(modes))]
        return str(ResizeParameter.Interp_mode.Name(chosen))

    def boxes(self, found: Floats, height: int, width: int) -> Floats:
        """From shares of an image of that size to shares of the resized one."""
        content, old = np.tile(self._content(height, width), 2), boxes.extent(height, width)
        frame = content if self.varies else np.tile(self._frame, 2)
        padding = (frame - content) / 2
        moved = found * old * (frame - 2 * padding) / old
        cut = np.hstack([moved[:, :2].clip(min=0), np.minimum(moved[:, 2:], frame[2:])])
        shares: Floats = (padding + cut) / frame
        return shares

    def in_units(self, found: Floats, height: int, width: int, window: Floats) -> Floats:
        """From shares of a window in the resized image to those of `width_scale` and its twin."""
        if not self.has_unit:
            return found
        seen = np.tile(self._content(height, width) * (window[2:] - window[:2]), 2)
        if (seen < self._unit).any():
            raise DataError(
                f"the image comes out {seen[1]:g} high and {seen[0]:g} wide, which is less than "
                "height_scale and width_scale."
            )
        return np.asarray(found * seen / self._unit)

    def undone(self, found: Floats, height: int, width: int) -> Floats:
        """From boxes as the net sees them to pixels of an image that had this size."""
        if self.has_unit:
            return (found * self._unit).clip(0, boxes.extent(height, width))
        if self.pads:
            margin = (self._frame - self._content(height, width)) / 2 / self._frame
            moved, inside = boxes.seen_through(np.hstack([margin, 1 - margin]), found)
            found = np.where(inside[:, None], moved, found)
        return in_pixels(found, height, width, None)


def in_pixels(found: Floats, height: int, width: int, resize: Resize | None) -> Floats:
    if resize:
        return resize.undone(found, height, width)
    return np.asarray(found.clip(0, 1) * boxes.extent(height, width))
