"""Prepare batches in a background thread while the net works."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

Batch = TypeVar("Batch")


class ReadAhead(Generic[Batch]):
    """Calls `load` over and over in one thread, `depth` calls ahead of the reader once it starts.

    An exception in `load` is raised to the reader at the batch where it happened.
    """

    def __init__(self, load: Callable[[], Batch], depth: int) -> None:
        self._load = load
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="read-ahead")
        self._depth, self._coming = depth, deque[Future[Batch]]()

    def next(self) -> Batch:
        while len(self._coming) <= self._depth:
            self._coming.append(self._worker.submit(self._load))
        return self._coming.popleft().result()

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)
