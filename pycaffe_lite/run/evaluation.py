"""Score trained weights on a net's TEST phase."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats import definitions, schema
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.layer_types.context import Context
from pycaffe_lite.layer_types.plugins import load_plugins
from pycaffe_lite.logs import glog
from pycaffe_lite.net.net import Net
from pycaffe_lite.net.scores import MeanScores, current_scores, values_by_name
from pycaffe_lite.net.weights import WeightLoader
from pycaffe_lite.run import machine
from pycaffe_lite.run.options import File, Files, file_list, stage_list


def evaluate(
    model: File,
    weights: Files,
    *,
    iterations: int = 50,
    gpu: int | str | None = None,
    stage: str | Sequence[str] = (),
    level: int = 0,
    seed: int | None = None,
    dialect: str | None = None,
    plugins: Sequence[str] = (),
) -> dict[str, list[float]]:
    """Do what `pycaffe-lite test` does, and return the mean of each output by blob name."""
    if iterations < 1:
        raise DefinitionError(f"iterations is {iterations}. It must be at least 1.")
    load_plugins(plugins)
    with trained_net(model, weights, gpu, stage_list(stage), level, seed, dialect) as net:
        glog.caffe("caffe.cpp:290", f"Running for {iterations} iterations.")
        means = MeanScores(net)
        for batch in range(iterations):
            means.run_pass()
            for score in current_scores(net):
                value = glog.number(score.value)
                glog.caffe("caffe.cpp:313", f"Batch {batch}, {score.name} = {value}")
    glog.caffe("caffe.cpp:318", f"Loss: {glog.number(means.loss)}")
    scores = means.scores
    for score in scores:
        glog.caffe("caffe.cpp:330", str(score))
    return values_by_name(scores)


@contextmanager
def trained_net(
    model: File,
    weights: Files,
    gpu: int | str | None,
    stages: Sequence[str],
    level: int,
    seed: int | None,
    dialect: str | None,
) -> Iterator[Net]:
    """The net's TEST phase, with the weights loaded."""
    if not file_list(weights):
        raise DefinitionError("no weights were given.")
    device = _choose_device("" if gpu is None else str(gpu))
    definition = definitions.read_net(os.fspath(model))
    state = definition.message.state
    state.phase, state.level = schema.TEST, level
    state.stage.extend(stages)
    random = machine.random_stream(-1 if seed is None else seed)
    with (
        machine.tuned_for(device),
        Net(definition, Context(random, device, dialect=Dialect(dialect))) as net,
    ):
        loader = WeightLoader([net])
        for path in file_list(weights):
            loader.load(path)
        loader.report_the_rest()
        yield net


def _choose_device(gpu: str) -> torch.device:
    first = "0" if gpu == "all" else gpu.split(",")[0]  # Caffe tests on the first that is named.
    device = machine.choose_device(first, "--gpu")
    if device.type == "cpu":
        glog.caffe("caffe.cpp:284", "Use CPU.")
    else:
        glog.caffe("caffe.cpp:275", f"Use GPU with device ID {device.index}")
        glog.caffe("caffe.cpp:279", f"GPU device name: {torch.cuda.get_device_name(device)}")
    return device
