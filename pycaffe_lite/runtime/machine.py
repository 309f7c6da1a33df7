"""Choose the devices and the seed of a run, and set the process up for speed."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch

from pycaffe_lite import glog
from pycaffe_lite.core import torch_flags, torch_threads
from pycaffe_lite.errors import DefinitionError, not_one_of
from pycaffe_lite.runtime import heap

_CPU = torch.device("cpu")


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """How the arithmetic is done. `threads` is by default PyTorch's choice: one for each core."""

    engine: str = "onednn"
    threads: int | None = None
    precision: str = "float32"

    def __post_init__(self) -> None:
        if self.engine not in (engines := ("onednn", "native")):
            raise not_one_of("engine", self.engine, engines)
        if self.precision not in (precisions := ("float32", "tf32", "bfloat16")):
            raise not_one_of("precision", self.precision, precisions)
        if self.threads is not None and self.threads < 1:
            raise DefinitionError(f"threads is {self.threads}. It must be at least 1.")

    @property
    def product_type(self) -> torch.dtype:
        """That of the operands in convolutions and inner products."""
        return torch.bfloat16 if self.precision == "bfloat16" else torch.float32


def choose_devices(gpu: str, asked_by: str) -> list[torch.device]:
    """`gpu` is Caffe's flag: nothing, numbers with commas, or "all".

    Without any GPU, the CPU stands in for each that is named, which keeps the size of the batch.
    """
    if not gpu:
        return [_CPU]
    present = torch.cuda.device_count() if torch.cuda.is_available() else 0
    parts = [part.strip() for part in gpu.split(",")]
    if gpu != "all" and not all(part.isdecimal() for part in parts):
        raise DefinitionError(
            f'{asked_by}: "{gpu}" names no GPU. Give numbers from 0 on, or "all".'
        )
    numbers = list(range(present or 1)) if gpu == "all" else list(map(int, parts))
    if not present:
        workers = f", with {len(numbers)} workers" if numbers[1:] else ""
        glog.warn(
            f"{asked_by} asks for a GPU, but PyTorch finds none. Running on the CPU{workers}."
        )
        return [_CPU] * len(numbers)
    if max(numbers) >= present:
        raise DefinitionError(
            f"{asked_by}: there is no GPU {max(numbers)}. PyTorch finds those from 0 to "
            f"{present - 1}."
        )
    return [torch.device("cuda", number) for number in numbers]


def choose_device(gpu: str, asked_by: str) -> torch.device:
    """For work on one device. As in Caffe, that is the first that is named."""
    return choose_devices(gpu.split(",")[0], asked_by)[0]


def choose_seed(seed: int) -> int:
    """A negative seed means none; one is then picked and logged."""
    if seed < 0:
        seed = secrets.randbelow(2**31)
        glog.note(f"No seed was given. Using random_seed: {seed} (--seed repeats this run)")
    return seed


@contextmanager
def tuned_for(device: torch.device, tuning: Tuning | None = None) -> Iterator[None]:
    """Set up PyTorch: full float32 unless `tuning` says otherwise, and deterministic kernels."""
    heap.keep_freed_memory()
    with ExitStack() as stack:
        stack.enter_context(torch_threads.limited_to(tuning.threads if tuning else None))
        stack.enter_context(torch_flags.set_to(_flags_for(device, tuning)))
        # The caller may be inside an inference_mode or autocast block of its own.
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        if torch._C._is_any_autocast_enabled():
            stack.enter_context(torch.autocast(device.type, enabled=False))
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
        yield


def is_tuned_for(device: torch.device) -> bool:
    """Whether `tuned_for` would have nothing to change, as is usual on the CPU."""
    heap.keep_freed_memory()
    torch_threads.count()
    if device.type != "cpu" or torch.is_inference_mode_enabled():
        return False
    return not torch._C._is_any_autocast_enabled() and torch_flags.has_full_cpu_precision()


def _flags_for(device: torch.device, tuning: Tuning | None) -> dict[str, object]:
    flags: dict[str, object] = {"mkldnn.enabled": tuning.engine == "onednn"} if tuning else {}
    # Since PyTorch 2.9. Once a program has set one of these, the older flags refuse to be read.
    has_precisions = hasattr(torch.backends, "fp32_precision")
    if device.type != "cuda":
        parts = ("mkldnn.matmul", "mkldnn.conv") if has_precisions else ()
        return flags | {f"{part}.fp32_precision": "ieee" for part in parts}
    flags |= {"cudnn.enabled": True, "cudnn.benchmark": False, "cudnn.deterministic": True}
    tf32 = tuning is not None and tuning.precision != "float32"
    if has_precisions:
        names = (f"{part}.fp32_precision" for part in ("cuda.matmul", "cudnn.conv", "cudnn.rnn"))
        return flags | dict.fromkeys(names, "tf32" if tf32 else "ieee")
    return flags | {"cuda.matmul.allow_tf32": tf32, "cudnn.allow_tf32": tf32}
