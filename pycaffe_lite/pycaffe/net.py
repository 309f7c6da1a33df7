"""pycaffe's Net: its parts by name, its passes and its weights."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from pycaffe_lite import glog
from pycaffe_lite.errors import DataError
from pycaffe_lite.formats import caffemodel, definitions, moves
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.formats.caffe_pb2 import TEST, TRAIN
from pycaffe_lite.layer_types.data.in_memory import MemoryData
from pycaffe_lite.net import weights as weight_files
from pycaffe_lite.net.net import Net as EngineNet
from pycaffe_lite.pycaffe import batches, process_settings
from pycaffe_lite.pycaffe.engine_calls import (
    EngineCall,
    as_callback,
    load_installed_plugins,
    new_context,
)
from pycaffe_lite.pycaffe.exceptions import BadCall, BadWeightsFile, File, readable
from pycaffe_lite.pycaffe.net_parts import NetParts
from pycaffe_lite.runtime.heap import TrimmedWhenDropped


class Net(NetParts, TrimmedWhenDropped):
    """pycaffe's net: blobs and parameters as NumPy arrays, and passes over any span of layers.

    `blobs`, `params`, `layer_dict`, `top_names` and `bottom_names` are ordered dicts by name.
    `layers`, `inputs` and `outputs` are lists. The older `Net(network_file, weights, phase)`
    works too.

    Args:
        network_file: The net's prototxt.
        *arguments, **named: These, by position or by name.
        phase: `TRAIN` or `TEST`.
        level: The level that the layers' rules are held against. Default: 0.
        stages: The stages for those rules.
        weights: A weight file. Without one, the fillers give the parameters.
        dialect: The fork to follow where forks disagree. By name only.

    Raises:
        DefinitionError: The net cannot be read or built.
        WeightsError: The weights are damaged, or do not fit.
        DataError: A data layer's source cannot be used.

    Example:
        >>> net = pycaffe_lite.Net("deploy.prototxt", "trained.caffemodel", pycaffe_lite.TEST)
        >>> net.forward(data=np.zeros((1, 1, 28, 28)))["scores"].shape
        (1, 10)
        >>> net.params["conv1"][0].data.shape
        (16, 1, 5, 5)
    """

    def __init__(self, network_file: File, *arguments: Any, **named: Any) -> None:
        if arguments and isinstance(arguments[0], str | os.PathLike):
            named["weights"], arguments = arguments[0], arguments[1:]
            _log_old_form(network_file, named["weights"], (*arguments, named.get("phase"))[0])
        self._build(network_file, *arguments, **named)

    def _build(
        self,
        network_file: File,
        phase: int | None = None,
        level: int = 0,
        stages: Sequence[str] | None = None,
        weights: File | None = None,
        *,
        dialect: str | None = None,
    ) -> None:
        if phase not in (TRAIN, TEST):
            raise BadCall(f"a Net needs the phase caffe.TRAIN or caffe.TEST, but got {phase!r}.")
        path = readable(network_file, BadCall)
        weights = None if weights is None else readable(weights, BadWeightsFile)
        load_installed_plugins()
        definition = definitions.read_net_text(path)
        state = definition.message.state
        state.phase, state.level = TRAIN if phase == TRAIN else TEST, level
        state.stage.extend([stages] if isinstance(stages, str) else stages or ())
        context = new_context(dialect, weights)
        with EngineCall(context):
            NetParts.__init__(self, EngineNet(definition, context))
            if weights is not None:
                loader = weight_files.WeightLoader([self._engine])
                loader.load(weights)
                loader.report_the_rest()

    @classmethod
    def _around(cls, engine: EngineNet) -> Self:
        net = cls.__new__(cls)
        NetParts.__init__(net, engine)
        return net

    def _engine_call(self) -> EngineCall:
        return EngineCall(self._engine.context)

    # Passes.

    def forward(
        self,
        blobs: Sequence[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **kwargs: Floats,
    ) -> dict[str, Floats]:
        """Run layers forward.

        Args:
            blobs: More blobs to return.
            start: The first layer. Default: the net's first.
            end: The last layer. Default: the net's last.
            **kwargs: An array for each input, by name, or for none.

        Returns:
            The outputs, or the tops of `end`, and `blobs`. The next pass overwrites these arrays.

        Raises:
            DefinitionError: A name is not the net's, or an array does not fit its blob.
        """
        first, last = self._index(start, 0), self._index(end, len(self.layers) - 1)
        wanted = self._blobs_named(self.outputs if end is None else self.top_names[end], blobs)
        self._store(kwargs, "data", self.inputs, "inputs")
        self._forward(first, last)
        return {name: blob.data for name, blob in wanted.items()}

    def backward(
        self,
        diffs: Sequence[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **kwargs: Floats,
    ) -> dict[str, Floats]:
        """Run layers backward. That adds to the diffs of the parameters.

        Args:
            diffs: More blobs whose diffs to return.
            start: The layer to start at. Default: the net's last.
            end: The layer to end at. Default: the net's first.
            **kwargs: A diff for each output, by name, or for none.

        Returns:
            The diffs of the inputs, or of the bottoms of `end`, and of `diffs`.

        Raises:
            DefinitionError: A name is not the net's, or an array does not fit its blob.
        """
        last, first = self._index(start, len(self.layers) - 1), self._index(end, 0)
        wanted = self._blobs_named(self.inputs if end is None else self.bottom_names[end], diffs)
        self._store(kwargs, "diff", self.outputs, "outputs")
        self._backward(last, first)
        return {name: blob.diff for name, blob in wanted.items()}

    def forward_all(self, blobs: Sequence[str] | None = None, **kwargs: Any) -> dict[str, Floats]:
        """Run any number of samples forward, a batch at a time.

        Args:
            blobs: More blobs to return.
            **kwargs: The samples of each input, by name.

        Returns:
            Copies of the outputs and of `blobs`, for all samples.
        """
        found = batches.Results(kwargs, self._batch_size())
        for batch in self._batch(kwargs):
            found.add(self.forward(blobs, None, None, **batch))
        return found.joined()

    def forward_backward_all(
        self, blobs: Sequence[str] | None = None, diffs: Sequence[str] | None = None, **kwargs: Any
    ) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """Run any number of samples forward and backward, a batch at a time.

        Args:
            blobs: More blobs whose data to return.
            diffs: More blobs whose diffs to return.
            **kwargs: The data of the inputs, the diffs of the outputs, or both, by name.

        Returns:
            What `forward` and `backward` return, as copies for all samples.
        """
        data, gradients = (batches.Results(kwargs, self._batch_size()) for _ in range(2))
        for batch in self._batch(kwargs):
            inputs = {name: batch.pop(name) for name in self.inputs if name in batch}
            data.add(self.forward(blobs, None, None, **inputs))
            gradients.add(self.backward(diffs, None, None, **batch))
        return data.joined(), gradients.joined()

    def reshape(self) -> None:
        """Work out all shapes from those of the inputs. `forward` does that too."""
        with self._engine_call():
            self._engine.reshape()

    def clear_param_diffs(self) -> None:
        """Zero the diffs of the parameters."""
        with self._engine_call():
            self._engine.clear_param_diffs()

    def set_input_arrays(self, data: Floats, labels: Floats) -> None:
        """Give the MemoryData layer its samples. Later changes to the arrays show.

        Args:
            data: The samples, in whole batches, as (number, channels, height, width).
            labels: One for each sample.

        Raises:
            DefinitionError: The net has no such layer, or the arrays do not fit it.
        """
        layer = next((x for x in self._engine.layers if isinstance(x, MemoryData)), None)
        if layer is None:
            raise BadCall("set_input_arrays needs a MemoryData layer, and this net has none.")
        try:
            layer.feed(np.asarray(data), np.asarray(labels))
        except DataError as error:
            raise BadCall(f"{layer.description}: {error}") from None

    _set_input_arrays = set_input_arrays

    def before_forward(self, run: Callable[[int], object]) -> None:
        """Add a callback for before each layer of a forward pass.

        Args:
            run: It gets the layer's index.
        """
        self._engine.before_forward.append(as_callback(run))

    def after_forward(self, run: Callable[[int], object]) -> None:
        """Add a callback for after each layer of a forward pass.

        Args:
            run: It gets the layer's index.
        """
        self._engine.after_forward.append(as_callback(run))

    def before_backward(self, run: Callable[[int], object]) -> None:
        """Add a callback for before each layer of a backward pass.

        Args:
            run: It gets the layer's index.
        """
        self._engine.before_backward.append(as_callback(run))

    def after_backward(self, run: Callable[[int], object]) -> None:
        """Add a callback for after each layer of a backward pass.

        Args:
            run: It gets the layer's index.
        """
        self._engine.after_backward.append(as_callback(run))

    def _forward(self, start: int, end: int) -> float:
        self._check_span(start, end)
        with self._engine_call():
            return float(self._engine.forward(start, end))

    def _backward(self, start: int, end: int) -> None:
        self._check_span(end, start)
        with self._engine_call():
            self._engine.backward_between(start, end)

    def _batch(self, blobs: Mapping[str, Any]) -> Iterator[dict[str, Floats]]:
        return batches.split(blobs, self._batch_size())

    def _batch_size(self) -> int:
        return (*self._blobs[0].shape, 1)[0]

    # Weights.

    def copy_from(self, filename: File) -> None:
        """Load the parameters of the layers that a file has under the same names.

        Args:
            filename: A binary or HDF5 caffemodel.

        Raises:
            WeightsError: The file is damaged, matches no layer, or has other shapes.
        """
        with self._engine_call():
            weight_files.WeightLoader([self._engine]).load(readable(filename, BadWeightsFile))

    load_hdf5 = copy_from

    def share_with(self, other: Net) -> None:
        """Use another net's parameters from now on, for the layers of the same names.

        Args:
            other: The net that owns them.
        """
        with self._engine_call():
            weight_files.Borrowing(self._engine, other._engine).share()

    def save(self, filename: File) -> None:
        """Write the parameters as a binary caffemodel.

        Args:
            filename: Where to write.

        Raises:
            OutputError: The file cannot be written.
        """
        with self._engine_call(), _saving(filename) as path:
            layers = weight_files.layers_to_save(self._engine, False)
            caffemodel.write_binary(path, self._engine.name, layers)

    def save_hdf5(self, filename: File) -> None:
        """As `save`, in HDF5.

        Args:
            filename: Where to write.
        """
        with self._engine_call(), _saving(filename) as path:
            layers = weight_files.layers_to_save(self._engine, False)
            caffemodel.write_hdf5(path, layers, with_diffs=False)


@contextmanager
def _saving(filename: File) -> Iterator[str]:
    path, earlier = os.fspath(filename), process_settings.current.earlier
    path = moves.current().replaced(path) or path
    if earlier and not Path(path).is_dir():
        earlier.make_way([path])
    yield path
    if earlier:
        earlier.adopt([path])


def _log_old_form(network_file: File, weights: File, phase: object) -> None:
    lines = (
        "DEPRECATION WARNING - deprecated use of Python interface",
        'Use this instead (with the named "weights" parameter):',
        f"Net('{network_file}', {phase}, weights='{weights}')",
    )
    for number, line in zip((139, 140, 142), lines, strict=True):
        glog.caffe(f"_caffe.cpp:{number}", line, logging.WARNING)
