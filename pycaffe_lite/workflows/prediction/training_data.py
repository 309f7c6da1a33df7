"""What a net's data layers, and the records that they name, tell about its input."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pycaffe_lite import glog
from pycaffe_lite.data import images
from pycaffe_lite.data.batches import EncodedImages
from pycaffe_lite.data.sources import image_list
from pycaffe_lite.data.sources.db import databases, datum
from pycaffe_lite.data.transform import forced_color
from pycaffe_lite.errors import DataError
from pycaffe_lite.formats import paths
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.caffe_pb2 import LayerParameter
from pycaffe_lite.formats.paths import Finder
from pycaffe_lite.formats.place import LocatedLayer
from pycaffe_lite.layer_types.data.readers import ImageSource, RecordSource
from pycaffe_lite.net.layer_probe import traits_of

_SAMPLED = 16


@dataclass
class Stored:
    """The images before the crop. 0 stands for what is not known."""

    channels: int = 0
    sizes: set[Shape] = field(default_factory=set)  # height and width, of some records
    rgb: bool | None = False  # None: nothing shows it, and there is cause for doubt.

    @property
    def size(self) -> tuple[int, int] | int | None:
        """Height and width, if all have the same; or else the shorter side, if they have that."""
        if len(self.sizes) == 1:
            ((height, width),) = self.sizes
            return height, width
        shorter = {min(size) for size in self.sizes}
        return shorter.pop() if len(shorter) == 1 else None


def takes_images(layer: LocatedLayer) -> bool:
    """Whether its definition says all that it does to an image. HDF5 files hold the results."""
    message = layer.message
    has_transform = message.HasField("transform_param") and message.type != "MemoryData"
    return has_transform or _reads_images(message)


def _reads_images(layer: LayerParameter) -> bool:
    return issubclass(traits_of(layer), ImageSource)


def survey(twins: Sequence[LocatedLayer]) -> Stored:
    """As after the first `resize_param`, if there is one."""
    stored = _survey(twins)
    for resize in twins[0].message.transform_param.resize_param[:1]:
        if resize.resize_mode != resize.FIT_SMALL_SIZE:
            stored.sizes = {(resize.height, resize.width)}
    return stored


def _survey(twins: Sequence[LocatedLayer]) -> Stored:
    """`twins` give the same blob in several phases. The first whose records open is read."""
    message = twins[0].message
    stored, color = Stored(), forced_color(message.transform_param)
    if len(message.transform_param.mean_value) > 1:
        stored.channels = len(message.transform_param.mean_value)
    features = message.tfrecord_data_param.feature[:1]
    options = features[0] if features else message.image_data_param
    if options.new_height and options.new_width:
        stored.sizes = {(options.new_height, options.new_width)}
    if _reads_images(message) and message.type != "Data":
        color = message.image_data_param.is_color
    if color is not None:
        stored.channels = 3 if color else 1
    stored.rgb = any(feature.rgb for feature in features)
    if "cifar" in message.data_param.source.lower():
        stored.rgb = None
    for layer in (layer for layer in twins if layer.message.type == message.type):
        with suppress(DataError), glog.diverted():
            if message.type == "Data":
                return _of_database(layer, color)
            if message.type == "ImageData" and not stored.sizes:
                some = listed_images(layer)
                some = some[:: -(-len(some) // _SAMPLED)]
                find = finder(layer)
                stored.sizes = {images.read(find(name), False).shape[1:] for name, _, _ in some}
    return stored


def source_of(layer: LocatedLayer) -> str:
    block = "data_param" if layer.message.type == "Data" else "image_data_param"
    return paths.find(getattr(layer.message, block).source, layer.child(block).place.of("source"))


def listed_images(layer: LocatedLayer) -> list[image_list.Listed]:
    """Those of an ImageData layer. `finder` finds their files."""
    root = layer.message.image_data_param.root_folder
    return [each._replace(name=root + each.name) for each in image_list.read(source_of(layer))]


def finder(layer: LocatedLayer) -> Finder:
    return Finder(layer.place, layer.place.path, source_of(layer))


def _of_database(layer: LocatedLayer, color: bool | None) -> Stored:
    source = source_of(layer)
    with databases.Reader(source) as reader:
        some = list(itertools.islice(reader.spread(), _SAMPLED))
    records = datum.decode(some, source, color)
    shapes, key = list(records.shapes), some[0][0]
    stored = Stored(max(shape[0] for shape in shapes), {shape[1:] for shape in shapes})
    is_from_files = isinstance(records.images, EncodedImages) or re.match(rb"\d{8}_", key)
    if stored.channels == 3 and not is_from_files:
        # convert_cifar_data keeps the order of CIFAR's own files.
        is_cifar = Path(source).name.startswith("cifar10_") and re.fullmatch(rb"\d{5}", key)
        stored.rgb = True if is_cifar and shapes == [(3, 32, 32)] else None
    return stored


def batch_size(layer: LocatedLayer) -> int:
    kind = traits_of(layer.message)
    stated = kind.options_in(layer.message).batch_size if issubclass(kind, RecordSource) else 1
    return max(stated, 1)
