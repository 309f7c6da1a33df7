"""Compare two weight files layer by layer, whatever their formats. It needs no torch."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np

from pycaffe_lite.export.inspection import chunks, shape_text, table
from pycaffe_lite.formats import weight_files
from pycaffe_lite.formats.blobs import Floats


def compare(first: str, second: str) -> Iterator[str]:
    ours, theirs = (weight_files.arrays_by_layer(weight_files.read(p)) for p in (first, second))
    rows, changed = [], set()
    for layer in (name for name in ours if name in theirs):
        pairs = itertools.zip_longest(ours[layer].items(), theirs[layer].items())
        for one, other in pairs:
            name, values = one or other
            cells = (
                _cells(one[1], other[1])
                if one and other
                else [f"only in {first if one else second}", "", ""]
            )
            rows.append([layer, name, shape_text(values.shape), *cells])
            if cells[0] != "same":
                changed.add(layer)
    heads = ["Layer", "Blob", "Shape", "Result", "Largest difference", "Relative L2"]
    yield from table(heads, rows, left=4)
    for path, own, other_layers in ((first, ours, theirs), (second, theirs, ours)):
        if alone := [name for name in own if name not in other_layers]:
            yield f"Only in {path}: {', '.join(alone)}"
    common = len(ours.keys() & theirs.keys())
    if changed or ours.keys() != theirs.keys():
        yield f"The files differ. Of the {common} layers in both, {len(changed)} differ."
    else:
        yield f"All {common} layers are the same."


def _cells(one: Floats, other: Floats) -> list[str]:
    """The relative figure is the length of the difference over that of the first."""
    if one.squeeze().shape != other.squeeze().shape:  # Old files pad every shape to four axes.
        return [f"becomes {shape_text(other.shape)}", "", ""]
    largest = gaps = length = 0.0
    spoiled = 0
    for a, b in zip(chunks(one), chunks(other), strict=True):
        finite = np.isfinite(a) & np.isfinite(b)
        spoiled += int((~finite & (a != b) & ~(np.isnan(a) & np.isnan(b))).sum())
        gap = a[finite] - b[finite]
        largest = max(largest, np.abs(gap).max(initial=0))
        gaps, length = gaps + np.square(gap).sum(), length + np.square(a[finite]).sum()
    if not (largest or spoiled):
        return ["same", "", ""]
    result = f"differs, {spoiled} by NaN or Inf" if spoiled else "differs"
    return [result, f"{largest:.4g}", f"{math.sqrt(gaps / length):.4g}" if length else "-"]
