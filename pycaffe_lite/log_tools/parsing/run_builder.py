"""One start of Caffe in a log: what its lines have said so far, and the `Run` that this makes."""

from __future__ import annotations

import re
from collections import defaultdict

from pycaffe_lite.errors import one_line
from pycaffe_lite.glog.series_names import LOSS, RATE, TEST_LOSS, TRAIN, in_group, test_group
from pycaffe_lite.log_tools.dumps import text_of
from pycaffe_lite.log_tools.parsing.patch_columns import LINES, beyond, column_names
from pycaffe_lite.log_tools.parsing.scoring_lines import ScoringLines
from pycaffe_lite.log_tools.parsing.series_store import Clock, Column, Table
from pycaffe_lite.log_tools.runs import Run, Wiring
from pycaffe_lite.log_tools.wording import some

TRAINING_NET = -1
_OBJECT = 200  # bytes, with its place in a container
_OBJECTS_OF_A_SERIES = 8
_OUTPUT = re.compile(r"(?:\w+ net output #(\d+): (.*)|Test score #(\d+)|Test loss)")
_DEBUG = re.compile(r"\[(\w+)\] Layer (.*), (top|bottom|param) blob (.*) \w+")


class RunBuilder:
    def __init__(self, path: str, thread: str, position: int) -> None:
        self.run = Run(path)
        self.loss, self.rate, self.clock = Column(), Column(), Clock()
        # By net, then by the words of the line up to its number.
        self.outputs: defaultdict[int, dict[str, Column]] = defaultdict(dict)
        self.weighted: set[tuple[int, str]] = set()  # the outputs with a loss weight
        self.classes: dict[str, float] = {}  # by label, until the line of their mean comes
        self.debug: dict[str, Column] = {}
        self.tables: defaultdict[str, Table] = defaultdict(Table)  # by label
        self.wiring: defaultdict[str, dict[str, Wiring]] = defaultdict(dict)  # by net and layer
        self.scoring: ScoringLines | None = None
        self.cut_lines: list[int] = []
        self.built: set[str] = set()  # the nets whose set-up has ended
        self.last_loss = -1  # an iteration
        self.is_timed = False  # Its first loss came with a speed.
        self.last_test: dict[int, int] = {}  # an iteration, by net
        # Its place among all starts and losses of the log, from its start to its last loss.
        self.began = self.ended = position
        self.thread = thread
        self.turns: list[RunBuilder] = []  # as in its process
        self.solvers: list[RunBuilder] = []
        self._bytes_of_text, self._reported_size = 50 * _OBJECT, 0

    def new_output(self, net: int, words: str, is_loss: bool) -> Column:
        self.count_memory(words, _OBJECTS_OF_A_SERIES)
        if is_loss:
            self.weighted.add((net, words))
        return self.outputs[net].setdefault(words, Column())

    def add_classes(self, net: int, words: str, iteration: int) -> None:
        """`words` are those of their mean. They become outputs such as `detection_eval/class1`."""
        for label, value in self.classes.items():
            if (column := self.outputs[net].get(own := f"{words}/class{label}")) is None:
                column = self.new_output(net, own, is_loss=False)
            column.iterations.append(iteration)
            column.values.append(value)
        self.classes.clear()

    def add_debug_lines(self, iteration: int, values: dict[str, float]) -> None:
        for words, value in values.items():
            if words not in self.debug:
                self.count_memory(words, _OBJECTS_OF_A_SERIES)
                self.debug[words] = Column()
            self.debug[words].iterations.append(iteration)
            self.debug[words].values.append(value)

    def count_memory(self, text: str, objects: int = 1) -> None:
        """For what is held besides numbers."""
        self._bytes_of_text += 2 * len(text) + objects * _OBJECT

    def catch_up(self) -> int:
        """Turn pending texts into numbers. Returns about the bytes added since the last call."""
        self.clock.catch_up()
        for table in self.tables.values():
            table.catch_up()
        outputs = (column for net in self.outputs.values() for column in net.values())
        numbers = sum(len(c.values) for c in (self.loss, self.rate, *outputs, *self.debug.values()))
        numbers += 3 * (self.clock.rows + len(self.cut_lines))
        size = self._bytes_of_text + 16 * numbers + sum(t.size for t in self.tables.values())
        growth, self._reported_size = size - self._reported_size, size
        return growth

    @property
    def is_used(self) -> bool:
        """Whether another solver would start another run."""
        return self.has_numbers or "solver" in self.run.dumps

    @property
    def has_numbers(self) -> bool:
        trains = self.loss.values or self.rate.values or any(self.outputs.values())
        return bool(trains or self.scoring)

    def finish(self) -> None:
        run = self.run
        self._finish_dumps()
        run.series = {LOSS: self.loss.series(), RATE: self.rate.series()}
        run.losses = {LOSS}
        # The closing loss has no speed in any Caffe, and no rate follows it.
        if self.loss.values and self.rate.values:
            run.before_1_0 = not self.is_timed
        for net in sorted(self.outputs):
            self._name_outputs(net)
        self._name_patch_columns()
        self._name_debug_lines()
        run.series = {one_line(name): s for name, s in run.series.items() if len(s.values)}
        run.losses = set(map(one_line, run.losses))
        run.wiring = {net: layers for net, layers in self.wiring.items() if net in self.built}
        run.seconds = {_group(net): s for net, s in self.clock.by_net().items() if len(s.values)}
        if self.scoring:  # Its one net was taken for a training net.
            run.scoring = self.scoring.finish()
            run.dumps = {test_group(0): x for name, x in run.dumps.items() if name == TRAIN}
            run.wiring = {test_group(0): x for name, x in run.wiring.items() if name == TRAIN}
        if run.snapshot is not None and run.series:
            run.resumed_at = [run.first]
        if self.cut_lines:
            run.notes.append(f"Dropped as cut short or garbled: line {some(self.cut_lines)}.")

    def _finish_dumps(self) -> None:
        run = self.run
        for name, dump in run.dumps.items():
            # The cut may fall between two layers.
            dump.complete &= not beyond(dump, list(self.wiring[name].values()))
            if not dump.complete:
                run.notes.append(
                    f"The dump of the {name}{' net' * (name != 'solver')} at line {dump.line} "
                    f"is cut short.{dump.why_cut}"
                )
        if "solver" in run.dumps:
            seed = text_of(run.dumps["solver"].entries, "random_seed")
            run.seed = int(seed) if re.fullmatch(r"\d{1,19}", seed) else run.seed

    def _name_outputs(self, net: int) -> None:
        found = []
        for words in self.outputs[net]:
            if match := _OUTPUT.fullmatch(words):
                name = match[2] or ("score" if match[3] else TEST_LOSS)
                found.append((int(match[1] or match[3] or -1), name, words))
        found.sort(key=lambda each: (each[0], len(each[1]), each[1]))
        names = in_group(_group(net), [name for _, name, _ in found])
        for name, (position, _, words) in zip(names, found, strict=True):
            self.run.series[name] = self.outputs[net][words].series()
            if position < 0 or (net, words) in self.weighted:
                self.run.losses.add(name)

    def _name_patch_columns(self) -> None:
        run, wiring = self.run, list(self.wiring[TRAIN].values())
        for line in (line for line in LINES if line.label in self.tables):
            series, odd = self.tables[line.label].columns()
            names, note = column_names(line, len(series), run.dumps.get(TRAIN), wiring)
            run.series.update(zip(in_group(line.name, names), series, strict=True))
            if note and series:
                run.notes.append(note)
            if odd:
                run.notes.append(
                    f"Dropped for not having {len(series)} numbers: "
                    f"`{line.label}` at iteration {some(odd)}."
                )

    def _name_debug_lines(self) -> None:
        for words, column in self.debug.items():
            if match := _DEBUG.fullmatch(words):
                way, layer, side, blob = match.groups()
                blob = f"param {blob}" if side == "param" else blob
                self.run.series[f"{way.lower()}/{layer}/{blob}"] = column.series()


def _group(net: int) -> str:
    return TRAIN if net == TRAINING_NET else test_group(net)
