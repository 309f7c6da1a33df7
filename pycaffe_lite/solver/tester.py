"""The tests of a solver. They can stop between two batches, and go on after a resume."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pycaffe_lite.formats.caffe_pb2 import SolverParameter
from pycaffe_lite.formats.run_state import State
from pycaffe_lite.net.net import Net
from pycaffe_lite.net.scores import MeanScores, Score
from pycaffe_lite.net.weights import Borrowing
from pycaffe_lite.solver.events import Events, Listener


class Tester:
    """Runs each test net for its `test_iter` batches, with the weights of the training net."""

    def __init__(self, nets: Sequence[Net], train_net: Net, options: SolverParameter) -> None:
        self._nets, self._options = nets, options
        self.borrowings = [Borrowing(net, train_net) for net in nets]
        self.scores: list[list[Score]] = [[] for _ in nets]  # of the latest tests
        self.forget()

    def forget(self) -> None:
        """The weights have moved on, so no test is done or begun."""
        self._finished = 0
        self._means: MeanScores | None = None
        self._resumed = False

    def run(self, events: Events, interrupted: Callable[[], bool]) -> None:
        """`interrupted` is asked before each batch."""
        if not self._resumed:
            self.forget()
        self._resumed = False
        for index in range(self._finished, len(self._nets)):
            events.emit(Listener.test_started, index)
            self.borrowings[index].share()
            means = self._means = self._means or MeanScores(self._nets[index], self._options)
            while means.passes < self._options.test_iter[index]:
                if interrupted():
                    events.emit(Listener.test_interrupted)
                    return
                means.run_pass()
            self.scores[index], self._finished, self._means = means.scores, index + 1, None
            events.emit(Listener.test_finished, index, means.loss, self.scores[index])

    def save(self) -> State:
        return {"finished": self._finished, "begun": self._means and self._means.save()}

    def load(self, state: State) -> None:
        self._finished, self._means, self._resumed = max(int(state["finished"]), 0), None, True
        if state["begun"] and self._finished < len(self._nets):
            self._means = MeanScores(self._nets[self._finished], self._options)
            self._means.load(state["begun"])
