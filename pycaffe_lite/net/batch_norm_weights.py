"""Read the BatchNorm blobs that NVCaffe and Intel Caffe have saved, in each of their orders."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pycaffe_lite import glog
from pycaffe_lite.core.layer import Layer
from pycaffe_lite.errors import WeightsError
from pycaffe_lite.formats.blobs import Floats, StoredBlob
from pycaffe_lite.formats.caffemodel import StoredLayer, Weights
from pycaffe_lite.layer_types.forks.vendor_batch_norm import NVCaffeBatchNorm
from pycaffe_lite.layer_types.normalization import BatchNorm
from pycaffe_lite.net.param_names import scale_after
from pycaffe_lite.net.params import Layered

_OURS = "NVCaffe from 0.16 on, and Intel Caffe"
# Where each has the mean, the variance, the count, the factor and the shift.
_ORDERS = {_OURS: (0, 1, 2, 3, 4), "NVCaffe 0.15": (2, 3, 4, 0, 1), "NVCaffe 0.14": (3, 4, 2, 0, 1)}


def adapted(weights: Weights, net: Layered) -> Weights:
    """With the blobs as the net's layers hold them. Those that fit no fork are left as they are."""
    norms = {x.name: x for x in reversed(net.layers) if isinstance(x, BatchNorm)}
    found = [x for x in weights.layers if x.name in norms and _arrays(x)]
    if not found:
        return weights
    fives = [x for x in found if len(x.blobs) == 5]
    origin = _origin(fives, weights.path) if fives else _OURS
    held = {stored.name for stored in weights.layers if stored.blobs}
    changed: dict[int, list[StoredLayer]] = {}
    for stored in found:
        layer, arrays = norms[stored.name], _arrays(stored)
        if len(arrays) == 5:
            arrays = [arrays[index] for index in _ORDERS[origin]]
        arrays = _counted(arrays, isinstance(layer, NVCaffeBatchNorm))
        parts = [(layer.name, arrays)]
        if layer.params and len(arrays) > len(layer.params):
            parts = _shared_with_scale(layer, arrays, net, held)
        if len(parts) > 1 or not _is_as_stored(arrays, stored):
            changed[id(stored)] = [
                StoredLayer(name, dict(enumerate(map(StoredBlob, some)))) for name, some in parts
            ]
    if origin != _OURS and found and norms[found[0].name].context.first_time(weights.path + origin):
        glog.note(f"The BatchNorm blobs in {weights.path} are read in the order of {origin}.")
    return replace(weights, layers=[y for x in weights.layers for y in changed.get(id(x), [x])])


def _arrays(stored: StoredLayer) -> list[Floats]:
    """Each as one axis, if they are 3 to 5 of the shape C or 1 x C x 1 x 1. Else none."""
    if sorted(stored.blobs) != list(range(len(stored.blobs))) or not 3 <= len(stored.blobs) <= 5:
        return []
    arrays = [stored.blobs[index].data for index in range(len(stored.blobs))]
    if any(x.shape not in ((x.size,), (1, x.size, 1, 1), (1, 1, 1, x.size)) for x in arrays):
        return []
    sizes = sorted(x.size for x in arrays)
    has_count = arrays[2].size == 1 or (len(arrays) == 5 and arrays[4].size == 1)
    return [x.reshape(-1) for x in arrays] if has_count and len(set(sizes[1:])) == 1 else []


def _is_as_stored(arrays: Sequence[Floats], stored: StoredLayer) -> bool:
    return all(
        stored.blobs[i].fits(x.shape) and np.array_equal(x, stored.blobs[i].data.flat, True)
        for i, x in enumerate(arrays)
    )


def _origin(layers: Sequence[StoredLayer], path: str) -> str:
    """The one order that suits all the layers of a file."""
    fitting = [name for name in _ORDERS if all(_may_be(name, stored) for stored in layers)]
    if len(fitting) == 1:
        return fitting[0]
    if _OURS in fitting and all((x.blobs[2].data == 1).all() for x in layers):
        return _OURS  # One channel, whose shift is 0.
    doubt = f"that of {' or of '.join(fitting)}" if fitting else "no order that NVCaffe has had"
    raise WeightsError(
        f'{path}: the five blobs of BatchNorm layers such as "{layers[0].name}" may be in {doubt}. '
        "Save them in the order mean, variance, a count of 1, factor, shift."
    )


def _may_be(origin: str, stored: StoredLayer) -> bool:
    _, variance, count, *_ = (stored.blobs[index].data for index in _ORDERS[origin])
    if count.size != 1:
        return False
    if origin == _OURS and count.any():
        return True
    # Training on from the weights of 0.15 keeps their shapes and their count of 0, so only the
    # signs tell such a file from one of 0.14.
    has_form = origin != "NVCaffe 0.14" or variance.ndim == 4
    return has_form and not (count.any() or (variance < 0).any())


def _counted(arrays: list[Floats], as_averages: bool) -> list[Floats]:
    """NVCaffe reads no count beside five blobs, so a 0 there stands for 1."""
    mean, variance, count, *rest = arrays
    one = np.ones(1, np.float32)
    if not count.any():
        return [mean, variance, one, *rest] if len(rest) == 2 and variance.any() else arrays
    return [mean / count, variance / count, one, *rest] if as_averages else arrays


def _shared_with_scale(
    layer: Layer, arrays: list[Floats], net: Layered, held: set[str]
) -> list[tuple[str, list[Floats]]]:
    """Intel Caffe saves the blobs of a Scale layer with the BatchNorm before it."""
    scale = scale_after(layer, net)
    if len(layer.params) == 3 and scale and scale.name not in held:
        return [(layer.name, arrays[:3]), (scale.name, arrays[3:])]
    return [(layer.name, arrays)]


def advice_on_count(layer: Layer, stored: StoredLayer) -> str:
    """For a layer that has another number of blobs: sentences with a space in front, or nothing."""
    if not (isinstance(layer, BatchNorm) and _arrays(stored)):
        return ""
    if len(stored.blobs) < len(layer.params):
        return f" As in {layer.fork}, it has a factor and a shift, which the file lacks."
    return (
        " NVCaffe and Intel Caffe save a factor and a shift beside the statistics. Add "
        "`scale_bias: true` (NVCaffe) or `use_weight_bias: true` (Intel Caffe) to its "
        "batch_norm_param."
    )
