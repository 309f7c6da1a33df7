"""Let Ctrl-C and a hang-up stop a solver or make it snapshot, between two iterations."""

from __future__ import annotations

import signal
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from types import FrameType

from pycaffe_lite.solver.solver import Solver


@contextmanager
def steering(solver: Solver, effects: Mapping[str, str]) -> Iterator[None]:
    """`effects` maps a signal's name to "stop", "snapshot" or "none". For the main thread only."""

    def handle(number: int, frame: FrameType | None) -> None:
        effect = effects[signal.Signals(number).name]
        if effect == "stop" and solver.stopping:
            raise KeyboardInterrupt  # Asked twice: do not wait for the iteration.
        solver.stopping |= effect == "stop"
        solver.snapshot_requested |= effect == "snapshot"

    with ExitStack() as handlers:
        for name in effects:
            if number := getattr(signal, name, None):  # Windows has no SIGHUP.
                before = signal.signal(number, handle)
                handlers.callback(
                    signal.signal, number, signal.SIG_DFL if before is None else before
                )
        yield
