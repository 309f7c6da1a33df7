"""The rules that give parameters their first values."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from pycaffe_lite.errors import DefinitionError, not_one_of
from pycaffe_lite.formats import schema
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.caffe_pb2 import FillerParameter
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.rng import RandomStream

_LARGEST = float(np.finfo(np.float32).max)


def constant(value: float) -> FillerParameter:
    """The options of a constant filler."""
    return FillerParameter(value=value)


def check(options: FillerParameter) -> None:
    if options.type not in _FILLERS:
        raise not_one_of("filler type", options.type, _FILLERS)
    if options.sparse != -1 and options.type != "gaussian":
        raise DefinitionError(f"only the gaussian filler takes `sparse`, not {options.type}.")


def fill(
    options: FillerParameter, shape: Shape, random: RandomStream, dialect: Dialect | None = None
) -> Floats:
    check(options)
    if not math.prod(shape):
        raise DefinitionError(f"cannot fill a blob of shape {shape}, which has no elements.")
    if options.type == "bilinear" and dialect and dialect.is_before_1_0:
        return _bilinear(options, shape, random, centred=False)
    return _FILLERS[options.type](options, shape, random).reshape(shape)


def _constant(options: FillerParameter, shape: Shape, random: RandomStream) -> Floats:
    return np.full(shape, options.value, np.float32)


def _uniform(options: FillerParameter, shape: Shape, random: RandomStream) -> Floats:
    low, high = options.min, options.max
    if not (0 <= high - low < _LARGEST and high < _LARGEST):
        raise DefinitionError(
            f"the uniform filler needs a finite range with min <= max, not {low:g} to {high:g}."
        )
    return random.uniform(math.prod(shape), low, high)


def _gaussian(options: FillerParameter, shape: Shape, random: RandomStream) -> Floats:
    """With `sparse: s`, each value is kept with the chance s / shape[0]."""
    if not options.std > 0:
        raise DefinitionError(f"the gaussian filler needs a std above 0, not {options.std:g}.")
    values = random.normal(math.prod(shape), options.mean, options.std)
    if options.sparse != -1:
        outputs = _size(shape, 0)
        if not 0 <= options.sparse <= outputs:
            raise DefinitionError(
                f"sparse must be from 0 to the number of outputs, {outputs}, not {options.sparse}."
            )
        chance = np.float32(options.sparse) / np.float32(outputs)
        values *= random.bernoulli(len(values), float(chance), single=True)
    return values


def _positive_unitball(options: FillerParameter, shape: Shape, random: RandomStream) -> Floats:
    rows = random.uniform(math.prod(shape), 0, 1).reshape(_size(shape, 0), -1)
    for row in rows:
        row /= row.cumsum()[-1]  # A running sum rounds as Caffe's does; `sum` would not.
    return rows


def _gaussian_unitball(options: FillerParameter, shape: Shape, random: RandomStream) -> Floats:
    """From caffe-windows: standard normal, then length 1 for each slice along axis 0."""
    rows = random.normal(math.prod(shape), 0, 1).reshape(_size(shape, 0), -1)
    rows /= np.sqrt(np.square(rows).sum(1, keepdims=True) + np.float32(1e-12))
    return rows


def _xavier(options: FillerParameter, shape: Shape, random: RandomStream) -> Floats:
    """Uniform within sqrt(3 / n) of zero."""
    bound = float(np.sqrt(np.float32(3) / _fan(options, shape)))
    return random.uniform(math.prod(shape), -bound, bound)


def _msra(options: FillerParameter, shape: Shape, random: RandomStream) -> Floats:
    """Normal with std = sqrt(2 / n / (1 + alpha^2)). `alpha` is caffe-windows'."""
    leak = np.float32(1 + options.alpha**2)
    std = float(np.sqrt(np.float32(2) / _fan(options, shape) / leak))
    return random.normal(math.prod(shape), 0, std)


def _bilinear(
    options: FillerParameter, shape: Shape, random: RandomStream, centred: bool = True
) -> Floats:
    """(1 - |x/f - c|) (1 - |y/f - c|), with f = ceil(w / 2) and c = (w - 1) / 2f.

    Before Caffe 1.0, c was (2f - 1 - f mod 2) / 2f, which is off centre for w = 2, 3, 6, 7, ...
    """
    if len(shape) != 4 or shape[2] != shape[3]:
        raise DefinitionError(f"the bilinear filler needs square 2-D filters, not shape {shape}.")
    width = shape[3]
    f = math.ceil(width / 2)
    centre = (width - 1 if centred else 2 * f - 1 - f % 2) / (2 * f)
    offsets = np.arange(width, dtype=np.float32) / np.float32(f) - np.float32(centre)
    ramp = 1 - np.abs(offsets)
    return np.broadcast_to(np.outer(ramp, ramp), shape).astype(np.float32, order="C")


def _fan(options: FillerParameter, shape: Shape) -> np.float32:
    """From the shape as stored, whatever `group` or `transpose` make of it."""
    fan_in, fan_out = (math.prod(shape) // _size(shape, axis) for axis in (0, 1))
    fans = {"FAN_IN": fan_in, "FAN_OUT": fan_out, "AVERAGE": (fan_in + fan_out) / 2}
    return np.float32(fans[schema.enum_name(options, "variance_norm")])


def _size(shape: Shape, axis: int) -> int:
    return shape[axis] if axis < len(shape) else 1


_FILLERS: dict[str, Callable[[FillerParameter, Shape, RandomStream], Floats]] = {
    "constant": _constant,
    "uniform": _uniform,
    "gaussian": _gaussian,
    "positive_unitball": _positive_unitball,
    "xavier": _xavier,
    "msra": _msra,
    "bilinear": _bilinear,
    "gaussian_unitball": _gaussian_unitball,
}
