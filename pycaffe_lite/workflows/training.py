"""Train from a solver file."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import torch

from pycaffe_lite import glog
from pycaffe_lite.core.context import Context
from pycaffe_lite.core.plugins import load_plugins
from pycaffe_lite.data.order import Share
from pycaffe_lite.data.selection import Selection
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats import definitions, moves, paths
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.moves import Data
from pycaffe_lite.formats.place import LocatedSolver
from pycaffe_lite.glog import own_lines, patch_lines
from pycaffe_lite.net.scores import values_by_name
from pycaffe_lite.rng import RandomStream
from pycaffe_lite.runtime import heap, machine, workers as launching
from pycaffe_lite.runtime.arguments import File, Files, stage_list
from pycaffe_lite.runtime.machine import Tuning
from pycaffe_lite.runtime.run_outputs import watching
from pycaffe_lite.runtime.starting_point import Start
from pycaffe_lite.solver import overrides, signals
from pycaffe_lite.solver.events import Listener
from pycaffe_lite.solver.listeners.best import BestWatch
from pycaffe_lite.solver.listeners.divergence import DivergenceWatch
from pycaffe_lite.solver.snapshots.writer import Destination
from pycaffe_lite.solver.solver import Solver
from pycaffe_lite.solver.worker_group import WorkerGroup


@dataclass(frozen=True)
class TrainingResult:
    """What `train` returns.

    Attributes:
        iteration: The number of iterations done. It is below `max_iter` if the run was stopped.
        test_outputs: For each test net, its mean outputs by blob name, from its latest test. Each
            is a list with one value for each element of the blob. A net that has not been tested
            has an empty dict.

    Example:
        >>> result = pycaffe_lite.train("solver.prototxt", seed=1)
        >>> (accuracy,) = result.test_outputs[0]["accuracy"]
        >>> result.iteration > 0 and 0 <= accuracy <= 1
        True
    """

    iteration: int
    test_outputs: list[dict[str, list[float]]]


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How this process runs a solver that has been read."""

    dialect: str | None = None
    tuning: Tuning = field(default_factory=Tuning)
    signal_effects: Mapping[str, str] | None = None
    destination: Destination | None = None
    batch_size: int | None = None
    # A source whose first top is named here reads only those records.
    selections: Mapping[str, Selection] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Job:
    """What every worker needs to know. It travels to them as JSON."""

    solver: str
    stages: list[str]
    level: int
    plugins: list[str]
    dialect: str | None
    tuning: Tuning
    stop_on_nan: bool
    data: list[str]
    settings: list[str]
    batch_size: int | None

    def read(self) -> LocatedSolver:
        return read_solver(self.solver, self.stages, self.level, self.plugins, self.settings)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Job:
        return replace(cls(**fields), tuning=Tuning(**fields["tuning"]))


def read_solver(
    path: str, stages: list[str], level: int, plugins: Sequence[str], settings: Sequence[str] = ()
) -> LocatedSolver:
    """With the stages and the level of the flags in its `train_state`."""
    load_plugins(plugins)
    definition = definitions.read_solver(path)
    overrides.set_fields(definition, settings)
    moves.current().applied(definition.message)  # A move may fit only a path of `--set`.
    state = definition.message.train_state
    state.level = level  # Caffe's flag always wins, its default too.
    state.stage.extend(stages)
    return definition


