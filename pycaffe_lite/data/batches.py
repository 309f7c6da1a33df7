"""Batches of transformed images and their labels, from a database."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pycaffe_lite.data import datum
from pycaffe_lite.data.lmdb_files import LmdbReader
from pycaffe_lite.data.transform import Transform
from pycaffe_lite.errors import DataError, at
from pycaffe_lite.formats.blobs import Floats, Shape


class Batch(NamedTuple):
    images: Floats
    labels: Floats
    restarts: int  # how often the database ended during this batch


def first_shape(reader: LmdbReader, transform: Transform) -> Shape:
    """The shape that the first image comes out with."""
    with at(reader.path):
        return _common_shape(datum.decode([reader.first()]), transform)


def load(reader: LmdbReader, transform: Transform, size: int) -> Batch:
    rounds = reader.rounds
    stored = reader.read(size)
    with at(reader.path):
        records = datum.decode(stored)
        _common_shape(records, transform)
    images = transform.apply(records.images)
    labels = np.array(records.labels, np.float32)
    return Batch(images, labels, reader.rounds - rounds)


def _common_shape(records: datum.Records, transform: Transform) -> Shape:
    common: Shape = ()
    for shape, key in records.shapes.items():
        with at(datum.describe(key)):
            output = transform.output_shape(shape)
            if common and output != common:
                raise DataError(
                    f"the image has the shape {shape}, but the first of its batch has "
                    f"{records.images[0].shape}. Resize the images, or set crop_size."
                )
        common = output
    return common
