"""Caffe's data layers as datasets. Images are (channels, height, width), in BGR."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import h5py
import lmdb
import numpy as np
import plyvel
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset


class Transform:
    """(pixel - mean) * scale, of a crop that may be mirrored."""

    def __init__(
        self,
        mean: Tensor | Sequence[float] = (0,),
        scale: float = 1,
        crop: int = 0,
        random_crop: bool = False,
        mirror: bool = False,
    ) -> None:
        self.mean = (
            mean if isinstance(mean, Tensor) else torch.tensor(mean)[:, None, None]
        )
        self.scale, self.mirror = scale, mirror
        self.crop, self.random_crop = crop, random_crop

    def __call__(self, image: np.ndarray) -> Tensor:
        x = torch.from_numpy(image.astype(np.float32)) - self.mean
        for axis in (1, 2) if self.crop else ():
            room = x.size(axis) - self.crop
            start = int(torch.randint(room + 1, ())) if self.random_crop else room // 2
            x = x.narrow(axis, start, self.crop)
        if self.mirror and torch.rand(()) < 0.5:
            x = x.flip(2)
        return x * self.scale


def decode_image(content: bytes, color: bool | None = None) -> np.ndarray:
    """With three channels, with one, or by default with those of the file."""
    modes = {True: cv2.IMREAD_COLOR, False: cv2.IMREAD_GRAYSCALE}
    mode = cv2.IMREAD_UNCHANGED if color is None else modes[color]
    if (image := cv2.imdecode(np.frombuffer(content, np.uint8), mode)) is None:
        raise ValueError("the image cannot be decoded")
    return np.atleast_3d(image).transpose(2, 0, 1)


def datum_fields(record: bytes) -> dict[int, Any]:
    """The fields of a Datum by number, read without protobuf. Floats stay bytes."""
    fields: dict[int, Any] = {6: bytearray()}
    at = 0

    def varint() -> int:
        nonlocal at
        value = shift = 0
        while shift == 0 or record[at - 1] > 127:
            value, shift, at = value | (record[at] & 127) << shift, shift + 7, at + 1
        return value - (value >> 63 << 64)

    while at < len(record):
        number, kind = divmod(varint(), 8)
        if kind == 0:
            fields[number] = varint()
            continue
        size = varint() if kind == 2 else 4
        content, at = record[at : at + size], at + size
        if number == 6:
            fields[6] += content
        else:
            fields[number] = content
    return fields


@functools.cache
def open_lmdb(path: str) -> Any:
    return lmdb.open(path, readonly=True, lock=False).begin()


def lmdb_keys(path: str) -> list[bytes]:
    return list(open_lmdb(path).cursor().iternext(values=False))


@functools.cache
def open_leveldb(path: str) -> Any:
    """Only one process at a time may have it open, so use no workers."""
    return plyvel.DB(path)


def leveldb_keys(path: str) -> list[bytes]:
    return list(open_leveldb(path).iterator(include_value=False))


class DatumDataset(Dataset[tuple[Tensor, Tensor]]):
    """A Data layer: the images and labels of a database, in the order of the keys."""

    def __init__(
        self,
        path: str,
        database: Callable[[str], Any],
        keys: Callable[[str], list[bytes]],
        transform: Transform,
        decode: Callable[[bytes], np.ndarray] | None = None,
    ) -> None:
        self.path, self.database, self.keys = path, database, keys(path)
        self.transform, self.decode = transform, decode

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        datum = datum_fields(self.database(self.path).get(self.keys[index]))
        data, label, is_encoded = datum.get(4), datum.get(5, 0), datum.get(7)
        if is_encoded and self.decode:
            image = self.decode(datum[4])
        elif is_encoded:
            raise ValueError(f"{self.path}: record {index} is encoded. Give `decode`.")
        else:
            values = np.frombuffer(data or datum[6], np.uint8 if data else np.float32)
            channels, height, width = datum[1], datum[2], datum[3]
            image = values[: channels * height * width].reshape(-1, height, width)
        return self.transform(image), torch.tensor(float(label))


class ImageListDataset(Dataset[tuple[Tensor, Tensor]]):
    """An ImageData layer: lines of a path and a label. `size` is (width, height)."""

    def __init__(
        self,
        path: Path,
        transform: Transform,
        color: bool = True,
        size: tuple[int, int] | None = None,
    ) -> None:
        lines = path.read_text("utf-8", "surrogateescape").split("\n")
        self.listed = [line.rsplit(None, 1) for line in lines if line.strip()]
        self.transform, self.color, self.size = transform, color, size

    def __len__(self) -> int:
        return len(self.listed)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        path, label = self.listed[index]
        image = decode_image(Path(path).read_bytes(), self.color)
        if self.size:
            resized = cv2.resize(image.transpose(1, 2, 0), self.size)
            image = np.atleast_3d(resized).transpose(2, 0, 1)
        return self.transform(image), torch.tensor(float(label))


@functools.lru_cache(maxsize=16)
def open_hdf5(path: str) -> Any:
    return h5py.File(path, "r")


class Hdf5Dataset(Dataset[list[Tensor]]):
    """An HDF5Data layer: the rows of the named datasets, file after file."""

    def __init__(self, paths: Sequence[str], names: Sequence[str]) -> None:
        self.paths, self.names = paths, names
        self.starts = np.cumsum([0, *(len(open_hdf5(x)[names[0]]) for x in paths)])
        open_hdf5.cache_clear()  # A worker must open them itself.

    def __len__(self) -> int:
        return int(self.starts[-1])

    def __getitem__(self, index: int) -> list[Tensor]:
        number = int(np.searchsorted(self.starts, index, "right")) - 1
        file, row = open_hdf5(self.paths[number]), index - self.starts[number]
        return [torch.from_numpy(np.array(file[x][row], "f")) for x in self.names]


def batches(
    dataset: Any, size: int, start: int = 0, workers: int = 0, shuffle: bool = False
) -> Iterator[list[Tensor]]:
    """From batch number `start` on, without end. A batch runs on across the end."""

    def indices() -> Iterator[int]:
        first, skipped = divmod(start * size, count := len(dataset))
        for epoch in itertools.count(first):
            random = np.random.default_rng(epoch)
            order = random.permutation(count) if shuffle else np.arange(count)
            yield from order[skipped if epoch == first else 0 :].tolist()

    return iter(DataLoader(dataset, size, sampler=indices(), num_workers=workers))


def dummy_batches(*tops: tuple[Any, ...]) -> Iterator[list[Tensor]]:
    """A DummyData layer. Each top is a shape, how to fill it, and with what."""
    while True:
        yield [fill(torch.empty(shape), *values) for shape, fill, *values in tops]


def joined(*sources: Iterator[list[Tensor]]) -> Iterator[list[Tensor]]:
    for parts in zip(*sources, strict=True):
        yield list(itertools.chain(*parts))
