"""What must be said otherwise when torch.jit.trace or torch.onnx.export watches a module."""

from __future__ import annotations

import torch
from torch import Tensor

from pycaffe_lite.errors import DefinitionError


def by_jit() -> bool:
    return bool(torch.jit.is_tracing())  # type: ignore[attr-defined, no-untyped-call]


def to_onnx() -> bool:
    return (by_jit() or torch.compiler.is_compiling()) and torch.onnx.is_in_onnx_export()


def refuse_jit() -> None:
    """Before a loop whose turns depend on values: a trace would keep those of its example."""
    if by_jit():
        raise DefinitionError(
            "torch.jit.trace, and so torch.onnx.export with dynamo=False, cannot follow its loop. "
            "Use `pycaffe-lite export`, or end the net before it with `outputs`."
        )


def sort(x: Tensor, dim: int = -1, descending: bool = False) -> tuple[Tensor, Tensor]:
    """Equal values keep their order. ONNX's sort always does so, and has no option for it."""
    if to_onnx():
        return (x if x.is_floating_point() else x.float()).sort(dim, descending)
    return x.sort(dim=dim, descending=descending, stable=True)
