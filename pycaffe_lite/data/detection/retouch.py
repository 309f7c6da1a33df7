"""The steps that SSD puts before Caffe's crop, in Data and ImageData too: resize, then noise."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from pycaffe_lite.data.batches import EncodedImages, Records
from pycaffe_lite.data.detection import noise
from pycaffe_lite.data.detection.resizing import Resize
from pycaffe_lite.data.transform import crop_of
from pycaffe_lite.errors import DataError, DefinitionError, at
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.caffe_pb2 import TransformationParameter
from pycaffe_lite.rng import RandomStream


class Retouch:
    """It is false if it does nothing. `resize` may be replaced between batches."""

    def __init__(self, options: TransformationParameter) -> None:
        self.resizes = list(map(Resize, options.resize_param))
        self.resize = next(iter(self.resizes), None)
        self._noise = options.noise_param if options.HasField("noise_param") else None
        self._crops = all(crop_of(options))
        noise.check(options.noise_param)

    def __bool__(self) -> bool:
        return self.resize is not None or self._noise is not None

    def refuse_several(self) -> None:
        if len(self.resizes) > 1:
            raise DefinitionError(f"it takes one resize_param, not {len(self.resizes)}.")

    def image(self, pixels: NDArray[Any], encoded: bool, random: RandomStream) -> NDArray[Any]:
        """As in the fork, a record that is not `encoded` passes unchanged."""
        size = (pixels.shape[0], pixels.shape[1])
        if not encoded:
            if self.resize and not self._crops and self.resize.size(*size) != size:
                raise DataError(
                    f"the image is {size[0]} high and {size[1]} wide, and resize_param acts only "
                    "on encoded images. Make the database again with --encoded."
                )
            return pixels
        if self.resize:
            pixels = self.resize.image(pixels, random)
        return pixels if self._noise is None else noise.apply(self._noise, pixels, random)

    def records(self, records: Records, encoded: bool, random: RandomStream) -> Records:
        if not self:
            return records
        found, shapes = [], dict[Shape, str]()
        for image in records.images:
            with at(name := records.shapes[image.shape]):
                pixels = self.image(image.transpose(1, 2, 0), encoded, random)
            found.append(pixels.transpose(2, 0, 1))
            shapes.setdefault(found[-1].shape, name)
        return Records(EncodedImages(found) if encoded else found, records.labels, shapes)
