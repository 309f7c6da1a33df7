"""The net that a caffemodel was saved from, as a prototxt would define it."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pycaffe_lite import glog
from pycaffe_lite.errors import WeightsError
from pycaffe_lite.formats import (
    binary_options,
    caffemodel,
    files,
    hdf5,
    named_arrays,
    upgrade,
    wire,
)
from pycaffe_lite.formats.caffe_pb2 import TRAIN, LayerParameter, NetParameter
from pycaffe_lite.formats.place import Located, LocatedLayer, LocatedNet, Place, describe_layer

_NAME, _V1_LAYER, _INPUT, _INPUT_DIM, _INPUT_SHAPE, _LAYER = 1, 2, 3, 4, 8, 100
_SUFFIXES = (".caffemodel", ".h5", ".safetensors", ".npz")


@dataclass
class StoredNet:
    """An Input layer lacks its shapes where the file does not state them."""

    net: LocatedNet
    lost: list[str] = field(default_factory=list)  # each is also in its layer's place, as unknown
    guessed: list[str] = field(default_factory=list)
    is_of_training: bool = False  # The layers that only the TEST phase had are then missing.

    @property
    def data_layers(self) -> list[LocatedLayer]:
        """Those that read data or transform it."""
        return [
            layer
            for layer in self.net.children("layer")
            if not layer.message.bottom and layer.message.type not in ("Input", "Parameter")
            if layer.message.type != "DummyData"
        ]

    def warn_of_guesses(self) -> None:
        for guess in self.guessed:
            glog.warn(guess)


def is_weight_file(path: str) -> bool:
    """Whether it is that rather than a prototxt. A pipe is not looked into."""
    if not os.path.isfile(path):  # noqa: PTH113 (a path may hold a null)
        return False
    start = files.read_bytes(path, WeightsError, limit=2000)
    if Path(path).suffix.lower() in _SUFFIXES:
        return not caffemodel.is_text(start) or bool(files.stand_in(start))
    return start[:1] in (b"\n", b"\x12", b"\x1a", b"\xa2", b"\x89") and not caffemodel.is_text(
        start
    )


def read(path: str) -> StoredNet:
    """Raises WeightsError if the file holds no definitions."""
    kind = "HDF5" if hdf5.is_hdf5(path, WeightsError) else named_arrays.kind_of(path)
    if kind:
        raise WeightsError(
            f"{path} is in the {kind} format, which holds weights but no definitions of layers. "
            "The net must come from its prototxt, from a binary caffemodel or from a training log."
        )
    content = files.read_large(path, WeightsError)
    weights = caffemodel.parse(content, path)
    arrays = (blob for layer in weights.layers for blob in layer.blobs.values())
    if upgrade.Upgrade.V1 in weights.old_forms and any(
        x.legacy and x.data.ndim == 5 for x in arrays
    ):
        raise WeightsError(
            f"{path} is of C3D 1.0, which numbers the types and options of layers in its own way. "
            "Its weights load, but the net must come from its prototxt."
        )
    if not weights.has_definitions:
        raise WeightsError(
            f"{path} holds weights, but does not say how its layers are connected. "
            "The net must come from its prototxt or from a training log."
        )
    stored = StoredNet(Located(NetParameter(), Place(path)))
    try:
        findings = _read_net(content, stored.net)
    except wire.WireError as error:
        raise WeightsError(f"{path} is not a valid caffemodel: {error}.") from None
    with glog.only_our_remarks():
        upgrade.upgrade_net(stored.net)
    stored.is_of_training = _free_of_state(stored.net.message)
    _remove_splits(stored.net)
    _add_missing_inputs(stored.net)
    guessed = defaultdict(list)
    for layer in stored.net.children("layer"):
        found = findings.get(id(layer.place), binary_options.Findings())
        for text in dict.fromkeys(found.lost):
            stored.lost.append(f"{describe_layer(layer)}: {text}.")
            layer.place.unknown.append(("a_fork_s_param", stored.lost[-1]))
        for text in found.guessed:
            guessed[text].append(describe_layer(layer))
    for text, (first, *others) in guessed.items():
        stored.guessed.append(first + f" and {len(others)} more" * bool(others) + f": {text}.")
    return stored


def data_layer(path: str) -> LocatedLayer | None:
    """The data layer that a weight file was trained with, if the file is of a kind that tells."""
    with suppress(WeightsError):
        return next(iter(read(path).data_layers), None)
    return None


def _read_net(content: memoryview, net: LocatedNet) -> dict[int, binary_options.Findings]:
    """The findings are by the id of each layer's place."""
    message, findings = net.message, {}
    for part in wire.fields(content):
        if part.number in (_LAYER, _V1_LAYER):
            name, place = "layer" if part.number == _LAYER else "layers", Place(net.place.path)
            net.place.fields.setdefault(name, []).append(place)
            layer = getattr(message, name).add()
            findings[id(place)] = binary_options.read_layer(part.block(), layer)
        elif part.number == _NAME:
            message.name = part.text()
        elif part.number == _INPUT:
            message.input.append(part.text())
        elif part.number == _INPUT_DIM:
            message.input_dim.extend(size % 2**31 for size in wire.integers(part.content))
        elif part.number == _INPUT_SHAPE:
            sizes = (wire.integers(dims.content) for dims in wire.fields(part.block()))
            message.input_shape.add(dim=[size for run in sizes for size in run])
    return findings


