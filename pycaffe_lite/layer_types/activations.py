"""Activations, Dropout and Softmax."""

from __future__ import annotations

import torch
from torch import Tensor

from pycaffe_lite.core import fillers, random_tensors
from pycaffe_lite.core.checks import canonical_axis, channels
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.kernels import memory_order, prelu

_aten = torch.ops.aten


class ReLU(Layer, kind="ReLU"):
    """y = max(x, 0) + negative_slope min(x, 0)

    Bottoms: x (...).
    Tops: y, shaped as x.
    Surprises: Backward reads the bottom as it is by then. In place, that is the layer's own output,
        so a slope below 0 gets a false gradient.
    """

    reads_bottom = True
    kinks = (0,)
    is_activation = keeps_sign = True
    saturates = True

    def setup(self, shapes: Shapes) -> None:
        self._slope: float = self.definition.relu_param.negative_slope

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = inputs[0]
        return [torch.nn.functional.leaky_relu(x, self._slope) if self._slope else x.relu()]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        x, unshared = bottom[0].take_data()
        if unshared and top[0] is bottom[0]:
            top[0].data = (
                torch.nn.functional.leaky_relu_(x, self._slope) if self._slope else x.relu_()
            )
        else:
            top[0].data = self.compute([x], [])[0]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if not propagate_down[0]:
            return
        (dy, unshared), x = top[0].take_diff(), bottom[0].data
        if unshared and top[0] is bottom[0]:
            dx = _aten.leaky_relu_backward.grad_input(dy, x, self._slope, False, grad_input=dy)
        else:
            dx = _aten.leaky_relu_backward(dy, x, self._slope, False)
        bottom[0].give_diff(dx)

    @property
    def spoils_itself(self) -> bool:
        return self.definition.relu_param.negative_slope < 0


class PReLU(Layer, kind="PReLU"):
    """y = max(x, 0) + weight min(x, 0), with a learned slope for each channel.

    Bottoms: x (N, C, ...).
    Tops: y, shaped as x.
    Parameters: weight (C), or () with `channel_shared`. It starts at 0.25.
    """

    follows_params = True
    skip_tag = "prelu_layer.cpp:20"
    param_names = ("weight",)
    keeps_sign = True

    def configure(self) -> None:
        self.reads_bottom = self.definition.top[0] != self.definition.bottom[0]

    def setup(self, shapes: Shapes) -> None:
        options, count = self.definition.prelu_param, channels(shapes[0])
        filler = options.filler if options.HasField("filler") else fillers.constant(0.25)
        self.add_param(() if options.channel_shared else (count,), filler)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        slopes = self.params[0].shape
        if slopes and shapes[0][1:2] != slopes:
            raise DefinitionError(f"it has {slopes[0]} slopes, but its bottom now has {shapes[0]}.")
        return shapes

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [torch.prelu(inputs[0], params[0]), inputs[0]]

    def infer(self, bottom: Blobs, top: Blobs) -> None:
        top[0].data = prelu.forward(bottom[0].data, self.params[0].data)

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        x = self.kept[0] if top[0] is bottom[0] else bottom[0].data
        slopes, dy = self.params[0], top[0].diff
        if propagate_down[0] and x.dim() == 4 and memory_order.is_channels_last(x):
            dx, by_channel = prelu.gradients(x, memory_order.like(dy, x), slopes.data)
            bottom[0].give_diff(dx)
            if self.wants_gradient[0]:
                slopes.add_to_diff(by_channel if slopes.shape else by_channel.sum())
            return
        if self.wants_gradient[0]:
            terms = x.clamp(max=0).mul_(dy)
            slopes.add_to_diff(memory_order.sum_by_channel(terms) if slopes.shape else terms.sum())
        if propagate_down[0]:
            by_channel = slopes.data.reshape(-1, *(1,) * (x.dim() - 2))
            passed = _aten.threshold_backward(dy, x, 0)
            bottom[0].diff = passed.addcmul_(dy - passed, by_channel)


class TanH(Layer, kind="TanH"):
    """y = tanh(x)

    Bottoms: x (...).
    Tops: y, shaped as x.
    Surprises: Backward reads the top, so a later in-place layer changes the gradient.
    """

    reads_top = True
    is_activation = keeps_sign = True

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [inputs[0].tanh()]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            bottom[0].diff = _aten.tanh_backward(top[0].diff, top[0].data)


