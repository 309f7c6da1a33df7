"""Set PyTorch's flags for a run, and give the program its own back afterwards.

They hold for the whole process, and runs in several threads may end in any order.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from operator import attrgetter

import torch

_lock = threading.RLock()
_wishes: dict[object, Mapping[str, object]] = {}  # of each open block, the latest last
_programs: dict[str, object] = {}  # the program's own value of each flag that we have changed


@contextmanager
def set_to(flags: Mapping[str, object]) -> Iterator[None]:
    """Each key is a path below `torch.backends`, such as "mkldnn.enabled"."""
    block = object()
    try:
        with _lock:
            _wishes[block] = flags
            _apply()
        yield
    finally:
        with _lock:
            _wishes.pop(block, None)
            _apply()


def has_full_cpu_precision() -> bool:
    """By the program's own setting, and not only for as long as another thread's block lasts."""
    read = getattr(torch._C, "_get_fp32_precision_getter", None)  # since PyTorch 2.9
    full = ("none", "ieee")
    is_full = not read or (read("mkldnn", "conv") in full and read("mkldnn", "matmul") in full)
    return is_full and not _programs


def _apply() -> None:
    wanted = {flag: value for wish in _wishes.values() for flag, value in wish.items()}
    for flag in _programs.keys() - wanted.keys():
        own = _programs.pop(flag)
        if flag.endswith("fp32_precision"):  # Its value may have come from a wider flag.
            _write(flag, "none")
        if _read(flag) != own:
            _write(flag, own)
    for flag, value in wanted.items():
        if (found := _read(flag)) != value:
            _programs.setdefault(flag, found)
            _write(flag, value)


def _read(flag: str) -> object:
    return attrgetter(flag)(torch.backends)


def _write(flag: str, value: object) -> None:
    owner, _, name = flag.rpartition(".")
    setattr(_read(owner), name, value)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
