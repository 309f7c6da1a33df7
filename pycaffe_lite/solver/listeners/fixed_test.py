"""A test that reads the same records every time. Caffe's goes on where the last one stopped."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from pycaffe_lite import glog
from pycaffe_lite.formats.place import LocatedSolver
from pycaffe_lite.formats.run_state import load_all, save_all
from pycaffe_lite.layer_types.data.in_memory import DummyData
from pycaffe_lite.layer_types.data.readers import RecordSource
from pycaffe_lite.net import net_state
from pycaffe_lite.net.layer_probe import traits_of
from pycaffe_lite.net.net import Net
from pycaffe_lite.net.scores import MeanScores, Score
from pycaffe_lite.rng import GlibcRand, RandomStream
from pycaffe_lite.solver import nets


def batches_needed(net: Net, test_iter: int) -> int | None:
    """To read every record once. None if `test_iter` batches are the same records each time."""
    needed, repeats = [], True
    for layer in net.layers:
        if isinstance(layer, RecordSource):
            size = layer.options_in(layer.definition).batch_size
            in_order = layer.reads_in_turn or layer.shuffling() is None
            count = layer.record_count() if in_order else None
            needed.append(math.ceil(count / size) if count else test_iter)
            repeats &= bool(count and test_iter * size % count == 0)
        elif isinstance(layer, DummyData):
            fillers = layer.definition.dummy_data_param.data_filler
            repeats &= all(filler.type == "constant" for filler in fillers)
        elif layer.runs_user_code and not layer.definition.bottom:
            repeats = False
    return None if repeats else max(needed, default=test_iter)


def cannot_rewind(net: Net) -> list[str]:
    """The sources in a user's code that do not give their state."""
    return [
        node.layer.description
        for node in net.nodes
        if node.layer.runs_user_code and not node.bottom
        if not hasattr(getattr(node.layer, "code", None), "save_state")
    ]


class FixedTest:
    """A copy of a test net, with its own data and random stream. It leaves no trace on the run."""

    def __init__(self, solver: LocatedSolver, index: int, original: Net, batches: int) -> None:
        self._original, self.batches, self._options = original, batches, solver.message
        context = replace(original.context, random=RandomStream(0), hdf5_shuffler=GlibcRand())
        with glog.diverted():
            definition = nets.test_definition(solver, index)
            for layer in definition.message.layer:
                if traits_of(layer).writes_files:
                    layer.type = "Silence"
                elif layer.HasField("detection_output_param"):
                    layer.detection_output_param.ClearField("save_output_param")
            self.net = Net(definition, context)
        self._start = net_state.save(self.net), save_all(context.random_parts())

    def run(self, interrupted: Callable[[], bool]) -> list[Score] | None:
        """With the weights that the original has now. None if it was broken off."""
        for own, other in zip(self.net.layers, self._original.layers, strict=True):
            for copy, blob in zip(own.params, other.params, strict=True):
                copy.data.copy_(blob.data)
        means = MeanScores(self.net, self._options)
        with glog.diverted():
            net_state.load(self.net, self._start[0])
            load_all(self.net.context.random_parts(), self._start[1])
            while means.passes < self.batches:
                if interrupted():
                    return None
                means.run_pass()
        return means.scores
