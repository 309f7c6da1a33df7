"""Turn a trained net into one for other classes: its layers, with a new head."""

from __future__ import annotations

from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.export.inference import needed_for
from pycaffe_lite.export.net_draft import NetDraft, layers_by_place
from pycaffe_lite.export.preprocessing import Preprocessing
from pycaffe_lite.formats.caffe_pb2 import LayerParameter
from pycaffe_lite.formats.place import LocatedLayer
from pycaffe_lite.net.layer_probe import traits_of
from pycaffe_lite.workflows.prediction.model import Model

HEAD_RATE = 10  # A new layer learns this much faster than the trained ones.


def for_classes(model: Model, count: int, rgb: bool) -> NetDraft:
    """It starts with an Input layer. Its one output holds the scores, before any Softmax.

    With `rgb`, the first layers turn the BGR of a data layer into the order that the net takes.
    """
    head, built = model.head, layers_by_place(model.net)
    if model.detects or model.has_fixed_batch or (head is None and len(model.draft.outputs) > 1):
        cause = "spells out its batch size" if model.has_fixed_batch else "is no classifier"
        raise DefinitionError(
            f"{model.definition.place}: the net {cause}, so it cannot be fine-tuned here. "
            "To put a head on one of its blobs, name that with --blob."
        )
    layers = [x.copy() for x in model.draft.layers]
    draft = NetDraft(model.draft.name, layers, list(model.draft.outputs))
    new = _old_head(model, draft) if head and not head.is_guess else []
    for layer in draft.layers:
        made = built[id(layer.place)]
        if made.keeps_statistics:  # A small set would spoil them.
            made.fix_statistics(layer.message, layer not in new)
        if layer in new and made.params:
            layer.message.name = draft.new_name(f"{layer.message.name}_new")
    if not new:
        name = draft.new_name("scores_new")
        new = [
            draft.insert(len(draft.layers), "InnerProduct", name, bottom=draft.outputs, top=[name])
        ]
        draft.outputs = [name]
    _start_afresh(new[0].message, count)
    if rgb:
        Preprocessing(model.blob, [2, 1, 0], 1, None, 1, ()).build_into(draft)
    return draft


def _old_head(model: Model, draft: NetDraft) -> list[LocatedLayer]:
    """The layers from the last with weights for each class on. It cuts off any Softmax."""
    for layer in reversed(draft.layers):
        if traits_of(layer.message).gives_probabilities:
            draft.outputs = list(layer.message.bottom)
            before = draft.layers[: draft.layers.index(layer)]
            draft.layers = needed_for(draft.outputs, before)
        if any(map(layer.message.HasField, ("inner_product_param", "convolution_param"))):
            break
    else:
        return []
    new = draft.layers[draft.layers.index(layer) :]
    is_chain = all(len(each.message.bottom) == 1 for each in new)
    if not is_chain and layer.message.HasField("inner_product_param"):  # A gain may follow it.
        draft.outputs, new = list(layer.message.top), [layer]
        draft.layers = needed_for(draft.outputs, draft.layers[: draft.layers.index(layer) + 1])
    elif not is_chain or model.class_count()[1] > 1:
        raise DefinitionError(
            f"{model.definition.place}: its scores do not come from one layer, for a whole image. "
            "To put a head on one of its blobs, name that with --blob."
        )
    return new


def _start_afresh(layer: LayerParameter, count: int) -> None:
    is_convolution = layer.HasField("convolution_param")
    options = layer.convolution_param if is_convolution else layer.inner_product_param
    for field in ("param", "blobs"):
        layer.ClearField(field)
    for field in ("weight_filler", "bias_filler"):
        options.ClearField(field)
    options.num_output = count
    options.weight_filler.type, options.weight_filler.std = "gaussian", 0.01
    layer.param.add(lr_mult=HEAD_RATE)
    if options.bias_term:
        layer.param.add(lr_mult=2 * HEAD_RATE, decay_mult=0)
