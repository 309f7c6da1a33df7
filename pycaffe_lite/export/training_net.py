"""The TRAIN net's layers for the outputs of a TEST net, which a module runs in `train()`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pycaffe_lite import glog
from pycaffe_lite.core.blob import Blob
from pycaffe_lite.core.layer import Layer
from pycaffe_lite.errors import CaffeError, DefinitionError
from pycaffe_lite.export import inference
from pycaffe_lite.export.inputs import as_inputs, is_constant, is_source
from pycaffe_lite.export.net_draft import NetDraft
from pycaffe_lite.export.plan import Plan
from pycaffe_lite.formats import stored_net
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.caffe_pb2 import TEST, TRAIN, LayerParameter
from pycaffe_lite.formats.place import LocatedLayer, LocatedNet, describe_layer
from pycaffe_lite.net.layer_probe import traits_of
from pycaffe_lite.net.net import Net


class Training(NamedTuple):
    draft: NetDraft
    net: Net
    aliases: dict[str, str]  # for an input, the TEST net's name of it if that is another


def find(
    definition: LocatedNet, test: NetDraft, net: Net, weights: Sequence[str]
) -> Training | None:
    """None if the layers of `test`, which `net` is built from, serve for TRAIN too."""
    try:
        return _find(definition, test, net, weights)
    except CaffeError as error:
        if test.scores:
            raise
        glog.warn(f"In train() the module runs the TEST net's layers, and not TRAIN's: {error}")
        return None


def _find(
    definition: LocatedNet, test: NetDraft, net: Net, weights: Sequence[str]
) -> Training | None:
    layers, declared = inference.in_phase(definition, TRAIN), Plan(net, []).declared
    if not any(is_source(layer.message) for layer in layers):
        return None
    scorers: list[LocatedLayer] = []
    if not test.scores:
        layers, scorers = inference.parts_of(definition, net.context.dialect, TRAIN)
    layers = inference.completed(inference.with_named_losses(layers), test.layers, test.outputs)
    layers = inference.needed_for(test.outputs, layers)
    noise = _noise_among(layers, declared)
    layers, aliases = _on_inputs_of(test, declared, [x for x in layers if x not in noise])
    used = {name for layer in layers for name in layer.message.bottom}
    noise = [layer for layer in noise if not used.isdisjoint(layer.message.top)]
    inference.check_layers(layers)
    _warn_of_margins(scorers, layers)
    # A caffemodel states in each layer the phase of the net that saved it.
    keep = ["propagate_down"] + ["phase"] * (not stored_net.is_weight_file(definition.place.path))
    with glog.diverted():
        for layer in (*noise, *layers):
            inference.strip(layer, is_training_net=True, keep=keep)
    names = _input_names(layers, test.outputs, declared)
    if not (noise or aliases) and _functions(layers, declared) == _functions(test.layers, declared):
        return None
    shapes = {n: declared[aliases.get(n, n)] for n in names if aliases.get(n, n) in declared}
    # Its own batch size matters only if a layer states it. Else its data need not be opened.
    stated = (x.message.dummy_data_param for x in noise)
    batches = [size for x in stated for size in (x.shape[0].dim if x.shape else x.num)[:1]]
    trials = [shapes, *({n: (size, *s[1:]) for n, s in shapes.items()} for size in batches), {}]
    faults = []
    for given in trials:
        try:
            with glog.diverted():
                fed = as_inputs(layers, test.outputs, given, net.context, weights)
            draft = NetDraft(test.name, [*noise, *fed], list(test.outputs))
            built = draft.build(net.context, TRAIN)
            shared_params(net, built)
        except CaffeError as error:
            faults.append(error)
        else:
            return Training(draft, built, aliases)
    raise faults[0]


def is_noise(layer: LayerParameter) -> bool:
    """Whether it is a random source whose values torch can draw."""
    fillers = layer.dummy_data_param.data_filler
    plain = all(x.type in ("constant", "uniform", "gaussian") and x.sparse < 0 for x in fillers)
    return layer.type == "DummyData" and plain and not is_constant(layer)


def _noise_among(
    layers: Sequence[LocatedLayer], declared: Mapping[str, Shape]
) -> list[LocatedLayer]:
    """The random sources that stand for no input."""
    sources = [layer for layer in layers if is_source(layer.message)]
    noise = [
        x for x in sources if is_noise(x.message) and declared.keys().isdisjoint(x.message.top)
    ]
    others = (layer.message for layer in sources if layer not in noise)
    fed = any(not is_constant(x) or not declared.keys().isdisjoint(x.top) for x in others)
    return noise if fed else []


def _input_names(
    layers: Sequence[LocatedLayer], outputs: Sequence[str], declared: Mapping[str, Shape]
) -> list[str]:
    used = {*outputs, *(name for layer in layers for name in layer.message.bottom)}
    return [
        name
        for message in (layer.message for layer in layers if is_source(layer.message))
        for name in message.top
        if name in used and (name in declared or not is_constant(message))
    ]


def _on_inputs_of(
    test: NetDraft,
    declared: Mapping[str, Shape],
    layers: list[LocatedLayer],
) -> tuple[list[LocatedLayer], dict[str, str]]:
    """Inputs of other names are paired in order. Else the net starts at the TEST net's inputs."""
    names = _input_names(layers, test.outputs, declared)
    own, lacking = [n for n in names if n not in declared], [n for n in declared if n not in names]
    if len(own) == len(lacking):
        return layers, dict(zip(own, lacking, strict=True))
    if own and lacking:
        inputs = [layer.copy() for layer in test.layers if layer.message.type == "Input"]
        making = [x for x in layers if declared.keys() & set(x.message.top) - set(x.message.bottom)]
        if cut := [layer.message.name for layer in making if layer.message.bottom]:
            glog.note(f"train() starts at the TEST net's inputs, after {', '.join(cut)}.")
            rest = [layer for layer in layers if layer not in making]
            layers = inference.needed_for(test.outputs, [*inputs, *rest])
            own = [n for n in _input_names(layers, test.outputs, declared) if n not in declared]
    if own and not test.scores:
        raise DefinitionError(f'{layers[0].place.path}: they need the further input "{own[0]}".')
    return layers, {}


