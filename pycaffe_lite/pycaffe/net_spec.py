"""Write a net in Python: `layers.ReLU(bottom)` makes a top, and a NetSpec names the tops."""

from __future__ import annotations

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from google.protobuf.message import Message

from pycaffe_lite.errors import DefinitionError, did_you_mean
from pycaffe_lite.formats import plugin_fields, schema
from pycaffe_lite.formats.caffe_pb2 import LayerParameter, NetParameter
from pycaffe_lite.formats.schema import Field
from pycaffe_lite.pycaffe.proto import caffe_pb2


class UnknownField(DefinitionError, AttributeError):
    pass


class BadValue(DefinitionError, TypeError, ValueError):
    pass


class Top:
    """Top number `n` of the layer `fn`."""

    def __init__(self, fn: Function, n: int) -> None:
        self.fn, self.n = fn, n

    def to_proto(self) -> NetParameter:
        return to_proto(self)


class Function:
    """A layer. Besides its fields, `params` may hold `ntop` and `in_place`."""

    def __init__(self, type_name: str, inputs: tuple[Top, ...], params: dict[str, Any]) -> None:
        for index, given in enumerate(inputs):
            if not isinstance(given, Top):
                raise BadValue(f"{type_name} input {index} is not a Top (type is {type(given)})")
        self.type_name, self.inputs, self.params = type_name, inputs, params
        self.ntop: int = params.pop("ntop", 1)
        self.in_place: bool = params.pop("in_place", False)
        self.tops = tuple(Top(self, n) for n in range(self.ntop))


class NetSpec:
    """A net written in Python. Assigning a top, as an attribute or an item, names it and its layer.

    Example:
        >>> net = pycaffe_lite.NetSpec()
        >>> net.data = pycaffe_lite.layers.Input(shape={"dim": [1, 3]})
        >>> net.fc = pycaffe_lite.layers.InnerProduct(net.data, num_output=2)
        >>> [layer.name for layer in net.to_proto().layer]
        ['data', 'fc']
    """

    tops: OrderedDict[str, Top | Function]

    def __init__(self) -> None:
        vars(self)["tops"] = OrderedDict()

    def __getitem__(self, name: str) -> Any:
        return self.tops[name]

    def __setitem__(self, name: str, top: Top | Function) -> None:
        self.tops[name] = top

    def __delitem__(self, name: str) -> None:
        del self.tops[name]

    def __contains__(self, name: str) -> bool:
        return name in self.tops

    def __getattr__(self, name: str) -> Any:
        tops = vars(self).get("tops", {})
        if name in tops:
            return tops[name]
        if name in ("keys", "vals", "update"):  # SSD's methods. A top of that name comes first.
            return getattr(self, f"_{name}")
        raise AttributeError(f'the NetSpec has no top "{name}".{did_you_mean(name, tops)}')

    def _keys(self) -> list[str]:
        return list(self.tops)

    def _vals(self) -> list[Top | Function]:
        return list(self.tops.values())

    def _update(self, name: str, params: dict[str, Any]) -> None:
        top = self.tops[name]
        (top.fn if isinstance(top, Top) else top).params.update(params)

    __setattr__ = __setitem__

    def to_proto(self) -> NetParameter:
        """Write the net.

        Returns:
            The layers of all named tops, and those that they need. `str` of it is a prototxt.

        Raises:
            DefinitionError: A layer has no such field, or a value does not fit its field.
        """
        for name, top in self.tops.items():
            if not isinstance(top, Top | Function):
                raise BadValue(
                    f'"{name}" in the NetSpec is a {type(top).__name__}, not a top. A layer with '
                    "several tops needs a name for each, as in `n.data, n.label = ...`."
                )
        return _write(self.tops.values(), {top: name for name, top in self.tops.items()})


def to_proto(*tops: Top) -> NetParameter:
    """Write a net without naming its tops.

    Args:
        *tops: What `layers` has given.

    Returns:
        The layers that these tops need, under automatic names.

    Raises:
        DefinitionError: A layer has no such field, or a value does not fit its field.

    Example:
        >>> top = pycaffe_lite.layers.ReLU(pycaffe_lite.layers.Input(shape={"dim": [1]}))
        >>> pycaffe_lite.to_proto(top).layer[1].name
        'ReLU1'
    """
    return _write(tops, {})


def _in_order(ends: Iterable[Top | Function]) -> Iterator[Function]:
    """Each layer after its inputs. Without recursion, since nets can be thousands deep."""
    done: set[Function] = set()
    stack = [end.fn if isinstance(end, Top) else end for end in ends][::-1]
    while stack:
        if waiting := [top.fn for top in stack[-1].inputs if top.fn not in done]:
            stack += reversed(waiting)
        elif (function := stack.pop()) not in done:
            done.add(function)
            yield function


