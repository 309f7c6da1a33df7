"""The source of SSD's demos: a video file or a camera."""

from __future__ import annotations

from collections.abc import Iterable

from pycaffe_lite.data import batches, sampling
from pycaffe_lite.data.batches import Batch, Records
from pycaffe_lite.data.images import Image
from pycaffe_lite.data.sources.video import Video
from pycaffe_lite.data.transform import Transform
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats.fork_table import SSD, SSD_VIDEO_FIELDS
from pycaffe_lite.layer_types.data.readers import RETOUCHING, ImageSource, Prepared
from pycaffe_lite.rng import RandomStream


class VideoData(ImageSource, kind="VideoData", fork=SSD):
    """SSD's. Reads the frames of `video_file` or of a camera, and applies `transform_param`.

    Bottoms: none.
    Tops: frames (batch_size, 3, H, W), and optionally zeros (batch_size).
    Surprises: `batch_size` is that of `data_param`. It reads a camera unless `video_type` is VIDEO.
        `skip_frames` are left out before each frame. To read past the end of a file is an error.
    """

    top_count = (1, 2)
    options_name, size_tag = "data_param", "video_data_layer.cpp:73"
    fork_transforms = RETOUCHING
    reads_in_turn = False
    reads_image_files = True

    def configure(self) -> None:
        super().configure()
        self._video = video = self.definition.video_data_param
        for field, _ in video.ListFields():
            if field.name not in SSD_VIDEO_FIELDS:
                raise DefinitionError(f"{field.name} is for TSN's VideoData, and this is SSD's.")
        self._file = video.video_file if video.video_type == video.VIDEO else None
        if self._file == "":
            raise DefinitionError("`video_type: VIDEO` needs a video_file.")
        if self._file is None and self.share.size > 1:
            raise DefinitionError("several workers cannot share a camera.")

    def prepare(self, transform: Transform) -> Prepared:
        if self._file is None and self.context.dry:
            raise DataError("a check opens no camera.") from FileNotFoundError()
        video = Video(self._file or self._video.device_id)
        self.resources.callback(video.close)
        start, first = video.save(), video.read()
        video.load(start)

        def records(frames: list[Image], random: RandomStream) -> Records:
            found = Records(frames, [0] * len(frames), {each.shape: video.name for each in frames})
            return self.retouch.records(found, True, random)

        def load() -> Batch:
            rank, size = self.share
            frames = [video.read(self._video.skip_frames) for _ in range(self.batch_size * size)]
            return batches.transformed(records(frames[rank::size], self.loader), transform)

        shape = batches.common_shape(records([first], RandomStream(0)), transform)
        return Prepared(shape, load, {"frames": video})

    def record_count(self) -> None:
        return None

    def sample(self) -> Iterable[bytes]:
        return [sampling.file_sample(self._file, sampling.SAMPLE_BYTES)] if self._file else []

    def stated_shape(self) -> tuple[int, int, int]:
        return 3, 0, 0
