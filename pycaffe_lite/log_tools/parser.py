"""The one parser of Caffe's logs, in all their dialects.

One expression finds the messages in a piece of text, and tells apart those with numbers, which are
nearly all of a long log. The rest go to `_remark`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from pycaffe_lite.errors import DataError
from pycaffe_lite.log_tools import columns
from pycaffe_lite.log_tools.columns import Wiring
from pycaffe_lite.log_tools.dumps import GLOG_START, DumpReader
from pycaffe_lite.log_tools.gathering import Column, read_number
from pycaffe_lite.log_tools.runs import Run
from pycaffe_lite.log_tools.sitting import TRAINING_NET, Sitting
from pycaffe_lite.logs.series_names import TRAIN, test_group

MOST_BYTES = 2**29  # of what is kept of one log

_LABELS = "|".join(re.escape(line.label) for line in columns.LINES)
# No E: after a cut, `0.3` and the next line's `E0101` would make a number.
_NUMBER = r"([^\s,E]{1,60}+)(?=[\s,])"
# Every search along a line is bounded, or one huge line of messages would take quadratic time.
_NAME = r"[^ \n]{0,300}+(?:\ [^=\n][^ \n]{0,300}+){0,10}+"
_LONGEST_PREFIX = 300
# PowerShell wraps long lines, hence \s for some of the spaces.
_MESSAGE = re.compile(
    rf"""\]\ (?<=\d\]\ )[ \t]*+(?:[\[(][\d.]+[\])][ \t]*+)?  # a fork's tag for the device
    (?: Iteration\ (\d{{1,18}}+)(?!,\ T)[^=\]]{{0,100}},\s+(?:loss\s+=\s+{_NUMBER}|lr\ =\ {_NUMBER})
      | (T(?:rain|est)\ net\ output\ \#\d{{1,9}}:\ {_NAME}(?=\ =)
         | Test\ (?:score\ \#\d{{1,9}}|loss)(?=:))
        (?:\ =|:)\s+{_NUMBER}
      | ({_LABELS}):
        (?: ((?:\d{{1,40}}+\.\d{{6}}\ )++)(?=\n[^-\dni])
          | ([-\w.\#() ]*+(?:\n(?:(?:\d+\.\d{{6}}|-?nan|inf)\ ?)++(?=\n))*+)(?=\n) )
      | (\[(?:For|Back)ward\]\ Layer\ [^\n]{{0,600}}\ (?:data|diff)):\ {_NUMBER}
      | (?=([^\n]{{0,2000}}))
    )""",
    re.VERBOSE | re.ASCII,
)
_LOSS, _RATE, _OUTPUT, _LABEL, _PLAIN_PATCH, _PATCH, _DEBUG, _OTHER = 2, 3, 5, 6, 7, 8, 10, 11

_REMARK = re.compile(
    rf"""Iteration\ (?P<testing>\d{{1,18}}),\ Testing\ net(?:\ \(\#(?P<tested>\d{{1,4}})\))?\s*$
      | (?P<cut>Iteration\ \d+(?:\ \([^)]*\)?)?,?(?:\ l[osr]*)?(?:\ =|\s*$|[IWEF]\d{{4}})
              | T(?:rain|est)\ net\ output | (?:{_LABELS}):)
      | Initializing\ (?P<dump>solver|net)\ from\ parameters
      | Creating\ (?P<net>training|test)(?:ing)?\ net(?:\ \(\#(?P<number>\d{{1,4}})\))?
      | (?P<built>Network\ initialization\ done)
      | (?P<solving>Solving\ )
      | Us(?:e|ing)\ (?P<device>CPU|GPU(?:s\ [\d, ]+|\ with\ device))
      | (?P<nvcaffe>This\ is\ NVCaffe)
      | No\ seed\ was\ given\.\ Using\ random_seed:\ (?P<seed>\d{{1,19}})\b
      | Finetuning\ from\ (?P<weights>.*\S)
      | (?:Resuming|Restoring\ previous\ solver\ status)\ from\ (?P<snapshot>.*\S)
      | (?P<restored>SGDSolver:\ restoring\ history)
      | Creating\ layer\ '(?P<typed>[^']*)'\ of\ type\ '(?P<type>.*)'
      | (?P<layer>.+?)\ (?P<arrow>->|<-)\ (?P<blob>.*\S)""",
    re.VERBOSE | re.ASCII,
)
_OBJECTS_OF_A_SERIES = 8
_FATAL = re.compile(r"F\d{4,8} \d\d:")
_ENDS_WHOLE = re.compile(r"(?:loss\)|[a-z]\.)\s*$")
_BARE_MESSAGE = re.compile(rf"(?m)^(?=[ \t]*[A-Z\[]|{_LABELS}|\S+ (?:->|<-) )")


def parse(pieces: Iterable[str], path: str) -> list[Run]:
    """One for each start of Caffe that the text holds, be it a resumed run or a failed one."""
    parser, has_prefixes = _Parser(path), False
    for piece in pieces:
        has_prefixes = has_prefixes or bool(re.search(r":\d+\] ", piece))
        parser.feed(
            piece if has_prefixes else _BARE_MESSAGE.sub("I0000 00:00:00 net.cpp:0] ", piece)
        )
    return parser.finish()


class _Parser:
    def __init__(self, path: str) -> None:
        self._path = path
        self._runs: list[Run] = []
        self._size_of_runs = 0
        self._text, self._counted, self._line = "", 0, 1  # `_line` is at the offset `_counted`.
        self._dump: tuple[str, DumpReader] | None = None
        # By the last group of `_MESSAGE` that has matched.
        self._handlers: dict[int | None, Callable[[re.Match[str]], None]] = {
            _LOSS: self._loss,
            _RATE: self._rate,
            _OUTPUT: self._output,
            _PLAIN_PATCH: self._plain_patch,
            _PATCH: self._patch,
            _DEBUG: self._debug_line,
            _OTHER: self._remark,
        }
        self._start_sitting()

    def _start_sitting(self) -> None:
        self._sitting = Sitting(self._path)
        self._iteration, self._test_net = -1, 0
        self._debug: dict[str, float] = {}  # These lines come before that of their iteration.
        self._building: str | None = TRAIN
        self._depth = 0  # of nets under construction: a recurrent layer builds one of its own

    def _next_sitting(self) -> None:
        self._sitting.catch_up()
        self._check_size()
        self._size_of_runs += self._sitting.size
        self._runs.append(self._sitting.finish())
        self._start_sitting()

    def finish(self) -> list[Run]:
        self._end_dump(ended=False)
        return [*self._runs, self._sitting.finish()]

    def feed(self, text: str) -> None:
        self._line_at(len(self._text))
        self._text, self._counted = text, 0
        if not text.endswith("\n"):
            if not _ENDS_WHOLE.search(text):
                if GLOG_START.search(text) or re.fullmatch(r"[IWEF][\d :]*", text):
                    self._sitting.cut_lines.append(self._line)
                return
            self._text = text = text + "\n"
        self._read_dump(0)
        handlers = self._handlers
        for match in _MESSAGE.finditer(text):
            try:
                handlers[match.lastindex](match)
            except ValueError:
                self._sitting.cut_lines.append(self._line_at(match.start()))
        self._sitting.catch_up()
        self._check_size()

    def _check_size(self) -> None:
        """A small gzip file can unpack to any length."""
        if self._size_of_runs + self._sitting.size > MOST_BYTES:
            raise DataError(
                f"{self._path}: by line {self._line}, its numbers and names would take more than "
                f"{MOST_BYTES // 2**20} MiB of memory. Split the log, or filter out debug_info."
            )

    def _loss(self, match: re.Match[str]) -> None:
        iteration, value = int(match[1]), read_number(match[_LOSS])
        if iteration < self._iteration:
            earlier = self._sitting.loss.iterations
            if len(earlier) > 2 and iteration <= earlier[0]:  # another run, without its first lines
                self._next_sitting()
        self._iteration, sitting = iteration, self._sitting
        sitting.loss.add(iteration, value)
        sitting.clock.pending.append((self._start_of_line(match.start()), TRAINING_NET, iteration))
        if self._debug:
            for words, value in self._debug.items():
                sitting.debug[words].add(iteration, value)
            self._debug = {}

    def _rate(self, match: re.Match[str]) -> None:
        self._iteration = int(match[1])
        self._sitting.rate.add(self._iteration, read_number(match[_RATE]))

    def _output(self, match: re.Match[str]) -> None:
        words, value = match[_OUTPUT - 1], read_number(match[_OUTPUT])
        net = TRAINING_NET if words[1] == "r" else self._test_net
        column = self._sitting.outputs[net].get(words) or self._new_output(net, words, match.end())
        column.add(self._iteration, value)
        if net != TRAINING_NET:
            self._debug = {}  # They were the test's.
            row = (self._start_of_line(match.start()), net, self._iteration)
            self._sitting.clock.pending.append(row)

    def _plain_patch(self, match: re.Match[str]) -> None:
        self._sitting.tables[match[_LABEL]].pending.append((self._iteration, match[_PLAIN_PATCH]))

    def _patch(self, match: re.Match[str]) -> None:
        self._sitting.tables[match[_LABEL]].add(self._iteration, match[_PATCH])

    def _debug_line(self, match: re.Match[str]) -> None:
        words, sitting = match[_DEBUG - 1], self._sitting
        self._debug[words] = read_number(match[_DEBUG])
        if words not in sitting.debug:
            sitting.keep(words, _OBJECTS_OF_A_SERIES)
            sitting.debug[words] = Column()

    def _new_output(self, net: int, words: str, end: int) -> Column:
        self._sitting.keep(words, _OBJECTS_OF_A_SERIES)
        if re.match(r"\s+\(\*", self._text[end : end + 5]):
            self._sitting.weighted.add((net, words))
        return self._sitting.outputs[net].setdefault(words, Column())

    def _remark(self, message: re.Match[str]) -> None:
        start = self._start_of_line(message.start())
        if _FATAL.match(start):
            self._sitting.run.failure = self._sitting.run.failure or message[_OTHER].strip()
        if not (said := _REMARK.match(message[_OTHER])):
            return
        if said["cut"]:
            raise ValueError(message[_OTHER])
        if said["testing"]:
            self._iteration, self._test_net = int(said["testing"]), int(said["tested"] or 0)
        elif said["solving"]:
            self._sitting.clock.pending.append((start, TRAINING_NET, -1))
        elif said["typed"] or said["layer"]:
            if "net.cpp:" in start or said["typed"]:
                self._wire(said)
        elif said["built"]:
            self._depth = max(self._depth - 1, 0)
            self._building = self._building if self._depth else None
        else:
            self._opening_line(said, start, message.end())

    def _opening_line(self, said: re.Match[str], start: str, offset: int) -> None:
        """One that comes before the first iteration."""
        begins = said["device"] or said["nvcaffe"] or said["dump"] == "solver"
        anew = begins or said["net"] == "training" or said["snapshot"] or said["restored"]
        if (anew and self._sitting.has_numbers) or (begins and "solver" in self._sitting.run.dumps):
            self._next_sitting()
        run = self._sitting.run
        if said["device"]:
            run.gpus = said["device"].startswith("GPU") + said["device"].count(",")
        elif said["nvcaffe"]:
            run.splits_batch = True
        elif said["seed"]:
            run.seed = int(said["seed"])
        elif said["weights"]:
            run.weights += said["weights"].split(",")
            self._sitting.keep(said["weights"], said["weights"].count(",") + 1)
        elif said["snapshot"] or said["restored"]:
            run.snapshot = run.snapshot or said["snapshot"] or ""
        elif said["net"]:
            net = TRAIN if said["net"] == "training" else test_group(int(said["number"] or 0))
            self._building, self._depth = None if net in run.dumps else net, 0
        else:
            self._depth += said["dump"] == "net"
            name = self._building if said["dump"] == "net" else "solver"
            if name and name not in run.dumps and self._depth <= 1:
                self._check_size()
                margin = found.start() if (found := GLOG_START.search(start)) else 0
                self._dump = name, DumpReader(self._line_at(offset) + 1, margin)
                self._read_dump(self._text.index("\n", offset) + 1)

    def _wire(self, said: re.Match[str]) -> None:
        if self._building is None or self._depth > 1:
            return
        name = said["typed"] or said["layer"]
        self._sitting.keep(said[0])
        layer = self._sitting.wiring[self._building].setdefault(name, Wiring(name))
        if said["typed"]:
            layer.kind = said["type"]
        elif said["arrow"] == "<-":
            layer.bottoms += 1
        elif not said["blob"].endswith(("(in-place)", "(automatic)")):
            layer.new_tops.append(said["blob"])

    def _read_dump(self, offset: int) -> None:
        while self._dump and (end := self._text.find("\n", offset)) >= 0:
            self._sitting.keep(line := self._text[offset:end])
            if not self._dump[1].take(line):
                self._end_dump(ended=True)
            offset = end + 1

    def _end_dump(self, ended: bool) -> None:
        if self._dump:
            (name, reader), run, self._dump = self._dump, self._sitting.run, None
            if (dump := reader.finish(ended)).text:
                run.dumps[name] = dump
            if reader.skipped and dump.complete:
                run.notes.append(f"The dump at line {dump.line} has foreign lines, passed over.")

    def _start_of_line(self, offset: int) -> str:
        earliest = offset - _LONGEST_PREFIX if offset > _LONGEST_PREFIX else 0
        return self._text[self._text.rfind("\n", earliest, offset) + 1 or earliest : offset]

    def _line_at(self, offset: int) -> int:
        """The offsets must not go back."""
        self._line += self._text.count("\n", self._counted, offset)
        self._counted = offset
        return self._line
