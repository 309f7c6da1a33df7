"""MAX pooling without the places of the maxima: down the rows, and then across the columns."""

from __future__ import annotations

import torch
from torch import Tensor

from pycaffe_lite.kernels.pooling_windows import Windows


def maxima(x: Tensor, rows: Windows, columns: Windows) -> Tensor:
    """Every window must meet x. The result is a new tensor."""
    return _along(_along(x, 2, rows), 3, columns)


def _along(x: Tensor, axis: int, windows: Windows) -> Tensor:
    size, kernel, stride, pad, number = windows
    shape, steps, start = list(x.shape), list(x.stride()), x.storage_offset()
    step, steps[axis] = steps[axis], steps[axis] * stride
    whole, partial = [], []  # For each tap, the elements that it meets.
    for offset in range(-pad, kernel - pad):
        first, end = max(-(offset // stride), 0), min((size - 1 - offset) // stride + 1, number)
        if first < end:
            shape[axis] = end - first
            part = x.as_strided(shape, steps, start + (first * stride + offset) * step)
            if end - first == number:
                whole.append(part)
            else:
                partial.append((first, part))
    if len(whole) > 1:
        y = torch.maximum(whole.pop(), whole.pop())
    elif whole:
        y = whole.pop().clone(memory_format=torch.channels_last)
    else:
        shape[axis] = number
        y = x.new_full(shape, -torch.inf)
    for part in whole:
        torch.maximum(y, part, out=y)
    for first, part in partial:
        own = y.narrow(axis, first, part.shape[axis])
        torch.maximum(own, part, out=own)
    return y
