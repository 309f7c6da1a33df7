"""What the shapes of a net's weights tell of the shape of its input."""

from __future__ import annotations

import bisect
import math
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

import torch

from pycaffe_lite import glog
from pycaffe_lite.core.context import Context
from pycaffe_lite.data.transform import crop_of
from pycaffe_lite.errors import CaffeError, DefinitionError, WeightsError
from pycaffe_lite.formats import blobs, caffemodel, paths, stored_net, weight_files
from pycaffe_lite.formats.blobs import Shape, StoredBlob
from pycaffe_lite.formats.caffe_pb2 import TEST, LayerParameter, NetParameter
from pycaffe_lite.formats.caffemodel import Weights
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.place import Located, LocatedLayer, LocatedNet, describe_layer
from pycaffe_lite.net.dry_builder import DryBuilder
from pycaffe_lite.net.layer_probe import traits_of
from pycaffe_lite.rng import RandomStream

# Pooling rounds, so the same weights fit a range of sizes. Of those, the first here is taken.
_COLOUR_SIDES = (224, 227, 32, 299, 64, 96, 128, 256, 112, 48, 28, 24, 12)
_GRAY_SIDES = (28, 32, 48, 64, 128, 96, 224, 227, 256, 24, 12)
_FACE = (112, 96)
_LARGEST_SIDE = 1024


class Implied(NamedTuple):
    shape: Shape  # with a batch of 1
    reason: str  # a sentence
    is_guess: bool = False
    is_open: bool = False  # Every height and width fits.

    def __str__(self) -> str:
        return ",".join(map(str, self.shape))


def implied(layers: Sequence[LocatedLayer], blob: str, files: Sequence[str]) -> Implied | None:
    """For a top of a layer without bottoms. None if the weights in the files tell nothing.

    Raises WeightsError if they would not fit, whatever the input.
    """
    stored: dict[str, list[StoredBlob]] = {}
    origins: dict[str, Weights] = {}
    for file in map(weight_files.read, files):
        if isinstance(file, Weights):
            stored |= {x.name: list(x.blobs.values()) for x in file.layers if x.blobs}
            origins |= {x.name: file for x in file.layers if x.blobs}
    for layer in (
        x for x in layers if x.message.type == "Convolution" and x.message.name in stored
    ):
        outputs, file = layer.message.convolution_param.num_output, origins[layer.message.name]
        if (shape := stored[layer.message.name][0].data.shape)[:1] != (outputs,):
            advice = caffemodel.recovery_advice(file.path) * file.has_definitions
            raise WeightsError(
                f"{describe_layer(layer)}: it has {outputs} outputs, but {file.path} holds "
                f"{shape}.{advice}"
            )
    with glog.diverted(), suppress(CaffeError, StopIteration):
        source = next(x for x in layers if blob in x.message.top and not x.message.bottom)
        return _Search(layers, blob, stored).result(source)
    return None


def complete(net: LocatedNet) -> None:
    """Give shapes to the inputs of an old caffemodel's net, which states none."""
    layers, path = net.children("layer"), net.place.path
    bare = [x for x in layers if x.message.type == "Input" and not x.message.input_param.shape]
    for layer in bare if bare and stored_net.is_weight_file(path) else ():
        for top in layer.message.top:
            if (found := implied(layers, top, [path])) is None or found.is_open:
                raise DefinitionError(
                    f'{path} neither states nor implies the shape of its input "{top}".'
                    f"{caffemodel.recovery_advice(path)} Add --input_shape to that."
                )
            announce(describe_layer(layer), top, found)
            layer.message.input_param.shape.add(dim=found.shape)


def announce(where: str, blob: str, found: Implied) -> None:
    say = glog.warn if found.is_guess else glog.note
    say(f'{where}: the shape of "{blob}" is taken to be {found}. {found.reason}')


