"""Choose the device and the seed of a run, and set the process up for speed."""

from __future__ import annotations

import ctypes
import platform
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.logs import glog
from pycaffe_lite.rng import RandomStream

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def choose_device(gpu: str, asked_by: str) -> torch.device:
    """`gpu` is Caffe's flag: nothing, numbers with commas, or "all"."""
    if not gpu:
        return torch.device("cpu")
    present = torch.cuda.device_count() if torch.cuda.is_available() else 0
    parts = [part.strip() for part in gpu.split(",")]
    if gpu != "all" and not all(part.isdecimal() for part in parts):
        raise DefinitionError(
            f'{asked_by}: "{gpu}" names no GPU. Give a number from 0 on, or "all".'
        )
    numbers = list(range(present)) if gpu == "all" else list(map(int, parts))
    if len(numbers) > 1:
        raise DefinitionError(
            f"{asked_by}: running on {len(numbers)} GPUs is not supported. Name one, and multiply "
            f"iter_size by {len(numbers)} to keep the size of the batch."
        )
    if not present:
        glog.warn(f"{asked_by} asks for a GPU, but PyTorch finds none. Running on the CPU.")
        return torch.device("cpu")
    if numbers[0] >= present:
        raise DefinitionError(
            f"{asked_by}: there is no GPU {numbers[0]}. This machine has 0 to {present - 1}: "
            "choose one with --gpu."
        )
    return torch.device("cuda", numbers[0])


def random_stream(seed: int) -> RandomStream:
    """A negative seed means none; one is then picked and logged."""
    if seed < 0:
        seed = secrets.randbelow(2**31)
        glog.note(f"No seed was given. Using random_seed: {seed} (--seed repeats this run)")
    return RandomStream(seed)


@contextmanager
def tuned_for(device: torch.device) -> Iterator[None]:
    """On a GPU: true float32, and kernels that give one result for one seed."""
    _keep_freed_memory()
    if device.type != "cuda":
        yield
        return
    with torch.backends.cudnn.flags(True, benchmark=False, deterministic=True, allow_tf32=False):
        yield


def _keep_freed_memory() -> None:
    """Have glibc reuse large blocks, for the rest of the process.

    By default it returns each to the system, and every pass pays for the page faults again.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, -1)
