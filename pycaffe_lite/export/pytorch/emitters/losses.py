"""Losses, scores and the margins of the face forks. Only a training project has them."""

from __future__ import annotations

import numpy as np

from pycaffe_lite.core.labels import ignore_label
from pycaffe_lite.core.layer import Layer
from pycaffe_lite.export.pytorch.code import Code, Held, computed, emits, not_emitted, only
from pycaffe_lite.export.pytorch.emitters.linear import rows
from pycaffe_lite.export.pytorch.spelling import call, literal, quoted, unless
from pycaffe_lite.formats import blobs
from pycaffe_lite.formats.fork_table import WINDOWS
from pycaffe_lite.layer_types.forks import margins, metric_learning, metric_losses
from pycaffe_lite.layer_types.losses import class_losses, value_losses


def _mode(layer: value_losses.Loss, default: str) -> object:
    assert layer.divisor
    only(layer.definition.loss_param, "ignore_label", "normalization", "normalize")
    return unless(quoted(layer.divisor.mode), quoted(default))


def _tops(c: Code, pair: str) -> str:
    return pair if len(c.top) == 2 else f"{pair}[0]"


@emits(class_losses.SoftmaxWithLoss)
def softmax_loss(c: Code, layer: class_losses.SoftmaxWithLoss, x: str, labels: str) -> str:
    only(options := layer.definition.softmax_param, "axis", "engine")
    ignore, mode = ignore_label(layer.definition.loss_param), _mode(layer, "VALID")
    return call("softmax_loss", x, labels, axis=unless(options.axis, 1), ignore=ignore, mode=mode)


@emits(class_losses.InfogainLoss)
def infogain_loss(
    c: Code, layer: class_losses.InfogainLoss, x: str, labels: str, matrix: str = ""
) -> list[str]:
    options = layer.definition.infogain_loss_param
    if not matrix:
        values = blobs.read_blob(options.source).data.ravel()
        matrix = c.constant(call("torch.tensor", values))
    ignore, mode = ignore_label(layer.definition.loss_param), _mode(layer, "VALID")
    axis = unless(options.axis, 1)
    loss = call("infogain_loss", x, labels, matrix, axis=axis, ignore=ignore, mode=mode)
    return [loss, f"{x}.softmax({options.axis})"]


@emits(class_losses.MultinomialLogisticLoss)
def logistic_loss(c: Code, layer: Layer, x: str, labels: str) -> str:
    return call("logistic_loss", x, labels)


@emits(class_losses.HingeLoss)
def hinge_loss(c: Code, layer: Layer, x: str, labels: str) -> str:
    return call("hinge_loss", x, labels, power=unless(layer.definition.hinge_loss_param.norm, 1))


@emits(class_losses.Accuracy)
def accuracy(c: Code, layer: Layer, x: str, labels: str) -> list[str]:
    options = layer.definition.accuracy_param
    named = {"k": unless(options.top_k, 1), "axis": unless(options.axis, 1)}
    scores = "-" * options.min_is_better + x
    return [
        call(function, scores, labels, **named, ignore=ignore_label(options))
        for function in ("accuracy", "class_accuracies")
    ]


@emits(value_losses.EuclideanLoss)
def euclidean_loss(c: Code, layer: Layer, a: str, b: str) -> str:
    return call("euclidean_loss", a, b)


@emits(value_losses.SigmoidCrossEntropyLoss)
def sigmoid_loss(c: Code, layer: value_losses.Loss, x: str, targets: str) -> str:
    ignore = ignore_label(layer.definition.loss_param)
    return call("sigmoid_loss", x, targets, ignore=ignore, mode=_mode(layer, "BATCH_SIZE"))


@emits(value_losses.ContrastiveLoss)
def contrastive_loss(c: Code, layer: Layer, a: str, b: str, label: str, other: str = "") -> str:
    options = layer.definition.contrastive_loss_param
    similar = f"{label}.long() == {other}.long()" if other else f"{label}.long() != 0"
    legacy = unless(options.legacy_version, False)
    return call("contrastive_loss", a, b, similar, margin=options.margin, legacy=legacy)


