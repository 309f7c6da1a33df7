"""PyTorch starts a thread for each core of the host, whatever a container's share of them is."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def limit_threads(root: Path = Path("/sys/fs/cgroup")) -> None:
    """Threads beyond the quota only use it up sooner, and then all of them stand still.

    PyTorch reads the variable when it is imported. The user's own choice holds.
    """
    if "torch" in sys.modules or {"OMP_NUM_THREADS", "MKL_NUM_THREADS"} & os.environ.keys():
        return
    for quota in _quotas(root):
        import psutil

        cores = min(psutil.cpu_count(logical=False) or 1, len(psutil.Process().cpu_affinity()))
        if math.ceil(quota) < cores:
            os.environ["OMP_NUM_THREADS"] = str(math.ceil(quota))


def _quotas(root: Path) -> Iterator[float]:
    """In cores, by either version of cgroups. A container sees its own at the root."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # The file is absent, or says "max".
            quota, period = map(int, " ".join((root / x).read_text() for x in names).split())
            yield from [quota / period] * (quota > 0)
