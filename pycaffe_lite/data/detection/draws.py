"""Uniform numbers as SSD's loader draws them, one at a time and each with its own range."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.rng import RandomStream

Places: TypeAlias = NDArray[np.intp]


def uniform(random: RandomStream, low: float = 0, high: float = 1) -> np.float32:
    value: np.float32 = random.uniform(1, low, high)[0]
    return value


def weighted(random: RandomStream, chances: Sequence[float]) -> int:
    """The number of one of the chances."""
    sums = np.array(chances, np.float32).cumsum()
    return int(sums.searchsorted(uniform(random, 0, sums[-1])))


class Coming:
    """A stream's next draws, not yet taken. It tells what would be drawn from any place on.

    An attempt that rounds to above its range is repeated, which is every other one if the range is
    a single value. So the place of a draw depends on the values of those before it.
    """

    def __init__(self, random: RandomStream, count: int) -> None:
        units = random.peek(count).astype(np.float32) * np.float32(2**-32)
        self._units = np.append(units, np.float32(0))  # which no range rejects

    def uniform(self, places: Places, low: float, high: float | Floats) -> tuple[Floats, Places]:
        """The values, and the places after them. Those beyond `count` mean nothing."""
        start, end = np.float32(low), np.nextafter(np.float32(high), np.float32(np.inf))
        while True:
            values = self._units.take(places, mode="clip") * (end - start) + start
            if not (again := values >= end).any():
                return values, places + 1
            places = places + again
