"""Database records as arrays."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from pycaffe_lite.errors import DataError
from pycaffe_lite.formats import schema


class Record(NamedTuple):
    key: bytes
    image: NDArray[Any]  # (channels, height, width), of uint8 or float32
    label: int


def describe(key: bytes) -> str:
    return f'record "{key.decode(errors="backslashreplace")}"'


def decode(key: bytes, value: bytes) -> Record:
    try:
        datum = schema.Datum.FromString(value)
    except DecodeError:
        raise DataError(f"{describe(key)} is not a Datum message.") from None
    if datum.encoded:
        raise DataError(
            f"{describe(key)} holds an encoded image, which is not supported. "
            "Make the database without --encoded."
        )
    shape = (datum.channels, datum.height, datum.width)
    pixels = datum.data
    values = np.frombuffer(pixels, np.uint8) if pixels else np.array(datum.float_data, np.float32)
    count = shape[0] * shape[1] * shape[2]
    if min(shape) < 1 or len(values) < count:
        raise DataError(f"{describe(key)} has the shape {shape}, but holds {len(values)} values.")
    return Record(key, values[:count].reshape(shape), datum.label)


def encode(image: NDArray[np.uint8], label: int) -> bytes:
    channels, height, width = image.shape
    datum = schema.Datum(
        channels=channels, height=height, width=width, data=image.tobytes(), label=label
    )
    return bytes(datum.SerializeToString())
