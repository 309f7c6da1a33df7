"""Text files that list images, one on a line with its label."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pycaffe_lite import glog
from pycaffe_lite.data import images, sampling
from pycaffe_lite.data.batches import Records
from pycaffe_lite.data.order import Order, Share
from pycaffe_lite.data.selection import Table
from pycaffe_lite.errors import DataError, at
from pycaffe_lite.formats import files
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.caffe_pb2 import ImageDataParameter
from pycaffe_lite.formats.paths import Finder
from pycaffe_lite.rng import RandomStream

NUMBER = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?")
_WITH_LABELS = re.compile(rf"\.[A-Za-z]\w{{1,4}}(\s+{NUMBER.pattern})+$")
_LEADING_INTEGER = re.compile(r"[-+]?[0-9]+")


class Listed(NamedTuple):
    name: str
    label: int
    line: int


def read(path: str) -> list[Listed]:
    """The label follows the last space or tab. As in Caffe, only its leading digits count."""
    found, odd = [], []
    for number, line in enumerate(files.read_list(path), 1):
        if not (line := line.strip()):
            continue
        name, last = [line, *line.rsplit(None, 1)][-2:]
        if not NUMBER.fullmatch(last):
            name = last = line
        digits = _LEADING_INTEGER.match(last)
        label = float(digits[0]) if digits else 0
        if name != line and not -(2**31) <= label < 2**31:
            raise DataError(f"{path}:{number}: the label {last:.30} does not fit in 32 bits.")
        found.append(Listed(name, int(label) if -(2**31) <= label < 2**31 else 0, number))
        if not (digits and digits[0] == last and name != line):
            odd.append(found[-1])
    if not found:
        raise DataError(f"{path} lists no images.")
    several = [each for each in found if _WITH_LABELS.search(each.name)]
    if 2 * len(several) > len(found):
        raise DataError(
            f"{path}:{several[0].line}: the lines hold several labels, as the lists of multi-label "
            "forks do, but Caffe reads only one. For caffe_ocr's meaning, pass --dialect ocr."
        )
    if odd:
        glog.warn(
            f"{path}:{odd[0].line}: this line does not end in a whole number, and gets the label "
            f"{odd[0].label}, as in Caffe. Lines like it: {len(odd)}."
        )
    return found


class ImageList:
    """Goes through the list without end. With a generator, shuffles it before each round."""

    def __init__(
        self,
        options: ImageDataParameter,
        listed: list[Listed],
        shuffler: RandomStream | None,
        find: Finder,
        share: Share,
    ) -> None:
        self._options, self._listed, self._find, self._share = options, listed, find, share
        self.order = Order(len(listed), f"images in {options.source}", shuffler)
        self.order.start_round()
        find.moves.expect(options.root_folder + each.name for each in listed)

    def table(self) -> Table[Records]:
        return Table(len(self._listed), self._load)

    def labels(self) -> list[int]:
        return [each.label for each in self._listed]

    def sample(self) -> Iterator[bytes]:
        yield repr(self.labels()).encode()
        paths = [self._options.root_folder + each.name for each in self._listed]
        yield from sampling.listed_files(paths, self._find)

    def peek(self) -> Records:
        return self._load(self.order.peek(1))

    def read(self, count: int) -> Records:
        return self._load(self._next(count))

    def _next(self, count: int) -> list[int]:
        return self.order.take_share(count, self._share)

    def _load(self, indices: Sequence[int]) -> Records:
        options, found, shapes = self._options, [], dict[Shape, str]()
        for name, _, line in (self._listed[index] for index in indices):
            path = self._find(options.root_folder + name)
            with at(f"{options.source}:{line}"):
                image = images.read(path, options.is_color, options.new_height, options.new_width)
            found.append(image)
            shapes.setdefault(image.shape, path)
        return Records(found, [self._listed[index].label for index in indices], shapes)
