"""Refuse a net that lacks weights, or whose weights are not finite."""

from __future__ import annotations

from collections.abc import Container, Sequence

import numpy as np

from pycaffe_lite import glog
from pycaffe_lite.core.blob import Buffer, to_array
from pycaffe_lite.core.layer import Layer
from pycaffe_lite.errors import WeightsError
from pycaffe_lite.export.net_draft import NetDraft, layers_by_place
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.formats.caffemodel import StoredLayer
from pycaffe_lite.net.net import Net
from pycaffe_lite.net.params import spec_of
from pycaffe_lite.net.weights import listed


def check_weights(
    draft: NetDraft, net: Net, loaded: set[Buffer], files: Sequence[str], advice: str
) -> None:
    """`loaded` is what the files have covered."""
    built, known = layers_by_place(net), set(loaded)
    for source in draft.layers:
        layer = built[id(source.place)]
        known.update(blob.data_buffer for blob in layer.params[: len(source.message.blobs)])
    bare = [x for x in net.layers if any(blob.data_buffer not in known for blob in x.params)]
    if fixed := [layer.name for layer in bare if _is_fixed_interpolation(layer)]:
        glog.note(f"Frozen layers that keep their bilinear fillers: {listed(fixed)}")
    if bare := [layer for layer in bare if not _is_fixed_interpolation(layer)]:
        cause = f"there are none for it in {', '.join(files)}" if files else "no weights were given"
        if sum(layer.name == bare[0].name for layer in net.layers) > 1:
            cause = "weights go by layer name, and an earlier layer has the same"
        others = f" The same goes for {listed(x.name for x in bare[1:])}." if bare[1:] else ""
        raise WeightsError(f"{bare[0].description}: it needs weights, but {cause}.{others}{advice}")
    refuse_non_finite(net)
    if blank := [x.name for x in net.layers if _lacks_statistics(x)]:
        glog.warn(
            f"BatchNorm layers whose stored statistics are all 0: {listed(blank)}. As in Caffe, "
            "they divide by the root of eps."
        )


def refuse_renamed(
    net: Net, loaded: set[Buffer], unused: Sequence[StoredLayer], new_layers: Container[str]
) -> None:
    """A layer may start from its fillers, but not while weights that fit it lie unused."""
    for layer in net.layers:
        if layer.name in new_layers or all(blob.data_buffer in loaded for blob in layer.params):
            continue
        for stored in (each for each in unused if len(each.blobs) == len(layer.params)):
            pairs = zip(stored.blobs.values(), layer.params, strict=True)
            if all(values.fits(blob.shape) for values, blob in pairs):
                raise WeightsError(
                    f'{layer.description}: it gets no weights, while those of "{stored.name}" '
                    "would fit it and go unused. Give the two one name, or a name map: FILE@MAP. "
                    "If it is to start from its fillers, name it in `new_layers`."
                )


def _is_fixed_interpolation(layer: Layer) -> bool:
    """Training would have left it as its fillers make it."""
    options = layer.definition.convolution_param
    frozen = all(spec_of(layer, index).lr_mult == 0 for index in range(len(layer.params)))
    plain = len(layer.params) == 1 or options.bias_filler.type == "constant"
    return bool(options.weight_filler.type == "bilinear" and frozen and plain)


def _lacks_statistics(layer: Layer) -> bool:
    stored = layer.keeps_statistics and layer.as_affine() is not None
    return stored and not any(blob.data.any() for blob in layer.statistics[:2])


def refuse_non_finite(net: Net, when: str = "") -> None:
    spoiled = [x for x in net.layers if not all(is_finite(to_array(b.data)) for b in x.params)]
    if spoiled:
        others = f" So do those of {listed(x.name for x in spoiled[1:])}." if spoiled[1:] else ""
        raise WeightsError(
            f"{spoiled[0].description}: {when}its weights hold values that are not finite "
            f"(NaN or Inf).{others}"
        )


def is_finite(values: Floats) -> bool:
    return bool(np.isfinite([values.min(initial=0), values.max(initial=0)]).all())
