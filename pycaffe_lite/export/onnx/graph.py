"""Build an ONNX graph operator by operator. The layers' converters write into it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, NodeProto, TensorProto, helper

from pycaffe_lite.core.blob import Buffer, to_array
from pycaffe_lite.core.layer import Layer
from pycaffe_lite.export.axes import Dims, Varying
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.net.param_names import param_names

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
END = 2**62  # of a slice that goes to the end
REST = Varying(())  # In a reshape, the size that is left over.

# A value's name; or a constant, where a number is a float and a list holds integers.
Operand: TypeAlias = str | float | Sequence[int] | NDArray[Any] | np.generic
Converter: TypeAlias = Callable[..., str | Sequence[str]]
_Converter = TypeVar("_Converter", bound=Converter)

CONVERTERS: dict[type[Layer], Converter] = {}


def converts(*kinds: type[Layer]) -> Callable[[_Converter], _Converter]:
    """Register the one converter of these classes and their subclasses.

    It takes the graph, the layer and the name of each bottom, and gives the name of each top.
    """

    def register(converter: _Converter) -> _Converter:
        if taken := [kind.__name__ for kind in kinds if kind in CONVERTERS]:
            raise TypeError(f"{taken[0]} has a converter already")
        CONVERTERS.update(dict.fromkeys(kinds, converter))
        return converter

    return register


def varies(dims: Dims) -> bool:
    return any(isinstance(size, Varying) for size in dims)


class Graph:
    def __init__(self, reserved: Sequence[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, NDArray[Any]] = {}
        self._taken = set(reserved)
        self._params: dict[tuple[Buffer, tuple[int, ...]], str] = {}
        # Of the layer that is being converted:
        self.prefix = ""
        self.bottom_names: Sequence[str] = ()
        self.bottom: Sequence[Dims] = ()
        self.top: Sequence[Dims] = ()

    def new_name(self, wish: str) -> str:
        name, count = wish, 1
        while name in self._taken:
            count += 1
            name = f"{wish}_{count}"
        self._taken.add(name)
        return name

    def constant(self, values: Operand, role: str = "constant") -> str:
        if isinstance(values, str):
            return values
        array = np.asarray(values, np.int64 if isinstance(values, list | tuple) else None)
        if type(values) is int or array.dtype.kind == "f":
            array = array.astype(np.float32, copy=False)
        name = self.new_name(f"{self.prefix}.{role}")
        self.constants[name] = array
        return name

    def param(self, layer: Layer, index: int, shape: Sequence[int] | None = None) -> str:
        """Stored once, however many layers share it."""
        blob = layer.params[index]
        values: Floats = to_array(blob.data).reshape(blob.shape if shape is None else shape)
        key = blob.data_buffer, values.shape
        if key not in self._params:
            self._params[key] = self.constant(values, param_names(layer)[index])
        return self._params[key]

    def ops(self, kind: str, count: int, *operands: Operand, **attributes: Any) -> list[str]:
        """An operator with `count` outputs."""
        inputs = [self.constant(operand) for operand in operands]
        outputs = [self.new_name(f"{self.prefix}/{kind}") for _ in range(count)]
        self.nodes.append(helper.make_node(kind, inputs, outputs, outputs[0], **attributes))
        return outputs

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        return self.ops(kind, 1, *operands, **attributes)[0]

    def affine(self, x: str, factor: float, shift: float = 0) -> str:
        x = x if factor == 1 else self.op("Mul", x, factor)
        return self.op("Add", x, shift) if shift else x

    def cast(self, x: str, kind: int) -> str:
        return self.op("Cast", x, to=kind)

    def slice(self, x: str, axis: int, start: int, end: int = END) -> str:
        return self.op("Slice", x, [start], [end], [axis])

    def flip(self, x: str, axes: Sequence[int]) -> str:
        count = len(axes)
        return self.op("Slice", x, [-1] * count, [-END] * count, list(axes), [-1] * count)

    def unsqueeze(self, x: str, axes: Sequence[int]) -> str:
        return self.op("Unsqueeze", x, list(axes)) if axes else x

    def filled(self, model: str, value: Operand) -> str:
        """The value, repeated to the shape of `model`."""
        return self.op("Expand", value, self.op("Shape", model))

    def size(self, x: str, axis: int) -> str:
        """As a list of one integer."""
        return self.op("Gather", self.op("Shape", x), [axis])

    def count(self, x: str, axis: int, kind: int = INT64) -> str:
        """The size as a scalar."""
        size = self.op("Gather", self.op("Shape", x), np.int64(axis))
        return size if kind == INT64 else self.cast(size, kind)

    def places(self, x: str, axis: int, kind: int = INT64) -> str:
        """0, 1, ... along an axis."""
        places = self.op("Range", np.int64(0), self.count(x, axis), np.int64(1))
        return places if kind == INT64 else self.cast(places, kind)

    def join(self, *parts: Operand) -> str:
        """Lists of integers, as one."""
        return self.op("Concat", *parts, axis=0)

    def shape(self, dims: Dims) -> str:
        """Sizes that vary are read from the bottoms. One that is not there becomes -1."""
        places: dict[int | Varying, tuple[str, int]] = {
            size: (name, axis)
            for name, known in zip(self.bottom_names, self.bottom, strict=True)
            for axis, size in enumerate(known)
            if isinstance(size, Varying)
        }
        stated = [size if isinstance(size, int) else -1 for size in dims]
        if places.keys().isdisjoint(dims):
            return self.constant(stated, "shape")
        pairs = zip(dims, stated, strict=True)
        parts = [self.size(*places[size]) if size in places else [n] for size, n in pairs]
        return self.join(*parts)

    def reshape(self, x: str, dims: Dims) -> str:
        if x in self.bottom_names and list(self.bottom[self.bottom_names.index(x)]) == list(dims):
            return x
        sizes = [size if isinstance(size, int) else -1 for size in dims]
        return self.op("Reshape", x, sizes if sizes.count(-1) < 2 else self.shape(dims))

    def body(
        self, inputs: Sequence[tuple[int, int]], build: Callable[..., Sequence[str]]
    ) -> GraphProto:
        """The graph inside a loop, for inputs of these types and ranks. It sees outer values."""
        outer, self.nodes = self.nodes, []
        names = [self.new_name(f"{self.prefix}/carried") for _ in inputs]
        results = [self.op("Identity", name) for name in build(*names)]
        inner, self.nodes = self.nodes, outer
        declared = [
            helper.make_tensor_value_info(name, kind, [None] * rank)
            for name, (kind, rank) in zip(names, inputs, strict=True)
        ]
        returned = [helper.make_empty_tensor_value_info(name) for name in results]
        return helper.make_graph(inner, self.new_name(f"{self.prefix}/body"), declared, returned)
