"""SSD's tools: a database of images with boxes, a list of the images' sizes, and a label map."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pycaffe_lite import glog
from pycaffe_lite.data import images
from pycaffe_lite.data.detection import lists
from pycaffe_lite.data.detection.annotations import Annotations
from pycaffe_lite.data.sources.db import datum
from pycaffe_lite.data.sources.image_list import Listed
from pycaffe_lite.errors import DataError, DefinitionError, at
from pycaffe_lite.formats import files, output_files, own_inputs, text_dump
from pycaffe_lite.formats.caffe_pb2 import AnnotatedDatum, LabelMap
from pycaffe_lite.formats.paths import Finder
from pycaffe_lite.workflows.data_tools import ImageSet, below, progress

# A path with spaces is taken to end at its first suffix that a space follows.
_IMAGE = r"(\S+(?=\s+\S+$)|.*?\.\w+(?=\s))"


@dataclass
class AnnotatedSet(ImageSet):
    """The flags of `convert_annoset`."""

    detection: bool = True
    label_type: str = "xml"
    label_map_file: str = ""
    check_label: bool = False
    min_dim: int = 0
    max_dim: int = 0

    tags = ("convert_annoset.cpp:119", "convert_annoset.cpp:122", "convert_annoset.cpp:201")

    def listed(self, path: str) -> list[Listed]:
        """For detection, a label is the number of an annotation file."""
        if not self.detection:
            return super().listed(path)
        if not self.label_map_file and self.label_type != "txt":
            raise DefinitionError("annotations name their classes, so give --label_map_file.")
        items = []
        if self.label_map_file:
            items = lists.read_label_map(self.label_map_file, "name" if self.check_label else None)
        labels = {item.name: item.label for item in items}
        self._annotations = Annotations(self.label_type, labels, self.label_map_file)
        found = list(lists.lines(path, rf"{_IMAGE}\s+(.+)", "an image and its annotation file"))
        if not found:
            raise DataError(f"{path} lists no images.")
        self._files, self._find = [pair[1] for _, pair in found], Finder(path, path)
        return [
            Listed(pair[0], number, int(place.rpartition(":")[2]))
            for number, (place, pair) in enumerate(found)
        ]

    def convert(
        self, list_path: str, database: str, backend: str, shuffle: bool, seed: int | None
    ) -> None:
        super().convert(list_path, database, backend, shuffle, seed)
        if self.detection:
            self._annotations.report()

    def image(self, path: str) -> images.Image:
        image = images.read(path, not self.gray)
        self._size = height, width = image.shape[1], image.shape[2]
        if not (self.min_dim or self.max_dim):
            resizes = self.resize_height and self.resize_width
            return images.resize(image, self.resize_height, self.resize_width) if resizes else image
        short, long = np.float32(min(height, width)), np.float32(max(height, width))
        factor = max(np.float32(self.min_dim) / short, np.float32(1))
        if self.max_dim and int(factor * long) > self.max_dim:
            factor = np.float32(self.max_dim) / long
        if factor * short <= 0.5:
            raise DataError(f"--max_dim leaves nothing of {path}.")
        scale = {"fx": float(factor), "fy": float(factor)}
        pixels = images.opencv().resize(image.transpose(1, 2, 0), (0, 0), **scale)
        return np.atleast_3d(pixels).transpose(2, 0, 1)

    def value(self, path: str, image: images.Image, label: int) -> bytes:
        record = AnnotatedDatum()
        record.datum.ParseFromString(datum.encode(image, -1 if self.detection else label, True))
        if self.encoded or self.encode_type:
            suffix, wanted = Path(path).suffix[1:].lower(), self.encode_type.lower()
            # Unlike convert_imageset, it encodes every image anew if no type is given.
            as_it_is = wanted in (suffix, suffix.replace("jpeg", "jpg")) and not any(
                (self.resize_height, self.resize_width, self.min_dim, self.max_dim)
            )
            record.datum.encoded = True
            record.datum.data = (
                files.read_bytes(path, DataError)
                if as_it_is
                else images.encode(image, wanted or suffix)
            )
        if self.detection:
            record.type = record.BBOX
            if os.path.exists(file := self._find(below(self.root, self._files[label]))):  # noqa: PTH110
                self._annotations.add_to(record, file, self._size)
            else:
                self._annotations.note(file, "there is no such file, so its image has no objects.")
        return record.SerializeToString()


def write_sizes(root: str, list_path: str, output: str, name_id_file: str = "") -> None:
    """A line for each image: its file's name without the suffix, or its id; height; width."""
    found, find = [], Finder(list_path, list_path)
    with own_inputs.protected_from(output):
        ids = _read_ids(name_id_file) if name_id_file else None
        listed = list(lists.lines(list_path, rf"(?:{_IMAGE}\s.*|(.*))", "an image"))
        glog.caffe("get_image_size.cpp:61", f"A total of {len(listed)} images.")
        for place, (first, alone) in progress(listed):
            name = Path((first or alone).replace("\\", "/")).stem
            with at(place):
                _, height, width = images.read(find(below(root, first or alone)), True).shape
                if ids is not None and name not in ids:
                    raise DataError(f'{name_id_file} has no id for "{name}".')
            found.append(f"{name if ids is None else ids[name]} {height} {width}\n")
    output_files.write_bytes(output, "".join(found).encode(errors="surrogateescape"))
    glog.caffe("get_image_size.cpp:105", f"Processed {len(found)} files.")


def _read_ids(path: str) -> dict[str, int]:
    ids: dict[str, int] = {}
    for place, (name, number) in lists.lines(path, r"(.*\S)\s+(-?\d{1,18})", "a name and an id"):
        if name in ids:
            raise DataError(f'{place}: "{name}" has an id already.')
        ids[name] = int(number)
    return ids


def write_label_map(source: str, output: str, background: bool, delimiters: str) -> None:
    """Each line of `source` holds a name; or that and a label; or those and a name to display."""
    found, counts = LabelMap(), set[int]()
    if background:
        found.item.add(name="none_of_the_above", label=0, display_name="background")
    with own_inputs.protected_from(output):
        listed = list(lists.lines(source, "(.*)", "a class"))
    for place, (line,) in listed:
        fields = re.split(f"[{re.escape(delimiters)}]", line) if delimiters else [line]
        counts.add(len(fields))
        if len(counts) > 1 or len(fields) > 3:
            raise DataError(
                f"{place}: it has {len(fields)} fields. All lines need the same number, 1 to 3. "
                "See --delimiter."
            )
        label = fields[1].strip() if fields[1:] else str(len(found.item))
        if not re.fullmatch(r"[-+]?\d{1,9}", label):
            raise DataError(f'{place}: the label "{label:.40}" is no whole number.')
        if re.search(r"[\ud800-\udfff]", line):
            raise DataError(f"{place}: this line is not UTF-8.")
        found.item.add(name=fields[0], label=int(label), display_name=[fields[0], *fields[2:]][-1])
    if not listed:
        raise DataError(f"{source} lists no classes.")
    output_files.write_bytes(output, f"{text_dump.dump(found)}\n".encode())
