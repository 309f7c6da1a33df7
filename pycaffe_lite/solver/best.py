"""Follow one test output: keep the snapshot where it was best, and stop when it stalls."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Sequence

from pycaffe_lite.errors import DefinitionError, not_one_of
from pycaffe_lite.formats.run_state import State
from pycaffe_lite.logs import glog
from pycaffe_lite.net.scores import Score, values_by_name
from pycaffe_lite.solver.events import Listener
from pycaffe_lite.solver.solver import Solver


class BestWatch(Listener):
    """`output` is NAME, NAME:min or NAME:max. Without one, it follows a loss and keeps nothing."""

    def __init__(self, output: str | None, patience: int | None) -> None:
        if patience is not None and patience < 1:
            raise DefinitionError(f"patience is {patience}. It must be at least 1.")
        self._output, self._patience = output, patience
        self._best, self._iteration, self._stalled = math.nan, 0, 0

    def nets_built(self, solver: Solver) -> None:
        outputs = [(i, o) for i, net in enumerate(solver.test_nets) for o in net.outputs]
        losses = [output.name for _, output in outputs if output.loss_weight]
        if not (outputs if self._output else losses):
            raise DefinitionError(
                "--keep-best and --patience follow an output of a test net, by default a loss, "
                "and this solver has none. See test_iter and test_interval."
            )
        name, _, way = (self._output or losses[0]).rpartition(":")
        if way not in ("min", "max") or not name:
            name, way = self._output or losses[0], ""
        self._name = name
        if self._output:
            solver.snapshots.check_writable()
        nets = [index for index, output in outputs if output.name == name]
        if not nets:
            raise not_one_of("test output", name, dict.fromkeys(o.name for _, o in outputs))
        self._net = nets[0]
        looks_like_cost = name in losses or re.search(r"(?i)loss|err|cost", name)
        self._falls = way == "min" if way else bool(looks_like_cost)
        glog.note(f"The best {name} of test net #{self._net} is taken to be its {self._extreme}.")
        solver.kept_parts[f"{self._extreme} {name}"] = self

    @property
    def _extreme(self) -> str:
        return "lowest" if self._falls else "highest"

    def steps_started(self, solver: Solver) -> None:
        self._stop_if_stalled(solver)

    def test_finished(
        self, solver: Solver, index: int, loss: float, scores: Sequence[Score]
    ) -> None:
        if index != self._net:
            return
        value = statistics.fmean(values_by_name(list(scores)).get(self._name, [math.nan]))
        better = value < self._best if self._falls else value > self._best
        if math.isfinite(value) and (better or math.isnan(self._best)):
            self._best, self._iteration, self._stalled = value, solver.iteration, 0
            solver.requests.best |= self._output is not None
        else:
            self._stalled += 1
        self._stop_if_stalled(solver)

    def _stop_if_stalled(self, solver: Solver) -> None:
        if self._patience is not None and self._stalled >= self._patience:
            glog.note(f"Stopping: {self._name} has not improved in {self._stalled} tests.")
            solver.requests.stop = True

    def solve_finished(self, solver: Solver) -> None:
        if not math.isnan(self._best):
            value = glog.number(self._best)
            glog.note(
                f"The {self._extreme} {self._name} was {value}, at iteration {self._iteration}."
            )

    def save(self) -> State:
        return {"best": self._best, "iteration": self._iteration, "stalled": self._stalled}

    def load(self, state: State) -> None:
        self._best, self._iteration = float(state["best"]), int(state["iteration"])
        self._stalled = int(state["stalled"])
