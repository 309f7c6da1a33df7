"""Train the recipe that a log holds, and compare the new log with it."""

from __future__ import annotations

import logging
import os
import re
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from pycaffe_lite import glog
from pycaffe_lite.core.plugins import load_plugins
from pycaffe_lite.errors import DataError, DefinitionError, OutputError, WeightsError
from pycaffe_lite.formats import files, lost_files, output_files, own_inputs, paths, solverstate
from pycaffe_lite.formats.moves import Moves
from pycaffe_lite.formats.place import LocatedSolver, describe_layer
from pycaffe_lite.glog.own_lines import REPLAY_END
from pycaffe_lite.glog.patch_lines import PATCH_LINES
from pycaffe_lite.log_tools import logged_recipe
from pycaffe_lite.log_tools.judging import coverage
from pycaffe_lite.log_tools.judging.verdict import Setting
from pycaffe_lite.log_tools.logdiff import Comparison, logdiff
from pycaffe_lite.log_tools.parsing import reader
from pycaffe_lite.log_tools.runs import Run
from pycaffe_lite.net.layer_probe import traits_of
from pycaffe_lite.runtime.arguments import File, Files, file_list
from pycaffe_lite.runtime.run_outputs import watching
from pycaffe_lite.runtime.starting_point import Start
from pycaffe_lite.solver.events import Listener
from pycaffe_lite.solver.solver import Solver
from pycaffe_lite.workflows.provenance.weights_check import WeightsCheck
from pycaffe_lite.workflows.training import RunOptions, train_definition

_PREFIX = "replay"


def replay(
    legacy: File | Run,
    *,
    iterations: int | None = None,
    data: File | Sequence[File] = (),
    weights: Files = (),
    snapshot: File | None = None,
    net: Files = (),
    snapshot_folder: File | None = None,
    python_layers: bool = False,
    log: File | None = None,
    gpu: int | str | None = None,
    seed: int | None = None,
    dialect: str | None = None,
    plugins: Sequence[str] = (),
    ignore_seed: bool = False,
) -> Comparison:
    """Train what a log holds, stage by stage, and compare, as `pycaffe-lite replay` does.

    Given a snapshot of the run, it reproduces the log's test at that iteration, which needs no
    seed, and says whether the weights belong to the log.

    Args:
        legacy: A log, or one of its runs from `read_log`.
        iterations: Stop after so many, counted from the log's first or from `snapshot`. By default
            the replay ends where the log does.
        data: Where the log's files are now: "OLD=NEW" replaces the start of its paths, and a
            folder is searched for their ends. One of these, or a list.
        weights: A snapshot's weights to look for in the log. Or files to start from, in place of
            those that the log names.
        snapshot: A solver state to check. The replay trains on from it if `iterations` is given,
            if the log was resumed from it, or if it is ours and can be resumed exactly.
        net: Prototxts for the training net and then the test nets, if glog cut their dumps short.
        snapshot_folder: Write snapshots there, as `replay_iter_N.*`. By default none are kept.
        python_layers: Import and run the modules that the log's Python layers name.
        log: Keep the new log in this file.
        gpu: The GPU to use, as for `train`.
        seed: Replaces the log's seed.
        dialect: The fork to follow where forks disagree, as for `train`.
        plugins: Modules or `.py` files that add layer types.
        ignore_seed: Judge by chance although the seeds are equal.

    Returns:
        The comparison of the log with the replay's, or of its test with that of the weights.

    Raises:
        DataError: The log cannot be replayed, its data cannot be read, or too little of it could
            be compared. That includes a test that cannot tell whether the weights are the log's.
        DefinitionError: The arguments conflict, or the recipe cannot be run. That includes a
            Python layer without `python_layers`.
        WeightsError: The weights or the snapshot cannot be read, or do not fit.
        OutputError: The new log or a snapshot cannot be written.

    Example:
        >>> pycaffe_lite.replay("legacy.log", iterations=5).agree
        True
    """
    if iterations is not None and iterations < 0:
        raise DefinitionError(f"--iterations must be 0 or more, not {iterations}.")
    if weights and snapshot:
        raise DefinitionError("give --snapshot or --weights, but not both.")
    with paths.moved(data) as moves, ExitStack() as stack:
        stack.enter_context(own_inputs.protected_from(log))
        old = reader.require_iterations(coverage.only_run(reader.as_runs(legacy)))
        reader.refuse_to_replace([old], [log])
        with output_files.failing_as("a temporary folder"):
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def solver_of(run: Run) -> LocatedSolver:
            solver = logged_recipe.rebuild(run, file_list(net))
            if not python_layers:
                _refuse_python(solver)
            moves.remember(solver)
            return solver

        with glog.diverted() as remarks:
            load_plugins(plugins)
        trains = bool(iterations or snapshot_folder)
        check = WeightsCheck(old, solver_of, gpu, dialect, scratch)
        if snapshot:
            tested = check.of_snapshot(os.fspath(snapshot), trains, may_train=iterations != 0)
        else:
            tested = check.of_weights(file_list(weights), trains, may_train=iterations != 0)
        if tested and check.is_final:
            with watching([], scratch / "shown" if log is None else log):
                check.log_test()
            return tested
        first = old.first if snapshot is None else _iteration_of(snapshot, old)
        last = old.last if iterations is None else min(old.last, first + iterations)

        # All that can be refused comes before the training, and before the log is opened.
        with glog.diverted() as more:
            stages = [_Stage(run, solver_of(run)) for run in _between(old, first, last)]
        stages[0].weights, stages[0].state = _start(old, moves, file_list(weights), snapshot)
        stages[0].as_caffe = bool(stages[0].run.resumed_at) and not stages[0].run.exact
        _link(stages, last, moves)
        _confine_output(stages, snapshot_folder, scratch)

        lines = [line for line in PATCH_LINES if old.group(line.name)]
        shown = scratch / "shown" if log is None else log
        with watching(lines, shown, last_iteration=last) as listeners, _copied_to(scratch / "log"):
            for kind, remark in dict.fromkeys(remarks + more):
                (glog.note if kind == "note" else glog.warn)(remark)
            for stage in stages:
                _fit_to_this_machine(stage, stage.run.seed if seed is None else seed)
                _train(
                    stage,
                    [*listeners, _AllMovesUsed(moves)],
                    gpu,
                    dialect,
                    given=bool(weights or snapshot),
                )
        new = reader.read_log(scratch / "log")
    new.path, new.file = "the replay" if log is None else os.fspath(log), None
    try:
        found = logdiff(old, new, ignore_seed=ignore_seed, partial=True)
    except DataError as error:
        if trains or not tested:
            raise
        tested.notes.append(f"The training after it could not be judged: {error}")
        return tested
    found.settings = [s for s in found.settings if not _is_changed_by_replay(s)]
    found.notes += check.notes
    if tested:
        found.finding, found.evidence = tested.finding, tested.evidence
    if found.agree and coverage.ends_before(new, old, last):
        raise DataError(
            f"only a part could be compared. The replay ends at iteration {new.last}, and should "
            f"reach {last}. That part shows no difference."
        )
    return found


