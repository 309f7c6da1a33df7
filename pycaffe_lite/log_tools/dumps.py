"""The solver and the nets that a log prints, read without a schema: a fork's fields are kept."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from pycaffe_lite.formats import text_syntax
from pycaffe_lite.formats.text_syntax import Entry, Scalar

GLOG_START = re.compile(r"[IWEF]\d{4}(?:\d{4})? \d\d:\d\d:\d\d")
_SOURCE_TAG = re.compile(r"\.(?:cpp|hpp|cu|py):\d+\] ")  # all that is left if times were cut off
_FIELD = re.compile(
    r"""\s*(?: (?P<open>[A-Za-z_]\w*\ \{) | (?P<close>\})
             | [A-Za-z_]\w*:\ (?:"(?:[^"\\]|\\.)*+"|-?(?:\d+\.?\d*(?:e[-+]?\d+)?|[A-Za-z_]\w*))
        )\s*""",
    re.VERBOSE | re.ASCII,
)


@dataclass
class Dump:
    text: str  # A line that was not part of it is left empty, so that line numbers hold.
    line: int  # in the log, of the first line of `text`
    complete: bool  # glog cuts a message after 30,000 characters, and many nets are longer.

    @cached_property
    def entries(self) -> list[Entry]:
        return _parsed(self.text)

    @property
    def layers(self) -> list[list[Entry]]:
        return blocks(self.entries, "layer") + blocks(self.entries, "layers")


@lru_cache(maxsize=8)  # A run that is started again prints the same dumps again.
def _parsed(text: str) -> list[Entry]:
    return text_syntax.parse(text, "the log")


class DumpReader:
    """Takes the lines after `Initializing ... from parameters:`, one at a time."""

    def __init__(self, first_line: int, margin: int) -> None:
        """`margin` is the width of what a launcher such as mpirun puts in front of each line."""
        self._first_line, self._margin = first_line, margin
        self._lines: list[str] = []
        self._depth = self._whole = 0  # `_whole` lines hold only blocks that are closed.
        self.skipped = 0

    def take(self, line: str) -> bool:
        """Returns whether there may be more. Intel Caffe has a log line before the first field."""
        is_message = GLOG_START.search(line) or _SOURCE_TAG.search(line)
        if is_message and (self._whole or self._depth or line.partition("] ")[2]):
            return False
        match = _FIELD.fullmatch(line) or _FIELD.fullmatch(line[self._margin :])
        depth = self._depth + bool(match["open"]) - bool(match["close"]) if match else -1
        if match is None or not 0 <= depth <= text_syntax.MAX_DEPTH:
            self.skipped += bool(self._depth and line.strip())
            self._lines.append("")
            return True
        self._lines.append(match[0].rstrip())
        self._depth = depth
        if not depth:
            self._whole = len(self._lines)
        return True

    def finish(self, ended: bool) -> Dump:
        """`ended`: a log line follows it, and not the end of the file."""
        text = "".join(f"{line}\n" for line in self._lines[: self._whole])
        return Dump(text, self._first_line, complete=ended and not self._depth)


def texts(entries: list[Entry], name: str) -> list[str]:
    return [e.value.text for e in entries if e.name == name and isinstance(e.value, Scalar)]


def text_of(entries: list[Entry], name: str, default: str = "") -> str:
    return next(iter(texts(entries, name)), default)


def blocks(entries: list[Entry], name: str) -> list[list[Entry]]:
    return [e.value for e in entries if e.name == name and isinstance(e.value, list)]
