"""Say what a file of weights, a solver state, a mean or a database holds. It needs no torch."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from pycaffe_lite.data.detection import records as annotated
from pycaffe_lite.data.detection.boxes import CLASS, DIFFICULT
from pycaffe_lite.data.sources.db import databases, datum
from pycaffe_lite.errors import DataError, one_line
from pycaffe_lite.formats import blobs, files, hdf5, named_arrays, solverstate, weight_files
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.formats.caffe_pb2 import Datum
from pycaffe_lite.formats.caffemodel import Weights
from pycaffe_lite.formats.upgrade import Upgrade

_HEADS = ("Min", "Max", "Mean", "Std", "NaN", "Inf")
_VALUES_AT_ONCE = 2**20
_MOST_LISTED = 20


@dataclass
class Statistics:
    """Of the finite values. The others are counted."""

    count: int = 0
    nans: int = 0
    infinities: int = 0
    low: float = math.inf
    high: float = -math.inf
    mean: float = 0
    squares: float = 0  # of the distances from the mean

    def add(self, values: ArrayLike) -> Statistics:
        for part in chunks(values):
            finite, nans = part[np.isfinite(part)], int(np.isnan(part).sum())
            self.nans += nans
            self.infinities += part.size - finite.size - nans
            if finite.size:
                gap, total = finite.mean() - self.mean, self.count + finite.size
                self.squares += finite.size * (finite.var() + gap**2 * self.count / total)
                self.mean, self.count = self.mean + gap * finite.size / total, total
                self.low, self.high = min(self.low, finite.min()), max(self.high, finite.max())
        return self

    def cells(self) -> list[str]:
        figures = (self.low, self.high, self.mean, math.sqrt(self.squares / (self.count or 1)))
        shown = [f"{figure:.4g}" if self.count else "-" for figure in figures]
        seen = self.count or self.nans or self.infinities
        return [*shown, *(str(n) if seen else "-" for n in (self.nans, self.infinities))]


def chunks(values: ArrayLike) -> Iterator[NDArray[np.float64]]:
    """As float64, a little at a time."""
    flat = np.ravel(values)
    for start in range(0, flat.size, _VALUES_AT_ONCE):
        with np.errstate(invalid="ignore"):
            part = flat[start : start + _VALUES_AT_ONCE].astype(np.float64)
        yield part


def table(heads: Sequence[str], rows: Iterable[Sequence[str]], left: int) -> Iterator[str]:
    """The first `left` columns hold words, and the others numbers."""
    lines = [heads, *(list(map(one_line, row)) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = enumerate(zip(line, widths, strict=True))
        yield "  ".join(f"{cell:{'<' if i < left else '>'}{n}}" for i, (cell, n) in cells).rstrip()


def shape_text(shape: Sequence[int]) -> str:
    return " x ".join(map(str, shape)) or "scalar"


def describe(path: str, records: int) -> Iterator[str]:
    """The kind of file goes by its content. Of a database, it decodes this many records."""
    if Path(path).is_dir():
        return _database(path, records)
    if Path(path).name == "data.mdb":
        return _database(str(Path(path).parent), records)
    if Path(path).is_file() and not named_arrays.kind_of(path):
        if hdf5.is_hdf5(path, DataError):
            with hdf5.reading(path, DataError) as file:
                groups = [n for n in ("history", "data") if isinstance(file.get(n), h5py.Group)]
            if "data" not in groups:
                return _solver_state(path) if groups else _datasets(path)
        elif (start := files.read_bytes(path, DataError, limit=6))[:1] not in b"\n":
            if start == named_arrays.NPY_MAGIC or blobs.is_blob(files.read_bytes(path, DataError)):
                return _mean(path)
            if path.endswith(".onnx"):  # It starts like a solver state.
                raise DataError(f"{path} is an ONNX model. Inspect the weights that it came from.")
            if start[:1] == b"\x08":  # field 1 as an integer: the iteration, or a blob's num
                return _mean(path) if path.endswith(".binaryproto") else _solver_state(path)
    return _weights(path)


def _arrays(heads: Sequence[str], arrays: Sequence[tuple[Sequence[str], Floats]]) -> Iterator[str]:
    found = [(names, values, Statistics().add(values)) for names, values in arrays]
    rows = ([*names, shape_text(values.shape), *each.cells()] for names, values, each in found)
    yield from table([*heads, "Shape", *_HEADS], rows, left=len(heads) + 1)
    spoiled = dict.fromkeys(names[0] for names, _, each in found if each.nans or each.infinities)
    total = sum(values.size for _, values in arrays)
    if spoiled:
        yield f"{total:,} values. NaN or Inf in: {', '.join(map(one_line, spoiled))}"
    else:
        yield f"{total:,} values, all finite." if total else "No values."


def _weights(source: str) -> Iterator[str]:
    weights = weight_files.read(source)
    layers = weight_files.arrays_by_layer(weights)
    if not isinstance(weights, Weights):
        kind = weights.kind
    else:
        old = [form.name for form in (Upgrade.V0, Upgrade.V1) if form in weights.old_forms]
        kind = "HDF5 caffemodel" if weights.is_hdf5 else " ".join([*old[:1], "caffemodel"])
    yield f"{weights.path}: {kind}, {len(layers)} layers with parameters"
    arrays = [((layer, n), a) for layer, held in layers.items() for n, a in held.items()]
    yield from _arrays(("Layer", "Blob"), arrays)


def _solver_state(path: str) -> Iterator[str]:
    state = solverstate.read(path)
    yield f"{path}: solver state at iteration {state.iteration}, step {state.current_step}"
    yield f"Weights: {one_line(state.learned_net or 'none named')}"
    yield from _arrays(["History"], [([str(i)], blob.data) for i, blob in enumerate(state.history)])


def _mean(path: str) -> Iterator[str]:
    mean = named_arrays.read_mean(path)
    yield f"{path}: mean image or other single blob"
    yield from _arrays(["Blob"], [(["0"], mean)])
    if mean.ndim >= 3 and mean.size and mean.shape[-3] <= _MOST_LISTED:
        means = np.moveaxis(mean, -3, 0).reshape(mean.shape[-3], -1).mean(1, np.float64)
        yield "Mean of each channel: " + ", ".join(f"{value:.6g}" for value in means)


def _datasets(path: str) -> Iterator[str]:
    rows = []
    with hdf5.reading(path, DataError) as file:
        names: list[str] = []
        file.visit(names.append)
        for name in (name for name in names if isinstance(file[name], h5py.Dataset)):
            dataset, found = file[name], Statistics()
            if dataset.dtype.kind in "biuf" and dataset.size and hdf5.is_stored(dataset):
                step = max(_VALUES_AT_ONCE // math.prod(dataset.shape[1:]), 1)
                for start in range(0, len(dataset) if dataset.shape else 1, step):
                    found.add(dataset[start : start + step] if dataset.shape else dataset[()])
            rows.append([name, str(dataset.dtype), shape_text(dataset.shape or ()), *found.cells()])
    yield f"{path}: HDF5 data, {len(rows)} datasets"
    yield from table(["Dataset", "Type", "Shape", *_HEADS], rows, left=3)


def _database(path: str, most: int) -> Iterator[str]:
    labels, forms = Counter[int](), Counter[str]()
    channels: dict[int, Statistics] = {}
    box_counts, difficult = list[int](), 0
    with databases.Reader(path) as reader:
        count, first, last = 0, reader.peek()[0], b""
        for count, (last, value) in enumerate(reader.entries(), 1):
            if most and count > most:
                continue
            stored, objects = value, None
            if datum.is_annotated(value):
                record = annotated.parse((last, value), path)
                stored = record.datum.SerializeToString()
                if record.HasField("type") or record.annotation_group:
                    objects = annotated.objects_of(record)
            (image,), (label,), _ = datum.decode([(last, stored)], path)
            encoded = ", encoded" * Datum.FromString(stored).encoded
            labels.update([label] if objects is None else objects[:, CLASS].astype(int).tolist())
            if objects is not None:
                box_counts.append(len(objects))
                difficult += int(objects[:, DIFFICULT].sum())
            forms[f"{shape_text(image.shape)} of {image.dtype}{encoded}"] += 1
            for index, plane in enumerate(image) if len(image) <= _MOST_LISTED else [(-1, image)]:
                channels.setdefault(index, Statistics()).add(plane)
    keys = " to ".join(f'"{key.decode(errors="backslashreplace")}"' for key in (first, last))
    yield f"{path}: {reader.backend} database, {count:,} records, keys {one_line(keys)}"
    if forms.total() < count:
        yield f"What follows is of the first {most:,} records. For all, use --records 0."
    yield "Shapes: " + _counted(forms.most_common())
    counts = _counted(sorted(labels.items()))
    if box_counts:
        yield (
            f"Boxes: {sum(box_counts):,}, of which {difficult:,} are difficult. An image has up to "
            f"{max(box_counts):,}, and {box_counts.count(0):,} have none."
        )
    if labels:
        yield f"Labels, {len(labels)} from {min(labels)} to {max(labels)}: {counts}"
    rows = (["all" if i < 0 else str(i), *found.cells()] for i, found in channels.items())
    yield from table(["Channel", *_HEADS], rows, left=1)


def _counted(counts: Sequence[tuple[object, int]]) -> str:
    listed = "; ".join(f"{what} ({count:,})" for what, count in counts[:_MOST_LISTED])
    return listed + "; ..." * (len(counts) > _MOST_LISTED)