@dataclass
class _Stage:
    """One start of Caffe."""

    run: Run
    solver: LocatedSolver
    last: int = 0  # the last iteration that it runs
    weights: Sequence[str] = ()
    state: File | None = None  # None in a later stage: the snapshot that the one before it takes
    as_caffe: bool = True
    with_snapshot: bool = False


def _iteration_of(snapshot: File, old: Run) -> int:
    iteration = solverstate.read(os.fspath(snapshot)).iteration
    if iteration >= old.last:
        raise DataError(
            f"{snapshot} is at iteration {iteration}, and {old.path} ends at {old.last}. "
            "So there is no step to compare."
        )
    return max(iteration, old.first)


def _between(old: Run, first: int, last: int) -> list[Run]:
    """The stages that train between two iterations."""
    begun = [stage for stage in old.stages if stage.first <= first] or old.stages[:1]
    return [begun[-1], *(stage for stage in old.stages if first < stage.first <= last)]


def _link(stages: list[_Stage], last: int, moves: Moves) -> None:
    """Each stage goes on from the one before, so the legacy run's snapshots are not needed."""
    stages[-1].last = last
    for earlier, later in pairwise(stages):
        name, later.as_caffe = later.run.snapshot, not later.run.exact
        if numbered := re.search(r"_iter_(\d{1,18})\.solverstate(\.h5)?$", name or ""):
            earlier.last, earlier.with_snapshot = int(numbered[1]) - 1, True
        elif name:
            earlier.last, later.state = later.run.first - 1, moves.find(name)
        else:
            raise DataError(
                f"{later.run.path} goes on at iteration {later.run.first} from a snapshot that it "
                "does not name. Replay the part before it with --iterations, and the rest with "
                "--snapshot."
            )


def _train(
    stage: _Stage,
    listeners: list[Listener[Solver]],
    gpu: int | str | None,
    dialect: str | None,
    given: bool,
) -> None:
    """`given`: the caller has named the file to start from."""
    try:
        start = Start(
            stage.solver, weights=stage.weights, snapshot=stage.state, as_caffe=stage.as_caffe
        )
        train_definition(
            stage.solver,
            [*listeners, _StopAfter(stage.last, stage.with_snapshot)],
            start=start,
            gpu=gpu,
            options=RunOptions(dialect=logged_recipe.dialect_of(stage.run, dialect)),
        )
    except _Stopped:
        glog.note(f"{REPLAY_END} {stage.last}.")
    except (DataError, WeightsError) as error:
        is_start = isinstance(error, WeightsError)
        if not lost_files.missing_file(error) or (is_start and given):
            raise
        flag = "--data" if not is_start else "--snapshot" if stage.state else "--weights"
        raise type(error)(f"{error}\nIf it has moved, see {flag}.") from error


