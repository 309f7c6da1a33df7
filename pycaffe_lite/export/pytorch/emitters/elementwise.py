"""Layers that work on each element, or on the same element of several blobs."""

from __future__ import annotations

import functools
import math

import torch

from pycaffe_lite.core.layer import Layer
from pycaffe_lite.export.pytorch.code import (
    Code,
    Held,
    affine,
    bracketed,
    emits,
    not_emitted,
    reshaped,
    with_axes,
)
from pycaffe_lite.export.pytorch.spelling import call, literal, unless
from pycaffe_lite.layer_types import activations, arithmetic, branching, scaling
from pycaffe_lite.layer_types.forks import metric_learning, mobile

_MODULES = {
    activations.BNLL: "nn.Softplus()",
    activations.Sigmoid: "nn.Sigmoid()",
    activations.TanH: "nn.Tanh()",
}


@emits(*_MODULES)
def plain(c: Code, layer: Layer, x: str) -> str:
    return f"{c.module(_MODULES[type(layer)])}({x})"


def _leaky(c: Code, x: str, slope: float) -> str:
    return f"{c.module(call('nn.LeakyReLU', slope) if slope else 'nn.ReLU()')}({x})"


@emits(activations.ReLU)
def relu(c: Code, layer: Layer, x: str) -> str:
    return _leaky(c, x, layer.definition.relu_param.negative_slope)


@emits(mobile.ReLU6)
def relu6(c: Code, layer: Layer, x: str) -> str:
    slope = layer.definition.relu6_param.negative_slope
    return f"{_leaky(c, x, slope)}.clamp(max=6)" if slope else f"{c.module('nn.ReLU6()')}({x})"


@emits(metric_learning.Insanity)
def insanity(c: Code, layer: Layer, x: str) -> str:
    if c.for_training:
        raise not_emitted("its random slopes")
    low, high = layer.definition.insanity_param.lb, layer.definition.insanity_param.ub
    return _leaky(c, x, math.log(abs(high / low)) / (high - low))


@emits(activations.PReLU)
def prelu(c: Code, layer: Layer, x: str) -> str:
    slopes = layer.params[0]
    return f"{c.module(call('nn.PReLU', slopes.count), weight=reshaped(slopes, (-1,)))}({x})"


@emits(activations.ELU)
def elu(c: Code, layer: Layer, x: str) -> str:
    return f"{c.module(call('nn.ELU', alpha=unless(layer.definition.elu_param.alpha, 1.0)))}({x})"


@emits(activations.Swish)
def swish(c: Code, layer: Layer, x: str) -> str:
    if (beta := layer.definition.swish_param.beta) == 1:
        return f"{c.module('nn.SiLU()')}({x})"
    return f"{x} * torch.sigmoid({affine(x, beta)})"


@emits(activations.Dropout)
def dropout(c: Code, layer: Layer, x: str) -> str:
    options = layer.definition.dropout_param
    y = f"{c.module(call('nn.Dropout', options.dropout_ratio))}({x})"
    return y if options.scale_train else affine(y, 1 - options.dropout_ratio)


@emits(arithmetic.AbsVal)
def absolute(c: Code, layer: Layer, x: str) -> str:
    return f"{x}.abs()"


@emits(arithmetic.Power)
def power(c: Code, layer: Layer, x: str) -> str:
    options = layer.definition.power_param
    if not options.power * options.scale:
        return call("torch.full_like", x, float(layer.compute([torch.zeros(())], [])[0]))
    base = affine(x, options.scale, options.shift)
    return base if options.power == 1 else call(f"{bracketed(base)}.pow", options.power)


@emits(arithmetic.Exp)
def exp(c: Code, layer: arithmetic.Exp, x: str) -> str:
    return affine(f"torch.exp({affine(x, layer.inner)})", layer.outer)


@emits(arithmetic.Log)
def log(c: Code, layer: arithmetic.Log, x: str) -> str:
    options = layer.definition.log_param
    return affine(f"torch.log({affine(x, options.scale, options.shift)})", 1 / layer.divisor)


