"""The data layers of caffe-windows and of MTCNN's training."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np
from google.protobuf.message import DecodeError

from pycaffe_lite import glog
from pycaffe_lite.core.checks import positive
from pycaffe_lite.core.layer import Shapes
from pycaffe_lite.data import batches
from pycaffe_lite.data.batches import Batch
from pycaffe_lite.data.sources import face_lists
from pycaffe_lite.data.sources.db import datum
from pycaffe_lite.data.sources.db.store import Entry
from pycaffe_lite.data.sources.image_list import ImageList, Listed
from pycaffe_lite.data.transform import Transform
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.caffe_pb2 import MTCNNDatum
from pycaffe_lite.formats.fork_table import WINDOWS, list_additions
from pycaffe_lite.layer_types.data.readers import Data, ImageData, Prepared

_POINT_VALUES = 10


class MTCNNData(Data, kind="MTCNNData", fork=WINDOWS):
    """Reads MTCNNDatum records from a database, and applies `transform_param` to their images.

    Bottoms: none.
    Tops: images (batch_size, C, H, W); optionally labels (batch_size), then boxes (batch_size, 4),
        then points (batch_size, 10).
    Surprises: A crop or a mirror leaves the boxes and the points as they are.
    """

    top_count = (1, 4)
    size_tag = "mtcnn_data_layer.cpp:53"
    fork_transforms = ("crop_h", "crop_w", "center_crop")
    reads_in_turn = False

    def setup(self, shapes: Shapes) -> None:
        super().setup(shapes)
        self.shapes = [*self.shapes, *self._later_shapes()]

    def _later_shapes(self) -> Shapes:
        return [(self.batch_size, 4), (self.batch_size, _POINT_VALUES)]

    def _parse(self, entry: Entry) -> MTCNNDatum:
        name = datum.describe(self.options.source, entry[0])
        try:
            record = MTCNNDatum.FromString(entry[1])
        except DecodeError:
            record = MTCNNDatum()
        if not record.HasField("datum"):
            raise DataError(f"{name} is not an MTCNNDatum message, or is damaged.")
        if len(self.definition.top) == 4 and len(record.pts) != _POINT_VALUES:
            raise DataError(f"{name} has {len(record.pts)} values in pts, not {_POINT_VALUES}.")
        return record

    def prepare(self, transform: Transform) -> Prepared:
        entry = self._reader.peek()
        first = datum.decode(
            [(entry[0], self._parse(entry).datum)], self.options.source, self._color
        )
        load = functools.partial(self._load, transform)
        return Prepared(batches.common_shape(first, transform), load, {"records": self._reader})

    def _load(self, transform: Transform) -> Batch:
        stored, warnings = self._reader.read(self.batch_size), list[str]()
        found = list(map(self._parse, stored))
        inner = [(key, each.datum) for (key, _), each in zip(stored, found, strict=True)]
        records = datum.decode(inner, self.options.source, self._color, warnings.append)
        boxes = [(box.xmin, box.ymin, box.xmax, box.ymax) for box in (x.rois for x in found)]
        later = [boxes, [each.pts for each in found]][: max(len(self.definition.top) - 2, 0)]
        return batches.transformed(records, transform)._replace(
            warning="".join(warnings[:1]), more=[np.array(each, np.float32) for each in later]
        )

    def some_values(self, top: int) -> Sequence[float]:
        return ()

    def shapes_without_data(self) -> Sequence[Shape | None]:
        return [*super().shapes_without_data(), *self._later_shapes()]


class BalancedImageData(ImageData, kind="ImageData", fork=WINDOWS):
    """ImageData with caffe-windows' two cures for classes of unequal size.

    With `balance_class` the classes take turns. A weight is the classes' mean size over the size of
    the image's own.

    Bottoms: none.
    Tops: images (batch_size, 3 or 1, H, W); labels (batch_size); optionally weights (batch_size).
    Surprises: With `balance_class`, `shuffle` and `rand_skip` only take their draws.
    """

    top_count = (2, 3)

    def configure(self) -> None:
        super().configure()
        for name in sorted(set(list_additions(self.definition)) - {"balance_class"}):
            self.warn(f"{name} is ignored, as in {WINDOWS}. It is MultiLabelImageData's.")
        if self.definition.top[2:]:
            self.warn(f"its third top holds weights by the size of each class, as in {WINDOWS}.")

    def setup(self, shapes: Shapes) -> None:
        super().setup(shapes)
        self.shapes = [*self.shapes, (self.batch_size,)]

    def _read_list(self) -> list[Listed]:
        listed = super()._read_list()
        if len(self.definition.top) == 3:
            sizes = np.array(face_lists.class_sizes(listed, self.options.source), np.float32)
            self._weights = sizes.mean() / sizes.clip(min=1)
            least, most = (glog.number(float(f(self._weights[sizes > 0]))) for f in (min, max))
            glog.caffe("image_data_layer.cpp:70", f"label weight min:{least} max:{most}")
        return listed

    @property
    def open_list(self) -> Callable[..., ImageList]:
        balanced = functools.partial(face_lists.BalancedList, lambda: self.loader)
        return balanced if self.options.balance_class else ImageList

    def prepare(self, transform: Transform) -> Prepared:
        shape, load, parts = super().prepare(transform)
        if isinstance(self._images, face_lists.BalancedList):
            parts["classes"] = self._images

        def load_with_weights() -> Batch:
            batch = load()
            return batch._replace(more=[self._weights[batch.labels.astype(np.intp)]])

        return Prepared(shape, load_with_weights if self.definition.top[2:] else load, parts)

    def uses_loader(self) -> bool:
        return self.options.balance_class or super().uses_loader()

    def shuffling(self) -> object:
        return self if self.options.balance_class else super().shuffling()

    def some_values(self, top: int) -> Sequence[float]:
        return super().some_values(top) if top < 2 else ()

    def shapes_without_data(self) -> Sequence[Shape | None]:
        return [*super().shapes_without_data(), (self.batch_size,)]


class MultiLabelImageData(ImageData, kind="MultiLabelImageData", fork=WINDOWS):
    """ImageData for a list with K numbers after each file name.

    With `face_transform` the first ten are x and y of the eyes, the nose and the mouth's corners.
    The face is cut out with random changes, and the first `face_point_num` points move with it.
    They then count from the centre.

    Bottoms: none.
    Tops: images (batch_size, 3 or 1, H, W); labels (batch_size - 2 label_cut_start, K).
    Surprises: `label_cut_end` and `balance_class` are not read. The changes follow the run's seed,
        where the fork takes the clock.
    """

    size_tag = "multi_label_image_data_layer.cpp:190"
    fork_transforms = ("crop_h", "crop_w", "center_crop")
    reads_in_turn = False

    def configure(self) -> None:
        super().configure()
        options, cut = self.options, self.options.label_cut_start
        if 2 * cut >= self.batch_size or (cut and options.face_transform):
            raise DefinitionError(
                "label_cut_start must be below half of batch_size, and 0 with face_transform."
            )
        if options.face_transform:
            positive(options, "new_height")
            ranges = (options.max_shear_ratio, options.max_aspect_ratio, options.max_rotate_angle)
            scales = 0 < options.min_random_scale <= options.max_random_scale < np.inf
            if not (scales and all(0 <= x < np.inf for x in ranges) and ranges[1] < 1):
                raise DefinitionError(
                    "it needs 0 < min_random_scale <= max_random_scale, a max_aspect_ratio from 0 "
                    "to below 1, and a max_shear_ratio and a max_rotate_angle of 0 or more."
                )
        if options.balance_class or options.label_cut_end != cut:
            self.warn(f"balance_class and label_cut_end are ignored here, as in {WINDOWS}.")

    def _read_list(self) -> list[Listed]:
        listed, self._rows = face_lists.read_rows(self.options.source)
        count, needed = self._rows.shape[1], max(2 * self.options.face_point_num, _POINT_VALUES)
        if self.options.face_transform and count < needed:
            raise DataError(
                f"face_transform needs {needed} labels, but {self.options.source} has {count}."
            )
        glog.caffe("multi_label_image_data_layer.cpp:133", f"num of classifiers: {count}")
        return listed

    @property
    def open_list(self) -> Callable[..., ImageList]:
        return functools.partial(face_lists.RowList, self._rows, lambda: self.loader)

    def prepare(self, transform: Transform) -> Prepared:
        prepared, cut = super().prepare(transform), self.options.label_cut_start

        def load() -> Batch:
            batch = prepared.load()
            return batch._replace(labels=batch.labels[cut : self.batch_size - cut])

        return prepared._replace(load=load)

    def label_shape(self) -> Shape:
        return (self.batch_size - 2 * self.options.label_cut_start, self._rows.shape[1])

    def uses_loader(self) -> bool:
        return bool(self.options.face_transform)

    def some_values(self, top: int) -> Sequence[float]:
        return ()

    def shapes_without_data(self) -> Sequence[Shape | None]:
        return [super().shapes_without_data()[0], None]
