"""Whether two tests gave the same outputs, and how much that says of their weights."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from pycaffe_lite.glog.series_names import TEST_LOSS
from pycaffe_lite.log_tools.diagnosis import is_broken
from pycaffe_lite.log_tools.dumps import text_of, texts
from pycaffe_lite.log_tools.judging.series_pairs import Pair, Parting
from pycaffe_lite.log_tools.runs import Run, Series, group_of, is_test

Scores: TypeAlias = Mapping[str, float]  # by the name of the series

# Logs print six digits. A GPU sums in another order, and cuDNN by other algorithms.
_ON_CPU, _ON_GPU, _NOISE = 3e-5, 1e-4, 2e-7
_TIES = 3e-4  # the share of records whose two best classes may swap by rounding


class LoggedTest(NamedTuple):
    """All test nets at one iteration of a training log."""

    stage: Run
    iteration: int
    scores: Scores

    def __str__(self) -> str:
        return str(self.iteration)


def logged_tests(run: Run) -> list[LoggedTest]:
    """A run that was resumed may have two at one iteration."""
    tests = []
    for stage in run.stages:
        found: dict[int, dict[str, float]] = defaultdict(dict)
        for name, (iterations, values) in stage.series.items():
            mean, _, label = name.rpartition("/class")  # One class's precision is no output.
            is_part = label.isdecimal() and mean in stage.series
            if is_test(name) and not (is_part or name.endswith(f"/{TEST_LOSS}")):
                for iteration, value in zip(iterations.tolist(), values.tolist(), strict=True):
                    found[iteration][name] = value
        tests += [LoggedTest(stage, *test) for test in sorted(found.items())]
    return tests


class Yardstick:
    """How far rounding can take the outputs of these runs' tests apart."""

    def __init__(self, *runs: Run) -> None:
        stages = [stage for run in runs for stage in run.stages]
        on_gpu = any(x.gpus or x.setting("solver_mode", "CPU") == "GPU" for x in stages)
        self.tolerance = _ON_GPU if on_gpu else _ON_CPU
        self._counted = {
            top
            for stage in stages
            for net in stage.nets
            for layer in stage.layers(net)
            if text_of(layer, "type").lower() in ("accuracy", "argmax", "detectionevaluate")
            for top in texts(layer, "top")
        }

    def is_count(self, name: str) -> bool:
        """Whether the output moves in steps, so that other weights can give the very same."""
        blob = _blob(name).partition("/")[2]
        return blob in self._counted or bool(re.search("(?i)accuracy", blob))

    def are_counts(self, names: Iterable[str]) -> bool:
        return all(map(self.is_count, names))

    def excesses(self, a: Scores, b: Scores) -> dict[str, float]:
        """For each shared output, its gap over what rounding allows."""
        shared = [name for name in a if name in b]
        sizes = defaultdict(list)
        for name in shared:
            sizes[_blob(name)].append(abs(a[name]) if math.isfinite(a[name]) else 0)
        typical = {blob: sum(each) / len(each) for blob, each in sizes.items()}
        ties, found = 0 if self.are_counts(shared) else _TIES, {}
        for name in shared:
            allowed = self.tolerance * max(abs(a[name]), typical[_blob(name)]) + _NOISE
            excess = abs(a[name] - b[name]) / (allowed + ties * self.is_count(name))
            is_same = repr(a[name]) == repr(b[name])
            found[name] = excess if math.isfinite(excess) else 0 if is_same else math.inf
        return found

    def distance(self, a: Scores, b: Scores) -> float:
        """Up to 1, the outputs are the same but for rounding."""
        return max(self.excesses(a, b).values(), default=math.inf)

    def parting(self, iteration: int, a: Scores, b: Scores, reason: str) -> Parting:
        excesses = self.excesses(a, b)
        name = max(excesses, key=lambda name: (excesses[name] > 1, not self.is_count(name)))
        return Parting(iteration, name, a[name], b[name], reason)


def _blob(name: str) -> str:
    return re.sub(r"\[\d+\]$", "", name)


def have_diverged(scores: Scores) -> bool:
    """Any weights that have overflowed give such outputs."""
    return bool(is_broken(np.array(list(scores.values()))).any())


def in_words(scores: Scores, most: int = 4) -> str:
    one_net = len(set(map(group_of, scores))) == 1
    words = [f"{k.partition('/')[2] if one_net else k} = {x:g}" for k, x in scores.items()]
    return ", ".join(words[:most]) + ", ..." * (len(words) > most)


def as_pairs(iteration: int, a: Scores, b: Scores) -> list[Pair]:
    return [Pair(k, point(iteration, a[k]), point(iteration, b[k]), False) for k in a if k in b]


def point(iteration: int, value: float) -> Series:
    return Series(np.array([iteration], np.int64), np.array([value], np.float64))
