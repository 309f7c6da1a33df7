"""The layers called BN, which normalize, scale and shift in one: SegNet's and PSPNet's kin."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from pycaffe_lite import glog
from pycaffe_lite.core import fillers
from pycaffe_lite.core.blob import to_array
from pycaffe_lite.core.checks import channels, four_axes
from pycaffe_lite.core.deferred import Normalized
from pycaffe_lite.core.layer import Blobs, Doubles, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Shape, StoredBlob
from pycaffe_lite.formats.caffe_pb2 import LayerParameter
from pycaffe_lite.formats.fork_table import LSOFTMAX, PSPNET, SEGNET, TSN
from pycaffe_lite.formats.weight_files import RUNNING, WEIGHT_AND_BIAS
from pycaffe_lite.kernels import tracing

_SEGNET_FIELDS = ("scale_filler", "shift_filler", "bn_mode")


class BN(Layer):
    """Its first two parameters are the weight and the bias."""

    fresh_tops = True
    param_axes: ClassVar[int] = 4
    eps: float
    use_stored: bool

    def configure(self) -> None:
        self.options = self.definition.bn_param
        for name in (field.name for field, _ in self.options.ListFields()):
            if name != "engine" and (name in _SEGNET_FIELDS) != (self.fork == SEGNET):
                raise DefinitionError(
                    f"it is the BN of {self.fork}, but {name} belongs to another fork's."
                )

    def _param_shape(self, shapes: Shapes) -> Shape:
        return (1, channels(shapes[0]), 1, 1)[: self.param_axes]

    def top_shapes(self, shapes: Shapes) -> Shapes:
        if four_axes(shapes[0])[1] != (count := self.params[0].count):
            raise DefinitionError(f"it has {count} channels, but its bottom now has {shapes[0]}.")
        return shapes

    def stored(self, params: Tensors) -> tuple[Tensor, Tensor, float]:
        """The mean, the variance and the eps that stand in for those of the batch."""
        raise NotImplementedError

    def _by_stored(self, x: Tensor, params: Tensors) -> Normalized:
        return Normalized(x, *self.stored(params), of_batch=False)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x, (weight, bias, *_) = inputs[0], (each.flatten() for each in params)
        if self.use_stored:
            zeros = torch.zeros_like(weight)
            return [self._by_stored(x, params)(weight, bias), zeros, zeros]
        variance, mean = torch.var_mean(x, [0, *range(2, x.dim())], correction=0)
        if x.numel() == x.shape[1]:  # One value: Caffe gets exact zeros, and torch noise.
            x = x - x
        if tracing.to_onnx():
            return [Normalized(x, mean, variance, self.eps, True)(weight, bias), mean, variance]
        y, *_ = torch.native_batch_norm(x, weight, bias, None, None, True, 0, self.eps)
        return [y, mean, variance]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        x, params = bottom[0].data, [blob.data for blob in self.params]
        if self.use_stored:
            self._normalized = self._by_stored(x, params)
        else:
            mean, variance = moments = torch.batch_norm_update_stats(x, None, None, 0)
            self.accumulate(params, moments)
            for blob, values in zip(top[1:], moments, strict=False):
                blob.data = values
            if x.numel() == x.shape[1]:
                x, mean = x - x, mean - mean
            self._normalized = Normalized(x, mean, variance, self.eps, of_batch=True)
        top[0].give_data(self._normalized(params[0].flatten(), params[1].flatten()))

    def forget(self) -> None:
        vars(self).pop("_normalized", None)

    def _gradients(self, top: Blobs) -> tuple[Tensor, Tensor, Tensor]:
        dy = top[0].diff.reshape(self._normalized.x.shape)
        return self._normalized.gradients(dy, self.params[0].data.flatten())

    def mixes_records(self) -> bool:
        return not self.use_stored

    def as_affine(self) -> tuple[Doubles, Doubles] | None:
        return self.stored_affine() if self.use_stored and len(self.definition.top) == 1 else None

    def stored_affine(self) -> tuple[Doubles, Doubles]:
        params = [blob.data.flatten().double() for blob in self.params]
        mean, variance, eps = self.stored(params)
        factor = params[0] * (variance + eps).rsqrt()
        both = to_array(torch.stack([factor, params[1] - mean * factor])).astype(np.float64)
        return both[0], both[1]


class SegNetBN(BN, kind="BN", fork=SEGNET):
    """SegNet's: y = weight (x - mean) / sqrt(variance + 1e-9) + bias, by channel.

    With `bn_mode: INFERENCE`, y = weight x + bias.

    Bottoms: x (N, C, H, W), where the last axes may be left out.
    Tops: y (N, C, H, W); optionally the batch's mean (1, C, 1, 1), and then its variance.
    Parameters: weight (1, C, 1, 1) and bias (1, C, 1, 1).
    Surprises: It stores no statistics, and uses those of the batch in TEST too. Without
        `scale_filler` the weight starts at 0. Backward replaces the parameters' diffs, so with
        `iter_size` only the last pass counts. In place, INFERENCE takes the weight's gradient from
        its own result.
    """

    top_count = (1, 3)
    skip_tag = "bn_layer.cpp:65"
    param_names: tuple[str, ...] = WEIGHT_AND_BIAS
    eps = 1e-9

    def configure(self) -> None:
        super().configure()
        self.reads_bottom = self.use_stored = self.options.bn_mode == self.options.INFERENCE

    def setup(self, shapes: Shapes) -> None:
        self.add_param(self._param_shape(shapes), self.options.scale_filler)
        self.add_param(self._param_shape(shapes), self.options.shift_filler)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        return [four_axes(super().top_shapes(shapes)[0]), *[self._param_shape(shapes)] * 2]

    def stored(self, params: Tensors) -> tuple[Tensor, Tensor, float]:
        zeros = torch.zeros_like(params[0].flatten())
        return zeros, zeros + 1, 0

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        """Writes all three diffs, whether they are wanted or not."""
        if self.use_stored:
            self._normalized.x = bottom[0].data
        dx, self.params[0].diff, self.params[1].diff = self._gradients(top)
        bottom[0].give_diff(dx)


class PSPNetBN(BN, kind="BN", fork=PSPNET):
    """PSPNet's: y = weight (x - mean) / sqrt(variance + eps) + bias, by channel.

    TRAIN uses the statistics of the batch, and TEST the stored ones. `frozen` uses the stored ones
    in both, and learns nothing.

    Bottoms: x (N, C, H, W), where the last axes may be left out.
    Tops: y, shaped as x.
    Parameters: weight, bias, running_mean and running_var, each (1, C, 1, 1). The last two follow
        r = momentum r + (1 - momentum) batch, with the biased variance.
    Surprises: Without `slope_filler` the weight starts at 0. So does the stored variance, unless
        it is `frozen`. In TEST, backward is that of TRAIN, and so is not the true gradient.
    """

    skip_tag = "bn_layer.cpp:19"
    param_names: tuple[str, ...] = WEIGHT_AND_BIAS + RUNNING[:2]
    keeps_statistics = changes_params = True
    first_statistic = 2

    def configure(self) -> None:
        super().configure()
        self.eps, self.use_stored = self.options.eps, self.options.frozen or not self.training
        self._stop_learning()

    def _stop_learning(self) -> None:
        specs = self.definition.param
        while len(specs) < 4:
            specs.add()
        for spec in specs[0 if self.options.frozen else 2 : 4]:
            spec.lr_mult = spec.decay_mult = 0

    def _first_spread(self) -> float:
        return float(self.options.frozen)

    def setup(self, shapes: Shapes) -> None:
        statistics = fillers.constant(0), fillers.constant(self._first_spread())
        for filler in (self.options.slope_filler, self.options.bias_filler, *statistics):
            self.add_param(self._param_shape(shapes), filler)

    def accepts(self, index: int, values: StoredBlob) -> bool:
        """The three forks of this kin differ in the axes of their blobs."""
        count = self.params[index].count
        if self.param_axes == 4 and values.fits((1, count)) and not values.fits((1, count, 1, 1)):
            doubt = (
                f"BN weights of two axes come from {TSN} or {LSOFTMAX}, and are read as those of "
                f"{TSN}. The other needs --dialect {LSOFTMAX}."
            )
            if self.context.first_time(doubt):
                glog.warn(doubt)
        return values.fits((1, count)) or values.fits((1, count, 1, 1))

    def stored(self, params: Tensors) -> tuple[Tensor, Tensor, float]:
        return params[2].flatten(), params[3].flatten(), self.eps

    def accumulate(self, totals: Tensors, kept: Tensors) -> None:
        if not self.use_stored:
            momentum = self.options.momentum
            for total, term in zip(totals[2:], kept, strict=True):
                total.mul_(momentum).add_(term.detach().view_as(total), alpha=1 - momentum)

    def fix_statistics(self, changed: LayerParameter, fixed: bool) -> None:
        changed.bn_param.frozen = fixed

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        learns = self._normalized.of_batch = not self.options.frozen
        dx, *gradients = self._gradients(top)
        for index, gradient in enumerate(gradients):
            if learns and self.wants_gradient[index]:
                self.params[index].add_to_diff(gradient)
        if propagate_down[0]:
            bottom[0].give_diff(dx)


class TSNBN(PSPNetBN, kind="BN", fork=TSN):
    """TSN's, with the same formula and shapes as PSPNet's. But its parameters are (1, C)."""

    param_axes = 2


class LSoftmaxBN(PSPNetBN, kind="BN", fork=LSOFTMAX):
    """L-Softmax's: y = weight (x - mean) inverse_std + bias, by channel.

    It is an early form of PSPNet's, which stores 1 / sqrt(variance + eps), from 1 on.

    Bottoms: x (N, C, H, W), where the last axes may be left out.
    Tops: y, shaped as x.
    Parameters: weight, bias, running_mean and running_inverse_std, each (1, C).
    Surprises: It leaves `lr_mult` and `decay_mult` as they are written, so by default weight decay
        shrinks the statistics too.
    """

    param_axes = 2
    param_names = (*WEIGHT_AND_BIAS, RUNNING[0], RUNNING[2])

    def _stop_learning(self) -> None:
        self.own_gradient = self.options.frozen

    def _first_spread(self) -> float:
        return 1

    def stored(self, params: Tensors) -> tuple[Tensor, Tensor, float]:
        return params[2].flatten(), params[3].flatten() ** -2, 0

    def accumulate(self, totals: Tensors, kept: Tensors) -> None:
        super().accumulate(totals, [kept[0], (kept[1] + self.eps).rsqrt()])
