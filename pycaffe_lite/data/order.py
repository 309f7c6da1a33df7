"""The order in which a source goes through its items, and which of them a worker takes."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pycaffe_lite.errors import DataError
from pycaffe_lite.formats.run_state import State


class Share(NamedTuple):
    """Of several workers, each takes every `size`th record, from number `rank` on."""

    rank: int = 0
    size: int = 1


EVERYTHING = Share()


class Shuffler(Protocol):
    def shuffle(self, items: list[int]) -> None: ...


class Order:
    """A position in one round through `length` items. `what` names them in messages."""

    def __init__(self, length: int, what: str, shuffler: Shuffler | None) -> None:
        self.length, self.position = length, 0
        self._what, self._shuffler = what, shuffler
        self._items: NDArray[np.int32] | None = None  # None: as they come. Never changed in place.

    def start_round(self) -> None:
        """With a shuffler, the order of the last round is shuffled further."""
        self.position = 0
        if self._shuffler is not None:
            items = self.peek(self.length)
            self._shuffler.shuffle(items)
            self._items = np.array(items, np.int32)

    @property
    def finished(self) -> bool:
        return self.position >= self.length

    def peek(self, most: int) -> list[int]:
        part = slice(self.position, min(self.position + most, self.length))
        return list(range(self.length)[part]) if self._items is None else self._items[part].tolist()

    def take(self, most: int) -> list[int]:
        """The next items, up to the end of the round."""
        items = self.peek(most)
        self.position += len(items)
        return items

    def take_share(self, count: int, share: Share) -> list[int]:
        """A worker's next items, through as many rounds as that takes."""
        chosen: list[int] = []
        while len(chosen) < count * share.size:
            chosen += self.take(count * share.size - len(chosen))
            if self.finished:
                self.start_round()
        return chosen[share.rank :: share.size]

    def save(self) -> State:
        return {"length": self.length, "position": self.position, "items": self._items}

    def load(self, state: State) -> None:
        items, position = state["items"], int(state["position"])
        if state["length"] != self.length:
            raise DataError(f"there were {state['length']} {self._what}, and now {self.length}.")
        if (items is None) != (self._shuffler is None):
            raise DataError("`shuffle` has changed.")
        if not 0 <= position < self.length or not (
            items is None or np.array_equal(np.sort(items), np.arange(self.length))
        ):
            raise ValueError(f"no position among the {self._what}")
        self._items, self.position = None if items is None else items.astype(np.int32), position
