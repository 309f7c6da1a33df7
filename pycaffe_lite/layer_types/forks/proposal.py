"""Faster R-CNN's proposal of regions, as the C++ layer of PVANet."""

from __future__ import annotations

import math

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike
from torch import Tensor

from pycaffe_lite.core.checks import image_shape, positive
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.kernels import suppression


class Proposal(Layer, kind="Proposal", fork="pvanet"):
    """regions = the best anchors, moved by the offsets, that overlap no better one.

    Each place has A anchors, one for each `ratio` and `scale`. The `pre_nms_topn` best compete,
    and at most `post_nms_topn` stay.

    Bottoms: scores (1, 2 A, H, W), of which the second half is read; offsets (1, 4 A, H, W); the
        image's height, width and scale (1, 3), or with a scale for each of the two (1, 4 or more).
    Tops: regions (R, 5), each as 0, left, top, right and bottom; optionally their scores (R).
    Surprises: R depends on the data. A box below `min_size` is not dropped, but scores 0. It has
        no gradient.
    """

    bottom_count = (3, 3)
    top_count = (1, 2)
    coded_bottom = 2
    discontinuous = True
    data_dependent_axis = 0

    def configure(self) -> None:
        self.options = options = self.definition.proposal_param
        for name in ("base_size", "pre_nms_topn", "post_nms_topn"):
            positive(options, name)
        values = [*options.ratio, *options.scale]
        if not (options.ratio and options.scale and all(0 < x < math.inf for x in values)):
            raise DefinitionError("it needs at least one ratio and one scale, all above 0.")
        ratios = np.array(options.ratio, np.float32)
        widths = np.floor(np.sqrt(options.base_size**2 / ratios) + 0.5)
        sizes = np.column_stack([widths, np.floor(widths * ratios + 0.5)])
        self.sizes = (sizes[:, None] * np.array(options.scale, np.float32)[:, None]).reshape(-1, 2)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        self._map, count = image_shape(shapes[0])[2:], len(self.sizes)
        wanted = [(1, each * count, *self._map) for each in (2, 4)]
        if list(shapes[:2]) != wanted or shapes[2][:1] != (1,) or math.prod(shapes[2]) < 3:
            raise DefinitionError(
                f"with {count} anchors it needs the shapes {wanted[0]} and {wanted[1]}, and a row "
                f"of the image's height, width and scale. It has {list(shapes)}."
            )
        self.competing: int = min(self.options.pre_nms_topn, count * math.prod(self._map))
        self.scale_places = [3 if math.prod(shapes[2]) > 3 else 2, 2]  # of width and height
        return [(self.options.post_nms_topn, 5), (self.options.post_nms_topn,)]

    def anchors(self) -> Floats:
        """The centres and the sizes, (2, H W A, 2), each as x and y."""
        places = np.stack(np.meshgrid(*(np.arange(int(n)) for n in self._map[::-1])), -1)[
            :, :, None
        ]
        centres = places * self.options.feat_stride + self.options.base_size / 2
        return np.array(np.broadcast_arrays(centres, self.sizes), np.float32).reshape(2, -1, 2)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        self.store_resized(top, self.compute([blob.data for blob in bottom], []))

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        scores, offsets, image = (x.detach() for x in inputs)
        centres, sizes = torch.from_numpy(self.anchors()).to(offsets)
        shift, growth = offsets[0].permute(1, 2, 0).reshape(-1, 4).chunk(2, 1)
        centres, half, image = shift * sizes + centres, growth.exp() * sizes / 2, image.flatten()
        last = image[:2].flip(0) - 1
        low, high = ((centres + side).minimum(last).relu() for side in (-half, half))
        large = (high - low + 1 >= self.options.min_size * image[self.scale_places]).all(1)
        scores = scores[0, len(self.sizes) :].permute(1, 2, 0).flatten() * large
        scores, order = (x[: self.competing] for x in scores.sort(descending=True, stable=True))
        boxes = torch.cat([low, high], 1)[order]
        kept = self._suppress(boxes)
        return [torch.constant_pad_nd(boxes, (1, 0))[kept], scores[kept]]

    def _suppress(self, boxes: Tensor) -> Tensor:
        x0, y0, x1, y1 = (side.clone() for side in boxes.T)
        areas, limit = (x1 - x0 + 1) * (y1 - y0 + 1), self.options.nms_thresh

        def overlapping(places: Tensor) -> Tensor:
            first = places[..., None]
            width = x1.minimum(x1[first]) - x0.maximum(x0[first])
            height = y1.minimum(y1[first]) - y0.maximum(y0[first])
            shared = (width + 1) * (height + 1) * (width.minimum(height) >= 0)
            return torch.gt(shared / (areas + areas[first] - shared), limit)

        every = torch.ones_like(areas, dtype=torch.bool)[None]
        return suppression.survivors(every, overlapping, self.options.post_nms_topn)[0]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        pass

    def sample_values(self, shape: Shape, bottoms: Shapes, random: Generator) -> ArrayLike:
        return np.resize([*np.multiply(bottoms[0][2:], self.options.feat_stride), 1, 1], shape)
