"""The maximum of each channel within many boxes of a map.

A box is given by its image, and by where it starts and ends along each spatial axis.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor

_VALUES_AT_ONCE = {"cpu": 2**19}  # What is gathered should stay in the cache.


def pixel_rows(x: Tensor) -> Tensor:
    """A row of channels for each pixel, after a row of zeros that stands for an empty box."""
    return torch.constant_pad_nd(x.movedim(1, -1).flatten(0, -2), (0, 0, 1, 0))


def first_maxima(
    pixels: Tensor, sizes: Sequence[int], images: Tensor, starts: Tensor, ends: Tensor
) -> tuple[Tensor, Tensor]:
    """For each box and channel: the maximum, and the first of the `pixel_rows` that has it.

    Boxes of one area are gathered together, and pooled with their channels last.
    """
    sides, channels = (ends - starts).clamp(min=0), pixels.shape[1]
    areas, order = sides.prod(1).sort(stable=True)
    maxima = pixels.new_zeros(len(areas), channels)
    places = torch.zeros_like(maxima, dtype=torch.int32)
    distinct, counts = (each.tolist() for each in areas.unique_consecutive(return_counts=True))
    most = _VALUES_AT_ONCE.get(pixels.device.type, 2**25)
    for area, group in zip(distinct, order.split(counts), strict=True):
        for boxes in group.split(max(most // (area * channels), 1)) if area else ():
            rows = _members(area, sizes, images[boxes], starts[boxes], sides[boxes])
            values = pixels.index_select(0, rows.flatten()).view(-1, 1, area, channels)
            best, index = torch.nn.functional.max_pool2d(
                values.permute(0, 3, 1, 2), (1, area), return_indices=True
            )
            maxima[boxes], places[boxes] = best.flatten(1), rows.int().gather(1, index.flatten(1))
    return maxima, places


def _members(
    area: int, sizes: Sequence[int], images: Tensor, starts: Tensor, sides: Tensor
) -> Tensor:
    """The pixel rows of each box, in row-major order."""
    rest = torch.arange(area, device=images.device)
    rows = 1 + images[:, None] * math.prod(sizes)
    for axis in reversed(range(len(sizes))):
        side = sides[:, axis, None]
        rows = rows + (starts[:, axis, None] + rest % side) * math.prod(sizes[axis + 1 :])
        rest = rest // side
    return rows


def traceable_maxima(x: Tensor, images: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    """The same maxima, in shapes that do not depend on the boxes. It needs far more memory.

    It tabulates the maxima of all blocks whose sides are powers of 2. Two along each axis cover
    a box.
    """
    table, levels, corners = x.movedim(1, -1), list[Tensor](), []
    for axis, size in enumerate(x.shape[2:]):
        table = _block_maxima(table, axis + 1 - x.dim())
        lengths = 2 ** torch.arange(1, int(size).bit_length() + 1, device=x.device)
        levels.insert(0, ((ends - starts)[:, axis, None] >= lengths).sum(1))
        places = starts[:, axis], ends[:, axis] - 2 ** levels[0]
        corners.append([place.clamp(0, size - 1) for place in places])
    blocks = [table[(*levels, images, *corner)] for corner in itertools.product(*corners)]
    return torch.where((ends > starts).all(1, keepdim=True), torch.stack(blocks).amax(0), 0)


def _block_maxima(x: Tensor, axis: int) -> Tensor:
    """Entry k of a new first axis holds the maxima of 2^k values from each place on."""
    levels = [x]
    while 2 ** len(levels) <= x.shape[axis]:
        levels.append(torch.maximum(levels[-1], levels[-1].roll(-(2 ** (len(levels) - 1)), axis)))
    return torch.stack(levels)
