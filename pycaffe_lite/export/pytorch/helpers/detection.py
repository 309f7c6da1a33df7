"""For SSD's default boxes and its detections."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional


@torch.fx.wrap
def prior_boxes(
    x: Tensor,
    image: Tensor,
    sizes: Sequence[tuple[float, float]],
    variance: Sequence[float],
    offset: float = 0.5,
    step: tuple[float, float] | None = None,
    image_size: tuple[float, float] | None = None,
    clip: bool = False,
) -> Tensor:
    """SSD's boxes around each place of x, then their variances: (1, 2, 4 * boxes).

    Pairs are (width, height), in pixels. Corners are shares of the image.
    """
    width, height = image_size or (image.size(3), image.size(2))
    across, down = step or (width / x.size(3), height / x.size(2))
    columns = (torch.arange(x.size(3), device=x.device) + offset) * across
    rows = (torch.arange(x.size(2), device=x.device) + offset) * down
    y0, x0 = (each[..., None] for each in torch.meshgrid(rows, columns, indexing="ij"))
    dx, dy = x.new_tensor(sizes).T / 2
    left, right = (x0 - dx) / width, (x0 + dx) / width
    boxes = torch.stack([left, (y0 - dy) / height, right, (y0 + dy) / height], 3)
    variances = x.new_tensor(variance).expand_as(boxes)
    both = torch.stack([boxes.clamp(0, 1) if clip else boxes, variances])
    return both.reshape(1, 2, -1)


@torch.fx.wrap
def decode_boxes(
    offsets: Tensor, priors: Tensor, code: str, scaled: bool = True
) -> Tensor:
    """The priors, moved: (images, 1 or classes, priors, 4)."""
    corners, variances = priors[0].reshape(2, -1, 4).unbind()
    offsets = offsets.reshape(offsets.size(0), corners.size(0), -1, 4).transpose(1, 2)
    offsets = offsets * variances if scaled else offsets
    low, high = corners[:, :2], corners[:, 2:]
    if code == "CORNER":
        return corners + offsets
    if code == "CORNER_SIZE":
        return corners + offsets * (high - low).repeat(1, 2)
    centre = (low + high) / 2 + offsets[..., :2] * (high - low)
    half = offsets[..., 2:].exp() * (high - low) / 2
    return torch.cat([centre - half, centre + half], 3)


def suppress(boxes: Tensor, valid: Tensor, overlap: float, eta: float) -> Tensor:
    """Going down each list, keep the boxes that overlap no kept one by too much."""
    low, high = boxes[..., :2], boxes[..., 2:]
    areas = (high - low).relu().prod(3)
    worst, limit = torch.zeros_like(areas), torch.full_like(areas[..., :1], overlap)
    kept = []
    for i in range(boxes.size(2)):
        one = slice(i, i + 1)
        kept.append(valid[..., one] & (worst[..., one] <= limit))
        sides = high.minimum(high[:, :, one]) - low.maximum(low[:, :, one])
        shared = sides.relu().prod(3)
        ratio = shared / (areas + areas[..., one] - shared)
        worst = torch.where(kept[-1] & (shared > 0), worst.maximum(ratio), worst)
        if eta < 1:
            limit = torch.where(kept[-1] & (limit > 0.5), limit * eta, limit)
    return torch.cat(kept, 2)


@torch.fx.wrap
def detections(
    boxes: Tensor,
    scores: Tensor,
    overlap: float,
    threshold: float = -math.inf,
    per_class: int | None = None,
    per_image: int | None = None,
    background: int = 0,
    eta: float = 1,
) -> Tensor:
    """Rows of image, class, score, left, top, right and bottom: (1, 1, rows, 7).

    If nothing is found at all, each image gets a row of its number and -1s.
    """
    scores = scores.reshape(boxes.size(0), boxes.size(2), -1).transpose(1, 2)
    images = torch.arange(scores.size(0), device=scores.device).float()[:, None]
    classes = torch.arange(scores.size(1), device=scores.device).float()[:, None]
    valid = (scores > threshold) & (classes != background)
    scores, order = scores.masked_fill(~valid, -math.inf).sort(2, descending=True)
    scores, order = scores[..., :per_class], order[..., :per_class]
    boxes = boxes.expand(-1, scores.size(1), -1, -1)
    boxes = boxes.gather(2, order[..., None].expand(-1, -1, -1, 4))
    kept = suppress(boxes, scores > -math.inf, overlap, eta).flatten(1)
    if per_image is not None:
        ranked = scores.flatten(1).masked_fill(~kept, -math.inf)
        best = ranked.sort(1, descending=True)[1][:, :per_image]
        kept = kept & (torch.zeros_like(ranked).scatter(1, best, 1.0) > 0)
    heads = [images[..., None].expand_as(scores), classes.expand_as(scores), scores]
    rows = torch.cat([torch.stack(heads, 3), boxes], 3).flatten(0, 2)
    rows = torch.cat([rows, functional.pad(images, (0, 6), value=-1)])
    wanted = torch.cat([kept.flatten(), (~kept.any()).expand(images.size(0))])
    return rows[wanted][None, None]
