"""What a training run starts from: the fillers, weight files or a snapshot."""

from __future__ import annotations

import os

from pycaffe_lite import glog
from pycaffe_lite.errors import DefinitionError, WeightsError
from pycaffe_lite.formats import files, paths, run_state
from pycaffe_lite.formats.place import LocatedSolver
from pycaffe_lite.runtime import machine
from pycaffe_lite.runtime.arguments import File, Files, file_list
from pycaffe_lite.solver.snapshots import reader, snapshot_names
from pycaffe_lite.solver.solver import Solver


class Start:
    """Made before the nets are built, which is slow, so that a bad file shows at once."""

    def __init__(
        self,
        definition: LocatedSolver,
        *,
        weights: Files = (),
        snapshot: File | None = None,
        resume: bool = False,
        as_caffe: bool = False,
        prefix: str | None = None,
    ) -> None:
        if snapshot and weights:
            raise DefinitionError(
                "give a snapshot to resume a run or weights to start a new one, but not both."
            )
        if snapshot and resume:
            raise DefinitionError("--resume finds a snapshot itself. Give it or --snapshot.")
        self._options = definition.message
        self.snapshot = reader.read(os.fspath(snapshot), not as_caffe) if snapshot else None
        if resume:
            with glog.diverted():  # The solver will remark on the prefix.
                spelled = snapshot_names.spelled_prefix(definition, prefix)
                prefix = snapshot_names.prefix_of(definition, prefix)
            self.snapshot = reader.newest({prefix, spelled or prefix}, not as_caffe)
            if self.snapshot is None:
                glog.note(f"There is no snapshot with the prefix {prefix}. Starting afresh.")
        self.weights = [] if self.snapshot else file_list(weights) or named_weights(definition)
        for path in self.weights:
            files.read_bytes(path, WeightsError, limit=1)

    def seed(self) -> int:
        """A run that is resumed exactly keeps its own."""
        given: int = self._options.random_seed
        if self.snapshot is None or self.snapshot.run is None:
            return machine.choose_seed(given)
        with run_state.checked(self.snapshot.path):
            kept = int(self.snapshot.run["seed"])
        if given >= 0 and given != kept:
            glog.warn(
                f"The seed {given} is unused: the random streams go on from {self.snapshot.path}, "
                f"whose run had the seed {kept}. To start them anew, add --resume_as_caffe."
            )
        return kept

    def apply(self, solver: Solver) -> None:
        if self.snapshot is not None:
            glog.caffe("caffe.cpp:242", f"Resuming from {self.snapshot.path}")
            solver.resume_from(self.snapshot)
        elif self.weights:
            solver.load_weights(self.weights)


def named_weights(solver: LocatedSolver) -> list[str]:
    """The files in a solver's `weights` fields."""
    return [
        paths.find(name, solver.place.of("weights", index))
        for index, entry in enumerate(solver.message.weights)
        for name in file_list(entry)
    ]
