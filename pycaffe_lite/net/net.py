"""A net: named blobs, and layers that are walked forward and backward over them."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from pycaffe_lite import glog
from pycaffe_lite.core import spinning
from pycaffe_lite.core.blob import Blob
from pycaffe_lite.core.context import Context
from pycaffe_lite.errors import DefinitionError, at
from pycaffe_lite.formats import moves, schema, text_dump
from pycaffe_lite.formats.place import LocatedLayer, LocatedNet
from pycaffe_lite.net import debug_info, memory
from pycaffe_lite.net.builder import Builder, unsupported_types
from pycaffe_lite.net.fast_pass import FastPasses, Stretch
from pycaffe_lite.net.include_rules import select_layers
from pycaffe_lite.net.passes import run


class Output(NamedTuple):
    """A blob that no layer reads."""

    name: str
    blob: Blob
    loss_weight: float


class Net:
    """Built for the state in its definition. Closing or dropping it frees files and threads."""

    def __init__(self, definition: LocatedNet, context: Context) -> None:
        message = definition.message
        self.name: str = message.name
        self.context = context
        self.debug_info: bool = message.debug_info
        chosen = select_layers(definition)
        _log_definition(definition, chosen)
        if faults := unsupported_types(chosen):
            raise DefinitionError("\n".join(faults))
        context.dialect.observe(message)
        with ExitStack() as resources:
            builder = Builder(context, resources)
            guard = memory.Guard(definition, chosen, context)
            with context.guarded(guard.filling):
                builder.build(chosen, message)
            guard.check(builder.nodes)
            self._resources = resources.pop_all()
        weakref.finalize(self, self._resources.close)
        self.nodes, self.blobs, self.params = builder.nodes, builder.blobs, builder.params
        self.layers = [node.layer for node in self.nodes]
        self._fast = FastPasses(self.nodes)
        # Each is called with the index of a layer, if a pass comes by it.
        self.before_forward: list[Callable[[int], object]] = []
        self.after_forward: list[Callable[[int], object]] = []
        self.before_backward: list[Callable[[int], object]] = []
        self.after_backward: list[Callable[[int], object]] = []
        self.outputs = [
            Output(name, self.blobs[name], weight)
            for name, weight in sorted(builder.unread.items())
        ]
        for output in self.outputs:
            glog.caffe("net.cpp:242", f"This network produces output {output.name}")
        glog.caffe("net.cpp:255", "Network initialization done.")

    def reshape(self) -> None:
        """Work out all shapes from those of the inputs, without a pass."""
        for node in self.nodes:
            run(node, node.reshape, "reshape")

    def forward(self, first: int = 0, last: int | None = None) -> Tensor:
        """Run the layers from index `first` to `last`, by default all, and return their loss."""
        spinning.adapt()
        loss = torch.zeros((), dtype=torch.float32, device=self.context.device)
        end = len(self.nodes) if last is None else last + 1
        is_watched = self.before_forward or self.after_forward or self.debug_info
        is_fast = self.context.tuned and not is_watched
        for index in self._fast.parts(first, end) if is_fast else range(first, end):
            if isinstance(index, Stretch):
                index.forward()
                continue
            node = self.nodes[index]
            for hook in self.before_forward:
                hook(index)
            run(node, node.forward)
            for blob, weight in zip(node.top, node.loss_weights, strict=True):
                if weight:
                    with at(node.layer.description):
                        loss += (blob.data * blob.diff).sum()
            if self.debug_info:
                debug_info.log_forward(node)
            for hook in self.after_forward:
                hook(index)
        return loss

    def backward(self) -> None:
        self.backward_between(len(self.nodes) - 1, 0)
        if self.debug_info:
            debug_info.log_totals([param.blob for param in self.params.learnable])

    def backward_between(self, last: int, first: int) -> None:
        """From the layer of index `last` down to that of index `first`."""
        spinning.adapt()
        for index in range(last, first - 1, -1):
            node = self.nodes[index]
            for hook in self.before_backward:
                hook(index)
            if node.needs_backward:
                run(node, node.backward, "backward")
                if self.debug_info:
                    debug_info.log_backward(node)
            for hook in self.after_backward:
                hook(index)

    def clear_param_diffs(self) -> None:
        for param in self.params.learnable:
            param.blob.clear_diff()

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._resources.__exit__(*failure)


def _log_definition(definition: LocatedNet, chosen: list[LocatedLayer]) -> None:
    shown = schema.copy_of(definition.message)
    shown.ClearField("layer")
    shown.layer.extend(layer.message for layer in chosen)
    shown = moves.current().applied(shown)
    glog.caffe("net.cpp:51", f"Initializing net from parameters: \n{text_dump.dump(shown)}")
