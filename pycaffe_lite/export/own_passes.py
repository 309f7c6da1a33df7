"""A layer's own forward and backward pass as one step of autograd, where it has its own rules."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from pycaffe_lite.core.blob import Blob
from pycaffe_lite.core.layer import Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.kernels import tracing


def are_real(tensors: Tensors) -> bool:
    """Whether they have values, and no tracer watches them."""
    plain = all(type(x) in (Tensor, torch.nn.Parameter) for x in tensors)
    return plain and not (torch.compiler.is_compiling() or tracing.by_jit())


def scores(layer: Layer) -> bool:
    """Such a layer checks its labels and may count its passes, which no trace can do."""
    return layer.is_loss or (layer.needs_labels and len(layer.definition.bottom) > 1)


def applies(layer: Layer, training: bool, real: bool) -> bool:
    if not scores(layer):
        overwrites = layer.changes_params and not layer.keeps_statistics
        return training and (layer.own_gradient or overwrites)
    if not real and _counter_names(layer):
        raise DefinitionError("it depends on its earlier passes, so it cannot be traced.")
    return real


def _counter_names(layer: Layer) -> Sequence[str]:
    return layer.carried if scores(layer) and layer.hidden_parts() else ()


def counters_of(layer: Layer) -> dict[str, Tensor]:
    """What it carries from pass to pass, as it starts: whole numbers, and tensors of zeros."""
    values = {name: getattr(layer, name) for name in _counter_names(layer)}
    return {
        name: torch.tensor(x) if isinstance(x, int) else torch.zeros(len(x), *x[0].shape)
        for name, x in values.items()
    }


def run(
    layer: Layer, training: bool, inputs: Tensors, params: Tensors, counters: Tensors, tops: Shapes
) -> list[Tensor]:
    """Only in training does the pass change the parameters and the counters."""
    tensors = [*inputs, *params]
    dtype = torch.float64 if any(x.dtype == torch.float64 for x in tensors) else torch.float32
    one = _Pass(layer, tensors[0].device, tops)
    carried = dict(zip(_counter_names(layer), counters, strict=True))
    for name, x in carried.items():
        setattr(one.layer, name, list(x.clone()) if x.is_floating_point() else int(x))
    results = _Function.apply(one, *(x.to(dtype) for x in tensors))  # type: ignore[no-untyped-call]
    if training:
        with torch.no_grad():
            for name, x in carried.items():
                value = getattr(one.layer, name)
                x.copy_(torch.stack(value) if x.is_floating_point() else torch.tensor(value))
            for x, blob in zip(
                params, one.layer.params if layer.changes_params else (), strict=False
            ):
                # Through `data`, so that autograd still takes an earlier pass that read it.
                (x.data if are_real([x]) else x).copy_(blob.data.reshape(x.shape))
    return list(results)


class _Pass:
    """With a layer of its own, so that several passes can wait for their gradients."""

    def __init__(self, layer: Layer, device: torch.device, tops: Shapes) -> None:
        self.layer, self._device = copy.copy(layer), device
        self.layer.context = dataclasses.replace(layer.context, device=device)
        for name, value in vars(layer).items():
            if isinstance(value, Tensor) and not value.is_meta:
                setattr(self.layer, name, value.to(device))
        self.layer.params = [Blob(device, blob.shape) for blob in layer.params]
        self._bottom, self._top = list[Blob](), [Blob(device, shape) for shape in tops]

    def forward(self, tensors: Tensors) -> tuple[Tensor, ...]:
        layer, count = self.layer, len(tensors) - len(self.layer.params)
        self._bottom = [Blob(self._device, tuple(x.shape)) for x in tensors[:count]]
        for blob, x in zip([*self._bottom, *layer.params], tensors, strict=True):
            is_overwritten = layer.changes_params and blob in layer.params
            blob.data = x.detach().clone() if is_overwritten else x.detach()
        with torch.autocast(self._device.type, enabled=False):
            layer.forward(self._bottom, self._top)
        return tuple(blob.data.clone() for blob in self._top)

    def backward(self, gradients: Tensors, wanted: Sequence[bool]) -> list[Tensor | None]:
        layer, count = self.layer, len(self._bottom)
        labels = [index for index in layer.label_bottoms if index < count]
        wanted = [want and index not in labels for index, want in enumerate(wanted)]
        layer.wants_gradient, blobs = wanted[count:], [*self._bottom, *layer.params]
        for blob in blobs:
            blob.clear_diff()
        for blob, gradient in zip(self._top, gradients, strict=True):
            blob.diff = gradient.contiguous()
        with torch.autocast(self._device.type, enabled=False):
            layer.backward(self._top, wanted[:count], self._bottom)
        return [
            blob.diff if want and not blob.diff_buffer.is_blank else None
            for blob, want in zip(blobs, wanted, strict=True)
        ]


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, one: _Pass, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.one, ctx.shapes = one, [x.shape for x in tensors]
        return one.forward(tensors)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        found = ctx.one.backward(gradients, ctx.needs_input_grad[1:])
        pairs = zip(found, ctx.shapes, strict=True)
        return None, *(None if x is None else x.reshape(shape) for x, shape in pairs)
