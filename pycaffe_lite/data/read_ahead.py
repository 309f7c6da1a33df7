"""Prepare batches in a background thread while the net works."""

from __future__ import annotations

import os
import weakref
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import Any, Generic, TypeVar

from pycaffe_lite.formats.run_state import State, Stateful, load_all, save_all
from pycaffe_lite.rng import RandomStream

_DEEPEST = 16  # More would only cost memory.

Batch = TypeVar("Batch")


class ReadAhead(Generic[Batch]):
    """Calls `load` over and over in one thread, `depth` calls ahead of the reader once it starts.

    An exception in `load` is raised to the reader at the batch where it happened. `parts` are all
    that `load` changes. Their state is saved as it was after the last batch that was handed out.
    """

    def __init__(
        self, load: Callable[[], Batch], depth: int, parts: Mapping[str, Stateful]
    ) -> None:
        self._load, self._parts = load, parts
        self._state = save_all(parts)
        self._start_worker()
        self._depth, self._coming = min(depth, _DEEPEST), deque[Future[tuple[Batch, State]]]()
        _running.add(self)

    def _start_worker(self) -> None:
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="read-ahead")
        self._process = os.getpid()

    def _follow_fork(self) -> None:
        """A forked child has the batches in hand, but not the thread."""
        if self._process != os.getpid():
            self._start_worker()
            if not all(future.done() for future in self._coming):
                self._coming.clear()
                load_all(self._parts, self._state)

    def settle(self) -> None:
        """Wait until the thread is idle."""
        if self._process == os.getpid():
            wait([future for future in self._coming.copy() if not future.done()])

    def next(self) -> Batch:
        self._follow_fork()
        while len(self._coming) <= self._depth:
            self._coming.append(self._worker.submit(copy_context().run, self._load_and_save))
        batch, self._state = self._coming.popleft().result()
        return batch

    def _load_and_save(self) -> tuple[Batch, State]:
        """Runs in the reader's context, which says where its log goes."""
        return self._load(), save_all(self._parts)

    def save(self) -> State:
        return self._state

    def load(self, state: State) -> None:
        self._follow_fork()
        self.settle()
        self._coming.clear()
        try:
            load_all(self._parts, state)
        finally:
            self._state = save_all(self._parts)

    def close(self) -> None:
        _running.discard(self)
        if self._process == os.getpid():
            self._worker.shutdown(cancel_futures=True)
        vars(self).pop("_load", None)  # It holds the layer that holds us, and so the batches.


class ReseededAhead(ReadAhead[Batch]):
    """As in the Caffe of mid-2015, `stream` starts anew for each batch.

    Handing out a batch draws the next one's seed from `main`. So it reads only one ahead.
    """

    def __init__(
        self,
        load: Callable[[], Batch],
        parts: Mapping[str, Stateful],
        stream: RandomStream,
        main: RandomStream,
    ) -> None:
        self._main, self._seed, self._seeds = main, stream.seed, deque([stream.seed])

        def reseed_and_load() -> Batch:
            stream.load(RandomStream(self._seeds.popleft()).save())
            return load()

        super().__init__(reseed_and_load, 1, parts)

    def next(self) -> Batch:
        self._seed = self._main.draw()
        self._seeds.append(self._seed)
        return super().next()

    def save(self) -> State:
        return {"seed": self._seed, "parts": super().save()}

    def load(self, state: State) -> None:
        super().load(state["parts"])
        self._seed = int(state["seed"])
        self._seeds = deque([self._seed])


_running = weakref.WeakSet[ReadAhead[Any]]()


def _settle_all() -> None:
    """A fork in the middle of a batch would leave the child with locks that nobody releases."""
    for each in list(_running):
        each.settle()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_settle_all)
