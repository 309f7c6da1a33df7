"""For the layers of image nets."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class Scale(nn.Module):
    """x * weight + bias. The shape has a 1 for each later axis of x."""

    def __init__(self, shape: Sequence[int], bias: bool = False) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(shape))
        self.bias = nn.Parameter(torch.zeros(shape)) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        return x * self.weight if self.bias is None else x * self.weight + self.bias


class Bias(nn.Module):
    """x + bias. The shape has a 1 for each later axis of x."""

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(shape))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.bias


class CaffeMaxPool(nn.Module):
    """Max pooling where Caffe's rounding or padding gives windows that PyTorch's lacks.

    `margins` are left, right, top and bottom.
    """

    def __init__(
        self, kernel: tuple[int, int], stride: tuple[int, int], margins: Sequence[int]
    ) -> None:
        super().__init__()
        self.kernel, self.stride, self.margins = kernel, stride, margins

    def forward(self, x: Tensor) -> Tensor:
        x = functional.pad(x, self.margins, value=torch.finfo(torch.float32).min)
        return functional.max_pool2d(x, self.kernel, self.stride)


def max_pool_with_places(
    x: Tensor, kernel: tuple[int, int], stride: tuple[int, int], margins: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """Each maximum, and its row * width + column; -1 in a window outside x."""
    places = torch.ones_like(x[:1, :1]).flatten().cumsum(0).view_as(x[:1, :1]) - 1
    places = functional.pad(places, margins, value=-1).flatten()
    x = functional.pad(x, margins, value=torch.finfo(torch.float32).min)
    y, index = functional.max_pool2d(x, kernel, stride, return_indices=True)
    return y, places[index]


class CaffeAvgPool(nn.Module):
    """Caffe counts `pad` in a window's size, but not the `overhang` that rounding adds.

    Both are left, right, top and bottom.
    """

    def __init__(
        self,
        kernel: tuple[int, int],
        stride: tuple[int, int],
        pad: Sequence[int],
        overhang: Sequence[int],
    ) -> None:
        super().__init__()
        self.kernel, self.stride = kernel, stride
        self.pad, self.overhang = pad, overhang

    def forward(self, x: Tensor) -> Tensor:
        x = functional.pad(x, self.pad)
        return self.means(x) / self.means(torch.ones_like(x[:1, :1]))

    def means(self, x: Tensor) -> Tensor:
        x = functional.pad(x, self.overhang)
        return functional.avg_pool2d(x, self.kernel, self.stride)


def expected_pool(
    x: Tensor, kernel: tuple[int, int], stride: tuple[int, int], margins: Sequence[int]
) -> Tensor:
    """Stochastic pooling at test time: each element counts in proportion to itself."""
    x = functional.pad(x, margins)
    squares = functional.avg_pool2d(x * x, kernel, stride)
    total = functional.avg_pool2d(x, kernel, stride)
    return squares / total.masked_fill(total <= 0, math.inf)


@torch.fx.wrap
def pyramid_pool(x: Tensor, levels: int, average: bool = False) -> Tensor:
    """SPP: x pooled into 1, 4, 16, ... bins of Caffe's sizes, side by side."""
    parts = []
    for level in range(levels):
        bins, (height, width) = 2**level, map(int, x.shape[2:])
        kernel = [-(-height // bins), -(-width // bins)]
        rows = (kernel[0] * bins - height + 1) // 2
        columns = (kernel[1] * bins - width + 1) // 2
        value = 0 if average else torch.finfo(torch.float32).min
        padded = functional.pad(x, (columns, columns, rows, rows), value=value)
        pool = functional.avg_pool2d if average else functional.max_pool2d
        parts.append(pool(padded, kernel).flatten(1))
    return torch.cat(parts, 1)


class WithinChannelLRN(nn.Module):
    """x / (1 + alpha * the mean square in a square around x) ** beta"""

    def __init__(self, size: int, alpha: float, beta: float) -> None:
        super().__init__()
        self.mean = nn.AvgPool2d(size, stride=1, padding=size // 2)
        self.alpha, self.beta = alpha, beta

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = x * (1 + self.alpha * self.mean(x * x)) ** -self.beta
        return y


def standardize(x: Tensor, dim: tuple[int, ...], eps: float) -> Tensor:
    """MVN. Caffe adds eps to the deviation, not to the variance."""
    x = x - x.mean(dim, keepdim=True)
    return x / (x.square().mean(dim, keepdim=True).sqrt() + eps)


class L2Norm(nn.Module):
    """SSD's Normalize: x at length 1 over `dim`, times a learned factor."""

    def __init__(self, shape: Sequence[int], dim: tuple[int, ...], eps: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(shape))
        self.dim, self.eps = dim, eps

    def forward(self, x: Tensor) -> Tensor:
        length = (x.square().sum(self.dim, keepdim=True) + self.eps).sqrt()
        return x / length * self.weight


@torch.fx.wrap
def overwritten(parameter: Tensor, values: Tensor) -> Tensor:
    """Caffe writes these values into the parameter, and takes the gradient there."""
    parameter.data.copy_(values.detach())
    return parameter


def with_unit_rows(matrix: Tensor) -> Tensor:
    length = (matrix.square().sum(1, keepdim=True) + 1e-6).sqrt()
    unit: Tensor = overwritten(matrix, matrix / length)
    return unit


class UnitLinear(nn.Linear):
    """Each pass first gives the rows of the weight the length 1."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, with_unit_rows(self.weight), self.bias)


def channel_length(x: Tensor, l1: bool = False) -> Tensor:
    """What caffe-windows' Normalize divides by."""
    if l1:
        return x.abs().sum(1, keepdim=True) + 1e-6
    return (x.square().sum(1, keepdim=True) + 1e-6).sqrt()


def distances(x: Tensor, rows: Tensor, l1: bool = False) -> Tensor:
    """From each vector on the last axis of x to each row: squared, or L1."""
    gaps = x.unsqueeze(-2) - rows
    return (gaps.abs() if l1 else gaps.square()).sum(-1)


def top_k(x: Tensor, k: int, dim: int) -> tuple[Tensor, Tensor]:
    """The largest values, and their indices as floats. The higher index wins a tie."""
    x, values, indices = x.flip(dim), [], []
    for _ in range(k):
        value, index = x.max(dim, keepdim=True)
        values.append(value)
        indices.append(x.size(dim) - 1 - index)
        x = x.scatter(dim, index, -math.inf)
    return torch.cat(values, dim), torch.cat(indices, dim).float()


@torch.fx.wrap
def pad_to(x: Tensor, sizes: Sequence[int]) -> Tensor:
    """Zeros after an input that is smaller than the kernel, which Caffe allows."""
    lacking = [max(n - x.shape[i], 0) for i, n in enumerate(sizes, -len(sizes))]
    return functional.pad(x, [side for n in reversed(lacking) for side in (0, n)])


def split_batch(x: Tensor, sizes: torch.Size) -> Tensor:
    return x.reshape(sizes + x.shape[1:])


def im2col(x: Tensor, axis: int, windows: Sequence[tuple[int, int, int]]) -> Tensor:
    """Each window as a column. `windows` has span, stride and dilation by axis."""
    for dim, (span, stride, dilation) in enumerate(windows, axis + 1):
        x, taps = x.transpose(0, dim), range(0, span, dilation)
        parts = [x[i : i + 1 - span or None : stride].transpose(0, dim) for i in taps]
        x = torch.stack(parts, axis + 1).flatten(axis, axis + 1)
    return x


def crop(x: Tensor, like: Tensor, offsets: Sequence[int], axis: int = 2) -> Tensor:
    """x, cut to the sizes of `like` from `axis` on."""
    for dim, offset in enumerate(offsets, axis):
        x = x.narrow(dim, offset, like.size(dim))
    return x


def with_caffe_averages(norm: Any) -> Any:
    """Caffe stores a weighted mean of the batches so far, with no starting value."""

    def weigh(module: Any, inputs: object) -> None:
        if module.training:
            module.count = module.count * decay + 1
            module.momentum = 1 / module.count.item()

    decay = 1 - norm.momentum
    norm.register_buffer("count", torch.zeros(1))
    norm.register_forward_pre_hook(weigh)
    return norm


def shuffle_channels(x: Tensor, groups: int) -> Tensor:
    """ShuffleNet's interleaving of groups of channels."""
    return (
        x.reshape(x.size(0), groups, x.size(1) // groups, -1)
        .transpose(1, 2)
        .reshape_as(x)
    )


def unpool(x: Tensor, places: Tensor, size: tuple[int, int]) -> Tensor:
    """SegNet's Upsample: each value at its place from max pooling, and zeros else."""
    blank = x.new_zeros((x.size(0), x.size(1), size[0] * size[1]))
    y = blank.scatter(2, places.flatten(2).long(), x.flatten(2))
    return y.reshape(x.size(0), x.size(1), size[0], size[1])
