"""The training loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from pycaffe_lite.formats import solverstate, text_dump
from pycaffe_lite.formats.blobs import StoredBlob
from pycaffe_lite.formats.place import Located
from pycaffe_lite.layer_types.blob import joint_l2_norm, to_array
from pycaffe_lite.layer_types.context import Context
from pycaffe_lite.logs import glog
from pycaffe_lite.net.params import Param
from pycaffe_lite.net.scores import MeanScores, Score
from pycaffe_lite.net.weights import Borrowing, WeightLoader
from pycaffe_lite.solver import nets, snapshots
from pycaffe_lite.solver.events import Listener
from pycaffe_lite.solver.moving_loss import MovingLoss
from pycaffe_lite.solver.rules import UpdateRule, make_rule
from pycaffe_lite.solver.schedule import Schedule
from pycaffe_lite.solver.settings import choose, require

# The gradient of each kind of weight decay.
_PENALTIES: dict[str, Callable[[Tensor], Tensor]] = {"L2": lambda w: w, "L1": torch.sign}


def check_settings(definition: Located) -> tuple[UpdateRule, Schedule]:
    """Find every fault that shows without the nets, which are slow to build."""
    options = definition.message
    require(definition, "average_loss", options.average_loss >= 1, "at least 1")
    require(definition, "iter_size", options.iter_size >= 1, "at least 1")
    if options.weight_decay:
        choose(definition, "regularization_type", _PENALTIES)
    found = make_rule(definition), Schedule(definition)
    nets.test_sources(definition)
    return found


class Solver:
    """Close it to release the files and threads of its nets."""

    def __init__(
        self, definition: Located, context: Context, listeners: Sequence[Listener]
    ) -> None:
        self.options = options = definition.message
        self.listeners = list(listeners)
        glog.caffe(
            "solver.cpp:44", f"Initializing solver from parameters: \n{text_dump.dump(options)}"
        )
        self.rule, self.schedule = check_settings(definition)
        context.dialect.observe(options)
        self._snapshots = snapshots.Snapshots(definition)

        with ExitStack() as resources:
            self.net = resources.enter_context(nets.build_train_net(definition, context))
            self._snapshots.check_names(self.net)
            self.test_nets = list(
                map(resources.enter_context, nets.build_test_nets(definition, context))
            )
            self._borrowings = [Borrowing(net, self.net) for net in self.test_nets]
            self._resources = resources.pop_all()
        glog.caffe("solver.cpp:56", "Solver scaffolding done.")

        self.iteration = 0
        self.loss = MovingLoss(options.average_loss)
        self.test_scores: list[list[Score]] = [[] for _ in self.test_nets]  # of the latest tests
        self.stopping = False  # Set either of these at any time, from a signal handler too.
        self.snapshot_requested = False

    @cached_property
    def history(self) -> list[list[Tensor]]:
        """What the rule keeps for each parameter. A solver that only tests never needs it."""
        return [
            [torch.zeros_like(param.blob.data) for _ in range(self.rule.histories)]
            for param in self.net.params.learnable
        ]

    @property
    def displaying(self) -> bool:
        return self._is_due(self.options.display)

    def solve(self) -> None:
        """Train up to `max_iter`, then snapshot, display and test if they are due."""
        self._tell("solve_started")
        self.step(self.options.max_iter - self.iteration)
        if self.options.snapshot_after_train and not self._is_due(self.options.snapshot):
            self.snapshot()
        if not self.stopping:
            if self.displaying:  # A real pass: it reads data, draws, and moves BatchNorm.
                self.loss.add(self.net.forward())
                self._tell("closing_loss_ready")
            if self._is_due(self.options.test_interval):
                self.test_all()
        self._tell("solve_finished")

    def step(self, iterations: int) -> None:
        options = self.options
        self.loss = MovingLoss(options.average_loss)
        self._tell("steps_started")
        for _ in range(iterations):
            self.net.clear_param_diffs()
            if self._is_due(options.test_interval) and (
                self.iteration or options.test_initialization
            ):
                self.test_all()
            if self.stopping:
                break
            self._tell("iteration_started")
            self.net.debug_info = self.displaying and options.debug_info
            loss = self._accumulate_gradients()
            if self.net.context.dialect.skips_nan and loss.isnan():
                self._tell("iteration_skipped", float(loss))
                self.iteration += 1
                continue
            self.loss.add(loss)
            self._tell("gradients_ready")
            self.apply_update()
            self.iteration += 1
            if self._is_due(options.snapshot) or self.snapshot_requested:
                self.snapshot()
            if self.stopping:
                break

    def _accumulate_gradients(self) -> Tensor:
        """Returns the mean loss of the passes."""
        total = self.net.forward()
        self.net.backward()
        for _ in range(self.options.iter_size - 1):
            total += self.net.forward()
            self.net.backward()
        return total.div_(self.options.iter_size)

    def apply_update(self) -> None:
        """From the gradients in the parameters' diffs. The caller counts the iteration."""
        step = self.schedule.step
        rate = self.schedule.rate(self.iteration, self.loss)
        self._tell("rate_chosen", rate, self.schedule.step != step)
        blobs = [param.blob for param in self.net.params.learnable]
        if self.options.clip_gradients >= 0:  # Before decay, and the division by `iter_size`.
            self._clip(
                [blob.diff for blob in blobs], self.options.clip_gradients, "gradients_clipped"
            )
        for param, history in zip(self.net.params.learnable, self.history, strict=True):
            gradient = self._regularized_gradient(param)
            own_rate = _product(rate, param.spec.lr_mult)
            self.rule.replace_with_update(gradient, history, own_rate, self.iteration)
        self._limit_weights([blob.data for blob in blobs])
        self._tell("update_ready")
        self.net.update()

    def _clip(self, tensors: Sequence[Tensor], limit: float, event: str) -> None:
        """By one norm over all parameters."""
        norm = joint_l2_norm(tensors)
        if norm > limit:
            factor = float(np.float32(limit / norm))
            self._tell(event, norm, factor)
            for tensor in tensors:
                tensor.mul_(factor)

    def _limit_weights(self, weights: Sequence[Tensor]) -> None:
        """As in caffe-windows: frozen ones too, and before the update, which may undo it."""
        options = self.options
        if options.clip_weights >= 0:
            self._clip(weights, options.clip_weights, "weights_clipped")
        if options.HasField("clamp_weights_lower") or options.HasField("clamp_weights_upper"):
            for tensor in weights:
                tensor.clamp_(options.clamp_weights_lower, options.clamp_weights_upper)

    def _regularized_gradient(self, param: Param) -> Tensor:
        gradient = param.blob.diff
        if self.options.iter_size > 1:
            gradient.mul_(1 / self.options.iter_size)
        if decay := _product(self.options.weight_decay, param.spec.decay_mult):
            gradient.add_(
                _PENALTIES[self.options.regularization_type](param.blob.data), alpha=decay
            )
        return gradient

    def test_all(self) -> None:
        for index in range(len(self.test_nets)):
            if not self.stopping:
                self.test(index)

    def test(self, index: int) -> None:
        self._tell("test_started", index)
        self._borrowings[index].share()
        means = MeanScores(self.test_nets[index])
        for _ in range(self.options.test_iter[index]):
            if self.snapshot_requested:
                self.snapshot()
            if self.stopping:
                self._tell("test_interrupted")
                return
            means.run_pass()
        self.test_scores[index] = means.scores
        self._tell("test_finished", index, means.loss, self.test_scores[index])

    def load_weights(self, paths: Sequence[str]) -> None:
        """Into all nets, in order, so that later files win."""
        loader = WeightLoader([self.net, *self.test_nets])
        for path in paths:
            glog.caffe("caffe.cpp:155", f"Finetuning from {path}")
            loader.load(path)
        loader.report_the_rest()

    def snapshot(self) -> None:
        self.snapshot_requested = False
        model = self._snapshots.path(self.iteration, "caffemodel")
        self._tell("saving_model", model)
        self._snapshots.write_model(self.net, model)
        history = [StoredBlob(to_array(tensor)) for tensor in self._history_in_file_order()]
        state = solverstate.SolverState(self.iteration, model, self.schedule.step, history)
        state.minimum_loss, state.last_event = self.schedule.minimum_loss, self.schedule.last_event
        path = self._snapshots.path(self.iteration, "solverstate")
        self._tell("saving_state", path)
        solverstate.write(path, state)

    def restore(self, path: str) -> None:
        """As in Caffe, the data and the random stream start from their beginning."""
        state = snapshots.restore(path, self.net, self._history_in_file_order())
        self.iteration, self.schedule.step = state.iteration, state.current_step
        if state.minimum_loss is not None:
            self.schedule.minimum_loss, self.schedule.last_event = (
                state.minimum_loss,
                state.last_event,
            )

    def _history_in_file_order(self) -> list[Tensor]:
        """The first tensor of every parameter, then the second of every one."""
        return [tensor for run in zip(*self.history, strict=True) for tensor in run]

    def _is_due(self, interval: int) -> bool:
        return interval != 0 and self.iteration % interval == 0

    def _tell(self, event: str, *details: object) -> None:
        for listener in self.listeners:
            getattr(listener, event)(self, *details)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()


def _product(a: float, b: float) -> float:
    """Rounded to float32."""
    with np.errstate(all="ignore"):
        return float(np.float32(a * b))
