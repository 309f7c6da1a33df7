"""YOLO's arithmetic on boxes, whose last axis is the centre's x and y, the width and the height."""

from __future__ import annotations

import math

import torch
from torch import Tensor


def by_anchor(x: Tensor, anchors: int) -> Tensor:
    """A map (N, anchors V, H, W) as (N, H, W, anchors, V)."""
    return torch.unflatten(x, 1, (anchors, -1)).permute(0, 3, 4, 1, 2)


def decoded(cells: Tensor, anchors: Tensor) -> Tensor:
    """The boxes that the result of `by_anchor` predicts. Sizes are shares of the image."""
    height, width = cells.shape[1:3]
    rows, columns = (torch.arange(size, device=cells.device) for size in (height, width))
    x = (columns[:, None] + cells[..., 0].sigmoid()) / width
    y = (rows[:, None, None] + cells[..., 1].sigmoid()) / height
    return torch.cat([torch.stack([x, y], -1), cells[..., 2:4].exp() * anchors], -1)


def corners(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2


def at_origin(sizes: Tensor) -> Tensor:
    return torch.constant_pad_nd(sizes, (2, 0))


def _product(pairs: Tensor) -> Tensor:
    return pairs[..., 0] * pairs[..., 1]


def _slant(a: Tensor, b: Tensor) -> Tensor:
    return (b[..., 2] / b[..., 3]).atan() - (a[..., 2] / a[..., 3]).atan()


def _shape_penalty(slant: Tensor, iou: Tensor) -> tuple[Tensor, Tensor]:
    """CIoU's term for the aspect ratio, and its weight."""
    term = 4 / math.pi**2 * slant.square()
    return term, term / (1 - iou + term + 1e-6)


def overlap(a: Tensor, b: Tensor, kind: str = "IOU") -> Tensor:
    """Intersection over union, less the penalty of "GIOU", "DIOU" or "CIOU". They broadcast."""
    (low, high), (other_low, other_high) = corners(a), corners(b)
    width, height = (
        (high[..., i].minimum(other_high[..., i]) - low[..., i].maximum(other_low[..., i])).relu()
        for i in (0, 1)
    )
    shared = width * height
    union = _product(a[..., 2:]) + _product(b[..., 2:]) - shared
    iou = shared / union
    if kind == "IOU":
        return iou
    hull = high.maximum(other_high) - low.minimum(other_low)
    if kind == "GIOU":
        return iou - (_product(hull) - union) / _product(hull)
    distance = (a[..., :2] - b[..., :2]).square().sum(-1) / hull.square().sum(-1)
    if kind == "DIOU":
        return iou - distance.pow(0.6)
    term, weight = _shape_penalty(_slant(a, b), iou)
    return iou - distance - weight * term


def ascent(boxes: Tensor, truths: Tensor, kind: str) -> Tensor:
    """The direction in which Darknet moves each of the boxes (T, 4) to raise that overlap.

    It is not quite the gradient: a size counts twice, the intersection is not cut at 0, and where
    a shift stretches the hull's diagonal, that has the wrong sign.
    """
    (low, high), (true_low, true_high) = corners(boxes), corners(truths)
    sides = high.minimum(true_high) - low.maximum(true_low)
    hull = high.maximum(true_high) - low.minimum(true_low)
    shared, enclosed = _product(sides)[:, None], _product(hull)[:, None]
    union = (_product(boxes[:, 2:]) + _product(truths[:, 2:]))[:, None] - shared
    apart = (sides <= 0).any(1, keepdim=True)
    # Slopes for moving each edge outwards: left and top, then right and bottom.
    outer = torch.stack([low < true_low, high > true_high]).to(boxes.dtype)
    d_shared = torch.stack([low > true_low, high < true_high]) * sides.flip(1)
    d_union = boxes[:, 2:].flip(1) - d_shared
    edges = torch.where(union > 0, (union * d_shared - shared * d_union) / union.square(), 0)
    if kind == "GIOU":
        pull = (enclosed * d_union - union * outer * hull.flip(1)) / enclosed.square()
        edges = torch.where(apart, pull, edges + pull)
    moves = torch.cat([edges[1] - edges[0], edges[1] + edges[0]], 1)
    if kind not in ("DIOU", "CIOU"):
        return moves
    gap, diagonal = truths[:, :2] - boxes[:, :2], hull.square().sum(1, keepdim=True)
    spread = hull * gap.square().sum(1, keepdim=True) / diagonal.square()
    shift, growth = 2 * (gap / diagonal - spread * (outer[1] - outer[0])), spread * outer.sum(0)
    if kind == "CIOU":
        slant = _slant(boxes, truths)[:, None]
        turn = torch.stack([boxes[:, 3], -boxes[:, 2]], 1) * slant * 8 / math.pi**2
        growth = growth + _shape_penalty(slant, shared / union)[1] * turn
    pull = torch.cat([shift, growth], 1)
    return torch.where(apart, pull, moves + pull)
