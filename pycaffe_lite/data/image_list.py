"""Text files that list images, one on a line with its label."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from pycaffe_lite.data import images
from pycaffe_lite.data.datum import Records
from pycaffe_lite.errors import DataError, at
from pycaffe_lite.formats import files
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.schema import Message
from pycaffe_lite.logs import glog
from pycaffe_lite.rng import RandomStream

_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?")
_LEADING_INTEGER = re.compile(r"[-+]?[0-9]{1,10}")


class Listed(NamedTuple):
    name: str
    label: int
    line: int


def read(path: str) -> list[Listed]:
    """The label follows the last space or tab. As in Caffe, only its leading digits count."""
    found, odd = [], []
    for number, line in enumerate(files.read_text(path, DataError).split("\n"), 1):
        if not (line := line.strip()):
            continue
        name, last = [line, *line.rsplit(None, 1)][-2:]
        if not _NUMBER.fullmatch(last):
            name = last = line
        digits = _LEADING_INTEGER.match(last)
        found.append(Listed(name, int(digits[0]) if digits else 0, number))
        if not (digits and digits[0] == last and name != line):
            odd.append(found[-1])
    if not found:
        raise DataError(f"{path} lists no images.")
    if odd:
        glog.warn(
            f"{path}:{odd[0].line}: this line does not end in a whole number, and gets the label "
            f"{odd[0].label}, as in Caffe. Lines like it: {len(odd)}."
        )
    return found


class ImageList:
    """Goes through the list without end. With a generator, shuffles it before each round."""

    def __init__(
        self, options: Message, listed: list[Listed], shuffler: RandomStream | None
    ) -> None:
        self._options, self._listed, self._shuffler = options, listed, shuffler
        self.position = 0
        self._start_round()

    def peek(self) -> Records:
        return self._load([self._listed[self.position]])

    def read(self, count: int) -> Records:
        chosen = []
        for _ in range(count):
            chosen.append(self._listed[self.position])
            self.position += 1
            if self.position == len(self._listed):
                self._start_round()
        return self._load(chosen)

    def _start_round(self) -> None:
        self.position = 0
        if self._shuffler is not None:
            self._shuffler.shuffle(self._listed)

    def _load(self, chosen: Sequence[Listed]) -> Records:
        options, found, shapes = self._options, [], dict[Shape, str]()
        for each in chosen:
            path = options.root_folder + each.name
            with at(f"{options.source}:{each.line}"):
                found.append(
                    images.read(path, options.is_color, options.new_height, options.new_width)
                )
            shapes.setdefault(found[-1].shape, path)
        return Records(found, [each.label for each in chosen], shapes)