@emits(metric_losses.CenterLoss, metric_losses.FaceCenterLoss)
def center_loss(c: Code, layer: Layer, x: str, labels: str) -> str:
    made = call(
        "CenterLoss",
        *layer.params[0].shape,
        loss_weight=c.loss_weight() or 1.0,
        by_count=layer.fork == WINDOWS,
        l1=unless(layer.definition.center_loss_param.distance_type == "L1", False),
    )
    return call(c.module(made, weight=Held(layer.params[0])), x, labels)


@emits(metric_learning.LabelSpecificAdd)
def additive_margin(
    c: Code, layer: metric_learning.LabelSpecificAdd, x: str, labels: str
) -> str | list[str]:
    o = layer.definition.label_specific_add_param
    if not layer.training:
        return [x, f"{x}.new_zeros(1)"]
    if not o.HasField("bias_base"):
        return [call("add_margin", x, labels, o.bias), f"{x}.new_tensor({literal([o.bias])})"]
    limits = (o.bias_min, o.bias_max)
    made = call("GrowingMargin", o.bias_base, o.bias_gamma, o.bias_power, limits=limits)
    member = c.module(made, passes=computed(None, np.array(layer.passes)))
    return _tops(c, call(member, x, labels))


@emits(margins.CosinAddm)
def arc_margin(c: Code, layer: Layer, x: str, labels: str) -> str:
    return call("arc_margin", x, labels, layer.definition.cosin_add_m_param.m)


@emits(margins.CombinedMargin)
def combined_margin(c: Code, layer: Layer, x: str, labels: str) -> str:
    o = layer.definition.combined_margin_param
    return call("combined_margin", x, labels, o.m1, o.m2, o.m3)


@emits(margins.LabelSpecificRescale)
def rescaling_margin(c: Code, layer: margins.Margin, x: str, labels: str) -> list[str]:
    o = layer.definition.label_specific_rescale_param
    only(o, "positive_weight", "negative_weight", "bias_fix", "for_ip", "rescale_test")
    shift = unless((1 - o.positive_weight) * o.bias_fix, 0)
    named = {"shift": shift, "if_positive": o.for_ip or None}
    y = call("rescale_scores", x, labels, o.positive_weight, o.negative_weight, **named)
    return [y if layer.is_active else x, f"{x}.new_tensor({literal([o.positive_weight])})"]


@emits(metric_learning.MarginInnerProduct, metric_learning.LargeMarginInnerProduct)
def angular_margin(c: Code, layer: metric_learning.MarginInnerProduct, x: str, labels: str) -> str:
    o = layer.options
    if layer.axis != 1:
        raise not_emitted("an axis other than 1")
    schedule = {"base": o.base, "gamma": o.gamma, "power": o.power, "least": o.lambda_min}
    kind = "SphereFace" if layer.unit_rows else "LargeMargin"
    made = call(kind, layer.inputs, layer.outputs, margin=o.type + 1, **schedule)
    held = {"weight": Held(layer.params[0]), "passes": computed(None, np.array(layer.passes))}
    return _tops(c, call(c.module(made, **held), rows(c, layer, x), labels))


@emits(metric_losses.GeneralContrastiveLoss)
def class_contrastive_loss(c: Code, layer: Layer, x: str, labels: str, *more: str) -> str:
    o = layer.definition.general_contrastive_loss_param
    pairs = ("positive_margin", "negative_margin", "positive_weight", "negative_weight")
    only(o, *pairs, "positive_outlier_thresh", "max_negative_only", "square")
    if more:
        raise not_emitted("a third bottom")
    limits, weights = (
        (o.positive_margin, o.negative_margin),
        (o.positive_weight, o.negative_weight),
    )
    named = {"outlier": o.positive_outlier_thresh, "hardest_only": o.max_negative_only or None}
    return _tops(c, call("class_contrastive_loss", x, labels, limits, weights, **named))


@emits(metric_losses.GeneralTripletLoss)
def class_triplet_loss(c: Code, layer: Layer, x: str, labels: str, *more: str) -> str:
    o = layer.definition.general_triplet_loss_param
    only(o, "margin", "positive_weight", "negative_weight", "hardest_only", "add_center_loss")
    if more:
        raise not_emitted("a third bottom")
    weights = (o.positive_weight, o.negative_weight)
    named = {"hardest_only": o.hardest_only or None, "always_pull": o.add_center_loss or None}
    return _tops(c, call("class_triplet_loss", x, labels, o.margin, weights, **named))
