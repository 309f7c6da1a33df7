"""Convolution and pooling. What is written holds for an input of any size."""

from __future__ import annotations

from pycaffe_lite.export.pytorch.code import Code, emits, not_emitted, reshaped, weight_and_bias
from pycaffe_lite.export.pytorch.spelling import call, sizes, unless
from pycaffe_lite.formats import schema
from pycaffe_lite.layer_types import convolution, pooling
from pycaffe_lite.layer_types.forks import mobile


def _spans(layer: convolution.Windowed) -> list[int]:
    return [d * (k - 1) + 1 for d, k in zip(layer.dilation, layer.kernel, strict=True)]


def _large_enough(layer: convolution.Windowed, x: str) -> str:
    least = tuple(span - 2 * pad for span, pad in zip(_spans(layer), layer.pad, strict=True))
    return call("pad_to", x, least) if any(layer.overhang) else x


@emits(convolution.Convolution, convolution.Deconvolution)
@emits(mobile.DepthwiseConvolution, mobile.ConvolutionDepthwise)
def convolve(c: Code, layer: convolution.Convolution, *bottoms: str) -> list[str]:
    if (axes := len(layer.kernel)) > 3:
        raise not_emitted("a convolution over more than three axes")
    made = call(
        f"nn.Conv{'Transpose' * layer.transposed}{max(axes, 1)}d",
        layer.channels,
        layer.outputs,
        sizes(layer.kernel or [1]),
        stride=unless(sizes(layer.stride or [1]), 1),
        padding=unless(sizes(layer.pad or [0]), 0),
        dilation=unless(sizes(layer.dilation or [1]), 1),
        groups=unless(layer.groups, 1),
        bias=unless(len(layer.params) > 1, True),
    )
    weight = reshaped(layer.params[0], layer.params[0].shape + (1,) * (not axes))
    member = c.module(made, **{**weight_and_bias(layer), "weight": weight})

    def applied(x: str) -> str:
        """The axes before `axis` become one batch axis, and there is at least one spatial axis."""
        inner = _large_enough(layer, x) + "[..., None]" * (not axes)
        if layer.axis > 1:
            y = f"{member}({inner}.flatten(0, {layer.axis - 1}))"
            y = f"split_batch({y}, {x}.shape[:{layer.axis}])"
        else:
            y = f"{member}({inner})" if layer.axis else f"{member}({inner}[None])[0]"
        return y + "[..., 0]" * (not axes)

    return list(map(applied, bottoms))


@emits(convolution.Im2col)
def im2col(c: Code, layer: convolution.Im2col, x: str) -> str:
    x = _large_enough(layer, x)
    if any(layer.pad):
        x = call("functional.pad", x, tuple(pad for pad in reversed(layer.pad) for _ in range(2)))
    windows = list(zip(_spans(layer), layer.stride, layer.dilation, strict=True))
    return call("im2col", x, layer.axis, windows)


@emits(pooling.Pooling)
def pool(c: Code, layer: pooling.Pooling, x: str) -> str:
    rows, columns = axes = layer.rows, layer.columns
    kernel, stride = (rows.kernel, columns.kernel), (rows.stride, columns.stride)
    ends, with_places = layer.ends(), len(c.top) == 2
    margins = (columns.pad, ends[1], rows.pad, ends[0])
    is_random = not (layer.is_max or layer.is_average)
    if is_random and c.for_training:
        raise not_emitted("STOCHASTIC pooling")
    if layer.definition.pooling_param.global_pooling:
        if not (is_random or with_places):
            kind = "nn.AdaptiveMaxPool2d" if layer.is_max else "nn.AdaptiveAvgPool2d"
            return f"{c.module(call(kind, 1))}({x})"
        raise not_emitted("global pooling that is STOCHASTIC or has a mask")
    if is_random or with_places:
        function = "expected_pool" if is_random else "max_pool_with_places"
        return call(function, x, kernel, stride, margins)
    rounds_up, is_padded = ends != (rows.pad, columns.pad), bool(rows.pad or columns.pad)
    # PyTorch pads by half a kernel at most, and never lets a window start outside the input.
    agrees = all(2 * a.pad <= a.kernel and n < a.kernel for a, n in zip(axes, ends, strict=True))
    if agrees and (layer.is_max or not rounds_up or not is_padded):
        made = call(
            "nn.MaxPool2d" if layer.is_max else "nn.AvgPool2d",
            sizes(kernel),
            stride=unless(sizes(stride), sizes(kernel)),
            padding=unless(sizes([rows.pad, columns.pad]), 0),
            ceil_mode=unless(rounds_up, False),
            # It changes nothing here, but ONNX would count what hangs over the edge.
            count_include_pad=False if layer.is_average and rounds_up else None,
        )
    elif layer.is_max:
        made = call("CaffeMaxPool", kernel, stride, margins=margins)
    else:
        pad = (columns.pad, columns.pad, rows.pad, rows.pad)
        overhang = tuple(a - b for a, b in zip(margins, pad, strict=True))
        made = call("CaffeAvgPool", kernel, stride, pad=pad, overhang=overhang)
    return f"{c.module(made)}({x})"


@emits(pooling.SPP)
def pyramid(c: Code, layer: pooling.SPP, x: str) -> str:
    if (method := schema.enum_name(layer.definition.spp_param, "pool")) == "STOCHASTIC":
        raise not_emitted("STOCHASTIC pooling")
    y = call("pyramid_pool", x, len(layer.levels), average=unless(method == "AVE", False))
    return y if layer.levels[1:] else f"{y}[..., None, None]"
