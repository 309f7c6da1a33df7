"""Start or join the processes of a team: `--workers`, several GPUs, or torchrun."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch.distributed as dist

from pycaffe_lite.errors import DefinitionError, WorkerError
from pycaffe_lite.solver.distributed import DistributedTeam
from pycaffe_lite.solver.team import Team

READY = b"ready\n"

# The others wait while the root tests. A worker that dies is noticed at once, by its sockets.
_PATIENCE = timedelta(hours=12)
_SECONDS_TO_END = 5


def torchrun_size() -> int:
    """The number of workers, if torchrun or a launcher like it started this process; else 1."""
    size = os.environ.get("WORLD_SIZE", "")
    return int(size) if size.isdecimal() and {"RANK", "MASTER_ADDR"} <= os.environ.keys() else 1


def torchrun_rank(name: str = "RANK") -> int:
    rank = os.environ.get(name, "0")
    if not rank.isdecimal():
        raise DefinitionError(f'the variable {name} is "{rank}", where a number is needed.')
    return int(rank)


@contextmanager
def joined(nccl: bool, folder: str | None = None, rank: int = 0, size: int = 0) -> Iterator[None]:
    """Meet through a file in `folder` and talk on loopback; without one, as torchrun arranged."""
    if not dist.is_available() or (nccl and not dist.is_nccl_available()):
        raise DefinitionError(
            f"several workers need PyTorch with {'NCCL' if nccl else 'gloo'}. This one lacks it."
        )
    meeting: dict[str, Any] = {}
    with ExitStack() as stack:
        if folder is not None:
            store = dist.FileStore(str(Path(folder, "meeting")), size)  # type: ignore[attr-defined]
            meeting = {"store": store, "rank": rank, "world_size": size}
            stack.enter_context(_on_loopback())
        try:
            backend = "cpu:gloo,cuda:nccl" if nccl else "gloo"
            dist.init_process_group(backend, timeout=_PATIENCE, **meeting)
        except (RuntimeError, ValueError) as error:
            raise WorkerError(f"the workers cannot reach each other: {error}") from error
    try:
        yield
    finally:
        dist.destroy_process_group()


@contextmanager
def _on_loopback() -> Iterator[None]:
    """By default gloo would listen on the address of the machine's name, for all to reach."""
    names = [name for _, name in socket.if_nameindex() if name in ("lo", "lo0")]
    chosen = bool(names) and "GLOO_SOCKET_IFNAME" not in os.environ
    if chosen:
        os.environ["GLOO_SOCKET_IFNAME"] = names[0]
    try:
        yield
    finally:
        if chosen:
            del os.environ["GLOO_SOCKET_IFNAME"]


@contextmanager
def under_torchrun(nccl: bool) -> Iterator[Team]:
    with joined(nccl):
        yield DistributedTeam(lambda: "")


@contextmanager
def started(size: int, nccl: bool, arguments: Mapping[str, object]) -> Iterator[Team]:
    """This process is the root. The others run `worker_main`, with these arguments of `train`."""
    with tempfile.TemporaryDirectory(prefix="workers-") as folder, ExitStack() as stack:
        job = {"folder": folder, "size": size, "nccl": nccl, "arguments": arguments}
        others = [_Worker(rank, job) for rank in range(1, size)]
        for worker in others:
            stack.callback(worker.kill)

        def explain_loss() -> str:
            end = time.monotonic() + _SECONDS_TO_END
            while not any(worker.failed for worker in others) and time.monotonic() < end:
                time.sleep(0.05)
            # Those that end only because another did come last.
            stories = [worker.story() for worker in others if worker.failed]
            return min(stories, key=lambda story: "another worker has gone" in story, default="")

        if not all(worker.is_ready() for worker in others):
            raise WorkerError(explain_loss() or "a worker did not start.")
        with joined(nccl, folder, 0, size):
            yield DistributedTeam(explain_loss)
        for worker in others:
            worker.wait()


class _Worker:
    """It ends by itself when its standard input closes, and so never outlives the root."""

    def __init__(self, rank: int, job: Mapping[str, Any]) -> None:
        self._rank, self._errors = rank, Path(job["folder"], f"{rank}.errors")
        with self._errors.open("wb") as errors:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "pycaffe_lite.run.worker_main"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                bufsize=0,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is for the root, which tells the others.
            )
        assert self._process.stdin is not None
        with suppress(OSError):  # If it has already failed, `is_ready` will tell.
            self._process.stdin.write(json.dumps({**job, "rank": rank}).encode() + b"\n")

    def is_ready(self) -> bool:
        assert self._process.stdout is not None
        return READY in iter(self._process.stdout.readline, b"")

    @property
    def failed(self) -> bool:
        return bool(self._process.poll())

    def story(self) -> str:
        status = self._process.returncode
        if status < 0:
            return f"worker {self._rank} was killed by signal {-status}."
        said = self._errors.read_text(errors="replace").strip()[-2000:]
        return f"worker {self._rank} failed: {said or f'its exit status is {status}.'}"

    def wait(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_END)

    def kill(self) -> None:
        with self._process:
            self._process.kill()