def _write(ends: Iterable[Top | Function], names: dict[Top | Function, str]) -> NetParameter:
    net, counts = NetParameter(), Counter[str]()
    written: dict[Function, LayerParameter] = {}

    def name_of(part: Top | Function, kind: str) -> str:
        if part not in names:
            counts[kind] += 1
            names[part] = f"{kind}{counts[kind]}"
        return names[part]

    for function in _in_order(ends):
        kind = function.type_name
        written[function] = layer = net.layer.add(type=kind)
        layer.bottom.extend(written[top.fn].top[top.n] for top in function.inputs)
        own_tops = (name_of(top, kind) for top in function.tops)
        layer.top.extend(layer.bottom if function.in_place else own_tops)
        layer.name = name_of(function.tops[0] if function.tops else function, kind)
        for name, value in function.params.items():
            try:
                assign_proto(_holder(layer, name), name, value)
            except DefinitionError as error:
                raise error.within(f'layer "{layer.name}" ({kind})') from None
    return net


def _holder(layer: LayerParameter, name: str) -> Message:
    """The block of the layer's own type if that has the field, or else the layer."""
    kind = layer.type.lower()
    descriptor: Any = layer.DESCRIPTOR
    blocks = [
        field
        for field in descriptor.fields
        if field.name.endswith("_param")
        and (
            field.name.replace("_", "") == f"{kind}param"
            or field.message_type.name.lower() in (f"{kind}parameter", f"scaled{kind}parameter")
        )
    ]
    if layer.type in plugin_fields.BLOCKS:
        blocks = list(filter(None, [plugin_fields.BLOCKS[layer.type]]))
    for block in blocks:
        if name in block.message_type.fields_by_name:
            held: Message = schema.value_of(layer, block)
            return held
    if plugin_fields.find_field(layer, name) is None:
        known = [known for block in blocks for known in block.message_type.fields_by_name]
        hint = did_you_mean(name, [*known, *layer.DESCRIPTOR.fields_by_name])
        hint = hint or f" If it belongs in a block, write it as `..._param=dict({name}=...)`."
        raise UnknownField(f'it has no field "{name}".{hint}')
    return layer


def assign_proto(proto: Message, name: str, val: Any) -> None:
    """Set a field: a message from a dict, and a repeated field from a list or from one value."""
    field, kind = plugin_fields.find_field(proto, name), proto.DESCRIPTOR
    if field is None:
        hint = did_you_mean(name, kind.fields_by_name)
        raise UnknownField(f'{kind.name} has no field "{name}".{hint}')
    try:
        if schema.is_repeated(field):
            for item in val if isinstance(val, list | tuple | range) else [val]:
                if field.message_type:
                    _fill(schema.value_of(proto, field).add(), item)
                else:
                    schema.value_of(proto, field).append(item)
        elif field.message_type:
            _fill(schema.value_of(proto, field), val)
        else:
            setattr(proto, name, val)
    except DefinitionError:
        raise
    except (TypeError, ValueError) as error:
        raise BadValue(f"{name} cannot be {val!r}: {error}") from None


def _fill(message: Message, values: Any) -> None:
    if isinstance(values, Mapping):
        for name, value in values.items():
            assign_proto(message, name, value)
    else:
        message.MergeFrom(values)


def param_name_dict() -> dict[str, str]:
    """For each layer type, the name of its block of options, less `_param`."""
    blocks: list[Field] = [x for x in LayerParameter.DESCRIPTOR.fields if x.name.endswith("_param")]
    return {
        block.message_type.name.removesuffix("Parameter"): block.name.removesuffix("_param")
        for block in reversed(blocks)
    }


class Layers:
    """`layers.Pooling(bottom, kernel_size=2)` gives a top, or a tuple of `ntop` tops."""

    def __getattr__(self, kind: str) -> Callable[..., Any]:
        if kind.startswith("__"):
            raise AttributeError(kind)

        def make(*inputs: Top, **params: Any) -> Any:
            function = Function(kind, inputs, params)
            return function.tops[0] if function.ntop == 1 else function.tops or function

        return make


class Parameters:
    """`params.Pooling.MAX` is that value of PoolingParameter."""

    def __getattr__(self, kind: str) -> Any:
        return getattr(caffe_pb2, f"{kind}Parameter")


layers = Layers()
params = Parameters()
