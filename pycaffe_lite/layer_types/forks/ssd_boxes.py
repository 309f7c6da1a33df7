"""What SSD's layers share: the shapes of their bottoms, rows of labels, and the codes of boxes."""

from __future__ import annotations

import math

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from pycaffe_lite.core.checks import four_axes
from pycaffe_lite.core.context import readable, record_name
from pycaffe_lite.core.layer import Shapes
from pycaffe_lite.data.detection.boxes import CLASS, COLUMNS, CORNERS, IMAGE
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats.blobs import Floats, Shape


def check_predictions(shapes: Shapes, box_sets: int, classes: int) -> None:
    """The first three shapes are those of offsets, scores and priors."""
    priors = four_axes(shapes[2])[2] // 4
    found = [(shape[:1], math.prod(shape[1:])) for shape in shapes[:2]]
    wanted = [(shapes[0][:1], priors * n) for n in (4 * box_sets, classes)]
    if found != wanted or four_axes(shapes[2])[1] != 2:
        raise DefinitionError(
            f"{priors} priors and {classes} classes need {wanted[0][1]} offsets and "
            f"{wanted[1][1]} scores for each image, but the shapes are {list(shapes)}."
        )


def check_rows(shape: Shape, length: int, what: str) -> None:
    if four_axes(shape)[:2] + four_axes(shape)[3:] != (1, 1, length):
        raise DefinitionError(f"its {what} need the shape (1, 1, rows, {length}), not {shape}.")


def on_host(tensor: Tensor) -> Floats:
    return readable(tensor).detach().float().cpu().numpy()


def objects_in(labels: Tensor, background: int, classes: int | None) -> Floats:
    """The rows that hold an object. Raises for one that no class of the layer fits."""
    rows = on_host(labels).reshape(-1, COLUMNS)
    rows = rows[rows[:, IMAGE] != -1]
    rows[:, : CLASS + 1] = np.trunc(rows[:, : CLASS + 1])
    kinds = rows[:, CLASS]
    faults = {
        "its row is not finite": ~np.isfinite(rows).all(1),
        "that is the background_label_id": kinds == background,
        "a class cannot be negative": kinds < 0,
        f"num_classes is {classes}, with the background": kinds >= (classes or np.inf),
    }
    for fault, bad in faults.items():
        if bad.any():
            image, kind = np.nan_to_num(rows[bad][0, : CLASS + 1])
            name = record_name(labels, int(image))
            raise DataError(f"{name} has an object of class {kind:g}, but {fault}.")
    found: Floats = rows
    return found


def sample_labels(rows: int, images: int, label: int, random: Generator) -> Floats:
    """Valid ones, for trying a layer."""
    found = np.zeros((1, 1, rows, COLUMNS), np.float32)
    found[..., IMAGE], found[..., CLASS] = np.arange(rows) % images, label
    found[..., CORNERS] = sample_boxes(rows, random)
    return found


def sample_boxes(count: int, random: Generator) -> Floats:
    return (random.random((count, 4)) * 0.4 + [0, 0, 0.6, 0.6]).astype(np.float32)


def decode(code: str, offsets: Tensor, priors: Tensor) -> Tensor:
    """The boxes to which the offsets move the priors. Any variances are in the offsets."""
    size = priors[..., 2:] - priors[..., :2]
    if code != "CENTER_SIZE":
        return priors + (offsets if code == "CORNER" else offsets * torch.cat([size, size], -1))
    centre = (priors[..., :2] + priors[..., 2:]) / 2 + offsets[..., :2] * size
    half = offsets[..., 2:].exp() * size / 2
    return torch.cat([centre - half, centre + half], -1)


def encode(code: str, boxes: Tensor, priors: Tensor) -> Tensor:
    """The offsets that `decode` turns into the boxes."""
    size = priors[..., 2:] - priors[..., :2]
    if code != "CENTER_SIZE":
        return (boxes - priors) / (1 if code == "CORNER" else torch.cat([size, size], -1))
    shift = (boxes[..., :2] + boxes[..., 2:]) / 2 - (priors[..., :2] + priors[..., 2:]) / 2
    return torch.cat([shift / size, ((boxes[..., 2:] - boxes[..., :2]) / size).log()], -1)
