"""From a file to its runs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import TypeAlias

import numpy as np

from pycaffe_lite.errors import DataError, OutputError
from pycaffe_lite.log_tools import parser, source
from pycaffe_lite.log_tools.runs import Run

File: TypeAlias = str | os.PathLike[str]


def read_runs(log: File) -> list[Run]:
    """Every run in a log. One that was resumed is joined to its start."""
    return [join(sittings) for sittings in read_sittings(log)]


def read_log(log: File, run: int | None = None) -> Run:
    """The last run of a log, or the one with this number, from 1 on."""
    runs = read_runs(log)
    chosen = runs[position(runs[0].path, len(runs), run)]
    if len(runs) > 1 and run is None:
        chosen.notes.append(f"The file holds {len(runs)} runs. This is the last; see --run.")
    return chosen


def as_run(log: File | Run) -> Run:
    return log if isinstance(log, Run) else read_log(log)


def position(path: str, count: int, run: int | None) -> int:
    if run is not None and not 1 <= run <= count:
        raise DataError(f"{path} has no run {run}: it holds {count}.")
    return (run or count) - 1


def read_sittings(log: File) -> list[list[Run]]:
    """For each run, its first start and each time that it was resumed."""
    path, notes = os.fspath(log), list[str]()
    name = "standard input" if path == source.STANDARD_INPUT else path
    found = parser.parse(source.pieces(path, notes), name)
    trained = [sitting for sitting in found if sitting.series]
    if not trained:
        if not (found[-1].dumps or found[-1].failure):
            raise DataError(
                f"{name} is no log of `caffe train`: it shows no solver and no iteration. "
                "Caffe logs to standard error, so catch that with 2>."
            )
        trained = found[-1:]
        notes.append("The log shows no iteration.")
    elif not found[-1].series and found[-1].failure:
        notes.append(f"A later start failed: {found[-1].failure}")
    trained[-1].notes += notes
    runs = [[trained[0]]]
    for earlier, later in pairwise(trained):
        if later.resumed_at and later.first > runs[-1][0].first:
            _continue_clock(earlier, later)
            runs[-1].append(later)
        else:
            runs.append([later])
    return runs


def require_iterations(run: Run) -> Run:
    if not run.series:
        why = "It ends before the first, or its solver has no `display`."
        why = f"Caffe failed before the first: {run.failure}" if run.failure else why
        raise DataError(f"{run.path} shows no iteration. {why}")
    return run


def _continue_clock(earlier: Run, later: Run) -> None:
    """The pause between the two does not count."""
    times = [np.nan_to_num(seconds.values).max(initial=0) for seconds in earlier.seconds.values()]
    for seconds in later.seconds.values():
        seconds.values[:] = (seconds.values + max(times, default=0)).round(6)


def join(sittings: list[Run]) -> Run:
    run = sittings[0]
    for later in sittings[1:]:
        run = run.joined(later)
    return run


def refuse_to_replace(output: File | None, runs: Sequence[Run]) -> None:
    """A slip on the command line must not cost the only log of a legacy run."""
    for run in runs:
        with suppress(OSError, ValueError):
            if output is not None and Path(output).samefile(run.path):
                raise OutputError(f"{output} is a log that is being read. Give another name.")
