"""Sequences of labels: CTC, its greedy decoding, and edit distances.

A batch of them is a table of whole numbers, with -1 after the end of each row.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor

from pycaffe_lite.kernels import repeatable, tracing

_LOG_ZERO = -1e9  # PyTorch's gradient is NaN for the true one.


def packed(labels: Tensor, kept: Tensor) -> Tensor:
    """The kept ones, moved to the start of their row."""
    order = tracing.sort((~kept).byte(), 1)[1]
    return labels.masked_fill(~kept, -1).gather(1, order)


def before_first(stops: Tensor) -> Tensor:
    """The places of each row before its first stop."""
    return stops.cumsum(1) == 0


def greedy(scores: Tensor, blank: int, merge: bool = True) -> Tensor:
    """From scores (M, T, classes): the best class of each step, without blanks and repeats."""
    best = scores.argmax(2)
    kept = best != blank
    if merge:
        kept = kept & (best != torch.constant_pad_nd(best, (1, -1), -1))
    return packed(best, kept)


def edit_distances(first: Tensor, second: Tensor) -> Tensor:
    """Levenshtein's, row against row. The loop goes over the columns of `second`."""
    steps = torch.arange(first.shape[1] + 1, device=first.device)
    costs = steps.expand(len(first), -1)
    for label in second.T[..., None]:
        changed = torch.minimum(costs[:, 1:] + 1, costs[:, :-1] + (first != label))
        changed = torch.cat([costs[:, :1] + 1, changed], 1)
        costs = torch.where(label < 0, costs, (changed - steps).cummin(1).values + steps)
    return costs.gather(1, (first >= 0).sum(1, keepdim=True))[:, 0]


def steps_needed(labels: Tensor) -> Tensor:
    """One for each label, and one for the blank between two equal ones."""
    return (labels >= 0).sum(1) + ((labels[:, 1:] == labels[:, :-1]) & (labels[:, 1:] >= 0)).sum(1)


def ctc(scores: Tensor, labels: Tensor, steps: Tensor, blank: int) -> tuple[Tensor, Tensor]:
    """For scores (T, M, classes): the cost of each sequence, and its gradient.

    As in warp-ctc, the cost is infinite where a needed probability rounds to 0, and the gradient
    is then the softmax. The recursion runs on the CPU, whose sums have one order, and sees only the
    classes that each sequence holds.
    """
    p = scores.softmax(2)
    classes = torch.constant_pad_nd(labels.masked_fill(labels < 0, blank), (1, 0), blank)
    index = classes.expand(len(p), -1, -1)
    renamed = (classes[:, 1:, None] == classes[:, None]).byte().argmax(2)  # by their first place
    shown = p.detach().gather(2, index).cpu().double()
    lengths = steps.clamp(min=1).cpu(), (labels >= 0).sum(1).cpu()
    with torch.enable_grad():
        logs = shown.log().clamp(min=_LOG_ZERO).requires_grad_()
        costs = torch.nn.functional.ctc_loss(logs, renamed.cpu(), *lengths, reduction="none")
        slopes = torch.autograd.grad(costs.sum(), logs)[0]  # It is the probability less its use.
    impossible = costs > -_LOG_ZERO / 2
    use = (shown - slopes).masked_fill(impossible[:, None], 0)
    costs = costs.detach().masked_fill(impossible, math.inf)
    return costs.to(p), repeatable.add_at(p, 2, index, -use.to(p))
