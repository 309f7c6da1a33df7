"""Settle the shape of a net's input and its preprocessing, from the net and the user's options."""

from __future__ import annotations

import math
import os
import shlex
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from pycaffe_lite import glog
from pycaffe_lite.data import random_resize
from pycaffe_lite.data.transform import crop_of
from pycaffe_lite.errors import DataError, DefinitionError, one_line
from pycaffe_lite.export import fork_options
from pycaffe_lite.export.preprocessing import Mean, fitted_mean, transform_of
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.named_arrays import read_mean
from pycaffe_lite.formats.place import LocatedLayer, describe_layer
from pycaffe_lite.workflows.prediction import training_data
from pycaffe_lite.workflows.prediction.preparation import Preparation


class InputOptions(TypedDict, total=False):
    mean: Mean
    scale: float | None
    rgb: bool | None
    resize: int | Sequence[int] | None
    input_shape: Sequence[int] | None


class ModelInput:
    """`twins` are the data layers that give the net's input, that of the TEST phase first."""

    def __init__(self, twins: Sequence[LocatedLayer], options: InputOptions) -> None:
        twins = list(filter(training_data.takes_images, twins))
        self._options, self.layer = options, twins[0] if twins else None
        self._stored = training_data.survey(twins) if twins else training_data.Stored()
        own_mean, own_scale = transform_of(self.layer) if self.layer else (None, 1)
        self._mean = own_mean if options.get("mean") is None else options["mean"]
        self._scale = own_scale if (scale := options.get("scale")) is None else scale
        if not 0 < abs(self._scale) < math.inf:
            raise DefinitionError(f"a scale of {self._scale:g} would wipe out the input.")
        file = self._mean if isinstance(self._mean, str | os.PathLike) else None
        self._mean_file = None if file is None else os.fspath(file)
        self._mean_values = self._read_mean()

    def _read_mean(self) -> Floats | None:
        try:
            mean = read_mean(self._mean_file) if self._mean_file is not None else self._mean
        except DataError as error:
            if self.layer is None or self._options.get("mean") is not None:
                raise
            raise DataError(
                f"{describe_layer(self.layer)}: {error} Name the mean with --mean FILE, or give "
                "its value for each channel, as in --mean 104,117,123."
            ) from error
        if mean is not None and not np.isfinite(np.asarray(mean, np.float32)).all():
            raise DataError("the mean holds values that are not finite.")
        return None if mean is None else np.asarray(mean, np.float32)

    @property
    def _mean_image(self) -> Shape:
        shape = () if self._mean_values is None else self._mean_values.shape[-3:]
        return shape if len(shape) == 3 and shape[1:] != (1, 1) else ()

    @property
    def _size(self) -> tuple[int, int] | int | None:
        """Of the images before the crop."""
        if sizes := np.ravel(self._options.get("resize") or ()).tolist():
            if len(sizes) > 2 or not 0 < min(sizes) <= max(sizes) <= 2**14:
                raise DefinitionError("resize takes a shorter side, or a height and a width.")
            return sizes[0] if len(sizes) == 1 else (sizes[0], sizes[1])
        if self.layer and (side := random_resize.fixed_side(self.layer.message.transform_param)):
            return side
        mean = self._mean_image
        return self._stored.size or ((mean[1], mean[2]) if mean else None)

    @property
    def _crop(self) -> Shape:
        size = crop_of(self.layer.message.transform_param) if self.layer else ()
        return size if all(size) else ()

    def stated_shape(self) -> tuple[int, Shape]:
        """The channels that the data layer gives, and the height and width: 0 or () if unknown."""
        area = self._crop or max(self._stored.sizes, default=self._mean_image[1:])
        return self._stored.channels or sum(self._mean_image[:1]), area

    def preparation(self, blob: str, shape: Shape, may_crop: bool) -> Preparation:
        """For an input whose samples have this shape."""
        options, layer, size = self._options, self.layer, self._size
        if len(shape) != 3:
            raise DefinitionError(
                f'the input "{one_line(blob)}" takes samples of the shape {shape}, and an image '
                "has channels, height and width."
            )
        crop = self._crop
        exact, by_user = (shape[1], shape[2]), _has(options, "resize")
        varies = len(self._stored.sizes) > 1 and not (by_user or _has(options, "input_shape"))
        if not may_crop:
            size = exact
        elif layer and not (crop or by_user):
            size = None if varies else exact
        elif not (size or varies):
            size = exact
            if layer:
                glog.warn(
                    f"{describe_layer(layer)}: its records are not here, so their size before the "
                    f"crop is not known. Images are resized to {exact[0]} x {exact[1]}. If the "
                    "records were larger, say so, as in --resize 256,256."
                )
        elif isinstance(size, tuple) and (size[0] < exact[0] or size[1] < exact[1]):
            if by_user:
                raise DefinitionError(f"resize gives {size}, but the net takes {exact}.")
            size = exact
        given = [f"--{name}" for name in ("mean", "scale", "resize") if _has(options, name)]
        given += ["--rgb" if options.get("rgb") else "--bgr"] * _has(options, "rgb")
        return Preparation(
            shape=shape,
            size=size,
            any_size=varies and not (crop or size),
            rgb=shape[0] == 3
            and bool(options["rgb"] if _has(options, "rgb") else self._stored.rgb),
            mean=None if self._mean is None else fitted_mean(self._mean, shape, blob),
            mean_file=self._mean_file,
            scale=self._scale,
            origin=", ".join([describe_layer(layer), *given] if layer else given),
        )

    def warn_of_unknowns(self) -> None:
        """For image files, which have not been through what made the training records."""
        if self.layer is None:
            return
        if self._stored.rgb is None and not _has(self._options, "rgb"):
            glog.warn(
                f"{describe_layer(self.layer)}: convert_imageset did not write its records, so "
                "what was done to their images is not known. Plain pixels in Caffe's order, BGR, "
                "are taken. Confirm that with --bgr, or give --rgb, as for CIFAR."
            )
        transform = self.layer.message.transform_param
        if (used := random_resize.fields_in_use(transform)) and not _has(self._options, "resize"):
            glog.warn(
                f"{describe_layer(self.layer)}: {used[0]} is followed only where it fixes the "
                "shorter side, and always with linear interpolation. See --resize."
            )
        if transform.HasField("noise_param") or any(
            x.resize_mode != x.WARP for x in transform.resize_param
        ):
            glog.warn(
                f"{describe_layer(self.layer)}: the preprocessing leaves out noise_param, and "
                "every resize_mode but WARP."
            )
        for fault in fork_options.faults_of(self.layer)[:1]:
            glog.warn(f"The preprocessing leaves out what a fork's option does: {fault}")

    def require_preprocessing(self, model: str, stored: LocatedLayer | None) -> None:
        """For a net without a data layer. `stored` is the one that the weights were saved with."""
        if not any(_has(self._options, name) for name in ("mean", "scale", "rgb")):
            hint = f" The weights were saved with: {_flags_of(stored)}" if stored else ""
            raise DefinitionError(
                f"{model} does not say how an image becomes its input, and a wrong guess would "
                "give wrong answers without a sign. Give the training net as --model. Or give what "
                "its data layer did: --mean (values or a file), --scale, and --rgb unless the "
                f"order was BGR. For plain pixels from 0 to 255, give --mean 0.{hint}"
            )
        if stored and self._differs_from(stored):
            glog.warn(f"The weights were saved with other preprocessing: {_flags_of(stored)}")

    def _differs_from(self, layer: LocatedLayer) -> bool:
        mean, scale = transform_of(layer)
        own = np.zeros(1) if self._mean_values is None else self._mean_values
        if not math.isclose(scale, self._scale, rel_tol=0.01):
            return True
        if isinstance(mean, str | os.PathLike):  # That file is seldom at hand.
            return not own.any()
        return abs(float(own.mean() - np.mean(mean or 0))) > 2


def _has(options: InputOptions, name: str) -> bool:
    return options.get(name) is not None


def _flags_of(layer: LocatedLayer) -> str:
    options = layer.message.transform_param
    mean = options.mean_file or ",".join(f"{value:g}" for value in options.mean_value) or "0"
    scale = f" --scale {options.scale:.8g}" * (options.scale != 1)
    return f"--mean {shlex.quote(one_line(mean))}{scale}"
