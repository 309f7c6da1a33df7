"""Let PyTorch's threads spin between operations only while they have the cores to themselves.

A thread of GNU OpenMP spins for milliseconds before it sleeps. That saves waking it, but beside a
busy process it keeps the very thread that it waits for from the core. The library reads that
setting only once. However, it all but stops spinning while it has more threads than there are
cores. So a second team of threads, which sleeps, is a switch. No result depends on it.
"""

from __future__ import annotations

import ctypes
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import torch

_INTERVAL = 0.1  # seconds of work for each thread
# The time that threads wait for a core, over that. Alone it is up to 0.25, and else above 1.
_CROWDED, _FREE_AGAIN = 0.5, 0.3
_LONGEST = 60  # seconds that a team lasts, so that the host program does not keep it for good


def _seconds_waited() -> float:
    """By all threads so far, while they were ready to run."""
    total = 0
    for path in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError):  # The thread has ended.
            total += int(path.read_text().split()[1])
    return total / 1e9


class Governor:
    def __init__(self) -> None:
        self._team_ends = threading.Event()  # It is set while there is no second team.
        self._team_ends.set()
        self._lock, self._worked, self._waited = threading.Lock(), 0.0, 0.0

    def look(self) -> None:
        if (threads := torch.get_num_threads()) == 1:
            return
        with self._lock:
            if (seconds := (time.process_time() - self._worked) / threads) < _INTERVAL:
                return
            before, self._worked, self._waited = (
                self._waited,
                time.process_time(),
                _seconds_waited(),
            )
            share = (self._waited - before) / seconds
            if 0 <= share < _FREE_AGAIN:
                self._team_ends.set()
            elif share > _CROWDED and self._team_ends.is_set():
                self._team_ends = ends = threading.Event()
                threading.Thread(target=_hold_team, args=(threads, ends), daemon=True).start()


def _hold_team(threads: int, ends: threading.Event) -> None:
    """A team lasts as long as the thread that has started it."""
    if start := getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None):
        spare = max(len(os.sched_getaffinity(0)) - threads, 0)
        start(ctypes.CDLL(None).sched_yield, None, spare + 2, 0)
    ends.wait(_LONGEST)
    ends.set()


def _start() -> None:
    """The user's own choice of how to wait holds."""
    global _governor
    is_chosen = {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT"} & os.environ.keys()
    _governor = None if is_chosen else Governor()


def adapt() -> None:
    """Call it before each pass. It costs next to nothing."""
    if _governor:
        _governor.look()


_governor: Governor | None = None
if sys.platform == "linux":
    _start()
    os.register_at_fork(after_in_child=_start)
