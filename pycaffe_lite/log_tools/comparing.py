"""Does my run match the legacy run? Chooses the method, and gathers its results."""

from __future__ import annotations

import math

import numpy as np

from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.log_tools import chance, matching, rounding, settings
from pycaffe_lite.log_tools.comparison import Comparison
from pycaffe_lite.log_tools.dumps import blocks, text_of
from pycaffe_lite.log_tools.pairs import CHANCE, ROUNDING, TOLERANCE, Pair, Parting, earliest
from pycaffe_lite.log_tools.reading import File, as_run, require_iterations
from pycaffe_lite.log_tools.runs import Run, is_test
from pycaffe_lite.logs.series_names import RATE

_RATE_TOLERANCE = 1e-3


def logdiff(
    first: File | Run,
    second: File | Run,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    ignore_seed: bool = False,
) -> Comparison:
    """Do what `pycaffe-lite logdiff` does. Raises DataError if the logs cannot be compared."""
    for name, tolerance in (("rtol", rtol), ("atol", atol)):
        if tolerance is not None and not 0 <= tolerance < math.inf:
            raise DefinitionError(f"--{name} must be a number from 0 on, not {tolerance}.")
    a, b = (require_iterations(as_run(log)) for log in (first, second))
    pairs, notes = matching.match(a, b)
    found = Comparison(a, b, CHANCE, settings.differences(a, b), pairs, notes)
    measured = [pair for pair in pairs if pair.name != RATE]
    if not any(map(_overlaps, measured)):
        raise _unusable(found, "have no series in common over any iterations")
    if rtol is not None or atol is not None:
        _judge_strictly(found, rtol or 0, atol or 0)
        return found

    same_seed = a.seed is not None and a.seed == b.seed and not ignore_seed
    if not _judge_by_rounding(found, measured, same_seed):
        found.method, found.agree_until, found.drift_from = CHANCE, None, None
    partings = [found.parting] if found.parting else []
    partings += [p for pair in pairs if pair.name == RATE for p in _rate_parting(pair)]
    if found.method == CHANCE or not partings:
        partings += _judge_by_chance(found, measured)
    found.parting = earliest(partings)
    if found.method == CHANCE and found.agree and not found.excesses:
        raise _unusable(found, "have too few iterations in common to be judged without one seed")
    return found


def _overlaps(pair: Pair) -> bool:
    a, b = pair.first.iterations, pair.second.iterations
    return bool(max(a[0], b[0]) <= min(a[-1], b[-1]))


def _unusable(found: Comparison, fault: str) -> DataError:
    a, b = found.first, found.second
    return DataError(
        f"{a.path} (iterations {a.first} to {a.last}) and {b.path} ({b.first} to {b.last}) {fault}."
    )


def _judge_strictly(found: Comparison, rtol: float, atol: float) -> None:
    if not any(len(pair.a) for pair in found.pairs if pair.name != RATE):
        raise _unusable(found, "display no iteration in common")
    partings, reason = [], f"that is beyond --rtol {rtol:g} and --atol {atol:g}"
    for pair in found.pairs:
        close = np.isclose(pair.a, pair.b, rtol, atol, equal_nan=True)
        partings += pair.first_where(~(close | np.isclose(pair.b, pair.a, rtol, atol)), reason)
    found.method, found.parting = TOLERANCE, earliest(partings)


def _rate_parting(rate: Pair) -> list[Parting]:
    return rate.first_where(rate.gaps > _RATE_TOLERANCE, "the rate is not a matter of chance")


def _judge_by_rounding(found: Comparison, measured: list[Pair], same_seed: bool) -> bool:
    """Returns whether the runs are to be held to this. They may agree even without a seed."""
    a, b = found.first, found.second
    pairs = [pair for pair in (_like_for_like(found, p) for p in measured) if len(pair.gaps)]
    loss = next((pair for pair in pairs if pair.is_loss), None)
    if loss is None:
        return False
    # A resumed run has a start of its own only beside one that was resumed there too.
    start = a.first if a.resumed_at[:1] == b.resumed_at[:1] == [a.first] else 0
    drift = rounding.judge(pairs, loss, start)
    if drift.begins is not None or drift.parting:
        leaves = drift.parting.iteration if drift.parting else drift.begins or 0
        excuse = _why_draws_differ(a, b, leaves) if same_seed else None
        if excuse and (drift.parting or drift.agree_until == start or drift.agree_until is None):
            found.notes.append(f"The seeds are equal, but {excuse}. So chance is the yardstick.")
            return False
        if not same_seed:
            return False
    found.method, found.parting = ROUNDING, drift.parting
    found.agree_until, found.drift_from = drift.agree_until, drift.begins
    if drift.parting and drift.parting.iteration == start:
        found.notes.append(
            "Builds of Caffe with another Boost, or for Windows, may draw other numbers from one "
            "seed. If one log is from such a build, use --ignore_seed."
        )
    return True


def _like_for_like(found: Comparison, pair: Pair) -> Pair:
    """Without the values that two runs come by in different ways, even with one seed."""
    changed = {setting.field for setting in found.settings}
    end = math.inf
    if "max_iter" in changed:  # The last pass of a run is not an ordinary iteration.
        lengths = (matching.setting(run, "max_iter") for run in (found.first, found.second))
        end = min((int(length) for length in lengths if length.isdecimal()), default=end)
    if is_test(pair.name) and changed & {"test_interval", "test_initialization"}:
        end = 1  # Each test goes on in the data where the one before it stopped.
    if end == math.inf:
        return pair
    first, second = (s.where(s.iterations < end) for s in (pair.first, pair.second))
    return Pair(pair.name, first, second, pair.is_loss)


def _why_draws_differ(a: Run, b: Run, iteration: int) -> str | None:
    if min(set(a.resumed_at) ^ set(b.resumed_at), default=math.inf) <= iteration:
        return "Caffe starts its data and its draws afresh when it resumes"
    if max(a.gpus, 1) != max(b.gpus, 1):
        return "each GPU of a run reads and draws for itself"
    if (a.gpus or b.gpus) and any(map(_draws_on_the_gpu, (a, b))):
        return "on a GPU, Caffe draws for its layers from another generator"
    return None


def _draws_on_the_gpu(run: Run) -> bool:
    if "train" not in run.dumps or not run.dumps["train"].complete:
        return True  # It may.
    return any(
        text_of(layer, "type").lower() in ("dropout", "insanity")
        or any(text_of(each, "pool") == "STOCHASTIC" for each in blocks(layer, "pooling_param"))
        for layer in run.dumps["train"].layers
    )


def _judge_by_chance(found: Comparison, measured: list[Pair]) -> list[Parting]:
    """Drift is held to this too: rounding cannot do more than another seed would."""
    levels = {pair.name: chance.judge(pair) for pair in measured if chance.is_judged(pair)}
    found.excesses = {name: level.excess for name, level in levels.items() if level}
    return [level.parting for level in levels.values() if level and level.excess > 1]
