"""MobileNet-YOLO's reader of images with boxes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pycaffe_lite.core.layer import Shapes
from pycaffe_lite.data.batches import Batch
from pycaffe_lite.data.detection import records
from pycaffe_lite.data.detection.boxes import CLASS, CORNERS, DIFFICULT, IMAGE
from pycaffe_lite.data.detection.jitter import Jitter, Masks, mask_size
from pycaffe_lite.data.detection.records import Sample
from pycaffe_lite.data.transform import Transform
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.fork_table import YOLO
from pycaffe_lite.layer_types.data.readers import Prepared
from pycaffe_lite.layer_types.forks.annotated_data import AnnotatedData
from pycaffe_lite.layer_types.forks.yolo_losses import MOST_OBJECTS


class YoloAnnotatedData(AnnotatedData, kind="AnnotatedData", fork=YOLO):
    """SSD's AnnotatedData, which picks one of its `resize_param` by `prob` for each ten batches.

    Without a `batch_sampler`, it crops each side by up to `yolo_data_jitter`, in TEST too.

    Bottoms: none.
    Tops: images (batch_size, C, H, W); optionally SSD's labels, or with `yolo_data_type: 1`
        (batch_size, 1, 300, 5): class - 1, centre and size of each object, then zeros; after those
        optionally masks (batch_size, K, H / seg_scales, W / seg_scales).
    Surprises: The masks follow the sampled crop and the mirror, but not `expand_param`, a padding
        or `crop_size`.
    """

    top_count = (1, 3)
    fork_transforms = (*AnnotatedData.fork_transforms, "cvt_bgr2rgb")
    augmentation: Jitter

    def configure(self) -> None:
        self._own = self.definition.annotated_data_param
        super().configure()
        self.augmentation = Jitter(self.definition, self.retouch)
        if self.definition.top[2:] and self.definition.transform_param.HasField("expand_param"):
            self.warn("expand_param moves the images but not their masks, as in MobileNet-YOLO.")

    def check_transform(self) -> None:
        if self.batch_size != 1 and any(each.varies for each in self.retouch.resizes):
            raise DefinitionError(f"FIT_SMALL_SIZE needs a batch_size of 1, not {self.batch_size}.")

    def setup(self, shapes: Shapes) -> None:
        self._masks = Masks(self._own) if self.definition.top[2:] else None
        super().setup(shapes)
        if self._masks:
            size = mask_size(self._own, self.shapes[0][2:])
            self.shapes = [*self.shapes, (self.batch_size, self._masks.count, *size)]

    def prepare(self, transform: Transform) -> Prepared:
        prepared = super().prepare(transform)
        return prepared._replace(parts=prepared.parts | {"sizes": self.augmentation})

    def _load(self, transform: Transform) -> Batch:
        self.augmentation.start_batch(self.loader)
        if not self._masks:
            return super()._load(transform)
        samples, images, warnings = list[Sample](), list[Floats](), list[str]()
        objects, masks = [], []
        for entry in self._reader.read(self.batch_size):  # one by one, for the order of the draws
            sample = records.decode(entry, self.options.source, self._color, warnings.append)
            [image], [found] = self.augmentation.batch([sample], transform, self.loader)
            if self.definition.transform_param.mirror:
                transform.random_parts()["transform"].draw()  # for the mask, which ignores it
            if images and image.shape != images[0].shape:
                raise DataError(f"{sample.name} differs in size from the others. Set resize_param.")
            found[:, IMAGE] = len(samples)
            stored = records.parse(entry, self.options.source).datum.seg_label
            masks.append(self._masks.make(stored, sample.name, self.augmentation, image.shape[1:]))
            samples.append(sample)
            images.append(image)
            objects.append(found)
        labels, names = self.labels(samples, objects), [each.name for each in samples]
        return Batch(np.stack(images), labels, 0, "".join(warnings[:1]), names, [np.stack(masks)])

    def label_shape(self) -> Shape:
        for_yolo = self.has_boxes and self._own.yolo_data_type == 1
        return (self.batch_size, 1, MOST_OBJECTS, 5) if for_yolo else super().label_shape()

    def labels(self, samples: Sequence[Sample], objects: Sequence[Floats]) -> Floats:
        usual = super().labels(samples, objects)
        if not (self.has_boxes and self._own.yolo_data_type == 1):
            return usual
        labels = np.zeros(self.label_shape(), np.float32)
        for [table], sample, rows in zip(labels, samples, objects, strict=True):
            rows = rows if self._own.train_diffcult else rows[rows[:, DIFFICULT] == 0]
            if len(rows) > MOST_OBJECTS:
                raise DataError(f"{sample.name} has {len(rows)} objects. {MOST_OBJECTS} fit.")
            low, high = np.hsplit(rows[:, CORNERS], 2)
            table[: len(rows)] = np.column_stack([rows[:, CLASS] - 1, (low + high) / 2, high - low])
        return labels

    def shapes_without_data(self) -> Sequence[Shape | None]:
        images, labels = super().shapes_without_data()
        if self._own.yolo_data_type == 1:
            labels = (self.batch_size, 1, MOST_OBJECTS, 5)
        return [images, labels, None]
