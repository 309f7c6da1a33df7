"""The switch that stops OpenMP's spinning beside a busy process. benchmarks/busy.py times it."""

import sys
import threading
import time
from types import SimpleNamespace

import psutil
import pytest
import torch

from pycaffe_lite.core import spinning

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="GNU OpenMP and /proc")


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_second_team_lasts_while_threads_wait_for_a_core(monkeypatch):
    clock = SimpleNamespace(worked=0, waited=0)
    monkeypatch.setattr(spinning, "time", SimpleNamespace(process_time=lambda: clock.worked))
    monkeypatch.setattr(spinning, "_seconds_waited", lambda: clock.waited)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    governor = spinning.Governor()

    def threads():
        return {thread.id for thread in psutil.Process().threads()}

    def after_a_second(waited):
        clock.worked, clock.waited = clock.worked + 2, clock.waited + waited
        governor.look()
        return set(threading.enumerate()) - pythons

    before, pythons = threads(), set(threading.enumerate())
    assert not after_a_second(0.1)
    assert not after_a_second(0.4)
    (holder,) = after_a_second(1.2)
    eventually(lambda: len(threads() - before) > 1)
    assert after_a_second(0.4) == after_a_second(1.2) == {holder}
    after_a_second(0.1)
    eventually(lambda: threads() <= before)


@pytest.mark.parametrize("chosen", [None, "OMP_WAIT_POLICY", "GOMP_SPINCOUNT"])
def test_the_users_way_of_waiting_holds(chosen, monkeypatch):
    monkeypatch.setattr(spinning, "_governor", None)
    monkeypatch.setattr(spinning.os, "environ", {chosen: "1"})
    spinning._start()
    assert bool(spinning._governor) == (chosen is None)
