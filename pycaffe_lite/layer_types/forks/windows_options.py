"""Caffe's own layers with the options that caffe-windows adds to them."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from pycaffe_lite.core.labels import without
from pycaffe_lite.core.layer import Blobs, Doubles, Flags, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.fork_table import WINDOWS, softmax_additions
from pycaffe_lite.layer_types.losses.class_losses import SoftmaxWithLoss
from pycaffe_lite.layer_types.normalization import BatchNorm


class SmoothedSoftmaxWithLoss(SoftmaxWithLoss, kind="SoftmaxWithLoss", fork=WINDOWS):
    """That of caffe-windows: loss = -sum(w class_weight[label] t log(softmax(x))) / divisor

    t is 1 - label_smooth_factor for the label, and the other classes share the rest. VALID divides
    by the sum of the weights. A sample whose label's probability is above `cutting_point` counts as
    certain. With `hard_ratio`, only the costliest such share of the samples gets a gradient. Those
    two act only on `hard_mining_label`, if it is written.

    Bottoms: x (A..., classes, B...); labels, one for each place in A and B; optionally w, likewise.
    Tops: loss ().
    Surprises: `class_weight` and `hard_ratio` act only if w is there. Backward leaves
        `class_weight` out of the divisor. Smoothing, cutting and mining follow the fork's GPU code.
    """

    bottom_count = (2, 3)
    label_bottoms = (1, 2)

    def configure(self) -> None:
        super().configure()
        self._options, added = self.definition.softmax_param, softmax_additions(self.definition)
        if self.definition.loss_param.class_weighting:
            raise DefinitionError(f"it is the loss of {WINDOWS}, which has no class_weighting.")
        for name in added:
            if name in ("class_weight", "hard_ratio") and len(self.definition.bottom) == 2:
                self.warn(f"{name} is ignored without weights as bottom 3, as in {WINDOWS}.")
            elif name not in ("class_weight", "hard_mining_label"):
                if not 0 <= (value := getattr(self._options, name)) <= 1:
                    raise DefinitionError(f"{name} must be from 0 to 1, not {value:g}.")
                self.warn(f"{name} acts as on the GPU in {WINDOWS}, whose CPU code ignores it.")
        if not added:
            self.warn(f"its third bottom is taken for the samples' weights, as in {WINDOWS}.")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        loss, weights = super().top_shapes(shapes), list(self._options.class_weight)
        if weights and len(weights) != self.classes.number:
            raise DefinitionError(
                f"it has {len(weights)} class_weight values for {self.classes.number} classes."
            )
        if shapes[2:] and np.prod(shapes[2]) != np.prod(shapes[1]):
            raise DefinitionError(f"it needs one weight for each label, but has {list(shapes)}.")
        weights = weights if weights and shapes[2:] else [1.0] * self.classes.number
        self._by_class = torch.tensor(weights, device=self.context.device)
        return loss

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        options, p = self._options, self.classes.softmax(inputs[0])
        index, ignored = self.classes.labels(inputs[1])
        is_label = torch.arange(p.shape[1], device=p.device)[:, None] == index
        mined = (index == options.hard_mining_label) | (not options.HasField("hard_mining_label"))
        if options.HasField("cutting_point"):
            p = torch.where(mined & (p.gather(1, index) > options.cutting_point), is_label, p)
        smoothing = options.label_smooth_factor
        target = torch.where(is_label, 1 - smoothing, smoothing / max(p.shape[1] - 1, 1))
        w = inputs[2].detach().reshape(index.shape) if inputs[2:] else p.new_ones(index.shape)
        w, by_class = without(w, ignored), self._by_class.to(p)[index]
        logs = p.clamp(min=torch.finfo(torch.float32).tiny).log()
        costs = w * by_class * (0 - (target * logs).sum(1, keepdim=True))
        loss = costs.sum() / self._divisor(w * by_class)
        if options.HasField("hard_ratio") and inputs[2:]:
            easy = int(np.float32(w.numel()) * (1 - np.float32(options.hard_ratio)))
            least = costs.flatten().sort()[0][min(easy, w.numel() - 1)]
            w = w.where(~mined | (costs >= least), 0)
        return [loss, (p - target) * (w * by_class / self._divisor(w))]

    def _divisor(self, weights: Tensor) -> Tensor | float:
        valid = self.divisor.mode == "VALID"
        return weights.sum().clamp(min=1) if valid else self.divisor(weights, None)

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            bottom[0].diff = self.kept[0] * top[0].diff


class PartialBatchNorm(BatchNorm, kind="BatchNorm", fork=WINDOWS):
    """y = (x - mean) / sqrt(variance + eps), but without one of its steps, or both.

    With `disable_mean`, the variance is the mean of x^2. `disable_variance` drops the division.

    Bottoms: x (N, C, ...).
    Tops: y, shaped as x.
    Parameters: mean_sum (C), variance_sum (C) and count (1), as in BatchNorm.
    """

    def configure(self) -> None:
        super().configure()
        options = self.definition.batch_norm_param
        self.centres, self.divides = not options.disable_mean, not options.disable_variance

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x, count = inputs[0], inputs[0].numel() // inputs[0].shape[1]
        factor, shape = torch.where(params[2] == 0, 0, 1 / params[2]), (-1, *(1,) * (x.dim() - 2))
        mean = (params[0] * factor).view(shape) if self.use_stored else _by_channel(x)
        x = x - mean if self.centres else x
        variance = (params[1] * factor).view(shape) if self.use_stored else _by_channel(x * x)
        spread = (variance + self.eps).sqrt() if self.divides else torch.ones_like(variance)
        unbiased = variance.flatten() * (1 if self.use_stored else count / max(count - 1, 1))
        y = x / spread
        return [y, mean.flatten() * self.centres, unbiased * self.divides, spread, y]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        params = [blob.data for blob in self.params]
        self.store(top, self.compute([bottom[0].data], params))
        self.accumulate(params, self.kept)

    def forget(self) -> None:
        self.kept = ()

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        (spread, y), dy = self.kept[2:], top[0].diff
        if not self.use_stored:
            dy = dy - self.centres * _by_channel(dy) - self.divides * y * _by_channel(y * dy)
        bottom[0].diff = dy / spread

    def stored_statistics(self) -> tuple[Doubles, Doubles]:
        mean, variance = super().stored_statistics()
        return mean * self.centres, variance if self.divides else np.full_like(mean, 1 - self.eps)


def _by_channel(x: Tensor) -> Tensor:
    return x.mean([0, *range(2, x.dim())], keepdim=True)