def _free_of_state(net: NetParameter) -> bool:
    """Caffe saves the layers of one state, and stamps its phase on each. Returns if it is TRAIN."""
    phases = Counter(layer.phase for layer in net.layer if layer.HasField("phase"))
    wanted = {rule.phase for x in net.layer for rule in x.include if rule.HasField("phase")}
    if not phases and len(wanted) > 1:  # A script has written a whole prototxt into the file.
        return False
    phase = phases.most_common(1)[0][0] if phases else min(wanted, default=TRAIN)
    for layer in net.layer:
        if layer.phase == phase:
            layer.ClearField("phase")
        is_ruled, options = layer.include or layer.exclude, layer.batch_norm_param
        learns = options.HasField("use_global_stats") and not options.use_global_stats
        if phase == TRAIN and is_ruled and learns:  # Its twin of the TEST phase had `true`.
            options.ClearField("use_global_stats")
        layer.ClearField("include")
        layer.ClearField("exclude")
    return phase == TRAIN


def _remove_splits(net: LocatedNet) -> None:
    """Take out those that Caffe inserted, and would insert again."""
    layers = net.message.layer
    writers, readers = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
    for index, layer in enumerate(layers):
        for names, found in ((layer.top, writers), (layer.bottom, readers)):
            for name in names:
                found[name].append(index)
    inserted = [i for i in range(len(layers)) if _is_inserted(layers[i], i, writers, readers)]
    for index in inserted:
        split, blob = layers[index], layers[index].bottom[0]
        for reader in (layers[i] for top in split.top for i in readers[top] if i > index):
            reader.bottom[:] = [blob if name in split.top else name for name in reader.bottom]
        makers = [layers[i] for i in writers[blob] if i < index]
        if any(split.loss_weight) and makers:
            weights = list(makers[-1].loss_weight) or [0.0] * len(makers[-1].top)
            weights[list(makers[-1].top).index(blob) % len(weights)] = split.loss_weight[0]
            makers[-1].loss_weight[:] = weights
    for index in reversed(inserted):
        del layers[index], net.place.fields["layer"][index]


def _is_inserted(
    layer: LayerParameter, index: int, writers: dict[str, list[int]], readers: dict[str, list[int]]
) -> bool:
    """By its names, and since each top has one reader, which comes before the blob changes."""
    if layer.type != "Split" or len(layer.bottom) != 1 or len(layer.top) < 2:
        return False
    blob = layer.bottom[0]
    if not re.fullmatch(rf"{re.escape(blob)}_.*_\d+_split", layer.name, re.DOTALL):
        return False
    changed = min((i for i in writers[blob] if i > index), default=float("inf"))
    return all(
        (top == blob and not position)  # Until 2014 the first top kept the blob's name.
        or (
            top == f"{layer.name}_{position}"
            and writers[top] == [index]
            and len(readers[top]) == (0 if any(layer.loss_weight) and not position else 1)
            and all(i <= changed for i in readers[top])
        )
        for position, top in enumerate(layer.top)
    )


def _add_missing_inputs(net: LocatedNet) -> None:
    """Before it had Input layers, Caffe saved at most the names of a net's inputs."""
    made, missing = set[str](), dict[str, None]()
    for layer in net.message.layer:
        missing |= dict.fromkeys(name for name in layer.bottom if name not in made)
        made.update(layer.top)
    if missing:
        net.message.layer.insert(0, LayerParameter(name="input", type="Input", top=list(missing)))
        net.place.fields["layer"].insert(0, Place(net.place.path))
