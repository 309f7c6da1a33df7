"""The layers that pool regions of a map: Fast R-CNN's ROIPooling and R-FCN's PSROIPooling."""

from __future__ import annotations

import math

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike
from torch import Tensor

from pycaffe_lite import glog
from pycaffe_lite.core.checks import check_indices, image_shape, positive
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.fork_table import FASTER_RCNN, RFCN
from pycaffe_lite.kernels import pieces, region_maxima, repeatable, tracing


class _RegionPooling(Layer):
    bottom_count = (2, 2)
    discontinuous = True
    coded_bottom = 1
    scale: float

    def setup(self, shapes: Shapes) -> None:
        glog.caffe("roi_pooling_layer.cpp:105", f"Spatial scale: {glog.number(self.scale)}")

    def region_count(self, shapes: Shapes) -> int:
        self.row = 2 * len(shapes[0]) - 3  # the image's number, and two corners
        if not shapes[1] or math.prod(shapes[1][1:]) != self.row:
            raise DefinitionError(
                f"each region needs {self.row} values, but the shape is {shapes[1]}."
            )
        return shapes[1][0]

    def checked_regions(self, bottom: Blobs) -> Tensor:
        regions = bottom[1].data.reshape(-1, self.row)
        check_indices(regions[:, 0], bottom[0].shape[0], "image number")
        return regions

    def sample_values(self, shape: Shape, bottoms: Shapes, random: Generator) -> ArrayLike:
        sizes = (*bottoms[0][2:-2], *bottoms[0][:-3:-1])
        count = -(-math.prod(shape) // (1 + 2 * len(sizes)))
        corners = np.sort(random.random((count, 2, len(sizes))), 1) * sizes / self.scale
        images = random.integers(bottoms[0][0], size=count)
        return np.resize(np.column_stack([images, corners.reshape(count, -1)]), shape)


def _rounded(x: Tensor) -> Tensor:
    """Halves go away from zero."""
    size = x.abs()  # Not by `trunc`, which torch.onnx.export lacks.
    return x.sign() * (size.floor() + (size - size.floor() >= 0.5))


def _steps(length: Tensor, count: int) -> Tensor:
    """From 0 to each length in `count` steps."""
    # By a tensor: a GPU would multiply by the inverse of a number, and round otherwise.
    return torch.arange(count + 1, device=length.device) * (length / torch.full_like(length, count))


class ROIPooling(_RegionPooling, kind="ROIPooling", fork=FASTER_RCNN):
    """y = the maximum of each bin, where each region is cut into a grid of bins.

    Bottoms: x (N, C, H, W); regions (R, 5), each as image, left, top, right and bottom. In Intel
        Caffe x may be (N, C, D, H, W). Each corner then starts with its depth.
    Tops: y (R, C, pooled_h, pooled_w), or with the sizes in `pooled_size`.
    Surprises: Corners are rounded after `spatial_scale`, halves away from 0, and both are inside
        the region. Bins may overlap. An empty one gives 0. The first maximum of a bin gets its
        gradient, and the regions get none.
    """

    def configure(self) -> None:
        options = self.definition.roi_pooling_param
        self.scale = options.spatial_scale
        self._sizes = tuple(options.pooled_size)
        self._sizes = self._sizes or (positive(options, "pooled_h"), positive(options, "pooled_w"))

    def top_shapes(self, shapes: Shapes) -> Shapes:
        axes = 3 if len(shapes[0]) == 5 else len(image_shape(shapes[0])) - 2
        self.grid = self._sizes * axes if len(self._sizes) == 1 else self._sizes
        if len(self.grid) != axes or not all(self.grid):
            raise DefinitionError(
                f"a bottom of shape {shapes[0]} needs 1 or {axes} values of pooled_size, above 0."
            )
        return [(self.region_count(shapes), shapes[0][1], *self.grid)]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].data
        bins = self._bins(self.checked_regions(bottom), x)
        y, places = region_maxima.first_maxima(region_maxima.pixel_rows(x), x.shape[2:], *bins)
        top[0].data, self.kept = self._as_top(y), [places]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = inputs[0]
        bins = self._bins(inputs[1].detach().reshape(-1, self.row), x)
        if tracing.by_jit() or torch.compiler.is_compiling():
            return [self._as_top(region_maxima.traceable_maxima(x, *bins))]
        pixels = region_maxima.pixel_rows(x)
        places = region_maxima.first_maxima(pixels.detach(), x.shape[2:], *bins)[1]
        return [self._as_top(pixels[places, torch.arange(x.shape[1], device=x.device)])]

    def _as_top(self, rows: Tensor) -> Tensor:
        return rows.view(-1, *self.grid, rows.shape[1]).movedim(-1, 1)

    def _bins(self, regions: Tensor, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each bin: its image, and where it starts and ends along each axis."""
        corners, axes = _rounded(regions[:, 1:].float() * self.scale), len(self.grid)
        columns = (0, 2, 1) if axes == 3 else (1, 0)
        bounds, whole = [], (-1, *self.grid)
        for axis, (column, count) in enumerate(zip(columns, self.grid, strict=True)):
            first, last = corners[:, column, None], corners[:, column + axes, None]
            edges = _steps((last - first + 1).clamp(min=1), count)
            both = first[..., None] + torch.stack([edges[:, :-1].floor(), edges[:, 1:].ceil()], 2)
            both = both.nan_to_num().clamp(0, x.shape[2 + axis]).long()
            alone = [count if other == axis else 1 for other in range(axes)]
            bounds.append(both.view(-1, *alone, 2).expand(*whole, 2).reshape(-1, 2))
        images = regions[:, :1].long().expand(-1, math.prod(self.grid)).flatten()
        starts, ends = torch.stack(bounds, 1).unbind(2)
        return images, starts, ends

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            num, channels, *sizes = bottom[0].shape
            pixels = top[0].diff.new_zeros(1 + num * math.prod(sizes), channels)
            diff = top[0].diff.movedim(1, -1)
            for places, dy in pieces.rows_of(self.kept[0].view(diff.shape), diff):
                repeatable.add_at(pixels, 0, places.flatten(0, -2).long(), dy.flatten(0, -2))
            bottom[0].diff = pixels[1:].view(num, *sizes, channels).movedim(-1, 1)


class PSROIPooling(_RegionPooling, kind="PSROIPooling", fork=RFCN):
    """y[r, c, i, j] = the mean of channel (c g + i) g + j within bin (i, j) of region r.

    g is `group_size`.

    Bottoms: x (N, output_dim g g, H, W); regions (R, 5), each as image, left, top, right and
        bottom.
    Tops: y (R, output_dim, g, g).
    Surprises: Unlike ROIPooling, it rounds the corners before `spatial_scale`. A side is at least
        0.1. An empty bin gives 0. The regions get no gradient.
    """

    def configure(self) -> None:
        options = self.definition.psroi_pooling_param
        self.outputs, self.group = positive(options, "output_dim"), positive(options, "group_size")
        self.scale = options.spatial_scale
        if not options.HasField("spatial_scale"):
            raise DefinitionError("spatial_scale is not set.")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        if image_shape(shapes[0])[1] != (needed := self.outputs * self.group**2):
            raise DefinitionError(
                f"output_dim and group_size need {needed} channels, but the shape is {shapes[0]}."
            )
        return [(self.region_count(shapes), self.outputs, self.group, self.group)]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        self.checked_regions(bottom)
        super().forward(bottom, top)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        """Two matrix products for each row of bins, so that the gradient needs no scattering."""
        x, regions, group = inputs[0], inputs[1].detach().reshape(-1, 5), self.group
        down, across = (self._shares(regions, x, axis) for axis in (1, 0))
        own = regions[:, :1].long() == torch.arange(x.shape[0], device=x.device)
        down = (own[:, None, :, None] * down[:, :, None]).flatten(2)  # over all images' rows
        maps = x.unflatten(1, (self.outputs, group, group)).permute(2, 0, 4, 3, 1, 5)
        rows = [
            (shares @ part.flatten(2).flatten(0, 1)).unflatten(1, part.shape[2:])
            @ across[..., None]
            for shares, part in zip(down.unbind(1), maps.unbind(), strict=True)
        ]
        return [torch.cat(rows, 3).permute(0, 2, 3, 1)]

    def _shares(self, regions: Tensor, x: Tensor, column: int) -> Tensor:
        """By region, bin and pixel along one axis: the weight of the pixel in the bin's mean."""
        first, last = _rounded(regions[:, 1 + column :: 2, None].float()).unbind(1)
        first, last = first * self.scale, (last + 1) * self.scale
        edges = (_steps((last - first).clamp(min=0.1), self.group) + first)[..., None]
        pixels = torch.arange(x.shape[3 - column], device=x.device)
        inside = (pixels >= edges[:, :-1].floor()) & (pixels < edges[:, 1:].ceil())
        return inside.to(x.dtype) / inside.sum(2, keepdim=True).clamp(min=1)
