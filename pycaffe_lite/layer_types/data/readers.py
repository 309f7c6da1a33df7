"""Layers that read batches from files: Data, ImageData, WindowData and HDF5Data."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

from torch import Tensor

from pycaffe_lite import glog
from pycaffe_lite.core.checks import positive
from pycaffe_lite.core.context import name_records
from pycaffe_lite.core.layer import Blobs, Shapes, Tensors
from pycaffe_lite.core.traits import Count
from pycaffe_lite.data import batches, multi_scale, random_resize, sampling
from pycaffe_lite.data.batches import Batch, EncodedImages, Records
from pycaffe_lite.data.detection.retouch import Retouch
from pycaffe_lite.data.order import EVERYTHING, Order, Share
from pycaffe_lite.data.read_ahead import ReadAhead, ReseededAhead
from pycaffe_lite.data.selection import Found, Selected, Table
from pycaffe_lite.data.sources import hdf5_rows, image_list, label_rows, windows
from pycaffe_lite.data.sources.db import databases, datum
from pycaffe_lite.data.sources.db.shuffled import Shuffled
from pycaffe_lite.data.sources.db.store import Entry
from pycaffe_lite.data.transform import Transform, crop_of, forced_color, refuse_forks_fields
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats import blobs, schema
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.caffe_pb2 import (
    DataParameter,
    DenseImageDataParameter,
    HDF5DataParameter,
    ImageDataParameter,
    LayerParameter,
    TFRecordDataParameter,
    VideoDataParameter,
    WindowDataParameter,
)
from pycaffe_lite.formats.fork_table import WINDOWS, list_additions
from pycaffe_lite.formats.old_layers import TRANSFORM_FIELDS
from pycaffe_lite.formats.paths import Finder
from pycaffe_lite.formats.run_state import Stateful
from pycaffe_lite.layer_types.data.in_memory import Source
from pycaffe_lite.rng import GlibcRand, RandomStream

_VALUES_AHEAD = 2**22  # Large batches take the net so long that one in hand is enough.
CLIP_FIELDS = range(9650, 9700)  # the numbers of the options that C3D adds to sources
# SSD's fields of transform_param: those for any image, and those that only AnnotatedData obeys.
RETOUCHING = ("resize_param", "noise_param", "crop_h", "crop_w", "center_crop")
AUGMENTING = ("distort_param", "expand_param", "emit_constraint")
SEGMENTING = ("ignore_label", "label_type")  # DeepLab's fields of image_data_param


class Prepared(NamedTuple):
    shape: Shape  # of an image
    load: Callable[[], Batch]
    parts: dict[str, Stateful]  # what `load` changes


SourceOptions: TypeAlias = (
    DataParameter
    | ImageDataParameter
    | DenseImageDataParameter
    | VideoDataParameter
    | WindowDataParameter
    | HDF5DataParameter
    | TFRecordDataParameter
)


class RecordSource(Source):
    """It reads records from files."""

    options_name: ClassVar[str]
    table: Table[Any] | None = None  # if the run has selected some of its records
    transform: Transform | None = None
    # It goes through its records one by one, so a run can select some of them.
    reads_in_turn: ClassVar[bool] = True
    # It decodes image files, by default as colour.
    reads_image_files: ClassVar[bool] = False

    @classmethod
    def options_in(cls, layer: LayerParameter) -> SourceOptions:
        options: SourceOptions = getattr(layer, cls.options_name)
        return options

    def record_count(self) -> int | None:
        """How many records the whole source holds, whichever of them this layer or worker reads.

        Returns:
            The count. None if it is not to be had cheaply: for a LevelDB or TFRecords of more than
            256 MiB, and if a file that is yet to be read is damaged.
        """
        raise NotImplementedError

    def fingerprint(self) -> str:
        """Say what data the layer reads, by content. It is worked out once, and disturbs nothing.

        It covers the count, the mean file's values, a list's file names and labels, and a sample of
        the content, which is all of it up to a few MiB. Folders, the position, the shuffle and the
        worker play no part.

        Returns:
            A text such as "60000 records, CRC 1c291ca3".
        """
        return self._fingerprint

    @functools.cached_property
    def _fingerprint(self) -> str:
        mean, count = self.transform.mean_bytes() if self.transform else b"", self.record_count()
        text = f"CRC {sampling.checksum(self.sample()):08x}"
        text = text if count is None else f"{count} records, {text}"
        return f"{text}, mean {sampling.checksum([mean]):08x}" if mean else text

    def sample(self) -> Iterable[bytes | memoryview]:
        """The content that `fingerprint` sums up."""
        raise NotImplementedError

    @property
    def batch_size(self) -> int:
        return self.options_in(self.definition).batch_size

    def shuffling(self) -> object:
        """None if records come as stored. Sources with equal values shuffle in the same way."""
        return None

    def some_values(self, top: int) -> Sequence[float]:
        """For a top with one value to a record: the first ones and some later ones, as stored."""
        return ()

    def select(self, open_table: Callable[[], Table[Found]]) -> Selected[Found] | None:
        """The records to read in place of the usual order, if the run has selected some."""
        if (selection := self.context.selections.get(self.definition.top[0])) is None:
            return None
        self.table = open_table()
        return Selected(self.table, selection)


class ImageSource(RecordSource):
    """Tops: images and labels, which a background thread prepares."""

    top_count: ClassVar[Count] = (2, 2)
    size_tag: ClassVar[str]
    # The forks' fields of transform_param that it obeys. It refuses the others.
    fork_transforms: ClassVar[tuple[str, ...]] = ()
    fork_options: ClassVar[tuple[str, ...]] = ()  # likewise, of image_data_param
    # It exists only in forks whose reading thread starts anew for each batch.
    restarts_reader: ClassVar[bool] = False
    loader: RandomStream  # that of Caffe's reading thread. It is made after `prepare`.
    label_count = 0  # of each image, if it has a row of them, as in caffe_ocr

    def configure(self) -> None:
        self.options = self.options_in(self.definition)
        positive(self.options, "batch_size")
        transform = self.definition.transform_param
        unread = set(AUGMENTING if "resize_param" in self.fork_transforms else ())
        unread -= set(self.fork_transforms)
        refuse_forks_fields(transform, unread.union(self.fork_transforms))
        for name in filter(transform.HasField, sorted(unread)):
            self.warn(f"{name} is ignored, as in SSD. Only AnnotatedData obeys it.")
        for name in filter(self.definition.image_data_param.HasField, (*SEGMENTING, "regression")):
            if name not in self.fork_options:
                owner = "ImageSegData" if name in SEGMENTING else "ImageData"
                raise DefinitionError(f"this type does not take {name}. {owner} does.")
        multi_scale.check(transform)
        for field, _ in self.definition.image_data_param.ListFields():
            if field.number in CLIP_FIELDS:
                raise DefinitionError(f"this type does not take {field.name}. VIDEO_DATA does.")
        self.retouch = Retouch(transform)
        self._resizer = random_resize.resizer(transform)
        self.check_transform()
        for name in filter(self.options.HasField, self.ignored_fields()):
            self.warn(
                f"{name} in {self.options_name} is ignored, as in Caffe. "
                "Move it to transform_param."
            )

    def check_transform(self) -> None:
        self.retouch.refuse_several()

    def ignored_fields(self) -> Sequence[str]:
        return TRANSFORM_FIELDS

    def uses_loader(self) -> bool:
        """Whether `loader` is drawn from, so that snapshots must keep it."""
        return bool(self.retouch)

    def label_shape(self) -> Shape:
        return (self.batch_size, self.label_count, 1, 1) if self.label_count else (self.batch_size,)

    def before_loading(self) -> None:
        """Called when `loader` is made."""

    def prepare(self, transform: Transform) -> Prepared:
        """Open the source."""
        raise NotImplementedError

    def make_transform(self) -> Transform:
        options = self.definition.transform_param
        if self._resizer:
            return random_resize.Resizing(options, self.training, self._resizer)
        kind = multi_scale.MultiScale if multi_scale.is_wanted(options) else Transform
        return kind(options, self.training)

    def reads_as_in_2015(self) -> bool:
        """Then no thread gets a seed, and the transform gets one for each batch."""
        return self.restarts_reader or self.context.dialect.restarts_readers

    def skip_at_random(self, order: Order, most: int, share: Share) -> None:
        """For `rand_skip` in a list."""
        if most:
            drawn = self.context.random.draw()
            if share.size > 1:  # They take turns, so all must start at one place.
                drawn = RandomStream(self.context.random.seed - share.rank).draw()
            skipped = order.position = drawn % most
            glog.caffe("image_data_layer.cpp:70", f"Skipping first {skipped} data points.")
            if skipped >= order.length:
                raise DataError(f"rand_skip skips {skipped} images of only {order.length}.")

    def setup(self, shapes: Shapes) -> None:
        random = self.context.random
        self.transform = transform = self.make_transform()
        transform.seed_from(random)  # Caffe seeds the transform twice, and uses the second seed.
        shape, load, parts = self.prepare(transform)
        self.shapes = [(self.batch_size, *shape), self.label_shape()]
        glog.caffe(self.size_tag, f"output data size: {','.join(map(str, self.shapes[0]))}")
        transform.seed_from(random)
        self.loader = RandomStream(random.seed if self.reads_as_in_2015() else random.draw())
        self.before_loading()
        parts |= {"loader": self.loader} if self.uses_loader() else {}

        def load_and_stage() -> tuple[list[Tensor], int, str]:
            images, labels, restarts, warning, names, more = load()
            staged = list(map(self.context.staged, (images, labels, *more)))
            name_records(staged[1], names)
            return staged, restarts, warning

        fitting = max(_VALUES_AHEAD // max(math.prod(self.shapes[0]), 1), 1)
        depth = min(self.definition.data_param.prefetch, fitting)
        self._batches: ReadAhead[tuple[list[Tensor], int, str]]
        if (stream := transform.random_parts().get("transform")) and self.reads_as_in_2015():
            self._batches = ReseededAhead(load_and_stage, parts, stream, random)
        else:
            self._batches = ReadAhead(load_and_stage, depth, parts | transform.random_parts())
        self.resources.callback(self._batches.close)

    def hidden_parts(self) -> Mapping[str, Stateful]:
        return {"source": self._batches}

    def image_finder(self) -> Finder:
        return Finder(self.description, self.place.path, str(self.options.source))

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        tensors, restarts, warning = self._batches.next()
        # Logged here, not by the reading thread, so that one seed gives one log.
        for _ in range(0 if restarts and self.context.dialect.is_before_1_0 else restarts):
            glog.caffe("data_layer.cpp:73", "Restarting data prefetching from start.")
        if warning:
            self.warn_of_record(warning)
        self.store_resized(top, list(map(self.context.tensor, tensors)))

    def warn_of_record(self, message: str) -> None:
        """Only of the first such record of a source."""
        if self.context.first_time(f"a record of {self.options.source}"):
            self.warn(message)

    def stated_shape(self) -> tuple[int, int, int]:
        """The channels, height and width of the images before a crop; 0 where not stated."""
        raise NotImplementedError

    def shapes_without_data(self) -> Sequence[Shape | None]:
        channels, height, width = self.stated_shape()
        if resize := self.retouch.resize:
            height, width = (0, 0) if resize.varies else resize.size(1, 1)
        high, wide = crop_of(self.definition.transform_param)
        shape = (self.batch_size, channels, high or height, wide or width)
        return [shape if all(shape) else None, (self.batch_size,)]


class Data(ImageSource, kind="Data"):
    """Reads batches of Datum records from an LMDB or a LevelDB, and applies `transform_param`.

    Bottoms: none.
    Tops: images (batch_size, C, H, W), and optionally labels (batch_size).
    Surprises: It reads in the order of the keys, unless a fork's `shuffle` is set. It ignores
        `rand_skip`, and the transform's old fields in `data_param`. In caffe_ocr it obeys
        `rand_skip`, and K labels in each record give (batch_size, K, 1, 1).
    """

    top_count: ClassVar[Count] = (1, 2)
    options: DataParameter
    options_name, size_tag = "data_param", "data_layer.cpp:45"
    fork_transforms: ClassVar[tuple[str, ...]] = (
        RETOUCHING + multi_scale.FIELDS + random_resize.FIELDS
    )

    def configure(self) -> None:
        super().configure()
        self._color = forced_color(self.definition.transform_param)
        self._shuffles = self._wants_shuffle()
        if self.options.rand_skip and not self.context.dialect.reads_all_labels:
            self.warn("rand_skip is ignored, as in Caffe.")
        if self.context.dialect.is_before_1_0 and not self.reads_as_in_2015():
            self.context.random.draw()  # the seed of the thread that read the database then
        self._reader = self.resources.enter_context(
            databases.Reader(self.options.source, self.share)
        )
        found, stated = self._reader.backend, schema.enum_name(self.options, "backend")
        tag = "db_lmdb.cpp:35" if found == "lmdb" else "db_leveldb.cpp:18"
        glog.caffe(tag, f"Opened {found} {self.options.source}")
        if found != stated.lower():
            self.warn(
                f"its backend is {stated}, but its source is not. It is read all the same; "
                f"Caffe would need `backend: {found.upper()}`."
            )

    def prepare(self, transform: Transform) -> Prepared:
        first = datum.decode(
            [self._reader.peek()], self.options.source, self._color, self.warn_of_record
        )
        if self.retouch and not isinstance(first.images, EncodedImages):
            self.warn("resize_param and noise_param act only on encoded images, as in SSD.")
        first = self._retouched(first, RandomStream(0))
        self._count_labels()
        load = functools.partial(self._load, transform)
        return Prepared(batches.common_shape(first, transform), load, self.open_records())

    def open_records(self) -> dict[str, Stateful]:
        """Make `_records`, and give it as snapshots know it."""
        selected = self.select(self._reader.table) if self.reads_in_turn else None
        self._records: Selected[list[Entry]] | Shuffled | databases.Reader = (
            selected or self._reader
        )
        if selected or not self._shuffles:
            return {"selected" if selected else "records": self._records}
        random, share = self.context.random, self.share
        seed = random.draw()
        if share.size > 1:  # Workers take turns, so all need one order.
            seed = RandomStream(random.seed - share.rank).draw()
        self._records = Shuffled(self._reader.table(), seed, share, not self.options.cache)
        return {"shuffled": self._records}

    def _wants_shuffle(self) -> bool:
        """Intel Caffe always obeys `shuffle`. NVCaffe shuffles only its cache of training data."""
        options = self.options
        if not options.shuffle:
            options.ClearField("shuffle")  # These two then mean nothing, so a snapshot's
            options.ClearField("cache")  # checksum of the layer leaves them out.
            return False
        is_nvcaffe = options.HasField("cache") or self.context.dialect.shows_nvcaffe
        if is_nvcaffe and not (options.cache and self.training):
            self.warn("as in NVCaffe, shuffle acts only in TRAIN and with `cache: true`.")
            return False
        return True

    def shuffling(self) -> object:
        return self if self._shuffles else None

    def _count_labels(self) -> None:
        count = len(label_rows.of_record(self._reader.peek(), self.options.source))
        if count > 1 and self.context.dialect.reads_all_labels:
            self.label_count = count
        elif count > 1:
            self.warn(
                f"its first record holds {count} labels. Only the last is read, as in Caffe. "
                "For caffe_ocr's meaning, pass --dialect ocr."
            )

    def before_loading(self) -> None:
        if self.options.rand_skip and self.context.dialect.reads_all_labels:
            skipped = self.loader.draw() % self.options.rand_skip
            self._reader.skip(skipped)
            glog.caffe("data_layer.cpp:99", f"skip {skipped}")

    def record_count(self) -> int | None:
        return self._reader.length

    def sample(self) -> Iterable[bytes | memoryview]:
        return self._reader.sample()

    def some_values(self, top: int) -> Sequence[float]:
        stored, source = self._reader.some_entries(), self.options.source
        if top:
            return () if self.label_count else datum.labels_of(stored, source)
        return [float(image.flat[0]) for image in datum.decode(list(stored), source).images]

    def _load(self, transform: Transform) -> Batch:
        rounds, warnings = self._records.rounds, list[str]()
        stored = self._records.read(self.batch_size)
        records = datum.decode(stored, self.options.source, self._color, warnings.append)
        batch = batches.transformed(self._retouched(records, self.loader), transform)
        if self.label_count:
            rows = label_rows.of_records(stored, self.options.source, self.label_count)
            batch = batch._replace(labels=rows.reshape(self.label_shape()))
        return batch._replace(
            restarts=self._records.rounds - rounds, warning=warnings[0] if warnings else ""
        )

    def _retouched(self, records: Records, random: RandomStream) -> Records:
        return self.retouch.records(records, isinstance(records.images, EncodedImages), random)

    def stated_shape(self) -> tuple[int, int, int]:
        means = len(self.definition.transform_param.mean_value)
        return means if means > 1 else 0, 0, 0


class ImageData(ImageSource, kind="ImageData"):
    """Reads the images that a list of file names and labels names, and applies `transform_param`.

    Bottoms: none.
    Tops: images (batch_size, 3 or 1, H, W), and labels (batch_size).
    Surprises: The channels are in the order BGR. `shuffle` shuffles anew after each epoch. In
        caffe_ocr, K labels on each line give (batch_size, K, 1, 1).
    """

    options: ImageDataParameter
    options_name, size_tag = "image_data_param", "image_data_layer.cpp:90"
    fork_options = ("regression",)
    fork_transforms: ClassVar[tuple[str, ...]] = (
        RETOUCHING + multi_scale.FIELDS + random_resize.FIELDS
    )
    reads_image_files = True

    def configure(self) -> None:
        super().configure()
        if self.fork != WINDOWS and (added := list_additions(self.definition)):
            raise DefinitionError(f"only the image lists of {WINDOWS} take {added[0]}.")
        if bool(self.options.new_height) != bool(self.options.new_width):
            raise DefinitionError("new_height and new_width must be set together.")
        if fault := blobs.shape_fault((self.batch_size, *self.stated_shape())):
            raise DefinitionError(f"{fault}.")

    @property
    def open_list(self) -> Callable[..., image_list.ImageList]:
        return image_list.ImageList

    def prepare(self, transform: Transform) -> Prepared:
        options, random, shuffler = self.options, self.context.random, None
        glog.caffe("image_data_layer.cpp:38", f"Opening file {options.source}")
        listed = self._read_list()
        if options.shuffle:
            glog.caffe("image_data_layer.cpp:53", "Shuffling data")
            shuffler = RandomStream(random.draw())
        # With shuffling, the workers' seeds already give each other images, as in Caffe.
        share = EVERYTHING if options.shuffle else self.share
        source = self.open_list(options, listed, shuffler, self.image_finder(), share)
        self._images = source
        glog.caffe("image_data_layer.cpp:63", f"A total of {len(listed)} images.")
        self.skip_at_random(source.order, options.rand_skip, share)
        parts: dict[str, Stateful] = {"order": source.order}
        parts |= {"shuffler": shuffler} if shuffler else {}
        selected = self.select(source.table)

        def load() -> Batch:
            records = (selected or source).read(self.batch_size)
            batch = batches.transformed(self.retouch.records(records, True, self.loader), transform)
            if self.label_count:
                return batch._replace(labels=self._rows[records.labels].reshape(self.label_shape()))
            return batch

        first = self.retouch.records(source.peek(), True, RandomStream(0))
        shape = batches.common_shape(first, transform)
        return Prepared(shape, load, {"selected": selected} if selected else parts)

    def _read_list(self) -> list[image_list.Listed]:
        path, fractions = self.options.source, self.options.regression
        if not (fractions or self.context.dialect.reads_all_labels):
            return image_list.read(path)
        listed, rows = label_rows.read_list(path, fractions)
        if rows.shape[1] == 1 and not fractions:
            return [each._replace(label=int(rows[each.label, 0])) for each in listed]
        self._rows, self.label_count = rows.astype("float32"), rows.shape[1]
        return listed

    def record_count(self) -> int:
        return self._images.order.length

    def sample(self) -> Iterable[bytes]:
        yield from self._images.sample()
        if self.label_count:
            yield self._rows.tobytes()

    def shuffling(self) -> object:
        return self if self.options.shuffle or self.options.rand_skip > 1 else None

    def some_values(self, top: int) -> Sequence[float]:
        return self._images.labels() if top and not self.label_count else ()

    def stated_shape(self) -> tuple[int, int, int]:
        return 3 if self.options.is_color else 1, self.options.new_height, self.options.new_width


class WindowData(ImageSource, kind="WindowData"):
    """Picks windows at random from R-CNN's window file, and resizes each to `crop_size`.

    Bottoms: none.
    Tops: images (batch_size, 3, crop_size, crop_size), and labels (batch_size). The background
        comes first, with the label 0, and `fg_fraction` of the batch is objects.
    Surprises: It takes `scale` from `window_data_param`, and ignores that in `transform_param`.
    """

    options: WindowDataParameter
    options_name, size_tag = "window_data_param", "window_data_layer.cpp:180"
    reads_in_turn = False
    reads_image_files = True

    def ignored_fields(self) -> Sequence[str]:
        return [name for name in TRANSFORM_FIELDS if name != "scale"]

    def configure(self) -> None:
        super().configure()
        transform = self.definition.transform_param
        if positive(transform, "crop_size") <= 2 * self.options.context_pad:
            raise DefinitionError("context_pad must be below half of crop_size.")
        if not 0 <= self.options.fg_fraction <= 1:
            raise DefinitionError(
                f"fg_fraction must be from 0 to 1, not {self.options.fg_fraction:g}."
            )
        if transform.scale != 1:
            self.warn(
                "scale in transform_param is ignored, as in Caffe. Set it in window_data_param."
            )

    def prepare(self, transform: Transform) -> Prepared:
        options = self.options
        facts = {
            "foreground (object) overlap threshold": glog.number(options.fg_threshold),
            "background (non-object) overlap threshold": glog.number(options.bg_threshold),
            "foreground sampling fraction": glog.number(options.fg_fraction),
            "cache_images": int(options.cache_images),
            "root_folder": options.root_folder,
        }
        listed = "".join(f"\n  {name}: {value}" for name, value in facts.items())
        glog.caffe("window_data_layer.cpp:53", f"Window data layer:{listed}")
        random = RandomStream(self.context.random.draw())
        self._file = file = windows.WindowFile(options, self.image_finder())
        glog.caffe("window_data_layer.cpp:165", f"Amount of context padding: {options.context_pad}")
        glog.caffe("window_data_layer.cpp:168", f"Crop mode: {options.crop_mode}")
        crop = self.definition.transform_param.crop_size
        load = windows.WindowBatches(self.definition, file, transform, random).load
        return Prepared((3, crop, crop), load, {"picks": random})

    def setup(self, shapes: Shapes) -> None:
        super().setup(shapes)
        if mean := self.definition.transform_param.mean_file:
            glog.caffe("window_data_layer.cpp:196", f"Loading mean file from: {mean}")

    def record_count(self) -> int:
        return len(self._file.background) + len(self._file.foreground)

    def sample(self) -> Iterable[bytes]:
        return self._file.sample()

    def shuffling(self) -> object:
        return self

    def stated_shape(self) -> tuple[int, int, int]:
        return 3, 0, 0


class HDF5Data(RecordSource, kind="HDF5Data"):
    """Reads rows from the HDF5 files that `source` lists. Each top is the dataset of its name.

    Bottoms: none.
    Tops: any number, each (batch_size, the shape of a row...).
    Surprises: It takes no `transform_param`. `shuffle` mixes the files and the rows within each,
        and ignores the seed.
    """

    options_name = "hdf5_data_param"

    def configure(self) -> None:
        if self.definition.HasField("transform_param"):
            raise DefinitionError(
                "it takes no transform_param. Store the data already transformed."
            )
        positive(self.definition.hdf5_data_param, "batch_size")

    def setup(self, shapes: Shapes) -> None:
        options = self.definition.hdf5_data_param
        glog.caffe(
            "hdf5_data_layer.cpp:80", f"Loading list of HDF5 filenames from: {options.source}"
        )
        paths = hdf5_rows.read_list(options.source, self.place.path)
        self.context.inputs += paths
        glog.caffe("hdf5_data_layer.cpp:94", f"Number of HDF5 files: {len(paths)}")
        # Workers need one order, so there the root's tests must not draw from the same stream.
        share = self.share
        self._shuffler = self.context.hdf5_shuffler if share.size == 1 else GlibcRand()
        shuffler = self._shuffler if options.shuffle else None
        self._rows = hdf5_rows.Hdf5Rows(paths, list(self.definition.top), shuffler, share)
        self.resources.callback(self._rows.close)
        for kind in self._rows.kinds:
            self.context.log_hdf5_type(kind)
        self.shapes = [(self.batch_size, *shape) for shape in self._rows.row_shapes]
        self._selected = self.select(lambda: self._rows.table(self.resources))

    def record_count(self) -> int | None:
        return sum(self._rows.lengths) if all(self._rows.lengths) else None

    def sample(self) -> Iterable[bytes]:
        return self._rows.sample()

    def shuffling(self) -> object:
        return self if self.definition.hdf5_data_param.shuffle else None

    def some_values(self, top: int) -> Sequence[float]:
        return self._rows.some_values(top)

    def hidden_parts(self) -> Mapping[str, Stateful]:
        if self._selected:
            return {"selected": self._selected}
        return {"source": self._rows, "shuffler": self._shuffler}

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return list(map(self.context.tensor, (self._selected or self._rows).read(self.batch_size)))
