"""A team on torch.distributed. Gradients are averaged while the backward pass goes on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from pycaffe_lite.errors import WorkerError
from pycaffe_lite.layer_types.blob import Blob
from pycaffe_lite.net.net import Net
from pycaffe_lite.solver.team import Team

_BUCKET_VALUES = 2**20  # Smaller parameters travel together.


class DistributedTeam(Team):
    """For a process group that is set up: gloo for tensors on the CPU, NCCL for those on a GPU.

    `explain_loss` says what is known of a worker that has gone.
    """

    def __init__(self, explain_loss: Callable[[], str]) -> None:
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self._explain_loss = explain_loss
        self._buckets: dict[int, _Bucket] | None = None

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            cause = self._explain_loss() or f"another worker has gone: {error}"
            raise WorkerError(f"worker {self.rank} of {self.size} stops, since {cause}") from error

    def either(self, flags: Sequence[bool]) -> Sequence[bool]:
        counts = torch.tensor(flags, dtype=torch.int32)
        with self._talking():
            dist.all_reduce(counts)
        return counts.bool().tolist()

    def gather(self, content: bytes) -> list[bytes]:
        sizes = torch.zeros(self.size, dtype=torch.int64)
        sizes[self.rank] = len(content)
        found = []
        with self._talking():
            dist.all_reduce(sizes)
            for rank, size in enumerate(sizes.tolist()):
                own = rank == self.rank
                values = (
                    np.frombuffer(content, np.uint8).copy() if own else np.empty(size, np.uint8)
                )
                if size:
                    dist.broadcast(torch.from_numpy(values), rank)
                found.append(values.tobytes())
        return found

    def copy_from_root(self, tensors: Sequence[Tensor]) -> None:
        with self._talking():
            for tensor in tensors:
                dense = tensor.contiguous()
                dist.broadcast(dense, 0)
                tensor.copy_(dense)

    @contextmanager
    def averaging(self, net: Net) -> Iterator[None]:
        if self._buckets is None:
            self._buckets = _plan(net)
        buckets, sent = self._buckets, list[Any]()

        def send(index: int) -> None:
            if bucket := buckets.get(index):
                bucket.fill(1 / self.size)
                with self._talking():
                    sent.append(dist.all_reduce(bucket.values, async_op=True))

        net.after_backward.append(send)
        try:
            yield
        finally:
            net.after_backward.remove(send)
        with self._talking():
            for work in sent:
                work.wait()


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
            blob.diff_buffer.put(torch.mul(blob.diff, factor, out=view))


def _plan(net: Net) -> dict[int, _Bucket]:
    """The buckets, by the index of the layer after whose backward pass each is complete."""
    owners = {param.blob for param in net.params.learnable}
    learned = {
        blob.diff_buffer
        for node in net.nodes
        if node.needs_backward
        for blob in node.layer.params
        if node.layer.kind != "BatchNorm"
    }
    plan: dict[int, _Bucket] = {}
    waiting: list[Blob] = []
    for index in reversed(range(len(net.nodes))):
        # A shared parameter is owned by its first user, which the backward pass comes to last.
        waiting += (b for b in net.layers[index].params if b in owners and b.diff_buffer in learned)
        if waiting and (index == 0 or sum(blob.count for blob in waiting) >= _BUCKET_VALUES):
            plan[index], waiting = _Bucket(waiting), []
    return plan
