"""The DenseBlock of caffe_ocr: a whole block of DenseNet as one layer."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from pycaffe_lite.core import fillers, random_tensors
from pycaffe_lite.core.blob import Blob
from pycaffe_lite.core.checks import image_shape, positive
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.fork_table import OCR

EPSILON = 1e-5
_UNREAD = ("pad_h", "pad_w", "conv_verticalStride", "conv_horizentalStride", "filter_H", "filter_W")
# The parameters come in groups, with one for each transition in a group.
_FILTER, _SCALE, _BIAS, _MEAN, _VARIANCE, _GROUPS = range(6)


class DenseBlock(Layer, kind="DenseBlock", fork=OCR):
    """x = concat(x, conv3x3(relu(batch_norm(x)))), `numTransition` times.

    Each time adds `growthRate` channels, G. With `use_BC`, a 1x1 convolution to 4 G channels, a
    second normalisation and a ReLU come before the 3x3 one.

    Bottoms: x (N, C, H, W).
    Tops: y (N, C + numTransition G, H, W).
    Parameters: All 3x3 filters (G, C', 3, 3); then likewise all scales, biases, means and variances
        (1, C', 1, 1); with `use_BC`, the same five for the second normalisation, after the 1x1
        filters; and a count (1).
    Surprises: It follows the fork's GPU code, where `moving_average_fraction` is the share of the
        new batch. A count above 0 comes from the CPU code, and divides the statistics.
    """

    param_names: tuple[str, ...] = ("param0",)
    reads_bottom = keeps_statistics = changes_params = True
    _repeats = False  # The backward pass computes again, with the same dropout.

    def configure(self) -> None:
        self.options = options = self.definition.denseblock_param
        self.depth = positive(options, "numTransition")
        self.growth = positive(options, "growthRate")
        self.groups = _GROUPS * (1 + options.use_BC)
        self.uses_stored = not self.training or self.definition.batch_norm_param.use_global_stats
        self._dropped = options.dropout_amount if options.use_dropout and self.training else 0
        if not 0 <= self._dropped < 1:
            raise DefinitionError(f"dropout_amount must be from 0 to below 1: {self._dropped:g}.")
        for field, value in options.ListFields():
            if field.name in _UNREAD and value != field.default_value:
                self.warn(f"{field.name} is ignored, as in the fork.")

    def setup(self, shapes: Shapes) -> None:
        options, wide = self.options, 4 * self.growth
        self._channels = image_shape(shapes[0])[1]
        starts = [options.Filter_Filler, options.BN_Scaler_Filler, options.BN_Bias_Filler]
        starts += [fillers.constant(0), fillers.constant(1)]
        made: dict[int, Blob] = {}
        self.given_blobs = []  # The fork makes them anew.
        for step in range(self.depth):
            inputs = self._channels + step * self.growth
            first = [
                (self.growth, wide if options.use_BC else inputs, 3, 3),
                *[(1, inputs, 1, 1)] * 4,
            ]
            sizes = [*first, (wide, inputs, 1, 1), *[(1, wide, 1, 1)] * 4]
            for group in sorted(range(self.groups), key=lambda group: group % _GROUPS):
                blob = self.add_param(sizes[group], starts[group % _GROUPS])
                made[group * self.depth + step] = blob
        self.params = [made[index] for index in sorted(made)]
        self.add_param((1,), fillers.constant(0))
        self.param_names = tuple(f"param{index}" for index in range(len(self.params)))
        for index in range(len(self.definition.param), len(self.params)):
            self.definition.param.add(
                **{"lr_mult": 0, "decay_mult": 0} if self._is_statistic(index) else {}
            )

    def _is_statistic(self, index: int) -> bool:
        return index // self.depth % _GROUPS >= _MEAN or index == self.groups * self.depth

    @property
    def statistics(self) -> list[Blob]:
        return [blob for index, blob in enumerate(self.params) if self._is_statistic(index)]

    def mixes_records(self) -> bool:
        return not self.uses_stored

    def top_shapes(self, shapes: Shapes) -> Shapes:
        num, channels, *sizes = image_shape(shapes[0])
        if channels != self._channels:
            raise DefinitionError(f"its weights take {self._channels} channels, not {shapes[0]}.")
        return [(num, channels + self.depth * self.growth, *sizes)]

    def multiplications(self, bottom: Shapes, top: Shapes) -> int:
        filters = (
            p for i, p in enumerate(self.params[:-1]) if i // self.depth % _GROUPS == _FILTER
        )
        return sum(blob.count for blob in filters) * math.prod(top[0]) // top[0][1]

    def stages(self, step: int) -> list[tuple[list[int], int]]:
        """The indices of a normalisation's four parameters, and of the filter that follows it."""
        own = range(step, self.groups * self.depth, self.depth)
        norms = [
            list(own[start + _SCALE : start + _GROUPS]) for start in range(0, len(own), _GROUPS)
        ]
        return list(zip(norms, reversed(own[::_GROUPS]), strict=True))

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        """It keeps the batch's statistics, and then the factors of its dropout."""
        masks = list(self.kept[-self.depth :] if self._repeats else ())
        x, seen, count = inputs[0], list[Tensor](), _divisor(params[-1])
        for step in range(self.depth):
            y = x
            for norm, weights in self.stages(step):
                scale, bias, mean, variance = (params[index].flatten() for index in norm)
                if self.uses_stored:
                    running = [mean.detach() / count, variance.detach() / count]
                else:
                    running = [torch.zeros_like(mean), torch.zeros_like(variance)]
                    seen += running
                y = torch.nn.functional.batch_norm(
                    y, running[0], running[1], scale, bias, not self.uses_stored, 1.0, EPSILON
                )
                y = torch.nn.functional.conv2d(y.relu_(), params[weights], padding="same")
            if self._dropped and not self._repeats:
                chance = 1 - self._dropped
                masks.append(random_tensors.bernoulli(self.context, y, chance) / chance)
            x = torch.cat([x, y * masks[step] if self._dropped else y], 1)
        return [x, *seen, *masks]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        self._repeats = True
        try:
            super().backward(top, propagate_down, bottom)
        finally:
            self._repeats = False

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        super().forward(bottom, top)
        self.accumulate([blob.data for blob in self.params], self.kept)

    def accumulate(self, totals: Tensors, kept: Tensors) -> None:
        if self.uses_stored:
            return
        norms = [norm for step in range(self.depth) for norm, _ in self.stages(step)]
        for index, new in zip((i for norm in norms for i in norm[2:]), kept, strict=False):
            scaled = new.view_as(totals[index]) * _divisor(totals[-1])
            totals[index].lerp_(scaled, self.options.moving_average_fraction)


def _divisor(count: Tensor) -> Tensor:
    return torch.where(count > 0, count, 1).detach()
