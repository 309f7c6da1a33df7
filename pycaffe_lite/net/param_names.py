"""The names that parameters have in a state dict: LAYER.PARAMETER."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import torch

from pycaffe_lite.core.layer import Layer
from pycaffe_lite.errors import WeightsError
from pycaffe_lite.formats.blobs import StoredBlob
from pycaffe_lite.formats.caffemodel import StoredLayer, Weights
from pycaffe_lite.formats.named_arrays import Arrays
from pycaffe_lite.formats.weight_files import RUNNING, STATISTICS, WEIGHT_AND_BIAS, KeyedWeights
from pycaffe_lite.layer_types import REGISTRY
from pycaffe_lite.layer_types.scaling import Scale
from pycaffe_lite.net.params import Layered

# The attributes of a module, which no layer in it can be named after.
_TAKEN = {
    "",
    "inputs",
    "outputs",
    "loss_weights",
    "save_weights",
    "parameter_groups",
    "optimizer",
    "_layers",
    "_train_layers",
    "_wiring",
    "_train_wiring",
    "_held",
    "_walk",
    "_walk_uncompiled",
    *dir(torch.nn.Module()),
}


def param_names(layer: Layer) -> Sequence[str]:
    count = len(layer.params)
    if count > len(layer.param_names):  # A user's code has made them.
        return [f"param{index}" for index in range(count)]
    return layer.param_names[:count]


def module_names(layers: Iterable[Layer]) -> dict[Layer, str]:
    """Distinct names that PyTorch allows. Layers with parameters choose first."""
    names, taken = {}, set(_TAKEN)
    for layer in sorted(layers, key=lambda layer: not layer.params):
        name = layer.name.replace(".", "_")
        while name in taken:
            name += "_"
        taken.add(name)
        names[layer] = name
    return names


def by_position(keyed: KeyedWeights, net: Layered) -> Weights:
    """The arrays as a caffemodel for this net would hold them."""
    layers = {name: layer for layer, name in module_names(net.layers).items()}
    layers |= {layer.name: layer for layer in reversed(net.layers)}
    held: dict[str, Arrays] = {}
    counters = {name for kind in REGISTRY.values() for name in kind.carried}  # of a CaffeModule
    for name, arrays in keyed.layers.items():
        for wrapper in ("module.", "_orig_mod.", "module."):  # of DataParallel and torch.compile
            name = name if name in layers else name.removeprefix(wrapper)
        if params := {key: values for key, values in arrays.items() if key not in counters}:
            held.setdefault(name, {}).update(params)
    for name in [name for name in held if name in layers and layers[name].keeps_statistics]:
        held[name].pop("num_batches_tracked", None)
        if RUNNING[0] in layers[name].param_names:  # It is laid out as PyTorch's.
            continue
        learns = len(layers[name].params) > len(layers[name].statistics)
        scale = None if learns else scale_after(layers[name], net)
        if scale and (affine := {n: held[name].pop(n) for n in WEIGHT_AND_BIAS if n in held[name]}):
            held[scale.name] = affine | held.get(scale.name, {})
        _convert_statistics(held[name])
    stored = [
        _stored(layers[name], arrays, keyed.path, net)
        if name in layers
        else StoredLayer(name, dict(enumerate(map(StoredBlob, arrays.values()))))
        for name, arrays in held.items()
    ]
    return Weights(keyed.path, is_hdf5=False, layers=stored, omits_borrowed=True)


def scale_after(norm: Layer, net: Layered) -> Layer | None:
    """PyTorch's batch normalization is two layers in Caffe."""
    later = net.layers[net.layers.index(norm) + 1 :]
    reader = next(
        (each for each in later if norm.definition.top[0] in each.definition.bottom), None
    )
    return reader if isinstance(reader, Scale) else None


def _convert_statistics(arrays: Arrays) -> None:
    """PyTorch's are means, and so sums with a count of 1."""
    for theirs, ours in zip(RUNNING[:2], STATISTICS, strict=False):
        if theirs in arrays:
            arrays[ours], arrays[STATISTICS[2]] = arrays.pop(theirs), np.ones(1, np.float32)


def _stored(layer: Layer, arrays: Arrays, path: str, net: Layered) -> StoredLayer:
    names = param_names(layer)
    indices = {key: i for i, name in enumerate(names) for key in (name, str(i), f"param{i}")}
    own = {i for i, blob in enumerate(layer.params) if blob not in net.params.borrowed}
    given = [indices.get(key, -1) for key in arrays]
    if -1 in given or len(set(given)) < len(given) or not own <= set(given):
        raise WeightsError(
            f"{layer.description}: its parameters are {', '.join(names) or 'none'}, "
            f"but {path} holds {', '.join(arrays) or 'none'} for it."
        )
    stored = StoredLayer(layer.name)
    for index, values in zip(given, arrays.values(), strict=True):
        shape = layer.params[index].shape
        # Frameworks differ in axes of size 1, which do not change the order of the values.
        fits = [size for size in shape if size != 1] == list(values.squeeze().shape)
        stored.blobs[index] = StoredBlob(values.reshape(shape) if fits else values)
    return stored
