"""Database records as arrays."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from pycaffe_lite.data import images
from pycaffe_lite.data.batches import EncodedImages, Records
from pycaffe_lite.data.sources.db.store import Entry
from pycaffe_lite.errors import DataError
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.caffe_pb2 import Datum

_FLOAT_TAG = 6 << 3 | 5  # field 6, four bytes
_TAGGED_FLOAT = np.dtype([("tag", "u1"), ("value", "<f4")])
# A record as Caffe writes it: the sizes and the length of `data`; then, after it, label and flag.
_VARINT = rb"[\x80-\xff]{0,9}[\x00-\x7f]"
_HEAD = re.compile(rb"((?:[\x08\x10\x18]%b){0,3})\x22(%b)" % (_VARINT, _VARINT))
_TAIL = re.compile(rb"(?:[\x28\x38]%b){0,2}" % _VARINT)


def decode(
    stored: Sequence[Entry],
    source: str,
    color: bool | None = None,
    warn: Callable[[str], object] = lambda text: None,
) -> Records:
    """One array for all records if they are bytes of one shape, else a list.

    `color` forces encoded images to three channels or to one. `warn` is told of each record that
    holds more than its shape takes.
    """
    datums, pixels = zip(*(_parse(source, key, value) for key, value in stored), strict=True)
    labels = [datum.label for datum in datums]
    shape, _, encoded = datums[0]
    is_plain = len({(d.shape, d.encoded) for d in datums}) == 1 and not encoded and min(shape) > 0
    if is_plain and set(map(len, pixels)) == {math.prod(shape)}:
        batch = np.frombuffer(b"".join(pixels), np.uint8).reshape(-1, *shape)
        return Records(batch, labels, {shape: describe(source, stored[0][0])})
    found, shapes = [], dict[Shape, str]()
    for (key, value), datum, data in zip(stored, datums, pixels, strict=True):
        name = describe(source, key)
        found.append(
            images.decode(bytes(data), color, name)
            if datum.encoded
            else _raw(name, datum, data, value, warn)
        )
        shapes.setdefault(found[-1].shape, name)
    encoded = all(datum.encoded for datum in datums)
    return Records(EncodedImages(found) if encoded else found, labels, shapes)


def any_encoded(stored: Iterable[Entry], source: str) -> bool:
    return any(_parse(source, key, value)[0].encoded for key, value in stored)


def labels_of(stored: Iterable[Entry], source: str) -> list[int]:
    """Without decoding any image."""
    return [_parse(source, key, value)[0].label for key, value in stored]


def is_annotated(value: bytes) -> bool:
    """Whether it is SSD's record, whose first field is a message. That of a Datum is a number."""
    return value.startswith(b"\x0a")


def describe(source: str, key: bytes) -> str:
    return f'{source}: record "{key.decode(errors="backslashreplace")}"'


class _Fields(NamedTuple):
    shape: Shape
    label: int
    encoded: bool


def _parse(source: str, key: bytes, value: bytes) -> tuple[_Fields, bytes | memoryview]:
    """The small fields, and `data`. Where it can, it spares protobuf a message for each record.

    After so many of those, protobuf has the C library give all free memory back to the system, and
    the next pass pays for the page faults.
    """
    try:
        if head := _HEAD.match(value):
            end = head.end() + sum((byte & 127) << 7 * i for i, byte in enumerate(head[2]))
            if end <= len(value) and _TAIL.fullmatch(value, end):
                return _small_fields(head[1] + value[end:]), memoryview(value)[head.end() : end]
        message = Datum.FromString(value)
    except DecodeError:
        name, zeros = describe(source, key), ": it ends in zeros" * value.endswith(bytes(8))
        raise DataError(f"{name} is not a Datum message, or is damaged{zeros}.") from None
    return _fields_of(message), message.data


@functools.lru_cache(maxsize=2**17)
def _small_fields(content: bytes) -> _Fields:
    return _fields_of(Datum.FromString(content))


def _fields_of(datum: Datum) -> _Fields:
    return _Fields((datum.channels, datum.height, datum.width), datum.label, datum.encoded)


def _raw(
    name: str, datum: _Fields, data: bytes | memoryview, value: bytes, warn: Callable[[str], object]
) -> NDArray[Any]:
    shape, count = datum.shape, math.prod(datum.shape)
    values = np.frombuffer(data, np.uint8) if data else _floats(value)
    if is_annotated(value) and not len(values):
        raise DataError(f"{name} is an AnnotatedDatum message, which only AnnotatedData reads.")
    if min(shape) < 1 or len(values) < count:
        raise DataError(f"{name} has the shape {shape}, but holds {len(values)} values.")
    if len(values) > count:
        times = len(values) / count
        wider = bool(data) and times in (2, 4, 8)
        unit = "bytes" if data else "values"
        warn(
            f"{name} has the shape {shape}, but holds {len(values)} {unit}, "
            f"{times:.4g} times as many. Only the first {count} are read, as in Caffe."
            + " `data` takes one byte for a value; wider numbers belong in `float_data`."
            * wider
        )
    return values[:count].reshape(shape)


def _floats(value: bytes) -> Floats:
    """Caffe writes each float after a tag byte. A view of that run is far faster than a list."""
    datum = Datum.FromString(value)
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
    return _message(image, data=image.tobytes(), label=label, encoded=False if flagged else None)


def encode_floats(values: Floats) -> bytes:
    run = np.empty(values.size, _TAGGED_FLOAT)
    run["tag"], run["value"] = _FLOAT_TAG, values.ravel()
    return _message(values) + run.tobytes()


def _message(image: NDArray[Any], **fields: Any) -> bytes:
    channels, height, width = image.shape
    return Datum(channels=channels, height=height, width=width, **fields).SerializeToString()
