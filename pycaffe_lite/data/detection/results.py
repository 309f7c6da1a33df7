"""`save_output_param`: a test's detections, in the files that the benchmarks' own tools score."""

from __future__ import annotations

import json
import re
from pathlib import Path

import numpy as np

from pycaffe_lite import glog
from pycaffe_lite.data.detection import lists
from pycaffe_lite.data.detection.resizing import Resize, in_pixels
from pycaffe_lite.errors import DataError, DefinitionError, OutputError, not_one_of
from pycaffe_lite.formats import output_files
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.formats.caffe_pb2 import DetectionOutputParameter
from pycaffe_lite.formats.run_state import State

FORMATS = ("VOC", "COCO", "ILSVRC")


class ResultFiles:
    """Gathers the detections of `num_test_image` images, writes them, and starts anew."""

    def __init__(self, layer: DetectionOutputParameter, folder: str, inputs: list[str]) -> None:
        """`inputs` are the files that the run reads, which it will not replace."""
        self._options = options = layer.save_output_param
        if options.output_format not in FORMATS:
            raise not_one_of("output_format", options.output_format, FORMATS)
        self._sizes = lists.read_sizes(options.name_size_file)
        items = lists.read_label_map(options.label_map_file, "label")
        self._folder, self._inputs = folder, inputs
        self._resize = Resize(options.resize_param) if options.HasField("resize_param") else None
        stated = options.HasField("num_test_image")
        self._count = options.num_test_image if stated else len(self._sizes)
        if not 0 < self._count <= len(self._sizes):
            raise DefinitionError(
                f"num_test_image is {self._count}, but {options.name_size_file} has "
                f"{len(self._sizes)} images."
            )
        names = {item.label: item.name for item in items}
        labels = [x for x in range(layer.num_classes) if x != layer.background_label_id]
        for label in labels:
            if label not in names:
                raise DataError(f"{options.label_map_file} has no item with the label {label}.")
            if options.output_format == "VOC" and re.search(r"[/\\\0]", names[label]):
                raise DataError(f'{options.label_map_file}: "{names[label]}" can name no file.')
        self._names = {label: names[label] for label in labels}
        self._rows: list[Floats] = []  # for each image: class, score and the box in pixels

    def add(self, detections: Floats, images: int) -> None:
        """The rows of DetectionOutput, for a batch of so many images."""
        for image in range(images):
            rows = detections[(detections[:, 0] == image) & (detections[:, 1] != -1), 1:]
            _, height, width = self._sizes[len(self._rows)]
            rows[:, 2:] = in_pixels(np.nan_to_num(rows[:, 2:]), height, width, self._resize)
            self._rows.append(rows)
            if len(self._rows) == self._count:
                self._write()

    def _write(self) -> None:
        counts, rows, self._rows = list(map(len, self._rows)), np.concatenate(self._rows), []
        images = np.repeat([each.name for each in self._sizes[: self._count]], counts).tolist()
        labels, scores = rows[:, 0].astype(int), rows[:, 1].tolist()
        # The fork rounds a corner and the sides to hundredths. Its text files then cut those off.
        hundredths = np.hstack([rows[:, 2:4], rows[:, 4:] - rows[:, 2:4]]) * np.float32(100)
        found = np.trunc(hundredths.astype(np.float64) + np.copysign(0.5, hundredths)) / 100
        if self._options.output_format == "COCO":
            entries = (
                {
                    "image_id": _id(image),
                    "category_id": _id(self._names[x]),
                    "bbox": box,
                    "score": s,
                }
                for image, x, box, s in zip(images, labels, found.tolist(), scores, strict=True)
            )
            self._save(".json", "[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n")
            return
        whole = found.astype(int)
        whole[:, 2:] += whole[:, :2]
        ends = list(map("{:g} {} {} {} {}\n".format, scores, *whole.T.tolist()))
        if self._options.output_format == "ILSVRC":
            self._save(".txt", "".join(map("{} {} {}".format, images, labels, ends)))
            return
        for label, name in self._names.items():
            own = np.flatnonzero(labels == label)
            self._save(f"{name}.txt", "".join(f"{images[i]} {ends[i]}" for i in own))

    def _save(self, ending: str, text: str) -> None:
        path = Path(self._folder, self._options.output_name_prefix + ending)
        try:
            with output_files.failing_as(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                if path.exists() and any(
                    Path(x).exists() and path.samefile(x) for x in self._inputs
                ):
                    raise OutputError(f"{path} is an input of this run.")
            output_files.write_bytes(path, text.encode(errors="surrogateescape"))
        except OutputError as error:  # As in the fork, this does not end a training.
            glog.warn(f"The detections are not saved: {error}")

    def save(self) -> State:
        rows = np.concatenate([np.zeros((0, 6), np.float32), *self._rows])
        return {"rows": rows, "counts": list(map(len, self._rows))}

    def load(self, state: State) -> None:
        if len(state["counts"]) >= self._count:
            raise DataError("it had gathered more images than num_test_image.")
        self._rows = np.split(state["rows"].reshape(-1, 6), np.cumsum(state["counts"], dtype=int))[
            :-1
        ]


def _id(name: str) -> int | str:
    return int(name) if re.fullmatch(r"-?[0-9]{1,18}", name) else name
