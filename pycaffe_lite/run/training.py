"""Train from a solver file."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

from pycaffe_lite.errors import DefinitionError, WeightsError
from pycaffe_lite.formats import definitions, files
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.place import Located
from pycaffe_lite.layer_types.context import Context
from pycaffe_lite.layer_types.plugins import load_plugins
from pycaffe_lite.logs import glog, patch_lines
from pycaffe_lite.net import traps
from pycaffe_lite.net.scores import values_by_name
from pycaffe_lite.run import machine
from pycaffe_lite.run.options import File, Files, file_list, stage_list
from pycaffe_lite.run.watching import watching
from pycaffe_lite.solver import signals
from pycaffe_lite.solver.events import Listener
from pycaffe_lite.solver.solver import Solver


@dataclass(frozen=True)
class TrainingResult:
    iteration: int
    test_outputs: list[dict[str, list[float]]]  # for each test net: its latest means, by blob name


def train(
    solver: File,
    *,
    weights: Files = (),
    snapshot: File | None = None,
    gpu: int | str | None = None,
    stage: str | Sequence[str] = (),
    level: int = 0,
    seed: int | None = None,
    diagnostics: str = "all",
    dialect: str | None = None,
    plugins: Sequence[str] = (),
    signal_effects: Mapping[str, str] | None = None,
    log: File | None = None,
    tensorboard: File | None = None,
) -> TrainingResult:
    """Do what `pycaffe-lite train` does. The arguments are its flags.

    `signal_effects` maps "SIGINT" or "SIGHUP" to "stop", "snapshot" or "none". Without it, signal
    handling is left as it is.
    """
    if snapshot and weights:
        raise DefinitionError(
            "give a snapshot to resume a run or weights to start a new one, but not both."
        )
    with watching(patch_lines.select(diagnostics), log, tensorboard) as listeners:
        load_plugins(plugins)
        definition = definitions.read_solver(os.fspath(solver))
        options = definition.message
        options.train_state.level = level  # Caffe's flag always wins, its default too.
        options.train_state.stage.extend(stage_list(stage))
        if seed is not None:
            options.random_seed = seed
        return train_definition(
            definition,
            listeners,
            weights=weights,
            snapshot=snapshot,
            gpu=gpu,
            dialect=dialect,
            signal_effects=signal_effects,
        )


def train_definition(
    definition: Located,
    listeners: Sequence[Listener],
    *,
    weights: Files = (),
    snapshot: File | None = None,
    gpu: int | str | None = None,
    dialect: str | None = None,
    signal_effects: Mapping[str, str] | None = None,
) -> TrainingResult:
    """Train a solver that is already in memory, with its state and its seed set."""
    options = definition.message
    starting = file_list(weights) or [
        name for entry in options.weights for name in file_list(entry)
    ]
    for path in [os.fspath(snapshot)] if snapshot else starting:
        files.read_bytes(path, WeightsError, limit=1)  # Before the nets are built, which is slow.

    device = _choose_device(definition, "" if gpu is None else str(gpu))
    context = Context(machine.random_stream(options.random_seed), device, dialect=Dialect(dialect))
    with machine.tuned_for(device), Solver(definition, context, listeners) as run:
        if snapshot:
            glog.caffe("caffe.cpp:242", f"Resuming from {os.fspath(snapshot)}")
            run.restore(os.fspath(snapshot))
        elif starting:
            run.load_weights(starting)
        traps.warn_of_spoiled_gradients(run.net.nodes)
        traps.warn_of_zero_weights(run.net.nodes, lambda layer: not layer.params[0].data.any())
        with signals.steering(run, signal_effects or {}):
            glog.caffe("caffe.cpp:248", "Starting Optimization")
            run.solve()
    glog.caffe("caffe.cpp:259", "Optimization Done.")
    return TrainingResult(run.iteration, list(map(values_by_name, run.test_scores)))


def _choose_device(definition: Located, gpu: str) -> torch.device:
    options, asked_by = definition.message, "--gpu"
    if not gpu and options.HasField("solver_mode") and options.solver_mode == options.GPU:
        gpu, asked_by = str(options.device_id), str(definition.place.of("solver_mode"))
    device = machine.choose_device(gpu, asked_by)
    if device.type == "cpu":
        glog.caffe("caffe.cpp:211", "Use CPU.")
    else:
        glog.caffe("caffe.cpp:218", f"Using GPUs {device.index}")
        glog.caffe("caffe.cpp:223", f"GPU {device.index}: {torch.cuda.get_device_name(device)}")
        options.device_id = device.index
    return device
