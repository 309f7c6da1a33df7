"""Layers that divide by a statistic of their input: BatchNorm, LRN and MVN."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from pycaffe_lite.core import fillers
from pycaffe_lite.core.blob import to_array
from pycaffe_lite.core.checks import channels, four_axes, image_shape
from pycaffe_lite.core.deferred import Normalized, ScaledDiff
from pycaffe_lite.core.layer import Blobs, Doubles, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.fork_table import BVLC
from pycaffe_lite.formats.weight_files import STATISTICS
from pycaffe_lite.kernels import memory_order, tracing
from pycaffe_lite.kernels.response import Response


class BatchNorm(Layer, kind="BatchNorm"):
    """y = (x - mean) / sqrt(variance + eps), by channel.

    TRAIN uses the statistics of the batch and TEST the stored ones, unless `use_global_stats` is
    set. With that and DeepLab's `update_global_stats`, TRAIN takes the batch's variance about the
    stored mean, and adds both to the sums.

    Bottoms: x (N, C, ...).
    Tops: y, shaped as x.
    Parameters: mean_sum (C), variance_sum (C) and count (1). They are decaying sums: of the batch
        means, of the unbiased batch variances, and of 1.
    Surprises: The stored statistics are the first two parameters over the third, or 0 while that is
        0. It learns no factor or shift: a Scale layer does that.
    """

    skip_tag = "batch_norm_layer.cpp:23"
    follows_params = True
    param_names: tuple[str, ...] = STATISTICS
    keeps_statistics = changes_params = True

    def configure(self) -> None:
        options = self.definition.batch_norm_param
        if self.fork == BVLC and self.definition.HasField("batch_norm_param"):
            if options.HasField("bias_filler"):
                raise DefinitionError("bias_filler needs --dialect nvcaffe or intel.")
            options.ClearField("engine")  # These two mean nothing here, so a snapshot's
            options.ClearField("scale_bias")  # checksum of the layer leaves them out.
        stated = options.HasField("use_global_stats")
        self.use_stored: bool = options.use_global_stats if stated else not self.training
        self._refines = self.use_stored and self.training and options.update_global_stats
        self._decay: float = options.moving_average_fraction
        if (self._refines or not self.use_stored) and not options.HasField(
            "moving_average_fraction"
        ):
            self._decay = self.context.dialect.batch_norm_fraction()
        self.eps: float = options.eps
        specs = self.definition.param
        if any(spec.lr_mult for spec in specs[:3]):
            raise DefinitionError(
                "its parameters are statistics, which no solver learns. "
                "Remove its `param` blocks, or set `lr_mult: 0` in each."
            )
        while len(specs) < 3:
            specs.add(lr_mult=0)

    def setup(self, shapes: Shapes) -> None:
        for size in (channels(shapes[0]), channels(shapes[0]), 1):
            self.add_param((size,), fillers.constant(0))

    def top_shapes(self, shapes: Shapes) -> Shapes:
        if shapes[0][1:2] != self.params[0].shape:
            count = self.params[0].count
            raise DefinitionError(f"it has {count} channels, but its bottom now has {shapes[0]}.")
        return shapes

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = inputs[0]
        if self._refines:
            normalized, kept = self._about_stored_mean(x, params)
            return [normalized(), *kept]
        if self.use_stored:
            return [self._by_stored(x, params)()]
        if tracing.to_onnx():
            variance, mean = torch.var_mean(x, [0, *range(2, x.dim())], correction=0)
            by_channel = (-1,) + (1,) * (x.dim() - 2)
            y = (x - mean.reshape(by_channel)) * (variance + self.eps).rsqrt().reshape(by_channel)
            return [y, mean, variance]
        # With a momentum of 1, torch leaves the batch's mean and unbiased variance in these two.
        mean, variance = torch.zeros_like(params[0]), torch.zeros_like(params[0])
        y, *_ = torch.native_batch_norm(x, None, None, mean, variance, True, 1, self.eps)
        if x.numel() == x.shape[1]:  # One value: Caffe gets exact zeros, torch noise and NaN.
            y, variance = x - x, torch.zeros_like(variance)
        return [y, mean, variance]

    def _by_stored(self, x: Tensor, params: Tensors) -> Normalized:
        factor = torch.where(params[2] == 0, 0, 1 / params[2])
        return Normalized(x, params[0] * factor, params[1] * factor, self.eps, of_batch=False)

    def _about_stored_mean(self, x: Tensor, params: Tensors) -> tuple[Normalized, Tensors]:
        """DeepLab's `update_global_stats`. Also gives the terms for the sums."""
        normalized, count = self._by_stored(x, params), x.numel() // x.shape[1]
        variance, mean = torch.var_mean(x.detach(), [0, *range(2, x.dim())], correction=0)
        normalized.variance = variance + (mean - normalized.mean).square()
        return normalized, [normalized.mean, normalized.variance * (count / max(count - 1, 1))]

    def normalize(self, x: Tensor, params: Tensors) -> Normalized:
        """Also moves the stored statistics, unless it uses them."""
        if self._refines:
            normalized, terms = self._about_stored_mean(x, params)
            self.accumulate(params, terms)
            return normalized
        if self.use_stored:
            return self._by_stored(x, params)
        mean, variance = torch.batch_norm_update_stats(x, None, None, 0)
        count = x.numel() // x.shape[1]
        self.accumulate(params, [mean, variance * (count / max(count - 1, 1))])
        if count == 1:  # Caffe gets exact zeros, where torch would give noise.
            x, mean = x - x, mean - mean
        return Normalized(x, mean, variance, self.eps, of_batch=True)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        self._normalized = self.normalize(bottom[0].data, [blob.data for blob in self.params])
        top[0].data_buffer.defer(self._normalized)

    def forget(self) -> None:
        vars(self).pop("_normalized", None)

    def accumulate(self, totals: Tensors, kept: Tensors) -> None:
        """Add the batch's statistics, which `compute` has kept, to the sums."""
        if self._refines or not self.use_stored:
            terms: list[Tensor | float] = [kept[0].detach(), kept[1].detach(), 1]
            for total, term in zip(totals, terms, strict=True):
                total.mul_(self._decay).add_(term)

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        """Writes the bottom's diff whether it is wanted or not."""
        ready = top[0].diff_buffer.pending
        if isinstance(ready, ScaledDiff) and ready.source is self._normalized:
            dx, ready.below = ready.below, None
            if dx is not None:
                bottom[0].give_diff(dx)
                return
        bottom[0].give_diff(self._normalized.gradients(top[0].diff)[0])

    def stored_statistics(self) -> tuple[Doubles, Doubles]:
        """The mean and the variance: the first two parameters over the third."""
        means, variances, count = (to_array(b.data).astype(np.float64) for b in self.statistics)
        factor = 1 / count[0] if count[0] else 0
        return means * factor, variances * factor

    def as_affine(self) -> tuple[Doubles, Doubles] | None:
        if not self.use_stored:
            return None
        mean, variance = self.stored_statistics()
        factor = 1 / np.sqrt(variance + self.eps)
        return factor, -mean * factor