class _Search:
    """Sets up the layers from the input to the first InnerProduct, which fixes their last size."""

    def __init__(
        self, layers: Sequence[LocatedLayer], blob: str, stored: dict[str, list[StoredBlob]]
    ) -> None:
        self._blob, self._stored, self._place = blob, stored, layers[0].place
        self._chain: list[LocatedLayer] = []
        self._last: LayerParameter | None = None
        self._dialect, reached = Dialect(), {blob}
        for layer in layers:
            message, traits = layer.message, traits_of(layer.message)
            self._dialect.observe(message)
            if self._last or not (message.bottom and reached.issuperset(message.bottom)):
                continue
            is_product = message.type == "InnerProduct"
            if is_product and message.name in stored and message.inner_product_param.axis == 1:
                self._last = message
            elif is_product or traits.is_foreign or traits.is_loss or traits.writes_files:
                reached.difference_update(message.top)
            else:
                self._chain.append(layer)
                reached.update(message.top)

    def result(self, source: LocatedLayer) -> Implied | None:
        learner = next((x.message for x in self._chain if x.message.name in self._stored), None)
        if not (learner or self._last):
            return None
        stated, reason = _stated_size(source)
        is_image = any(map(source.message.HasField, ("data_param", "transform_param")))
        if not (learner or is_image) and self._excess(vector := (1, self._length())) == 0:
            return Implied(vector, "The weights fix only how many values a sample has.")
        for channels in dict.fromkeys([*self._channels(learner), 3, 1]):
            if stated and self._excess((1, channels, *stated)) == 0:
                return Implied((1, channels, *stated), reason)
            if not stated and (found := self._free_size(channels)):
                return found
        if not stated and self._last and self._excess(vector := (1, self._length())) == 0:
            return Implied(vector, "The weights fix only how many values a sample has.")
        return None

    def _channels(self, learner: LayerParameter | None) -> list[int]:
        shape = self._stored[learner.name][0].data.shape if learner else ()
        if learner and learner.HasField("convolution_param") and len(shape) == 4:
            return [shape[1] * learner.convolution_param.group, shape[0]]
        return [math.prod(shape)] if shape else []

    def _free_size(self, channels: int) -> Implied | None:
        def excess(side: int) -> int:
            return self._excess((1, channels, side, side))

        usual = [(side, side) for side in (_GRAY_SIDES if channels == 1 else _COLOUR_SIDES)]
        sizes = (size for size in (*usual, _FACE) if self._excess((1, channels, *size)) == 0)
        size = next(sizes, None)
        if size and (not self._last or excess(_LARGEST_SIDE) == 0):
            reason = "The weights fix the channels, and fit any height and width."
            return Implied((1, channels, *size), reason, is_guess=True, is_open=True)
        sides = range(1, _LARGEST_SIDE + 1)
        low, high = bisect.bisect_left(sides, 0, key=excess), bisect.bisect(sides, 0, key=excess)
        if low + 1 == high and size != _FACE:
            return Implied((1, channels, high, high), "No other square fits the weights.")
        if low < high:
            reason = f"That is a guess: the weights fit the sides from {low + 1} to {high}."
            return Implied((1, channels, *(size or (high, high))), reason, is_guess=True)
        reason = "That is a guess: it fits the weights, and no square does."
        return size and Implied((1, channels, *size), reason, is_guess=True)

    def _length(self) -> int:
        """How many values the InnerProduct takes."""
        if self._last is None:
            return 0
        outputs = max(self._last.inner_product_param.num_output, 1)
        return int(self._stored[self._last.name][0].data.size // outputs)

    def _excess(self, shape: Shape) -> int:
        """Above 0 if the input is too large, and below if it is too small or otherwise unfit."""
        start = LayerParameter(type="Input", top=[self._blob])
        start.input_param.shape.add(dim=shape)
        context = Context(RandomStream(0), torch.device("meta"), dialect=self._dialect)
        with ExitStack() as resources:
            builder = DryBuilder(context, resources)
            layers = [Located(start, self._place), *self._chain]
            builder.build(layers, NetParameter(state={"phase": TEST}))
        if builder.faults or builder.misfits:
            return -1
        for layer in builder.layers:
            pairs = zip(self._stored.get(layer.name, ()), layer.params, strict=False)
            if not all(values.fits(param.shape) for values, param in pairs):
                return -1
        if self._last is None:
            return 0
        tops = {
            k: x for node in builder.nodes for k, x in zip(node.top_names, node.top, strict=False)
        }
        sizes = tops[self._last.bottom[0]].shape[1:]
        return math.prod(sizes) - self._length()


def _stated_size(source: LocatedLayer) -> tuple[Shape, str]:
    """The height and width that a data layer gives, if it tells them without its data."""
    transform, message = source.child("transform_param"), source.message
    dense = message.dense_image_data_param
    crops = [(each.crop_height, each.crop_width) for each in (transform.message, dense)]
    for crop in filter(all, [crop_of(transform.message), *crops]):
        return crop, "The crop gives the size, and the weights the channels."
    for resize in transform.message.resize_param:
        if resize.resize_mode != resize.FIT_SMALL_SIZE:
            return (resize.height, resize.width), "The layer gives the size."
    for listed in (message.image_data_param, dense, message.video_data_param):
        if listed.new_height and listed.new_width:
            return (listed.new_height, listed.new_width), "The layer gives the size."
    with suppress(CaffeError):
        mean = blobs.read_blob(paths.find(transform.message.mean_file, transform.place))
        return mean.data.shape[-2:], "The mean file gives the size."
    return (), ""
