"""Create a net's layers and blobs one by one, with the lines that Caffe logs on the way."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

from pycaffe_lite import glog
from pycaffe_lite.core import fillers
from pycaffe_lite.core.blob import Blob
from pycaffe_lite.core.context import Context
from pycaffe_lite.core.layer import Layer, log_creation
from pycaffe_lite.core.traits import Traits
from pycaffe_lite.errors import DefinitionError, at, did_you_mean
from pycaffe_lite.formats import paths, unsupported_forks
from pycaffe_lite.formats.caffe_pb2 import LayerParameter, NetParameter
from pycaffe_lite.formats.place import LocatedLayer, describe_layer
from pycaffe_lite.layer_types import REGISTRY
from pycaffe_lite.net.alignment import align
from pycaffe_lite.net.backward_plan import plan_backward
from pycaffe_lite.net.node import Node
from pycaffe_lite.net.params import Params
from pycaffe_lite.net.splits import insert_splits

AUTOMATIC_TOP = "(automatic)"


def unsupported_types(layers: Sequence[LocatedLayer]) -> list[str]:
    """A message for each such type, at its first use."""
    uses: dict[str, list[LocatedLayer]] = {}
    for layer in layers:
        if layer.message.type not in REGISTRY:
            uses.setdefault(layer.message.type, []).append(layer)
    faults = []
    for kind, (first, *others) in uses.items():
        hint = (
            unsupported_forks.origin(kind)
            or did_you_mean(kind, REGISTRY)
            or " A --plugin can add it."
        )
        lines = ", ".join(str(layer.place.line) for layer in others)
        again = f" It is also used on line {lines}." if others else ""
        faults.append(f"{describe_layer(first)}: this type is not supported.{hint}{again}")
    return faults


class Builder:
    def __init__(self, context: Context, resources: ExitStack) -> None:
        self._context, self._resources = context, resources
        self._writers: dict[str, str] = {}  # blob name -> the layer that made it
        self._bytes = 0
        self.nodes: list[Node] = []
        self.params = Params()
        self.blobs: dict[str, Blob] = {}  # in the order of creation
        self.unread: dict[str, float] = {}  # blob name -> loss weight

    def build(self, layers: Sequence[LocatedLayer], definition: NetParameter) -> None:
        """`layers` are those of the definition that its state selects."""
        for source in insert_splits(layers, definition.layer):
            if not source.message.HasField("phase"):
                source.message.phase = definition.state.phase
            self._add(source)
        plan_backward(self.nodes, definition.force_backward)

    def _add(self, source: LocatedLayer) -> None:
        with at(describe_layer(source)):
            log_creation(source.message.name)
            self._context.inputs += [source.place.path, *paths.find_inputs(source)]
            kind = REGISTRY.choose(source.message, self._context.dialect)
            node = Node(kind(source, self._context))
            self._resources.enter_context(node.layer.resources)
            check_counts(node.layer)
            self.configure(node.layer)
            glog.caffe("net.cpp:84", f"Creating Layer {node.layer.name}")
            self._connect(node)
            self.set_up(node)
            self._set_loss_weights(node)
            self._log_tops(node)
            # As written: a BatchNorm without `param` blocks counts as learning here.
            rates = dict(enumerate(spec.lr_mult for spec in source.message.param))
            node.layer.wants_gradient = [
                rates.get(i, 1) != 0 for i in range(self.param_count(node))
            ]
            self.nodes.append(node)
            self.add_params(node)

    # The four steps that a check without data does otherwise.

    def configure(self, layer: Layer) -> None:
        layer.configure()

    def set_up(self, node: Node) -> None:
        layer = node.layer
        align(node, self.nodes)
        layer.setup([blob.shape for blob in node.bottom])
        node.reshape()
        if len(layer.given_blobs) > len(layer.params):
            raise DefinitionError(
                f"its definition holds {len(layer.given_blobs)} `blobs`, "
                f"but it has {len(layer.params)} parameters."
            )

    def param_count(self, node: Node) -> int:
        return len(node.layer.params)

    def add_params(self, node: Node) -> None:
        self.params.add(node.layer)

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
        while len(node.top) < max(layer.is_loss, layer.automatic_tops):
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
                blob.diff = self._context.filled(fillers.constant(weight), blob.shape)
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


def count_fault(definition: LayerParameter, traits: type[Traits]) -> str | None:
    """What is wrong with the number of its bottoms or tops, if anything."""
    for what, found, (least, most) in (
        ("bottom", len(definition.bottom), traits.bottom_count),
        ("top", max(len(definition.top), traits.is_loss), traits.top_count),
    ):
        if found < least or (most is not None and found > most):
            span = {None: f"at least {least}", least: str(least)}.get(most, f"{least} to {most}")
            plural = "" if (most or least) == 1 else "s"
            return f"it takes {span} {what}{plural}, but has {found}."
    return None


def check_counts(layer: Layer) -> None:
    if fault := count_fault(layer.definition, type(layer)):
        raise DefinitionError(fault)
    bottoms, flags = len(layer.definition.bottom), len(layer.definition.propagate_down)
    if flags not in (0, bottoms):
        raise DefinitionError(
            f"it has {flags} propagate_down values for {bottoms} bottoms. "
            "Give one for each, or none."
        )
