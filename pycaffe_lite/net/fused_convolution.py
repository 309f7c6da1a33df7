"""A convolution with the BatchNorm and Scale after it, as one step of a fast pass.

A ReLU stays a step of its own, since oneDNN's would turn NaN into 0 and so hide a broken model.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from pycaffe_lite.core.blob import Blob, sealed
from pycaffe_lite.core.layer import Layer
from pycaffe_lite.kernels import memory_order, packed, products
from pycaffe_lite.kernels.packed import PackedConvolution, Window
from pycaffe_lite.layer_types.convolution import Convolution
from pycaffe_lite.net.node import Node


def chain_at(nodes: Sequence[Node], index: int) -> list[Node]:
    """The nodes from this one on that can be one step. Empty, unless it is a 2-D convolution."""
    head = nodes[index].layer
    if not (
        packed.is_available()
        and isinstance(head, Convolution)
        and head.is_planar
        and len(nodes[index].top) == 1
    ):
        return []
    chain = [nodes[index]]
    for node in nodes[index + 1 :]:
        if node.bottom != chain[-1].top or len(node.top) != 1:
            break
        if not (node.has_params_as_made() and _is_affine(node.layer)):
            break
        chain.append(node)
    return chain


def _is_affine(layer: Layer) -> bool:
    with np.errstate(all="ignore"), sealed(layer.params):
        return (layer.keeps_statistics or not layer.changes_params) and bool(layer.as_affine())


class FusedConvolution:
    """The blobs inside the chain are worked out only if they are read, from that pass's weights."""

    def __init__(self, chain: Sequence[Node]) -> None:
        self._chain, head = chain, chain[0].layer
        assert isinstance(head, Convolution)
        self._layer, self._bottom, self._top = head, chain[0].bottom[0], chain[-1].top[0]
        self._params = [blob for node in chain for blob in node.layer.params]
        self._seals: list[object] = []
        self._window = Window(head.pad, head.stride, head.dilation, head.groups)

    def prepare(self) -> None:
        """Make `step` for the shapes and the weights as they are now."""
        seals = [blob.data_buffer.seal for blob in self._params]
        if seals != self._seals or None in seals:
            self._take_weights()
        layer, bottom, top = self._layer, self._bottom, self._top
        if not (layer.is_usual() and bottom.count):
            self.step: Callable[[], None] = self._one_by_one
            return
        taps, inner = math.prod(layer.params[0].shape[1:]), self._inner
        # Winograd's tables are made for one shape. On AMD, packed weights are as fast.
        is_candidate = bottom.shape == layer.declared and not products.prefers_onednn()
        if is_candidate and (methods := layer.methods) and methods.tiled_forward:
            convolve = self._kernel.through(methods.forward)
        else:
            convolve = self._kernel.bound(bottom.shape, top.shape, taps)

        def step() -> None:
            x = memory_order.channels_last(bottom.data)
            for blob, compute in inner:
                blob.data_buffer.defer(functools.partial(compute, x))
            top.give_data(convolve(x))

        self.step = step

    def _one_by_one(self) -> None:
        with sealed(self._params):
            for node in self._chain:
                node.layer.infer(node.bottom, node.top)

    def _take_weights(self) -> None:
        layer, self._inner = self._layer, list[tuple[Blob, Callable[[Tensor], Tensor]]]()
        with sealed(self._params), np.errstate(all="ignore"):
            factor, copy = np.ones(layer.outputs), None
            shift = layer.params[1].data.double().numpy() if layer.params[1:] else 0 * factor
            for before, node in itertools.pairwise(self._chain):
                if node.top != before.top:
                    copy = layer.params[0].data.clone() if copy is None else copy
                    compute = functools.partial(self._convolve, copy, factor, shift)
                    self._inner.append((before.top[0], compute))
                more = node.layer.as_affine()
                assert more
                factor, shift = factor * more[0], shift * more[0] + more[1]
        self._seals = [blob.data_buffer.seal for blob in self._params]

        def weights() -> tuple[Tensor, Tensor]:
            with sealed(layer.params):
                return _folded(layer.params[0].data, factor, shift)

        self._kernel = PackedConvolution(weights, self._window, layer.declared)

    def _convolve(
        self, weights: Tensor, factor: np.ndarray, shift: np.ndarray, x: Tensor
    ) -> Tensor:
        pad, stride, dilation, groups = self._window
        return torch.conv2d(x, *_folded(weights, factor, shift), stride, pad, dilation, groups)


def _folded(weights: Tensor, factor: np.ndarray, shift: np.ndarray) -> tuple[Tensor, Tensor]:
    factors, bias = (torch.from_numpy(each).float() for each in (factor, shift))
    return memory_order.channels_last(weights * factors.view(-1, 1, 1, 1)), bias
