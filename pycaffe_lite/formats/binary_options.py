"""Read the options of a layer from a caffemodel, where a field has a number and no name.

Forks give one number different meanings. So a block of options is read only in a layer of a type
that it belongs to, and whatever does not fit our schema is reported and left out.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass, field

from google.protobuf.message import Message

from pycaffe_lite.formats import schema, wire
from pycaffe_lite.formats.caffe_pb2 import LayerParameter, V1LayerParameter
from pycaffe_lite.formats.schema import Field

# Every fork agrees on a layer's fields up to these numbers, which are as old as the two formats.
_LAST_SHARED = {"LayerParameter": 129, "V1LayerParameter": 39}
_V1_LISTS = (1001, 1002)
# A later block belongs to the type that it is named after, and to these.
_OTHER_OWNERS = {
    "recurrent_param": ("lstm", "rnn"),
    "norm_param": ("normalize",),
    "beam_search_param": ("beamsearchnode",),
    "ctc_decoder_param": ("ctcgreedydecoder",),
    "ctc_loss_param": ("warpctcloss",),
    "loss_param": ("softmaxloss",),
}
# The numbers that forks are known to give a block, beside ours.
_OTHER_NUMBERS = {
    "annotated_data_param": (200,),
    "multibox_loss_param": (201,),
    "detection_evaluate_param": (205,),
    "permute_param": (202,),
    "center_loss_param": (147,),
    "largemargin_inner_product_param": (202,),
    "cosin_add_m_param": (179,),
    "combined_margin_param": (156,),
    "reorg_param": (149, 159),
    "region_loss_param": (209, 600),
    "yolo_detection_output_param": (601,),
    "yolov3_detection_output_param": (602,),
    "yolov3_param": (603,),
    "yolo_seg_param": (604,),
    "segmentation_evaluate_param": (605,),
    "eval_detection_param": (301,),
    "margin_inner_product_param": (147,),
    "bn_param": (137, 152, 201),
    "seg_accuracy_param": (144,),
    "crop_center_param": (149,),
    "dense_image_data_param": (138,),
    "video_data_param": (140,),
    "interp_param": (143, 162),
    "upsample_param": (137, 147),
    "roi_pooling_param": (154,),
    "psroi_pooling_param": (153, 10001),
    "box_annotator_ohem_param": (152, 10000),
    "focal_loss_param": (147,),
    "denseblock_param": (147,),
    "ctc_decoder_param": (158,),
    "ctc_loss_param": (159, 200),
    "reverse_param": (160,),
    "reverse_time_param": (161,),
    "transpose_param": (8266710,),
    "lstm_param": (201, 8266711),
    "continuation_indicator_param": (201,),
    "labelsequence_accuracy_param": (203,),
    "smooth_l1_loss_param": (148,),
}
# By SegNet's number: the block, and how much higher our numbers are inside it.
_OF_SEGNET = {45: ("bn_param", 10), 46: ("dense_image_data_param", 0)}
# The last field that each block had in the time of V1. In such a file, any later one is a fork's.
_LAST_IN_V1 = {
    "Accuracy": 1,
    "ArgMax": 2,
    "Concat": 1,
    "Convolution": 15,
    "Dropout": 1,
    "Loss": 2,
    "InnerProduct": 4,
    "MVN": 2,
    "Pooling": 12,
    "Slice": 2,
    "Softmax": 1,
    "Transformation": 5,
}
# Switches to which another fork gives the opposite sense. People write a switch to change it, so
# the value that is our default points to the other fork.
_OPPOSED = {
    "PoolingParameter.round_mode": "`ceil_mode: false`, which is our `round_mode: FLOOR`",
    "DropoutParameter.scale_train": "SegNet's `sample_weights_test: true`",
}
# Fields whose numbers other forks use too.
_CONTESTED = """InnerProductParameter.normalize AccuracyParameter.min_is_better
    ScaleParameter.min_value ScaleParameter.max_value ParameterParameter.blob_filler
    TransformationParameter.crop_h TransformationParameter.crop_w"""
# SSD's fields for saving and showing detections.
_HARMLESS = {"DetectionOutputParameter": (5, 10, 11, 12)}


@dataclass
class Findings:
    """What did not simply fit, in words that follow the name of the layer."""

    lost: list[str] = field(default_factory=list)
    guessed: list[str] = field(default_factory=list)


def read_layer(content: memoryview, layer: LayerParameter | V1LayerParameter) -> Findings:
    """Fill the empty `layer` with all but its blobs."""
    reader = _Reader(is_v1=isinstance(layer, V1LayerParameter))
    last = _LAST_SHARED[layer.DESCRIPTOR.name]
    parts = list(wire.fields(content))
    early = [] if reader.is_v1 else [part for part in parts if part.number in _OF_SEGNET]
    parts = [part for part in parts if part.number not in _OF_SEGNET or reader.is_v1]
    late = [part for part in parts if last < part.number and part.number not in _V1_LISTS]
    reader.read(
        [part for part in parts if part.number <= last or part.number in _V1_LISTS], layer, ""
    )
    kind = layer.type if isinstance(layer, LayerParameter) else schema.enum_name(layer, "type")
    blocks = [
        each for each in layer.DESCRIPTOR.fields if each.number > last and _owns(kind, each.name)
    ]
    for part in early:
        reader.read_segnet_block(part, layer, kind)
    for part in late:
        reader.read_block(part, layer, blocks, may_guess=len(late) == 1 and not reader.is_v1)
    return reader.findings


def _owns(kind: str, block: str) -> bool:
    if block == "lstm_param" or kind == "Lstm":  # Only the letter case tells it from LSTM.
        return block == "lstm_param" and kind.lower() in ("lstm", "lstmnode") and kind != "LSTM"
    plain = kind.replace("_", "").lower()
    return plain in (block.removesuffix("_param").replace("_", ""), *_OTHER_OWNERS.get(block, ()))


class _Reader:
    def __init__(self, is_v1: bool) -> None:
        self.is_v1 = is_v1
        self.findings = Findings()

    def read(self, parts: list[wire.Field], message: Message, where: str) -> None:
        kind = message.DESCRIPTOR.name
        last = _LAST_IN_V1.get(kind.removesuffix("Parameter")) if self.is_v1 else None
        for part in parts:
            known: Field = message.DESCRIPTOR.fields_by_number.get(part.number)
            if (known and known.name == "blobs") or part.number in _HARMLESS.get(kind, ()):
                continue
            try:
                if known is None or (last and part.number > last):
                    raise wire.WireError
                self._read_field(part, message, known, where)
            except wire.WireError:
                if not (known and known.name == "engine"):
                    self._lose(part, where)

    def read_segnet_block(self, part: wire.Field, layer: Message, kind: str) -> None:
        name, shift = _OF_SEGNET[part.number]
        if part.kind != wire.DELIMITED or not _owns(kind, name):
            self._lose(part, "")
            return
        getattr(layer, name).SetInParent()
        inner = [each._replace(number=each.number + shift) for each in wire.fields(part.block())]
        self.read(inner, getattr(layer, name), f" of {name}")

    def read_block(
        self, part: wire.Field, layer: Message, blocks: list[Field], may_guess: bool
    ) -> None:
        """`blocks` are those that the layer's type can have."""
        numbered = [x for x in blocks if part.number in (x.number, *_OTHER_NUMBERS.get(x.name, ()))]
        fitting = [block for block in blocks if may_guess and self._fits(part, layer, block)]
        if part.kind != wire.DELIMITED or len(numbered or fitting) != 1:
            self._lose(part, "")
            return
        [block] = numbered or fitting
        try:
            self._read_field(part, layer, block, "")
        except wire.WireError:
            self._lose(part, "")
        if not numbered:
            self.findings.guessed.append(f"a fork's field {part.number} is read as {block.name}")

    def _fits(self, part: wire.Field, layer: Message, block: Field) -> bool:
        trial = _Reader(self.is_v1)
        try:
            trial._read_field(part, type(layer)(), block, "")
        except wire.WireError:
            return False
        return not trial.findings.lost

    def _read_field(self, part: wire.Field, message: Message, known: Field, where: str) -> None:
        held, name = getattr(message, known.name), f"{message.DESCRIPTOR.name}.{known.name}"
        if known.message_type:
            parts = list(wire.fields(part.block()))
            block = held.add() if schema.is_repeated(known) else held
            block.SetInParent()
            self.read(parts, block, f" of {known.name}{where}")
        elif schema.is_repeated(known):
            held.extend(_values(part, known))
        elif name in _OPPOSED and _values(part, known) == [known.default_value]:
            self.findings.lost.append(
                f"field {part.number}{where} is either {known.name} at its default, or "
                + _OPPOSED[name]
            )
        else:
            setattr(message, known.name, _values(part, known)[0])
        if name in (*_OPPOSED, *_CONTESTED.split()) and message.HasField(known.name):
            self.findings.guessed.append(
                f"field {part.number}{where} is read as {known.name}, but some forks mean another"
            )

    def _lose(self, part: wire.Field, where: str) -> None:
        self.findings.lost.append(f"field {part.number}{where} is a fork's ({_shown(part)})")


