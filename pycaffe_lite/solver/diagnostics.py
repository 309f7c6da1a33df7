"""The numbers on the five patch lines. Each is a mean of absolute values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from torch import Tensor

from pycaffe_lite.layer_types.blob import Blob, mean_magnitude
from pycaffe_lite.logs.patch_lines import PatchLine
from pycaffe_lite.net.net import Net
from pycaffe_lite.solver.events import Listener
from pycaffe_lite.solver.solver import Solver

_BLOB_NAME_PARTS = ("Convolution", "InnerProduct", "conv", "fc", "ip")


def _blob_diffs(net: Net) -> Iterable[Tensor]:
    """The match is by case and anywhere in the name: `flip` is in, `Conv1` is not."""
    return (b.diff for name, b in net.blobs.items() if any(p in name for p in _BLOB_NAME_PARTS))


def _first_params(net: Net, *type_parts: str) -> list[Blob]:
    return [
        layer.params[0]
        for layer in net.layers
        if layer.params and any(part in layer.kind for part in type_parts)
    ]


def _update_ratios(net: Net) -> Iterable[Tensor]:
    """The diff holds the finished update by now, and the weights have not yet moved."""
    return (
        blob.diff / blob.data
        for blob in _first_params(net, "Convolution", "InnerProduct", "InnerDistance")
    )


_MEASURED: dict[str, Callable[[Net], Iterable[Tensor]]] = {
    "blob": _blob_diffs,
    "scale": lambda net: (blob.data for blob in _first_params(net, "Scale")),
    "parameter": lambda net: (blob.data for blob in _first_params(net, "Parameter")),
    "prelu": lambda net: (blob.data for blob in _first_params(net, "PReLU")),
    "weight": _update_ratios,
}


class Diagnostics(Listener):
    def __init__(self, lines: Sequence[PatchLine]) -> None:
        self._lines = lines

    def update_ready(self, solver: Solver) -> None:
        if solver.displaying:
            for line in self._lines:
                line.log(map(mean_magnitude, _MEASURED[line.name](solver.net)))
