"""Several labels for one image, as caffe_ocr has them in its records and lists."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from pycaffe_lite.data.sources.db import datum
from pycaffe_lite.data.sources.db.store import Entry
from pycaffe_lite.data.sources.image_list import NUMBER, Listed
from pycaffe_lite.errors import DataError
from pycaffe_lite.formats import files, wire
from pycaffe_lite.formats.blobs import Floats

_LABEL = 5  # the number of Datum's field

_VALUE = re.compile(rf"{NUMBER.pattern}|[-+]?\.\d+")


def of_record(entry: Entry, source: str) -> list[int]:
    try:
        found = [part for part in wire.fields(memoryview(entry[1])) if part.number == _LABEL]
        return [label for part in found for label in wire.integers(part.content)]
    except wire.WireError as error:
        raise DataError(f"{datum.describe(source, entry[0])} is damaged: {error}.") from None


def of_records(stored: Sequence[Entry], source: str, count: int) -> Floats:
    rows = [of_record(entry, source) for entry in stored]
    for (key, _), row in zip(stored, rows, strict=True):
        if len(row) != count:
            raise DataError(f"{datum.describe(source, key)} {_other_count(len(row), count)}")
    return np.array(rows, np.float32)


def encoded(labels: Iterable[int]) -> bytes:
    """At the end of a Datum, these bytes give it further labels."""
    return b"".join(piece for label in labels for piece in wire.integer_field(_LABEL, label))


def read_list(path: str, fractions: bool = False) -> tuple[list[Listed], NDArray[np.float64]]:
    """The images, and a row of labels for each. An image's `label` is the index of its row."""
    listed, rows = list[Listed](), list[list[float]]()
    for number, line in enumerate(files.read_list(path), 1):
        if not (words := line.split()):
            continue
        count = len(words) - 1
        count = next((i for i in range(count) if not _VALUE.fullmatch(words[-1 - i])), count)
        name, *labels = line.strip().rsplit(None, count)
        row = list(map(float, labels))
        if not row:
            raise DataError(f"{path}:{number}: this line has no label.")
        if rows and len(row) != len(rows[0]):
            raise DataError(f"{path}:{number}: this line {_other_count(count, len(rows[0]))}")
        if not (fractions or all(x.is_integer() and abs(x) < 2**31 for x in row)):
            raise DataError(f"{path}:{number}: its labels must be whole numbers of 32 bits.")
        listed.append(Listed(name, len(rows), number))
        rows.append(row)
    if not rows:
        raise DataError(f"{path} lists no images.")
    return listed, np.array(rows)


def _other_count(found: int, first: int) -> str:
    return f"has {found} labels, but the first has {first}. Pad short sequences with the blank."
