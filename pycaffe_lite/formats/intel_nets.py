"""What Intel Caffe does to the BatchNorm layers of a net before it builds them."""

from __future__ import annotations

from pycaffe_lite.formats.caffe_pb2 import LayerParameter, NetParameter


def shows_intel_batch_norm(layer: LayerParameter) -> bool:
    fields = ("filler", "use_weight_bias", "bias_term", "stats_batch_size")
    return any(map(layer.batch_norm_param.HasField, fields))


def settle_batch_norms(net: NetParameter) -> None:
    """Write into each layer what depends on the rest of the net. A second call changes nothing.

    Under the fork's usual engines a BatchNorm learns a factor and a shift, and takes the place of
    a Scale layer that follows it. It comes to the same if that layer stays and does the learning.
    """
    norms = {index: layer for index, layer in enumerate(net.layer) if layer.type == "BatchNorm"}
    if not (
        net.HasField("bn_stats_batch_size") or any(map(shows_intel_batch_norm, norms.values()))
    ):
        return
    for index, layer in norms.items():
        options = layer.batch_norm_param
        if net.HasField("bn_stats_batch_size"):
            options.stats_batch_size = net.bn_stats_batch_size
        if options.HasField("scale_bias") or options.HasField("scale_filler"):
            continue  # NVCaffe's
        learns = options.use_weight_bias and options.engine != options.CAFFE
        later = (each for each in net.layer[index + 1 :] if set(layer.top) & set(each.bottom))
        scale = next(later, LayerParameter())
        if learns and scale.type == "Scale" and len(scale.bottom) == 1:
            _hand_over(layer, scale)
            learns = False
        options.use_weight_bias = learns


def _hand_over(norm: LayerParameter, scale: LayerParameter) -> None:
    """The fork keeps the Scale layer's `param` blocks if there are two, and no filler."""
    if len(norm.param) > 3 or len(scale.param) != 2:
        del scale.param[:]
        scale.param.extend(norm.param[3:5])
        del norm.param[3:]
    for name in ("filler", "bias_filler"):
        scale.scale_param.ClearField(name)
        if norm.batch_norm_param.HasField(name):
            getattr(scale.scale_param, name).CopyFrom(getattr(norm.batch_norm_param, name))
