"""What NVCaffe and Intel Caffe add to the update: a rate for each blob, and changing settings."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

from pycaffe_lite import glog
from pycaffe_lite.core.carried_state import loaded, saved
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.caffe_pb2 import SolverParameter
from pycaffe_lite.formats.fork_table import NVCAFFE_16
from pycaffe_lite.formats.place import LocatedSolver
from pycaffe_lite.formats.run_state import State, Stateful
from pycaffe_lite.net.net import Net
from pycaffe_lite.solver.events import Events
from pycaffe_lite.solver.field_checks import one_of, require
from pycaffe_lite.solver.update_rules import UpdateRule
from pycaffe_lite.solver.updater import PENALTIES, Updater

DECOUPLED = "WD"  # a regularization_type: the decay goes past the momentum
_TURBO_MEMORY, _TURBO_GAIN = 0.95, 0.9


def _for_sgd(options: SolverParameter) -> list[str]:
    """The fields in use that both forks read in SGD alone."""
    used = {
        "larc": options.larc,
        "local_lr_auto": options.local_lr_auto,
        "momentum_policy": options.momentum_policy != "fixed",
        "regularization_type": options.regularization_type == DECOUPLED,
    }
    return [name for name, is_used in used.items() if is_used]


def check(solver: LocatedSolver) -> None:
    options = solver.message
    one_of(solver, "momentum_policy", ("fixed", "poly", "opt"))
    one_of(solver, "weight_decay_policy", ("fixed", "poly"))
    if "poly" in (options.momentum_policy, options.weight_decay_policy):
        require(solver, "max_iter", options.max_iter > 0, 'above 0 for "poly"')
    if options.larc:
        one_of(solver, "larc_policy", ("scale", "clip"))
    if options.larc and options.local_lr_auto:
        raise DefinitionError(
            f"{solver.place.of('larc')}: larc is NVCaffe's and local_lr_auto Intel Caffe's, and "
            "each sets the rate of every blob. Keep only one."
        )
    if options.regularization_type == DECOUPLED and options.type != "SGD":
        raise DefinitionError(
            f'{solver.place.of("regularization_type")}: "{DECOUPLED}" is for SGD alone.'
        )


def make_updater(solver: LocatedSolver, net: Net, rule: UpdateRule, events: Events) -> Updater:
    options = solver.message
    for name in _for_sgd(options) if options.type != "SGD" else ():
        glog.warn(f"{solver.place.of(name)}: {options.type} ignores {name}, as in its fork.")
    decay_changes = options.weight_decay_policy != "fixed"
    if decay_changes and options.solver_mode == options.CPU:
        where = solver.place.of("weight_decay_policy")
        glog.warn(f"{where}: `solver_mode: CPU` ignores weight_decay_policy, as in NVCaffe.")
    kind = VendorUpdater if decay_changes or _for_sgd(options) else Updater
    return kind(options, net, rule, events)


class VendorUpdater(Updater):
    """NVCaffe's CPU code differs from its GPU code. `solver_mode` chooses, on any device."""

    def __init__(
        self, options: SolverParameter, net: Net, rule: UpdateRule, events: Events
    ) -> None:
        super().__init__(options, net, rule, events)
        self._as_on_gpu = options.solver_mode == options.GPU
        release_matters = options.larc or options.weight_decay_policy != "fixed"
        self._is_0_16 = release_matters and net.context.dialect.nvcaffe_release() == NVCAFFE_16
        # For each parameter, the mean cosine between its gradient and its history.
        self._agreement = torch.zeros(len(self._params), device=net.context.device)

    def hidden_parts(self) -> dict[str, Stateful]:
        return {"larc": self} if self._options.larc_turbo else {}

    def save(self) -> State:
        return {"agreement": saved(self._agreement)}

    def load(self, state: State) -> None:
        values = np.reshape(state["agreement"], len(self._params))
        self._agreement = loaded(values, self._agreement.device)

    def _weight_decay(self, iteration: int) -> float:
        options = self._options
        start, power = options.weight_decay, options.weight_decay_power
        if options.weight_decay_policy == "fixed" or not self._as_on_gpu:
            return start
        if self._is_0_16:
            power = power if options.HasField("weight_decay_power") else 0.5
            return self._between(0, start, iteration, power)
        return self._between(start, options.max_weight_decay, iteration, power)

    def _momentum(self, rate: float, iteration: int) -> float:
        options = self._options
        if options.momentum_policy == "poly":
            end, power = options.max_momentum, options.momentum_power
            return self._between(options.momentum, end, iteration, power)
        if options.momentum_policy == "opt":
            most = options.max_momentum if options.HasField("max_momentum") else math.inf
            return min((1 - math.sqrt(max(rate, 0)) / 2) ** 2, most)
        return options.momentum

    def _between(self, start: float, end: float, iteration: int, power: float) -> float:
        with np.errstate(all="ignore"):
            return start + (end - start) * float(
                np.float64(iteration / self._options.max_iter) ** power
            )

    def _update(self, index: int, rate: float, iteration: int, subtract: bool) -> None:
        options, param = self._options, self._params[index]
        if options.type != "SGD" or param.own_rule:
            super()._update(index, rate, iteration, subtract)
            return
        weights, gradient, history = param.blob.data, param.blob.diff, self._history[index][0]
        momentum = self._momentum(rate, iteration)
        decay = self._weight_decay(iteration) * param.spec.decay_mult
        decoupled = options.regularization_type == DECOUPLED
        if options.iter_size > 1:
            gradient.mul_(1 / options.iter_size)
        decayed = gradient
        if decay and not decoupled:
            decayed = gradient.add(PENALTIES[options.regularization_type](weights), alpha=decay)

        step: Tensor | float = rate * param.spec.lr_mult
        if param.spec.lr_mult > 0 and options.larc:
            own = self._larc(index, gradient if self._as_on_gpu else decayed, momentum)
            step = own * rate if options.larc_policy == "scale" else own.clamp(max=rate)
        elif param.spec.lr_mult > 0 and options.local_lr_auto:
            step = rate * _trust(weights, gradient, options.local_gw_ratio, options.weight_decay)
        gradient.copy_(history.mul_(momentum).add_(decayed.mul_(step)))
        if decoupled:
            gradient.add_(weights * (step * decay))
        if subtract:
            weights.sub_(gradient)

    def _larc(self, index: int, gradient: Tensor, momentum: float) -> Tensor:
        options, history = self._options, self._history[index][0]
        eta = options.larc_eta * (1 if self._is_0_16 else 1 - momentum)
        own = _trust(self._params[index].blob.data, gradient, eta)
        if not options.larc_turbo:
            return own
        lengths = _length(gradient) * _length(history)
        cosine = torch.where(lengths > 0, (gradient * history).sum() / lengths, 0)
        self._agreement[index].lerp_(cosine, 1 - _TURBO_MEMORY)
        return own - _TURBO_GAIN * self._agreement[index]


def _trust(weights: Tensor, gradient: Tensor, ratio: float, decay: float = 0) -> Tensor:
    """ratio |w| / (|g| + decay |w|), or 1 where either length is 0."""
    w, g = _length(weights), _length(gradient)
    return torch.where((w > 0) & (g > 0), ratio * w / (g + decay * w), 1)


def _length(values: Tensor) -> Tensor:
    """Torch's own norm loses digits on a long float32 tensor, where its sum does not."""
    return values.square().sum().sqrt()
