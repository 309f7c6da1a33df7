"""Choose the method by which two runs are compared, and gather its results."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pycaffe_lite.errors import DataError
from pycaffe_lite.glog.series_names import RATE, TRAIN
from pycaffe_lite.log_tools.dumps import blocks, text_of
from pycaffe_lite.log_tools.judging import (
    causes,
    seeded_diff,
    series_matches,
    settings_diff,
    unseeded_diff,
)
from pycaffe_lite.log_tools.judging.series_pairs import Pair, Parting, earliest
from pycaffe_lite.log_tools.judging.verdict import Method, Verdict
from pycaffe_lite.log_tools.runs import Run, is_test

_RATE_TOLERANCE = 1e-3


def judge(verdict: Verdict, rtol: float | None, atol: float | None, ignore_seed: bool) -> None:
    """Fill in a verdict that so far holds only its two runs."""
    a, b = verdict.runs
    verdict.settings = settings_diff.differences(a, b)
    verdict.pairs, verdict.notes = series_matches.match(a, b)
    pairs = verdict.pairs
    measured = [pair for pair in pairs if pair.name != RATE]
    if not any(map(_overlaps, measured)):
        raise _unusable(verdict, "have no series in common over any iterations")
    if rtol is not None or atol is not None:
        _judge_strictly(verdict, rtol or 0, atol or 0)
    else:
        same_seed = a.seed is not None and a.seed == b.seed and not ignore_seed
        _judge_by_rounding(verdict, measured, same_seed)
        partings = [verdict.parting] if verdict.parting else []
        partings += [p for pair in pairs if pair.name == RATE for p in _rate_parting(pair)]
        if verdict.method == Method.CHANCE or not partings:
            partings += _judge_by_chance(verdict, measured)
        verdict.parting = earliest(partings)
    if verdict.agree:
        _require_steps(verdict)
    elif verdict.method == Method.ROUNDING and verdict.parting and not verdict.serious_settings:
        verdict.notes += causes.left_open(a, b, pairs, verdict.parting)


def _require_steps(verdict: Verdict) -> None:
    """Tests and a first loss can be equal whatever the training does."""
    training = [pair for pair in verdict.pairs if pair.is_training]
    if not training:
        raise _unusable(verdict, "have no training loss in common, and tests alone show too little")
    if verdict.method == Method.CHANCE and any(pair.name in verdict.excesses for pair in training):
        return
    if not _has_steps(verdict, training):
        fault = "have too few iterations in common: no finite training loss follows an update"
        raise _unusable(verdict, fault)
    if verdict.method == Method.CHANCE:
        raise _unusable(verdict, "have too few iterations in common to be judged without one seed")


def _has_steps(verdict: Verdict, pairs: Sequence[Pair]) -> bool:
    start = max(verdict.first.first, verdict.second.first)
    if verdict.first.setting("max_iter") == verdict.second.setting("max_iter") == str(start + 1):
        start -= 1  # The first step is the whole training.
    return any(((p.iterations > start) & np.isfinite(p.a)).any() for p in pairs if p.is_training)


def _overlaps(pair: Pair) -> bool:
    a, b = pair.first.iterations, pair.second.iterations
    return bool(max(a[0], b[0]) <= min(a[-1], b[-1]))


def _unusable(verdict: Verdict, fault: str) -> DataError:
    a, b = verdict.runs
    return DataError(
        f"{a.path} (iterations {a.first} to {a.last}) and {b.path} ({b.first} to {b.last}) {fault}."
    )


def _judge_strictly(verdict: Verdict, rtol: float, atol: float) -> None:
    if not any(len(pair.a) for pair in verdict.pairs if pair.name != RATE):
        raise _unusable(verdict, "display no iteration in common")
    partings, reason = [], f"that is beyond --rtol {rtol:g} and --atol {atol:g}"
    for pair in verdict.pairs:
        close = np.isclose(pair.a, pair.b, rtol, atol, equal_nan=True)
        partings += pair.first_where(~(close | np.isclose(pair.b, pair.a, rtol, atol)), reason)
    verdict.method, verdict.parting = Method.TOLERANCE, earliest(partings)


def _rate_parting(rate: Pair) -> list[Parting]:
    return rate.first_where(rate.gaps > _RATE_TOLERANCE, "the rate is not a matter of chance")


def _judge_by_rounding(verdict: Verdict, measured: list[Pair], same_seed: bool) -> None:
    """Leaves the verdict to chance where rounding is no measure. Runs may agree without a seed."""
    a, b = verdict.runs
    pairs = [pair for pair in (_like_for_like(verdict, p) for p in measured) if len(pair.gaps)]
    loss = next((pair for pair in pairs if pair.is_loss), None)
    if loss is None:
        return
    # A resumed run has a start of its own only beside one that was resumed there too.
    start = a.first if a.resumed_at[:1] == b.resumed_at[:1] == [a.first] else 0
    drift = seeded_diff.judge(pairs, loss, start)
    if drift.begins is not None or drift.parting:
        leaves = drift.parting.iteration if drift.parting else drift.begins or 0
        excuse = _why_draws_differ(a, b, leaves) if same_seed else None
        if excuse and (drift.parting or drift.agree_until == start or drift.agree_until is None):
            verdict.notes.append(f"The seeds are equal, but {excuse}. So chance is the yardstick.")
            return
        if not same_seed:
            return
    if not (drift.parting or _has_steps(verdict, pairs)):
        return  # The logs display other iterations, but their curves can be compared.
    verdict.method, verdict.parting = Method.ROUNDING, drift.parting
    verdict.agree_until, verdict.drift_from = drift.agree_until, drift.begins


def _like_for_like(verdict: Verdict, pair: Pair) -> Pair:
    """Without the values that two runs compute in different ways, even with one seed."""
    changed = {setting.field for setting in verdict.settings}
    end = math.inf
    if "max_iter" in changed:  # The last pass of a run is not an ordinary iteration.
        lengths = (run.stages[-1].setting("max_iter") for run in verdict.runs)
        end = min((int(length) for length in lengths if length.isdecimal()), default=end)
    if is_test(pair.name) and changed & {"test_interval", "test_initialization", "test_offset"}:
        end = 1  # Each test goes on in the data where the one before it stopped.
    if end == math.inf:
        return pair
    first, second = (s.where(s.iterations < end) for s in (pair.first, pair.second))
    return Pair(pair.name, first, second, pair.is_loss)


def _why_draws_differ(a: Run, b: Run, iteration: int) -> str | None:
    for one, other in ((a, b), (b, a)):
        for stage in (stage for stage in one.stages if stage.resumed_at and not stage.exact):
            if stage.first <= iteration and stage.first not in other.resumed_at:
                return "Caffe starts its data and its draws afresh when it resumes"
            if stage.first <= iteration and stage.seed != one.seed:
                seeds = {each.seed for each in other.stages if each.first == stage.first}
                if stage.seed is None or seeds != {stage.seed}:
                    return f"they are not from iteration {stage.first} on"
    if max(a.gpus, a.workers) != max(b.gpus, b.workers):
        return "each GPU or worker of a run reads and draws for itself"
    if (a.gpus or b.gpus) and any(map(_draws_on_the_gpu, (a, b))):
        return "on a GPU, Caffe draws for its layers from another generator"
    return None


def _draws_on_the_gpu(run: Run) -> bool:
    """Or may do so."""
    return not run.has_whole(TRAIN) or any(
        text_of(layer, "type").lower() in ("dropout", "insanity")
        or any(text_of(each, "pool") == "STOCHASTIC" for each in blocks(layer, "pooling_param"))
        for layer in run.layers(TRAIN)
    )


def _judge_by_chance(verdict: Verdict, measured: list[Pair]) -> list[Parting]:
    """Drift is held to this too: rounding cannot do more than another seed would."""
    levels = {
        pair.name: unseeded_diff.judge(pair) for pair in measured if unseeded_diff.is_judged(pair)
    }
    verdict.excesses = {name: level.excess for name, level in levels.items() if level}
    return [level.parting for level in levels.values() if level and level.excess > 1]
