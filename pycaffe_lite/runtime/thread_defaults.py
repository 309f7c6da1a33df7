"""OpenMP's settings for a machine that is shared. It reads them once, when PyTorch is imported."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# By default a thread that waits for the others spins for milliseconds. Beside a busy process, that
# keeps the thread that it waits for from the core. This many turns cover only the usual short wait.
_SPINS = 3000


def install() -> None:
    """The user's own settings hold, and so do those of a program that has PyTorch already."""
    if "torch" in sys.modules or sys.platform != "linux":
        return
    if not {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT"} & os.environ.keys():
        os.environ["GOMP_SPINCOUNT"] = str(_SPINS)
    # Threads beyond a container's quota only use it up sooner, and then all of them stand still.
    cores = min(quotas(Path("/sys/fs/cgroup")), default=math.inf)
    if cores < len(os.sched_getaffinity(0)) / 2 + 1 and "MKL_NUM_THREADS" not in os.environ:
        os.environ.setdefault("OMP_NUM_THREADS", str(max(round(cores), 1)))


def quotas(root: Path) -> Iterator[float]:
    """In cores, by either version of cgroups. A container sees its own at the root."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # The file is absent, or says "max".
            quota, period = map(int, " ".join((root / x).read_text() for x in names).split())
            yield from [quota / period] * (quota > 0)
