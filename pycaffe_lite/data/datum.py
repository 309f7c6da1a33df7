"""Database records as arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from pycaffe_lite.errors import DataError
from pycaffe_lite.formats import schema
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.schema import Message

# Each is (channels, height, width), of uint8 or float32.
Images: TypeAlias = Sequence[NDArray[Any]] | NDArray[Any]


class Records(NamedTuple):
    images: Images
    labels: list[int]
    shapes: dict[Shape, bytes]  # each shape that occurs, with the key of its first record


def describe(key: bytes) -> str:
    return f'record "{key.decode(errors="backslashreplace")}"'


def decode(stored: Sequence[tuple[bytes, bytes]]) -> Records:
    """Keys and values as images: one array for all if they are bytes of one shape, else a list."""
    datums = [_parse(key, value) for key, value in stored]
    labels = [datum.label for datum in datums]
    pixels = [datum.data for datum in datums]
    forms = {(d.channels, d.height, d.width, d.encoded) for d in datums}
    first = _image(stored[0][0], datums[0])
    if len(forms) == 1 and set(map(len, pixels)) == {first.size}:
        batch = np.frombuffer(b"".join(pixels), np.uint8).reshape(-1, *first.shape)
        return Records(batch, labels, {first.shape: stored[0][0]})
    images, shapes = [], dict[Shape, bytes]()
    for (key, _), datum in zip(stored, datums, strict=True):
        images.append(_image(key, datum))
        shapes.setdefault(images[-1].shape, key)
    return Records(images, labels, shapes)


def _parse(key: bytes, value: bytes) -> Message:
    try:
        return schema.Datum.FromString(value)
    except DecodeError:
        raise DataError(f"{describe(key)} is not a Datum message.") from None


def _image(key: bytes, datum: Message) -> NDArray[Any]:
    if datum.encoded:
        raise DataError(
            f"{describe(key)} holds an encoded image, which is not supported. "
            "Make the database without --encoded."
        )
    shape = (datum.channels, datum.height, datum.width)
    pixels = datum.data
    values = np.frombuffer(pixels, np.uint8) if pixels else np.array(datum.float_data, np.float32)
    if min(shape) < 1 or len(values) < math.prod(shape):
        raise DataError(f"{describe(key)} has the shape {shape}, but holds {len(values)} values.")
    return values[: math.prod(shape)].reshape(shape)


def encode(image: NDArray[np.uint8], label: int) -> bytes:
    channels, height, width = image.shape
    datum = schema.Datum(
        channels=channels, height=height, width=width, data=image.tobytes(), label=label
    )
    return bytes(datum.SerializeToString())
