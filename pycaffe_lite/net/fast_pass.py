"""Run the layers that no backward pass will visit with less work, and less Python.

A `Stretch` of them is planned for its shapes and weights, and one look tells if that plan still
holds. It gives the same result whatever the passes before it were.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter

from pycaffe_lite.core.blob import Blob
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.net.fused_convolution import FusedConvolution, chain_at
from pycaffe_lite.net.node import Node
from pycaffe_lite.net.passes import run

_MOST_SPANS = 16
_shape_of, _seal_of = attrgetter("shape"), attrgetter("data_buffer.seal")


def _is_steady(node: Node) -> bool:
    """Its tops' shapes follow from its bottoms' alone, and its results are only passed on."""
    layer = node.layer
    is_unknown = layer.is_foreign or layer.data_dependent_axis is not None or not node.bottom
    return not (is_unknown or layer.training or node.needs_backward or any(node.loss_weights))


class Stretch:
    """Steady nodes that follow one another."""

    def __init__(
        self, nodes: Sequence[Node], fused: dict[tuple[int, int], FusedConvolution]
    ) -> None:
        """`fused` has the steps that other stretches have made, and gets those of this one."""
        self._nodes, params = nodes, [blob for node in nodes for blob in node.layer.params]
        self._blobs = [*{blob: 0 for node in nodes for blob in (*node.bottom, *node.top)}, *params]
        self._parts: list[tuple[Node, FusedConvolution | None]] = []
        self._folded: list[Blob] = []  # the parameters of which a step holds a copy
        index = 0
        while index < len(nodes):
            node, chain = nodes[index], chain_at(nodes, index)
            if chain and (id(node), len(chain)) not in fused:
                fused[id(node), len(chain)] = FusedConvolution(chain)
            self._parts.append((node, fused.get((id(node), len(chain)))))
            self._folded += [blob for each in chain for blob in each.layer.params]
            index += len(chain) or 1
        self._steps: list[tuple[Node, Callable[[], None]]] = []
        self._shapes: list[Shape] = []
        self._seals: list[object] = []
        self._is_settled = False

    def forward(self) -> None:
        seals = list(map(_seal_of, self._folded))
        is_same = seals == self._seals and list(map(_shape_of, self._blobs)) == self._shapes
        # After a change it plans once more, so that weights are packed for a shape that stays.
        if not (is_same and self._is_settled):
            self._plan()
            self._is_settled = is_same and None not in seals
        for node, step in self._steps:
            run(node, step)

    def _plan(self) -> None:
        self._shapes, self._steps = [], [(node, node.forward) for node in self._nodes]
        if not all(map(Node.has_params_as_made, self._nodes)):
            return
        for node in self._nodes:
            run(node, node.reshape)
        if not all(map(Node.is_reshaped, self._nodes)):  # One changes a shape in place.
            return
        steps = []
        for node, fused in self._parts:
            if fused:
                run(node, fused.prepare)
            plain = functools.partial(node.layer.infer, node.bottom, node.top)
            steps.append((node, fused.step if fused else plain))
        self._steps, self._seals = steps, list(map(_seal_of, self._folded))
        self._shapes = list(map(_shape_of, self._blobs))


class FastPasses:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._fused: dict[tuple[int, int], FusedConvolution] = {}
        self._spans: dict[tuple[int, int], list[Stretch | int]] = {}

    def parts(self, first: int, end: int) -> Sequence[Stretch | int]:
        """The nodes of this span in order: stretches, and the indices of the others."""
        if (found := self._spans.get((first, end))) is None:
            if len(self._spans) == _MOST_SPANS:
                del self._spans[next(iter(self._spans))]
            found, nodes = [], self._nodes
            for is_steady, group in groupby(range(first, end), lambda i: _is_steady(nodes[i])):
                indices = list(group)
                steady = nodes[indices[0] : indices[-1] + 1]
                found += [Stretch(steady, self._fused)] if is_steady else indices
            self._spans[first, end] = found
        return found
