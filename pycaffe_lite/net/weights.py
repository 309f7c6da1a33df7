"""Move parameters between nets and files, by layer name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from pycaffe_lite import glog
from pycaffe_lite.core.blob import Blob, Buffer, copy_into, to_array
from pycaffe_lite.core.layer import Layer
from pycaffe_lite.errors import DefinitionError, OutputError, WeightsError, one_line
from pycaffe_lite.formats import caffemodel, named_arrays, upgrade, weight_files
from pycaffe_lite.formats.blobs import Floats, StoredBlob
from pycaffe_lite.formats.caffemodel import LayerToSave, StoredLayer, Weights
from pycaffe_lite.layer_types.normalization import BatchNorm
from pycaffe_lite.net import batch_norm_weights, param_names
from pycaffe_lite.net.net import Net
from pycaffe_lite.net.params import Layered

SUFFIXES = (".caffemodel", ".h5", ".safetensors", ".npz")

_RENAME = " To train this layer from scratch, give it a new name."
_REPEATED = " Several layers have this name, and weights go by name."


def by_name(net: Layered) -> dict[str, Layer]:
    """Where names repeat, the first layer gets the weights."""
    return {layer.name: layer for layer in reversed(net.layers)}


def listed(names: Iterable[str], most: int | None = None) -> str:
    unique = list(dict.fromkeys(map(one_line, names)))
    more = ", ..." if most is not None and len(unique) > most else ""
    return (", ".join(unique[:most]) or "none") + more


class WeightLoader:
    """Loads files into nets, and keeps track of what they have covered.

    Where a file repeats a name, Caffe loads all those layers into the first of that name. This
    does so too, with a warning; `for_export`, it refuses.
    """

    def __init__(
        self, nets: Sequence[Layered], for_export: bool = False, cut_off: Container[str] = ()
    ) -> None:
        """`cut_off` names the layers that were left out of the nets on purpose."""
        self._nets, self._for_export, self._cut_off = nets, for_export, cut_off
        self.loaded: set[Buffer] = set()
        self.advice = ""  # on what to do if the files and the nets do not belong together
        self.unused: list[StoredLayer] = []  # Kept only for an export, since they hold their file.

    def load(self, source: str) -> None:
        """A file of any format, or FILE@MAP. Changes nothing unless the whole file fits."""
        file = weight_files.read(source)
        path, matches = file.path, []
        held: list[StoredLayer] = []
        has_net = isinstance(file, Weights) and file.has_definitions
        is_own = any(x.place.path == path for net in self._nets for x in net.layers[:1])
        self.advice = caffemodel.recovery_advice(path) if has_net and not is_own else ""
        for net in self._nets:
            for layer in net.layers[:1]:
                layer.context.inputs.append(path)
            weights = file if isinstance(file, Weights) else param_names.by_position(file, net)
            matches += _match(net, weights, ("" if self._for_export else _RENAME) + self.advice)
            held = held or [stored for stored in weights.layers if stored.blobs]
        names = [stored.name for stored in held]
        used = dict.fromkeys(layer.name for layer, stored in matches if stored.blobs)
        learning = [layer.name for net in self._nets for layer in net.layers if layer.params]
        if not (used if learning else matches):
            raise WeightsError(
                f"{path} matches no layer of the net. Weights are found by layer name: "
                f"the file has {listed(names, 8)}; the net needs {listed(learning, 8)}. "
                f"To rename them, give a name map: {path}@MAP.{self.advice}"
            )
        if repeated := _overwritten(matches):
            fault = (
                f"{path} holds several layers of one name: {listed(repeated)}. As in Caffe, the "
                "first layer of that name in the net would get the weights of the last, and any "
                "other none. Give each layer a name of its own."
            )
            if self._for_export:
                raise WeightsError(fault)
            glog.warn(fault.replace("would get", "gets"))
        for layer, stored in matches:
            for index, values in stored.blobs.items():
                _restore(layer.params[index], values)
                self.loaded.add(layer.params[index].data_buffer)
        glog.note(f"Layers loaded from {path}: {listed(used)}")
        if unused := [x for x in held if x.name not in used and x.name not in self._cut_off]:
            glog.warn(f"Layers in {path} that went unused: {listed(x.name for x in unused)}")
            self.unused += unused if self._for_export else []
        if void := [layer.name for layer, stored in matches if _has_void_sums(layer, stored)]:
            glog.warn(
                f"BatchNorm layers in {path} whose scale factor, the third blob, is 0 although "
                f"their statistics are not: {listed(void)}. As in Caffe, their stored mean and "
                "variance then count as 0. If the first two blobs hold those as they are, set "
                "the factor to 1."
            )

    def report_the_rest(self) -> None:
        left = [
            layer.name
            for net in self._nets
            for layer in net.layers
            if any(blob.data_buffer not in self.loaded for blob in layer.params)
        ]
        if left:
            glog.warn(f"Layers left at their fillers: {listed(left)}")


def _overwritten(matches: Sequence[tuple[Layer, StoredLayer]]) -> list[str]:
    """The layers that one file gives two different values for."""
    first: dict[Blob, StoredBlob] = {}
    return [
        layer.name
        for layer, stored in matches
        for index, blob in stored.blobs.items()
        if (earlier := first.setdefault(layer.params[index], blob)) is not blob
        and not np.array_equal(earlier.data, blob.data, equal_nan=True)
    ]


def _has_void_sums(layer: Layer, stored: StoredLayer) -> bool:
    if not isinstance(layer, BatchNorm) or len(stored.blobs) != 3:
        return False
    means, variances, factor = (stored.blobs[index].data.any() for index in range(3))
    return bool((means or variances) and not factor)


def _match(net: Layered, weights: Weights, advice: str) -> list[tuple[Layer, StoredLayer]]:
    upgrade.log_upgrades(weights.old_forms, weights.path)
    weights = batch_norm_weights.adapted(weights, net)
    layers, matches = by_name(net), []
    counts = Counter(each.name for each in weights.layers) | Counter(x.name for x in net.layers)
    for stored in weights.layers:
        if stored.name not in layers:
            line = 798 if weights.is_hdf5 else 744
            glog.caffe(f"net.cpp:{line}", f"Ignoring source layer {stored.name}")
            continue
        if weights.is_hdf5 and stored.blobs:
            net.context.log_hdf5_type("f")
        hint = _REPEATED if counts[stored.name] > 1 else advice
        check_fit(layers[stored.name], stored, weights, net, hint)
        matches.append((layers[stored.name], stored))
    return matches


def check_fit(
    layer: Layer, stored: StoredLayer, weights: Weights, net: Layered, advice: str
) -> None:
    indices = set(range(len(layer.params)))
    optional = {
        i for i in indices if weights.omits_borrowed and layer.params[i] in net.params.borrowed
    }
    if not indices - optional <= stored.blobs.keys() <= indices:
        raise WeightsError(
            f"{layer.description}: it has {len(layer.params)} parameters, but {weights.path} "
            f"holds {len(stored.blobs)} for it."
            + (batch_norm_weights.advice_on_count(layer, stored) or advice)
        )
    for index, values in stored.blobs.items():
        if not layer.accepts(index, values):
            raise WeightsError(
                f"{layer.description}: parameter {index} has the shape "
                f"{layer.params[index].shape}, but {weights.path} holds {values.data.shape}."
                + advice
            )


def _restore(blob: Blob, stored: StoredBlob) -> None:
    copy_into(blob.data, stored.data)
    if stored.diff is not None:
        copy_into(blob.diff, stored.diff)


def layers_to_save(
    net: Net, with_diffs: bool, values: Mapping[Blob, Floats] | None = None
) -> list[LayerToSave]:
    """`values` stand in for those of the parameters."""
    return [
        LayerToSave(
            layer.definition,
            [
                StoredBlob(
                    values[blob] if values else to_array(blob.data),
                    to_array(blob.diff) if with_diffs else None,
                )
                for blob in layer.params
            ],
            {i for i, blob in enumerate(layer.params) if blob in net.params.borrowed},
        )
        for layer in net.layers
    ]


def save(path: str, net: Net, values: Mapping[Blob, Floats] | None = None) -> None:
    """In the format that the suffix names."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise OutputError(f"cannot write {path}: its suffix must be one of {', '.join(SUFFIXES)}.")
    layers = layers_to_save(net, with_diffs=False, values=values)
    names = param_names.module_names(net.layers)
    keyed = {
        f"{names[layer]}.{name}": stored.data
        for layer, saved in zip(net.layers, layers, strict=True)
        for name, stored in zip(param_names.param_names(layer), saved.blobs, strict=True)
    }
    if suffix == ".caffemodel":
        caffemodel.write_binary(path, net.name, layers)
    elif suffix == ".h5":
        caffemodel.write_hdf5(path, layers, with_diffs=False)
    elif suffix == ".npz":
        named_arrays.write_npz(path, keyed)
    else:
        named_arrays.write_safetensors(path, keyed)


