"""What `replay` does with a snapshot or weights before any training."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath

from pycaffe_lite import glog
from pycaffe_lite.errors import DataError
from pycaffe_lite.formats import moves, weight_files
from pycaffe_lite.formats.place import LocatedSolver
from pycaffe_lite.log_tools import logged_recipe
from pycaffe_lite.log_tools.logdiff import Comparison
from pycaffe_lite.log_tools.runs import Run
from pycaffe_lite.runtime import machine
from pycaffe_lite.solver.listeners.caffe_log import log_test_scores, log_test_start
from pycaffe_lite.solver.snapshots import reader
from pycaffe_lite.workflows.provenance.retest import Misfit, Retest
from pycaffe_lite.workflows.provenance.verdicts import Inquiry, Undecided, iteration_by_name


class WeightsCheck:
    """Its methods take `trains`, if the user has asked for training, and `may_train` unless not."""

    def __init__(
        self,
        run: Run,
        solver_of: Callable[[Run], LocatedSolver],
        gpu: int | str | None,
        dialect: str | None,
        scratch: Path,
    ) -> None:
        self._run, self._solver_of, self._scratch = run, solver_of, scratch
        self._gpu, self._dialect = "" if gpu is None else str(gpu).split(",")[0], dialect
        self._inquiry: Inquiry | None = None
        self.is_final = True  # whether a verdict is the replay's, so that no training follows
        self.notes: list[str] = []  # for a training that follows

    def of_snapshot(self, path: str, trains: bool, may_train: bool) -> Comparison | None:
        with glog.diverted():
            snapshot = reader.read(path, exact=False)
        run, at = self._run, snapshot.state.iteration
        if snapshot.model is None:
            return None
        inquiry, may_train = self._inquire(snapshot.model), may_train and at < run.last
        # Caffe's data starts anew on a resume, so a replay can follow the log only from these.
        is_start = any(stage.snapshot is not None for stage in run.stages if stage.first == at)
        trains = may_train and (trains or is_start or snapshot.record is not None)
        if not inquiry.has_test_at(at):
            lack = f"{run.path} shows no test at iteration {at}, where {path} is"
            if not may_train:
                raise Undecided(f"{lack}, and there is no step to compare either.")
            self.notes.append(f"{lack}. So only the training after it is compared.")
            return None
        try:
            found = self._verdict(inquiry, at)
        except Misfit as error:
            return inquiry.misfit(error)
        except Undecided as error:
            if not trains:
                raise
            self.notes.append(f"As to the snapshot: {error}")
            return None
        self.is_final = not (trains and found.agree)
        return found

    def of_weights(self, files: Sequence[str], trains: bool, may_train: bool) -> Comparison | None:
        """None if they are to be taken for those that the run started from."""
        run = self._run
        may_start = may_train and run.snapshot is None and bool(run.weights or run.is_script)
        if len(files) != 1 or (may_start and trains):
            return None
        weight_files.read(files[0])  # A damaged file is no answer.
        name, at = PureWindowsPath(files[0]).name, iteration_by_name(run, files[0])
        saved = {PureWindowsPath(x).name: i for s in run.stages for x, i in s.snapshots.items()}
        if (
            may_start
            and name not in saved
            and name in (PureWindowsPath(x).name for x in run.weights)
        ):
            return None
        inquiry = self._inquire(files[0])
        if may_start and at not in saved.values():  # The name may be that of an earlier run's.
            at = None
        try:
            found = self._verdict(inquiry, at)
        except Misfit as error:
            return None if may_start and at is None else inquiry.misfit(error)
        except Undecided as error:
            if not may_start or at is not None:
                raise
            self.notes.append(f"The weights are taken for the run's start. Otherwise {error}")
            return None
        if may_start and found.agree and found.agree_until == run.first:
            self.is_final = False
        elif may_start and not found.agree and at is None and not inquiry.has_test_at(run.first):
            self.notes.append("The weights reproduce no test, and are taken for the run's start.")
            return None
        return found

    def log_test(self) -> None:
        """The test that the verdict rests on, in Caffe's lines."""
        if self._inquiry and self._inquiry.shown:
            iteration, outcome = self._inquiry.shown
            for net, scores in enumerate(outcome.scores):
                log_test_start(iteration, net)
                log_test_scores(scores)

    def _inquire(self, weights: str) -> Inquiry:
        def retest_of(stage: Run) -> Retest:
            with glog.diverted():
                solver = self._solver_of(stage)
            for index, layer in enumerate(logged_recipe.layers_of(solver)):
                if layer.message.HasField("hdf5_output_param"):  # The log's paths are not written.
                    layer.message.hdf5_output_param.file_name = str(self._scratch / f"{index}.h5")
            dialect = logged_recipe.dialect_of(stage, self._dialect)
            return Retest(self._run, stage, solver, weights, self._device, dialect)

        self._inquiry = Inquiry(self._run, weights, retest_of)
        return self._inquiry

    def _verdict(self, inquiry: Inquiry, iteration: int | None) -> Comparison:
        self._device = machine.choose_device(self._gpu, "--gpu")
        with machine.tuned_for(self._device):
            found = inquiry.verdict(iteration)
        if not found.agree and (complaint := moves.current().complaint("log")):
            raise DataError(complaint)
        return found
