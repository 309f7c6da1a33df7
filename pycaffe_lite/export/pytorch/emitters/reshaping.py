"""Layers that move, repeat or pick elements."""

from __future__ import annotations

from pycaffe_lite.core.layer import Layer
from pycaffe_lite.export.plan import Overwritten
from pycaffe_lite.export.pytorch.code import Code, affine, emits
from pycaffe_lite.export.pytorch.spelling import call, sizes, unless
from pycaffe_lite.layer_types import branching, reshaping
from pycaffe_lite.layer_types.forks import (
    cropping,
    exchange,
    metric_learning,
    mobile,
    resizing,
    sequence_order,
    ssd,
)


def size(x: str, axis: int) -> str:
    return f"{x}.size({axis})"


@emits(reshaping.Flatten)
def flatten(c: Code, layer: reshaping.Flatten, x: str) -> str:
    start, end = layer.axes
    return call(f"{x}.flatten", start, *[end] * (end < len(c.bottom[0]) - 1))


@emits(reshaping.Reshape)
def reshape(c: Code, layer: Layer, x: str) -> str:
    options, rank = layer.definition.reshape_param, len(c.bottom[0])
    start = options.axis if options.axis >= 0 else rank + options.axis + 1
    end = rank if options.num_axes == -1 else start + options.num_axes
    new = [n or size(x, axis) for axis, n in enumerate(options.shape.dim, start)]
    before, after = ([size(x, axis) for axis in part] for part in (range(start), range(end, rank)))
    return call(f"{x}.reshape", *([*before, *new, *after] or ["()"]))


@emits(Overwritten)
def overwritten(c: Code, layer: Layer, new: str, old: str) -> str:
    return new if c.bottom[0] == c.bottom[1] else f"{new}.reshape_as({old})"


@emits(branching.Concat)
def concat(c: Code, layer: branching.Concat, *bottoms: str) -> str:
    return call("torch.cat", list(bottoms), dim=layer.axis) if bottoms[1:] else bottoms[0]


@emits(branching.Slice)
def slice_(c: Code, layer: branching.Slice, x: str) -> str:
    if len(c.top) == 1:
        return x
    if points := layer.definition.slice_param.slice_point:
        return call(f"{x}.tensor_split", list(points), dim=layer.axis)
    return call(f"{x}.chunk", len(c.top), dim=layer.axis)


@emits(reshaping.Crop, cropping.AligningCrop, cropping.AutoCrop, cropping.PlainCrop)
def crop(c: Code, layer: reshaping.Crop, x: str, model: str) -> str:
    offsets = tuple(part.start for part in layer.part if part.start is not None)
    return call("crop", x, model, offsets, axis=unless(len(layer.part) - len(offsets), 2))


@emits(cropping.CropCenter)
def crop_centre(c: Code, layer: cropping.CropCenter, x: str) -> str:
    return f"{x}[{', '.join(f'{n}:-{n}' if n else ':' for n in layer.margins)}]"


@emits(resizing.Interp)
def interp(c: Code, layer: resizing.Interp, x: str, model: str = "") -> str:
    options = layer.definition.interp_param
    factors = options.HasField("shrink_factor") + options.HasField("zoom_factor")
    trim = options.pad_beg + options.pad_end
    new: tuple[int | str, ...]
    if factors != 1 and options.HasField("height") and options.HasField("width"):
        new = options.height, options.width
    elif factors:
        shrink = f" // {options.shrink_factor}" * (options.shrink_factor > 1)
        gaps = (f"({size(x, axis)} - {1 - trim}){shrink}" for axis in (2, 3))
        new = tuple(affine(each, options.zoom_factor, 1) for each in gaps)
    else:
        new = size(model, 2), size(model, 3)
    if trim:
        x += "[:, :, {0}, {0}]".format(f"{-options.pad_beg}:{options.pad_end or ''}")
    return call("functional.interpolate", x, new, mode='"bilinear"', align_corners=True)


@emits(resizing.Upsample, resizing.Unpooling)
def upsample(c: Code, layer: resizing.Upsample, x: str, mask: str = "") -> str:
    rules = layer.size_rules()
    if not mask and not any(more for _, more in rules):
        made = call("nn.Upsample", scale_factor=sizes(factor for factor, _ in rules))
        return f"{c.module(made)}({x})"
    new = tuple(
        affine(size(x, axis), factor, more) if factor else more
        for axis, (factor, more) in enumerate(rules, 2)
    )
    return call("unpool", x, mask, new) if mask else call("functional.interpolate", x, new)


@emits(reshaping.Tile)
def tile(c: Code, layer: reshaping.Tile, x: str) -> str:
    return call(f"{x}.repeat", *layer.repeats)


@emits(ssd.Permute, sequence_order.Transpose)
def permute(c: Code, layer: ssd.Permute | sequence_order.Transpose, x: str) -> str:
    return call(f"{x}.permute", *layer.order)


@emits(sequence_order.Reverse)
def reverse(c: Code, layer: sequence_order.Reverse, x: str) -> str:
    return call(f"{x}.flip", layer.axis)


@emits(exchange.Gather, exchange.Scatter)
def pass_on(c: Code, layer: Layer, *bottoms: str) -> list[str]:
    return list(bottoms)


@emits(metric_learning.Flip)
def flip(c: Code, layer: metric_learning.Flip, x: str) -> str:
    return call(f"{x}.flip", *layer.axes) if layer.axes else x


@emits(mobile.ShuffleChannel)
def shuffle_channel(c: Code, layer: mobile.ShuffleChannel, x: str) -> str:
    return call("shuffle_channels", x, groups=layer.groups)


@emits(reshaping.BatchReindex)
def batch_reindex(c: Code, layer: Layer, x: str, indices: str) -> str:
    return f"{x}[{indices}.long()]"


@emits(reshaping.Filter)
def filter_(c: Code, layer: Layer, *bottoms: str) -> list[str]:
    return [f"{x}[{bottoms[-1]}.flatten() != 0]" for x in bottoms[:-1]]
