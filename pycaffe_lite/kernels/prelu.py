"""PReLU's passes, for images with channels last."""

from __future__ import annotations

import torch
from torch import Tensor

from pycaffe_lite.kernels.pieces import by_pixel, rows_of

_LANES, _LEAST_VALUES = 16, 2**14


def forward(x: Tensor, slopes: Tensor) -> Tensor:
    """PyTorch's loop is over the channels of a pixel. If they fill no vector, a row is better."""
    if x.numel() < _LEAST_VALUES or x.dim() != 4 or not x.shape[1] % _LANES or x.stride(1) != 1:
        return torch.prelu(x, slopes)
    pixels = x.permute(0, 2, 3, 1)
    row = slopes.expand(pixels.shape[2:]).flatten()
    return torch.prelu(pixels.reshape(-1, len(row)), row).view(pixels.shape).permute(0, 3, 1, 2)


def gradients(x: Tensor, dy: Tensor, slopes: Tensor) -> tuple[Tensor, Tensor]:
    """Of x and of each channel's slope, in one pass over memory."""
    dx, total = torch.empty_like(x), x.new_zeros(x.shape[1])
    for part, diff, out in rows_of(*map(by_pixel, (x, dy, dx))):
        torch.ops.aten.threshold_backward.grad_input(diff, part, 0, grad_input=out)
        rest = diff - out
        out.addcmul_(rest, slopes)
        total += rest.mul_(part).sum(0)
    return dx, total
