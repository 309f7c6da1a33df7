"""Build channel order, mean and scale into a net, as layers after its first input."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from pycaffe_lite import glog
from pycaffe_lite.data import random_resize
from pycaffe_lite.data.transform import crop_of
from pycaffe_lite.errors import DataError, DefinitionError, one_line
from pycaffe_lite.export.net_draft import NetDraft
from pycaffe_lite.formats import paths, schema
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.named_arrays import read_mean
from pycaffe_lite.formats.place import LocatedLayer, describe_layer
from pycaffe_lite.layer_types.data.readers import ImageSource, RecordSource
from pycaffe_lite.net.layer_probe import traits_of
from pycaffe_lite.runtime.arguments import File

Mean: TypeAlias = File | float | Sequence[float] | Floats | None


def chosen(
    inputs: Mapping[str, Shape],
    data_layers: Mapping[str, LocatedLayer],
    *,
    transform: bool,
    order: Sequence[int],
    raw_scale: float,
    mean: Mean,
    scale: float | None,
    any_size: bool = False,
) -> Preprocessing | None:
    """What the options of `export_model` build into the first input. Warns of the rest."""
    blob, shape = next(iter(inputs.items()), ("", ()))
    if transform:
        if blob not in data_layers:
            raise DefinitionError(
                "the first input has no data layer to take a transform from. "
                "Use --mean and --scale."
            )
        own_mean, own_scale = transform_of(data_layers[blob])
        mean, scale = own_mean if mean is None else mean, own_scale if scale is None else scale
    scale, raw = 1 if scale is None else scale, None
    if len(order) or mean is not None or not raw_scale == scale == 1:
        if not inputs:
            raise DefinitionError("the net has no input to preprocess.")
        if len(shape) < 2:
            raise DefinitionError(f'the input "{blob}" has the shape {shape}, without channels.')
        if len(order) and sorted(order) != list(range(shape[1])):
            raise DefinitionError(
                f'the channel order {list(order)} must list the channels of "{blob}", '
                f"0 to {shape[1] - 1}, once each."
            )
        for value in (raw_scale, scale):
            if not 0 < abs(value) <= float(np.finfo(np.float32).max):
                raise DefinitionError(f"a scale of {value:g} would wipe out the input.")
        fitted = None if mean is None else fitted_mean(mean, shape[1:], blob)
        if fitted is not None and not np.isfinite(fitted).all():
            raise DataError("the mean holds values that are not finite.")
        if any_size and fitted is not None:
            fitted = _by_channel(fitted)
        swap = list(order) if shape[1] > 1 else []
        raw = Preprocessing(blob, swap, raw_scale, fitted, scale, shape[1:])
    advice = " To build its mean and scale in, use --transform."
    warn_of_the_rest(data_layers, raw, advice * (blob in data_layers and not transform))
    return raw


def _by_channel(mean: Floats) -> Floats:
    rows = mean.reshape(len(mean), -1)
    if (rows != rows[:, :1]).any():
        raise DefinitionError(
            "--dynamic_size cannot be had: a mean image fixes the size. Its means by channel fit "
            f"any, but give other results: --mean {','.join(f'{x:g}' for x in rows.mean(1))}"
        )
    return rows[:, 0]


def transform_of(data_layer: LocatedLayer) -> tuple[Mean, float]:
    """The mean and the scale that a data layer applies."""
    layer, options = data_layer.message, data_layer.message.transform_param
    scale = layer.window_data_param.scale if layer.type == "WindowData" else options.scale
    file = paths.find(options.mean_file, data_layer.place)
    return file or list(options.mean_value) or None, scale


def warn_of_the_rest(
    data_layers: Mapping[str, LocatedLayer], built_in: Preprocessing | None, advice: str = ""
) -> None:
    """Name what each data layer did to its input, and the export does not.

    `advice` is on the mean and the scale of the first.
    """
    for index, (blob, layer) in enumerate(data_layers.items()):
        own = built_in if built_in and built_in.blob == blob else None
        arithmetic = list(_arithmetic(layer, own))
        if steps := arithmetic + list(_other_steps(layer, own)):
            hint = advice if arithmetic and not index else ""
            glog.warn(
                f"{describe_layer(layer)}: this preprocessing is left out, so the input "
                f'"{one_line(blob)}" must have had it: {"; ".join(steps)}.{hint}'
            )


def in_words(
    inputs: Mapping[str, Shape], data_layers: Mapping[str, LocatedLayer], raw: Preprocessing | None
) -> list[str]:
    """For the user of an exported file: what is built in, and what is left to do."""
    sentences = [f"Built in, on {raw.blob}: {raw}."] if raw else []
    for blob, layer in data_layers.items():
        own = raw if raw and raw.blob == blob else None
        steps = "; ".join([*_other_steps(layer, own), *_arithmetic(layer, own)])
        if issubclass(traits_of(layer.message), ImageSource) and not own:
            sentences.append(
                "Caffe's images hold values from 0 to 255. Colours are in the order BGR."
            )
        rest = f"It must have had this: {steps}." if steps else "It needs nothing else."
        rule = " That is (pixel - mean) * scale." * ("the mean" in steps and "the scale" in steps)
        sentences.append(f"The input {blob} stands for a {layer.message.type} layer. {rest}{rule}")
    if not sentences and any(len(shape) == 4 for shape in inputs.values()):
        sentences.append(
            "None is built in, and the prototxt does not say which the net was trained with. Most "
            "Caffe nets take BGR from 0 to 255, minus a mean."
        )
    return [f"Preprocessing. {' '.join(dict.fromkeys(sentences))}"] if sentences else []


def _arithmetic(layer: LocatedLayer, built_in: Preprocessing | None) -> Iterator[str]:
    mean, scale = transform_of(layer)
    if mean is not None and not (built_in and built_in.subtracts(mean)):
        other = " (another is built in)" * bool(built_in and built_in.mean is not None)
        if isinstance(mean, list):
            yield f"the mean values {', '.join(f'{value:g}' for value in mean)}{other}"
        else:
            yield f"the mean file {mean}{other}"
    if scale != 1 and not (built_in and np.isclose(built_in.scale, scale, 1e-4, 0)):
        other = " (another is built in)" * bool(built_in and built_in.scale != 1)
        yield f"the scale {scale:g}{other}"


def _other_steps(layer: LocatedLayer, built_in: Preprocessing | None) -> Iterator[str]:
    message = layer.message
    options, images = message.transform_param, message.image_data_param
    feature = next(iter(message.tfrecord_data_param.feature), None)
    for each in (images, message.dense_image_data_param, message.video_data_param, feature):
        if each and each.new_height:
            yield f"a resize to {each.new_height} x {each.new_width}"
    if resizing := random_resize.fields_in_use(options):
        yield f"a resize by {', '.join(resizing)}"
    for resize in options.resize_param[:1]:
        mode = schema.enum_name(resize, "resize_mode")
        yield f"a resize to {resize.height} x {resize.width}" + f" by {mode}" * (mode != "WARP")
    if options.HasField("noise_param"):
        yield "the filters of noise_param"
    if all(size := crop_of(options)):
        how = "a crop of each window, resized" if message.type == "WindowData" else "a centre crop"
        yield f"{how} to {size[0]} x {size[1]}"
    if options.mirror:
        yield "mirroring at random, which may be skipped"
    kind = traits_of(message)
    is_colour = options.force_color or (issubclass(kind, RecordSource) and kind.reads_image_files)
    if options.force_gray or (message.type == "ImageData" and not images.is_color):
        yield "decoding as gray (no colour)"
    elif is_colour and not (built_in and built_in.order):
        yield f"decoding as colour, in the order {'RGB' if feature and feature.rgb else 'BGR'}"
    if feature and feature.channels_last:
        yield "moving the channels to the front"
    blocks = [layer.place, *(place for each in layer.place.fields.values() for place in each)]
    yield from (f"the fork's {name}" for place in blocks for name, _ in place.unknown)
    if traits_of(message).is_foreign:
        yield "whatever its own code does"


@dataclass
class Preprocessing:
    """(x[:, order] * raw_scale - mean) * scale, the sequence of pycaffe's Transformer."""

    blob: str
    order: list[int]
    raw_scale: float
    mean: Floats | None  # one value for each channel, or for each element of a sample
    scale: float
    sample: Shape

    def __str__(self) -> str:
        steps = [f"the channels are put in the order {self.order}"] * bool(self.order)
        steps += [f"times {self.raw_scale:g}"] * (self.raw_scale != 1)
        if self.mean is not None:
            values = ", ".join(f"{x:g}" for x in self.mean) if self.mean.ndim == 1 else "image"
            steps.append(f"minus the mean {values}")
        return "; ".join(steps + [f"times {self.scale:g}"] * (self.scale != 1)) or "nothing"

    def subtracts(self, mean: Mean) -> bool:
        try:
            wanted = fitted_mean(mean, self.sample, self.blob)
        except DataError:
            return False
        return self.mean is not None and np.allclose(self.mean.T, wanted.T)

    def apply(self, x: Floats) -> Floats:
        x = (x[:, self.order] if self.order else x) * np.float32(self.raw_scale)
        if self.mean is not None:
            x = x - self.mean.reshape(self.mean.shape + (1,) * (x.ndim - 1 - self.mean.ndim))
        return x * np.float32(self.scale)

    def build_into(self, draft: NetDraft) -> None:
        first = next(i for i, each in enumerate(draft.layers) if self.blob in each.message.top) + 1
        readers, current = draft.layers[first:], [self.blob]

        def add(kind: str, name: str, tops: int = 1, **options: Any) -> LocatedLayer:
            name = f"{self.blob}_{name}"
            top = [draft.new_name(f"{name}_{i}" if tops > 1 else name) for i in range(tops)]
            position = len(draft.layers) - len(readers)
            layer = draft.insert(position, kind, name, bottom=current, top=top, **options)
            current[:] = top
            return layer

        if self.order:
            add("Slice", "channels", len(self.order))
            current[:] = [current[channel] for channel in self.order]
            add("Concat", "swapped")
        if self.raw_scale != 1:
            add("Power", "raw", power_param={"scale": self.raw_scale})
        if self.mean is not None:
            options = {"num_axes": self.mean.ndim}
            bias = add("Bias", "centred", bias_param=options, param=[{"lr_mult": 0}])
            draft.arrays[id(bias.place)] = [-self.mean]
        if self.scale != 1:
            add("Power", "scaled", power_param={"scale": self.scale})
        wiring = (names for each in readers for names in (each.message.bottom, each.message.top))
        for names in (draft.outputs, *wiring):
            names[:] = [current[0] if name == self.blob else name for name in names]


def fitted_mean(mean: Mean, sample: Shape, blob: str) -> Floats:
    """A larger mean image is cut at the centre, as a data layer does in the TEST phase."""
    file = os.fspath(mean) if isinstance(mean, str | os.PathLike) else None
    values = np.asarray(mean, np.float32) if file is None else read_mean(file)
    while values.ndim > len(sample) and len(values) == 1:
        values = values[0]
    if values.size in (1, sample[0]) and values.squeeze().ndim < 2:
        return np.broadcast_to(values.ravel(), sample[:1])
    room = [have - need for have, need in zip(values.shape, sample, strict=False)]
    if values.ndim != len(sample) or room[0] or min(room) < 0:
        raise DataError(
            f"the mean{f' in {file}' if file else ''} has the shape {values.shape}, which does "
            f'not cover a sample of "{blob}", {sample}. Give one value, one for each channel, or '
            "an image at least as large."
        )
    return values[tuple(slice(r // 2, r // 2 + size) for r, size in zip(room, sample, strict=True))]