@emits(arithmetic.Clip)
def clip(c: Code, layer: Layer, x: str) -> str:
    options = layer.definition.clip_param
    return call(f"{x}.clamp", options.min, max(options.min, options.max))


@emits(arithmetic.Threshold)
def threshold(c: Code, layer: Layer, x: str) -> str:
    return f"({x} > {literal(layer.definition.threshold_param.threshold)}).float()"


@emits(branching.Eltwise)
def eltwise(c: Code, layer: branching.Eltwise, *bottoms: str) -> str:
    if layer.operation == "PROD":
        return " * ".join(bottoms)
    if layer.operation == "MAX":
        terms = bottoms[layer.loses_first :]
        return functools.reduce(lambda a, b: f"torch.maximum({a}, {b})", terms)
    (x, factor), *rest = list(zip(bottoms, layer.coefficients, strict=True))[layer.loses_first :]
    return affine(x, factor) + "".join(f" {'+-'[k < 0]} {affine(y, abs(k))}" for y, k in rest)


@emits(scaling.Scale, scaling.Bias)
def scale_or_bias(c: Code, layer: scaling.Scale | scaling.Bias, x: str, other: str = "") -> str:
    rank, own = len(c.bottom[0]), layer.params[0].shape if layer.learned else c.bottom[1]
    ones = rank - layer.options.axis % rank - len(own) if own else 0
    shape = own + (1,) * ones
    held = [reshaped(blob, shape) for blob in layer.params]
    if isinstance(layer, scaling.Bias):
        if layer.learned:
            return f"{c.module(call('Bias', shape), bias=held[0])}({x})"
        return f"{x} + {with_axes(other, ones)}"
    is_bounded = layer.bounds != [None, None]
    if layer.learned and not is_bounded:
        made = call("Scale", shape, bias=unless(layer.has_bias, False))
        return f"{c.module(made, **dict(zip(layer.param_names, held, strict=True)))}({x})"
    factor = c.parameter(held[0]) if layer.learned else with_axes(other, ones)
    if is_bounded:
        factor = _bounded(c, factor, *layer.bounds)
    return f"{x} * {factor}" + (f" + {c.parameter(held[-1], '_bias')}" if layer.has_bias else "")


def _bounded(c: Code, factor: str, low: float | None, high: float | None) -> str:
    """caffe-windows overwrites the factor, and so passes a gradient at the bounds too."""
    if c.for_training:
        return f"overwritten({factor}, {call(f'{factor}.clamp', min=low, max=high)})"
    return call(f"{factor}.clamp", min=low, max=high)


@emits(mobile.Axpy)
def axpy(c: Code, layer: Layer, a: str, x: str, y: str) -> str:
    if len(c.bottom[0]) != len(c.bottom[1]):
        a = with_axes(f"{a}.flatten(1)", len(c.bottom[1]) - 2)
    return f"{a} * {x} + {y}"


@emits(metric_learning.ChannelScale)
def channel_scale(c: Code, layer: Layer, x: str, factors: str) -> list[str]:
    options, rank = layer.definition.channel_scale_param, len(c.bottom[0])
    is_plain = options.do_forward and options.do_backward_feature and options.do_backward_scale
    if c.for_training and (layer.params or not is_plain):
        raise not_emitted("a backward pass that is not that of its forward pass")
    if not options.do_forward:
        return [x, f"{x}.new_zeros(1)"]
    if layer.params:
        factor = call(f"{c.parameter(Held(layer.params[0]))}.clamp", max=options.max_global_scale)
        factor = call(f"{factor}.clamp", min=options.min_global_scale)
        return [f"{x} * {factor}", factor]
    if len(c.bottom[1]) != rank or c.bottom[1][2:] != c.bottom[0][2:]:
        factors = f"{factors}.reshape_as({x}[:, :1])"
    return [f"{x} * {factors}", f"{x}.new_zeros(1)"]