def _functions(layers: Sequence[LocatedLayer], inputs: Mapping[str, Shape]) -> list[LayerParameter]:
    messages = (layer.message for layer in layers)
    return [x for x in messages if not is_source(x) or inputs.keys().isdisjoint(x.top)]


def _warn_of_margins(scorers: Sequence[LocatedLayer], kept: Sequence[LocatedLayer]) -> None:
    blobs = {name for layer in kept for name in layer.message.top}
    for layer in scorers:
        if traits_of(layer.message).needs_labels and not blobs.isdisjoint(layer.message.top):
            glog.warn(
                f"{describe_layer(layer)}: it needs labels, so train() leaves it out. To train "
                "with it, name the loss in `outputs`."
            )


def shared_params(test: Net, train: Net) -> list[tuple[Blob, Blob]]:
    """Those of layers of one name, which are one as in the solver."""
    lenders, pairs = dict(_learners(train)), list[tuple[Blob, Blob]]()
    for key, layer in _learners(test):
        if lender := lenders.get(key):
            own, lent = ([blob.shape for blob in each.params] for each in (layer, lender))
            if own != lent:
                raise DefinitionError(
                    f"{layer.description}: its parameters have the shapes {own} in TEST, but "
                    f"{lent} in TRAIN. Layers of one name must agree."
                )
            pairs += zip(layer.params, lender.params, strict=True)
    return pairs


def _learners(net: Net) -> Iterator[tuple[tuple[str, int], Layer]]:
    seen: Counter[str] = Counter()
    for layer in (layer for layer in net.layers if layer.params):
        seen[layer.name] += 1
        yield (layer.name, seen[layer.name]), layer


def loss_weights(definition: LocatedNet, outputs: Sequence[str]) -> dict[str, float]:
    """Of those outputs that have one: TRAIN's, or TEST's where TRAIN lacks the blob."""
    found: dict[str, float] = {}
    for phase in (TEST, TRAIN):
        for layer in inference.with_named_losses(inference.in_phase(definition, phase)):
            message = layer.message
            weights = dict(enumerate(message.loss_weight or [1.0] * traits_of(message).is_loss))
            found |= {name: weights.get(index, 0) for index, name in enumerate(message.top)}
    return {name: found[name] for name in outputs if found.get(name)}
