"""Winograd's minimal filtering, for 2-D convolutions of stride 1 (Lavin and Gray, 2016).

Along one axis, m outputs of a filter g with r taps are A'[(G g) * (B' d)], from m + r - 1 inputs d
and as many products. In two dimensions, each of those points is one matrix product over channels.
The backward pass is the exact transpose of each step.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.kernels import products
from pycaffe_lite.kernels.row_sums import Layout, RowSums, along

Matrix = NDArray[Any]

# Where the polynomials are evaluated, besides infinity. Sizes near 1 keep the rounding small, and
# pairs of opposite sign put zeros in B.
_POINTS = {
    1: (),
    3: (0, 1),
    4: (0, 1, -1),
    5: (0, 1, -1, 2),
    6: (0, 0.625, -0.625, 1.5, -1.5),
    7: (0, 1, -1, 0.5, -0.5, 2),
    8: (0, 1, -1, 0.5, -0.5, 2, -2),
}
# MKL multiplies faster by a matrix that is not transposed. Up to this many channels, that is worth
# turning the filters round for.
_MOST_TURNED = 256


def _matrices(outputs: int, taps: int) -> tuple[Matrix, Matrix, Matrix]:
    """A', G and B'."""
    size = outputs + taps - 1

    def values(terms: int) -> Matrix:
        return np.vstack([np.vander(_POINTS[size], terms, increasing=True), np.eye(terms)[-1]])

    return values(outputs).T, values(taps), np.linalg.inv(values(size)).T.round(13)


class Axis(NamedTuple):
    size: int  # of the input
    pad: int  # before it
    outputs: int
    taps: int
    tile: int  # outputs in each

    @property
    def tiles(self) -> int:
        return -(-self.outputs // self.tile)

    @property
    def points(self) -> int:
        return self.tile + self.taps - 1

    def entering(self) -> Matrix:
        """From the inputs to the points of each tile."""
        windows = np.arange(self.tiles)[:, None] * self.tile + np.arange(self.points) - self.pad
        picks = windows[..., None] == np.arange(self.size)
        matrix: Matrix = _matrices(self.tile, self.taps)[2] @ picks
        return matrix.reshape(-1, self.size)

    def leaving(self) -> Matrix:
        """From the points of each tile to the outputs."""
        return np.kron(np.eye(self.tiles), _matrices(self.tile, self.taps)[0])[: self.outputs]


class _Transform:
    """Between the pixels of some images and the points of their tiles, one axis at a time."""

    def __init__(
        self, images: int, groups: int, rows: Axis, columns: Axis, by_tile: bool, inputs: bool
    ) -> None:
        """`by_tile`: the points that come back have their tiles outermost in memory."""
        self._by_tile = by_tile
        self._down, self._across = (
            axis.entering() if inputs else axis.leaving().T for axis in (rows, columns)
        )
        self._image_shape = (images, self._down.shape[1], self._across.shape[1])
        self._groups, self._tiles = groups, images * rows.tiles * columns.tiles
        self._sizes = dict(zip("nyx", self._image_shape, strict=True), g=groups)
        self._sizes |= {"t": rows.tiles, "u": columns.tiles, "i": rows.points, "j": columns.points}

    def _along(self, matrix: Matrix, source: str, target: str) -> RowSums:
        """The axes are image n, pixel y x, tile t u, point i j, and group g."""
        layouts = (Layout(**{a: self._sizes[a] for a in axes}) for axes in (source, target))
        return along(matrix, *layouts)

    @functools.cached_property
    def _there(self) -> tuple[RowSums, RowSums]:
        first = self._along(self._down, "nyxg", "ntxig")
        return first, self._along(self._across, "ntxig", "ntuijg")

    @functools.cached_property
    def _back(self) -> tuple[RowSums, RowSums]:
        if self._by_tile:
            first = self._along(self._across.T, "ntuijg", "ntigx")
        else:
            by_point = self._across.reshape(self._sizes["u"], self._sizes["j"], -1).swapaxes(0, 1)
            first = self._along(by_point.reshape(self._across.shape).T, "ijgntu", "ntigx")
        return first, self._along(self._down.T, "ntigx", "nyxg")

    def to_points(self, pixels: Tensor) -> Tensor:
        """From (images, height, width, channels) to (points and groups, tiles, channels)."""
        first, second = self._there
        rows = pixels.view(-1, pixels.shape[3] // self._groups)
        return second(first(rows)).view(self._tiles, -1, rows.shape[1]).transpose(0, 1)

    def to_pixels(self, points: Tensor) -> Tensor:
        first, second = self._back
        rows = (points.transpose(0, 1) if self._by_tile else points).flatten(0, 1)
        return second(first(rows)).view(*self._image_shape, -1)


_transform = functools.lru_cache(maxsize=256)(_Transform)


@functools.lru_cache(maxsize=64)
def _filter_sums(
    height: int, groups: int, dense: bool, rows: Shape, columns: Shape
) -> tuple[RowSums, RowSums]:
    """To the points and back, for matrices of this height in each group.

    `rows` and `columns` give the outputs of a tile, and the taps. Unless each point's matrix is to
    be `dense`, a row's points lie together, which is faster to write.
    """
    matrix = np.kron(_matrices(*rows)[1], _matrices(*columns)[1])
    taps = Layout(g=groups, row=height, tap=matrix.shape[1])
    by_point = Layout(point=len(matrix), g=groups, row=height)
    target = by_point if dense else Layout(row=height, point=len(matrix), g=groups)
    return along(matrix, taps, target), along(matrix.T, by_point, taps)


class _Piece(NamedTuple):
    inputs: tuple[slice, slice]  # images and rows
    outputs: tuple[slice, slice]
    shared: int  # input rows that the piece before has too
    entering: _Transform
    leaving: _Transform


class Winograd:
    """Takes and gives channels last. It works on `tile_rows` rows of tiles at a time."""

    def __init__(self, rows: Axis, columns: Axis, groups: int, tile_rows: int) -> None:
        self._rows, self._columns, self._groups, self._tile_rows = rows, columns, groups, tile_rows

    def forward(self, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        x = _pixels(x)
        if turns := weights.shape[1] <= _MOST_TURNED and not products.prefers_onednn():
            turned = weights.unflatten(0, (self._groups, -1)).permute(0, 2, 3, 4, 1)
            filters = self._filter_points(turned.contiguous().flatten(0, 1))
        else:
            filters = self._filter_points(_pixels(weights))
        y = x.new_empty(len(x), self._rows.outputs, self._columns.outputs, len(weights))
        for piece in self._pieces(len(x)):
            points = piece.entering.to_points(x[piece.inputs])
            points = products.times_each(points, filters, transposed=not turns)
            if bias is None:
                y[piece.outputs] = piece.leaving.to_pixels(points)
            else:
                torch.add(piece.leaving.to_pixels(points), bias, out=y[piece.outputs])
        return y.permute(0, 3, 1, 2)

    def gradients(
        self, x: Tensor, weights: Tensor, dy: Tensor, for_x: bool, for_weights: bool
    ) -> tuple[Tensor | None, Tensor | None]:
        x, dy = _pixels(x), _pixels(dy)
        filters = self._filter_points(_pixels(weights)) if for_x else None
        dx, total = torch.empty_like(x) if for_x else None, None
        for piece in self._pieces(len(x)):
            points = piece.leaving.to_points(dy[piece.outputs])
            if for_weights:
                factors = points.transpose(1, 2), piece.entering.to_points(x[piece.inputs])
                total = torch.bmm(*factors) if total is None else total.baddbmm_(*factors)
            if dx is not None and filters is not None:
                part = piece.entering.to_pixels(products.times_each(points, filters, False))
                if piece.shared:
                    part[:, : piece.shared] += dx[piece.inputs][:, : piece.shared]
                dx[piece.inputs] = part
        if total is not None:
            taps = self._filter_sums(weights)[1](total.flatten(0, 1))
            total = taps.view(len(weights), *weights.shape[2:], -1).permute(0, 3, 1, 2)
        return None if dx is None else dx.permute(0, 3, 1, 2), total

    def _filter_sums(self, filters: Tensor) -> tuple[RowSums, RowSums]:
        sizes = ((axis.tile, axis.taps) for axis in (self._rows, self._columns))
        dense = products.prefers_onednn()
        return _filter_sums(len(filters) // self._groups, self._groups, dense, *sizes)

    def _filter_points(self, filters: Tensor) -> Tensor:
        """From (groups and a, taps, taps, b) to (points and groups, a, b)."""
        points = self._filter_sums(filters)[0](filters.flatten(0, 2))
        if products.prefers_onednn():
            return points.view(-1, len(filters) // self._groups, filters.shape[3])
        return points.view(len(filters) // self._groups, -1, filters.shape[3]).transpose(0, 1)

    def _pieces(self, images: int) -> Iterator[_Piece]:
        """Several whole images or, of a large one, bands of rows."""
        rows, by_tile = self._rows, products.prefers_onednn()
        count = _even_part(images, max(self._tile_rows // rows.tiles, 1))
        height = _even_part(rows.tiles, self._tile_rows) * rows.tile
        for first in range(0, images, count):
            chosen, reached = slice(first, min(first + count, images)), 0
            for top in range(0, rows.outputs, height):
                bottom = min(top + height, rows.outputs)
                start = max(top - rows.pad, 0)
                end = min(bottom + rows.taps - 1 - rows.pad, rows.size)
                band = rows._replace(
                    size=end - start, pad=rows.pad + start - top, outputs=bottom - top
                )
                form = (chosen.stop - first, self._groups, band, self._columns, by_tile)
                places = (chosen, slice(start, end)), (chosen, slice(top, bottom))
                shared, reached = max(reached - start, 0), end
                yield _Piece(*places, shared, _transform(*form, True), _transform(*form, False))


def _even_part(total: int, most: int) -> int:
    """The size that cuts `total` into the fewest parts of at most `most`, all about equal."""
    return -(-total // -(-total // most))


def _pixels(images: Tensor) -> Tensor:
    return images.permute(0, 2, 3, 1).contiguous()
