"""What MobileNet-YOLO adds to SSD's augmentation: changing sizes, a random crop, and masks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pycaffe_lite.data import images
from pycaffe_lite.data.detection import boxes, lists
from pycaffe_lite.data.detection.augmentation import Augmentation
from pycaffe_lite.data.detection.draws import uniform, weighted
from pycaffe_lite.data.detection.records import Sample
from pycaffe_lite.data.detection.retouch import Retouch
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.formats.caffe_pb2 import AnnotatedDataParameter, LayerParameter
from pycaffe_lite.formats.run_state import State
from pycaffe_lite.rng import RandomStream

_BATCHES_OF_A_SIZE = 10
_WHOLE = np.array([0, 0, 1, 1], np.float32)


class Jitter(Augmentation):
    """It remembers the window and the mirror of the last image, for its mask."""

    def __init__(self, layer: LayerParameter, retouch: Retouch) -> None:
        super().__init__(layer, retouch)
        self._most: float = layer.annotated_data_param.yolo_data_jitter
        self._chances = [each.prob for each in layer.transform_param.resize_param]
        self._batches = self._size = 0
        self.last_window, self.last_mirrored = _WHOLE, False
        if not 0 <= self._most < 1:
            raise DefinitionError(
                f"yolo_data_jitter must be from 0 to below 1, not {self._most:g}."
            )
        if self._chances and not (min(self._chances) >= 0 and abs(sum(self._chances) - 1) <= 0.01):
            raise DefinitionError(
                f"the `prob` of its resize_param must add up to 1, not {sum(self._chances):g}."
            )

    def start_batch(self, random: RandomStream) -> None:
        if self._chances:
            if self._batches % _BATCHES_OF_A_SIZE == 0:
                self._size = weighted(random, self._chances)
            self._retouch.resize = self._retouch.resizes[self._size]
        self._batches += 1

    def vary(self, sample: Sample, random: RandomStream) -> Sample:
        sample = super().vary(sample, random)
        swaps = self._options.cvt_bgr2rgb and sample.encoded
        return sample._replace(pixels=sample.pixels[..., ::-1].copy()) if swaps else sample

    def window(self, sample: Sample, random: RandomStream) -> Floats | None:
        jitters = self._most and not self._samplers
        found = self._jittered(random) if jitters else super().window(sample, random)
        self.last_window = _WHOLE if found is None else found.clip(0, 1)
        return found

    def _jittered(self, random: RandomStream) -> Floats:
        window, resize = _WHOLE, self._retouch.resize
        if halves := weighted(random, (0.2, 0.2, 0.6)):
            least = float(np.float32(1 - self._most * halves / 2))
            wide = uniform(random, least, 1)
            high = wide if resize and resize.pads else uniform(random, least, 1)
            left, top = (uniform(random, 0, float(1 - side)) for side in (wide, high))
            window = np.array([left, top, left + wide, top + high], np.float32)
        random.draw()  # for the choice among the windows, of which there is one
        return window

    def _placed(self, sample: Sample, window: Floats, mirrored: bool) -> Floats:
        self.last_mirrored = mirrored
        return super()._placed(sample, window, mirrored)

    def save(self) -> State:
        return {"batches": self._batches, "size": self._size}

    def load(self, state: State) -> None:
        if not 0 <= (size := int(state["size"])) < max(len(self._chances), 1):
            raise DataError("it had more resize_param.")
        self._batches, self._size = int(state["batches"]), size


class Masks:
    """From a record's map of classes, a mask from 0 to 1 for each channel of the label map."""

    def __init__(self, options: AnnotatedDataParameter) -> None:
        self._options, self._tables = options, None
        if not options.single_class:  # An item's place in the file is its value in the maps.
            channels = [x.label_id for x in lists.read_label_map(options.label_map_file, None)]
            if not 0 < max(channels) <= len(channels) <= 256:
                raise DataError(
                    f"{options.label_map_file} needs 256 items at most, with a label_id from 1 to "
                    "their number in those that are to have a mask."
                )
            self._tables = np.zeros((max(channels), 256), np.uint8)
            self._tables[:, : len(channels)] = 255 * (
                np.arange(max(channels))[:, None] + 1 == channels
            )
        self.count = 1 if self._tables is None else len(self._tables)

    def make(self, stored: bytes, name: str, jitter: Jitter, image_size: Sequence[int]) -> Floats:
        if not stored:
            raise DataError(f"{name} has no seg_label, which a third top needs.")
        [classes] = images.decode(stored, False, f"the seg_label of {name}")
        corners = jitter.last_window * boxes.extent(*classes.shape)
        column, row, wide, high = map(int, [*corners[:2], *(corners[2:] - corners[:2])])
        part = classes[None, row : row + max(high, 1), column : column + max(wide, 1)]
        size = mask_size(self._options, image_size)
        if self._tables is None:
            masks = (images.resize(part, *size) > 100).astype(np.float32)
        else:
            resized = [images.resize(table[part], *size) for table in self._tables]
            masks = np.concatenate(resized) * np.float32(1 / 255)
        return masks[..., ::-1] if jitter.last_mirrored else masks


def mask_size(options: AnnotatedDataParameter, image_size: Sequence[int]) -> tuple[int, int]:
    size = options.seg_resize_height, options.seg_resize_width
    if not all(size) and options.seg_scales:
        size = image_size[0] // options.seg_scales, image_size[1] // options.seg_scales
    if min(size) < 1:
        raise DefinitionError(f"its masks would have the size {size}. Check seg_scales.")
    return size
