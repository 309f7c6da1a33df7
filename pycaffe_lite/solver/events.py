"""What a solver tells its listeners. The log is one of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from torch import Tensor

from pycaffe_lite.net.scores import Score

if TYPE_CHECKING:
    from pycaffe_lite.solver.solver import Solver


class Listener:
    """Override the events of interest. Most come on every iteration: see `solver.displaying`."""

    def nets_built(self, solver: Solver) -> None:
        """The solver is whole, and has yet to load any weights or snapshot."""

    def solve_started(self, solver: Solver) -> None:
        pass

    def steps_started(self, solver: Solver) -> None:
        pass

    def test_started(self, solver: Solver, index: int) -> None:
        pass

    def test_finished(
        self, solver: Solver, index: int, loss: float, scores: Sequence[Score]
    ) -> None:
        pass

    def test_interrupted(self, solver: Solver) -> None:
        pass

    def iteration_started(self, solver: Solver) -> None:
        """The diffs are cleared and any test is done. The passes come next."""

    def forward_finished(self, solver: Solver, loss: Tensor) -> None:
        """After each of an iteration's `iter_size` forward passes."""

    def gradients_ready(self, solver: Solver) -> None:
        """The passes of an iteration are done, and the parameters' diffs hold their gradients."""

    def rate_chosen(self, solver: Solver, rate: float, stepped: bool) -> None:
        """`stepped`: the schedule has just gone on to its next step."""

    def gradients_clipped(self, solver: Solver, norm: float, factor: float) -> None:
        pass

    def weights_clipped(self, solver: Solver, norm: float, factor: float) -> None:
        pass

    def iteration_skipped(self, solver: Solver, loss: float) -> None:
        """Its loss was NaN, and the dialect leaves such iterations out."""

    def update_ready(self, solver: Solver) -> None:
        """The parameters' diffs hold the update, which is yet to be subtracted. If displayed."""

    def saving_model(self, solver: Solver, path: str) -> None:
        pass

    def saving_state(self, solver: Solver, path: str) -> None:
        pass

    def closing_loss_ready(self, solver: Solver) -> None:
        """The forward pass after the last update is done."""

    def solve_finished(self, solver: Solver) -> None:
        pass
