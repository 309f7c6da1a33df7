"""The `rand()` of glibc, on any system. HDF5Data shuffles with it, and Caffe never seeds it."""

from __future__ import annotations

from collections import deque
from typing import Any


class GlibcRand:
    """The additive generator r[i] = r[i-31] + r[i-3], as it starts with the seed 1."""

    def __init__(self) -> None:
        start = [pow(16807, i, 2**31 - 1) for i in range(31)]
        self.state = deque(start[3:] + start[:3], maxlen=31)
        for _ in range(310):
            self.draw()

    def save(self) -> dict[str, Any]:
        return {"words": list(self.state)}

    def load(self, state: dict[str, Any]) -> None:
        self.state.extend(int(state["words"][i]) for i in range(31))

    def draw(self) -> int:
        value = (self.state[0] + self.state[-3]) & 0xFFFFFFFF
        self.state.append(value)
        return value >> 1

    def shuffle(self, items: list[int]) -> None:
        """As `std::random_shuffle` does."""
        for i in range(1, len(items)):
            j = self.draw() % (i + 1)
            items[i], items[j] = items[j], items[i]
