"""Layers that have no bottoms: Data, HDF5Data, DummyData, Input and Parameter."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import ClassVar, TypeVar

from pycaffe_lite.data import batches, hdf5_rows
from pycaffe_lite.data.lmdb_files import LmdbReader
from pycaffe_lite.data.read_ahead import ReadAhead
from pycaffe_lite.data.transform import Transform
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats import blobs
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.old_layers import TRANSFORM_FIELDS
from pycaffe_lite.formats.place import Located
from pycaffe_lite.layer_types import fillers
from pycaffe_lite.layer_types.base import Blobs, Count, Flags, Layer, Shapes, Tensors, positive
from pycaffe_lite.layer_types.context import Context
from pycaffe_lite.logs import glog

_Item = TypeVar("_Item")


class Source(Layer):
    """`setup` fixes the shapes of the tops, and nothing flows back."""

    bottom_count = (0, 0)
    top_count: ClassVar[Count] = (1, None)

    def __init__(self, source: Located, context: Context) -> None:
        super().__init__(source, context)
        self.shapes: Shapes = ()
        self.resources = ExitStack()

    def top_shapes(self, shapes: Shapes) -> Shapes:
        return self.shapes

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        pass

    def close(self) -> None:
        self.resources.close()

    def for_each_top(self, name: str, values: Sequence[_Item]) -> list[_Item]:
        """A list that gives one value for all tops, or one for each."""
        tops = len(self.definition.top)
        if len(values) not in (1, tops):
            raise DefinitionError(
                f"`{name}` is given {len(values)} times. Give it once, or once for each of the "
                f"{tops} tops."
            )
        return list(values) * (tops // len(values))


class Data(Source, kind="Data"):
    top_count = (1, 2)

    def __init__(self, source: Located, context: Context) -> None:
        super().__init__(source, context)
        options = self.definition.data_param
        if options.backend != options.LMDB:
            is_lmdb = Path(options.source, "data.mdb").exists()
            raise DefinitionError(
                f"the backend is LEVELDB, which is the default, and only LMDB is supported. "
                f"{options.source} {'is' if is_lmdb else 'must be'} an LMDB database, "
                "and data_param needs `backend: LMDB`."
            )
        self._reader = LmdbReader(options.source)
        self.resources.callback(self._reader.close)
        glog.caffe("db_lmdb.cpp:35", f"Opened lmdb {options.source}")

    def setup(self, shapes: Shapes) -> None:
        options, random = self.definition.data_param, self.context.random
        size = positive(options, "batch_size")
        self._warn_of_ignored_fields()
        transform = Transform(self.definition.transform_param, self.training)
        transform.seed_from(random)  # Caffe seeds the transform twice, and uses the second seed.
        shape = (size, *batches.first_shape(self._reader, transform))
        if fault := blobs.shape_fault(shape):
            raise DefinitionError(f"{fault}.")
        glog.caffe("data_layer.cpp:45", f"output data size: {','.join(map(str, shape))}")
        transform.seed_from(random)
        random.draw()  # the seed of Caffe's reading thread, which never uses it
        self.shapes = [shape, (size,)]
        self._batches = ReadAhead(
            lambda: batches.load(self._reader, transform, size), options.prefetch
        )
        self.resources.callback(self._batches.close)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        batch = self._batches.next()
        # Logged here, not by the reading thread, so that one seed gives one log.
        for _ in range(batch.restarts):
            glog.caffe("data_layer.cpp:73", "Restarting data prefetching from start.")
        for blob, values in zip(top, (batch.images, batch.labels), strict=False):
            blob.reshape(values.shape)
            blob.data = self.context.tensor(values)

    def _warn_of_ignored_fields(self) -> None:
        options, transform = self.definition.data_param, self.definition.transform_param
        for name in filter(options.HasField, TRANSFORM_FIELDS):
            self.warn(f"{name} in data_param is ignored, as in Caffe. Move it to transform_param.")
        if options.rand_skip:
            self.warn("rand_skip is ignored, as in Caffe.")
        if transform.force_color or transform.force_gray:
            self.warn("force_color and force_gray are ignored for raw records, as in Caffe.")


class HDF5Data(Source, kind="HDF5Data"):
    def setup(self, shapes: Shapes) -> None:
        options = self.definition.hdf5_data_param
        if self.definition.HasField("transform_param"):
            raise DefinitionError(
                "it takes no transform_param. Store the data already transformed."
            )
        self._size = positive(options, "batch_size")
        glog.caffe(
            "hdf5_data_layer.cpp:80", f"Loading list of HDF5 filenames from: {options.source}"
        )
        paths = hdf5_rows.read_list(options.source)
        glog.caffe("hdf5_data_layer.cpp:94", f"Number of HDF5 files: {len(paths)}")
        shuffler = self.context.hdf5_shuffler if options.shuffle else None
        self._rows = hdf5_rows.Hdf5Rows(paths, list(self.definition.top), shuffler)
        self.resources.callback(self._rows.close)
        for kind in self._rows.kinds:
            self.context.log_hdf5_type(kind)
        self.shapes = [(self._size, *shape) for shape in self._rows.row_shapes]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return [self.context.tensor(values) for values in self._rows.read(self._size)]


class DummyData(Source, kind="DummyData"):
    """Constant tops are filled once, so an in-place layer changes them for good."""

    def setup(self, shapes: Shapes) -> None:
        options = self.definition.dummy_data_param
        self._fillers = self.for_each_top(
            "data_filler", options.data_filler or [fillers.constant(0)]
        )
        for filler in self._fillers:
            fillers.check(filler)
        legacy = ("num", "channels", "height", "width")
        if not any(getattr(options, name) for name in legacy):
            self.shapes = [tuple(shape.dim) for shape in self.for_each_top("shape", options.shape)]
        elif options.shape:
            raise DefinitionError("give either `shape` or num, channels, height and width.")
        else:
            sizes = [self.for_each_top(name, getattr(options, name)) for name in legacy]
            self.shapes = list(zip(*sizes, strict=True))

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().reshape(bottom, top)
        self._fill(top, constants=True)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        self._fill(top, constants=False)

    def _fill(self, top: Blobs, constants: bool) -> None:
        for blob, filler in zip(top, self._fillers, strict=True):
            if (filler.type == "constant") == constants:
                values = fillers.fill(filler, blob.shape, self.context.random)
                blob.data = self.context.tensor(values)


class Input(Source, kind="Input"):
    """Its tops hold zeros until the caller stores something there."""

    def setup(self, shapes: Shapes) -> None:
        given = self.definition.input_param.shape
        self.shapes = [tuple(shape.dim) for shape in self.for_each_top("shape", given)]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        pass


class Parameter(Source, kind="Parameter"):
    """The top is the parameter, diff included. Its reader overwrites that diff on every pass."""

    top_count = (1, 1)
    skip_tag = "parameter_layer.hpp:18"

    def setup(self, shapes: Shapes) -> None:
        shape: Shape = tuple(self.definition.parameter_param.shape.dim)
        self.shapes = [shape]
        self.add_param(shape, fillers.constant(0))

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return params

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        top[0].share_data(self.params[0])
        top[0].share_diff(self.params[0])
        top[0].diff_buffer.copies = True  # The solver will turn this diff into the update.
