"""The one parser of Caffe's logs: it gives each message to the run that it belongs to."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from pycaffe_lite.errors import DataError, one_line
from pycaffe_lite.glog.series_names import TRAIN, test_group
from pycaffe_lite.log_tools.dumps import GLOG_START, DumpReader
from pycaffe_lite.log_tools.parsing import concurrent_runs
from pycaffe_lite.log_tools.parsing.patch_columns import ANY_LABEL
from pycaffe_lite.log_tools.parsing.patterns import MESSAGE, Event, Kind, recognise
from pycaffe_lite.log_tools.parsing.processes import Process
from pycaffe_lite.log_tools.parsing.run_builder import TRAINING_NET, RunBuilder
from pycaffe_lite.log_tools.parsing.scoring_lines import ScoringLines
from pycaffe_lite.log_tools.parsing.series_store import read_number
from pycaffe_lite.log_tools.runs import Run

MOST_BYTES = 2**29  # of what is kept of one log

_LONGEST_PREFIX = 300
_MOST_TURNS = 64
_THREAD = re.compile(r":\d\d:\d\d\.\d{6} +(\d+) ", re.ASCII)
_FATAL = re.compile(r"F\d{4,8} \d\d:")
_ENDS_WHOLE = re.compile(r"(?:loss\)|[a-z]\.)\s*$")
_BARE_MESSAGE = re.compile(rf"(?m)^(?=[ \t]*[A-Z\[]|{ANY_LABEL}|\S+ (?:->|<-) )")
_PREFIX = "I0000 00:00:00 net.cpp:0] "  # for a log whose own were cut off


def parse(pieces: Iterable[str], path: str) -> list[Run]:
    """One for each start of Caffe that the text holds, be it a resumed run or a failed one."""
    parser, has_prefixes = _Parser(path), False
    for piece in pieces:
        has_prefixes = has_prefixes or bool(re.search(r":\d+\] ", piece))
        parser.feed(piece if has_prefixes else _BARE_MESSAGE.sub(_PREFIX, piece))
    runs = parser.finish()
    if not (has_prefixes or any(run.series or run.dumps for run in runs)):
        runs[-1].notes.append("Caffe logs to standard error, so catch that with 2>.")
    return runs


class _Parser:
    def __init__(self, path: str) -> None:
        self._path = path
        self._builders: list[RunBuilder] = []
        self._touched: set[RunBuilder] = set()  # since the size was last checked
        self._size = 0
        self._position = 0  # counts the starts and losses so far
        self._thread = ""  # of the line that is being read
        self._processes: dict[str, Process] = {}  # by thread
        self._text, self._counted, self._line = "", 0, 1  # `_line` is at the offset `_counted`.
        self._dump: tuple[Run, str, DumpReader] | None = None
        self._process = Process(self._new_builder())
        self._handlers: dict[int | None, Callable[[re.Match[str]], None]] = {
            Kind.LOSS: self._loss,
            Kind.RATE: self._rate,
            Kind.OUTPUT: self._output,
            Kind.PLAIN_PATCH: self._plain_patch,
            Kind.PATCH: self._patch,
            Kind.DEBUG: self._debug_line,
            Kind.OTHER: self._other,
        }

    def feed(self, text: str) -> None:
        self._line_at(len(self._text))
        self._text, self._counted = text, 0
        if not text.endswith("\n"):
            if not _ENDS_WHOLE.search(text):
                if GLOG_START.search(text) or re.fullmatch(r"[IWEF][\d :]*", text):
                    self._drop_line(0)
                return
            self._text = text = text + "\n"
        self._read_dump(0)
        handlers, stays_until = self._handlers, 0
        for message in MESSAGE.finditer(text):
            if message.start() >= stays_until:
                stays_until = self._follow_thread(message)
            try:
                handlers[message.lastindex](message)
            except ValueError:  # from a word that is no number
                self._drop_line(message.start())
        self._check_size()

    def finish(self) -> list[Run]:
        self._end_dump(ended=False)
        for builder in self._builders:
            builder.finish()
        return concurrent_runs.arranged(self._builders)

    # The lines with numbers. These run for nearly every line, so they make few calls.

    def _loss(self, message: re.Match[str]) -> None:
        iteration, value, process = int(message[1]), read_number(message[2]), self._process
        if iteration <= process.builder.last_loss or len(process.turns) > 1:
            process = self._find_solver(iteration)
        self._processes[self._thread], builder = process, process.builder
        process.iteration = builder.last_loss = iteration
        builder.ended = self._position = self._position + 1
        if not builder.loss.values:
            builder.is_timed = "(" in message[0].rpartition("Iteration")[2]
        builder.loss.iterations.append(iteration)
        builder.loss.values.append(value)
        builder.clock.pending.append((self._prefix(message), TRAINING_NET, iteration))
        if process.debug:
            builder.add_debug_lines(iteration, process.debug)
            process.debug = {}

    def _rate(self, message: re.Match[str]) -> None:
        self._process.iteration = iteration = int(message[1])
        rate = self._process.builder.rate
        rate.values.append(read_number(message[3]))
        rate.iterations.append(iteration)

    def _output(self, message: re.Match[str]) -> None:
        words, value, process = message[4], read_number(message[5]), self._process
        net = TRAINING_NET if words[1] == "r" else process.test_net
        if (column := process.builder.outputs[net].get(words)) is None:
            is_loss = re.match(r"\s+\(\*", self._text[message.end() : message.end() + 5])
            column = process.builder.new_output(net, words, bool(is_loss))
        column.iterations.append(process.iteration)
        column.values.append(value)
        if net != TRAINING_NET:
            process.debug = {}  # They were the test's.
            process.builder.clock.pending.append((self._prefix(message), net, process.iteration))
            if process.builder.classes:
                process.builder.add_classes(net, words, process.iteration)

    def _plain_patch(self, message: re.Match[str]) -> None:
        process = self._process
        process.builder.tables[message[6]].pending.append((process.iteration, message[7]))

    def _patch(self, message: re.Match[str]) -> None:
        self._process.builder.tables[message[6]].add(self._process.iteration, message[8])

    def _debug_line(self, message: re.Match[str]) -> None:
        words, process = message[9], self._process
        if words not in process.debug and words not in process.builder.debug:
            process.builder.count_memory(words)
        process.debug[words] = read_number(message[10])

    # The other lines.

    def _other(self, message: re.Match[str]) -> None:
        text, prefix, process = message[Kind.OTHER], self._prefix(message), self._process
        run = process.builder.run
        if _FATAL.match(prefix):
            run.failure = run.failure or one_line(text.strip())
        if process.builder.scoring and process.builder.scoring.take(text):
            process.builder.count_memory(text, objects=0)
            return
        match recognise(text):
            case Event.CONNECTION, layer, top if "net.cpp:" in prefix:
                process.connect(layer, top)
            case Event.TOP_SHAPE, sizes:
                process.add_shape(sizes)
            case Event.TEST, iteration, net:
                self._test(int(iteration), int(net or 0))
            case Event.LAYER_TYPE, layer, kind:
                process.set_type(layer, kind)
            case Event.IMAGE_COUNT, count:
                process.add_count("images", int(count))
            case Event.RECORD_COUNT, what, count:
                process.add_count(what, int(count))
            case Event.WINDOW_COUNT, label, count:
                process.add_count(f"windows of class {label}", int(count))
            case Event.CLASS_SCORE, label, value:
                process.builder.count_memory(label, int(label not in process.builder.classes))
                process.builder.classes[label] = read_number(value)
            case (Event.TRAINING_NET,):
                self._before_training().begin_net(TRAIN)
            case Event.TEST_NET, net:
                process.begin_net(test_group(int(net or 0)))
            case (Event.NET_DUMP,):
                process.depth += 1
                self._begin_dump(process.building, message)
            case (Event.NET_BUILT,):
                process.end_net()
            case (Event.SOLVER_DUMP,):
                self._begin_solver()
                self._begin_dump("solver", message)
            case (Event.CPU,):
                self._begin_program().gpus = 0
            case Event.GPUS, numbers:
                self._begin_program().gpus = 1 + numbers.count(",")
            case (Event.NVCAFFE,):
                self._begin_program().splits_batch = True
            case Event.WORKER_COUNT, count:
                run.workers = max(int(count), 1)
            case Event.SEED, seed:
                run.seed = int(seed)
            case Event.WEIGHTS, paths:
                run.weights += paths.split(",")
                process.builder.count_memory(paths, paths.count(",") + 1)
            case Event.SNAPSHOT | Event.HISTORY, *path:
                run = self._before_training().builder.run
                run.snapshot = run.snapshot or "".join(path)
            case Event.SAVED, path, iteration:
                run.snapshots[path] = int(iteration)
                process.builder.count_memory(path)
            case Event.SCORING, count:
                process = self._before_training()
                process.builder.scoring = ScoringLines(int(count))
            case (Event.RESUMED_EXACTLY,):
                run.exact = True
            case (Event.SOLVING,):
                process.builder.clock.pending.append((prefix, TRAINING_NET, -1))
            case (Event.EARLY_STOP,):
                process.stopped_early = True
            case (Event.DONE,):  # The program says so after an early stop too.
                run.finished = not process.stopped_early
            case (Event.CUT_TEST,):
                process.iteration = -1  # Its outputs must not count for the iteration before.
                self._drop_line(message.start())
            case (Event.CUT_ITERATION | Event.CUT_VALUES,):
                self._drop_line(message.start())

    def _test(self, iteration: int, net: int) -> None:
        process = self._process
        if len(process.solvers) > 1 or len(process.turns) > 1:
            self._take_turns(lambda builder: builder.last_test.get(net, -1) < iteration)
        process.iteration = process.builder.last_test[net] = iteration
        process.test_net = net
        process.builder.classes.clear()

    # Which process and which run a line belongs to.

    def _follow_thread(self, message: re.Match[str]) -> int:
        """Turn to the process of this line. Returns where a line of another thread follows."""
        threads = _THREAD.findall(self._prefix(message))
        self._thread = threads[-1] if threads else ""
        # An unknown thread counts as part of the latest process, until it starts a run of its own.
        self._process = self._processes.get(self._thread, self._process)
        self._touched.update(self._process.turns)
        stamp = re.compile(rf":\d\d:\d\d\.\d{{6}} ++(?!{self._thread} )\d", re.ASCII)
        other = stamp.search(self._text, message.start())
        return other.start() if other else len(self._text)

    def _begin_program(self) -> Run:
        """For a line that only the `caffe` program prints, as it starts."""
        is_new_thread = self._processes and self._thread not in self._processes
        if self._process.builder.is_used or is_new_thread:
            self._start_again(keep_solvers=False)
        run = self._claim_thread().run
        run.is_script = False
        return run

    def _begin_solver(self) -> None:
        if self._process.builder.is_used:
            self._start_again(keep_solvers=True)
        builder = self._claim_thread()
        builder.solvers = self._process.solvers
        builder.solvers.append(builder)

    def _before_training(self) -> Process:
        """For a line that comes before a run's first iteration."""
        if self._process.builder.has_numbers:
            self._start_again(keep_solvers=True)
        return self._process

    def _claim_thread(self) -> RunBuilder:
        self._processes[self._thread], self._process.builder.thread = self._process, self._thread
        return self._process.builder

    def _find_solver(self, iteration: int) -> Process:
        """For a loss that does not simply follow the one before it."""
        solvers, earlier = self._process.solvers, self._process.builder.loss.iterations
        starts_anew = len(earlier) > 2 and iteration <= earlier[0] and iteration < earlier[-1]
        if self._thread not in self._processes or (starts_anew and len(solvers) < 2):
            self._start_again(keep_solvers=False)  # The log lacks this run's first lines.
        elif len(solvers) != 1:
            self._take_turns(lambda builder: builder.last_loss < iteration)
        return self._process

    def _take_turns(self, is_due: Callable[[RunBuilder], bool]) -> None:
        process = self._process
        due = next(filter(is_due, process.turns), None)
        if due is None and len(process.turns) < _MOST_TURNS:
            process.turns.append(due := self._new_builder())
            for builder in process.turns:
                builder.turns, builder.solvers = process.turns, process.solvers
        process.builder = due or process.builder

    def _start_again(self, keep_solvers: bool) -> None:
        """Begin another run. `keep_solvers`: a script may go on, with those that it has built."""
        solvers = self._process.solvers if keep_solvers and self._thread in self._processes else []
        self._process = Process(self._new_builder(), solvers=solvers)
        self._processes[self._thread] = self._process

    def _new_builder(self) -> RunBuilder:
        if self._builders:
            self._check_size()
        self._position += 1
        self._builders.append(builder := RunBuilder(self._path, self._thread, self._position))
        self._touched.add(builder)
        return builder

    def _check_size(self) -> None:
        """A small gzip file can unpack to any length."""
        self._size += sum(builder.catch_up() for builder in self._touched)
        self._touched = set(self._process.turns)
        if self._size > MOST_BYTES:
            raise DataError(
                f"{self._path}: by line {self._line}, its numbers and names would take more than "
                f"{MOST_BYTES // 2**20} MiB of memory. Split the log, or filter out debug_info."
            )

    # The dumps, which take many lines.

    def _begin_dump(self, name: str | None, message: re.Match[str]) -> None:
        run = self._process.builder.run
        if name and name not in run.dumps and self._process.depth <= 1:
            self._check_size()
            margin = found.start() if (found := GLOG_START.search(self._prefix(message))) else 0
            self._dump = run, name, DumpReader(self._line_at(message.end()) + 1, margin)
            self._read_dump(self._text.index("\n", message.end()) + 1)

    def _read_dump(self, offset: int) -> None:
        while self._dump and (end := self._text.find("\n", offset)) >= 0:
            self._process.builder.count_memory(line := self._text[offset:end])
            if not self._dump[2].take(line):
                self._end_dump(ended=True)
            offset = end + 1

    def _end_dump(self, ended: bool) -> None:
        if self._dump:
            (run, name, reader), self._dump = self._dump, None
            if (dump := reader.finish(ended)).text:
                run.dumps[name] = dump
            if reader.skipped and dump.complete:
                run.notes.append(f"The dump at line {dump.line} has foreign lines, passed over.")

    # Places in the text.

    def _prefix(self, message: re.Match[str]) -> str:
        """What stands before a message on its line."""
        end = message.start()
        earliest = end - _LONGEST_PREFIX if end > _LONGEST_PREFIX else 0
        return self._text[self._text.rfind("\n", earliest, end) + 1 or earliest : end]

    def _drop_line(self, offset: int) -> None:
        self._process.builder.cut_lines.append(self._line_at(offset))

    def _line_at(self, offset: int) -> int:
        """The offsets must not go back."""
        self._line += self._text.count("\n", self._counted, offset)
        self._counted = offset
        return self._line