@heap.trimmed_afterwards()
@paths.following_data
def train(
    solver: File,
    *,
    weights: Files = (),
    snapshot: File | None = None,
    resume: bool = False,
    resume_as_caffe: bool = False,
    snapshot_prefix: File | None = None,
    overwrite: bool = False,
    gpu: int | str | None = None,
    workers: int | None = None,
    stage: str | Sequence[str] = (),
    level: int = 0,
    seed: int | None = None,
    diagnostics: str = "all",
    dialect: str | None = None,
    plugins: Sequence[str] = (),
    data: Data = (),
    set: overrides.Settings = (),
    batch_size: int | None = None,
    signal_effects: Mapping[str, str] | None = None,
    log: File | None = None,
    tensorboard: File | None = None,
    stop_on_nan: bool = False,
    keep_best: str | None = None,
    patience: int | None = None,
    engine: str = "onednn",
    threads: int | None = None,
    precision: str = "float32",
) -> TrainingResult:
    """Train the net of a solver file, as `pycaffe-lite train` does.

    Caffe's log goes to standard error, through the logger named "pycaffe_lite". Snapshots are
    written where the solver says.

    Args:
        solver: The solver prototxt.
        weights: Weight files to start from, as a list or with commas. Later files win. They
            replace the solver's `weights`.
        snapshot: A solver state to resume from. Not together with `weights` or `resume`.
        resume: Resume from the newest complete snapshot with the run's prefix. If there is none,
            start afresh, from `weights` if they are given.
        resume_as_caffe: On resuming, start the data and the random streams anew, as Caffe does. By
            default they go on from where the snapshot was taken.
        snapshot_prefix: Replaces the solver's `snapshot_prefix`. Its folder is created.
        overwrite: Replace earlier snapshots and the `log` file. By default the snapshots are moved
            aside, and the log is added to.
        gpu: The number of a GPU, several with commas, or "all". By default the solver's
            `solver_mode` decides. If PyTorch finds no GPU, the run warns and uses the CPU.
        workers: Train in this many processes on the CPU. Each takes a whole batch. Not together
            with `gpu`.
        stage: Stages to add to the training net's state, as a list or with commas.
        level: The training net's level. As in Caffe, the default of 0 also overrides the files.
        seed: Replaces the solver's `random_seed`. Without either, one is picked and logged.
        diagnostics: The patch lines to log: "all", "none", or some of "blob", "scale",
            "parameter", "prelu" and "weight", with commas.
        dialect: The fork to follow where forks give one name different meanings. By default the
            files' fields decide.
        plugins: Modules or `.py` files that add layer types.
        data: Where the recipe's files are now: "OLD=NEW" replaces the start of its paths, and a
            folder is searched for their ends. One of these, or a list.
        set: Solver fields to replace, as {"max_iter": 100} or as a list of "FIELD=VALUE". A list
            of values replaces a repeated field, and None removes a field.
        batch_size: Replaces that of the training net's data layers. Test nets keep theirs.
        signal_effects: Maps names such as "SIGINT" to "stop", "snapshot", "snapshot and stop" or
            "none". For the main thread only. By default the signal handlers are left alone.
        log: A file that gets the log. The terminal then shows a progress bar and the warnings.
        tensorboard: A folder in which to record every series of the log for TensorBoard.
        stop_on_nan: Raise at the first loss that is not finite or sits at its cap of 87.3365. By
            default there is a warning, and training goes on.
        keep_best: The name of a test output. The snapshot at which it was best is kept as
            `<prefix>_best`. Add ":min" or ":max" to say which way is better.
        patience: Stop after this many tests in a row without a better value of that output, or of
            the test loss if there is no `keep_best`.
        engine: On the CPU, "onednn" for the tuned kernels or "native" for PyTorch's plain ones.
        threads: CPU threads for each process. By default the cores, divided among the workers.
        precision: Of convolutions and inner products: "float32", "tf32" (on a GPU) or "bfloat16".
            Weights, blobs and updates stay in float32.

    Returns:
        The iteration that was reached, and the outputs of the latest tests.

    Raises:
        DefinitionError: The solver, a net or an argument cannot be read or run.
        DataError: A database, list, mean file or label cannot be used.
        WeightsError: A weight file or snapshot is damaged, or does not fit the net.
        OutputError: A snapshot or the log cannot be written.
        DivergenceError: The loss has gone wrong, and `stop_on_nan` is set.
        WorkerError: Another process of the run has failed.

    Example:
        >>> result = pycaffe_lite.train("solver.prototxt", seed=1, snapshot_prefix="runs/first")
        >>> sorted(result.test_outputs[0])
        ['accuracy', 'loss']
    """
    if batch_size is not None and not 0 < batch_size < 2**31:
        raise DefinitionError(f"batch_size is {batch_size}. It must be from 1 to {2**31 - 1}.")
    job = Job(
        solver=os.fspath(solver),
        stages=stage_list(stage),
        level=level,
        dialect=dialect,
        plugins=list(plugins),
        tuning=Tuning(engine=engine, threads=threads, precision=precision),
        stop_on_nan=stop_on_nan,
        data=[move.text for move in moves.current().all],
        settings=overrides.as_texts(set),
        batch_size=batch_size,
    )
    launched = launching.torchrun_size()
    is_root = launched == 1 or launching.torchrun_rank() == 0
    with ExitStack() as stack:
        if is_root:
            lines, anew = patch_lines.select(diagnostics), overwrite and not (resume or snapshot)
            outputs = watching(lines, log, tensorboard=tensorboard, overwrite=anew)
            listeners = stack.enter_context(outputs)
        else:
            stack.enter_context(glog.diverted())
        definition = job.read()
        devices = _choose_devices(definition, "" if gpu is None else str(gpu), workers)
        group = WorkerGroup()
        if launched > 1:
            group = stack.enter_context(launching.under_torchrun(devices[0]))
        if not is_root:
            return follow(job, devices[0], group, signal_effects)

        if seed is not None:
            definition.message.random_seed = seed
        if keep_best is not None or patience is not None:
            listeners.append(BestWatch(keep_best, patience))
        listeners.append(DivergenceWatch(stop_on_nan))
        prefix = None if snapshot_prefix is None else os.fspath(snapshot_prefix)
        start = Start(
            definition,
            weights=weights,
            snapshot=snapshot,
            resume=resume,
            as_caffe=resume_as_caffe,
            prefix=prefix,
        )
        if len(devices) > 1:
            each = threads or max(torch.get_num_threads() // len(devices), 1)
            job = replace(job, tuning=replace(job.tuning, threads=each))
            group = stack.enter_context(launching.started(devices, asdict(job)))
        options = RunOptions(
            dialect=dialect,
            tuning=job.tuning,
            signal_effects=signal_effects,
            destination=Destination(prefix=prefix, overwrite=overwrite),
            batch_size=batch_size,
        )
        return _run(definition, listeners, start, devices[0], group, options)


def train_definition(
    definition: LocatedSolver,
    listeners: Sequence[Listener[Solver]],
    *,
    start: Start | None = None,
    gpu: int | str | None = None,
    options: RunOptions | None = None,
) -> TrainingResult:
    """Train a solver that is in memory, with its state and its seed set, in this process."""
    start = start or Start(definition)
    device = _choose_devices(definition, "" if gpu is None else str(gpu).split(",")[0], None)[0]
    listeners = [*listeners, DivergenceWatch(stop=False)]
    return _run(definition, listeners, start, device, WorkerGroup(), options or RunOptions())


def follow(
    job: Job, device: torch.device, group: WorkerGroup, effects: Mapping[str, str] | None = None
) -> TrainingResult:
    """Train as a worker that is not the root, and so logs nothing. `effects` are of signals."""
    options = RunOptions(
        dialect=job.dialect, tuning=job.tuning, signal_effects=effects, batch_size=job.batch_size
    )
    with glog.diverted(), paths.moved(job.data):
        definition = job.read()
        return _run(definition, [DivergenceWatch(job.stop_on_nan)], None, device, group, options)


def _run(
    definition: LocatedSolver,
    listeners: Sequence[Listener[Solver]],
    start: Start | None,  # only the root has one
    device: torch.device,
    group: WorkerGroup,
    options: RunOptions,
) -> TrainingResult:
    seed = int(group.from_root(b"%d" % start.seed() if start else b""))
    weights = json.loads(group.from_root(json.dumps(start.weights).encode() if start else b""))
    context = Context(
        RandomStream(seed + group.rank),
        device,
        dialect=Dialect(options.dialect, weights),
        share=Share(group.rank, group.size),
        product_type=options.tuning.product_type,
        selections=options.selections,
        batch_size=options.batch_size,
    )
    with (
        machine.tuned_for(device, options.tuning),
        Solver(definition, context, listeners, group, options.destination) as run,
    ):
        if start is not None:
            start.apply(run)
        run.catch_up_with_root()
        run.releaser.early = True
        run.lint()
        paths.warn_of_unused_moves()
        with signals.handling(run, launching.effects_under_launcher(options.signal_effects or {})):
            glog.caffe("caffe.cpp:248", "Starting Optimization")
            run.solve()
    glog.caffe("caffe.cpp:259", "Optimization Done.")
    return TrainingResult(run.iteration, list(map(values_by_name, run.tester.scores)))


def _choose_devices(definition: LocatedSolver, gpu: str, workers: int | None) -> list[torch.device]:
    """One for each worker that this process is or starts."""
    options, asked_by, launched = definition.message, "--gpu", launching.torchrun_size()
    if workers is not None and (workers < 1 or gpu or launched > 1):
        raise DefinitionError(
            "--workers takes a number from 1 on, and trains on the CPU of one machine. "
            "Leave it out with --gpu, which starts a worker for each GPU, and under torchrun."
        )
    wants_gpu = options.HasField("solver_mode") and options.solver_mode == options.GPU
    if wants_gpu and not gpu and workers is None:
        gpu = "all" if launched > 1 else str(options.device_id)
        asked_by = str(definition.place.of("solver_mode"))
    devices = machine.choose_devices(gpu, asked_by) * (workers or 1)
    if launched > 1:
        devices = [devices[launching.torchrun_rank("LOCAL_RANK") % len(devices)]]
    if devices[0].type == "cpu":
        glog.caffe("caffe.cpp:211", "Use CPU.")
    else:
        glog.caffe("caffe.cpp:218", f"Using GPUs {', '.join(str(d.index) for d in devices)}")
        for device in devices:
            glog.caffe("caffe.cpp:223", f"GPU {device.index}: {torch.cuda.get_device_name(device)}")
        options.device_id = devices[0].index
    if (size := max(launched, len(devices))) > 1:
        glog.note(f"{size} {own_lines.WORKERS}, so an update covers {size} batches.")
    return devices
