"""A trained net, from a deploy or a training prototxt, that takes batches of any size."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property

import torch
from torch import Tensor

from pycaffe_lite import glog
from pycaffe_lite.core.context import Context
from pycaffe_lite.errors import DefinitionError, WeightsError, one_line
from pycaffe_lite.export import inference, trained_net, weight_checks
from pycaffe_lite.export.inputs import is_data_layer, is_source
from pycaffe_lite.formats import caffemodel, definitions, stored_net, weight_files
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.caffe_pb2 import LayerParameter
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.moves import Data
from pycaffe_lite.formats.place import LocatedLayer, describe_layer
from pycaffe_lite.net import implied_inputs
from pycaffe_lite.net.weights import WeightLoader
from pycaffe_lite.rng import RandomStream
from pycaffe_lite.runtime import machine
from pycaffe_lite.runtime.arguments import File, Files, file_list, stage_list
from pycaffe_lite.runtime.machine import Tuning
from pycaffe_lite.workflows.prediction import heads, training_data
from pycaffe_lite.workflows.prediction.heads import Form
from pycaffe_lite.workflows.prediction.model_input import InputOptions, ModelInput
from pycaffe_lite.workflows.prediction.preparation import Preparation

_VALUES_IN_A_PASS = 2**26  # of all blobs
_LARGEST_BATCH = 64


class ModelOptions(InputOptions, total=False):
    """The keywords that `predict`, `evaluate_records`, `evaluate_pairs` and `finetune` share."""

    batch_size: int | None
    gpu: int | str | None
    threads: int | None
    stage: str | Sequence[str]
    level: int
    dialect: str | None
    plugins: Sequence[str]
    data: Data


@contextmanager
def opened(
    model: File | None,
    weights: Files,
    options: ModelOptions,
    *,
    head: str | None = None,
    blobs: Sequence[str] = (),
) -> Iterator[Model]:
    """With `blobs` and no `head`, the net ends at those."""
    for name in options.keys() - ModelOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {name!r}")
    device = machine.choose_device("" if (gpu := options.get("gpu")) is None else str(gpu), "--gpu")
    with machine.tuned_for(device, Tuning(threads=options.get("threads"))):
        with glog.only_our_remarks():
            made = Model(model, file_list(weights), options, device, head, blobs)
        with made.net:
            yield made


class Model:
    def __init__(
        self,
        model: File | None,
        weights: list[str],
        options: ModelOptions,
        device: torch.device,
        head: str | None,
        blobs: Sequence[str],
    ) -> None:
        self.path, self.weights = definitions.model_and_weights(model, weights)
        self.options = options
        self.title = one_line(", ".join(self.weights))
        self.definition, _ = trained_net.read(self.path, options.get("plugins", ()))
        state = self.definition.message.state
        state.level = options.get("level", 0)
        state.stage.extend(stage_list(options.get("stage", ())))
        self.context = Context(
            RandomStream(0), device, dialect=Dialect(options.get("dialect"), self.weights)
        )
        self.context.dialect.observe(self.definition.message)
        self.layers, scorers = inference.parts_of(self.definition, self.context.dialect)
        self.head = None if blobs and not head else heads.find(self.layers, scorers, head)
        self._wanted = [*([self.head.blob] if self.head else []), *blobs]
        self.source = self._first_source()
        self.blob: str = self.source.message.top[0]
        twins = [self.source, *self.definition.children("layer")]
        twins = [x for x in twins if is_data_layer(x.message) and x.message.top[:1] == [self.blob]]
        self.input = ModelInput(twins, options)
        shape = self._input_shape()
        # The prototxt's batch may not fit in the memory. Only a net that spells it out needs it.
        if shape and shape[0] != 1:
            with suppress(DefinitionError, WeightsError):
                self._build((1, *shape[1:]))
                if not self.has_fixed_batch:
                    return
        self._build(shape)

    def _build(self, shape: Shape) -> None:
        shapes = {self.blob: shape} if shape else {}
        self.draft, _ = inference.for_inference(
            self.definition, self.context, shapes, self._wanted, self.weights, for_export=False
        )
        self.net = self.draft.build(self.context)
        self._load(self.weights)
        self.inputs = {
            name: self.net.blobs[name].shape
            for layer in self.draft.layers
            if layer.message.type == "Input"
            for name in layer.message.top
        }
        self._declared = math.prod(self.inputs[self.blob][:1])
        self.has_fixed_batch = not all(map(self._takes, (1, self._declared + 1)))
        self._takes(self._declared)

    def _first_source(self) -> LocatedLayer:
        needed = inference.needed_for(self._wanted, self.layers) or self.layers
        for layer in needed:
            if is_source(layer.message) and layer.message.top:
                return layer
        raise DefinitionError(f"{self.definition.place}: the net has no input.")

    def _input_shape(self) -> Shape:
        """It is empty where the net's own Input layer states it."""
        if given := tuple(self.options.get("input_shape") or ()):
            return (1, *given) if len(given) == 3 else given
        if self.input.layer is None or not is_data_layer(self.source.message):
            return ()
        (channels, area), where = self.input.stated_shape(), describe_layer(self.source)
        if not (channels and area):
            guess = implied_inputs.implied(self.layers, self.blob, self.weights)
            if guess is None or len(guess.shape) != 4 or (guess.is_open and not area):
                raise DefinitionError(
                    f"{where}: its records are not here, so the size of the net's input is not "
                    "known. Give it, as in --input_shape 3,224,224."
                    + " No size fits the weights, so they may be of another net."
                    f"{caffemodel.recovery_advice(self.weights[0])}" * (guess is None)
                )
            if guess.is_guess and not area:
                implied_inputs.announce(where, self.blob, guess)
            channels, area = channels or guess.shape[1], area or guess.shape[2:]
        return training_data.batch_size(self.source), channels, *area

    def _load(self, weights: Sequence[str]) -> None:
        used = {layer.name for layer in self.net.layers}
        cut_off = {layer.name for layer in self.definition.message.layer} - used
        loader = WeightLoader([self.net], for_export=True, cut_off=cut_off)
        with glog.diverted() as remarks:
            for path in weights:
                loader.load(path)
            weight_checks.check_weights(self.draft, self.net, loader.loaded, weights, loader.advice)
        for text in (text for kind, text in remarks if kind == "warning"):
            glog.warn(text)

    def _takes(self, count: int) -> bool:
        """Shape the net for that many samples. Some nets spell out their batch size."""
        with suppress(DefinitionError):
            for name, shape in self.inputs.items():
                self.net.blobs[name].reshape((count, *shape[1:]))
            self.net.reshape()
            by_sample = (
                x for x in self.draft.outputs if not (self.detects and x == self._wanted[0])
            )
            return all(self.net.blobs[name].shape[:1] == (count,) for name in by_sample)
        return False

    @property
    def detects(self) -> bool:
        return self.head is not None and self.head.form is Form.BOXES

    @cached_property
    def batch_size(self) -> int:
        """Unless it is given, it depends on neither the prototxt's batch size nor the machine."""
        if self.has_fixed_batch:
            return self._declared
        if any(x.mixes_records() for x in self.net.layers):
            return 1  # Otherwise an image's result would depend on the others in its batch.
        if given := self.options.get("batch_size"):
            return given
        batch = self.net.blobs[self.blob].shape[0]
        each = sum(blob.count for blob in self.net.blobs.values()) // batch
        return max(min(_VALUES_IN_A_PASS // max(each, 1), _LARGEST_BATCH), 1)

    def preparation(self, for_files: bool = True) -> Preparation:
        """How images become its one input."""
        if len(self.inputs) > 1:
            raise DefinitionError(
                f"{self.definition.place}: the net has the inputs "
                f"{', '.join(map(one_line, self.inputs))}, and an image can fill only one."
            )
        if for_files and (shape := self.inputs[self.blob])[1:2] not in ((1,), (3,)):
            raise DefinitionError(
                f"{self.definition.place}: the input has the shape {shape}, and an image has one "
                "channel or three."
            )
        if self.input.layer is None:
            self.input.require_preprocessing(self.path, self._saved_data_layer)
        if for_files:
            self.input.warn_of_unknowns()
        return self.input.preparation(self.blob, self.inputs[self.blob][1:], not self.detects)

    @cached_property
    def _saved_data_layer(self) -> LocatedLayer | None:
        with glog.diverted():
            layer = stored_net.data_layer(weight_files.split(self.weights[-1])[0])
        return layer if layer and training_data.takes_images(layer) else None

    def was_trained_with_mirror(self) -> bool:
        saved = [] if self.input.layer else [self._saved_data_layer]
        layers = filter(None, [*self.definition.children("layer"), *saved])
        return any(layer.message.transform_param.mirror for layer in layers)

    def run(self, inputs: Mapping[str, Floats | Tensor]) -> dict[str, Tensor]:
        """The outputs, with a row for each sample; but a detector's, which has one for each box."""
        count = len(inputs[self.blob])
        for name, values in inputs.items():
            tensor = values if isinstance(values, Tensor) else self.context.tensor(values)
            if self.has_fixed_batch and count < self._declared:
                tensor = tensor[torch.arange(self._declared).clamp(max=count - 1)]
            self.net.blobs[name].reshape(tuple(tensor.shape))
            self.net.blobs[name].data = tensor
        self.net.forward()
        return {name: self._rows(name, count) for name in self.draft.outputs}

    def _rows(self, name: str, count: int) -> Tensor:
        values = self.net.blobs[name].data
        if self.detects and name == self._wanted[0]:
            return values.reshape(-1, 7).cpu()
        if values.shape[:1] != self.net.blobs[self.blob].shape[:1]:
            raise DefinitionError(
                f'{self.definition.place}: the blob "{one_line(name)}" has the shape '
                f"{tuple(values.shape)}, and so no row for each of the batch's images."
            )
        return values[:count].cpu()

    def class_count(self) -> tuple[int, int]:
        """The number of classes, and that of the places in a sample that each get one."""
        assert self.head is not None
        shape = self.net.blobs[self.head.blob].shape
        classes = math.prod(shape[1:2])
        is_either_or = classes == 1 and self.head.form in (Form.PROBABILITIES, Form.SEPARATE_LOGITS)
        return classes + is_either_or, math.prod(shape[2:])

    @property
    def head_layer(self) -> LayerParameter:
        assert self.head is not None
        return inference.needed_for([self.head.blob], self.layers)[-1].message

    def warn_of_guess(self) -> None:
        if self.head is not None and self.head.is_guess:
            glog.warn(
                f"{self.definition.place}: no Softmax or loss shows that the net gives classes. "
                f"The scores are {self.head}, which means nothing if it holds features."
            )


def without_rules(layer: LocatedLayer) -> LocatedLayer:
    """A copy that belongs to every state."""
    layer = layer.copy()
    for name in ("include", "exclude", "phase"):
        layer.message.ClearField(name)
    return layer
