"""A group on torch.distributed. Gradients are averaged while the backward pass goes on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from pycaffe_lite.core.blob import Blob
from pycaffe_lite.errors import WorkerError, memory_shortage
from pycaffe_lite.net.net import Net
from pycaffe_lite.solver.same_batches import SameBatches
from pycaffe_lite.solver.worker_group import WorkerGroup

_BUCKET_VALUES = 2**20  # Smaller parameters travel together.

SECONDS_BETWEEN_CHECKS = 0.25


class Watch:
    """Notices that other workers have died or stopped. This base class notices nothing."""

    def check(self) -> None:
        """Called repeatedly during a wait for the others. Raises WorkerError if one is lost."""

    def explain_loss(self) -> str:
        """Why a worker has gone, or nothing if that is not known."""
        return ""

    def wake(self) -> None:
        """Continue the workers that are suspended."""

    def close(self) -> None:
        """End the workers that this process has started."""


class DistributedGroup(WorkerGroup):
    """For a default process group on gloo. With a group on `nccl`, that carries the weights."""

    def __init__(self, watch: Watch, nccl: Any = None) -> None:
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self._watch, self._nccl = watch, nccl
        self._buckets: dict[int, _Bucket] | None = None
        self._batches: SameBatches | None = None

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, WorkerError) as error:
            if (shortage := memory_shortage(error)) is not None:
                raise shortage from error
            if isinstance(error, WorkerError):
                cause = str(error)
            else:
                cause = self._watch.explain_loss() or f"another worker has gone: {error}"
            raise WorkerError(f"worker {self.rank} of {self.size} stops, since {cause}") from error

    def _wait(self, work: Any) -> None:
        """For gloo, in short stretches: Python handles signals only between two calls."""
        while not work.is_completed():
            with suppress(RuntimeError):  # The time is up, or the last call will raise it again.
                work.wait(timedelta(seconds=SECONDS_BETWEEN_CHECKS))
            if not work.is_completed():
                self._watch.check()
        work.wait()

    def _finish(self, sent: Sequence[Any]) -> None:
        """Wait for weights or gradients. NCCL waits on the GPU, where nothing can interrupt it."""
        if self._nccl is not None:  # So first see that all workers have sent theirs.
            self._wait(dist.all_reduce(torch.zeros(1), async_op=True))
        for work in sent:
            if self._nccl is None:
                self._wait(work)
            else:
                work.wait()

    def wake(self) -> None:
        self._watch.wake()

    def any_set(self, flags: Sequence[bool]) -> Sequence[bool]:
        counts = torch.tensor(flags, dtype=torch.int32)
        with self._talking():
            self._wait(dist.all_reduce(counts, async_op=True))
        return counts.bool().tolist()

    def gather(self, content: bytes) -> list[bytes]:
        sizes = torch.zeros(self.size, dtype=torch.int64)
        sizes[self.rank] = len(content)
        found = []
        with self._talking():
            self._wait(dist.all_reduce(sizes, async_op=True))
            for rank, size in enumerate(sizes.tolist()):
                own = rank == self.rank
                values = (
                    np.frombuffer(content, np.uint8).copy() if own else np.empty(size, np.uint8)
                )
                if size:
                    self._wait(dist.broadcast(torch.from_numpy(values), rank, async_op=True))
                found.append(values.tobytes())
        return found

    def copy_from_root(self, tensors: Sequence[Tensor]) -> None:
        with self._talking():
            for tensor in tensors:
                dense = tensor.contiguous()
                self._finish([dist.broadcast(dense, 0, self._nccl, async_op=True)])
                tensor.copy_(dense)

    @contextmanager
    def averaging(self, net: Net) -> Iterator[None]:
        if self._buckets is None or self._batches is None:
            self._buckets, self._batches = _plan(net), SameBatches(net)
        buckets, sent = self._buckets, list[Any]()

        def send(index: int) -> None:
            if bucket := buckets.get(index):
                bucket.fill(1 / self.size)
                with self._talking():
                    sent.append(dist.all_reduce(bucket.values, group=self._nccl, async_op=True))

        net.after_backward.append(send)
        try:
            yield
        finally:
            net.after_backward.remove(send)
        with self._talking():
            self._finish(sent)
        self._batches.count_step(self)


class _Bucket:
    """One run of memory for the diffs of some parameters, each in the layout of its data."""

    def __init__(self, blobs: list[Blob]) -> None:
        self.values = blobs[0].data.new_empty(sum(blob.count for blob in blobs))
        parts = self.values.split([blob.count for blob in blobs])
        self._views = {
            blob: part.as_strided(blob.shape, torch.empty_like(blob.data, device="meta").stride())
            for blob, part in zip(blobs, parts, strict=True)
        }

    def fill(self, factor: float) -> None:
        for blob, view in self._views.items():
            blob.diff_buffer.hold(torch.mul(blob.diff, factor, out=view))


def _plan(net: Net) -> dict[int, _Bucket]:
    """The buckets, by the index of the layer after whose backward pass each is complete."""
    owners = {param.blob for param in net.params.learnable}
    learned = {
        blob.diff_buffer
        for node in net.nodes
        if node.needs_backward
        for blob in node.layer.params
        if blob not in node.layer.statistics
    }
    plan: dict[int, _Bucket] = {}
    waiting: list[Blob] = []
    for index in reversed(range(len(net.nodes))):
        # A shared parameter is owned by its first user, which the backward pass comes to last.
        waiting += (b for b in net.layers[index].params if b in owners and b.diff_buffer in learned)
        if waiting and (index == 0 or sum(blob.count for blob in waiting) >= _BUCKET_VALUES):
            plan[index], waiting = _Bucket(waiting), []
    return plan
