"""Layers that read a list of images with label maps, or of folders of frames."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pycaffe_lite import glog
from pycaffe_lite.core.checks import positive
from pycaffe_lite.core.layer import Shapes
from pycaffe_lite.data import batches, images, multi_scale, sampling
from pycaffe_lite.data.batches import Batch, Records
from pycaffe_lite.data.images import Image
from pycaffe_lite.data.order import EVERYTHING, Order
from pycaffe_lite.data.sources import paired_list
from pycaffe_lite.data.sources.paired_list import Row
from pycaffe_lite.data.transform import Transform
from pycaffe_lite.errors import DataError, DefinitionError, at
from pycaffe_lite.formats import blobs
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.caffe_pb2 import (
    DenseImageDataParameter,
    ImageDataParameter,
    TransformationParameter,
    VideoDataParameter,
)
from pycaffe_lite.formats.fork_table import HED, PSPNET, RCF, SEGNET, SSD_VIDEO_FIELDS, TSN
from pycaffe_lite.formats.run_state import Stateful
from pycaffe_lite.layer_types.data.readers import (
    CLIP_FIELDS,
    SEGMENTING,
    ImageSource,
    Prepared,
)
from pycaffe_lite.rng import RandomStream

_Pair = tuple[Image, Image]  # an image and its label map


class ListSource(ImageSource):
    """It goes through the lines of a list without end, and may shuffle them before each round."""

    options: ImageDataParameter | DenseImageDataParameter | VideoDataParameter
    form: ClassVar[str] = "an image and its label map"  # of a line
    noun: ClassVar[str] = "images"
    reads_in_turn = False  # No workflow can select or score records of this kind.
    reads_image_files = True

    def configure(self) -> None:
        super().configure()
        self.new_size = self.options.new_height, self.options.new_width
        if any(self.new_size) != all(self.new_size):
            raise DefinitionError("new_height and new_width must be set together.")
        for shape in filter(None, self.shapes_without_data()):
            if fault := blobs.shape_fault(shape):
                raise DefinitionError(f"{fault}.")

    def split(self, line: str) -> list[str] | None:
        return paired_list.pair(line)

    def files_of(self, row: Row) -> list[str]:
        raise NotImplementedError

    def start(self, first: Row) -> Shape:
        """Make `random`, and give the shape of an image."""
        raise NotImplementedError

    def load(self, rows: Sequence[Row]) -> Batch:
        raise NotImplementedError

    def prepare(self, transform: Transform) -> Prepared:
        options, tag = self.options, self.size_tag.partition(":")[0]
        glog.caffe(f"{tag}:38", f"Opening file {options.source}")
        self.rows = rows = paired_list.read(options.source, self.split, self.form)
        self.find, self.steps = self.image_finder(), transform
        self.find.moves.expect(name for row in rows for name in self.files_of(row))
        if options.shuffle:
            glog.caffe(f"{tag}:53", "Shuffling data")
        shuffler = RandomStream(self.context.random.draw()) if options.shuffle else None
        order = Order(len(rows), f"{self.noun} in {options.source}", shuffler)
        order.start_round()
        glog.caffe(f"{tag}:63", f"A total of {len(rows)} {self.noun}.")
        # With shuffling, the workers' seeds already give each other records.
        share = EVERYTHING if shuffler else self.share
        self.skip_at_random(order, options.rand_skip, share)
        # For what the fork draws without a seed, or cannot draw. It takes none from the run's.
        self.random = RandomStream(self.context.random.seed ^ 0x5EED)
        shape = self.start(rows[order.peek(1)[0]])
        parts: dict[str, Stateful] = {"order": order, "random": self.random}
        return Prepared(
            shape,
            lambda: self.load([rows[index] for index in order.take_share(self.batch_size, share)]),
            parts | ({"shuffler": shuffler} if shuffler else {}),
        )

    def where(self, row: Row) -> str:
        return f"{self.options.source}:{row.line}"

    def transformed(self, found: Sequence[NDArray[Any]], rows: Sequence[Row]) -> Floats:
        self.common_shape(found, rows)
        return self.steps.apply(found)

    def common_shape(self, found: Sequence[NDArray[Any]], rows: Sequence[Row]) -> Shape:
        shapes: dict[Shape, str] = {}
        for image, row in zip(found, rows, strict=True):
            shapes.setdefault(image.shape, self.where(row))
        return batches.common_shape(Records(found, [], shapes), self.steps)

    def record_count(self) -> int:
        return len(self.rows)

    def sample(self) -> Iterator[bytes]:
        yield repr([row.columns[len(self.files_of(row)) :] for row in self.rows]).encode()
        paths = [name for row in self.rows for name in self.files_of(row)]
        yield from sampling.listed_files(paths, self.find)

    def shuffling(self) -> object:
        return self if self.options.shuffle or self.options.rand_skip > 1 else None


class MapSource(ListSource):
    """Tops: images, and a label for each pixel."""

    options: ImageDataParameter | DenseImageDataParameter
    label_shrink = 1

    def files_of(self, row: Row) -> list[str]:
        return [self.options.root_folder + name for name in row.columns]

    def read_pair(self, row: Row) -> _Pair:
        """At the sizes of the files."""
        image, labels = map(self.find, self.files_of(row))
        return images.read(image, self.options.is_color), images.read(labels, color=False)

    def resized(self, pair: _Pair) -> _Pair:
        if not all(self.new_size):
            return pair
        return images.resize(pair[0], *self.new_size), images.resize(pair[1], *self.new_size)

    def read(self, row: Row) -> _Pair:
        with at(self.where(row)):
            image, labels = self.resized(self.read_pair(row))
            _check_sizes(image, labels, self.label_shrink)
        return image, labels

    def start(self, first: Row) -> Shape:
        self.shape = self.common_shape([self.read(first)[0]], [first])
        return self.shape

    def label_shape(self) -> Shape:
        return (self.batch_size, 1, *(size // self.label_shrink for size in self.shape[1:]))

    def batch(self, values: Floats, labels: Sequence[Any] | Floats, rows: Sequence[Row]) -> Batch:
        return Batch(values, np.asarray(labels, np.float32), names=list(map(self.where, rows)))

    def crop(self) -> Shape:
        """Its height and width, or zeros."""
        return (self.definition.transform_param.crop_size,) * 2

    def stated_shape(self) -> tuple[int, int, int]:
        height, width = self.crop() if all(self.crop()) else self.new_size
        return 3 if self.options.is_color else 1, height, width

    def shapes_without_data(self) -> Sequence[Shape | None]:
        self.shape = self.stated_shape()
        return [(self.batch_size, *self.shape), self.label_shape()] if all(self.shape) else []


class DenseImageData(MapSource, kind="DenseImageData", fork=SEGNET):
    """SegNet's. Reads images and their label maps from a list of pairs of file names.

    Bottoms: none.
    Tops: images (batch_size, 3 or 1, H, W), and labels (batch_size, 1, H, W). ENet's
        `label_divide_factor` makes the labels that much smaller.
    Surprises: It mirrors and crops by its own options, in TEST too, and not by `transform_param`.
        The fork draws for those without a seed, so no log of it can be matched. Label maps are
        resized by nearest neighbour.
    """

    options: DenseImageDataParameter
    options_name, size_tag = "dense_image_data_param", "dense_image_data_layer.cpp:115"
    noun, restarts_reader = "examples", True

    def ignored_fields(self) -> Sequence[str]:
        return ["mean_file"]

    def configure(self) -> None:
        self.label_shrink = positive(self.definition.dense_image_data_param, "label_divide_factor")
        super().configure()
        if self.definition.transform_param.mirror or self.definition.transform_param.crop_size:
            raise DefinitionError(
                "transform_param would mirror and crop images and labels differently. Use mirror, "
                "crop_height and crop_width in dense_image_data_param."
            )
        if any(self.crop()) != all(self.crop()):
            raise DefinitionError("crop_height and crop_width must be set together.")
        if self.label_shrink > 1 and any(self.crop()):
            raise DefinitionError("label_divide_factor does not work together with a crop.")
        if 0 < min(self.new_size) < self.label_shrink:
            raise DefinitionError("label_divide_factor must not exceed new_height or new_width.")

    def crop(self) -> Shape:
        return self.options.crop_height, self.options.crop_width

    def resized(self, pair: _Pair) -> _Pair:
        if not all(self.new_size):
            return pair
        height, width = (size // self.label_shrink for size in self.new_size)
        labels = images.resize(pair[1], height, width, nearest=True)
        return images.resize(pair[0], *self.new_size), labels

    def start(self, first: Row) -> Shape:
        self.shape = self.common_shape([self._varied(first, RandomStream(0))[0]], [first])
        return self.shape

    def _varied(self, row: Row, random: RandomStream) -> _Pair:
        image, labels = self.read(row)
        if self.options.mirror and random.draw() % 2:
            image, labels = image[..., ::-1], labels[..., ::-1]
        if not all(crop := self.crop()):
            return image, labels
        with at(self.where(row)):
            _check_room(image, crop, "the crop")
        part = _window(image, crop, random)
        return image[part], labels[part]

    def load(self, rows: Sequence[Row]) -> Batch:
        found, labels = zip(*(self._varied(row, self.random) for row in rows), strict=True)
        return self.batch(self.transformed(found, rows), labels, rows)


class ImageSegData(MapSource, kind="ImageSegData", fork=PSPNET):
    """DeepLab's. Reads images and labels from a list, then scales, pads, crops and mirrors both.

    `label_type` says what follows an image's name: a label map (PIXEL), a number that fills the
    map (IMAGE), or nothing, for a map of `ignore_label` (NONE).

    Bottoms: none.
    Tops: images (batch_size, 3 or 1, H, W); optionally labels (batch_size, 1, H, W), and sizes
        (batch_size, 1, 1, 2): each image's height and width before scaling, up to H and W.
    Surprises: `label_type` is IMAGE by default. `new_height` resizes label maps bilinearly, which
        invents labels. Padding goes right and below. Without a crop, every image is cut to the
        size of the first.
    """

    top_count, automatic_tops = (1, 3), 3
    options: ImageDataParameter
    options_name, size_tag = "image_data_param", "image_seg_data_layer.cpp:127"
    fork_transforms = ("scale_factors", "crop_height", "crop_width")
    fork_options = SEGMENTING
    form = "an image and, unless label_type is NONE, its label"

    def configure(self) -> None:
        super().configure()
        options = self.definition.transform_param
        sides = options.HasField("crop_height") + options.HasField("crop_width")
        if sides == 1 or (sides and options.HasField("crop_size")):
            raise DefinitionError("it takes either crop_size, or crop_height and crop_width.")
        if options.HasField("mean_file"):
            raise DefinitionError("it takes no mean_file. Use mean_value.")
        if not all(0 < factor <= 100 for factor in options.scale_factors):
            raise DefinitionError("each of scale_factors must be above 0, and at most 100.")
        if not 0 <= self.options.ignore_label <= 255:
            self.warn("labels are bytes, so ignore_label is clipped to 0 to 255, as in DeepLab.")

    def crop(self) -> Shape:
        options = self.definition.transform_param
        return options.crop_height or options.crop_size, options.crop_width or options.crop_size

    def split(self, line: str) -> list[str] | None:
        count = 1 if self.options.label_type == self.options.NONE else 2
        columns = (paired_list.pair(line) if count == 2 else None) or paired_list.names(line)
        return columns[:count] if len(columns) >= count else None

    def files_of(self, row: Row) -> list[str]:
        return super().files_of(row)[: 1 + (self.options.label_type == self.options.PIXEL)]

    def read_pair(self, row: Row) -> _Pair:
        options = self.options
        if options.label_type == options.PIXEL:
            return super().read_pair(row)
        image = images.read(self.find(self.files_of(row)[0]), options.is_color)
        label = _leading_number(row.columns[1]) if row.columns[1:] else options.ignore_label
        return image, np.full((1, *image.shape[1:]), _byte(label), np.uint8)

    def start(self, first: Row) -> Shape:
        if self.options.label_type == self.options.IMAGE:
            labels = ((row, row.columns[1]) for row in self.rows)
            for row, text in (x for x in labels if x[1] != str(_byte(_leading_number(x[1])))):
                self.warn(
                    f'{self.where(row)}: "{text:.80}" is no number from 0 to 255, and counts as '
                    f"{_byte(_leading_number(text))}, as in DeepLab. For label maps, set "
                    "`label_type: PIXEL`."
                )
                break
        image = self.read(first)[0]
        shape = (len(image), *self.crop()) if all(self.crop()) else image.shape
        with at(self.where(first)):
            self.shape = self.steps.output_shape(shape)
        return self.shape

    def setup(self, shapes: Shapes) -> None:
        super().setup(shapes)
        self.shapes = [*self.shapes, (self.batch_size, 1, 1, 2)]

    def shapes_without_data(self) -> Sequence[Shape | None]:
        return [*(super().shapes_without_data() or [None, None]), (self.batch_size, 1, 1, 2)]

    def load(self, rows: Sequence[Row]) -> Batch:
        options, count = self.definition.transform_param, len(rows)
        random = self.steps.random_parts().get("transform", self.random)
        values = np.empty((count, *self.shape), np.float32)
        values[:] = np.reshape(options.mean_value or [0], (-1, 1, 1))
        labels = np.full(self.label_shape(), _byte(self.options.ignore_label), np.float32)
        mirrored, sizes = np.zeros(count, np.bool_), np.empty((count, 1, 1, 2), np.float32)
        for index, row in enumerate(rows):
            pair = self.read(row)
            sizes[index] = np.minimum(pair[0].shape[1:], self.shape[1:])
            mirrored[index] = options.mirror and random.draw() % 2
            with at(self.where(row)):
                pair = self._cut(self._scaled(pair, random), random)
            for batch, part in zip((values, labels), pair, strict=True):
                batch[index, :, : part.shape[1], : part.shape[2]] = part
        labels[mirrored] = labels[mirrored, :, :, ::-1]
        corners = np.zeros(count, np.int64)
        values = self.steps.finish(values, (mirrored, corners, corners))
        return self.batch(values, labels, rows)._replace(more=[sizes])

    def _scaled(self, pair: _Pair, random: RandomStream) -> _Pair:
        factors = self.definition.transform_param.scale_factors
        if not factors or (factor := factors[random.draw() % len(factors)]) == 1:
            return pair
        high, wide = (max(int(np.float32(n) * np.float32(factor)), 1) for n in pair[0].shape[1:])
        return images.resize(pair[0], high, wide), images.resize(pair[1], high, wide, nearest=True)

    def _cut(self, pair: _Pair, random: RandomStream) -> _Pair:
        """What is smaller than the crop stays so."""
        if all(self.crop()):
            part = _window(pair[0], self.crop(), random if self.training else None)
        else:
            _check_room(pair[0], self.shape[1:], "without a crop, the size of the first image")
            part = (slice(None), slice(self.shape[1]), slice(self.shape[2]))
        return pair[0][part], pair[1][part]


class ImageLabelmapData(MapSource, kind="ImageLabelmapData", fork=HED):
    """HED's. Reads images and edge maps from a list of pairs, and crops and mirrors both alike.

    Bottoms: none.
    Tops: images (batch_size, 3 or 1, H, W), and labels (batch_size, 1, H, W): 1 from the gray
        value 128 on, and else 0.
    Surprises: With `mirror`, the crop is random in TEST too. Without it the fork stops there, and
        this takes the centre.
    """

    options: ImageDataParameter
    options_name, size_tag = "image_data_param", "image_labelmap_data_layer.cpp:110"

    def make_transform(self) -> Transform:
        options = self.definition.transform_param
        self._alike = Transform(
            TransformationParameter(crop_size=options.crop_size, mirror=options.mirror), False
        )
        return Transform(options, self.training or options.mirror)

    def resized(self, pair: _Pair) -> _Pair:
        _check_sizes(*pair)
        return super().resized(pair)

    def targets(self, gray: Floats) -> Floats:
        return (gray >= 128).astype(np.float32)

    def load(self, rows: Sequence[Row]) -> Batch:
        found, gray = zip(*map(self.read, rows), strict=True)
        self.common_shape(found, rows)
        choices = self.steps.choose(found)
        labels = self.targets(self._alike.apply(gray, choices))
        return self.batch(self.steps.apply(found, choices), labels, rows)


class SoftLabelmapData(ImageLabelmapData, kind="ImageLabelmapData", fork=RCF):
    """RCF's. It is HED's, but faint edges keep their value, so that the loss leaves them out.

    Bottoms: none.
    Tops: images (batch_size, 3 or 1, H, W), and labels (batch_size, 1, H, W): 1 from the gray
        value 128 on, and else gray / 255.
    """

    def targets(self, gray: Floats) -> Floats:
        return np.where(gray >= 128, np.float32(1), gray * np.float32(1 / 255))


class FrameData(ListSource, kind="VideoData", fork=TSN):
    """TSN's. From each segment of a folder of frames it reads `new_length` frames in a row.

    They start at random in TRAIN, and in the middle in TEST. A line of the list has the folder,
    the number of its frames, and the label.

    Bottoms: none.
    Tops: frames (batch_size, num_segments new_length C, H, W), where C is 3, 1 with `grayscale`,
        or 2 for the x and y of FLOW; and labels (batch_size, 1, 1, 1).
    Surprises: `modality` is FLOW by default. Frames count from 1. If a segment is shorter than
        `new_length`, all start at the first frame. It ignores `rand_skip`.
    """

    options: VideoDataParameter
    options_name, size_tag = "video_data_param", "video_data_layer.cpp:84"
    fork_transforms = multi_scale.FIELDS
    form = "a folder, the number of its frames and a label"
    noun, restarts_reader = "videos", True

    def configure(self) -> None:
        options = self.definition.video_data_param
        for field, _ in options.ListFields():
            if field.number in CLIP_FIELDS:
                raise DefinitionError(f"TSN has no {field.name}. See --dialect c3d or video-caffe.")
        for name in filter(options.HasField, SSD_VIDEO_FIELDS):
            raise DefinitionError(f"{name} is for SSD's VideoData, and this is TSN's.")
        self._frames = positive(options, "num_segments") * positive(options, "new_length")
        self._flow = options.modality == options.FLOW
        self._color = not (self._flow or options.grayscale)
        super().configure()
        self._pattern = options.name_pattern or ("image_%04d.jpg", "flow_%c_%04d.jpg")[self._flow]
        form = "[^%]*%c" * self._flow + "[^%]*%0?[0-9]{0,2}[di][^%]*"
        if not re.fullmatch(form, self._pattern.replace("%%", "")):
            needs = "%c for x or y, and then " * self._flow
            raise DefinitionError(
                f'name_pattern is "{self._pattern}", but with this modality it needs {needs}one '
                "place for a number, such as %05d."
            )
        if options.rand_skip:
            self.warn("rand_skip is ignored, as in TSN.")

    def make_transform(self) -> Transform:
        return multi_scale.MultiScale(self.definition.transform_param, self.training)

    def skip_at_random(self, order: Order, most: int, share: object) -> None:
        pass

    def split(self, line: str) -> list[str] | None:
        return paired_list.video(line)

    def files_of(self, row: Row) -> list[str]:
        return row.columns[:1]

    def start(self, first: Row) -> Shape:
        self.random = RandomStream(self.context.random.draw())
        self.random.draws(self.options.num_segments)  # The fork reads a first sample with these.
        return self.common_shape([self._stack(first, random=None)], [first])

    def _stack(self, row: Row, random: RandomStream | None) -> Image:
        options, folder = self.options, self.find(row.columns[0])
        each = int(row.columns[1]) // options.num_segments
        room, frames = each - options.new_length + 1, list[Image]()
        for segment in range(options.num_segments):
            start = 0
            if room > 0:
                start = segment * each + (random.draw() % room if random else room // 2)
            for number in range(start + 1, start + 1 + options.new_length):
                for values in [("x", number), ("y", number)] if self._flow else [(number,)]:
                    path = f"{folder}/{self._pattern % values}"
                    with at(self.where(row)):
                        frames.append(images.read(path, self._color, *self.new_size))
                        if frames[-1].shape != frames[0].shape:
                            raise DataError(
                                f"{path} has the shape {frames[-1].shape}, but an earlier frame "
                                f"{frames[0].shape}. Set new_height and new_width."
                            )
        return np.concatenate(frames)

    def load(self, rows: Sequence[Row]) -> Batch:
        stacks = [self._stack(row, self.random if self.training else None) for row in rows]
        labels = np.array([int(row.columns[2]) for row in rows], np.float32).reshape(-1, 1, 1, 1)
        return Batch(self.transformed(stacks, rows), labels, names=list(map(self.where, rows)))

    def label_shape(self) -> Shape:
        return (self.batch_size, 1, 1, 1)

    def some_values(self, top: int) -> Sequence[float]:
        return [int(row.columns[2]) for row in self.rows] if top else ()

    def stated_shape(self) -> tuple[int, int, int]:
        return self._frames * (3 if self._color else 1 + self._flow), *self.new_size

    def shapes_without_data(self) -> Sequence[Shape | None]:
        return [super().shapes_without_data()[0], self.label_shape()]


def _check_sizes(image: Image, labels: Image, shrink: int = 1) -> None:
    if labels.shape[1:] != (needed := tuple(size // shrink for size in image.shape[1:])):
        raise DataError(
            f"the label map has the size {labels.shape[1:]}, but its image needs {needed}."
        )


def _check_room(image: Image, size: Shape, what: str) -> None:
    if any(np.less(image.shape[1:], size)):
        raise DataError(f"the image has the size {image.shape[1:]}, below {what}, {size}.")


def _window(image: Image, size: Shape, random: RandomStream | None) -> tuple[slice, ...]:
    """At a random row and column, or else in the centre."""
    slack = [max(n - side, 0) for n, side in zip(image.shape[1:], size, strict=True)]
    corner = [random.draw() % (n + 1) if random else n // 2 for n in slack]
    return slice(None), *(slice(at, at + side) for at, side in zip(corner, size, strict=True))


def _leading_number(text: str) -> int:
    return int(found[0]) if (found := re.match(r"[-+]?[0-9]{1,9}", text)) else 0


def _byte(value: int) -> int:
    return min(max(value, 0), 255)
