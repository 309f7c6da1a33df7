"""One MT19937, and the distributions that Caffe draws from it."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pycaffe_lite.rng import ziggurat
from pycaffe_lite.rng.ziggurat import Draws, Floats

# Draws worked on at a time. This bounds the memory.
CHUNK = 2**19
_KEY_WORDS = 624

_Value = TypeVar("_Value", bound=np.generic)


class RandomStream:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self._generator = np.random.RandomState(seed & 0xFFFFFFFF)
        self._ahead: Draws = np.empty(0, np.uint32)  # generated, but not yet used

    def save(self) -> dict[str, Any]:
        state: Any = self._generator.get_state(legacy=False)
        return {"key": state["state"]["key"], "used": state["state"]["pos"], "ahead": self._ahead}

    def load(self, state: dict[str, Any]) -> None:
        key, used = np.asarray(state["key"], np.uint32).reshape(_KEY_WORDS), int(state["used"])
        if not 0 <= used <= _KEY_WORDS or not key.any():
            raise ValueError("no state of MT19937")
        self._generator.set_state(("MT19937", key, used, 0, 0.0))
        self._ahead = np.asarray(state["ahead"], np.uint32).reshape(-1)

    def draws(self, count: int) -> Draws:
        """The next 32-bit values."""
        taken = self.peek(count)
        self._skip(count)
        return taken

    def draw(self) -> int:
        return int(self.draws(1)[0])

    def uniform(self, count: int, low: float, high: float) -> Floats:
        """Values in [low, high]; the width of that range must be a finite float32."""
        start = np.float32(low)
        end = np.nextafter(np.float32(high), np.float32(np.inf))

        def some(most: int) -> Floats:
            values = self.draws(most).astype(np.float32)
            values *= np.float32(2**-32)
            values *= end - start
            values += start
            return values if values.max() < end else values[values < end]

        return _gather(np.empty(count, np.float32), some)

    def normal(self, count: int, mean: float, std: float) -> Floats:
        def some(most: int) -> Floats:
            draws = self.peek(most + ziggurat.LOOKAHEAD)
            coming = helper.submit(self._generate, CHUNK) if most == CHUNK else None
            values, used = ziggurat.normal(draws, most)
            self._skip(used)
            if coming:
                self._extend(coming.result())
            values *= np.float32(std)
            values += np.float32(mean)
            return values

        with ThreadPoolExecutor(1) as helper:  # Starts a thread only for a large blob.
            return _gather(np.empty(count, np.float32), some)

    def bernoulli(self, count: int, chance: float, *, single: bool = False) -> NDArray[np.bool_]:
        """True with the given chance, compared in float64 or, if `single`, in float32."""
        if chance == 0:
            return np.zeros(count, np.bool_)

        def some(most: int) -> NDArray[np.bool_]:
            if single:
                return self.draws(most).astype(np.float32) <= np.float32(chance) * np.float32(2**32)
            return self.draws(most) <= np.uint32(chance * (2**32 - 1))

        return _gather(np.empty(count, np.bool_), some)

    def shuffle(self, items: list[Any]) -> None:
        """From the back, swap each item with one at or before it."""
        last = len(items) - 1
        while last > 0:
            for drawn in self.draws(min(last, CHUNK)).tolist():
                other = drawn // (2**32 // (last + 1))
                if other <= last:
                    items[last], items[other] = items[other], items[last]
                    last -= 1

    def peek(self, count: int) -> Draws:
        """The next values, which stay to be drawn."""
        if count > len(self._ahead):
            self._extend(self._generate(count - len(self._ahead)))
        return self._ahead[:count]

    def _generate(self, count: int) -> Draws:
        return self._generator.randint(0, 2**32, count, dtype=np.uint32)

    def _extend(self, fresh: Draws) -> None:
        self._ahead = np.concatenate([self._ahead, fresh]) if len(self._ahead) else fresh

    def _skip(self, count: int) -> None:
        self._ahead = self._ahead[count:]


def _gather(result: NDArray[_Value], some: Callable[[int], NDArray[_Value]]) -> NDArray[_Value]:
    """Fill `result` from `some(n)`, which makes n attempts and returns those that succeed."""
    done = 0
    while done < len(result):
        values = some(min(len(result) - done, CHUNK))
        result[done : done + len(values)] = values
        done += len(values)
    return result
