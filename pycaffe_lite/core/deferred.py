"""Functions for `Buffer.defer`: values that are computed only if something reads them.

The next layer or the solver finds one in `Buffer.pending`. It can often work from its fields
instead, and so save a pass over memory.
"""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from pycaffe_lite.core.blob import Blob
from pycaffe_lite.kernels import memory_order, tracing


@dataclass
class Normalized:
    """BatchNorm's top. A Scale layer applies its own factor and bias in the same pass."""

    x: Tensor
    mean: Tensor
    variance: Tensor
    eps: float
    of_batch: bool  # The statistics are those of x, and so have a gradient.

    def __call__(self, factor: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
        if tracing.by_jit():  # torch.onnx.export knows only this one.
            statistics = self.mean, self.variance
            return torch.batch_norm(self.x, factor, bias, *statistics, False, 0, self.eps, False)
        return torch.native_batch_norm(
            self.x, factor, bias, self.mean, self.variance, training=False, momentum=0, eps=self.eps
        )[0]

    def gradients(self, dy: Tensor, factor: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Of x, of the factor and of the bias."""
        scaled = factor is not None
        found: tuple[Tensor, Tensor, Tensor] = torch.ops.aten.native_batch_norm_backward(
            memory_order.like(dy, self.x),
            self.x,
            torch.ones_like(self.mean) if factor is None else factor,  # CUDA's kernel wants one.
            running_mean=self.mean,
            running_var=self.variance,
            save_mean=self.mean,
            save_invstd=(self.variance + self.eps).rsqrt(),
            train=self.of_batch,
            eps=self.eps,
            output_mask=[True, scaled, scaled],
        )
        return found


@dataclass
class ScaledDiff:
    """The diff between a BatchNorm and a Scale layer. Scale has worked out BatchNorm's too."""

    dy: Tensor
    factor: Tensor  # lined up with dy
    source: Normalized
    below: Tensor | None  # until BatchNorm takes it

    def __call__(self) -> Tensor:
        return self.dy * self.factor


@dataclass
class OuterProduct:
    """The gradient of a large matrix from a small batch. SGD adds it straight to its history."""

    left: Tensor
    right: Tensor

    def __call__(self) -> Tensor:
        return self.left.T @ self.right


@dataclass
class Borrowed:
    """A parameter's update under SGD. It equals the history, so it is copied only if read."""

    tensor: Tensor

    def __call__(self) -> Tensor:
        return self.tensor.clone()


def current_diff(blob: Blob) -> Tensor:
    """The diff, without copying a `Borrowed` one. The caller must neither keep nor change it."""
    pending = blob.diff_buffer.pending
    return pending.tensor if isinstance(pending, Borrowed) else blob.diff