class Sigmoid(Layer, kind="Sigmoid"):
    """y = 1 / (1 + exp(-x))

    Bottoms: x (...).
    Tops: y, shaped as x.
    Surprises: Backward reads the top, so a later in-place layer changes the gradient.
    """

    gives_probabilities = True
    reads_top = True
    is_activation = True
    saturates = True
    restates = True

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [inputs[0].sigmoid()]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            bottom[0].diff = _aten.sigmoid_backward(top[0].diff, top[0].data)


class ELU(Layer, kind="ELU"):
    """y = x above 0, else alpha (exp(x) - 1)

    Bottoms: x (...).
    Tops: y, shaped as x.
    Surprises: Backward takes the slope below 0 as alpha + y, from the top as it is by then.
    """

    reads_bottom = reads_top = True
    kinks = (0,)
    is_activation = keeps_sign = True

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [torch.nn.functional.elu(inputs[0], self.definition.elu_param.alpha)]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            dy, slope = top[0].diff, top[0].data + self.definition.elu_param.alpha
            bottom[0].diff = torch.where(bottom[0].data > 0, dy, dy * slope)


class Swish(Layer, kind="Swish"):
    """y = x s, with s = sigmoid(beta x)

    Bottoms: x (...).
    Tops: y, shaped as x.
    Surprises: Backward takes the slope as s + beta y (1 - s), from the top as it is by then.
    """

    reads_top = True
    is_activation = True

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        s = (inputs[0] * self.definition.swish_param.beta).sigmoid()
        return [inputs[0] * s, s]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            s, beta = self.kept[0], self.definition.swish_param.beta
            bottom[0].diff = top[0].diff * s.addcmul(top[0].data, 1 - s, value=beta)


class BNLL(Layer, kind="BNLL"):
    """y = log(1 + exp(x))

    Bottoms: x (...).
    Tops: y, shaped as x.
    Surprises: Backward reads the bottom, so in place the gradient is false.
    """

    reads_bottom = True

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [torch.nn.functional.softplus(inputs[0])]


class Dropout(Layer, kind="Dropout"):
    """In TRAIN, y = 0 with the chance dropout_ratio, else x / (1 - dropout_ratio). TEST gives x.

    With Faster R-CNN's `scale_train: false`, TRAIN does not divide, and TEST multiplies by 1 -
    dropout_ratio. With SegNet's `sample_weights_test`, TEST is as TRAIN. With caffe-windows'
    `sqrt_scale`, the divisor is its square root.

    Bottoms: x (...).
    Tops: y, shaped as x.
    Surprises: It draws once for each element in row-major order, from the stream that the fillers
        use too.
    """

    keeps_sign = True
    restates = True

    def setup(self, shapes: Shapes) -> None:
        self._ratio: float = self.definition.dropout_param.dropout_ratio
        self._scales_up: bool = self.definition.dropout_param.scale_train
        self.drops: bool = self.training or self.definition.dropout_param.sample_weights_test
        if self.drops and not 0 <= self._ratio < 1:
            raise DefinitionError(f"dropout_ratio must be from 0 to below 1, not {self._ratio:g}.")

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = inputs[0]
        if not self.drops:
            return [x if self._scales_up else x * (1 - self._ratio)]
        factors = self._draw_factors(x)
        return [x * factors, factors]

    def _draw_factors(self, x: Tensor) -> Tensor:
        factors = random_tensors.bernoulli(self.context, x, 1 - self._ratio)
        power = 0.5 if self.definition.dropout_param.sqrt_scale else 1
        return factors.mul_(1 / (1 - self._ratio) ** power) if self._scales_up else factors

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if propagate_down[0]:
            dy = top[0].diff
            bottom[0].diff = dy * self.kept[0] if self.drops else self.compute([dy], [])[0]


class Softmax(Layer, kind="Softmax"):
    """y = exp(x) / sum(exp(x)), along `axis`.

    Bottoms: x (...).
    Tops: y, shaped as x.
    Surprises: Backward reads the top, and writes the bottom's diff whether it is wanted or not.
    """

    gives_probabilities = True
    reads_top = True
    saturates = True
    restates = True

    def top_shapes(self, shapes: Shapes) -> Shapes:
        self._axis = canonical_axis(self.definition.softmax_param.axis, shapes[0])
        return shapes

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [inputs[0].softmax(self._axis)]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        y, dy = top[0].data, top[0].diff
        bottom[0].diff = (dy - (dy * y).sum(self._axis, keepdim=True)) * y
