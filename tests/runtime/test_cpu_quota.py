"""The number of threads under a container's CPU quota."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from pycaffe_lite.runtime import cpu_quota

V1 = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.skipif(sys.platform != "linux", reason="cgroups")
@pytest.mark.parametrize(
    ("files", "chosen", "threads"),
    [
        ({}, {}, None),
        ({"cpu.max": "max 100000\n"}, {}, None),
        ({"cpu.max": "50000 100000\n"}, {}, "1"),
        ({"cpu.max": "250000 100000\n"}, {}, "3"),
        ({"cpu.max": "1200000 100000\n"}, {}, None),
        ({"cpu.max": "200000 100000\n"}, {"OMP_NUM_THREADS": "5"}, "5"),
        ({"cpu.max": "200000 100000\n"}, {"MKL_NUM_THREADS": "5"}, None),
        (V1 | {"cpu/cpu.cfs_quota_us": "-1\n"}, {}, None),
        (V1 | {"cpu/cpu.cfs_quota_us": "200000\n"}, {}, "2"),
    ],
)
def test_on_eight_cores_with_two_threads_each(files, chosen, threads, monkeypatch):
    Path("cpu").mkdir()
    for name, text in files.items():
        Path(name).write_text(text)
    monkeypatch.setattr(os, "environ", dict(chosen))
    monkeypatch.setattr(cpu_quota, "sys", SimpleNamespace(modules={}))
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 8)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda self: range(16))
    cpu_quota.limit_threads(Path())
    assert os.environ.get("OMP_NUM_THREADS") == threads
