"""Rewrite V0 and V1 layers. Each step changes the net and says whether there was anything to do."""

from __future__ import annotations

from typing import Any

from google.protobuf.message import Message

from pycaffe_lite import glog
from pycaffe_lite.errors import DefinitionError, not_one_of
from pycaffe_lite.formats import schema
from pycaffe_lite.formats.caffe_pb2 import LayerParameter, V1LayerParameter
from pycaffe_lite.formats.place import Located, LocatedNet

TRANSFORM_FIELDS = ("scale", "mean_file", "crop_size", "mirror")


# The V1 names whose current name is not simply their words with capitals.
_IRREGULAR_V1_TYPES = {
    "NONE": "",
    "ABSVAL": "AbsVal",
    "ARGMAX": "ArgMax",
    "BNLL": "BNLL",
    "HDF5_DATA": "HDF5Data",
    "HDF5_OUTPUT": "HDF5Output",
    "IM2COL": "Im2col",
    "LRN": "LRN",
    "MVN": "MVN",
    "RELU": "ReLU",
    "SOFTMAX_LOSS": "SoftmaxWithLoss",
    "TANH": "TanH",
}
_V1_PARAM_LISTS = {
    "param": "name",
    "blob_share_mode": "share_mode",
    "blobs_lr": "lr_mult",
    "weight_decay": "decay_mult",
}
_V1_SOURCES = {"DATA", "IMAGE_DATA", "WINDOW_DATA"}

_V0_TYPES = {
    "conv": "CONVOLUTION",
    "images": "IMAGE_DATA",
    "innerproduct": "INNER_PRODUCT",
    "pool": "POOLING",
} | {
    name: name.upper()
    for name in (
        *("accuracy", "bnll", "concat", "data", "dropout", "euclidean_loss", "flatten"),
        *("hdf5_data", "hdf5_output", "im2col", "infogain_loss", "lrn", "relu", "sigmoid"),
        *("multinomial_logistic_loss", "softmax", "softmax_loss", "split", "tanh", "window_data"),
    )
}
_V0_RENAMED = {
    "batchsize": "batch_size",
    "biasterm": "bias_term",
    "cropsize": "crop_size",
    "kernelsize": "kernel_size",
    "meanfile": "mean_file",
    "shuffle_images": "shuffle",
}


def v0_to_v1(net: LocatedNet) -> bool:
    if not any(layer.HasField("layer") for layer in net.message.layers):
        return False
    kept = _fold_padding(net.children("layers"))
    upgraded = [_upgrade_v0(layer) for layer in kept]
    del net.message.layers[:]
    net.message.layers.extend(upgraded)
    net.place.fields["layers"] = [layer.place for layer in kept]
    return True


def _fold_padding(layers: list[Located[V1LayerParameter]]) -> list[Located[V1LayerParameter]]:
    """V0 padded in a layer of its own; its size goes to the layer that reads it."""
    paddings: dict[str, V1LayerParameter | None] = {}
    for layer in layers:
        wiring, options = layer.message, layer.message.layer
        for i, name in enumerate(wiring.bottom):
            if padding := paddings.get(name):
                if options.type not in ("conv", "pool") or len(padding.bottom) != 1:
                    raise DefinitionError(
                        f"{layer.place}: a padding layer needs one bottom, "
                        "and only a conv or a pool layer can read its top."
                    )
                options.pad, wiring.bottom[i] = padding.layer.pad, padding.bottom[0]
        for name in wiring.top:
            paddings[name] = wiring if options.type == "padding" else None
    return [layer for layer in layers if layer.message.layer.type != "padding"]


def _upgrade_v0(layer: Located[V1LayerParameter]) -> V1LayerParameter:
    old = layer.message.layer
    if old.type not in _V0_TYPES:
        raise not_one_of("V0 layer type", old.type, sorted(_V0_TYPES)).within(layer.place)
    new = V1LayerParameter(
        bottom=layer.message.bottom, top=layer.message.top, type=_V0_TYPES[old.type]
    )
    options = getattr(new, f"{_V0_TYPES[old.type].lower()}_param", None)
    for field, value in old.ListFields():
        name = _V0_RENAMED.get(field.name, field.name).removeprefix("det_")
        if name in TRANSFORM_FIELDS:
            _assign(new.transform_param, name, value)
        elif name in ("name", "blobs", "blobs_lr", "weight_decay", "hdf5_output_param"):
            _assign(new, name, value)
        elif options is not None and name in options.DESCRIPTOR.fields_by_name:
            _assign(options, name, value)
        elif name != "type":
            glog.warn(f"{layer.place}: {field.name} has no effect in a {old.type} layer.")
    return new


def _assign(message: Message, name: str, value: Any) -> None:
    if isinstance(value, int) and schema.is_repeated(message.DESCRIPTOR.fields_by_name[name]):
        value = [value]  # V0 has one kernel_size, pad and stride, where there is now a list.
    message.MergeFrom(type(message)(**{name: value}))


def move_transform_fields(net: LocatedNet) -> bool:
    sources = [
        (layer, getattr(layer, f"{kind.lower()}_param"))
        for layer in net.message.layers
        if (kind := schema.enum_name(layer, "type")) in _V1_SOURCES
    ]
    if not any(options.HasField(name) for _, options in sources for name in TRANSFORM_FIELDS):
        return False
    for layer, options in sources:
        layer.transform_param.SetInParent()
        for name in filter(options.HasField, TRANSFORM_FIELDS):
            setattr(layer.transform_param, name, getattr(options, name))
            options.ClearField(name)
    return True


def v1_to_current(net: LocatedNet) -> bool:
    if not net.message.layers:
        return False
    if net.message.layer:
        raise DefinitionError(
            f"{net.place.of('layers')}: this net mixes the old `layers` with `layer` "
            f"(line {net.place.of('layer').line}). Write all its layers in one form."
        )
    for old in net.message.layers:
        _upgrade_v1(old, new := net.message.layer.add())
        if old.type == old.VIDEO_DATA:
            _move_clip_fields(new)
    net.message.ClearField("layers")
    net.place.fields["layer"] = net.place.fields.pop("layers", [])
    return True


def _upgrade_v1(old: V1LayerParameter, new: LayerParameter) -> None:
    for field, value in old.ListFields():
        if field.name == "type":
            name = schema.enum_name(old, "type")
            new.type = _IRREGULAR_V1_TYPES.get(name, name.title().replace("_", ""))
            if name == "CROP":  # Caffe's own Crop came after V1.
                new.crop_param.aligned = True
        elif field.name in _V1_PARAM_LISTS:
            for i, entry in enumerate(value):
                spec = new.param[i] if i < len(new.param) else new.param.add()
                setattr(spec, _V1_PARAM_LISTS[field.name], entry)
        else:
            _assign(new, field.name, value)


def _move_clip_fields(layer: LayerParameter) -> None:
    """From where C3D 1.0 has them to where 1.1 does. Those that 1.1 lacks stay."""
    old, new = layer.image_data_param, layer.video_data_param
    new.use_image = False  # It marks the layer as C3D's.
    if old.HasField("mean_value") and not old.HasField("mean_file"):
        layer.transform_param.mean_value.append(old.mean_value)
    old.ClearField("mean_value")
    for field, value in old.ListFields():
        if field.name in new.DESCRIPTOR.fields_by_name:
            setattr(
                layer.transform_param if field.name in TRANSFORM_FIELDS else new, field.name, value
            )
            old.ClearField(field.name)
    if not old.ListFields():
        layer.ClearField("image_data_param")
