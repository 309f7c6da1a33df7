"""Layers that divide by a statistic of their input, and those that sum or rank."""

from __future__ import annotations

import numpy as np

from pycaffe_lite.core.blob import to_array
from pycaffe_lite.core.layer import Layer
from pycaffe_lite.export.pytorch.code import (
    Code,
    Held,
    affine,
    computed,
    emits,
    not_emitted,
    reshaped,
    weight_and_bias,
    with_axes,
)
from pycaffe_lite.export.pytorch.spelling import call, unless
from pycaffe_lite.formats.fork_table import LSOFTMAX, NVCAFFE
from pycaffe_lite.layer_types import activations, normalization, reductions, scaling
from pycaffe_lite.layer_types.forks import bn, normalize, vendor_batch_norm

_RUNNING = ("running_mean", "running_var")
_TINY = 1e-30  # PyTorch takes no eps of 0.


def _four_axes(c: Code, x: str) -> str:
    return with_axes(x, 4 - len(c.bottom[0]))


@emits(activations.Softmax)
def softmax(c: Code, layer: Layer, x: str) -> str:
    return f"{c.module(call('nn.Softmax', dim=layer.definition.softmax_param.axis))}({x})"


def batch_norm_of(c: Code, layer: Layer, x: str, eps: float, momentum: float, **held: Held) -> str:
    """Without statistics in `held`, it uses those of the batch."""
    rank, stores = len(c.top[0]), "running_mean" in held
    made = call(
        f"nn.BatchNorm{ {4: 2, 5: 3}.get(rank, 1) }d",
        c.bottom[0][1],
        eps=unless(eps, 1e-5),
        momentum=unless(round(momentum, 7), 0.1),
        affine=unless("weight" in held, True),
        track_running_stats=unless(stores, True),
    )
    if stores:
        held["num_batches_tracked"] = computed(held["running_var"].blob, np.array(0))
    member = c.module(f"with_caffe_averages({made})" if "count" in held else made, **held)
    if c.for_training and layer.training and stores:
        if layer.as_affine():
            c.in_eval.append(member)
        elif "count" not in held:
            c.differing[member.removeprefix("self.")] = (
                "PyTorch stores the unbiased variance, and this fork the biased."
            )
    return f"{member}({x})" if rank <= 5 else f"{member}({x}.flatten(2)).reshape_as({x})"


@emits(normalization.BatchNorm)
def batch_norm(c: Code, layer: normalization.BatchNorm, x: str, **held: Held) -> str:
    """With the Scale that follows it, as PyTorch has them in one."""

    def is_its_scale(other: Layer) -> bool:
        if type(other) is not scaling.Scale or not (other.learned and other.has_bias):
            return False
        is_by_channel = other.options.axis == 1 and other.params[0].shape == c.bottom[0][1:2]
        return is_by_channel and other.bounds == [None, None]

    options = layer.definition.batch_norm_param
    if options.update_global_stats and layer.training:
        raise not_emitted("update_global_stats")
    if not held and (scale := c.absorb(is_its_scale)):
        held |= weight_and_bias(scale)
    decay = options.moving_average_fraction
    if not options.HasField("moving_average_fraction"):
        decay = layer.context.dialect.batch_norm_fraction()
    if layer.use_stored or layer.training:
        held |= zip(
            _RUNNING, map(computed, layer.params[:2], layer.stored_statistics()), strict=True
        )
        if c.for_training:
            held["count"] = Held(layer.params[2], learns=False)
    return batch_norm_of(c, layer, x, layer.eps, 1 - decay, **held)


@emits(vendor_batch_norm.IntelBatchNorm, vendor_batch_norm.NVCaffeBatchNorm)
def vendors_batch_norm(c: Code, layer: vendor_batch_norm.AffineBatchNorm, x: str) -> str:
    if c.for_training and layer.fork == NVCAFFE:
        raise not_emitted("NVCaffe's running averages")
    if layer.group_size or len(layer.params) == 4:
        raise not_emitted("stats_batch_size" if layer.group_size else "a factor without a bias")
    own = dict(zip(("weight", "bias"), map(Held, layer.params[3:]), strict=False))
    return batch_norm(c, layer, x, **own)


