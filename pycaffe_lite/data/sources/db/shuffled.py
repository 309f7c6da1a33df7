"""Read a database in a new order in each round, as Intel Caffe and NVCaffe can."""

from __future__ import annotations

import numpy as np

from pycaffe_lite.data.order import Order, Share
from pycaffe_lite.data.selection import Table
from pycaffe_lite.data.sources.db.store import Entry
from pycaffe_lite.formats.run_state import State
from pycaffe_lite.rng import RandomStream


class Shuffled:
    """Workers need the same seed, since they take turns in one order."""

    rounds = 0  # Neither fork logs the end of a shuffled round.

    def __init__(
        self, table: Table[list[Entry]], seed: int, share: Share, from_the_start: bool
    ) -> None:
        self._table, self._share, self._random = table, share, RandomStream(seed)
        self._order = Order(table.length, "records", self._random)
        self._order.start_round()
        if not from_the_start:
            self._order.load(self._order.save() | {"items": np.arange(table.length)})

    def read(self, count: int) -> list[Entry]:
        return self._table.fetch(self._order.take_share(count, self._share))

    def save(self) -> State:
        return {"order": self._order.save(), "shuffler": self._random.save()}

    def load(self, state: State) -> None:
        self._order.load(state["order"])
        self._random.load(state["shuffler"])