def _values(part: wire.Field, known: Field) -> list[object]:
    """Raises WireError unless the part holds what the field can."""
    if known.type == known.TYPE_STRING:
        return [part.text()]
    is_float = known.type == known.TYPE_FLOAT
    packed = part.kind == wire.DELIMITED and schema.is_repeated(known)
    if not packed and part.kind != (wire.FIXED32 if is_float else wire.VARINT):
        raise wire.WireError
    if is_float:
        if len(part.content) % 4:
            raise wire.WireError
        return [value for (value,) in struct.iter_unpack("<f", part.content)]
    allowed = {
        known.TYPE_BOOL: range(2),
        known.TYPE_UINT32: range(2**32),
        known.TYPE_INT32: range(-(2**31), 2**31),
        known.TYPE_ENUM: known.enum_type and known.enum_type.values_by_number,
    }.get(known.type, range(-(2**63), 2**63))
    values = wire.integers(part.content)
    if not all(value in allowed for value in values):
        raise wire.WireError
    return [bool(value) if known.type == known.TYPE_BOOL else value for value in values]


def _shown(part: wire.Field) -> str:
    if part.kind == wire.VARINT:
        return f"the number {part.integer()}"
    if part.kind == wire.FIXED32:
        return f"the number {struct.unpack('<f', part.content)[0]:g}"
    return f"{len(part.content)} bytes"
