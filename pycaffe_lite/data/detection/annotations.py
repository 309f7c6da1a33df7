"""The files that say what an image shows: VOC's XML, COCO's JSON for one image, and plain text."""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from pycaffe_lite import glog
from pycaffe_lite.data.detection import boxes, lists
from pycaffe_lite.errors import DataError, at, one_line
from pycaffe_lite.formats import files
from pycaffe_lite.formats.caffe_pb2 import AnnotatedDatum, AnnotationGroup

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_LINE = "line of the file"  # No attribute in XML can have this name.
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\w+);)")


class _Object(NamedTuple):
    place: str
    label: int
    corners: Sequence[float]  # in pixels
    difficult: bool


class Annotations:
    """Reads them, and gathers what is odd, so that one line can stand for thousands."""

    def __init__(self, label_type: str, labels: Mapping[str, int], label_map: str) -> None:
        self._read = {"xml": self._xml, "json": self._json, "txt": self._txt}[label_type]
        self._labels, self._label_map = labels, label_map
        self._odd, self._first = Counter[str](), dict[str, str]()

    def note(self, place: str, oddity: str) -> None:
        self._odd[oddity] += 1
        self._first.setdefault(oddity, place)

    def report(self) -> None:
        for oddity, count in self._odd.items():
            glog.warn(f"{self._first[oddity]}: {oddity} Cases like it: {count}.")

    def add_to(self, record: AnnotatedDatum, path: str, size: tuple[int, int]) -> None:
        """`size` is the height and width of the image's file."""
        stated, objects = self._read(path)
        if stated and min(stated) <= 0:
            raise DataError(f"{path}: the image's height and width must be above 0, not {stated}.")
        if stated and stated != size:
            self.note(path, "the stated size is not the image's. The boxes are read by that size.")
        whole, groups = boxes.extent(*(stated or size)), dict[int, AnnotationGroup]()
        for place, label, corners, difficult in objects:
            shares = np.array(corners, np.float32) / whole
            if (shares[:2] >= shares[2:]).any():
                self.note(place, "the box is empty or inside out, so training will drop it.")
            elif shares.min() < 0 or shares.max() > 1:
                self.note(place, "the box reaches beyond the image.")
            if label not in groups:
                groups[label] = record.annotation_group.add(group_label=label)
            box = dict(zip(_CORNERS, shares.tolist(), strict=True), difficult=difficult)
            groups[label].annotation.add(instance_id=len(groups[label].annotation), bbox=box)

    def _label(self, name: str) -> int:
        if name not in self._labels:
            raise DataError(f'the class "{one_line(name):.80}" is not in {self._label_map}.')
        return self._labels[name]

    def _xml(self, path: str) -> tuple[tuple[int, int] | None, list[_Object]]:
        root = _parse_xml(path)
        if root.tag != "annotation":
            raise DataError(f"{path} is no VOC annotation: its root is <{root.tag:.40}>.")
        objects = []
        for element in root.iterfind("object"):
            with at(place := f"{path}:{element.get(_LINE)}"):
                objects.append(self._xml_object(element, place))
        return _size(root.findtext("size/height"), root.findtext("size/width")), objects

    def _xml_object(self, element: Element, place: str) -> _Object:
        tags = [child.tag for child in element]
        if (tags.count("name"), tags.count("bndbox")) != (1, 1):
            raise DataError("an <object> needs one <name> and one <bndbox>.")
        texts = [element.findtext(f"bndbox/{name}", "").strip() for name in _CORNERS]
        corners = [_number(text, f"<{name}>") for name, text in zip(_CORNERS, texts, strict=True)]
        if not all(text.lstrip("+-").isdigit() for text in texts):
            self.note(place, "a corner is no whole number. It is kept; the fork would read 0.")
        difficult = element.findtext("difficult", "").strip() == "1"
        if difficult and tags.index("difficult") > tags.index("bndbox"):
            self.note(place, "<difficult> after <bndbox> is not read, as in the fork.")
            difficult = False
        return _Object(place, self._label(element.findtext("name", "").strip()), corners, difficult)

    def _json(self, path: str) -> tuple[tuple[int, int] | None, list[_Object]]:
        try:
            root = json.loads(files.read_text(path, DataError))
        except json.JSONDecodeError as error:
            raise DataError(f"{path}:{error.lineno}: this is no JSON: {error.msg}.") from None
        except (RecursionError, ValueError):
            raise DataError(f"{path} is nested too deeply, or holds a huge number.") from None
        if not isinstance(listed := _member(root, "annotation"), list):
            raise DataError(f'{path} needs a list "annotation", of the objects in one image.')
        objects = []
        for number, each in enumerate(listed, 1):
            with at(place := f"{path}: annotation {number}"):
                box, name = _member(each, "bbox"), _member(each, "category_id")
                if not (isinstance(box, list) and len(box) == 4) or name is None:
                    raise DataError('it needs a "category_id", and a "bbox" of four numbers.')
                sides = np.array([_number(x, '"bbox"') for x in box], np.float32)
                corners = [*sides[:2], *(sides[:2] + sides[2:])]
                crowd = str(each.get("iscrowd", 0)).lstrip("0").isdigit()
                objects.append(_Object(place, self._label(str(name)), corners, crowd))
        image = _member(root, "image")
        return _size(_member(image, "height"), _member(image, "width")), objects

    def _txt(self, path: str) -> tuple[None, list[_Object]]:
        return None, list(_listed_objects(path))


def _listed_objects(path: str) -> Iterator[_Object]:
    pattern, form = r"(\d{1,9})" + r"\s+(\S+)" * 4, "a label, left, top, right and bottom"
    for place, (label, *texts) in lists.lines(path, pattern, form):
        with at(place):
            corners = [_number(text, "a corner") for text in texts]
        yield _Object(place, int(label), corners, False)


def _member(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def _number(value: object, what: str) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not abs(number) < 2**31:
        raise DataError(f'{what} needs a number, not "{one_line(str(value)):.40}".')
    return number


def _size(height: object, width: object) -> tuple[int, int] | None:
    """As in the fork, anything but two whole numbers leaves it to the image."""
    found = re.fullmatch(r"\s*(-?\d{1,9})\s*,\s*(-?\d{1,9})\s*", f"{height},{width}")
    return (int(found[1]), int(found[2])) if found else None


def _parse_xml(path: str) -> Element:
    """No entity is ever expanded, and no other file is opened. The fork takes a bare & too."""
    text = _BARE_AMPERSAND.sub("&amp;", files.read_text(path, DataError))
    content = text.lstrip()
    skipped = text.count("\n", 0, len(text) - len(content))
    parser, tree = expat.ParserCreate("utf-8"), TreeBuilder()

    def refuse(*_: object) -> None:
        line = parser.CurrentLineNumber + skipped
        raise DataError(f"{path}:{line}: an annotation may not declare entities.")

    def start(tag: str, _: object) -> None:
        tree.start(tag, {_LINE: str(parser.CurrentLineNumber + skipped)})

    parser.EntityDeclHandler, parser.StartElementHandler = refuse, start
    parser.EndElementHandler, parser.CharacterDataHandler = tree.end, tree.data
    try:
        parser.Parse(content.encode(errors="replace"), True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise DataError(f"{path}:{error.lineno + skipped}: this is no XML: {cause}.") from None
    return tree.close()