@emits(bn.SegNetBN, bn.PSPNetBN, bn.TSNBN, bn.LSoftmaxBN)
def forks_batch_norm(c: Code, layer: bn.BN, x: str) -> str:
    if c.for_training and layer.fork == LSOFTMAX:
        raise not_emitted("a running mean of 1 / deviation")
    if len(c.top) > 1:
        raise not_emitted("a top with the batch's statistics")
    x = _four_axes(c, x) if len(c.top[0]) == 4 else x
    is_scale = layer.use_stored and not layer.keeps_statistics
    shape = (layer.params[0].count, *[1, 1] * is_scale)
    held = {name: reshaped(each.blob, shape) for name, each in weight_and_bias(layer).items()}
    if is_scale:
        return f"{c.module(call('Scale', shape, bias=True), **held)}({x})"
    if not layer.keeps_statistics:
        return batch_norm_of(c, layer, x, layer.eps, 0.1, **held)
    mean, variance, eps = layer.stored([blob.data for blob in layer.params])
    statistics = map(computed, layer.params[2:], map(to_array, (mean, variance)))
    held |= zip(_RUNNING, statistics, strict=True)
    return batch_norm_of(c, layer, x, eps or _TINY, 1 - layer.options.momentum, **held)


@emits(normalization.LRN)
def lrn(c: Code, layer: normalization.LRN, x: str) -> str:
    options = layer.definition.lrn_param
    kind = "nn.LocalResponseNorm" if layer.across else "WithinChannelLRN"
    k = unless(options.k, 1.0) if layer.across else None
    made = call(kind, options.local_size, alpha=options.alpha, beta=options.beta, k=k)
    return f"{c.module(made)}({x})"


@emits(normalization.MVN)
def mvn(c: Code, layer: normalization.MVN, x: str) -> str:
    x = _four_axes(c, x)
    if not layer.divides:
        return f"{x} - {call(f'{x}.mean', layer.axes, keepdim=True)}"
    return call("standardize", x, layer.axes, eps=layer.definition.mvn_param.eps)


@emits(normalize.Normalize)
def windows_normalize(c: Code, layer: normalize.Normalize, x: str) -> list[str]:
    x = _four_axes(c, x)
    length = call("channel_length", x, l1=unless(layer.l1, False))
    is_cut = c.for_training and not layer.definition.normalize_param.bp_norm
    return [f"{x} / {length}", length + ".detach()" * is_cut]


@emits(normalize.ScaledNormalize)
def ssd_normalize(c: Code, layer: normalize.ScaledNormalize, x: str) -> str:
    rank, factors = len(c.bottom[0]), layer.params[0]
    shape = (factors.count, *[1] * (rank - 2))
    axes = tuple(range(1, rank)) if layer.options.across_spatial else (1,)
    made = call("L2Norm", shape, dim=axes, eps=layer.options.eps)
    return f"{c.module(made, weight=reshaped(factors, shape))}({x})"


@emits(reductions.Reduction)
def reduction(c: Code, layer: reductions.Reduction, x: str) -> str:
    options = layer.definition.reduction_param
    terms = {"ASUM": ".abs()", "SUMSQ": ".square()"}.get(layer.operation, "")
    total = "mean" if layer.operation == "MEAN" else "sum"
    return affine(f"{x}.flatten({options.axis}){terms}.{total}(-1)", options.coeff)


@emits(reductions.ArgMax)
def arg_max(c: Code, layer: Layer, x: str) -> str:
    options = layer.definition.argmax_param
    if options.HasField("axis"):
        best = call("top_k", x, options.top_k, dim=options.axis % len(c.bottom[0]))
        return f"{best}[{int(not options.out_max_val)}]"
    best = call("top_k", f"{x}.reshape({x}.size(0), -1)", options.top_k, dim=1)
    y = f"torch.stack({best}[::-1], 1)" if options.out_max_val else f"{best}[1][:, None]"
    return with_axes(y, len(c.top[0]) - 3)
