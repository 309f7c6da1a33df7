"""The training loop."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import cached_property
from math import isnan
from typing import Any

from torch import Tensor

from pycaffe_lite import glog
from pycaffe_lite.core.blob import to_array
from pycaffe_lite.core.context import Context
from pycaffe_lite.errors import at, printable
from pycaffe_lite.formats import moves, run_state, text_dump
from pycaffe_lite.formats.blobs import StoredBlob
from pycaffe_lite.formats.place import LocatedSolver
from pycaffe_lite.formats.run_state import State, Stateful
from pycaffe_lite.formats.solverstate import SolverState
from pycaffe_lite.net import data_lint, lint, precision
from pycaffe_lite.net.releasing import Releaser
from pycaffe_lite.net.weights import WeightLoader
from pycaffe_lite.solver import nets, vendor_updater
from pycaffe_lite.solver.events import Events, Listener
from pycaffe_lite.solver.field_checks import one_of, require
from pycaffe_lite.solver.moving_loss import MovingLoss
from pycaffe_lite.solver.schedule import Schedule
from pycaffe_lite.solver.snapshots import fingerprints, reader, run_record
from pycaffe_lite.solver.snapshots.run_record import RunRecord
from pycaffe_lite.solver.snapshots.snapshot_names import BEST
from pycaffe_lite.solver.snapshots.writer import Destination, Snapshots
from pycaffe_lite.solver.tester import Tester
from pycaffe_lite.solver.update_rules import UpdateRule, make_rule
from pycaffe_lite.solver.updater import PENALTIES
from pycaffe_lite.solver.worker_group import WorkerGroup


def check_settings(definition: LocatedSolver) -> tuple[UpdateRule, Schedule]:
    """Find every fault that shows without the nets, which are slow to build."""
    options = definition.message
    require(definition, "average_loss", options.average_loss >= 1, "at least 1")
    rule = check_update(definition)
    kinds = ("classification", "detection", "detection_segmentation")
    if one_of(definition, "eval_type", kinds) != "classification":
        one_of(definition, "ap_version", precision.VERSIONS)
    found = rule, Schedule(definition)
    nets.test_sources(definition)
    return found


def check_update(definition: LocatedSolver) -> UpdateRule:
    require(definition, "iter_size", definition.message.iter_size >= 1, "at least 1")
    if definition.message.weight_decay:
        one_of(definition, "regularization_type", [*PENALTIES, vendor_updater.DECOUPLED])
    vendor_updater.check(definition)
    return make_rule(definition)


@dataclass
class Requests:
    """Set these at any time, even in a signal handler. The solver reads them between iterations."""

    stop: bool = False
    snapshot: bool = False
    best: bool = False  # a snapshot under the name of the best one


class Solver(AbstractContextManager["Solver"]):
    """Caffe's solver. Start reading at `step`. Leaving its `with` block closes its nets."""

    def __init__(
        self,
        definition: LocatedSolver,
        context: Context,
        listeners: Sequence[Listener[Solver]],
        group: WorkerGroup | None = None,
        destination: Destination | None = None,
    ) -> None:
        self.definition = definition
        self.options = options = definition.message
        self._events, self.group = Events(self, listeners), group or WorkerGroup()
        destination = destination or Destination()
        if destination.prefix is not None:
            options.snapshot_prefix = printable(destination.prefix)
        shown = moves.current().applied(options)
        if destination.prefix is not None:
            shown.snapshot_prefix = options.snapshot_prefix
        glog.caffe(
            "solver.cpp:44", f"Initializing solver from parameters: \n{text_dump.dump(shown)}"
        )
        rule, self.schedule = check_settings(definition)
        context.dialect.observe(options)
        context.inputs.append(definition.place.path)
        self.snapshots = Snapshots(definition, destination, self.group.is_root)

        with ExitStack() as resources:
            self.resources = resources  # A listener may add its own.
            resources.callback(self.snapshots.unlock)
            self.net = resources.enter_context(nets.build_train_net(definition, context))
            self.snapshots.check_names(self.net)
            wanted = nets.build_test_nets(definition, context) if self.group.is_root else ()
            self.test_nets = [resources.enter_context(net) for net in wanted]
            self.tester = Tester(self.test_nets, self.net, options)
            self.updater = vendor_updater.make_updater(definition, self.net, rule, self._events)
            self.releaser = Releaser(self.net)
            self.iteration = 0
            self.loss = MovingLoss(options.average_loss)
            self.requests = Requests()
            self.stopping = False  # The whole group has agreed to stop.
            self._snapshot_iteration: int | None = None  # of the last one
            self.resumed: reader.Snapshot | None = None  # without its history
            parts: dict[str, Stateful] = {
                "loss": self.loss,
                "tests": self.tester,
                **self.updater.hidden_parts(),
                **context.random_parts(),
            }
            self.run_record = RunRecord([self.net, *self.test_nets], parts, self.group)
            glog.caffe("solver.cpp:56", "Solver scaffolding done.")
            if self.snapshots.planned:
                _ = self.fingerprint  # Now, before anybody changes the data on disk.
            self._events.emit(Listener.nets_built)
            self.resources = resources.pop_all()

    @property
    def displaying(self) -> bool:
        return self._is_due(self.options.display)

    @cached_property
    def fingerprint(self) -> State:
        return fingerprints.of_recipe(self.options, self.net)

    @cached_property
    def origin(self) -> int:
        """A number that this run shares with those that resume it, and with no other."""
        if self.resumed is not None and self.resumed.record is not None:
            with run_state.checked(self.resumed.path):
                return run_record.origin(self.resumed.record)
        return fingerprints.checksum(self.net.context.random.seed, self.fingerprint)

    def lint(self) -> None:
        """Warn of what would spoil the training. Call it once the weights are loaded."""
        lint.warn_of_spoiled_gradients(self.net.nodes)
        lint.warn_of_zero_weights(self.net.nodes)
        data_lint.warn_of_solver(self.net, self.test_nets, self.options)

    def solve(self) -> None:
        """Train up to `max_iter`, then snapshot, display and test if they are due."""
        self._events.emit(Listener.solve_started)
        self.step(self.options.max_iter - self.iteration, self.options.snapshot_after_train)
        taken = self._is_due(self.options.snapshot) or self._snapshot_iteration == self.iteration
        if self.options.snapshot_after_train and not taken:
            self.snapshot()
        if not self.stopping:
            if self.displaying:  # As in Caffe, it reads data, draws numbers and moves BatchNorm.
                if not self.net.context.dialect.averages_last_loss:
                    self.loss = MovingLoss(self.options.average_loss)
                self.loss.add(self.net.forward())
                self._events.emit(Listener.closing_loss_ready)
            if self._is_due(self.options.test_interval, self.options.test_offset):
                self.test_all()
        self._events.emit(Listener.solve_finished)

    def step(self, iterations: int, then_snapshot: bool = False) -> None:
        """Run that many iterations. `then_snapshot`: the caller will snapshot after the last."""
        options = self.options
        self.snapshots.expect(self.iteration, self.iteration + iterations, then_snapshot)
        self.loss.start()
        if iterations > 0:
            self.updater.allocate()
        self._events.emit(Listener.steps_started)
        self._attend_to_requests()
        for _ in range(iterations):
            self.net.clear_param_diffs()
            if not self.stopping and self._test_is_due():
                self.test_all()
            if self.stopping:
                break
            self._events.emit(Listener.iteration_started)
            self.net.debug_info = self.displaying and options.debug_info
            self.net.context.progress = min(self.iteration / max(options.max_iter, 1), 1)
            loss = self._accumulate_gradients()
            skipped = self.net.context.dialect.skips_nan and self.group.any_set([isnan(loss)])[0]
            if skipped:
                self._events.emit(Listener.iteration_skipped, float(loss))
            else:
                self.loss.add(loss)
                self._events.emit(Listener.gradients_ready)
                self.apply_update()
            self.iteration += 1
            self.tester.forget()
            if self._is_due(options.snapshot) and not skipped:
                self.snapshot()
            self._attend_to_requests()

    def _accumulate_gradients(self) -> Tensor:
        """Returns the mean loss of the passes."""
        total = self._forward()
        for _ in range(self.options.iter_size - 1):
            self._backward()
            total += self._forward()
        with self.group.averaging(self.net):
            self._backward()
        return total.div_(self.options.iter_size)

    def _forward(self) -> Tensor:
        self.releaser.before_forward()
        loss = self.net.forward()
        self._events.emit(Listener.forward_finished, loss)
        return loss

    def _backward(self) -> None:
        with self.releaser.during_backward():
            self.net.backward()

    def apply_update(self) -> None:
        """From the gradients in the parameters' diffs. The caller counts the iteration."""
        step = self.schedule.step
        rate = self.schedule.rate(self.iteration, self._roots_loss)
        self._events.emit(Listener.rate_chosen, rate, self.schedule.step != step)
        self.updater.apply(rate, self.iteration, shown=self.displaying)

    def _roots_loss(self) -> float:
        """For a schedule that follows the loss: all workers must lower the rate together."""
        return float(self.group.from_root(repr(self.loss.value).encode()))

    def test_all(self) -> None:
        def interrupted() -> bool:
            if self.group.size == 1:  # Other workers would be waiting for the tests to end.
                self._attend_to_requests()
            return self.requests.stop

        self.tester.run(self._events, interrupted)
        self._attend_to_requests()

    def _attend_to_requests(self) -> None:
        wish = self.requests
        self.stopping, snapshot, best = self.group.any_set([wish.stop, wish.snapshot, wish.best])
        if best:
            wish.best = False
            self._save(BEST)
        if snapshot:
            wish.snapshot = False
            if self._snapshot_iteration != self.iteration:
                self.snapshot()

    def load_weights(self, paths: Sequence[str]) -> None:
        """Into all nets, in order, so that later files win."""
        loader = WeightLoader([self.net, *self.test_nets])
        for path in paths:
            glog.caffe("caffe.cpp:155", f"Finetuning from {path}")
            loader.load(path)
        loader.report_the_rest()

    def snapshot(self) -> None:
        self._save(f"iter_{self.iteration}")
        self._snapshot_iteration = self.iteration

    def _save(self, label: str) -> None:
        record = self.run_record.gather()
        if self.group.is_root:
            record |= {"origin": self.origin, "recipe": self.fingerprint}
            history = [StoredBlob(to_array(t)) for t in self.updater.history_in_file_order()]
            state = SolverState(self.iteration, history=history, **self.schedule.save())
            self.snapshots.write(label, self.net, state, record, self._events)

    def restore(self, path: str, exact: bool = True) -> None:
        self.resume_from(reader.read(path, exact))

    def resume_from(self, snapshot: reader.Snapshot) -> None:
        """Without a record of the run, the data and the random streams start anew, as in Caffe."""
        self.net.context.inputs.append(snapshot.path)
        history = self.updater.history_in_file_order()
        snapshot.check_fit(history)
        snapshot.check_recipe(self.options, self.net, self.fingerprint)
        snapshot.load_into(self.net, history)
        snapshot.state.history = []
        self.iteration, self._snapshot_iteration = snapshot.state.iteration, None
        self.schedule.load(vars(snapshot.state))
        self.resumed, self.snapshots.started_from = snapshot, os.path.realpath(snapshot.path)
        vars(self).pop("origin", None)
        if snapshot.run is not None:
            with at(snapshot.path), run_state.checked():
                self.run_record.load(snapshot.run)

    def catch_up_with_root(self) -> None:
        """Only the root reads weights and snapshots, so the others need no access to them."""
        if self.group.size == 1:
            return
        run = self.resumed and self.resumed.run
        own = {"iteration": self.iteration, "schedule": self.schedule.save(), "run": run}
        roots = run_state.decode(self.group.from_root(run_state.encode(own)))
        weights = [param.blob.data for param in self.net.params.learnable]
        self.group.copy_from_root(weights + self.updater.history_in_file_order())
        if not self.group.is_root:
            self.iteration = roots["iteration"]
            self.schedule.load(roots["schedule"])
            if roots["run"] is not None:
                with run_state.checked():
                    self.run_record.load(roots["run"])

    def _test_is_due(self) -> bool:
        allowed = self.iteration != 0 or self.options.test_initialization
        return allowed and self._is_due(self.options.test_interval, self.options.test_offset)

    def _is_due(self, interval: int, offset: int = 0) -> bool:
        return interval != 0 and (self.iteration - offset) % interval == 0

    def __exit__(self, *failure: Any) -> None:
        self.resources.__exit__(*failure)
