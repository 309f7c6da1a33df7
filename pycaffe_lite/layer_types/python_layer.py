"""Layers written in Python for pycaffe, which see blobs as NumPy arrays."""

from __future__ import annotations

import importlib
import math
import operator
import sys
from typing import Any, SupportsIndex

import numpy as np

from pycaffe_lite.errors import DefinitionError, blaming_users_code
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.layer_types.base import Blobs, Flags, Layer, four_axes
from pycaffe_lite.layer_types.blob import Blob, copy_into, to_array
from pycaffe_lite.layer_types.plugins import search_working_directory


class ArrayBlob:
    """pycaffe's Blob. `data` and `diff` are arrays that last until the count changes.

    Passes replace a blob's tensors, so the arrays are copies. They are refreshed before each call
    of the user's code, and what it has changed is written back.
    """

    def __init__(self, blob: Blob) -> None:
        self._blob = blob
        self._arrays: dict[str, Floats] = {}

    def reshape(self, *sizes: SupportsIndex) -> None:
        shape = tuple(map(operator.index, sizes))
        kept = self._arrays if math.prod(shape) == self.count else {}
        self._blob.reshape(shape)
        self._arrays = {side: array.reshape(shape) for side, array in kept.items()}

    def _array(self, side: str) -> Floats:
        if side not in self._arrays:
            self._arrays[side] = np.array(to_array(getattr(self._blob, side)), order="C")
        return self._arrays[side]

    data = property(lambda self: self._array("data"))
    diff = property(lambda self: self._array("diff"))
    shape = property(lambda self: self._blob.shape)
    count = property(lambda self: self._blob.count)
    num = property(lambda self: four_axes(self.shape)[0])
    channels = property(lambda self: four_axes(self.shape)[1])
    height = property(lambda self: four_axes(self.shape)[2])
    width = property(lambda self: four_axes(self.shape)[3])

    def _refresh(self) -> None:
        self._arrays = {side: a for side, a in self._arrays.items() if a.shape == self.shape}
        for side, array in self._arrays.items():
            array[...] = to_array(getattr(self._blob, side))

    def _changes(self) -> list[tuple[Blob, str, Floats]]:
        return [
            (self._blob, side, array)
            for side, array in self._arrays.items()
            if not np.array_equal(array, to_array(getattr(self._blob, side)))
        ]


class _Parameters(list[ArrayBlob]):
    """pycaffe's `layer.blobs`."""

    def __init__(self, owner: Python) -> None:
        self._owner = owner

    def add_blob(self, *sizes: SupportsIndex) -> None:
        blob = Blob(self._owner.context.device, tuple(map(operator.index, sizes)))
        self._owner.params.append(blob)
        self.append(self._owner.view(blob))


class Python(Layer, kind="Python"):
    bottom_count = (0, None)
    top_count = (0, None)
    runs_user_code = True

    def configure(self) -> None:
        options = self.definition.python_param
        if not (options.module and options.layer):
            raise DefinitionError("python_param needs a module and a layer.")
        self._views: dict[Blob, ArrayBlob] = {}
        self._code: Any = None

    def view(self, blob: Blob) -> ArrayBlob:
        return self._views.setdefault(blob, ArrayBlob(blob))

    def _load(self) -> None:
        options = self.definition.python_param
        sys.modules["caffe"] = sys.modules["pycaffe_lite"]
        search_working_directory()
        with blaming_users_code(f"loading {options.module}.{options.layer}"):
            made = getattr(importlib.import_module(options.module), options.layer)
            self._code = code = made(self.definition)
            code.param_str = code.param_str_ = options.param_str  # The second is Fast R-CNN's.
            code.phase, code.blobs = self.definition.phase, _Parameters(self)
        for given in self.given_blobs:
            code.blobs.add_blob(*given.data.shape)
            copy_into(self.params[-1].data, given.data)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        if self._code is None:
            self._load()
            self._call("setup", bottom, top)
            self._call("reshape", bottom, top)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        self._call("reshape", bottom, top)
        self._call("forward", bottom, top)

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        self._call("backward", top, propagate_down, bottom)

    def _call(self, method: str, *groups: Blobs | Flags) -> None:
        arguments = [
            [self.view(x) if isinstance(x, Blob) else x for x in group] for group in groups
        ]
        for view in self._views.values():
            view._refresh()
        with blaming_users_code(f"its {method}"):
            getattr(self._code, method)(*arguments)
        # All changes are found before any is stored, since two blobs may share a buffer.
        for blob, side, array in [c for view in self._views.values() for c in view._changes()]:
            setattr(blob, side, self.context.tensor(array.copy()))
