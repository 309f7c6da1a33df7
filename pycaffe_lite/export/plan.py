"""A net as steps over values that are written once, which is the form that graphs have."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import torch

from pycaffe_lite.core.blob import Blob
from pycaffe_lite.core.layer import Layer, Shapes, Tensors
from pycaffe_lite.errors import at
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.caffe_pb2 import LayerParameter
from pycaffe_lite.formats.place import Located
from pycaffe_lite.layer_types.forks.lstm import Lstm
from pycaffe_lite.layer_types.recurrent import Recurrent
from pycaffe_lite.net.net import Net
from pycaffe_lite.net.node import Node


@dataclass(eq=False)
class Value:
    """What a blob holds between two writes."""

    name: str
    blob: Blob
    # The id of the writer's Place, and the number of the top. It outlasts a rewrite of the draft.
    key: tuple[int, int] | None = None


@dataclass
class Step:
    layer: Layer
    inputs: list[Value]
    outputs: list[Value] = field(default_factory=list)
    node: Node | None = None


class Overwritten(Layer):
    """Blobs that share memory see each other's in-place layers: bottom 0 in the shape of 1."""

    kind = "Overwritten"

    def top_shapes(self, shapes: Shapes) -> Shapes:
        return shapes[1:]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [inputs[0].reshape(inputs[1].shape)]


class Plan:
    """The tops of Input layers are its inputs. Any other source is a step."""

    def __init__(self, net: Net, outputs: Sequence[str]) -> None:
        self.net = net
        self.steps: list[Step] = []
        self.inputs: dict[str, Value] = {}
        self.declared: dict[str, Shape] = {}  # the shapes of the inputs
        self._values: dict[Blob, Value] = {}
        self._sharers: dict[Blob, list[Blob]] = {}  # those with the same memory
        self._stale: dict[Blob, tuple[Value, Layer]] = {}  # what has overwritten them
        for node in net.nodes:
            self._add(node)
        self.outputs = {name: self._read(net.blobs[name]) for name in outputs}
        self.written = [value for step in self.steps for value in step.outputs]

    def _add(self, node: Node) -> None:
        layer = node.layer
        step = Step(layer, [self._read(blob) for blob in node.bottom], node=node)
        for index, (name, blob) in enumerate(zip(node.top_names, node.top, strict=True)):
            value = Value(name, blob, (id(layer.place), index))
            if blob in node.bottom:
                self._stale |= {b: (value, layer) for b in self._sharers[blob] if b is not blob}
            else:
                self._sharers[blob] = self._sharers[node.bottom[0]] if layer.is_view else []
                self._sharers[blob].append(blob)
            self._values[blob] = step.inputs[0] if layer.kind == "Split" else value
            step.outputs.append(value)
        if layer.kind == "Input":
            self.inputs |= {value.name: value for value in step.outputs}
            self.declared.update(zip(node.top_names, layer.top_shapes([]), strict=True))
        elif layer.kind != "Split":
            self.steps.append(step)

    def _read(self, blob: Blob) -> Value:
        if blob in self._stale:
            (new, writer), old = self._stale.pop(blob), self._values[blob]
            source = Located(LayerParameter(name=f"{writer.name}_shared"), writer.place)
            self._values[blob] = Value(old.name, blob)
            layer = Overwritten(source, writer.context)
            self.steps.append(Step(layer, [new, old], [self._values[blob]]))
        return self._values[blob]

    def value_of(self, blob: Blob) -> Value:
        """What it holds at the end of a pass."""
        return self._values[blob]

    def last_output_first(self) -> list[str]:
        """The outputs' names, led by the first top of the last layer that gives one."""
        tops = (name for node in reversed(self.net.nodes) for name in node.top_names)
        first = next(name for name in tops if name in self.outputs)
        return list(dict.fromkeys([first, *self.outputs]))

    def _walk(self) -> Iterator[tuple[Node, list[Value]]]:
        """Each node just after its reshape, and the values that it writes."""
        written = {id(step.node): step.outputs for step in self.steps}
        for node in self.net.nodes:
            if node.layer.kind != "Input":
                with at(node.layer.description):
                    node.layer.reshape(node.bottom, node.top)
                yield node, written.get(id(node), [])

    def shapes(self, inputs: Mapping[str, Shape], found: int = 1) -> dict[Value, Shape]:
        """Set the layers up for these inputs. `found` multiplies sizes that depend on the data."""
        shapes = {self.inputs[name]: shape for name, shape in inputs.items()}
        for value, shape in shapes.items():
            value.blob.reshape(shape)
        for node, values in self._walk():
            for value in values:
                sizes = list(value.blob.shape)
                if (axis := node.layer.data_dependent_axis) is not None:
                    sizes[axis] *= found
                    value.blob.reshape(tuple(sizes))
                shapes[value] = value.blob.shape
        for step in (step for step in self.steps if step.outputs):
            shapes.setdefault(step.outputs[0], shapes[step.inputs[-1]] if step.inputs else ())
        return shapes

    def forward(self, inputs: Mapping[str, Floats]) -> Iterator[tuple[Layer, Value]]:
        """The net's own first pass. Gives each value while its blob holds it."""
        for name, values in inputs.items():
            self.inputs[name].blob.reshape(values.shape)
            self.inputs[name].blob.data = torch.from_numpy(values.copy())
        for node, written in self._walk():
            layer = node.layer
            if isinstance(layer, Recurrent | Lstm):
                layer.state = ()
            before = [blob.data.clone() for blob in layer.params if layer.changes_params]
            with at(layer.description):
                layer.forward(node.bottom, node.top)
            for blob, data in zip(layer.params, before, strict=False):
                blob.data.copy_(data)
            yield from ((layer, value) for value in written)
