"""The VideoData layers of C3D and of video-caffe, which read clips for layers of three axes."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from pycaffe_lite.core.checks import positive
from pycaffe_lite.data import images
from pycaffe_lite.data.batches import Batch
from pycaffe_lite.data.clips import ClipTransform, Video
from pycaffe_lite.data.images import Image
from pycaffe_lite.data.sources.paired_list import Row
from pycaffe_lite.data.transform import Transform
from pycaffe_lite.errors import DataError, DefinitionError, at
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.caffe_pb2 import VideoDataParameter
from pycaffe_lite.formats.fork_table import C3D, VIDEO_CAFFE
from pycaffe_lite.formats.old_layers import TRANSFORM_FIELDS
from pycaffe_lite.layer_types.forks.listed_data import ListSource

_SHARED = "source batch_size rand_skip shuffle new_height new_width new_length is_color root_folder"


class ClipData(ListSource):
    """A line of its list has a video file or a folder of frames, a first frame and a label."""

    options: VideoDataParameter
    options_name, size_tag = "video_data_param", "video_data_layer.cpp:84"
    form, noun = "a path, a frame's number and a label", "clips"
    own_fields: ClassVar[tuple[str, ...]] = ()
    color = True
    numbers = 2  # on a line

    def configure(self) -> None:
        options = self.definition.video_data_param
        for field, _ in options.ListFields():
            if field.name not in (*_SHARED.split(), *self.own_fields):
                raise DefinitionError(f"the VideoData of {self.fork} has no {field.name}.")
        if not options.HasField("batch_size"):
            options.batch_size = 1
        self.length = positive(options, "new_length")
        super().configure()

    def make_transform(self) -> Transform:
        return ClipTransform(self.definition.transform_param, self.training, self.length)

    def split(self, line: str) -> list[str] | None:
        columns = line.rsplit(None, self.numbers)
        whole = [text for text in columns[1:] if re.fullmatch(r"[-+]?[0-9]{1,9}", text)]
        return columns if len(whole) == self.numbers else None

    def files_of(self, row: Row) -> list[str]:
        return [self.options.root_folder + row.columns[0]]

    def frames(self, path: str, row: Row) -> list[Image]:
        raise NotImplementedError

    def pictures(self, folder: str, pattern: str, numbers: range) -> list[Image]:
        return [images.read(f"{folder}/{pattern % n}", self.color, *self.new_size) for n in numbers]

    def _clip(self, row: Row) -> Image:
        """With the channels and the frames in one axis."""
        with at(self.where(row)):
            frames = self.frames(self.find(self.files_of(row)[0]), row)
            if len({frame.shape for frame in frames}) > 1:
                raise DataError("its frames differ in size. Set new_height and new_width.")
        return np.stack(frames, 1).reshape(-1, *frames[0].shape[1:])

    def start(self, first: Row) -> Shape:
        return (
            3 if self.color else 1,
            self.length,
            *self.common_shape([self._clip(first)], [first])[1:],
        )

    def load(self, rows: Sequence[Row]) -> Batch:
        values = self.transformed(list(map(self._clip, rows)), rows)
        return Batch(
            values.reshape(len(rows), -1, self.length, *values.shape[2:]),
            np.array([int(row.columns[-1]) for row in rows], np.float32),
            names=list(map(self.where, rows)),
        )

    def some_values(self, top: int) -> Sequence[float]:
        return [int(row.columns[-1]) for row in self.rows] if top else ()

    def stated_shape(self) -> tuple[int, int, int]:
        return 3 if self.color else 1, *self.new_size

    def shapes_without_data(self) -> Sequence[Shape | None]:
        frame, labels = super().shapes_without_data()
        return [frame and (*frame[:2], self.length, *frame[2:]), labels]


class C3DVideoData(ClipData, kind="VideoData", fork=C3D):
    """C3D's. Reads every `sampling_rate`th frame of a video or, with `use_image`, of a folder.

    Bottoms: none.
    Tops: clips (batch_size, 3, new_length, H, W), and optionally labels (batch_size).
    Surprises: A video's frames count from 0, and a folder's are named 000001.jpg and on. With
        `use_temporal_jitter` the start is random: a line then has a folder's number of frames in
        its place, and for a video no such column. `is_color` is ignored.
    """

    top_count = (1, 2)
    own_fields = (
        *("use_image", "use_temporal_jitter", "sampling_rate"),
        *("use_sampling_rate_jitter", "max_sampling_rate", *TRANSFORM_FIELDS),
    )

    def configure(self) -> None:
        super().configure()
        for name in ("sampling_rate", "max_sampling_rate"):
            positive(self.options, name)
        if not self.options.is_color:
            self.warn("is_color is ignored, as in C3D.")
        if self.options.use_temporal_jitter and not self.options.use_image:
            self.numbers = 1

    def frames(self, path: str, row: Row) -> list[Image]:
        options, rate = self.options, self.options.sampling_rate
        if options.use_sampling_rate_jitter:
            rate = self.random.draw() % options.max_sampling_rate + 1
        video = None if options.use_image else Video(path)
        start, span = int(row.columns[1]), self.length * rate
        if options.use_temporal_jitter:
            count = video.length if video else start
            if count < span:
                raise DataError(f"{path} has {count} frames, and a clip needs {span}.")
            drawn = self.random.draw() % (count - span + 1)
            start = drawn if video else (drawn + 1) * self.training
        numbers = range(start, start + span, rate)
        if video:
            return video.frames(numbers, self.color, self.new_size)
        return self.pictures(path, "%06d.jpg", numbers)


class VideoCaffeData(ClipData, kind="VideoData", fork=VIDEO_CAFFE):
    """video-caffe's. Reads `new_length` frames in a row, from a video or a folder.

    Bottoms: none.
    Tops: clips (batch_size, 3 or 1, new_length, H, W), and labels (batch_size).
    Surprises: A folder's frames are named image_0001.jpg and on. In a video, the starts 1 and 2
        both mean the first frame.
    """

    def configure(self) -> None:
        self.color = self.definition.video_data_param.is_color
        super().configure()

    def frames(self, path: str, row: Row) -> list[Image]:
        start = int(row.columns[1])
        if os.path.isdir(path):  # noqa: PTH112 (a path may hold a null)
            return self.pictures(path, "image_%04d.jpg", range(start, start + self.length))
        start = max(start - 2, 0)
        return Video(path).frames(range(start, start + self.length), self.color, self.new_size)
