"""Normal values by the ziggurat method, with the draws and the rounding of Boost 1.72.

An attempt turns one draw into a point in one of the strips that cover the density. About 97% of
the points lie in the strip's core and are accepted at once. The others take further draws, so
where one attempt starts depends on all those before it. To vectorise that, every draw is treated as
a start, and those that turn out to lie inside an earlier attempt are struck out afterwards.

One wrong verdict shifts every later value of the run, and a large net has millions of close calls.
So each step here is rounded to float32 just where Boost rounds it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Draws: TypeAlias = NDArray[np.uint32]
Floats: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]

# Spare draws for the last attempts to run on into. The chance of needing more is below 1e-100.
LOOKAHEAD = 512
_CACHED = 2**15  # draws whose intermediate arrays fit in a core's cache


class _Strips:
    """Strips of equal area. Strip i reaches out to x[i], between the heights y[i] and y[i+1]."""

    def __init__(
        self,
        count: int,
        widths: tuple[float, float],
        density: Callable[[float], float],
        inverse: Callable[[float], float],
    ) -> None:
        x, y = list(widths), [0, density(widths[1])]
        area = x[0] * y[1]
        while len(x) < count:
            y.append(y[-1] + area / x[-1])
            x.append(inverse(y[-1]))
        self.exact_x = np.array([*x, 0])
        exact_y = np.array([*y, 1])
        self.x, self.y = self.exact_x.astype(np.float32), exact_y.astype(np.float32)
        self.dx = (-np.diff(self.exact_x)).astype(np.float32)
        self.dy = np.diff(exact_y).astype(np.float32)

    def point_in_wedge(self, i: Indices, x: Floats, unit: Floats) -> tuple[Floats, Floats]:
        """A height for `x` in strip `i`, and a value that is negative below the diagonal."""
        return self.y[i] + unit * self.dy[i], self.dx[i] * unit - (self.x[i] - x)


_NORMAL = _Strips(
    128,
    (3.7130862467403634, 3.4426198558966523),
    lambda x: math.exp(-x * x / 2),
    lambda y: math.sqrt(-2 * math.log(y)),
)
_EXPONENTIAL = _Strips(
    256, (8.69711747013105, 7.69711747013105), lambda x: math.exp(-x), lambda y: -math.log(y)
)


def _normal_tables() -> tuple[Floats, Floats]:
    """By a draw's low byte: the signed step of x, and the least float32 outside the core."""
    steps = np.repeat(_NORMAL.x[:-1], 2) * np.array([-(2**-24), 2**-24] * 128, np.float32)
    edges = _NORMAL.x[1:]
    edges = np.where(edges < _NORMAL.exact_x[1:], np.nextafter(edges, np.float32(np.inf)), edges)
    return steps, np.repeat(edges, 2)


_STEPS, _EDGES = _normal_tables()


def normal(draws: Draws, starts: int) -> tuple[Floats, int]:
    """The values of all attempts that start in `draws[:starts]`, and how many draws they use."""
    values, keep = _points(draws[:starts])
    slow = np.flatnonzero(~keep)
    if not len(slow):
        return values, starts

    low_byte = (draws[slow] & 255).astype(np.intp)
    strip = low_byte >> 1
    unit, ends = _unit(draws, slow + 1)
    accepted = _under_normal_curve(strip, np.abs(values[slow]), unit)
    if len(tails := np.flatnonzero(strip == 0)):
        far, ends[tails] = _tail(draws, slow[tails] + 1)
        values[slow[tails]] = np.where(low_byte[tails] & 1, far, -far)
        accepted[tails] = True

    real = _not_inside_earlier(slow, ends)
    slow, ends = slow[real], ends[real]
    keep[slow] = accepted[real]
    inside, stop = slow + 1, np.minimum(ends, starts)
    while (open_ := inside < stop).any():
        inside, stop = inside[open_], stop[open_]
        keep[inside] = False
        inside += 1
    return values[keep], max(starts, int(ends[-1]))