class LRN(Layer, kind="LRN"):
    """y = x (k + alpha m) ^ -beta, where m is the mean square of the neighbours.

    They are `local_size` channels or, with WITHIN_CHANNEL, a square of that side. Those outside
    the bottom count as zeros.

    Bottoms: x (N, C, H, W).
    Tops: y, shaped as x.
    Surprises: WITHIN_CHANNEL takes k as 1, whatever is written.
    """

    reads_bottom = True

    def configure(self) -> None:
        self._options = options = self.definition.lrn_param
        self.reads_top = self.across = options.norm_region == options.ACROSS_CHANNELS
        if options.local_size % 2 == 0:
            raise DefinitionError(f"local_size must be odd, not {options.local_size}.")
        self._response = Response(options.local_size, options.alpha, options.beta, options.k)
        if not self.across and options.k != 1:
            self.warn("WITHIN_CHANNEL ignores k, as in Caffe.")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        return [image_shape(shapes[0])]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x, options = inputs[0], self._options
        size = options.local_size
        if self.across:
            base = self._neighbours(x * x).mul_(options.alpha / size).add_(options.k)
        else:
            squares = x * x if x.is_cpu else memory_order.for_pooling(x * x)
            base = 1 + options.alpha * torch.nn.functional.avg_pool2d(squares, size, 1, size // 2)
        return [x * self._response.factor(base)]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if self.across:
            x = bottom[0].data.contiguous(memory_format=torch.channels_last)
            top[0].data, self.kept = self._response.forward(x), [x]
        else:
            super().forward(bottom, top)

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        """Across channels, it writes the bottom's diff whether it is wanted or not."""
        if not self.across:
            super().backward(top, propagate_down, bottom)
            return
        x, y = bottom[0].data, top[0].data
        bottom[0].give_diff(self._response.backward(self.kept[0], x, y, top[0].diff))

    def _neighbours(self, values: Tensor) -> Tensor:
        total = values.clone()
        for step in range(1, min(self._options.local_size // 2 + 1, values.shape[1])):
            total[:, step:] += values[:, :-step]
            total[:, :-step] += values[:, step:]
        return total


class MVN(Layer, kind="MVN"):
    """y = (x - mean) / (std + eps), over each channel of a sample or, with `across_channels`, all.

    Without `normalize_variance`, y = x - mean.

    Bottoms: x (N, C, H, W), where the last axes may be left out.
    Tops: y (N, C, H, W).
    Surprises: eps is added to the deviation, not to the variance. Backward ignores that, and so is
        not quite the true gradient.
    """

    def configure(self) -> None:
        self.reads_top = self.divides = self.definition.mvn_param.normalize_variance
        self.own_gradient = self.divides
        self.axes = (1, 2, 3) if self.definition.mvn_param.across_channels else (2, 3)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        return [four_axes(shapes[0])]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = inputs[0].reshape(four_axes(inputs[0].shape))
        centred = x - self._mean(x)
        if not self.divides:
            return [centred]
        variance = self._mean(centred.square())
        flat = variance == 0  # The root has no slope there, and autograd would give NaN.
        deviation = variance.masked_fill(flat, 1).sqrt().masked_fill(flat, 0)
        spread = deviation + self.definition.mvn_param.eps
        return [centred / spread, spread]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        y, dy = top[0].data, top[0].diff
        dx = dy - self._mean(dy)
        bottom[0].diff = (dx - y * self._mean(dy * y)) / self.kept[0] if self.divides else dx

    def _mean(self, values: Tensor) -> Tensor:
        return values.mean(self.axes, keepdim=True)
