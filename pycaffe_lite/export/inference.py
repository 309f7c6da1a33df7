"""Cut a net down to what inference needs: no data layers, no losses, frozen statistics."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Sequence

from pycaffe_lite import glog
from pycaffe_lite.core.context import Context
from pycaffe_lite.errors import DefinitionError, did_you_mean
from pycaffe_lite.export import fork_options
from pycaffe_lite.export.inputs import InputShapes, as_inputs, is_data_layer, is_source
from pycaffe_lite.export.net_draft import NetDraft
from pycaffe_lite.formats import prototxt, schema
from pycaffe_lite.formats.caffe_pb2 import TEST, TRAIN, LayerParameter, Phase
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.place import Located, LocatedLayer, LocatedNet, Place, describe_layer
from pycaffe_lite.layer_types import REGISTRY
from pycaffe_lite.net.include_rules import select_layers
from pycaffe_lite.net.layer_probe import probe, traits_of
from pycaffe_lite.net.splits import insert_splits

# How the types of such layers end, in forks whose layers we lack.
_SCORER_ENDINGS = ("Loss", "Accuracy", "Evaluate")


def for_inference(
    net: LocatedNet,
    context: Context,
    shapes: InputShapes,
    outputs: Sequence[str],
    weights: Sequence[str] = (),
    for_export: bool = True,
    softmax: bool = False,
    may_score: bool = False,
) -> tuple[NetDraft, dict[str, LocatedLayer]]:
    """The layers that the outputs need; and by its first top, each data layer that is replaced.

    With `may_score`, the outputs may be any blobs of either phase, such as losses.
    """
    layers = _test_layers(net)
    insert_splits(layers)  # It explains a bottom that no layer makes.
    added = _add_softmaxes(net, layers) if softmax else []
    learners = _learners(layers, context.dialect)
    kept, scorers = _without_scorers(layers, learners)
    for layer in (each for each in added if each in scorers):
        raise DefinitionError(
            f"{layer.place}: no Softmax can stand for this loss, since its scores "
            f'"{layer.message.bottom[0]}" are made from the labels too. Leave out --softmax.'
        )
    available = [name for layer in kept for name in layer.message.top]
    if scores := may_score and not set(outputs) <= set(available):
        train = with_named_losses(in_phase(net, TRAIN))
        kept = completed(with_named_losses(layers), train, outputs)
        available = [name for layer in (*kept, *train) for name in layer.message.top]
    for name in outputs:
        if name not in available:
            raise DefinitionError(
                f"{net.place}: {'' if scores else 'without its losses, '}the net has no blob "
                f'"{name}".{did_you_mean(name, available)}'
            )
    outputs = list(dict.fromkeys(outputs)) or _outputs(kept, scorers, layers, learners)
    if not outputs:  # Then a Silence hides the results, as in SSD's demos.
        audible = [layer for layer in layers if layer.message.type != "Silence"]
        outputs = _outputs(kept, scorers, audible, learners)
    if not outputs:
        raise DefinitionError(f"{net.place}: the net computes nothing but losses from its inputs.")
    kept = needed_for(outputs, kept)
    check_layers(kept, for_export)
    is_training_net = bool(scorers) or any(is_data_layer(layer.message) for layer in kept)
    for layer in kept:
        strip(layer, is_training_net)
    # An Input layer may stand in this phase for the data layer of another.
    sources = {
        layer.message.top[0]: layer
        for layer in (*net.children("layer"), *kept)
        if is_data_layer(layer.message) and layer.message.top
    }
    kept = as_inputs(kept, outputs, shapes, context, weights)
    return NetDraft(net.message.name, kept, outputs, scores=scores), sources


def check_layers(layers: Sequence[LocatedLayer], for_export: bool = True) -> None:
    computing = [layer for layer in layers if not is_data_layer(layer.message)]
    for layer in (x for x in computing if for_export and traits_of(x.message).runs_user_code):
        raise DefinitionError(
            f"{describe_layer(layer)}: a Python layer works on NumPy arrays, and cannot be "
            "exported. End the net before it with --outputs, or write it as a plugin."
        )
    prototxt.refuse([fault for layer in computing for fault in fork_options.faults_of(layer)])


def parts_of(
    net: LocatedNet, dialect: Dialect, phase: Phase = TEST
) -> tuple[list[LocatedLayer], list[LocatedLayer]]:
    """The layers that compute results, and those that score them."""
    layers = _test_layers(net) if phase == TEST else in_phase(net, phase)
    return _without_scorers(layers, _learners(layers, dialect))


def with_named_losses(layers: Sequence[LocatedLayer]) -> list[LocatedLayer]:
    """Copies, in which a loss without a top has one of its own name."""
    copies = [layer.copy() for layer in layers]
    taken = {name for layer in layers for name in layer.message.top}
    for message in (layer.message for layer in copies):
        if traits_of(message).is_loss and not message.top and message.name not in taken:
            message.top.append(message.name)
            taken.add(message.name)
    return copies


def completed(
    own: Sequence[LocatedLayer], other: Sequence[LocatedLayer], outputs: Iterable[str]
) -> list[LocatedLayer]:
    """The layers of one phase, and then those of the other that make the outputs which it lacks."""
    made = {name for layer in own for name in layer.message.top}
    missing, added = set(outputs) - made, list[LocatedLayer]()
    for layer in reversed(other):
        if not missing.isdisjoint(layer.message.top):
            missing.update(set(layer.message.bottom) - made)
            added.insert(0, layer.copy())
            tops = added[0].message.top
            for index in (index for index, name in enumerate(tops) if name in made):
                tops[index] = NetDraft("", [*own, *other, *added], []).new_name(tops[index])
    return [*own, *added]


def _add_softmaxes(net: LocatedNet, layers: list[LocatedLayer]) -> list[LocatedLayer]:
    """One after each softmax loss whose scores have none. The last gives "prob"."""
    final = [x.message for x in layers if traits_of(x.message).gives_probabilities]
    done, added = {name for layer in final for name in layer.bottom[:1]}, list[LocatedLayer]()
    for index in reversed(range(len(layers))):
        loss, place = layers[index].message, layers[index].place
        if (
            (block := traits_of(loss).softmax_options)
            and loss.bottom
            and loss.bottom[0] not in done
        ):
            done.add(scores := loss.bottom[0])
            name = NetDraft("", layers, []).new_name(f"{scores}_prob" if added else "prob")
            message = LayerParameter(name=name, type="Softmax", bottom=[scores], top=[name])
            if (axis := getattr(loss, block).axis) != 1:
                message.softmax_param.axis = axis
            added.append(Located(message, Place(place.path, place.line)))
            layers.insert(index + 1, added[-1])
    if not done:
        raise DefinitionError(f"{net.place}: --softmax finds no softmax loss to replace.")
    return added


def in_phase(net: LocatedNet, phase: Phase) -> list[LocatedLayer]:
    net.message.state.phase = phase
    return select_layers(net)


def _test_layers(net: LocatedNet) -> list[LocatedLayer]:
    """Copies of the TEST phase's layers, with what `train()` of a module needs of TRAIN's."""
    train, test = in_phase(net, TRAIN), in_phase(net, TEST)
    if not any(is_source(layer.message) for layer in test):
        test = train
    if not test:
        raise DefinitionError(f"{net.place}: no layer belongs to this state. Check --stage.")
    in_test, in_train = ({id(layer.place) for layer in each} for each in (test, train))
    following = {
        layer.message.name for layer in train if not layer.message.batch_norm_param.use_global_stats
    }
    layers, written = [], set[str]()
    for layer in net.children("layer"):
        message = schema.copy_of(layer.message)
        dropout = id(layer.place) in in_train and is_idle(message) and message.top[0] in written
        if id(layer.place) in in_test or dropout:
            if message.batch_norm_param.use_global_stats and message.name in following:
                message.batch_norm_param.ClearField("use_global_stats")
            layers.append(Located(message, layer.place))
            written.update(message.top)
    return layers


def is_idle(layer: LayerParameter) -> bool:
    """Whether it is a Dropout that leaves its blob as it is in the TEST phase."""
    in_place = len(layer.top) == 1 and layer.top == layer.bottom
    return bool(layer.type == "Dropout" and in_place and layer.dropout_param.scale_train)


def _learners(layers: Sequence[LocatedLayer], dialect: Dialect) -> set[int]:
    """The ids of the layers that are known to have parameters."""

    def learns(layer: LocatedLayer) -> bool:
        message = layer.message
        if message.param or message.blobs or not (message.bottom or is_source(message)):
            return True
        made = probe(layer, dialect).layer
        # One that takes none of the shapes tried must not be passed over.
        return bool(made.params if made else message.bottom and not traits_of(message).is_foreign)

    return {id(layer) for layer in layers if not _is_scorer(layer.message) and learns(layer)}


def _is_scorer(layer: LayerParameter) -> bool:
    traits = traits_of(layer)
    if traits.runs_user_code:
        is_named_so = re.search("(?i)loss|accuracy", layer.python_param.layer)
        return len(layer.bottom) > 1 and bool(is_named_so)
    if layer.type not in REGISTRY:
        return layer.type.endswith(_SCORER_ENDINGS)
    return traits.is_loss or (traits.needs_labels and len(layer.bottom) != 1)


def _without_scorers(
    layers: Sequence[LocatedLayer], learners: set[int]
) -> tuple[list[LocatedLayer], list[LocatedLayer]]:
    """Those that stay; and the losses and their like, with all that depends on them."""
    read = {name for layer in layers for name in layer.message.bottom}
    kept, scorers, gone = [], [], set[str]()
    for layer in layers:
        message = layer.message
        is_head = id(layer) in learners and not traits_of(message).is_foreign
        is_loss = any(message.loss_weight) and read.isdisjoint(message.top) and not is_head
        if is_loss or _is_scorer(message) or not gone.isdisjoint(message.bottom):
            scorers.append(layer)
            gone.update(name for name in message.top if name not in message.bottom)
        else:
            kept.append(layer)
    return kept, scorers


def _downstream(layers: Iterable[LocatedLayer], starts: Iterable[LocatedLayer]) -> set[str]:
    names = {name for layer in starts for name in layer.message.top}
    for layer in layers:
        if not names.isdisjoint(layer.message.bottom):
            names.update(layer.message.top)
    return names


def _outputs(
    kept: Sequence[LocatedLayer],
    scorers: Sequence[LocatedLayer],
    layers: Sequence[LocatedLayer],
    learners: set[int],
) -> list[str]:
    """What no layer reads, and the predictions that the scorers read."""
    writers = {name: layer.message for layer in kept for name in layer.message.top}
    computed = {name for name, layer in writers.items() if layer.bottom}
    sources = [layer for layer in kept if is_source(layer.message)]
    learned = _downstream(kept, (x for x in kept if id(x) in learners)) & _downstream(kept, sources)
    # What the learning layers start from is data. Other tops of the sources may be labels.
    feeding = {name for layer in needed_for(learned, kept) for name in layer.message.bottom}
    from_data = _downstream(kept, (x for x in kept if not feeding.isdisjoint(x.message.bottom)))
    # Only running a user's layer would show whether it has parameters.
    users = (x for x in kept if x.message.bottom and traits_of(x.message).is_foreign)
    perhaps = _downstream(kept, (x for x in users if not traits_of(x.message).runs_user_code))
    unread = computed - {
        name
        for layer in layers
        if not traits_of(layer.message).writes_files
        for name in layer.message.bottom
        if name not in layer.message.top or layer in scorers
    }
    scored = set[str]()
    for layer in scorers:
        bottoms = [name for name in layer.message.bottom if name in computed]
        known = learned.intersection(bottoms)
        scored |= known | {name for name in bottoms if name in perhaps and name in from_data}
        if not known and set(layer.message.bottom) <= writers.keys():
            scored.update(perhaps.intersection(bottoms) or bottoms[:1])
        scored |= perhaps.intersection(bottoms, layer.message.bottom[:1])
    if scorers and learned:
        unread &= from_data | learned | perhaps  # The rest are made from labels.
    # A prediction goes only where a later output is made of it with nothing learned or merged.
    processed, restated = unread - scored, set(scored)
    found = unread | scored
    for layer in reversed(kept):
        message = layer.message
        earlier = set(message.bottom) - set(message.top)
        traits = traits_of(message)
        fixed = not (id(layer) in learners or traits.is_foreign or traits.merges)
        for names, passes in ((processed, fixed), (restated, traits.restates)):
            if passes and not names.isdisjoint(message.top):
                names.update(earlier)
                found -= earlier
            elif not passes:
                names.difference_update(message.top)
    return [name for name in writers if name in found]


def needed_for(outputs: Iterable[str], layers: Sequence[LocatedLayer]) -> list[LocatedLayer]:
    needed, chosen = set(outputs), []
    for layer in reversed(layers):
        if not needed.isdisjoint(layer.message.top):
            needed.update(layer.message.bottom)
            chosen.append(layer)
    return chosen[::-1]


def strip(layer: LocatedLayer, is_training_net: bool, keep: Container[str] = ()) -> None:
    message = layer.message
    for name in ("include", "exclude", "phase", "propagate_down"):
        if name not in keep:
            message.ClearField(name)
    if not traits_of(message).is_loss:
        message.ClearField("loss_weight")
    if message.detection_output_param.HasField("save_output_param"):
        message.detection_output_param.ClearField("save_output_param")
    if message.dropout_param.sample_weights_test:
        message.dropout_param.ClearField("sample_weights_test")
        glog.warn(
            f"{describe_layer(layer)}: sample_weights_test is left out here, so it passes on the "
            "mean of its samples. `test` and pycaffe draw them."
        )
    options = message.batch_norm_param
    if options.HasField("use_global_stats") and not options.use_global_stats:
        if is_training_net:
            options.ClearField("use_global_stats")
        else:
            glog.warn(
                f"{describe_layer(layer)}: with `use_global_stats: false` it uses the statistics "
                "of each batch, as in Caffe, and not the stored ones."
            )
