"""Database records as arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from pycaffe_lite.data import images
from pycaffe_lite.data.store import Entry
from pycaffe_lite.errors import DataError
from pycaffe_lite.formats import schema
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.schema import Message

# Each is (channels, height, width), of uint8 or float32.
Images: TypeAlias = Sequence[NDArray[Any]] | NDArray[Any]

_FLOAT_TAG = 6 << 3 | 5  # field 6, four bytes
_TAGGED_FLOAT = np.dtype([("tag", "u1"), ("value", "<f4")])


class Records(NamedTuple):
    images: Images
    labels: list[int]
    shapes: dict[Shape, str]  # each shape that occurs, and where it first does


def decode(stored: Sequence[Entry], source: str, color: bool | None = None) -> Records:
    """One array for all records if they are bytes of one shape, else a list.

    `color` forces encoded images to three channels or to one.
    """
    datums = [_parse(source, key, value) for key, value in stored]
    labels = [datum.label for datum in datums]
    pixels = [datum.data for datum in datums]
    forms = {(d.channels, d.height, d.width, d.encoded) for d in datums}
    shape = (datums[0].channels, datums[0].height, datums[0].width)
    is_plain = len(forms) == 1 and not datums[0].encoded and min(shape) > 0
    if is_plain and set(map(len, pixels)) == {math.prod(shape)}:
        batch = np.frombuffer(b"".join(pixels), np.uint8).reshape(-1, *shape)
        return Records(batch, labels, {shape: _describe(source, stored[0][0])})
    found, shapes = [], dict[Shape, str]()
    for (key, value), datum in zip(stored, datums, strict=True):
        name = _describe(source, key)
        found.append(
            images.decode(datum.data, color, name) if datum.encoded else _raw(name, datum, value)
        )
        shapes.setdefault(found[-1].shape, name)
    return Records(found, labels, shapes)


def _describe(source: str, key: bytes) -> str:
    return f'{source}: record "{key.decode(errors="backslashreplace")}"'


def _parse(source: str, key: bytes, value: bytes) -> Message:
    try:
        return schema.Datum.FromString(value)
    except DecodeError:
        raise DataError(f"{_describe(source, key)} is not a Datum message.") from None


def _raw(name: str, datum: Message, value: bytes) -> NDArray[Any]:
    shape = (datum.channels, datum.height, datum.width)
    values = np.frombuffer(datum.data, np.uint8) if datum.data else _floats(datum, value)
    if min(shape) < 1 or len(values) < math.prod(shape):
        raise DataError(f"{name} has the shape {shape}, but holds {len(values)} values.")
    return values[: math.prod(shape)].reshape(shape)


def _floats(datum: Message, value: bytes) -> Floats:
    """Caffe writes each float after a tag byte. A view of that run is far faster than a list."""
    count = len(datum.float_data)
    if count:
        first, last = datum.float_data[0], datum.float_data[-1]
        start = value.find(np.array((_FLOAT_TAG, first), _TAGGED_FLOAT).tobytes())
        if 0 <= start <= len(value) - count * _TAGGED_FLOAT.itemsize:
            run = np.frombuffer(value, _TAGGED_FLOAT, count, start)
            if (run["tag"] == _FLOAT_TAG).all() and run["value"][-1] == last:
                return run["value"].astype(np.float32)
    return np.array(datum.float_data, np.float32)


def encode(image: NDArray[np.uint8], label: int, flagged: bool = False) -> bytes:
    """`flagged`: write out that it is not encoded, as Caffe does for an image file's pixels."""
    datum = _sized(image)
    datum.data, datum.label = image.tobytes(), label
    if flagged:
        datum.encoded = False
    return bytes(datum.SerializeToString())


def encode_floats(values: Floats) -> bytes:
    run = np.empty(values.size, _TAGGED_FLOAT)
    run["tag"], run["value"] = _FLOAT_TAG, values.ravel()
    return bytes(_sized(values).SerializeToString()) + run.tobytes()


def _sized(image: NDArray[Any]) -> Message:
    return schema.Datum(channels=image.shape[0], height=image.shape[1], width=image.shape[2])
