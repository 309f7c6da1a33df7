"""Create a net's layers and blobs one by one, with the lines that Caffe logs on the way."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

import torch

from pycaffe_lite.errors import DefinitionError, at, did_you_mean
from pycaffe_lite.formats.place import Located, describe_layer
from pycaffe_lite.layer_types.base import REGISTRY, Count, log_creation
from pycaffe_lite.layer_types.blob import Blob
from pycaffe_lite.layer_types.context import Context
from pycaffe_lite.logs import glog
from pycaffe_lite.net.node import Node
from pycaffe_lite.net.params import Params

AUTOMATIC_TOP = "(automatic)"


def check_types(layers: Sequence[Located]) -> None:
    """Name every unsupported type at once, before any data is opened."""
    first_uses: dict[str, Located] = {}
    for layer in layers:
        if layer.message.type not in REGISTRY:
            first_uses.setdefault(layer.message.type, layer)
    if first_uses:
        faults = [
            f"{describe_layer(layer)}: this type is not supported.{did_you_mean(kind, REGISTRY)}"
            for kind, layer in first_uses.items()
        ]
        supported = f"The supported types are {', '.join(sorted(REGISTRY))}."
        raise DefinitionError("\n".join([*faults, supported]))


class Builder:
    def __init__(self, context: Context, resources: ExitStack) -> None:
        self._context, self._resources = context, resources
        self._writers: dict[str, str] = {}  # blob name -> the layer that made it
        self._bytes = 0
        self.nodes: list[Node] = []
        self.params = Params()
        self.blobs: dict[str, Blob] = {}  # in the order of creation
        self.unread: dict[str, float] = {}  # blob name -> loss weight

    def add(self, source: Located) -> None:
        with at(describe_layer(source)):
            log_creation(source.message.name)
            layer = REGISTRY[source.message.type](source, self._context)
            self._resources.callback(layer.close)
            glog.caffe("net.cpp:84", f"Creating Layer {layer.name}")
            node = Node(layer)
            self._connect(node)
            _check_counts(node)
            layer.setup([blob.shape for blob in node.bottom])
            node.reshape()
            if len(layer.given_blobs) > len(layer.params):
                raise DefinitionError(
                    f"its definition holds {len(layer.given_blobs)} `blobs`, "
                    f"but it has {len(layer.params)} parameters."
                )
            self._set_loss_weights(node)
            self._log_tops(node)
            # As written: a BatchNorm without `param` blocks counts as learning here.
            rates = dict(enumerate(spec.lr_mult for spec in source.message.param))
            layer.wants_gradient = [rates.get(i, 1) != 0 for i in range(len(layer.params))]
            self.params.add(layer)
            self.nodes.append(node)

    def _connect(self, node: Node) -> None:
        layer, bottoms = node.layer, node.layer.definition.bottom
        for name in bottoms:
            glog.caffe("net.cpp:406", f"{layer.name} <- {name}")
            node.bottom.append(self.blobs[name])
            self.unread.pop(name, None)
        for index, name in enumerate(layer.definition.top):
            if bottoms[index : index + 1] == [name]:
                glog.caffe("net.cpp:367", f"{layer.name} -> {name} (in-place)")
            elif name in self.blobs:
                raise DefinitionError(
                    f'its top "{name}" is already the top of layer "{self._writers[name]}". '
                    "Only a layer that is the sole reader of a blob may write to it again, in "
                    "place. Give this top another name."
                )
            else:
                glog.caffe("net.cpp:380", f"{layer.name} -> {name}")
                self.blobs[name], self._writers[name] = Blob(self._context.device), layer.name
            node.top.append(self.blobs[name])
            node.top_names.append(name)
        if layer.is_loss and not node.top:
            glog.caffe("net.cpp:380", f"{layer.name} -> {AUTOMATIC_TOP}")
            node.top.append(Blob(self._context.device))
            node.top_names.append(AUTOMATIC_TOP)

    def _set_loss_weights(self, node: Node) -> None:
        """A weight is stored once, as the top's diff. The loss is the sum of data times diff."""
        weights = node.layer.definition.loss_weight
        if node.layer.is_loss and not weights:
            weights.append(1)
        if len(weights) not in (0, len(node.top)):
            raise DefinitionError(
                f"it has {len(weights)} loss_weight values for {len(node.top)} tops. "
                "Give one for each."
            )
        node.loss_weights = list(weights) or [0] * len(node.top)
        for blob, weight in zip(node.top, node.loss_weights, strict=True):
            if weight:
                blob.diff = torch.full(blob.shape, weight, dtype=torch.float32, device=blob.device)
        self.unread.update(zip(node.layer.definition.top, node.loss_weights, strict=False))

    def _log_tops(self, node: Node) -> None:
        glog.caffe("net.cpp:122", f"Setting up {node.layer.name}")
        for blob, weight in zip(node.top, node.loss_weights, strict=True):
            sizes = "".join(f"{size} " for size in blob.shape)
            glog.caffe("net.cpp:129", f"Top shape: {sizes}({blob.count})")
            if weight:
                glog.caffe("net.cpp:132", f"    with loss weight {glog.number(weight)}")
            self._bytes += 4 * blob.count
        glog.caffe("net.cpp:137", f"Memory required for data: {self._bytes}")


def _check_counts(node: Node) -> None:
    layer = node.layer
    _check_count("bottom", len(node.bottom), layer.bottom_count)
    _check_count("top", len(node.top), layer.top_count)
    flags = len(layer.definition.propagate_down)
    if flags not in (0, len(node.bottom)):
        raise DefinitionError(
            f"it has {flags} propagate_down values for {len(node.bottom)} bottoms. "
            "Give one for each, or none."
        )


def _check_count(what: str, found: int, allowed: Count) -> None:
    least, most = allowed
    if found < least or (most is not None and found > most):
        span = {None: f"at least {least}", least: str(least)}.get(most, f"{least} to {most}")
        plural = "" if span.endswith(" 1") or span == "1" else "s"
        raise DefinitionError(f"it takes {span} {what}{plural}, but has {found}.")
