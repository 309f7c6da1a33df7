"""The image lists of caffe-windows: balanced by class, or with several labels to an image."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from pycaffe_lite import glog
from pycaffe_lite.data import images
from pycaffe_lite.data.batches import Records
from pycaffe_lite.data.images import Image
from pycaffe_lite.data.sources import label_rows
from pycaffe_lite.data.sources.image_list import ImageList, Listed
from pycaffe_lite.errors import DataError, at
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.caffe_pb2 import ImageDataParameter
from pycaffe_lite.formats.run_state import State
from pycaffe_lite.rng import RandomStream

_MIRRORED = [1, 0, 2, 4, 3]  # The points are the eyes, the nose and the corners of the mouth.
_MOST_MISSES = 1000


def class_sizes(listed: Sequence[Listed], source: str) -> list[int]:
    if wrong := next((each for each in listed if not 0 <= each.label < 2**24), None):
        raise DataError(f"{source}:{wrong.line}: the label {wrong.label} is no class.")
    return list(map(int, np.bincount([each.label for each in listed])))


class BalancedList(ImageList):
    """The classes take turns. Each gives one of its images at random, until it has given all."""

    def __init__(self, random: Callable[[], RandomStream], *usual: Any) -> None:
        super().__init__(*usual)
        sizes, source = class_sizes(self._listed, self._options.source), self._options.source
        if 0 in sizes:
            raise DataError(
                f"balance_class needs images of each class up to {len(sizes) - 1}, but {source} "
                f"has none of class {sizes.index(0)}."
            )
        self._members = np.split(np.argsort(self.labels(), kind="stable"), np.cumsum(sizes)[:-1])
        self._random, self._turn, self._used = random, 0, np.zeros(len(self._listed), np.bool_)

    def _next(self, count: int) -> list[int]:
        chosen = []
        for draw in self._random().draws(count).tolist():
            members = self._members[self._turn]
            left = members[~self._used[members]]
            chosen.append(int(left[draw % len(left)]))
            self._used[members if len(left) == 1 else chosen[-1]] = len(left) > 1
            self._turn = (self._turn + 1) % len(self._members)
        return chosen

    def save(self) -> State:
        return {"turn": self._turn, "used": np.packbits(self._used)}

    def load(self, state: State) -> None:
        used = np.unpackbits(state["used"], count=len(self._listed)).astype(np.bool_)
        if any(used[members].all() for members in self._members):
            raise DataError("the classes of its images have changed.")
        self._turn, self._used = int(state["turn"]) % len(self._members), used


def read_rows(path: str) -> tuple[list[Listed], Floats]:
    """The images, and the table of the numbers that follow their names."""
    listed, rows = label_rows.read_list(path, fractions=True)
    if end := next((b for a, b in itertools.pairwise(listed) if a.name == b.name), None):
        glog.warn(f"{path}:{end.line}: a repeated file name ends the list, as in caffe-windows.")
        listed, rows = listed[: end.label], rows[: end.label]
    if (bad := abs(rows).max(1) > np.finfo(np.float32).max).any():
        raise DataError(f"{path}:{listed[bad.argmax()].line}: a label does not fit in 32 bits.")
    return listed, rows.astype(np.float32)


class RowList(ImageList):
    """Each image has a row of labels. With `face_transform`, the first ten place the face."""

    def __init__(self, rows: Floats, random: Callable[[], RandomStream], *usual: Any) -> None:
        super().__init__(*usual)
        self._rows, self._random = rows, random

    def sample(self) -> Iterator[bytes]:
        yield self._rows.tobytes()
        yield from super().sample()

    def _load(self, indices: Sequence[int]) -> Records:
        return super()._load(indices)._replace(labels=self._rows[list(indices)].tolist())

    def read(self, count: int) -> Records:
        if not self._options.face_transform:
            return super().read(count)
        faces, rows = zip(*(self._next_face() for _ in range(count)), strict=True)
        shapes: dict[Shape, str] = {faces[0].shape: self._options.source}
        return Records(faces, list(rows), shapes)

    def _next_face(self) -> tuple[Image, Any]:
        """Those with a point in the outer twentieth of the result are passed over."""
        options = self._options
        for _ in range(_MOST_MISSES):
            [index] = self._next(1)
            name, _, line = self._listed[index]
            with at(f"{options.source}:{line}"):
                row, size = self._rows[index].copy(), (options.new_width, options.new_height)
                matrix = _placement(row[:10].reshape(5, 2), options, self._random())
                points = row[: 2 * options.face_point_num].reshape(-1, 2)
                points[:] = points @ matrix[:, :2].T + matrix[:, 2] - np.array(size) // 2
                if np.linalg.det(matrix[:, :2]) < 0:
                    row[:10] = row[:10].reshape(5, 2)[_MIRRORED].ravel()
                if (abs(points) <= 0.45 * np.array(size)).all():
                    image = images.read(self._find(options.root_folder + name), options.is_color)
                    cv2, pixels = images.opencv(), image.transpose(1, 2, 0)
                    face = cv2.warpAffine(pixels, matrix, size, borderValue=(128, 0, 0, 0))
                    return np.atleast_3d(face).transpose(2, 0, 1), row
        raise DataError(
            f"{options.source}: face_transform left a point outside {_MOST_MISSES} faces in a row. "
            "Check face_point_num, max_random_scale and max_random_shift."
        )


def _placement(points: Floats, options: ImageDataParameter, random: RandomStream) -> Floats:
    """The affine map that centres the eyes, with a quarter of the height down to the mouth."""

    def whole(most: int) -> int:
        return random.draw() % (2 * most + 1) - most

    def between(low: float, high: float) -> float:
        return low + (high - low) * random.draw() / 2**32

    eyes, mouth = points[:2].mean(0), points[3:].mean(0)
    if not (length := math.dist(eyes, mouth)):
        raise DataError("its eyes and its mouth are at one place.")
    centre = eyes + np.array([whole(options.max_random_shift) for _ in "xy"])
    shear = between(-options.max_shear_ratio, options.max_shear_ratio)
    angle = math.radians(whole(int(options.max_rotate_angle)))
    scale = between(options.min_random_scale, options.max_random_scale)
    ratio = 1 + between(-options.max_aspect_ratio, options.max_aspect_ratio)
    across = scale * options.new_height / (2 * length * (1 + ratio))
    flip = -1 if options.face_mirror and random.draw() % 2 else 1
    turn = [[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]]
    linear = across * np.array([[flip, shear * ratio], [0, ratio]]) @ turn
    middle = np.array([options.new_width, options.new_height]) // 2
    return np.column_stack([linear, middle - linear @ centre]).astype(np.float32)