@contextmanager
def _copied_to(path: Path) -> Iterator[None]:
    """The log that the user keeps may be a pipe, or hold earlier runs. So it is never read back."""
    thread = threading.get_ident()
    with output_files.failing_as(path):
        handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(glog.GlogFormatter())
    handler.addFilter(lambda record: record.thread == thread)
    glog.logger.addHandler(handler)
    try:
        yield
    finally:
        glog.logger.removeHandler(handler)
        with output_files.failing_as(path):
            handler.close()


def _is_changed_by_replay(setting: Setting) -> bool:
    is_output = setting.field.startswith(("snapshot", "hdf5_output_param"))
    return bool(setting.harmless) and (is_output or setting.field in logged_recipe.NET_FIELDS)


class _AllMovesUsed(Listener[Solver]):
    """It waits for the nets, since a move may fit only the paths inside a list."""

    def __init__(self, moves: Moves) -> None:
        self._moves = moves

    def nets_built(self, solver: Solver) -> None:
        if complaint := self._moves.complaint("log"):
            raise DataError(complaint)


class _Stopped(Exception):
    pass


class _StopAfter(Listener[Solver]):
    """A lower `max_iter` would change the "poly" rate, and end with a pass of another kind."""

    def __init__(self, last: int, with_snapshot: bool) -> None:
        self._last, self._with_snapshot = last, with_snapshot

    def iteration_started(self, solver: Solver) -> None:
        if solver.iteration > self._last:
            if self._with_snapshot:
                solver.snapshot()
            raise _Stopped


def _refuse_python(solver: LocatedSolver) -> None:
    for layer in logged_recipe.layers_of(solver):
        if traits_of(layer.message).runs_user_code:
            raise DefinitionError(
                f"{describe_layer(layer)}: it would import and run the module "
                f'"{layer.message.python_param.module}". If you trust the log, add --python_layers.'
            )


def _start(
    old: Run, moves: Moves, weights: list[str], snapshot: File | None
) -> tuple[list[str], File | None]:
    """The weights or the solver state that the replay starts from."""
    if old.snapshot is None or snapshot:
        return weights or [moves.find(path) for path in old.weights if not snapshot], snapshot
    if weights or not old.snapshot:
        raise DataError(
            f"{old.path} resumes a run at iteration {old.first}. "
            "Give the solver state of that iteration with --snapshot."
        )
    return [], moves.find(old.snapshot)


def _fit_to_this_machine(stage: _Stage, seed: int | None) -> None:
    options, old = stage.solver.message, stage.run
    if old.is_script and not old.finished and options.lr_policy != "poly":
        # A script's `step` goes on past it.
        options.max_iter = max(options.max_iter, min(stage.last + 1, 2**31 - 1))
    options.ClearField("weights")  # The log names them again as it loads them.
    options.ClearField("device_id")
    if seed is not None:
        options.random_seed = seed
    if old.batches_at_once > 1:
        options.iter_size *= old.batches_at_once
        glog.warn(
            f"The run had {old.batches_at_once} GPUs or workers. "
            f"iter_size: {options.iter_size} keeps its batch."
        )


def _confine_output(stages: list[_Stage], folder: File | None, scratch: Path) -> None:
    """Nothing is written to a path that the log names."""
    if folder is not None:
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
            taken = next(Path(folder).glob(f"{_PREFIX}_*"), None)
        except (OSError, ValueError) as error:
            raise OutputError(f"cannot use the folder {folder}: {files.reason(error)}.") from error
        if taken:
            raise OutputError(f"{taken} exists, and might be replaced. Choose another folder.")
        stages[-1].with_snapshot = True
    prefix, outputs = str(Path(scratch if folder is None else folder, _PREFIX)), 0
    for stage in stages:
        options = stage.solver.message
        options.snapshot_prefix, options.snapshot_after_train = prefix, stage.with_snapshot
        if folder is None:
            options.snapshot = 0
        for layer in logged_recipe.layers_of(stage.solver):
            if layer.message.HasField("hdf5_output_param"):
                layer.message.hdf5_output_param.file_name = f"{prefix}_output_{outputs}.h5"
            outputs += 1
    for earlier, later in pairwise(stages):
        options = earlier.solver.message
        ending = ".h5" * (options.snapshot_format == options.HDF5)
        later.state = later.state or f"{prefix}_iter_{earlier.last + 1}.solverstate{ending}"
