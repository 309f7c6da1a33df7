"""Checksums of a solver, its net and its data, to notice a snapshot of another recipe."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from google.protobuf.message import DecodeError

from pycaffe_lite.core.registry import PLUGIN
from pycaffe_lite.errors import CaffeError, WeightsError
from pycaffe_lite.formats import files, hdf5, schema, text_dump, wire
from pycaffe_lite.formats.blobs import StoredBlob
from pycaffe_lite.formats.caffe_pb2 import LayerParameter, SolverParameter
from pycaffe_lite.formats.run_state import State
from pycaffe_lite.layer_types.data.readers import RecordSource
from pycaffe_lite.net.net import Net

# The fields of a solver that shape the weights, and that users change on purpose in mid-run.
_SETTINGS = """
    base_lr lr_policy gamma power stepsize stepvalue plateau_winsize stagelr stageiter iter_size
    momentum momentum2 rms_decay delta weight_decay regularization_type clip_gradients clip_weights
    clamp_weights_lower clamp_weights_upper
""".split()  # noqa: SIM905
# Those of NVCaffe and Intel Caffe. They count only where written, so other runs keep their origin.
_LATER_SETTINGS = """
    rampup_interval rampup_lr min_lr momentum_policy max_momentum momentum_power weight_decay_policy
    max_weight_decay weight_decay_power larc larc_policy larc_eta larc_turbo warmup_iter
    warmup_start_lr local_lr_auto local_gw_ratio
""".split()  # noqa: SIM905
# The fields of a source that say where its data is and how it is fetched, and not what it is.
_OF_FETCHING = ("source", "root_folder", "backend", "prefetch", "cache_images", "batch_size")
_MOST_NAMED = 3
_LAYER = 100  # in a caffemodel
_TELLING = (1, 2, 107, 112, 115, 129)  # of a layer: its name and type, and the sources' options


def of_recipe(solver: SolverParameter, net: Net) -> State:
    names = [*_SETTINGS, *filter(solver.HasField, _LATER_SETTINGS)]
    settings = {name: _text(getattr(solver, name)) for name in names}
    for layer in net.layers:
        if isinstance(layer, RecordSource):
            size = layer.options_in(layer.definition).batch_size
            settings[f'batch_size of "{layer.name}"'] = str(size)
    plugins = [layer.name for layer in net.layers if layer.fork == PLUGIN]
    return {"rule": solver.type, "settings": settings, "plugins": plugins, **of_net(net)}


def of_net(net: Net) -> State:
    """Nothing in it depends on where the files are."""
    layers: dict[str, int] = {}
    data: dict[str, str] = {}
    for layer in net.layers:
        definition = schema.copy_of(layer.definition)
        if isinstance(layer, RecordSource):
            options = layer.options_in(definition)
            for field, _ in options.ListFields():
                if field.name in _OF_FETCHING:
                    options.ClearField(field.name)
            if definition.transform_param.HasField("mean_file"):
                definition.transform_param.mean_file = ""
            with suppress(CaffeError):  # Damage is for the batch that meets it to report.
                data[layer.name] = data.get(layer.name, "") + layer.fingerprint()
        if layer.kind != "Split":
            text = text_dump.dump(definition).encode()
            layers[layer.name] = zlib.crc32(text, layers.get(layer.name, 0))
    return {"layers": layers, "data": data}


def checksum(*parts: object) -> int:
    return zlib.crc32(ascii(parts).encode())


def mismatches(saved: State, now: State) -> Iterator[str]:
    """What makes `saved` another recipe, as clauses."""
    if saved["rule"] != now["rule"]:
        yield f"its update rule was {saved['rule']}, and is now {now['rule']}"
    old, new = saved["layers"], now["layers"]
    if changed := [name for name in old | new if old.get(name) != new.get(name)]:
        yield f"its net differs in {_layers(changed)}"
    elif "plugins" in saved and (swapped := set(saved["plugins"]) ^ set(now["plugins"])):
        yield f"only one of the two runs has a plugin for {_layers(sorted(swapped))}"
    old, new = saved["data"], now["data"]
    if changed := [name for name in old if old[name] != new.get(name, old[name])]:
        yield f"{_layers(changed)} read other data"


def changed_settings(saved: State, now: State) -> list[str]:
    defaults = {name: _text(getattr(SolverParameter(), name)) for name in _LATER_SETTINGS}
    old, new = defaults | saved["settings"], defaults | now["settings"]
    changed = [name for name in old if old[name] != new.get(name, old[name])]
    return [f"{name} was {old[name]}, and is now {new[name]}" for name in changed]


def evident_mismatches(
    history: Sequence[StoredBlob], model: str | None, solver: SolverParameter, net: Net
) -> Iterator[str]:
    """For a snapshot without a fingerprint, such as Caffe's: what its files give away."""
    firsts = [blob.data for blob in history[: len(net.params.learnable)]]
    if not any(param.own_rule for param in net.params.learnable):
        signed = any((values < 0).any() for values in firsts)
        # So many values without a negative one are sums of squares, and not momenta.
        squares = not signed and sum(map(np.count_nonzero, firsts)) > 64
        if signed if solver.type in ("AdaGrad", "RMSProp", "AdaDelta") else squares:
            yield f"its history is not of the update rule {solver.type}"
    saved = _definitions(model) if model else {}
    layers = {layer.name: layer for layer in net.layers if layer.kind != "Split"}
    types = {name: old.type for name, old in saved.items() if old.type != "Split"}
    new_types = {name: layer.kind for name, layer in layers.items()}
    if types and (changed := [x for x in types | new_types if types.get(x) != new_types.get(x)]):
        yield f"its net differs in {_layers(changed)}"
        return
    for name, layer in layers.items():
        if isinstance(layer, RecordSource) and name in saved:
            old, new = (str(layer.options_in(x).source) for x in (saved[name], layer.definition))
            with suppress(OSError, ValueError):  # The old path may be another machine's.
                if not os.path.samefile(old, new):  # noqa: PTH121
                    yield f'the layer "{name}" read {old}, and now reads {new}'


def _definitions(model: str) -> dict[str, LayerParameter]:
    """The layers of a binary caffemodel, as far as all forks agree on their fields."""
    if hdf5.is_hdf5(model, WeightsError):
        return {}
    found = {}
    try:
        for layer in wire.fields(files.read_large(model, WeightsError)):
            if layer.number == _LAYER:
                parts = (part for part in wire.fields(layer.block()) if part.number in _TELLING)
                content = (x for p in parts for x in wire.block_field(p.number, [p.block()]))
                definition = LayerParameter.FromString(b"".join(content))
                found[definition.name] = definition
    except (DecodeError, wire.WireError):
        return {}
    return found


def _text(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _layers(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
    listed = ", ".join(f'"{name}"' for name in names[:_MOST_NAMED])
    return f"the layer{'s' * (len(names) > 1)} {listed}{more}"
