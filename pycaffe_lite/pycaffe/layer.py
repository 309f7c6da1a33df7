"""The base class of Python layers written for pycaffe."""

from __future__ import annotations

from typing import Any


class Layer:
    """pycaffe's `caffe.Layer`. Override the methods; `bottom` and `top` are lists of blobs."""

    type = "Python"
    param_str: str
    phase: int
    blobs: Any

    def __init__(self, layer_param: object = None) -> None:
        pass

    def setup(self, bottom: Any, top: Any) -> None:
        pass

    def reshape(self, bottom: Any, top: Any) -> None:
        pass

    def forward(self, bottom: Any, top: Any) -> None:
        raise NotImplementedError("the layer defines no forward method")

    def backward(self, top: Any, propagate_down: Any, bottom: Any) -> None:
        raise NotImplementedError("the layer defines no backward method")
