"""TFRecordData, which is ours: Caffe has no such layer."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from pycaffe_lite import glog
from pycaffe_lite.core.checks import positive
from pycaffe_lite.core.layer import Blobs, Shapes
from pycaffe_lite.data.read_ahead import ReadAhead
from pycaffe_lite.data.selection import Selected
from pycaffe_lite.data.sources.tfrecord import examples, record_files, record_order
from pycaffe_lite.data.sources.tfrecord.record_files import Record
from pycaffe_lite.data.transform import Transform, forced_color, refuse_forks_fields
from pycaffe_lite.errors import DataError, DefinitionError, at
from pycaffe_lite.formats import blobs, files
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.caffe_pb2 import TFRecordFeature
from pycaffe_lite.formats.paths import Finder
from pycaffe_lite.formats.run_state import Stateful
from pycaffe_lite.layer_types.data.readers import RecordSource

_BATCHES_AHEAD = 4
_LARGEST_EXACT = 2**24  # of the whole numbers that float32 holds without gaps


class _Batch(NamedTuple):
    tops: list[Tensor]
    rounded: list[str]  # the features whose integers float32 cannot hold


class TFRecordData(RecordSource, kind="TFRecordData"):
    """Reads features of the examples in TFRecord files. `transform_param` acts on the first.

    Bottoms: none.
    Tops: one for each feature (batch_size, the feature's shape...).
    """

    options_name = "tfrecord_data_param"

    def configure(self) -> None:
        self._options = options = self.definition.tfrecord_data_param
        self._size, tops = positive(options, "batch_size"), self.definition.top
        if not options.source:
            raise DefinitionError("source is not set.")
        if len(options.feature) not in (0, len(tops)):
            raise DefinitionError(
                f"it has {len(options.feature)} `feature` blocks for {len(tops)} tops. "
                "Give one for each, or none."
            )
        blocks = options.feature or [TFRecordFeature()] * len(tops)
        refuse_forks_fields(self.definition.transform_param)
        color, self._features = forced_color(self.definition.transform_param), []
        for index, (block, top) in enumerate(zip(blocks, tops, strict=True)):
            with at(f'top "{top}"'):
                self._features.append(examples.Feature(block, top, None if index else color))

    def setup(self, shapes: Shapes) -> None:
        options, finder = self._options, Finder(self.description, self.place.path)
        paths = [path for name in options.source for path in record_files.find(name, finder)]
        self._paths = paths
        self.context.inputs += paths
        glog.note(f"Number of TFRecord files: {len(paths)}")
        if empty := [path for path in paths if not files.read_bytes(path, DataError, limit=1)]:
            self.warn(f"{empty[0]} is empty. Empty files: {len(empty)} of {len(paths)}.")
        parts: dict[str, Stateful] = {}
        if self.definition.HasField("transform_param"):
            self.transform = Transform(self.definition.transform_param, self.training)
            self.transform.seed_from(self.context.random)
            parts |= self.transform.random_parts()

        first = record_files.first_record(paths)
        self._first = str(first)
        self._row_shapes = self._shapes_of(self._decode(first), first)
        self.shapes = [(self._size, *shape) for shape in self._row_shapes]
        for fault in filter(None, map(blobs.shape_fault, self.shapes)):
            raise DefinitionError(f"{fault}.")

        self._records: Selected[list[Record]] | record_order.Stream
        if selected := self.select(lambda: record_order.table(paths, self.resources)):
            self._records = parts["selected"] = selected
        else:
            seed = self.context.random.seed - self.context.share.rank  # the same in all workers
            seed = options.shuffle_seed if options.HasField("shuffle_seed") else seed
            stream = record_order.Stream(paths, options.shuffle_buffer, seed, self.share)
            self.resources.callback(stream.close)
            self._records = parts["records"] = stream
        self._batches = ReadAhead(self._load, _BATCHES_AHEAD, parts)
        self.resources.callback(self._batches.close)

    def record_count(self) -> int | None:
        return self._count

    @functools.cached_property
    def _count(self) -> int | None:
        return record_files.count(self._paths)

    def sample(self) -> Iterable[bytes]:
        return record_files.sample(self._paths)

    def shuffling(self) -> object:
        options = self._options
        seed = options.shuffle_seed if options.HasField("shuffle_seed") else None
        shards = len(self._paths) if self.shapes else None
        return (options.shuffle_buffer, seed, shards) if options.shuffle_buffer > 1 else None

    def some_values(self, top: int) -> Sequence[float]:
        read, records = self._features[top].read, record_files.some_records(self._paths)
        return [float(read(examples.parse(record), record).flat[0]) for record in records]

    def _decode(self, record: Record) -> list[NDArray[Any]]:
        features = examples.parse(record)
        return [feature.read(features, record) for feature in self._features]

    def _shapes_of(self, row: Sequence[NDArray[Any]], record: Record) -> list[Shape]:
        """As they will be in the tops."""
        shapes = [values.shape for values in row]
        if self.transform is not None:
            if len(shapes[0]) != 3:
                raise self._features[0].fault(
                    record,
                    f"has the shape {shapes[0]}, but transform_param needs channels, height and "
                    "width. Give it such a shape.",
                )
            with at(record):
                shapes[0] = self.transform.output_shape(shapes[0])
        return shapes

    def _checked_row(self, record: Record) -> list[NDArray[Any]]:
        row = self._decode(record)
        if (shapes := self._shapes_of(row, record)) != self._row_shapes:
            for feature, shape, first in zip(self._features, shapes, self._row_shapes, strict=True):
                if shape != first:
                    raise feature.fault(
                        record, f"has the shape {shape}, but {first} in {self._first}."
                    )
        return row

    def _load(self) -> _Batch:
        columns = zip(*map(self._checked_row, self._records.read(self._size)), strict=True)
        batch = _Batch([], [])
        for feature, column in zip(self._features, columns, strict=True):
            if self.transform is not None and not batch.tops:
                values = self.transform.apply(column)
            else:
                stored = np.array(column)
                with np.errstate(over="ignore"):
                    values = stored.astype(np.float32, order="C")
                if stored.dtype.kind in "iu" and _has_rounded(stored):
                    batch.rounded.append(feature.name)
            batch.tops.append(self.context.staged(values))
        return batch

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        batch = self._batches.next()
        for name in batch.rounded:
            self.warn(
                f'the feature "{name}" holds integers beyond {_LARGEST_EXACT}, which a blob rounds.'
            )
        self.store_resized(top, list(map(self.context.tensor, batch.tops)))

    def hidden_parts(self) -> Mapping[str, Stateful]:
        return {"source": self._batches}

    def shapes_without_data(self) -> Sequence[Shape | None]:
        shapes = [feature.stated_shape for feature in self._features]
        if (crop := self.definition.transform_param.crop_size) and shapes[0]:
            shapes[0] = (shapes[0][0], crop, crop)
        return [None if shape is None else (self._size, *shape) for shape in shapes]


def _has_rounded(integers: NDArray[Any]) -> bool:
    return max(int(integers.max()), -int(integers.min())) > _LARGEST_EXACT
