"""AnnotatedDatum records as arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from pycaffe_lite.data.detection import boxes
from pycaffe_lite.data.detection.boxes import CLASS, COLUMNS, CORNERS
from pycaffe_lite.data.sources.db import datum
from pycaffe_lite.data.sources.db.store import Entry
from pycaffe_lite.errors import DataError
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.formats.caffe_pb2 import AnnotatedDatum


class Sample(NamedTuple):
    name: str  # of the record, for messages
    pixels: NDArray[Any]
    encoded: bool
    size: tuple[int, int]  # The height and width that the record states, by which boxes are moved.
    objects: Floats  # rows of labels, with the image number 0
    has_type: bool  # Without one it is a record for classification.
    label: int | None


def parse(entry: Entry, source: str) -> AnnotatedDatum:
    name = datum.describe(source, entry[0])
    try:
        record = AnnotatedDatum.FromString(entry[1])
    except DecodeError:
        raise DataError(f"{name} is not an AnnotatedDatum message, or is damaged.") from None
    if not record.HasField("datum"):
        raise DataError(
            f"{name} is not an AnnotatedDatum message: it holds no datum. Make the database with "
            "convert_annoset, or read it with a Data layer."
        )
    return record


def objects_of(record: AnnotatedDatum) -> Floats:
    rows = [
        (0, group.group_label, each.instance_id, b.xmin, b.ymin, b.xmax, b.ymax, b.difficult)
        for group in record.annotation_group
        for each in group.annotation
        for b in [each.bbox]
    ]
    return np.array(rows, np.float32).reshape(-1, COLUMNS)


def decode(entry: Entry, source: str, color: bool | None, warn: Callable[[str], object]) -> Sample:
    """`color` is as for a Datum. `warn` is told of boxes that can never be learned."""
    record, name = parse(entry, source), datum.describe(source, entry[0])
    inner, objects = record.datum, objects_of(record)
    corners = objects[:, CORNERS]
    if (bad := ~np.isfinite(corners).all(1) | (objects[:, CLASS] < 0)).any():
        raise DataError(f"{name} has {_shown(objects[bad][0])}. That is no object.")
    if (lost := boxes.area(corners.clip(0, 1)) <= 0).any():
        warn(
            f"{name} has {_shown(objects[lost][0])}, which covers nothing of the image. Corners "
            "are shares of its width and height. Such boxes are dropped, as in the fork."
        )
    [image] = datum.decode([(entry[0], inner.SerializeToString())], source, color, warn).images
    stated = (inner.height, inner.width)
    return Sample(
        name,
        image.transpose(1, 2, 0),
        inner.encoded,
        stated if min(stated) > 0 else (image.shape[1], image.shape[2]),
        objects,
        record.HasField("type"),
        inner.label if inner.HasField("label") else None,
    )


def _shown(row: Floats) -> str:
    return f"a box of class {row[CLASS]:g} at ({', '.join(f'{x:g}' for x in row[CORNERS])})"
