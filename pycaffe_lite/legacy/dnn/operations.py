"""Compute one layer as OpenCV does: with the engine's layer, wherever options can make it agree."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from pycaffe_lite import glog
from pycaffe_lite.core.blob import Blob, to_array
from pycaffe_lite.core.context import Context
from pycaffe_lite.core.layer import Blobs, Layer as EngineLayer, Shapes
from pycaffe_lite.errors import DefinitionError, WeightsError, did_you_mean
from pycaffe_lite.formats import prototxt, schema
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.caffe_pb2 import TEST, FillerParameter, LayerParameter
from pycaffe_lite.formats.place import Located
from pycaffe_lite.layer_types import REGISTRY
from pycaffe_lite.legacy.dnn import detection
from pycaffe_lite.legacy.dnn.custom_layers import CustomLayer
from pycaffe_lite.legacy.dnn.importer import unknown_fields
from pycaffe_lite.legacy.dnn.layer import Layer, Options
from pycaffe_lite.net.builder import check_counts
from pycaffe_lite.rng import RandomStream

# Takes the bottoms, and whether nothing else will read the first. Gives the tops.
Operation: TypeAlias = Callable[[Blobs, bool], Blobs]


def _mean_variance_normalization(options: Options, inputs: Sequence[Floats]) -> list[Floats]:
    """OpenCV adds eps to the variance, and Caffe to its root."""
    axes = tuple(range(1 if options.flag("across_channels", False) else 2, inputs[0].ndim))
    y = inputs[0] - inputs[0].mean(axes, keepdims=True)
    if options.flag("normalize_variance", True):
        y /= np.sqrt(np.square(y).mean(axes, keepdims=True) + options.one("eps", float, 1e-9))
    return [y]


_ON_ARRAYS = {
    "MVN": _mean_variance_normalization,
    "DetectionOutput": detection.detection_output,
    "Proposal": detection.proposal,
}
_RENAMED = {
    "ChannelsPReLU": "PReLU",
    "Identity": "Split",
    "Normalize": "NormalizeBBox",
    "SoftMax": "Softmax",
}
_PADDING = "pad_mode pad_l pad_t pad_r pad_b"
# The engine's types that OpenCV has too, each with the options that only OpenCV would follow.
_SHARED = {
    "BatchNorm": "has_weight has_bias scale_bias",
    "Convolution": _PADDING,
    "Deconvolution": f"{_PADDING} adj adj_h adj_w",
    "Eltwise": "output_channels_mode",
    "LRN": "bias norm_by_size",
    "NormalizeBBox": "p start_axis end_axis",
    "Pooling": f"{_PADDING} ave_pool_padded_area global_pooling_h global_pooling_w",
    "ReLU6": "min_value max_value",
    "Slice": "begin end size",
    "Softmax": "log_softmax",
}
_PLAIN = """AbsVal BNLL Concat Crop Dropout ELU Exp Flatten InnerProduct Interp Permute Power
    PReLU ReLU Reshape ROIPooling Scale ShuffleChannel Sigmoid Split Swish TanH"""
_SHARED |= dict.fromkeys(_PLAIN.split(), "")


def operation_for(layer: Layer, custom_class: Any, device: torch.device) -> Operation:
    if custom_class is not None:
        return _on_arrays(CustomLayer(custom_class, layer), device)
    if layer.type in _ON_ARRAYS:
        return _on_arrays(functools.partial(_ON_ARRAYS[layer.type], layer.options), device)
    if layer.type == "Silence" and layer.inputs:  # The nets for colorization end in one.
        return lambda bottom, spare: [blob_of(bottom[0].data.clone())]
    if layer.type == "PriorBox":

        @functools.lru_cache(1)
        def priors(*shapes: Shape) -> Tensor:
            return torch.from_numpy(detection.prior_box(layer.options, shapes)).to(device)

        return lambda bottom, spare: [blob_of(priors(*(blob.shape for blob in bottom)))]
    return _InEngine(layer, device)


def blob_of(tensor: Tensor) -> Blob:
    blob = Blob(tensor.device, tuple(tensor.shape))
    blob.data = tensor
    return blob


def _on_arrays(
    compute: Callable[[Sequence[Floats]], list[Floats]], device: torch.device
) -> Operation:
    def operation(bottom: Blobs, spare: bool) -> Blobs:
        with np.errstate(all="ignore"):
            results = compute([to_array(blob.data) for blob in bottom])
        return [blob_of(torch.from_numpy(result).to(device)) for result in results]

    return operation


class _GivenWeights(Context):
    """Hands a layer its weights in place of fillers. OpenCV minds little but their count."""

    weights: list[Floats]
    used = 0

    def filled(self, filler: FillerParameter, shape: Shape) -> Tensor:
        if self.used == len(self.weights):
            raise WeightsError(
                f"it has {self.used or 'no'} blobs of weights, and needs one of the shape {shape}. "
                "Load a caffemodel that has this layer, or set net.getLayer(name).blobs."
            )
        given = self.weights[self.used]
        have, need = ([size for size in each if size != 1] for each in (given.shape, shape))
        if given.size != math.prod(shape) or (len(have) == len(need) and have != need):
            raise WeightsError(
                f"its blob {self.used} has the shape {given.shape}, but its definition and the "
                f"size of the input call for {shape}."
            )
        self.used += 1
        return torch.from_numpy(given.reshape(shape)).to(self.device)


class _InEngine:
    def __init__(self, layer: Layer, device: torch.device) -> None:
        self._layer, self._device = layer, device
        self._kind = kind = _RENAMED.get(layer.type, layer.type)
        if kind not in REGISTRY or REGISTRY[kind].runs_user_code:
            hint = "" if kind in REGISTRY else did_you_mean(kind, [*REGISTRY, *_ON_ARRAYS])
            raise DefinitionError(
                f"this type is not supported.{hint or ' cv2.dnn_registerLayer can add it.'}"
            )
        if not layer.inputs or REGISTRY[kind].writes_files:
            raise DefinitionError(
                "cv2.dnn runs no layer that reads or writes data. Use the deploy prototxt."
            )
        if kind not in _SHARED:
            prototxt.refuse([fault for _, fault in unknown_fields(layer.source.place)])
        for name in _SHARED.get(kind, "").split():
            if name in layer.options and (name, layer.options[name]) != ("scale_bias", ["false"]):
                raise DefinitionError(f"OpenCV's option {name} is not supported.")
        self._engine: EngineLayer | None = None
        self._shapes: Shapes | None = None
        self._top_shapes: Shapes = ()

    def __call__(self, bottom: Blobs, spare: bool) -> Blobs:
        if self._kind == "Scale" and len(bottom) == 2:
            bottom = [bottom[0], self._lined_up(*bottom)]
        elif self._kind == "Eltwise":
            bottom = _spread_over_maps(bottom)
        shapes = [blob.shape for blob in bottom]
        engine = self._engine = self._engine or self._set_up(shapes)
        if shapes != self._shapes:
            self._shapes, top = None, [Blob(self._device) for _ in engine.definition.top]
            engine.reshape(bottom, top)
            self._shapes, self._top_shapes = shapes, [blob.shape for blob in top]
        top = [Blob(self._device, shape) for shape in self._top_shapes]
        if engine.is_view:  # A shared buffer would show what a later ReLU writes.
            return list(map(blob_of, engine.compute([bottom[0].data], [])))
        if spare and self._kind == "ReLU":
            top = [bottom[0]]
        engine.infer(bottom, top)
        engine.forget()
        return top

    def _lined_up(self, x: Blob, factor: Blob) -> Blob:
        """A factor of the shape (N, C, 1, 1) counts as (N, C)."""
        rest = x.shape[self._layer.source.message.scale_param.axis :]
        fitting = (rest[:n] for n in range(len(rest) + 1) if math.prod(rest[:n]) == factor.count)
        return blob_of(factor.data.reshape(next(fitting, factor.shape)))

    def _set_up(self, shapes: Shapes) -> EngineLayer:
        message = schema.copy_of(self._layer.source.message)
        for name in ("blobs", "param", "propagate_down"):
            message.ClearField(name)
        message.type, message.phase = self._kind, TEST
        message.bottom[:] = [f"input {i}" for i in range(len(shapes))]  # So nothing is in place.
        context = _GivenWeights(RandomStream(0), self._device)
        context.weights = _follow_opencv(message, self._layer.weights, shapes[0])
        with glog.diverted() as remarks:
            context.dialect.observe(message)
            kind = REGISTRY.choose(message, context.dialect)
            engine = kind(Located(message, self._layer.source.place), context)
            check_counts(engine)
            engine.configure()
            engine.setup(shapes)
        for text in (text for level, text in remarks if level == "warning"):
            glog.warn(text)
        if message.type == "Axpy" or message.inner_product_param.transpose:
            engine.warn(
                "this gives Caffe's result. OpenCV 4 misread such a layer, and gave another."
            )
        return engine


def _spread_over_maps(bottom: Blobs) -> Blobs:
    """A bottom of the shape (N, C, 1, 1) counts at each place of the others."""
    full = max(bottom, key=lambda blob: blob.count).shape
    small = full[:2] + (1,) * (len(full) - 2)
    return [blob_of(b.data.expand(full)) if b.shape == small != full else b for b in bottom]


def _follow_opencv(message: LayerParameter, weights: list[Floats], shape: Shape) -> list[Floats]:
    """Set the options that OpenCV ignores or takes from the weights. Returns the weights to use."""
    match message.type:
        case "Convolution" | "Deconvolution":
            options = message.convolution_param
            options.bias_term = len(weights) > 1
            if weights and weights[0].ndim == len(shape) > 2 and weights[0].size:
                channels = shape[1] if message.type == "Convolution" else options.num_output
                options.group = max(channels // weights[0].shape[1], 1)
        case "BatchNorm":
            message.batch_norm_param.use_global_stats = True
            return weights + [np.ones(1, np.float32)] * (len(weights) == 2)
        case "LRN":
            message.lrn_param.ClearField("k")
        case "NormalizeBBox":
            own = (
                message.norm_param
                if message.HasField("norm_param")
                else message.normalize_bbox_param
            )
            own.channel_shared = not weights or weights[0].size == 1
            return weights or [np.ones(1, np.float32)]
        case "PReLU":
            message.prelu_param.channel_shared = bool(weights) and weights[0].size == 1
    return weights
