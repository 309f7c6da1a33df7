"""Layers for finding faces and their points: MTCNN's loss, and Hotspot."""

from __future__ import annotations

import math

import torch

from pycaffe_lite.core.checks import channels, image_shape, positive
from pycaffe_lite.core.labels import ignore_label
from pycaffe_lite.core.layer import Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.fork_table import WINDOWS
from pycaffe_lite.layer_types.losses.value_losses import EuclideanLoss

LEAST_HEAT = 1e-4


class MTCNNEuclideanLoss(EuclideanLoss, kind="MTCNNEuclideanLoss", fork=WINDOWS):
    """EuclideanLoss, but with `ignore_label`: loss = sum(running sum of |a - b|^2) / 2V

    Both sums go over the V samples whose label is not ignored.

    Bottoms: a (N, C); b (N, C); labels (N), if and only if `ignore_label` is written.
    Tops: loss ().
    Surprises: The running sum is a fault of the fork's CPU code. It leaves the gradient alone,
        which is (a - b) / N for those samples. If all are ignored, the loss is NaN.
    """

    bottom_count = (2, 3)
    label_bottoms = (2,)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        self._ignored = ignore_label(self.definition.loss_param)
        if (self._ignored is None) != (len(shapes) == 2):
            raise DefinitionError("it needs both ignore_label and labels as bottom 3, or neither.")
        if shapes[2:]:
            if math.prod(shapes[0][2:]) != 1 or math.prod(shapes[2]) != shapes[0][0]:
                raise DefinitionError(
                    f"it needs one row of values and one label for each sample, not {list(shapes)}."
                )
            self.warn(
                "it follows the fork's CPU code. The GPU code reports a lower loss, without the "
                "running sum, and does not divide the gradient by the batch size."
            )
        return super().top_shapes(shapes)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        if self._ignored is None:
            return super().compute(inputs, params)
        counts = inputs[2].flatten() != self._ignored
        error = (inputs[0].flatten(1) - inputs[1].flatten(1)).where(counts[:, None], 0)
        repeats = counts.flip(0).cumsum(0).flip(0)
        return [(error.square().sum(1) * repeats).sum() / (2 * counts.sum()), error]


class Hotspot(Layer, kind="Hotspot", fork=WINDOWS):
    """y = a map for each point, with the density of a Gaussian of `gaussian_std` around it.

    Points are in pixels of `data_width` x `data_height`, and with `mean_removed` from its centre.

    Bottoms: points (N, 2 P), each x and y; optionally a blob (., ., H, W) that only gives the size,
        if `output_height` and `output_width` do not.
    Tops: y (N, P, H, W).
    Surprises: Values up to 1e-4 become 0.
    """

    bottom_count = (1, 2)
    reads_bottom = True

    def top_shapes(self, shapes: Shapes) -> Shapes:
        options = self.definition.hotspot_param
        self.size = (options.output_height, options.output_width)
        if not (all(self.size) or shapes[1:]):
            raise DefinitionError("it needs output_height and output_width, or a second bottom.")
        if not all(self.size):
            self.size = (image_shape(shapes[1])[2], shapes[1][3])
        if channels(shapes[0]) % 2 or math.prod(shapes[0][2:]) != 1:
            raise DefinitionError(f"it needs x and y for each point, but has {shapes[0]}.")
        if not options.gaussian_std > 0:
            raise DefinitionError(f"gaussian_std must be above 0, not {options.gaussian_std:g}.")
        self.extent = (positive(options, "data_height"), positive(options, "data_width"))
        self.origin, self.sharpness = options.mean_removed / 2, 0.5 / options.gaussian_std**2
        return [(shapes[0][0], shapes[0][1] // 2, *self.size)]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        points = inputs[0].flatten(1).unflatten(1, (-1, 2))
        down, across = (
            torch.arange(size, device=points.device)
            - (points[..., i, None] / extent + self.origin) * size
            for i, size, extent in zip((1, 0), self.size, self.extent, strict=True)
        )
        squares = down[..., None].square() + across[..., None, :].square()
        heat = (squares * -self.sharpness).exp() * (self.sharpness / math.pi)
        return [heat.where(heat > LEAST_HEAT, 0)]
