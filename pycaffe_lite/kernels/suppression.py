"""Greedy non-maximum suppression, for many boxes at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pycaffe_lite.kernels import tracing

_BOXES_AT_ONCE = 128


def repeated(
    unfinished: Callable[..., Tensor], turn: Callable[..., Any], state: tuple[Tensor, ...]
) -> tuple[Tensor, ...]:
    """A `while` loop that torch.export can trace."""
    if torch.compiler.is_compiling():
        return tuple(torch.while_loop(unfinished, turn, state))
    while unfinished(*state):
        state = turn(*state)
    return state


def survivors(
    candidates: Tensor, overlapping: Callable[[Tensor], Tensor], enough: int | None = None
) -> Tensor:
    """Going down each of the lists (L, P), mark the candidates that overlap no marked one.

    `overlapping` takes K places in each list, and says which boxes each overlaps: (L, K, P). Each
    turn keeps those of the first boxes left that overlap no earlier one left. It stops at `enough`.
    """

    tracing.refuse_jit()

    def unfinished(left: Tensor, kept: Tensor) -> Tensor:
        if enough is None:
            return left.any()
        return (left.any(1) & ((kept & (left.cumsum(1) == 0)).sum(1) < enough)).any()

    def turn(left: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
        first = (~left).byte().argsort(stable=True)[:, :_BOXES_AT_ONCE]
        live, over = left.gather(1, first), overlapping(first)
        among = over.gather(2, first[:, None].expand(-1, first.shape[1], -1)) & live[..., None]
        free = live & ~among.triu(1).any(1)
        new = torch.zeros_like(kept).scatter(1, first, free)
        return left & ~new & ~(over & free[..., None]).any(1), kept | new

    kept = repeated(unfinished, turn, (candidates, torch.zeros_like(candidates)))[1]
    return kept if enough is None else kept & (kept.cumsum(1) <= enough)
