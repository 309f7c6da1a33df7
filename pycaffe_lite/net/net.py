"""A net: named blobs, and layers that are walked forward and backward over them."""

from __future__ import annotations

from contextlib import ExitStack
from typing import NamedTuple, Self

import torch
from torch import Tensor

from pycaffe_lite.errors import CaffeError, DefinitionError
from pycaffe_lite.formats import schema, text_dump
from pycaffe_lite.formats.place import Located
from pycaffe_lite.layer_types.blob import Blob
from pycaffe_lite.layer_types.context import Context
from pycaffe_lite.logs import glog
from pycaffe_lite.net import debug_info
from pycaffe_lite.net.builder import Builder, unsupported_types
from pycaffe_lite.net.rules import select_layers


class Output(NamedTuple):
    """A blob that no layer reads."""

    name: str
    blob: Blob
    loss_weight: float


class Net:
    """Built for the state in its definition. Close it to release its files and threads."""

    def __init__(self, definition: Located, context: Context) -> None:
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
            builder.build(chosen, message)
            self._resources = resources.pop_all()
        self.nodes, self.blobs, self.params = builder.nodes, builder.blobs, builder.params
        self.layers = [node.layer for node in self.nodes]
        self.outputs = [
            Output(name, self.blobs[name], weight)
            for name, weight in sorted(builder.unread.items())
        ]
        for output in self.outputs:
            glog.caffe("net.cpp:242", f"This network produces output {output.name}")
        glog.caffe("net.cpp:255", "Network initialization done.")

    def forward(self) -> Tensor:
        """Run all layers, and return the loss."""
        loss = torch.zeros((), dtype=torch.float32, device=self.context.device)
        for node in self.nodes:
            try:
                node.forward()
            except CaffeError as error:
                raise error.within(node.layer.description) from error.__cause__
            for blob, weight in zip(node.top, node.loss_weights, strict=True):
                if weight:
                    loss += (blob.data * blob.diff).sum()
            if self.debug_info:
                debug_info.log_forward(node)
        return loss

    def backward(self) -> None:
        for node in reversed(self.nodes):
            if not node.needs_backward:
                continue
            try:
                node.backward()
            except CaffeError as error:
                raise error.within(node.layer.description) from error.__cause__
            if self.debug_info:
                debug_info.log_backward(node)
        if self.debug_info:
            debug_info.log_totals([param.blob for param in self.params.learnable])

    def clear_param_diffs(self) -> None:
        for param in self.params.learnable:
            param.blob.clear_diff()

    def update(self) -> None:
        """Subtract each parameter's diff from its data."""
        for param in self.params.learnable:
            param.blob.data.sub_(param.blob.diff)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()


def _log_definition(definition: Located, chosen: list[Located]) -> None:
    shown = schema.copy_of(definition.message)
    shown.ClearField("layer")
    shown.layer.extend(layer.message for layer in chosen)
    glog.caffe("net.cpp:51", f"Initializing net from parameters: \n{text_dump.dump(shown)}")
