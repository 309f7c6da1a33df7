"""From a prototxt and weight files to a net that is ready for inference."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType
from typing import NamedTuple, TypeAlias

from pycaffe_lite import glog
from pycaffe_lite.core.context import Context
from pycaffe_lite.core.plugins import load_plugins, may_need_plugins
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.export import fork_options, training_net, weight_checks
from pycaffe_lite.export.inference import for_inference
from pycaffe_lite.export.net_draft import NetDraft, layers_by_place
from pycaffe_lite.export.training_net import Training
from pycaffe_lite.formats import definitions, files, own_inputs, stored_net
from pycaffe_lite.formats.caffe_pb2 import TRAIN
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.place import LocatedLayer, LocatedNet
from pycaffe_lite.layer_types.recurrent import Recurrent
from pycaffe_lite.net.net import Net
from pycaffe_lite.net.weights import WeightLoader
from pycaffe_lite.rng import RandomStream
from pycaffe_lite.runtime.arguments import File, Files, file_list, stage_list

InputShape: TypeAlias = Sequence[int] | Mapping[str, Sequence[int]] | None


class Loaded(NamedTuple):
    draft: NetDraft
    net: Net
    data_layers: dict[str, LocatedLayer]  # by the input that stands for their first top
    training: Training | None = None  # if TRAIN has other layers
    loss_weights: Mapping[str, float] = MappingProxyType({})  # of the outputs


def load(
    model: File | None,
    weights: Files,
    *,
    input_shape: InputShape,
    outputs: str | Sequence[str],
    expose_hidden: bool,
    stage: str | Sequence[str],
    level: int,
    seed: int,
    dialect: str | None,
    plugins: Sequence[str],
    softmax: bool = False,
    needs_weights: bool = True,
    new_layers: Sequence[str] | None = None,
) -> Loaded:
    """Without `new_layers`, every layer must get weights. With it, the net may be for training."""
    model, weights = definitions.model_and_weights(model, file_list(weights))
    definition, faults = read(model, plugins)
    definition.message.state.level = level
    definition.message.state.stage.extend(stage_list(stage))
    context = Context(RandomStream(seed), dialect=Dialect(dialect, weights))
    context.dialect.observe(definition.message)
    if not isinstance(input_shape, Mapping):
        input_shape = {} if input_shape is None else {"": input_shape}
    names = list(filter(None, stage_list(outputs)))
    trains = new_layers is not None
    draft, sources = for_inference(
        definition, context, input_shape, names, weights, softmax=softmax, may_score=trains
    )
    if faults:
        glog.warn(
            f"The export leaves out {len(faults)} unknown options, all in data layers and in "
            f"layers that it does not need. The first: {faults[0]}"
        )
    net = draft.build(context)
    training = training_net.find(definition, draft, net, weights) if trains else None
    if _settle_hidden_states(draft, net, expose_hidden):
        net = draft.build(context)
    if training:
        if expose_hidden and _settle_hidden_states(training.draft, training.net, expose=True):
            training = training._replace(net=training.draft.build(context, TRAIN))
        for own, lent in training_net.shared_params(net, training.net):
            own.share_data(lent)
    nets = [net, training.net] if training else [net]
    loader = WeightLoader(nets, for_export=True)
    for path in weights:
        loader.load(path)
    if new_layers is None:
        if weights or needs_weights:
            weight_checks.check_weights(draft, net, loader.loaded, weights, loader.advice)
    else:
        for each in nets if draft.scores else [net]:
            weight_checks.refuse_renamed(each, loader.loaded, loader.unused, new_layers)
            weight_checks.refuse_non_finite(each)
        loader.report_the_rest()
    inputs = [name for x in draft.layers if x.message.type == "Input" for name in x.message.top]
    data_layers = {name: sources[name] for name in inputs if name in sources}
    loss_weights = training_net.loss_weights(definition, draft.outputs) if trains else {}
    return Loaded(draft, net, data_layers, training, loss_weights)


def read(path: str, plugins: Sequence[str]) -> tuple[LocatedNet, list[str]]:
    """Installed plugins are loaded only along with named ones, or for a name not in Caffe."""
    if stored_net.is_weight_file(path):
        stored = stored_net.read(path)
        stored.warn_of_guesses()
        if plugins or may_need_plugins(stored.net):
            _load(plugins)
        return stored.net, stored.lost
    text = files.read_text(path, DefinitionError)
    if not plugins:
        with suppress(DefinitionError):
            net, faults = fork_options.parse_net(text, path)
            if not faults and not may_need_plugins(net):
                return net, faults
    _load(plugins)
    return fork_options.parse_net(text, path)


def _load(plugins: Sequence[str]) -> None:
    for plugin in plugins:
        own_inputs.report(plugin)
    load_plugins(plugins)


def _settle_hidden_states(draft: NetDraft, net: Net, expose: bool) -> bool:
    """A graph has no memory between calls, as Caffe's layers do. Returns if the draft changed."""
    built, count = layers_by_place(net), len(draft.layers)
    for source in list(draft.layers):
        layer, message = built[id(source.place)], source.message
        if not isinstance(layer, Recurrent) or layer.exposed:
            continue
        if not expose:
            glog.note(
                f"{layer.description}: each call starts from a state of zeros, whereas Caffe goes "
                "on from the last call where `cont` starts with 1. For that, see --expose_hidden."
            )
            continue
        first, last = (
            [draft.new_name(f"{layer.name}_{state}{time}") for state in "hc"[: layer.states]]
            for time in "0T"
        )
        shape = {"dim": (1, net.blobs[message.top[0]].shape[1], layer.size)}
        place = draft.layers.index(source)
        draft.insert(
            place, "Input", f"{layer.name}_state", top=first, input_param={"shape": [shape]}
        )
        message.recurrent_param.expose_hidden = True
        message.bottom.extend(first)
        message.top.extend(last)
        draft.outputs += last
    return len(draft.layers) > count
