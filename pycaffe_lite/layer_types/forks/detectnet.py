"""The layer that prepares the data of DIGITS' DetectNet."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike

from pycaffe_lite.core.blob import to_array
from pycaffe_lite.core.checks import image_shape, positive
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.data import images
from pycaffe_lite.data.detectnet import CLASS_COLUMN, ROW, Augmentation, Grids, Size, rows_of
from pycaffe_lite.data.transform import read_mean, refuse_forks_fields
from pycaffe_lite.errors import DataError, DefinitionError, at
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.fork_table import NVCAFFE
from pycaffe_lite.formats.run_state import Stateful
from pycaffe_lite.rng import RandomStream


class DetectNetTransformation(Layer, kind="DetectNetTransformation", fork=NVCAFFE):
    """images = each image augmented, less the mean; grids = its boxes, as DetectNet's targets.

    TRAIN changes hue and saturation, flips, scales, turns and crops. TEST only resizes.

    Bottoms: images (N, 3, H, W) in BGR, and labels (N, 1, rows, 16). Row 0 holds the number of
        boxes and 16. Each later row has x, y, width and height, and in column 5 the class.
    Tops: images (N, 3, image_size_y, image_size_x), and grids (N, 8 + classes, image_size_y /
        stride, image_size_x / stride).
    Surprises: Of `transform_param` it reads only the mean. It follows the fork's CPU code, whose
        pixels differ from those of its GPU code.
    """

    bottom_count = top_count = (2, 2)
    label_bottoms = (0, 1)
    needs_labels = True

    def configure(self) -> None:
        self._random = RandomStream(self.context.random.draw())
        truth = self.definition.detectnet_groundtruth_param
        self._changes = changes = self.definition.detectnet_augmentation_param
        for name in ("stride", "image_size_x", "image_size_y"):
            positive(truth, name)
        for options in (truth, changes):
            for field, value in options.ListFields():
                if isinstance(value, float) and not math.isfinite(value):
                    raise DefinitionError(f"{field.name} must be finite.")
        if min(changes.scale_min, changes.scale_max, truth.scale_cvg) <= 0:
            raise DefinitionError("scale_min, scale_max and scale_cvg must be above 0.")
        self._grids = Grids(truth)
        transform = self.definition.transform_param
        refuse_forks_fields(transform)
        if len(transform.mean_value) not in (0, 1, 3):
            raise DefinitionError("it takes one mean_value, or three.")
        for field, _ in transform.ListFields():
            if field.name not in ("mean_file", "mean_value"):
                self.warn(f"{field.name} in transform_param is ignored, as in NVCaffe.")
        self._means: dict[Size, Floats] = {}

    def top_shapes(self, shapes: Shapes) -> Shapes:
        count, channels, *_ = image_shape(shapes[0])
        if channels != 3 or shapes[1][:1] != (count,) or math.prod(shapes[1][1:]) < ROW:
            raise DefinitionError(
                f"it needs colour images and, for each, rows of {ROW} values, "
                f"but its bottoms have the shapes {shapes[0]} and {shapes[1]}."
            )
        return [(count, 3, *self._grids.size[::-1]), (count, *self._grids.shape)]

    def hidden_parts(self) -> Mapping[str, Stateful]:
        return {"augmentation": self._random}

    def sample_values(self, shape: Shape, bottoms: Shapes, random: Generator) -> ArrayLike:
        values = np.zeros((shape[0], max(math.prod(shape[1:]), 2 * ROW)))
        values[:, :2] = math.prod(shape[1:]) >= 2 * ROW, ROW
        values[:, ROW : ROW + 4] = random.uniform(0.2, 0.5, (shape[0], 4)) * min(bottoms[0][2:])
        values[:, ROW + CLASS_COLUMN] = 1
        return values[:, : math.prod(shape[1:])].reshape(shape)

    def _mean(self, size: Size) -> Floats:
        """On the scale from 0 to 1. A mean image is brought to the size of the images."""
        transform = self.definition.transform_param
        if size not in self._means:
            mean = np.array(transform.mean_value or [0], np.float32)
            if transform.HasField("mean_file"):
                if len(mean := read_mean(transform)) != 3:
                    raise DataError(f"the mean in {transform.mean_file} needs 3 channels.")
                cv2 = images.opencv()
                mean = cv2.resize(mean.transpose(1, 2, 0), size, interpolation=cv2.INTER_CUBIC)
            self._means = {size: mean / np.float32(255)}
        return self._means[size]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        old, new = (inputs[0].shape[3], inputs[0].shape[2]), self._grids.size
        pictures, grids = [], []
        for index, (image, label) in enumerate(zip(*map(to_array, inputs), strict=True)):
            with at(f"the label of image {index} of the batch"):
                rows = rows_of(label)
            steps = Augmentation(old, new)
            if self.training:
                steps = Augmentation.drawn(self._changes, old, new, self._random)
            pixels = np.ascontiguousarray(image.transpose(1, 2, 0)) / np.float32(255)
            pictures.append(steps.image(pixels, self._mean(old), new).transpose(2, 0, 1))
            grids.append(self._grids.of(steps.boxes(rows)))
        arrays = np.stack(pictures) * np.float32(255), np.stack(grids)
        return [torch.from_numpy(array).to(inputs[0].device) for array in arrays]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        """No gradient passes."""
