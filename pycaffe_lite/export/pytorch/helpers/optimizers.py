"""Caffe's update rules as PyTorch optimizers."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor


class CaffeOptimizer(torch.optim.Optimizer):
    """Clips the gradients, adds the decay, and subtracts a rule's update.

    `learning_rate` gives the rate at an iteration, so no scheduler is needed. Each
    group may have an `lr_mult` and a `decay_mult`. The gradients of `iter_size`
    backward passes make one step.
    """

    histories = 1

    def __init__(
        self,
        groups: Iterable[Any],
        learning_rate: Callable[[int], float],
        weight_decay: float = 0,
        l1: bool = False,
        clip_gradients: float | None = None,
        iter_size: int = 1,
        **options: float,
    ) -> None:
        self.learning_rate, self.iter_size = learning_rate, iter_size
        self.l1, self.clip_gradients = l1, clip_gradients
        defaults = {"lr": learning_rate(0), "lr_mult": 1, "decay_mult": 1}
        defaults |= {"weight_decay": weight_decay, "iteration": 0}
        super().__init__(groups, defaults | options)

    @property
    def iteration(self) -> int:
        return int(self.param_groups[0]["iteration"])

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        factor = self.clipping() / self.iter_size
        rate = self.learning_rate(self.iteration)
        for group in self.param_groups:
            group["lr"] = rate * group["lr_mult"]
            decay = group["weight_decay"] * group["decay_mult"]
            for p in group["params"]:
                g = torch.zeros_like(p) if p.grad is None else p.grad * factor
                g.add_(p.sign() if self.l1 else p, alpha=decay)
                if not (history := self.state[p].setdefault("history", [])):
                    history += [torch.zeros_like(p) for _ in range(self.histories)]
                p.sub_(self.update(g, history, group))
            group["iteration"] += 1

    def clipping(self) -> float:
        """The factor that brings all gradients together down to the limit."""
        if self.clip_gradients is None:
            return 1
        found = [p.grad for group in self.param_groups for p in group["params"]]
        norm = math.sqrt(sum(g.square().sum() for g in found if g is not None))
        return self.clip_gradients / norm if norm > self.clip_gradients else 1

    def update(self, g: Tensor, history: list[Tensor], group: dict[str, Any]) -> Tensor:
        raise NotImplementedError


class CaffeSGD(CaffeOptimizer):
    """The rate is inside the momentum. So after a drop it acts only by degrees."""

    def update(self, g: Tensor, history: list[Tensor], group: dict[str, Any]) -> Tensor:
        return history[0].mul_(group["momentum"]).add_(g, alpha=group["lr"])


class CaffeNesterov(CaffeOptimizer):
    """The rate is inside the momentum. So after a drop it acts only by degrees."""

    def update(self, g: Tensor, history: list[Tensor], group: dict[str, Any]) -> Tensor:
        history[0].mul_(group["momentum"]).add_(g.mul_(group["lr"]))
        return g.add_(history[0], alpha=group["momentum"])


class CaffeAdaGrad(CaffeOptimizer):
    def update(self, g: Tensor, history: list[Tensor], group: dict[str, Any]) -> Tensor:
        squares = history[0].addcmul_(g, g)
        return g.div_(squares.sqrt().add_(group["delta"])).mul_(group["lr"])


class CaffeRMSProp(CaffeOptimizer):
    def update(self, g: Tensor, history: list[Tensor], group: dict[str, Any]) -> Tensor:
        squares = history[0].lerp_(g * g, 1 - group["rms_decay"])
        return g.div_(squares.sqrt().add_(group["delta"])).mul_(group["lr"])


class CaffeAdaDelta(CaffeOptimizer):
    histories = 2

    def update(self, g: Tensor, history: list[Tensor], group: dict[str, Any]) -> Tensor:
        (squares, steps), delta = history, group["delta"]
        squares.lerp_(g * g, 1 - group["momentum"])
        g.mul_((steps + delta).div_(squares + delta).sqrt_())
        steps.lerp_(g * g, 1 - group["momentum"])
        return g.mul_(group["lr"])


class CaffeAdam(CaffeOptimizer):
    """Unlike PyTorch's eps, `delta` is added before the correction for the start."""

    histories = 2

    def update(self, g: Tensor, history: list[Tensor], group: dict[str, Any]) -> Tensor:
        m, m2, t = group["momentum"], group["momentum2"], group["iteration"] + 1
        mean, squares = history[0].lerp_(g, 1 - m), history[1].lerp_(g * g, 1 - m2)
        rate: float = group["lr"] * math.sqrt(1 - m2**t) / (1 - m**t)
        return mean / squares.sqrt().add_(group["delta"]) * rate
