"""Matrix products on the CPU, by the faster of PyTorch's two libraries.

`torch.mm` calls MKL, which keeps AVX-512 for Intel's processors. oneDNN uses it on AMD's too, and
is twice as fast there.
"""

from __future__ import annotations

import functools
import platform
import sys
from pathlib import Path

import torch
from torch import Tensor

from pycaffe_lite.kernels import packed

_LEAST_WORK = 2**23  # multiplications. Below this, oneDNN's slower call makes up the difference.


@functools.cache
def prefers_onednn() -> bool:
    if not packed.is_available() or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    about = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else platform.processor()
    return "AuthenticAMD" in about


def linear(x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    """x weights' + bias. The weights may be a transposed view."""
    if x.numel() * weights.shape[0] >= _LEAST_WORK and prefers_onednn():
        y: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, weights, bias, "none", [], "")
        return y
    return torch.nn.functional.linear(x, weights, bias)


def times_each(x: Tensor, matrices: Tensor, transposed: bool) -> Tensor:
    """From (count, rows, a) to (count, rows, b), by `matrices` (count, a, b) or (count, b, a).

    For oneDNN that is a grouped 1x1 convolution, whose operand and result have the rows outermost.
    """
    if not prefers_onednn():
        return torch.bmm(x, matrices.transpose(1, 2) if transposed else matrices)
    count, rows = x.shape[:2]
    image = x.transpose(0, 1).reshape(1, 1, rows, -1).permute(0, 3, 1, 2)
    convolve = torch.conv2d if transposed else torch.conv_transpose2d
    y = convolve(image, matrices.reshape(-1, matrices.shape[2], 1, 1), groups=count)
    return y.permute(0, 2, 3, 1).reshape(rows, count, -1).transpose(0, 1)
