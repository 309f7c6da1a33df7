"""Train the recipe that a log holds, and compare the new log with it."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pycaffe_lite.errors import DataError, DefinitionError, OutputError, WeightsError
from pycaffe_lite.formats import files
from pycaffe_lite.formats.place import Located, describe_layer
from pycaffe_lite.layer_types.plugins import load_plugins
from pycaffe_lite.log_tools import reading, recipe
from pycaffe_lite.log_tools.comparing import logdiff
from pycaffe_lite.log_tools.comparison import Comparison
from pycaffe_lite.log_tools.runs import Run
from pycaffe_lite.logs import glog
from pycaffe_lite.logs.patch_lines import PATCH_LINES
from pycaffe_lite.run.options import File, Files, file_list
from pycaffe_lite.run.training import train_definition
from pycaffe_lite.run.watching import watching
from pycaffe_lite.solver.events import Listener
from pycaffe_lite.solver.solver import Solver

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
    """Do what `pycaffe-lite replay` does. The arguments are its flags."""
    old = reading.require_iterations(reading.as_run(legacy))
    if iterations is not None and iterations < 0:
        raise DefinitionError(f"--iterations must be 0 or more, not {iterations}.")
    last = old.last if iterations is None else min(old.last, old.first + iterations)
    reading.refuse_to_replace(log, [old])
    lines = [line for line in PATCH_LINES if old.group(line.name)]
    moves = recipe.Moves(
        [os.fspath(m) for m in ([data] if isinstance(data, str | os.PathLike) else data)]
    )

    with tempfile.TemporaryDirectory() as scratch:
        new_log = Path(scratch, "log") if log is None else log
        with watching(lines, new_log, last_iteration=last) as listeners:
            load_plugins(plugins)
            solver = recipe.rebuild(old, file_list(net))
            if not python_layers:
                _refuse_python(solver)
            moves.apply(solver)
            starting, state = _start(old, moves, file_list(weights), snapshot)
            moves.check_all_used()
            _fit_to_this_machine(solver, old, old.seed if seed is None else seed)
            _confine_output(solver, snapshot_folder, scratch)
            try:
                train_definition(
                    solver,
                    [*listeners, _StopAfter(last, snapshot_folder is not None)],
                    weights=starting,
                    snapshot=state,
                    gpu=gpu,
                    dialect=dialect,
                )
            except _Stopped:
                glog.note(f"The replay ends after iteration {last}.")
            except (DataError, WeightsError) as error:
                hint = "\nIf files have moved, see --data, --weights and --snapshot."
                raise type(error)(f"{error}{hint * ('cannot open' in str(error))}") from error
        new = reading.read_sittings(new_log)[-1][-1]
    new.path = "the replay" if log is None else new.path
    found = logdiff(old, new, ignore_seed=ignore_seed)
    found.settings = [s for s in found.settings if not _is_our_doing(s.field, s.harmless)]
    return found


def _is_our_doing(field: str, harmless: str | None) -> bool:
    is_output = field.startswith(("snapshot", "hdf5_output_param"))
    return bool(harmless) and (is_output or field in recipe.NET_FIELDS)


class _Stopped(Exception):
    pass


class _StopAfter(Listener):
    """A lower `max_iter` would change the "poly" rate, and end with a pass of another kind."""

    def __init__(self, last: int, with_snapshot: bool) -> None:
        self._last, self._with_snapshot = last, with_snapshot

    def iteration_started(self, solver: Solver) -> None:
        if solver.iteration > self._last:
            if self._with_snapshot:
                solver.snapshot()
            raise _Stopped


def _refuse_python(solver: Located) -> None:
    for layer in recipe.layers_of(solver):
        if layer.message.type == "Python":
            raise DefinitionError(
                f"{describe_layer(layer)}: it would import and run the module "
                f'"{layer.message.python_param.module}". If you trust the log, add --python_layers.'
            )


def _start(
    old: Run, moves: recipe.Moves, weights: list[str], snapshot: File | None
) -> tuple[list[str], File | None]:
    """The weights or the solver state that the replay starts from."""
    if weights and snapshot:
        raise DefinitionError("give --snapshot or --weights, but not both.")
    if old.snapshot is None or snapshot:
        return weights or [moves.find(path) for path in old.weights if not snapshot], snapshot
    if weights or not old.snapshot:
        raise DataError(
            f"{old.path} resumes a run at iteration {old.first}. "
            "Give the solver state of that iteration with --snapshot."
        )
    return [], moves.find(old.snapshot)


def _fit_to_this_machine(solver: Located, old: Run, seed: int | None) -> None:
    options = solver.message
    options.ClearField("weights")  # The log names them again as it loads them.
    options.ClearField("device_id")
    if seed is not None:
        options.random_seed = seed
    if old.batches_at_once > 1:
        options.iter_size *= old.batches_at_once
        glog.warn(f"The run had {old.gpus} GPUs. iter_size: {options.iter_size} keeps its batch.")


def _confine_output(solver: Located, folder: File | None, scratch: str) -> None:
    """Nothing is written to a path that the log names."""
    options = solver.message
    if folder is None:
        options.snapshot, options.snapshot_after_train = 0, False
    else:
        options.snapshot_after_train = True
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
            taken = next(Path(folder).glob(f"{_PREFIX}_*"), None)
        except OSError as error:
            raise OutputError(f"cannot use the folder {folder}: {files.reason(error)}.") from error
        if taken:
            raise OutputError(f"{taken} exists, and might be replaced. Choose another folder.")
    options.snapshot_prefix = prefix = str(Path(scratch if folder is None else folder, _PREFIX))
    for index, layer in enumerate(recipe.layers_of(solver)):
        if layer.message.HasField("hdf5_output_param"):
            layer.message.hdf5_output_param.file_name = f"{prefix}_output_{index}.h5"
