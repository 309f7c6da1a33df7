"""SSD's layer that marks detections as right or wrong. `net/precision.py` sums up its rows."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import torch
from numpy.random import Generator

from pycaffe_lite.core.carried_state import Attributes
from pycaffe_lite.core.checks import four_axes, positive
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.data.detection import boxes, lists
from pycaffe_lite.data.detection.boxes import CLASS, CORNERS, DIFFICULT, IMAGE
from pycaffe_lite.data.detection.resizing import Resize, in_pixels
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.fork_table import SSD
from pycaffe_lite.formats.run_state import Stateful
from pycaffe_lite.layer_types.forks import ssd_boxes

_SCORE = 2  # A row of detections has it where one of labels has the instance.


class DetectionEvaluate(Layer, kind="DetectionEvaluate", fork=SSD):
    """true = a detection is the best one that overlaps an object by `overlap_threshold`

    Bottoms: detections (1, 1, D, 7), from DetectionOutput; labels (1, 1, B, 8), from AnnotatedData.
    Tops: (1, 1, num_classes - 1 + D, 5). For each class but the background, a row of -1, the class,
        its count of objects, -1, -1. Then rows of image, class, score, true and false.
    Surprises: Without `evaluate_difficult_gt`, a hit on a difficult object is neither true nor
        false. With `name_size_file`, overlaps are in pixels, with 1 added to each side. It takes
        that file's next line only for an image that has a detection.
    """

    bottom_count = (2, 2)
    label_bottoms = (0, 1)
    needs_labels = True
    pairs_records = False

    def configure(self) -> None:
        self._options = options = self.definition.detection_evaluate_param
        self._classes = positive(options, "num_classes")
        if not options.overlap_threshold > 0:
            raise DefinitionError("overlap_threshold must be above 0.")
        self._resize = Resize(options.resize_param) if options.HasField("resize_param") else None
        self._line = 0

    def opens_files(self) -> bool:
        return self.definition.detection_evaluate_param.HasField("name_size_file")

    def setup(self, shapes: Shapes) -> None:
        self._sizes = lists.read_sizes(self._options.name_size_file) if self.opens_files() else []
        if self.opens_files() and not self._sizes:
            self.warn("its name_size_file is empty, so overlaps are not measured in pixels.")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        ssd_boxes.check_rows(shapes[0], 7, "detections")
        ssd_boxes.check_rows(shapes[1], 8, "labels")
        counted = self._classes - (self._options.background_label_id < self._classes)
        return [(1, 1, counted + four_axes(shapes[0])[2], 5)]

    def hidden_parts(self) -> Mapping[str, Stateful]:
        return {"attributes": Attributes(self, ["_line"], self.context.device)}

    def sample_values(self, shape: Shape, bottoms: Shapes, random: Generator) -> Floats:
        return ssd_boxes.sample_labels(
            shape[2], 1, int(not self._options.background_label_id), random
        )

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        self.store_resized(top, self.compute([blob.data for blob in bottom], []))

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        pass

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        background = self._options.background_label_id
        objects = ssd_boxes.objects_in(inputs[1], background, None)
        found = ssd_boxes.on_host(inputs[0]).reshape(-1, 7)
        found = found[found[:, IMAGE] != -1]
        if (found[:, CLASS] == background).any():
            raise DataError(
                f"it got a detection of class {background}, which is its background_label_id."
            )
        if (objects[:, CLASS] >= self._classes).any():
            self.warn(f"objects of class {self._classes} and above are left out. See num_classes.")
        rows = [self._counts(objects)]
        for image in (images := np.unique(found[:, IMAGE])):
            own = found[(found[:, IMAGE] == image) & (found[:, CLASS] != -1)]
            rows.append(self._marked(own, objects[objects[:, IMAGE] == image]))
            self._line = (self._line + 1) % max(len(self._sizes), 1)
        if self._sizes and not np.isin(objects[:, IMAGE], images).all():
            self.warn(
                "an image has no detection, so later ones get the sizes of others from "
                "name_size_file, as in the fork. Use a batch_size of 1 to avoid that."
            )
        return [torch.from_numpy(np.concatenate(rows)[None, None]).to(inputs[0])]

    def _counts(self, objects: Floats) -> Floats:
        counted = self._options.evaluate_difficult_gt | (objects[:, DIFFICULT] == 0)
        labels = objects[counted & (objects[:, CLASS] < self._classes), CLASS].astype(np.intp)
        rows = np.full((self._classes, 5), -1, np.float32)
        rows[:, 1], rows[:, 2] = range(self._classes), np.bincount(labels, minlength=self._classes)
        return rows.compress(rows[:, 1] != self._options.background_label_id, 0)

    def _marked(self, found: Floats, objects: Floats) -> Floats:
        """For one image."""
        ranks = np.where(np.isin(found[:, CLASS], objects[:, CLASS]), -found[:, _SCORE], 0)
        found = found[np.lexsort([ranks, found[:, CLASS]])]
        rows = np.zeros((len(found), 5), np.float32)
        rows[:, :3], rows[:, 4] = found[:, :3], 1
        if len(objects):
            overlaps = self._overlaps(found[:, CORNERS], objects[:, CORNERS])
            overlaps[(found[:, CLASS, None] != objects[:, CLASS]) | np.isnan(overlaps)] = -1
            hits = np.flatnonzero(overlaps.max(1) >= self._options.overlap_threshold)
            targets = overlaps[hits].argmax(1)
            rows[hits[np.unique(targets, return_index=True)[1]], 3:] = 1, 0
            if not self._options.evaluate_difficult_gt:
                rows[hits[objects[targets, DIFFICULT] != 0], 3:] = 0
        return rows

    @np.errstate(all="ignore")  # An untrained net gives boxes of any size.
    def _overlaps(self, found: Floats, objects: Floats) -> Floats:
        if not self._sizes:
            return boxes.overlap(found[:, None], objects)
        _, height, width = self._sizes[self._line % len(self._sizes)]
        found, objects = (in_pixels(x, height, width, self._resize) for x in (found, objects))
        across, down = boxes.shared_sides(found[:, None], objects)
        # Boxes that lie apart meet in (0, 0, 0, 0) for the fork, which is one pixel.
        shared = np.where((across < 0) | (down < 0), 1, (across + 1) * (down + 1))
        border = 0 if self._resize and self._resize.has_unit else 1
        union = boxes.area(found, border)[:, None] + boxes.area(objects, border) - shared
        overlaps: Floats = shared / union
        return overlaps
