"""From the gradients of an iteration to the new weights."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any, TypeAlias

import torch
from torch import Tensor

from pycaffe_lite.core.blob import Blob, joint_l2_norm
from pycaffe_lite.core.deferred import current_diff
from pycaffe_lite.errors import DefinitionError, at, memory_shortage
from pycaffe_lite.formats.caffe_pb2 import SolverParameter
from pycaffe_lite.formats.run_state import Stateful
from pycaffe_lite.net.net import Net
from pycaffe_lite.net.params import Param
from pycaffe_lite.solver import fused_sgd
from pycaffe_lite.solver.events import Events, Listener
from pycaffe_lite.solver.update_rules import SGD, UpdateRule, make_own_rule

# The gradient of each kind of weight decay.
PENALTIES: dict[str, Callable[[Tensor], Tensor]] = {"L2": lambda w: w, "L1": torch.sign}

_Clipped: TypeAlias = Callable[[Listener[Any], Any, float, float], None]


class Updater:
    """Clips the gradients, adds the decay, and applies each parameter's update rule."""

    def __init__(
        self, options: SolverParameter, net: Net, rule: UpdateRule, events: Events
    ) -> None:
        self._options, self._params, self._events = options, net.params.learnable, events
        self._rules = [make_own_rule(p.own_rule) if p.own_rule else rule for p in self._params]

    @cached_property
    def _history(self) -> list[list[Tensor]]:
        """What its rule keeps for each parameter. A solver that only tests never needs it."""
        history = []
        for param, rule in zip(self._params, self._rules, strict=True):
            with at(f"{param.place}: the solver's history"):
                history.append([torch.zeros_like(param.blob.data) for _ in range(rule.histories)])
        return history

    @cached_property
    def _at_rest(self) -> set[Blob]:
        """Frozen parameters, whose update and history stay zero while they have no gradient."""
        parts = zip(self._params, self._rules, self._history, strict=True)
        return {
            param.blob
            for param, rule, history in parts
            if param.spec.lr_mult == 0 and isinstance(rule, SGD) and not history[0].any()
        }

    def allocate(self) -> None:
        """Make the history before the first pass, so that it does not fragment the heap."""
        _ = self._history

    def hidden_parts(self) -> dict[str, Stateful]:
        """What snapshots must keep beside the history."""
        return {}

    def history_in_file_order(self) -> list[Tensor]:
        """The first tensor of every parameter, then the second of every one that has two."""
        vars(self).pop("_at_rest", None)  # The caller may write to them.
        return [t for run in zip_longest(*self._history) for t in run if t is not None]

    def apply(self, rate: float, iteration: int, shown: bool) -> None:
        """Leaves each parameter's update in its diff. If `shown`, the listeners see it first."""
        options, params = self._options, self._params
        if options.clip_gradients >= 0:  # Before decay, and the division by `iter_size`.
            gradients = [param.blob.diff for param in params]
            self._clip(gradients, options.clip_gradients, Listener.gradients_clipped)
        clamps = options.HasField("clamp_weights_lower") or options.HasField("clamp_weights_upper")
        at_once = not (shown or clamps or options.clip_weights >= 0)
        moving = []
        for index, param in enumerate(params):
            if param.blob.diff_buffer.is_blank and param.blob in self._at_rest:
                continue
            moving.append(param.blob)
            try:
                self._update(index, rate, iteration, subtract=at_once)
            except (MemoryError, RuntimeError) as error:
                if (shortage := memory_shortage(error)) is None:
                    raise
                raise shortage.within(f"{param.place}: its update") from error
        if not at_once:
            self._limit_weights([param.blob.data for param in params], clamps)
            if shown:
                self._events.emit(Listener.update_ready)
            for blob in moving:
                blob.data.sub_(current_diff(blob))

    def _update(self, index: int, rate: float, iteration: int, subtract: bool) -> None:
        """Turn one parameter's diff into its update. If `subtract`, take it from the weights."""
        param, rule, history = self._params[index], self._rules[index], self._history[index]
        _fit_history(param, history)
        rate = _single((rate if rule.fixed_rate is None else rule.fixed_rate) * param.spec.lr_mult)
        options, blob, weights = self._options, param.blob, param.blob.data
        decay = _single(self._weight_decay(iteration) * param.spec.decay_mult)
        if isinstance(rule, SGD) and options.regularization_type == "L2":
            momentum = rule.options.momentum
            if fused_sgd.can_update(weights, history[0], momentum, rate):
                fused_sgd.update(
                    blob, history[0], momentum, rate, decay, options.iter_size, subtract
                )
                return
        gradient = blob.diff
        if options.iter_size > 1:
            gradient.mul_(1 / options.iter_size)
        if decay:
            gradient.add_(PENALTIES[options.regularization_type](weights), alpha=decay)
        rule.to_update(gradient, history, rate, iteration)
        if subtract:
            weights.sub_(gradient)

    def _weight_decay(self, iteration: int) -> float:
        return self._options.weight_decay

    def _clip(self, tensors: Sequence[Tensor], limit: float, event: _Clipped) -> None:
        """By one norm over all parameters."""
        norm = joint_l2_norm(tensors)
        if norm > limit:
            factor = _single(limit / norm)
            self._events.emit(event, norm, factor)
            for tensor in tensors:
                tensor.mul_(factor)

    def _limit_weights(self, weights: Sequence[Tensor], clamps: bool) -> None:
        """As in caffe-windows: frozen ones too, and before the update, which may undo it."""
        options = self._options
        if options.clip_weights >= 0:
            self._clip(weights, options.clip_weights, Listener.weights_clipped)
        for tensor in weights if clamps else ():
            tensor.clamp_(options.clamp_weights_lower, options.clamp_weights_upper)


def _fit_history(param: Param, history: list[Tensor]) -> None:
    """A script may have reshaped the parameter. The fused kernel would write past its memory."""
    if not history or history[0].shape == param.blob.shape:
        return
    if history[0].numel() != param.blob.count:
        raise DefinitionError(
            f"{param.place}: its parameter {param.index} has been reshaped from "
            f"{tuple(history[0].shape)} to {param.blob.shape}, so the solver's history does not "
            "fit. Save the weights, and start a new solver from them."
        )
    history[:] = [tensor.reshape(param.blob.shape) for tensor in history]


def _single(value: float) -> float:
    """Rounded to float32. NumPy would warn of an overflow, and is slow to silence."""
    return ctypes.c_float(value).value