def _points(draws: Draws) -> tuple[Floats, Flags]:
    """The signed point of each draw, and whether it lies in its strip's core."""
    values, in_core = np.empty(len(draws), np.float32), np.empty(len(draws), np.bool_)
    for start in range(0, len(draws), _CACHED):
        part = slice(start, start + _CACHED)
        low_byte, x = draws[part].astype(np.uint8).astype(np.intp), values[part]
        x[:] = (draws[part] >> 8).view(np.int32)
        x *= _STEPS.take(low_byte, mode="wrap")  # This mode skips a bounds check.
        np.less(np.abs(x), _EDGES.take(low_byte, mode="wrap"), out=in_core[part])
    return values, in_core


def _not_inside_earlier(starts: Indices, ends: Indices) -> Flags:
    """Which attempts really happen. Each round settles one more link of every chain of overlaps."""
    real = np.ones(len(starts), np.bool_)
    while True:
        reach = np.maximum.accumulate(ends * real)
        free = starts[1:] >= reach[:-1]
        if np.array_equal(free, real[1:]):
            return real
        real[1:] = free


def _unit(draws: Draws, positions: Indices) -> tuple[Floats, Indices]:
    """A value in [0, 1) read from each position, and the position after it."""
    while True:
        values = draws[positions].astype(np.float32) * np.float32(2**-32)
        again = values == 1
        if not again.any():
            return values, positions + 1
        positions = positions + again


def _exp(x: Floats) -> Floats:
    """Rounded once, like the C library's. NumPy's float32 exp is less exact."""
    return np.exp(x.astype(np.float64)).astype(np.float32)


def _under_normal_curve(i: Indices, x: Floats, unit: Floats) -> Flags:
    """The diagonal and a tangent enclose the curve; only between them does the curve decide."""
    strips = _NORMAL
    y, over_diagonal = strips.point_in_wedge(i, x, unit)
    edge, height = strips.x[i], strips.y[i]
    below_tangent = y < height + (edge - x) * height * edge
    below_diagonal, below_curve = over_diagonal < 0, y < _exp(-(x * x / np.float32(2)))
    convex = below_diagonal & (below_tangent | below_curve)
    concave = below_tangent & (below_diagonal | below_curve)
    return np.where(edge >= 1, convex, concave)


def _tail(draws: Draws, positions: Indices) -> tuple[Floats, Indices]:
    """A value beyond the last strip read from each position, and the position after it."""
    a, positions = _exponential(draws, positions)
    b, positions = _exponential(draws, positions)
    a /= _NORMAL.x[1]
    values = a + _NORMAL.x[1]
    if (again := ~(b + b > a * a)).any():
        values[again], positions[again] = _tail(draws, positions[again])
    return values, positions


def _exponential(draws: Draws, positions: Indices) -> tuple[Floats, Indices]:
    """An exponential value read from each position, and the position after it."""
    strips = _EXPONENTIAL
    values, positions = np.zeros(len(positions), np.float32), positions.copy()
    pending = np.arange(len(positions))
    while len(pending):
        drawn = draws[positions[pending]]
        positions[pending] += 1
        i = (drawn & 255).astype(np.intp)
        x = (drawn >> 8).astype(np.float32) * np.float32(2**-24) * strips.x[i]
        done = x < strips.x[i + 1]
        if not done.all():
            values[pending[~done & (i == 0)]] += strips.x[1]  # The tail repeats the body, shifted.
            wedge = ~done & (i > 0)
            unit, positions[pending[wedge]] = _unit(draws, positions[pending[wedge]])
            done[wedge] = _under_exponential_curve(i[wedge], x[wedge], unit)
        values[pending[done]] += x[done]
        pending = pending[~done]
    return values, positions


def _under_exponential_curve(i: Indices, x: Floats, unit: Floats) -> Flags:
    strips = _EXPONENTIAL
    y, over_diagonal = strips.point_in_wedge(i, x, unit)
    edge, height = strips.x[i + 1], strips.y[i + 1]
    below_tangent = y < height + (edge - x) * height
    return (over_diagonal < 0) & (below_tangent | (y < _exp(-x)))
