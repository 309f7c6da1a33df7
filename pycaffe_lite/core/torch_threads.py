"""PyTorch's threads for arithmetic: limit their number, and keep them usable after a fork."""

from __future__ import annotations

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

_SOFT_PAUSE = 1

_lock = threading.Lock()
_pool_is_lost = False


def count() -> int:
    with _lock:  # A thread's first call fixes its number, from the process's default.
        return torch.get_num_threads()


@contextmanager
def limited_to(number: int | None) -> Iterator[None]:
    """For this thread alone. None leaves the number as it is."""
    before = count()
    if number is None or number == before or _pool_is_lost:
        yield
        return
    _set_for_this_thread(number)
    try:
        yield
    finally:
        _set_for_this_thread(before)


def _set_for_this_thread(number: int) -> None:
    """PyTorch also makes it the default for new threads, so a new thread puts that back."""
    with _lock, ThreadPoolExecutor(1) as helper:
        default = helper.submit(torch.get_num_threads).result()
        torch.set_num_threads(number)
        helper.submit(torch.set_num_threads, default).result()


def _prepare_for_forks() -> None:
    """GNU OpenMP's threads are gone in a forked child, which would wait for them for ever.

    So they end before a fork, and each process starts its own when it next needs them. Where the
    library is too old for that, a child works in one thread.
    """
    end_pool = getattr(ctypes.CDLL(torch._C.__file__), "omp_pause_resource_all", None)
    if end_pool is not None:
        os.register_at_fork(before=lambda: end_pool(_SOFT_PAUSE))

    def in_child() -> None:
        global _lock, _pool_is_lost
        _lock, _pool_is_lost = threading.Lock(), end_pool is None
        if _pool_is_lost:
            torch.set_num_threads(1)

    os.register_at_fork(after_in_child=in_child)


if sys.platform != "win32":
    _prepare_for_forks()
