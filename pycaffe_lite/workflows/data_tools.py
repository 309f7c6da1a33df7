"""Make databases from MNIST, CIFAR-10 and lists of images; and a database's mean image."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from pycaffe_lite import glog
from pycaffe_lite.data import images
from pycaffe_lite.data.sources import image_list, label_rows
from pycaffe_lite.data.sources.db import databases, datum
from pycaffe_lite.data.sources.db.store import Entry
from pycaffe_lite.errors import DataError
from pycaffe_lite.formats import blobs, files, idx, own_inputs
from pycaffe_lite.formats.caffe_pb2 import Datum
from pycaffe_lite.formats.paths import Finder
from pycaffe_lite.rng import RandomStream

_Item = TypeVar("_Item")
_CIFAR_SHAPE, _CIFAR_RECORD_BYTES = (3, 32, 32), 3073
_USE_BINARY = "Use the binary version of the data set."
_LONGEST_KEY = 511  # bytes, in LMDB


def progress(items: Iterable[_Item], unit: str = "image") -> Iterator[_Item]:
    """With a progress bar, if standard error is a terminal."""
    with tqdm(items, unit=unit, leave=False, disable=None) as bar:
        yield from bar


def convert_mnist(images_path: str, labels_path: str, database: str, backend: str = "lmdb") -> None:
    pixels, labels = idx.read(images_path, axes=3), idx.read(labels_path, axes=1)
    if len(pixels) != len(labels):
        raise DataError(
            f"{images_path} holds {len(pixels)} images, but {labels_path} {len(labels)} labels."
        )
    count, rows, columns = pixels.shape
    glog.caffe("convert_mnist_data.cpp:88", f"A total of {count} items.")
    glog.caffe("convert_mnist_data.cpp:89", f"Rows: {rows} Cols: {columns}")
    entries = (
        (b"%08d" % i, datum.encode(pixels[i, None], int(labels[i]))) for i in progress(range(count))
    )
    databases.write(database, backend, entries)
    glog.caffe("convert_mnist_data.cpp:108", f"Processed {count} files.")


def convert_cifar(source: str, target: str, backend: str) -> None:
    """Each record of the binary version is a label byte, then the red, green and blue planes."""
    parts = {"train": [f"data_batch_{i}.bin" for i in range(1, 6)], "test": ["test_batch.bin"]}
    tables = {
        Path(target, f"cifar10_{part}_{backend}"): np.concatenate(
            [_cifar_rows(Path(source, n)) for n in names]
        )
        for part, names in parts.items()
    }
    databases.check_new(list(map(str, tables)))
    for database, rows in tables.items():
        entries = (
            (b"%05d" % i, datum.encode(row[1:].reshape(_CIFAR_SHAPE), int(row[0])))
            for i, row in enumerate(progress(rows))
        )
        glog.note(f"Wrote {databases.write(str(database), backend, entries)} images to {database}")


def _cifar_rows(path: Path) -> images.Image:
    content = files.read_bytes(str(path), DataError)
    # An image may be black, so zeros at the start alone say nothing.
    if (content[:1] != b"\0" or not any(content)) and (what := files.stand_in(content)):
        raise DataError(f"{path} is {what}.")
    if not content or len(content) % _CIFAR_RECORD_BYTES:
        is_binary = not content or content[0] <= 9
        raise DataError(
            f"{path} has {len(content)} bytes, which is no whole number of CIFAR-10 records. "
            + ("It is cut short, or of another data set." if is_binary else _USE_BINARY)
        )
    return np.frombuffer(content, np.uint8).reshape(-1, _CIFAR_RECORD_BYTES)


def below(root: str, name: str) -> str:
    """Caffe joins the two as they are. A folder may lack its last slash here."""
    in_folder = os.path.isdir(root)  # noqa: PTH112 (Path raises for some names)
    return str(Path(root, name.lstrip("/\\"))) if in_folder else root + name


@dataclass
class ImageSet:
    """The flags of `convert_imageset`."""

    root: str
    gray: bool = False
    resize_height: int = 0
    resize_width: int = 0
    check_size: bool = False
    encoded: bool = False
    encode_type: str = ""
    several_labels: bool = False

    tags = ("convert_imageset.cpp:86", "convert_imageset.cpp:89", "convert_imageset.cpp:153")

    def listed(self, path: str) -> list[image_list.Listed]:
        if not self.several_labels:
            return image_list.read(path)
        listed, self._rows = label_rows.read_list(path)
        return listed

    def image(self, path: str) -> images.Image:
        return images.read(path, not self.gray, self.resize_height, self.resize_width)

    def convert(
        self, list_path: str, database: str, backend: str, shuffle: bool, seed: int | None
    ) -> None:
        listed = self.listed(list_path)
        if shuffle:
            seed = secrets.randbelow(2**31) if seed is None else seed
            glog.caffe(self.tags[0], "Shuffling data")
            glog.note(f"--seed {seed} repeats this order.")
            RandomStream(seed).shuffle(listed)
        glog.caffe(self.tags[1], f"A total of {len(listed)} images.")
        if (self.resize_height > 0) != (self.resize_width > 0):
            glog.warn("Nothing is resized, as in Caffe: that needs both a height and a width.")
        count = databases.write(database, backend, self._entries(listed, list_path))
        glog.caffe(self.tags[2], f"Processed {count} files.")
        if count < len(listed):
            glog.warn(f"{len(listed) - count} of the {len(listed)} images were left out.")

    def _entries(self, listed: list[image_list.Listed], list_path: str) -> Iterator[Entry]:
        """As in Caffe, an image that cannot be read is reported and left out."""
        first_shape, find, missing = None, Finder(list_path, list_path), 0
        for number, (name, label, line) in enumerate(progress(listed)):
            path = find(below(self.root, name))
            try:
                image = self.image(path)
            except DataError as error:
                glog.warn(f"{list_path}:{line}: left out: {error}")
                missing += isinstance(error.__cause__, FileNotFoundError | NotADirectoryError)
                continue
            first_shape = first_shape or image.shape
            if self.check_size and image.shape != first_shape:
                raise DataError(
                    f"{list_path}:{line}: {path} has the shape {image.shape}, "
                    f"but the first image has {first_shape}."
                )
            key = f"{number:08d}_{name}".encode(errors="surrogateescape")[:_LONGEST_KEY]
            first, *more = map(int, self._rows[label]) if self.several_labels else [label]
            yield key, self.value(path, image, first) + label_rows.encoded(more)
        if first_shape is None:
            raise DataError(
                f"none of the images in {list_path} could be read."
                + " Check the root folder." * (missing == len(listed))
            )

    def value(self, path: str, image: images.Image, label: int) -> bytes:
        if not (self.encoded or self.encode_type):
            return datum.encode(image, label, flagged=True)
        suffix = Path(path).suffix[1:].lower()
        wanted = self.encode_type.lower() or suffix
        # Caffe stores the file as it is if it can, and so also a colour file under --gray.
        same_type = wanted in (suffix, suffix.replace("jpeg", "jpg"))
        as_it_is = same_type and not (self.resize_height or self.resize_width)
        content = files.read_bytes(path, DataError) if as_it_is else images.encode(image, wanted)
        return Datum(data=content, label=label, encoded=True).SerializeToString()


def compute_mean(database: str, output: str | None) -> None:
    with own_inputs.protected_from(output), databases.Reader(database) as reader:
        mean = _mean_of(reader)
    if output is not None:
        glog.caffe("compute_image_mean.cpp:108", f"Write to {output}")
        blobs.write_mean(output, mean)
    glog.caffe("compute_image_mean.cpp:114", f"Number of channels: {len(mean)}")
    for channel, plane in enumerate(mean):
        value = glog.number(plane.mean(dtype=np.float64))
        glog.caffe("compute_image_mean.cpp:119", f"mean_value channel [{channel}]: {value}")


def _mean_of(reader: databases.Reader) -> blobs.Floats:
    """The sum is taken in float32, record by record, so that the file equals Caffe's."""
    first = datum.decode([reader.peek()], reader.path).images[0]
    total, count, warnings = np.zeros(first.shape, np.float32), 0, list[str]()
    for entry in progress(reader.entries()):
        records = datum.decode([entry], reader.path, warn=warnings.append)
        del warnings[1:]
        ((shape, name),) = records.shapes.items()
        if shape != total.shape:
            steps = ["with resizing"] * (shape[1:] != total.shape[1:])
            steps += ["with one number of channels"] * (shape[0] != len(total))
            raise DataError(
                f"{name} has the shape {shape}, but the first record has {total.shape}. "
                f"A mean image needs one shape: make the database {' and '.join(steps)}."
            )
        total += records.images[0]
        count += 1
    for warning in warnings:
        glog.warn(warning)
    glog.caffe("compute_image_mean.cpp:101", f"Processed {count} files.")
    total /= np.float32(count)
    return total
