"""The layers of Fast and Faster R-CNN: ROIPooling and SmoothL1Loss."""

from __future__ import annotations

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.layer_types.base import (
    Blobs,
    Flags,
    Layer,
    Shapes,
    Tensors,
    check_indices,
    image_shape,
    positive,
)
from pycaffe_lite.layer_types.blob import to_array
from pycaffe_lite.layer_types.losses import PairLoss


class ROIPooling(Layer, kind="ROIPooling"):
    """MAX pools each region (image, left, top, right, bottom) into a grid. Empty bins give 0."""

    bottom_count = (2, 2)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        options = self.definition.roi_pooling_param
        self._grid = (positive(options, "pooled_h"), positive(options, "pooled_w"))
        if not shapes[1] or math.prod(shapes[1][1:]) != 5:
            raise DefinitionError(f"each region needs 5 values, but the shape is {shapes[1]}.")
        return [(shapes[1][0], image_shape(shapes[0])[1], *self._grid)]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        check_indices(bottom[1].data.reshape(-1, 5)[:, 0], bottom[0].shape[0], "image number")
        super().forward(bottom, top)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        # One row for each pixel, after a row of zeros for the empty bins.
        pixels = torch.constant_pad_nd(inputs[0].permute(0, 2, 3, 1).flatten(0, 2), (0, 0, 1, 0))
        chosen = [pixels.new_zeros(0, pixels.shape[1], dtype=torch.long)]
        for region in to_array(inputs[1].detach()).reshape(-1, 5):
            members = self.context.tensor(self._members(region, *inputs[0].shape[2:]))
            chosen.append(members.gather(1, pixels.detach()[members].max(1).indices))
        where = torch.cat(chosen)
        y = pixels.gather(0, where).view(-1, *self._grid, pixels.shape[1])
        return [y.permute(0, 3, 1, 2), where]

    def _members(self, region: Floats, height: int, width: int) -> NDArray[np.int64]:
        """For each bin, its rows of `pixels`. A small bin repeats some, to fill the array."""
        scaled = region[1:] * np.float32(self.definition.roi_pooling_param.spatial_scale)
        left, top, right, bottom = np.trunc(scaled + np.copysign(0.5, scaled, dtype=np.float64))
        rows, has_rows = _bins(top, bottom, self._grid[0], height)
        columns, has_columns = _bins(left, right, self._grid[1], width)
        members = 1 + (int(region[0]) * height + rows[:, None, :, None]) * width + columns[:, None]
        members *= (has_rows[:, None] & has_columns)[..., None, None]
        return members.reshape(math.prod(self._grid), -1)

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            num, channels, height, width = bottom[0].shape
            dy: Tensor = top[0].diff.permute(0, 2, 3, 1).flatten(0, 2)
            pixels = dy.new_zeros(1 + num * height * width, channels).scatter_add_(
                0, self.kept[0], dy
            )
            bottom[0].diff = pixels[1:].view(num, height, width, channels).permute(0, 3, 1, 2)


def _bins(
    first: float, last: float, count: int, size: int
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The positions in each bin along one axis, and whether it has any."""
    step = np.float32(max(last - first + 1, 1)) / np.float32(count)
    edges = np.arange(count + 1, dtype=np.float32) * step
    starts, ends = (
        np.nan_to_num(first + e).clip(0, size).astype(np.int64)
        for e in (np.floor(edges[:-1]), np.ceil(edges[1:]))
    )
    positions = starts[:, None] + np.arange(max((ends - starts).max(), 1))
    return np.minimum(positions, ends[:, None] - 1), ends > starts


class SmoothL1Loss(PairLoss, kind="SmoothL1Loss"):
    """With d = inside (a - b): the sum of outside ((sigma d)^2 / 2 or |d| - 1 / 2 sigma^2), over N.

    The optional bottoms are `inside` and `outside`. With the first alone, as in Fast R-CNN, the
    gradient is not multiplied by it.
    """

    bottom_count = (2, 4)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        if any(math.prod(shape) != math.prod(shapes[0]) for shape in shapes):
            raise DefinitionError(
                f"its bottoms need one count, but have the shapes {list(shapes)}."
            )
        if not self.definition.smooth_l1_loss_param.sigma:
            raise DefinitionError("sigma must not be 0.")
        return super().top_shapes(shapes)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        a, b, *weights = (x.reshape(inputs[0].shape) for x in inputs)
        sharpness = self.definition.smooth_l1_loss_param.sigma**2
        d = (a - b) * weights[0] if weights else a - b
        near = d.abs() < 1 / sharpness
        terms = torch.where(near, sharpness / 2 * d * d, d.abs() - 0.5 / sharpness)
        slopes = torch.where(near, sharpness * d, d.sign())
        if weights[1:]:
            terms, slopes = terms * weights[1], slopes * weights[0] * weights[1]
        return [terms.sum() / len(a), slopes]
