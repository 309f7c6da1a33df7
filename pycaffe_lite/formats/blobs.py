"""BlobProto as a NumPy array."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pycaffe_lite.errors import DataError
from pycaffe_lite.formats import files, wire

Shape: TypeAlias = tuple[int, ...]
Floats: TypeAlias = NDArray[np.float32]

MAX_AXES = 32
MAX_COUNT = 2**31 - 1
MOST_COMPRESSION = 1032  # the best that deflate can do

_LEGACY_SIZES = (1, 2, 3, 4)
_SHAPE, _LENGTH = 7, 7777
_C3D_SIZES, _VIDEO_CAFFE_SIZES = (1, 2, 3, 4, 5), (1, 2, _LENGTH, 3, 4)  # of clips
# The fields of floats and of doubles; then NVCaffe's, of raw bytes and of a number for their type.
_DATA, _DIFF = (5, 8, 12, 10), (6, 9, 13, 11)
_RAW_TYPES = {0: "<f8", 1: "<f4", 2: "<f2"}


@dataclass(frozen=True)
class StoredBlob:
    """An array from a file, or for one. It may be a read-only view of the file's bytes."""

    data: Floats
    diff: Floats | None = None
    legacy: bool = False  # The file gave num, channels, height and width.

    def fits(self, shape: Shape) -> bool:
        """An old blob has four or five axes, and fits any shape that ones on the left pad to it."""
        is_c3d_bias = self.data.ndim == 5 and len(shape) == 1  # It has five, even since C3D 1.1.
        padding = (1,) * (self.data.ndim - len(shape)) if self.legacy or is_c3d_bias else ()
        return self.data.shape == padding + shape


def shape_fault(shape: Shape) -> str | None:
    """Why no blob can have this shape, if none can."""
    if len(shape) > MAX_AXES:
        return f"a blob has {len(shape)} axes, and the limit is {MAX_AXES}"
    if any(size < 0 for size in shape):
        return f"the shape {shape} has a negative size"
    if math.prod(size or 1 for size in shape) > MAX_COUNT:
        return f"a blob of shape {shape} is over the limit of {MAX_COUNT} elements"
    return None


def decode(message: memoryview) -> StoredBlob:
    sizes: dict[int, int] = {}
    shape: Shape = ()
    runs: dict[int, list[memoryview]] = defaultdict(list)
    for field in wire.fields(message):
        is_width = field.number == _C3D_SIZES[-1] and field.kind == wire.VARINT
        if field.number in (*_LEGACY_SIZES, _LENGTH) or is_width:
            sizes[field.number] = field.integer()
        elif _C3D_SIZES[-1] in sizes:  # C3D's data and diff come one number later.
            runs[field.number - 1].append(field.content)
        elif field.number == _SHAPE:
            dims = (dim.content for dim in wire.fields(field.block()) if dim.number == 1)
            shape += tuple(wire.integers(memoryview(b"".join(dims))))
        else:  # Packed or not, the values of a list are the contents of its fields, joined.
            runs[field.number].append(field.content)
    if sizes:
        layouts = (_LEGACY_SIZES, _C3D_SIZES, _VIDEO_CAFFE_SIZES)
        numbers = next((each for each in layouts if sizes.keys() <= set(each)), _C3D_SIZES)
        shape = tuple(sizes.get(number, 0) for number in numbers)
    if fault := shape_fault(shape):
        raise wire.WireError(fault)
    data = _values(runs, shape, _DATA)
    has_diff = any(len(run) for number in _DIFF[:3] for run in runs[number])
    return StoredBlob(data, _values(runs, shape, _DIFF) if has_diff else None, legacy=bool(sizes))


def _values(runs: dict[int, list[memoryview]], shape: Shape, numbers: tuple[int, ...]) -> Floats:
    single, double, raw, raw_type = numbers
    if runs[double]:
        return _array(runs[double], np.dtype("<f8"), shape)
    if runs[single] or not runs[raw]:
        return _array(runs[single], np.dtype("<f4"), shape)
    code = wire.integers(runs[raw_type][-1])[:1] if runs[raw_type] else [0]
    if not code or code[0] not in _RAW_TYPES:
        raise wire.WireError("a blob holds raw values of a type that is not a float")
    return _array(runs[raw][-1:], np.dtype(_RAW_TYPES[code[0]]), shape)


def _array(runs: list[memoryview], kind: np.dtype[Any], shape: Shape) -> Floats:
    content = runs[0] if len(runs) == 1 else b"".join(runs)
    if len(content) != math.prod(shape) * kind.itemsize:
        raise wire.WireError(
            f"a blob of shape {shape} holds {len(content) // kind.itemsize} values "
            f"in place of {math.prod(shape)}"
        )
    with np.errstate(over="ignore", invalid="ignore"):
        return np.frombuffer(content, kind).astype(np.float32, copy=False).reshape(shape)


def encode(blob: StoredBlob) -> wire.Pieces:
    pieces: wire.Pieces = []
    for number, values in ((_DATA[0], blob.data), (_DIFF[0], blob.diff)):
        if values is not None and values.size:
            flat = np.ascontiguousarray(values, "<f4").reshape(-1)
            pieces += wire.block_field(number, [flat.view(np.uint8).data])
    if blob.data.shape:
        pieces += wire.block_field(_SHAPE, wire.block_field(1, map(wire.varint, blob.data.shape)))
    return pieces


def is_blob(content: bytes) -> bool:
    try:
        return decode(memoryview(content)).data.size > 0
    except wire.WireError:
        return False


def write_mean(path: str, mean: Floats) -> None:
    """With the four old sizes, which is how scripts expect a mean file."""
    message: wire.Pieces = []
    for number, size in zip(_LEGACY_SIZES, (1, *mean.shape), strict=True):
        message += wire.integer_field(number, size)
    wire.write(path, message + wire.block_field(_DATA[0], [mean.astype("<f4").tobytes()]))


def read_blob(path: str) -> StoredBlob:
    """A .binaryproto file, such as a mean image."""
    content = files.read_bytes(path, DataError)
    try:
        return decode(memoryview(content))
    except wire.WireError as error:
        cause = f"it is {what}" if (what := files.stand_in(content)) else error
        raise DataError(f"{path} is not a valid binaryproto file: {cause}.") from None
