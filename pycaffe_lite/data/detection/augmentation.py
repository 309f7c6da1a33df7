"""From samples to a batch: distort, expand, crop a sampled window, resize, noise, crop, mirror."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycaffe_lite.data import batches
from pycaffe_lite.data.detection import boxes, noise, samplers
from pycaffe_lite.data.detection.boxes import COLUMNS, CORNERS, IMAGE
from pycaffe_lite.data.detection.colours import Distortion, to_bytes
from pycaffe_lite.data.detection.draws import uniform
from pycaffe_lite.data.detection.records import Sample
from pycaffe_lite.data.detection.retouch import Retouch
from pycaffe_lite.data.transform import Transform
from pycaffe_lite.errors import DataError, DefinitionError, at
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.caffe_pb2 import LayerParameter
from pycaffe_lite.rng import RandomStream

_RAW_CANVAS = 32  # The fork fills a string with spaces.
_MOST_EXPANSION = 100


class Augmentation:
    """`random` is always the loader's stream. The last crop and the mirror use the transform's."""

    def __init__(self, layer: LayerParameter, retouch: Retouch) -> None:
        self._options = options = layer.transform_param
        self._samplers, self._retouch = layer.annotated_data_param.batch_sampler, retouch
        samplers.check(self._samplers)
        self.distortion = Distortion(options.distort_param)
        if options.HasField("expand_param"):
            if not 1 < options.expand_param.max_expand_ratio <= _MOST_EXPANSION:
                raise DefinitionError(
                    f"max_expand_ratio must be above 1, and at most {_MOST_EXPANSION}."
                )
            if options.HasField("mean_file") and options.expand_param.prob > 0:
                raise DefinitionError("expand_param cannot use a mean_file. Give mean_value.")

    def batch(
        self, samples: Sequence[Sample], transform: Transform, random: RandomStream
    ) -> tuple[Floats, list[Floats]]:
        """The images, and for each the rows of the objects that are left."""
        varied, images, shapes = [], batches.EncodedImages(), dict[Shape, str]()
        for sample in samples:
            with at(sample.name):
                varied.append(last := self.vary(sample, random))
                pixels = self._retouch.image(last.pixels, last.encoded, random)
            images.append(pixels.transpose(2, 0, 1))
            shapes.setdefault(images[-1].shape, sample.name)
        _, height, width = batches.common_shape(batches.Records(images, [], shapes), transform)
        choices, objects = transform.choose(images), list[Floats]()
        for sample, image, mirrored, row, column in zip(varied, images, *choices, strict=True):
            corners = np.array([column, row, column + width, row + height], np.float32)
            with at(sample.name):
                found = self._placed(sample, corners / boxes.extent(*image.shape[1:]), mirrored)
            found[:, IMAGE] = len(objects)
            objects.append(found)
        return transform.apply(images, choices), objects

    def vary(self, sample: Sample, random: RandomStream) -> Sample:
        """The steps before the resize."""
        if self._options.HasField("distort_param") and sample.encoded:
            pixels = self.distortion.apply(sample.pixels, random)
            sample = _stored(sample, pixels, sample.objects)
        if self._options.HasField("expand_param"):
            sample = self._expanded(sample, random)
        window = self.window(sample, random)
        return sample if window is None else self._cropped(sample, window.clip(0, 1))

    def window(self, sample: Sample, random: RandomStream) -> Floats | None:
        return samplers.pick(self._samplers, sample.objects[:, CORNERS], random)

    def _expanded(self, sample: Sample, random: RandomStream) -> Sample:
        options = self._options.expand_param
        if uniform(random) > options.prob or abs(options.max_expand_ratio - 1) < 1e-2:
            return sample
        height, width, channels = sample.pixels.shape
        ratio = uniform(random, 1, options.max_expand_ratio)
        high, wide = int(np.float32(height) * ratio), int(np.float32(width) * ratio)
        row, column = int(uniform(random, 0, high - height)), int(uniform(random, 0, wide - width))
        means = noise.for_each_channel(self._options.mean_value or [0], channels, "mean_value")
        canvas = np.empty((high, wide, channels), sample.pixels.dtype)
        canvas[:] = np.tile(to_bytes(means), (wide, 1)) if sample.encoded else _RAW_CANVAS
        canvas[row : row + height, column : column + width] = sample.pixels
        corners = np.array([-column, -row, wide - column, high - row], np.float32)
        window = corners / boxes.extent(height, width)
        return _stored(sample, canvas, self._seen(sample.objects, window))

    def _cropped(self, sample: Sample, window: Floats) -> Sample:
        corners = window * boxes.extent(*sample.pixels.shape[:2])
        column, row, wide, high = map(int, [*corners[:2], *(corners[2:] - corners[:2])])
        if not (wide and high):
            raise DataError("a sampled window holds no whole pixel. Raise min_scale.")
        pixels = sample.pixels[row : row + high, column : column + wide]
        return _stored(sample, pixels, self._seen(sample.objects, window))

    def _placed(self, sample: Sample, window: Floats, mirrored: bool) -> Floats:
        """Its objects after the resize, the crop to this window, and the mirror."""
        objects, resize = sample.objects.copy(), self._retouch.resize
        if resize:
            objects[:, CORNERS] = resize.boxes(objects[:, CORNERS], *sample.size)
        objects = self._seen(objects, window)
        corners = objects[:, CORNERS]
        if mirrored:
            corners[:, [0, 2]] = 1 - corners[:, [2, 0]]
        if resize and len(objects):
            corners[:] = resize.in_units(corners, *sample.size, window)
        return objects

    def _seen(self, objects: Floats, window: Floats) -> Floats:
        """Those that the window keeps, in shares of it."""
        corners, rule = objects[:, CORNERS], self._options.emit_constraint
        moved, kept = boxes.seen_through(window, corners)
        kept &= boxes.area(moved) > 0
        if rule.emit_type == rule.MIN_OVERLAP:
            kept &= boxes.coverage(corners, window) > rule.emit_overlap
        elif self._options.HasField("emit_constraint"):
            centres = (corners[:, :2] + corners[:, 2:]) / 2
            kept &= ((window[:2] <= centres) & (centres <= window[2:])).all(1)
        found: Floats = objects[kept]
        found[:, CORNERS] = moved[kept]
        return found


def _stored(sample: Sample, pixels: NDArray[Any], objects: Floats) -> Sample:
    """After each step the fork stores an encoded image again, and always as a JPEG."""
    pixels = noise.through_jpeg(pixels) if sample.encoded else pixels
    return sample._replace(pixels=pixels, size=(pixels.shape[0], pixels.shape[1]), objects=objects)


def label_rows(objects: Sequence[Floats]) -> Floats:
    """(1, 1, B, 8). A batch without any object has one row of -1."""
    rows = np.concatenate(objects)
    return (rows if len(rows) else np.full((1, COLUMNS), -1, np.float32))[None, None]
