"""SSD's reader of images with boxes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from pycaffe_lite.data import batches
from pycaffe_lite.data.batches import Batch
from pycaffe_lite.data.detection import augmentation, records
from pycaffe_lite.data.detection.boxes import COLUMNS
from pycaffe_lite.data.detection.records import Sample
from pycaffe_lite.data.transform import Transform
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.fork_table import SSD
from pycaffe_lite.formats.run_state import Stateful
from pycaffe_lite.layer_types.data.readers import AUGMENTING, RETOUCHING, Data, Prepared
from pycaffe_lite.rng import RandomStream


class AnnotatedData(Data, kind="AnnotatedData", fork=SSD):
    """Reads AnnotatedDatum records from a database, and augments each image with its boxes.

    The order is distort, expand, crop to a sampled window, resize, noise, crop, mirror.

    Bottoms: none.
    Tops: images (batch_size, C, H, W), and optionally labels (1, 1, B, 8): rows of image, class,
        instance, left, top, right, bottom and difficult, or one row of -1. Records without a type
        give their labels instead, as (batch_size, 1, 1, 1).
    Surprises: An encoded image goes through JPEG after each of the first three steps. One that is
        not encoded is neither distorted nor resized, gets no noise, and expands onto the value 32.
        `label_map_file` is not read, nor is `prob` in `resize_param` and `noise_param`.
    """

    size_tag = "annotated_data_layer.cpp:62"
    fork_transforms: ClassVar[tuple[str, ...]] = (*RETOUCHING, *AUGMENTING)
    reads_in_turn = False  # Its labels are not one to a record.

    def configure(self) -> None:
        super().configure()
        self.augmentation = augmentation.Augmentation(self.definition, self.retouch)

    def check_transform(self) -> None:
        self.retouch.refuse_several()
        if self.retouch.resize and self.retouch.resize.varies and self.batch_size != 1:
            raise DefinitionError(f"FIT_SMALL_SIZE needs a batch_size of 1, not {self.batch_size}.")

    def prepare(self, transform: Transform) -> Prepared:
        source, options = self.options.source, self.definition.transform_param
        first = records.decode(self._reader.peek(), source, self._color, self.warn_of_record)
        self.has_boxes = first.has_type or self.definition.annotated_data_param.HasField(
            "anno_type"
        )
        self._first_count = max(len(first.objects), 1)
        for name in ("distort_param", "noise_param"):
            if options.HasField(name) and not first.encoded:
                self.warn(f"{name} acts only on encoded images, as in the fork. These are raw.")
        image = first.pixels.transpose(2, 0, 1)
        found = batches.Records([image], [], {image.shape: first.name})
        shape = batches.common_shape(
            self.retouch.records(found, first.encoded, RandomStream(0)), transform
        )
        parts: dict[str, Stateful] = {
            **self.open_records(),
            "channels": self.augmentation.distortion.shuffler,
        }
        return Prepared(shape, functools.partial(self._load, transform), parts)

    def uses_loader(self) -> bool:
        return True

    def label_shape(self) -> Shape:
        return (1, 1, self._first_count, COLUMNS) if self.has_boxes else (self.batch_size, 1, 1, 1)

    def _load(self, transform: Transform) -> Batch:
        warnings = list[str]()
        samples = [
            records.decode(entry, self.options.source, self._color, warnings.append)
            for entry in self._records.read(self.batch_size)
        ]
        images, objects = self.augmentation.batch(samples, transform, self.loader)
        wanted = len(self.definition.top) > 1
        labels = self.labels(samples, objects) if wanted else np.zeros(0, np.float32)
        return Batch(images, labels, 0, "".join(warnings[:1]), [each.name for each in samples])

    def labels(self, samples: Sequence[Sample], objects: Sequence[Floats]) -> Floats:
        """The second top, from each image's rows of objects."""
        if self.has_boxes:
            stated = self.definition.annotated_data_param.HasField("anno_type")
            for each in samples:
                if not (each.has_type or stated):
                    raise DataError(f"{each.name} has no annotation type, but the first has one.")
            return augmentation.label_rows(objects)
        for each in samples:
            if each.label is None:
                raise DataError(
                    f"{each.name} has no label, and the first record has no annotation type. "
                    "If the records hold boxes, set `anno_type: BBOX`."
                )
        return np.array([each.label for each in samples], np.float32).reshape(-1, 1, 1, 1)

    def some_values(self, top: int) -> Sequence[float]:
        return ()

    def shapes_without_data(self) -> Sequence[Shape | None]:
        return [super().shapes_without_data()[0], (1, 1, 1, COLUMNS)]
