"""A list of layers that can be rewritten, and built into a net."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from pycaffe_lite.core.blob import copy_into, to_array
from pycaffe_lite.core.context import Context
from pycaffe_lite.core.layer import Layer
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.formats.caffe_pb2 import TEST, LayerParameter, NetParameter, Phase
from pycaffe_lite.formats.place import Located, LocatedLayer, LocatedNet, Place
from pycaffe_lite.net.net import Net


@dataclass
class NetDraft:
    """Names may repeat or change, so a layer is known by the identity of its Place."""

    name: str
    layers: list[LocatedLayer]
    outputs: list[str]
    arrays: dict[int, list[Floats]] = field(default_factory=dict)  # parameters, by id of Place
    scores: bool = False  # It may have losses, and other layers that need labels.

    def definition(self) -> LocatedNet:
        message = NetParameter(name=self.name, layer=[each.message for each in self.layers])
        places = [layer.place for layer in self.layers]
        return Located(message, Place(places[0].path, fields={"layer": places}))

    def build(self, context: Context, phase: Phase = TEST) -> Net:
        definition = self.definition()
        definition.message.state.phase = phase
        net = Net(definition, context)
        for place, layer in layers_by_place(net).items():
            for blob, values in zip(layer.params, self.arrays.get(place, ()), strict=False):
                copy_into(blob.data, values)
        return net

    def with_arrays_of(self, net: Net) -> NetDraft:
        """A copy that is free to be changed, with views of the net's parameters."""
        layers = [each.copy() for each in self.layers]
        arrays = {
            place: [to_array(blob.data) for blob in layer.params]
            for place, layer in layers_by_place(net).items()
        }
        return NetDraft(self.name, layers, list(self.outputs), arrays)

    def new_name(self, wish: str) -> str:
        """One that no layer or blob has."""
        taken = {name for each in self.layers for name in (each.message.name, *each.message.top)}
        while wish in taken:
            wish += "_"
        return wish

    def insert(self, index: int, kind: str, name: str, **fields: Any) -> LocatedLayer:
        message = LayerParameter(name=self.new_name(name), type=kind, **fields)
        self.layers.insert(index, Located(message, Place(self.layers[0].place.path)))
        return self.layers[index]


def layers_by_place(net: Net) -> dict[int, Layer]:
    """An inserted Split shares the place of the layer before it, and is left out."""
    return {id(layer.place): layer for layer in reversed(net.layers)}
