"""BlobProto as a NumPy array."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pycaffe_lite.errors import DataError
from pycaffe_lite.formats import files, wire

Shape: TypeAlias = tuple[int, ...]
Floats: TypeAlias = NDArray[np.float32]

MAX_AXES = 32
MAX_COUNT = 2**31 - 1

_LEGACY_SIZES = (1, 2, 3, 4)
_DATA, _DIFF, _SHAPE, _DOUBLE_DATA, _DOUBLE_DIFF = 5, 6, 7, 8, 9


@dataclass(frozen=True)
class StoredBlob:
    """An array from a file, or for one. It may be a read-only view of the file's bytes."""

    data: Floats
    diff: Floats | None = None
    legacy: bool = False  # The file gave num, channels, height and width.

    def fits(self, shape: Shape) -> bool:
        """An old blob has four axes, and matches any shape that ones on the left pad to it."""
        padding = (1,) * (4 - len(shape)) if self.legacy else ()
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
        if field.number in _LEGACY_SIZES:
            sizes[field.number] = field.integer()
        elif field.number == _SHAPE:
            for dim in wire.fields(field.block()):
                shape += tuple(wire.integers(dim.content)) if dim.number == 1 else ()
        else:  # Packed or not, the values of a list are the contents of its fields, joined.
            runs[field.number].append(field.content)
    if sizes:
        shape = tuple(sizes.get(number, 0) for number in _LEGACY_SIZES)
    if fault := shape_fault(shape):
        raise wire.WireError(fault)
    data = _array(runs[_DATA], runs[_DOUBLE_DATA], shape)
    has_diff = any(map(len, runs[_DIFF] + runs[_DOUBLE_DIFF]))
    diff = _array(runs[_DIFF], runs[_DOUBLE_DIFF], shape) if has_diff else None
    return StoredBlob(data, diff, legacy=bool(sizes))


def _array(singles: list[memoryview], doubles: list[memoryview], shape: Shape) -> Floats:
    runs, kind = (doubles, np.dtype("<f8")) if doubles else (singles, np.dtype("<f4"))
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
    for number, values in ((_DATA, blob.data), (_DIFF, blob.diff)):
        if values is not None and values.size:
            flat = np.ascontiguousarray(values, "<f4").reshape(-1)
            pieces += wire.block_field(number, [flat.view(np.uint8).data])
    if blob.data.shape:
        pieces += wire.block_field(_SHAPE, wire.block_field(1, map(wire.varint, blob.data.shape)))
    return pieces


def read_blob(path: str) -> StoredBlob:
    """A .binaryproto file, such as a mean image."""
    content = files.read_bytes(path, DataError)
    try:
        return decode(memoryview(content))
    except wire.WireError as error:
        cause = f"it is {what}" if (what := files.stand_in(content)) else error
        raise DataError(f"{path} is not a valid binaryproto file: {cause}.") from None
