"""Find, check and load a snapshot to resume from."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from torch import Tensor

from pycaffe_lite.errors import WeightsError, at
from pycaffe_lite.formats import caffemodel, files, run_state, solverstate
from pycaffe_lite.formats.run_state import State
from pycaffe_lite.formats.solverstate import SolverState
from pycaffe_lite.layer_types.blob import copy_into
from pycaffe_lite.logs import glog
from pycaffe_lite.net.net import Net
from pycaffe_lite.net.weights import WeightLoader


@dataclass
class Snapshot:
    path: str
    state: SolverState
    model: str | None  # where its weights are now
    run: State | None  # None: resume as Caffe does

    @cached_property
    def model_has_changed(self) -> bool:
        if self.run is None or self.model is None:
            return False
        return str(files.checksum(self.model, WeightsError)) != str(self.run.get("model_crc32"))

    def load_into(self, net: Net, history: Sequence[Tensor]) -> None:
        """What Caffe restores: the weights, and the history."""
        self._check_fit(history)
        if self.model is not None:
            with at(self.path):
                loader = WeightLoader([net])
                loader.load(self.model)
                loader.report_the_rest()
        if self.model_has_changed:
            glog.warn(f"{self.model} has changed since it was saved with {self.path}.")
        if not solverstate.is_hdf5_name(self.path):
            glog.caffe("sgd_solver.cpp:370", "SGDSolver: restoring history")
        for stored, tensor in zip(self.state.history, history, strict=True):
            copy_into(tensor, stored.data)

    def _check_fit(self, history: Sequence[Tensor]) -> None:
        advice = "To start a new run from its weights, use --weights."
        if len(self.state.history) != len(history):
            raise WeightsError(
                f"{self.path} holds {len(self.state.history)} history blobs, but this net and "
                f"solver type need {len(history)}. {advice}"
            )
        for index, (stored, tensor) in enumerate(zip(self.state.history, history, strict=True)):
            if not stored.fits(tuple(tensor.shape)):
                raise WeightsError(
                    f"{self.path}: history blob {index} has the shape {stored.data.shape}, but "
                    f"this net needs {tuple(tensor.shape)}. {advice}"
                )


def read(path: str, exact: bool = True) -> Snapshot:
    state = solverstate.read(path)
    if state.iteration < 0:
        raise WeightsError(f"{path} is at the iteration {state.iteration}, which cannot be.")
    with at(path):
        run = run_state.decode(state.run) if exact and state.run is not None else None
    named = state.learned_net
    return Snapshot(path, state, None if named is None else _find_model(path, named), run)


def _find_model(path: str, named: str) -> str:
    """Beside the state first: if a run's folder was copied, the original may have moved on."""
    beside = str(Path(path).with_name(re.split(r"[/\\]", named)[-1] or "_"))
    twin = re.sub(r"\.solverstate(\.h5)?$", r".caffemodel\1", path)
    candidates = [beside, named, named.replace("\\", "/"), *[twin] * (twin != path)]
    found = next(filter(os.path.isfile, candidates), None)
    if found is None:
        raise WeightsError(
            f"{path}: its weights are missing. They were saved as {named!r}, and are neither "
            "there nor beside this file."
        )
    if os.path.isfile(named) and Path(found).samefile(named):  # noqa: PTH113
        return named
    glog.note(f"{path} names its weights as {named}. Using {found}")
    return found


def newest(prefix: str, exact: bool) -> Snapshot | None:
    """The whole snapshot with the highest iteration. Each later one gets a warning."""
    start = glob.escape(f"{prefix}_")
    for leftover in glob.glob(f"{start}iter_*.*.*.partial"):  # noqa: PTH207 (of a killed run)
        with suppress(OSError):
            Path(leftover).unlink()
    form = re.compile(r"iter_([0-9]+)\.solverstate(\.h5)?")
    names = glob.glob(f"{start}iter_*")  # noqa: PTH207
    matches = [(form.fullmatch(name[len(prefix) + 1 :]), name) for name in names]
    found = [(int(match[1]), Path(name).lstat().st_mtime, name) for match, name in matches if match]
    for *_, path in sorted(found, reverse=True):
        try:
            return _read_whole(path, exact)
        except run_state.LaterVersionError:
            raise
        except WeightsError as error:
            glog.warn(f"Passing over a snapshot that is not whole: {error}")
    return None


def _read_whole(path: str, exact: bool) -> Snapshot:
    snapshot = read(path, exact)
    if snapshot.model_has_changed:
        raise WeightsError(f"{snapshot.model} is not the file that was saved with {path}.")
    if snapshot.run is None and snapshot.model is not None:
        caffemodel.read(snapshot.model)
    return snapshot
