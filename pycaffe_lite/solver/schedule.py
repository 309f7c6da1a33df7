"""The learning rate at each iteration."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.place import LocatedSolver
from pycaffe_lite.formats.run_state import State
from pycaffe_lite.solver.field_checks import one_of, require

_single = np.float32
_POLICIES = ("fixed", "step", "multistep", "exp", "inv", "poly", "sigmoid", "plateau", "multifixed")


class Schedule:
    """Each policy gives a multiple of `base_lr`, rounded to float32 where Caffe rounds."""

    def __init__(self, solver: LocatedSolver) -> None:
        self._solver, self._options = solver, solver.message
        self.step = 0  # how often the rate has dropped
        self.minimum_loss: float | None = 1e38 if self._options.lr_policy == "plateau" else None
        self.last_event = 0  # the iteration of that loss, or of the last drop
        if self._options.max_iter > 0:  # A solver that only tests needs no policy.
            self._check()

    def save(self) -> State:
        """Under the names of a solver state's fields."""
        plateau = {"minimum_loss": self.minimum_loss, "last_event": self.last_event}
        return {"current_step": self.step, **plateau}

    def load(self, state: State) -> None:
        self.step = state["current_step"]
        if state["minimum_loss"] is not None:
            self.minimum_loss, self.last_event = state["minimum_loss"], state["last_event"]

    def rate(self, iteration: int, loss: Callable[[], float]) -> float:
        """Only "plateau" calls `loss`, which would wait for a GPU."""
        self._check()  # A script may have changed the fields.
        options = self._options
        least = options.min_lr if options.HasField("min_lr") else -math.inf
        return max(self._rate(iteration, loss), least)

    def _rate(self, iteration: int, loss: Callable[[], float]) -> float:
        options = self._options
        if iteration < options.warmup_iter:  # Intel Caffe's is a line, and NVCaffe's a parabola.
            return self._towards_base(options.warmup_start_lr, iteration / options.warmup_iter)
        if iteration < options.rampup_interval:
            return self._towards_base(options.rampup_lr, (iteration / options.rampup_interval) ** 2)
        if options.lr_policy == "multifixed":  # Each rate holds up to and including its end.
            stages = zip(options.stagelr, options.stageiter, strict=True)
            return next((rate for rate, end in stages if iteration <= end), options.stagelr[-1])
        with np.errstate(all="ignore"):
            end = options.min_lr if options.lr_policy == "poly" else 0
            return self._towards_base(end, self._multiple(iteration, loss))

    def _towards_base(self, start: float, share: float) -> float:
        return float(_single(start + (self._options.base_lr - start) * share))

    def _check(self) -> None:
        options, name = self._options, self._options.lr_policy
        one_of(self._solver, "lr_policy", _POLICIES)
        require(self._solver, "min_lr", options.min_lr >= 0, "0 or more")
        if name == "poly" and options.min_lr:
            require(self._solver, "min_lr", options.min_lr <= options.base_lr, "at most base_lr")
        if options.warmup_iter > 0 and options.rampup_interval > 0:
            raise DefinitionError(
                f"{self._solver.place.of('warmup_iter')}: warmup_iter is Intel Caffe's warm-up, "
                "and rampup_interval NVCaffe's. Keep only one."
            )
        if name in ("step", "sigmoid"):
            require(self._solver, "stepsize", options.stepsize > 0, f'above 0 for "{name}"')
        if name == "multifixed" and not len(options.stagelr) == len(options.stageiter) > 0:
            raise DefinitionError(
                f'{self._solver.place.of("stagelr")}: "multifixed" needs a stageiter for each '
                f"stagelr, but has {len(options.stageiter)} for {len(options.stagelr)}."
            )
        if name not in ("fixed", "poly", "multifixed"):
            require(self._solver, "gamma", options.gamma >= 0, f'0 or more for "{name}"')

    def _multiple(self, iteration: int, loss: Callable[[], float]) -> float:
        options = self._options
        match options.lr_policy:
            case "fixed":
                return 1
            case "exp":
                return _power(options.gamma, iteration)
            case "inv":
                base = _single(1) + _single(options.gamma) * _single(iteration)
                return _power(base, -options.power)
            case "poly":
                base = _single(1) - _single(iteration) / _single(options.max_iter)
                return _power(base, options.power)
            case "sigmoid":
                past = _single(iteration) - _single(options.stepsize)
                return float(1 / (1 + np.exp(np.float64(-_single(options.gamma) * past))))
            case "step":
                self.step = iteration // options.stepsize
            case "multistep":  # As in Caffe, by one step an iteration at most.
                limits = options.stepvalue
                if 0 <= self.step < len(limits) and iteration >= limits[self.step]:
                    self.step += 1
            case "plateau":
                self._follow_loss(iteration, loss())
        return _power(options.gamma, self.step)

    def _follow_loss(self, iteration: int, loss: float) -> None:
        """SSD's policy: the step rises when the loss has not fallen for `plateau_winsize`."""
        if self.minimum_loss is None or loss < self.minimum_loss:
            self.minimum_loss, self.last_event = loss, iteration
        windows = self._options.plateau_winsize
        if 0 <= self.step < len(windows) and iteration >= self.last_event + windows[self.step]:
            self.step, self.last_event = self.step + 1, iteration


def _power(base: float | np.float32, exponent: float) -> float:
    """Unlike Python's `**`, gives inf or NaN and never raises."""
    return float(np.float64(base) ** exponent)
