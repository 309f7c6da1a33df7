"""Compare weight files with nets that were built without their data, layer by layer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from pycaffe_lite.core.layer import Layer
from pycaffe_lite.errors import WeightsError
from pycaffe_lite.formats import caffemodel, weight_files
from pycaffe_lite.formats.caffe_pb2 import LayerParameter
from pycaffe_lite.formats.caffemodel import StoredLayer, Weights
from pycaffe_lite.net import batch_norm_weights, param_names
from pycaffe_lite.net.dry_builder import DryBuilder
from pycaffe_lite.net.weights import by_name, check_fit


@dataclass
class Fit:
    """Layers by name."""

    fitting: list[str] = field(default_factory=list)
    unsure: list[str] = field(default_factory=list)  # They have weights, but no known shapes.
    misfits: dict[str, str] = field(default_factory=dict)  # each with a message
    without_weights: list[Layer] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)  # of the files
    advice: str = ""  # on getting the net that the weights were saved from


def stated_outputs(layer: LayerParameter) -> int:
    """A size that its weights have whatever its input is, or 0."""
    return layer.inner_product_param.num_output or layer.convolution_param.num_output * (
        layer.type == "Convolution"
    )


def compare(nets: Sequence[DryBuilder], sources: Sequence[str]) -> Fit:
    """`sources` are files of any format, or FILE@MAP."""
    fit, held, covered = Fit(), dict[str, None](), set[str]()
    for source in sources:
        file = weight_files.read(source)
        if isinstance(file, Weights) and file.has_definitions:
            fit.advice = caffemodel.recovery_advice(file.path)
        for net in nets:
            weights = file if isinstance(file, Weights) else param_names.by_position(file, net)
            layers = by_name(net)
            for stored in batch_norm_weights.adapted(weights, net).layers:
                layer = layers.get(stored.name)
                held |= {stored.name: None} if stored.blobs else {}
                if layer and (stored.blobs or layer.params):
                    covered.add(layer.name)
                    _compare_layer(layer, stored, weights, net, fit)
    for net in nets:
        fit.without_weights += [x for x in net.layers if _needs_weights(x, net, covered)]
    fit.unused = [name for name in held if name not in covered]
    fit.fitting = [name for name in dict.fromkeys(fit.fitting) if name not in fit.misfits]
    fit.unsure = [
        name for name in dict.fromkeys(fit.unsure) if name not in (*fit.fitting, *fit.misfits)
    ]
    fit.without_weights = list({layer.name: layer for layer in fit.without_weights}.values())
    return fit


def _compare_layer(
    layer: Layer, stored: StoredLayer, weights: Weights, net: DryBuilder, fit: Fit
) -> None:
    outputs, first = stated_outputs(layer.definition), stored.blobs.get(0)
    if layer not in net.not_set_up:
        try:
            check_fit(layer, stored, weights, net, "")
            fit.fitting.append(layer.name)
        except WeightsError as error:
            fit.misfits.setdefault(layer.name, str(error))
    elif outputs and first and outputs not in first.data.shape:
        fit.misfits.setdefault(
            layer.name,
            f"{layer.description}: it has {outputs} outputs, but {weights.path} holds "
            f"{first.data.shape}.",
        )
    else:
        fit.unsure.append(layer.name)


def _needs_weights(layer: Layer, net: DryBuilder, covered: set[str]) -> bool:
    if layer.name in covered or layer.given_blobs:
        return False
    if layer in net.not_set_up:
        is_shared = any(spec.name for spec in layer.definition.param)
        return bool(layer.param_names and len(layer.definition.bottom) == 1 and not is_shared)
    loaded = {blob.data_buffer for x in net.layers if x.name in covered for blob in x.params}
    return any(blob.data_buffer not in loaded for blob in layer.params)
