"""The order of a tensor's elements in memory. It changes the speed, and never a blob's shape."""

from __future__ import annotations

import torch
from torch import Tensor


def channels_last(tensor: Tensor) -> Tensor:
    """Images with the channels of a pixel side by side, as the fast CPU kernels want them."""
    if tensor.dim() != 4 or not tensor.is_cpu:
        return tensor
    # Kernels go by the strides of a single channel too. `to` sets those, but by a slow copy.
    if type(tensor.shape[1]) is int and tensor.shape[1] == 1 != tensor.stride(1):
        tensor = tensor.squeeze(1).unsqueeze(3).permute(0, 3, 1, 2)
    return tensor.to(memory_format=torch.channels_last)


def for_pooling(images: Tensor) -> Tensor:
    """With channels last, CUDA's gradient of a padded average leaves out the pad, and is wrong."""
    return channels_last(images) if images.is_cpu else row_major(images)


def is_channels_last(images: Tensor) -> bool:
    return images.is_cpu and images.is_contiguous(memory_format=torch.channels_last)


def row_major(tensor: Tensor) -> Tensor:
    return tensor.to(memory_format=torch.contiguous_format).contiguous()


def like(tensor: Tensor, model: Tensor) -> Tensor:
    """`tensor` in the layout of `model`. Kernels are slow on operands whose layouts differ."""
    if tensor.stride() == model.stride():
        return tensor
    return torch.empty_like(model, dtype=tensor.dtype).copy_(tensor)


def sum_by_channel(tensor: Tensor) -> Tensor:
    """The sum over all axes but axis 1."""
    pixels = tensor.movedim(1, -1)
    if tensor.dim() > 2 and pixels.is_contiguous():
        # Whole images first: a few channels alone are too short for the vector units.
        return pixels.sum(0).flatten(0, -2).sum(0)
    return tensor.sum([0, *range(2, tensor.dim())])
