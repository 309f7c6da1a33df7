"""Turn data layers of any type into Input layers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

from pycaffe_lite import glog
from pycaffe_lite.core.context import Context
from pycaffe_lite.errors import CaffeError, DefinitionError, OutputError, did_you_mean
from pycaffe_lite.export import fork_options
from pycaffe_lite.export.net_draft import NetDraft
from pycaffe_lite.formats import stored_net
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.caffe_pb2 import LayerParameter
from pycaffe_lite.formats.place import Located, LocatedLayer, describe_layer
from pycaffe_lite.layer_types import REGISTRY
from pycaffe_lite.net import implied_inputs
from pycaffe_lite.net.layer_probe import traits_of

# By blob name. The name "" stands for the first input.
InputShapes: TypeAlias = Mapping[str, Sequence[int]]


def is_source(layer: LayerParameter) -> bool:
    """Its tops come neither from bottoms nor from parameters."""
    return not layer.bottom and not traits_of(layer).param_names


def is_data_layer(layer: LayerParameter) -> bool:
    return is_source(layer) and not (traits_of(layer).fills_once or is_constant(layer))


def as_inputs(
    layers: Sequence[LocatedLayer],
    outputs: Sequence[str],
    given: InputShapes,
    context: Context,
    weights: Sequence[str],
) -> list[LocatedLayer]:
    """Each source becomes an Input with those of its tops that are used."""
    used = {*outputs, *(name for layer in layers for name in layer.message.bottom)}
    sources = [each for each in layers if is_source(each.message)]
    # Beside real inputs, constants stay. Alone, they hold the place of inputs.
    inputs = [layer for layer in sources if not is_constant(layer.message)] or sources
    names = [name for layer in inputs + sources for name in layer.message.top if name in used]
    shapes = named_shapes(given, names, next(iter(names), ""))
    implied = functools.partial(implied_inputs.implied, layers, files=weights)
    result = []
    for layer in layers:
        tops = [name for name in layer.message.top if name in used]
        if layer in inputs or (layer in sources and not shapes.keys().isdisjoint(tops)):
            message = LayerParameter(name=layer.message.name, type="Input", top=tops)
            for shape in _shapes(layer, tops, shapes, context, implied):
                message.input_param.shape.add(dim=shape)
            layer = Located(message, layer.place)
        result.append(layer)
    return result


def named_shapes(given: InputShapes, names: Sequence[str], first: str) -> dict[str, Shape]:
    """Checked against the names of the inputs, and with `first` in place of the name ""."""
    shapes = {name or first: tuple(shape) for name, shape in given.items()}
    for name, shape in shapes.items():
        if name not in names:
            raise DefinitionError(
                f'an input shape is given for "{name}", but the inputs are '
                f"{', '.join(dict.fromkeys(names)) or 'none'}.{did_you_mean(name, names)}"
            )
        if min(shape, default=1) < 1:
            raise DefinitionError(f'the input shape {shape} of "{name}" has a size below 1.')
    return shapes


def is_constant(layer: LayerParameter) -> bool:
    if layer.type == "ContinuationIndicator":
        return True
    fillers = layer.dummy_data_param.data_filler
    return layer.type == "DummyData" and all(filler.type == "constant" for filler in fillers)


def _shapes(
    source: LocatedLayer,
    tops: Sequence[str],
    given: Mapping[str, Shape],
    context: Context,
    implied: Callable[[str], implied_inputs.Implied | None],
) -> list[Shape]:
    """As given; or as its data has them; or as its definition or the weights tell."""
    found: dict[str, Shape | None] = {}
    cause = "it states none."
    if fork_options.faults_of(source):
        cause = "it has unknown options, which may change it."
    elif not all(name in given for name in tops):
        if traits_of(source.message).runs_user_code:
            glog.note(
                f"{describe_layer(source)}: its code is run to learn the shapes of the inputs. "
                "With --input_shape for each, it is not."
            )
        try:
            with NetDraft("", [source], []).build(context) as net:
                found = {name: blob.shape for name, blob in net.blobs.items() if blob.count}
        except OutputError:
            raise
        except CaffeError as error:
            cause = str(error).removeprefix(f"{describe_layer(source)}: ")
            found = _stated_shapes(source, context)
    batch = [given[name][:1] for name in tops if name in given and is_data_layer(source.message)]
    shapes = []
    for name in tops:
        if name in given:
            shapes.append(given[name])
        elif (shape := found.get(name)) is not None:
            shapes.append(batch[0] + shape[1:] if batch else shape)
        else:
            guess = implied(name)
            may_guess = stored_net.is_weight_file(source.place.path)  # It has no better source.
            is_vague = guess and (guess.is_open or (guess.is_guess and not may_guess))
            if guess is None or is_vague or fork_options.faults_of(source):
                raise DefinitionError(
                    f'{describe_layer(source)}: the shape of "{name}" is not known: '
                    f"{cause.rstrip('.')}. Give its sizes, as in --input_shape "
                    + (f"{name}={guess}. {guess.reason}" if guess else f"{name}=1,3,224,224.")
                )
            implied_inputs.announce(describe_layer(source), name, guess)
            shapes.append(batch[0] + guess.shape[1:] if batch else guess.shape)
    return shapes


def _stated_shapes(source: LocatedLayer, context: Context) -> dict[str, Shape | None]:
    if source.message.type not in REGISTRY:
        return {}
    layer = REGISTRY.choose(source.message, context.dialect)(source, context)
    with layer.resources, suppress(CaffeError):
        layer.configure()
    with suppress(AttributeError):  # Its options were refused before they were all read.
        return dict(zip(source.message.top, layer.shapes_without_data(), strict=False))
    return {}