class Borrowing:
    """How a test net takes the parameters of the training net. Checked when it is made."""

    def __init__(self, test_net: Layered, train_net: Layered, unknown: Container[str] = ()) -> None:
        """The layers named in `unknown` are passed over."""
        layers = by_name(test_net)
        self._absent = [layer.name for layer in train_net.layers if layer.name not in layers]
        self._pairs: dict[Blob, Blob] = {}
        for lender in train_net.layers:
            if (borrower := layers.get(lender.name)) and lender.name not in unknown:
                own, lent = ([blob.shape for blob in each.params] for each in (borrower, lender))
                if own != lent:
                    raise DefinitionError(
                        f"{borrower.description}: its parameters have the shapes {own} in a test "
                        f"net, but {lent} in the training net. Layers of one name must agree."
                    )
                self._pairs.update(zip(borrower.params, lender.params, strict=True))
        for layer in test_net.layers:
            if layer.name not in unknown and any(b not in self._pairs for b in layer.params):
                layer.warn(
                    "a test net gets its parameters by layer name, and this layer gets none from "
                    "the training net. It will be tested untrained, as in Caffe."
                )

    def share(self) -> None:
        for name in self._absent:
            glog.caffe("net.cpp:676", f"Ignoring source layer {name}")
        for own, lent in self._pairs.items():
            own.share_data(lent)
