"""Read a weight file of any format."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass

from pycaffe_lite import glog
from pycaffe_lite.errors import WeightsError, one_line
from pycaffe_lite.formats import caffemodel, name_map, named_arrays
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.formats.caffemodel import Weights
from pycaffe_lite.formats.named_arrays import Arrays

# What follows the layer's name in a key. Other parameters are param0, param1 and so on.
WEIGHT_AND_BIAS = ("weight", "bias")
STATISTICS = ("mean_sum", "variance_sum", "count")
RUNNING = ("running_mean", "running_var", "running_inverse_std")


@dataclass
class KeyedWeights:
    """From a file whose keys are LAYER.PARAMETER."""

    path: str
    kind: str
    layers: dict[str, Arrays]


def read(source: str) -> Weights | KeyedWeights:
    """`source` is a path, or FILE@MAP with the path of a name map."""
    path, map_path = split(source)
    if kind := named_arrays.kind_of(path):
        arrays = named_arrays.read(path, kind)
        keys = name_map.renamed(arrays, map_path, by_prefix=True) if map_path else list(arrays)
        renamed = dict(zip(keys, arrays.values(), strict=True))
        return KeyedWeights(path, kind, _by_layer(renamed, path))
    weights = caffemodel.read(path)
    if map_path:
        holding = [layer for layer in weights.layers if layer.blobs]
        names = name_map.renamed([layer.name for layer in holding], map_path, by_prefix=False)
        for layer, name in zip(holding, names, strict=True):
            layer.name = name
    return weights


def split(source: str) -> tuple[str, str]:
    """The file, and the name map or "". Either path may hold an @ itself."""
    cuts = [(source[:i], source[i + 1 :]) for i, mark in enumerate(source) if mark == "@"]
    found = (cut for cut in [(source, ""), *cuts] if os.path.isfile(cut[0]))  # noqa: PTH113
    return next(found, (source, ""))


def _by_layer(arrays: Arrays, path: str) -> dict[str, Arrays]:
    known = [*STATISTICS, *WEIGHT_AND_BIAS, *RUNNING]

    def rank(name: str) -> tuple[int, int, str]:
        return known.index(name) if name in known else len(known), len(name), name

    layers: dict[str, Arrays] = {}
    for key, values in arrays.items():
        layer, _, name = key.rpartition(".") if "." in key else (key, "", "0")
        if layers.setdefault(layer, {}).setdefault(name, values) is not values:
            raise WeightsError(f'in {path}, "{layer}" and "{layer}.0" name one parameter.')
    return {layer: {n: held[n] for n in sorted(held, key=rank)} for layer, held in layers.items()}


def arrays_by_layer(weights: Weights | KeyedWeights) -> dict[str, Arrays]:
    """The layers that have parameters. Where a name repeats, the later ones get #2, #3 and on."""
    if isinstance(weights, KeyedWeights):
        return weights.layers
    layers: dict[str, Arrays] = {}
    holding = [layer for layer in weights.layers if layer.blobs]
    written, counts = {layer.name for layer in holding}, Counter[str]()
    for layer in holding:
        name = layer.name
        while name in layers or (name != layer.name and name in written):
            counts[layer.name] += 1
            name = f"{layer.name}#{counts[layer.name] + 1}"
        if name != layer.name:
            glog.warn(
                f'{weights.path} repeats the layer name "{one_line(layer.name)}". '
                f'The later layer is listed as "{one_line(name)}".'
            )
        if max(layer.blobs) >= len(layer.blobs):
            glog.warn(
                f"{weights.path} holds only parameter {', '.join(map(str, sorted(layer.blobs)))} "
                f'of "{one_line(name)}". HDF5 leaves out those shared with an earlier layer.'
            )
        layers[name] = {str(index): layer.blobs[index].data for index in sorted(layer.blobs)}
    return layers


def read_weights(path: str | os.PathLike[str]) -> dict[str, list[Floats]]:
    """Read a weight file without a prototxt.

    Args:
        path: A caffemodel of any age, or an HDF5, safetensors, npz or state-dict file.
            FILE@MAP renames its layers by a name map.

    Returns:
        Each layer's blobs in Caffe's order, by layer name. If the file repeats a name, the later
        layers are under NAME#2, NAME#3 and so on, with a warning.

    Raises:
        WeightsError: The file is damaged, or is no weight file.

    Example:
        >>> weights = pycaffe_lite.read_weights("trained.caffemodel")
        >>> weights["conv1"][0].dtype
        dtype('float32')
    """
    layers = arrays_by_layer(read(os.fspath(path)))
    return {name: [array.copy() for array in held.values()] for name, held in layers.items()}
