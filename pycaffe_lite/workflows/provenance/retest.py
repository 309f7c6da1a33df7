"""Run one test of a logged training again, on the records that Caffe read for it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from pycaffe_lite import glog
from pycaffe_lite.core.context import Context
from pycaffe_lite.data.selection import Selection, generator
from pycaffe_lite.errors import WeightsError, one_line
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.place import LocatedSolver
from pycaffe_lite.glog.series_names import in_group, test_group
from pycaffe_lite.layer_types.data.readers import RecordSource
from pycaffe_lite.log_tools.judging.scores import LoggedTest
from pycaffe_lite.log_tools.runs import Run
from pycaffe_lite.net.net import Net
from pycaffe_lite.net.scores import MeanScores, Score
from pycaffe_lite.net.weights import Borrowing, WeightLoader, listed
from pycaffe_lite.rng import RandomStream
from pycaffe_lite.solver import nets
from pycaffe_lite.workflows.data_tools import progress

_MOST_SKIPPED = 10**6  # records that are read only to get past them
_TRAINING = -1  # in place of a test net's number


class Misfit(WeightsError):
    """The weights are not those of the whole net."""


@dataclass
class Outcome:
    scores: list[list[Score]] = field(default_factory=list)  # by test net
    draws: list[str] = field(default_factory=list)  # what was left to chance
    doubts: list[str] = field(default_factory=list)  # what else may not be as it was for Caffe
    places: list[str] = field(default_factory=list)  # sentences on the records that were read
    reads_a_part: bool = False  # or more than whole rounds, so that the place to start matters

    @property
    def by_name(self) -> dict[str, float]:
        return {
            one_line(name): score.value
            for net, scores in enumerate(self.scores)
            for name, score in zip(
                in_group(test_group(net), [each.name for each in scores]), scores, strict=True
            )
        }


class Retest:
    """For one start of Caffe, and one file of weights."""

    def __init__(
        self,
        run: Run,
        stage: Run,
        solver: LocatedSolver,
        weights: str,
        device: torch.device,
        dialect: str | None,
    ) -> None:
        self._solver, self._options, self._weights = solver, solver.message, weights
        self._device, self._dialect, self._stage = device, Dialect(dialect), stage
        for message in (self._options, self._options.train_net_param):
            self._dialect.observe(message)
        # The starts through which the readers went on: Caffe's begin anew, and ours need not.
        end = next(i for i, each in enumerate(run.stages) if each is stage) + 1
        begin = max((i for i in range(end) if not run.stages[i].exact), default=0)
        self._chain = run.stages[begin:end]
        self._origin = 0 if self._chain[0].exact else _start_of(self._chain[0])
        self._sources: dict[int, list[RecordSource]] = {}
        self._counts: dict[int, int | None] = {}  # by the id of a source
        self._done: dict[object, Outcome] = {}

    def follows_a_pass(self, test: LoggedTest) -> bool:
        """Caffe runs the training net once more between its last snapshot and its last test."""
        options = self._options
        is_shown = options.display > 0 and test.iteration % options.display == 0
        return (is_shown and test.iteration == options.max_iter) and any(
            layer.type == "BatchNorm" and not layer.batch_norm_param.use_global_stats
            for layer in options.train_net_param.layer
        )

    def run(self, test: LoggedTest, seed: int = 0, after_a_pass: bool = False) -> Outcome:
        """Each reader is put where it stood. What Caffe drew at random is drawn by `seed`."""
        wanted = [_TRAINING] * after_a_pass + list(range(len(self._options.test_iter)))
        outcome, plans = Outcome(), {}
        for net in wanted:
            plans[net] = self._plan(net, self._passes_before(net, test), seed, outcome)
        key = seed, after_a_pass, *outcome.places, *(skips for _, skips in plans.values())
        if key not in self._done:
            with ExitStack() as stack:
                built = {}
                for net, (selections, skips) in plans.items():
                    context = replace(self._context(seed), selections=selections)
                    built[net] = stack.enter_context(self._built(net, context))
                    _skip(built[net], skips)
                self._done[key] = self._scored(built, outcome)
        return self._done[key]

    def run_seeded(self, test: LoggedTest, after_a_pass: bool) -> Outcome | None:
        """With the draws of the log's seed. None if it has none, or they lie too far on."""
        wanted = [_TRAINING, *range(len(self._options.test_iter))]
        passes = {net: self._passes_before(net, test) for net in wanted}
        passes[_TRAINING] *= after_a_pass
        if (seed := self._chain[0].seed) is None:
            return None
        with ExitStack() as stack:
            context = self._context(seed)  # The readers take their seeds as the nets are built.
            built = {net: stack.enter_context(self._built(net, context)) for net in wanted}
            sizes = {net: sum(x.batch_size for x in _sources_of(built[net])) for net in wanted}
            if sum(passes[net] * max(sizes[net], 1) for net in wanted) > _MOST_SKIPPED:
                return None
            for net in wanted:
                _skip(built[net], passes[net])
            if not after_a_pass:
                del built[_TRAINING]
            place = f"The readers' random draws were repeated from the log's seed, {seed}."
            return self._scored(built, Outcome(places=[place]))

    def _passes_before(self, net: int, test: LoggedTest) -> int:
        if net == _TRAINING:
            return (test.iteration - self._origin) * self._options.iter_size
        starts = [self._origin, *map(_start_of, self._chain[1:])]
        tests = 0
        for stage, start, end in zip(
            self._chain, starts, [*starts[1:], test.iteration], strict=True
        ):
            if interval := int(stage.setting("test_interval", "0")):
                start = max(start, stage.setting("test_initialization") == "false")
                tests += len(range(-(-start // interval) * interval, end, interval))
        return tests * self._options.test_iter[net]

    def _plan(
        self, net: int, passes: int, seed: int, outcome: Outcome
    ) -> tuple[dict[str, Selection], int]:
        """The records for each reader; or, where one cannot be put in place, the passes to skip."""
        if net not in self._sources:
            with self._built(net, self._context(0)) as built:
                self._sources[net] = _sources_of(built)
                for source in self._sources[net]:
                    self._counts[id(source)] = source.record_count() if source.reads_in_turn else 0
                if any(x.runs_user_code and not x.definition.bottom for x in built.layers):
                    self._sources[net] = []
        batches = 1 if net == _TRAINING else self._options.test_iter[net]
        if not self._sources[net] or not all(self._counts[id(x)] for x in self._sources[net]):
            outcome.reads_a_part = True
            size = max(sum(source.batch_size for source in self._sources[net]), 100)
            if passes * size <= _MOST_SKIPPED:
                return {}, passes
            outcome.doubts.append("a reader could not be put where Caffe's stood")
            return {}, 0
        selections = {}
        for source in self._sources[net]:
            count, wanted = self._counts[id(source)] or 1, batches * source.batch_size
            start = passes * source.batch_size % count
            records = np.roll(np.arange(count), -start)[:wanted]
            outcome.reads_a_part |= bool(wanted % count)
            where = f"from record {start} on"
            if source.shuffling() or (net == _TRAINING and self._stage.batches_at_once > 1):
                records, where = generator(seed, 0).permutation(count)[:wanted], "in a random order"
                outcome.draws.append(f'layer "{source.name}" reads in a random order')
            selections[source.definition.top[0]] = Selection(records)
            whose = "The last pass in training" if net == _TRAINING else f"Test net #{net}"
            outcome.places.append(f"{whose} read {wanted} records of {count}, {where}.")
        return selections, 0

    def _context(self, seed: int) -> Context:
        return Context(RandomStream(seed), self._device, dialect=self._dialect)

    @contextmanager
    def _built(self, net: int, context: Context) -> Iterator[Net]:
        with glog.diverted():
            if net == _TRAINING:
                built = nets.build_train_net(self._solver, context)
            else:
                built = Net(nets.test_definition(self._solver, net), context)
            with built:
                yield built

    def _scored(self, built: dict[int, Net], outcome: Outcome) -> Outcome:
        self._load(list(built.values()), outcome)
        training = built.get(_TRAINING)
        for index, net in built.items():
            drawn, means = repr(net.context.random.save()), MeanScores(net, self._options)
            if training and index != _TRAINING:
                Borrowing(net, training).share()
            batches = 1 if index == _TRAINING else self._options.test_iter[index]
            for _ in progress(range(batches), "batch"):
                means.run_pass()
            outcome.scores += [means.scores] * (index != _TRAINING)
            for source in _sources_of(net):
                if (
                    source.transform and source.transform.random_parts()
                ) or not source.reads_in_turn:
                    outcome.draws.append(f'layer "{source.name}" mirrors or crops at random')
            if repr(net.context.random.save()) != drawn:
                outcome.draws.append("a layer draws random numbers")
            if any(layer.runs_user_code for layer in net.layers):
                outcome.doubts.append("a Python layer may keep a state or draw random numbers")
            if any(layer.carried and not layer.training for layer in net.layers):
                outcome.doubts.append("a layer carries a state from one batch to the next")
        return outcome

    def _load(self, built: Sequence[Net], outcome: Outcome) -> None:
        """A snapshot covers every layer of the training net."""
        loader = WeightLoader(built, for_export=False)
        try:
            loader.load(self._weights)
        except WeightsError as error:
            raise Misfit(str(error).partition(" To train this layer")[0]) from error
        trained = {layer.name for layer in self._options.train_net_param.layer}
        bare = [
            layer.name
            for net in built
            for layer in net.layers
            if any(blob.data_buffer not in loader.loaded for blob in layer.params)
        ]
        if lacking := [name for name in bare if name in trained]:
            raise Misfit(f"{self._weights} holds no weights for {listed(lacking, 8)}.")
        outcome.draws += [f'layer "{name}" is tested as its fillers made it' for name in bare]


def _start_of(stage: Run) -> int:
    """The iteration that it was resumed from. No test lies before its first line."""
    if stage.snapshot is None:
        return 0
    named = re.search(r"_iter_(\d{1,18})\.solverstate", stage.snapshot)
    return min(int(named[1]), stage.first) if named else stage.first


def _sources_of(net: Net) -> list[RecordSource]:
    return [layer for layer in net.layers if isinstance(layer, RecordSource)]


def _skip(net: Net, passes: int) -> None:
    sources = [index for index, node in enumerate(net.nodes) if not node.bottom]
    for _ in progress(range(passes), "batch"):
        for index in sources:
            net.forward(index, index)
