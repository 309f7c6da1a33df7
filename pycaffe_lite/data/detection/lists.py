"""SSD's text files: label maps, and lists of images with their sizes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pycaffe_lite.errors import DataError, DefinitionError, one_line
from pycaffe_lite.formats import files, prototxt
from pycaffe_lite.formats.caffe_pb2 import LabelMap, LabelMapItem


class Sized(NamedTuple):
    name: str
    height: int
    width: int


def lines(path: str, pattern: str, form: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The place and the pattern's groups of each line that is not blank. `form` describes one."""
    compiled = re.compile(pattern)
    for number, line in enumerate(files.read_list(path), 1):
        if line := line.strip():
            if not (found := compiled.fullmatch(line)):
                raise DataError(f'{path}:{number}: expected {form}, not "{one_line(line):.80}".')
            yield f"{path}:{number}", found.groups()


def read_sizes(path: str) -> list[Sized]:
    size = r"0*([1-9][0-9]{0,8})"
    found = lines(path, rf"(.*\S)\s+{size}\s+{size}", "a name, a height and a width")
    return [Sized(name, int(height), int(width)) for _, (name, height, width) in found]


def read_label_map(path: str, unique: Literal["name", "label"] | None) -> list[LabelMapItem]:
    """No two items may agree in the field `unique`."""
    try:
        located = prototxt.parse(files.read_text(path, DataError), LabelMap(), path)
    except DefinitionError as error:
        raise DataError(str(error)) from None
    if not (items := list(located.message.item)):
        raise DataError(f'{path} is no label map: it has no `item {{ name: "…" label: … }}`.')
    seen: dict[object, object] = {}
    for item, place in zip(items, located.place.fields["item"], strict=True):
        if not (item.HasField("name") and item.HasField("label")):
            raise DataError(f"{place}: this item needs a name and a label.")
        if unique and (first := seen.setdefault(key := getattr(item, unique), place)) is not place:
            raise DataError(f"{place}: the {unique} {key!r} is taken by the item at {first}.")
    return items
