"""Caffe's training log."""

from __future__ import annotations

import logging
import math
import time

from pycaffe_lite import glog
from pycaffe_lite.formats import solverstate
from pycaffe_lite.glog import number
from pycaffe_lite.net.scores import Score, current_scores
from pycaffe_lite.solver.events import Listener
from pycaffe_lite.solver.solver import Solver


def log_test_start(iteration: int, index: int) -> None:
    glog.caffe("solver.cpp:330", f"Iteration {iteration}, Testing net (#{index})")


def log_test_scores(scores: list[Score], by_class: bool = False) -> None:
    for i, score in enumerate(scores):
        if score.classes and all(value is None for value in score.classes.values()):
            glog.warn(f"The test gave no detection at all, so {score.name} is 0.")
            continue  # SSD has no line then.
        log_classes(score, by_class)
        glog.caffe("solver.cpp:397", f"    Test net output #{i}: {score}")


def log_classes(score: Score, shown: bool) -> None:
    for label, value in (score.classes or {}).items():
        if value is None:
            glog.caffe("solver.cpp:524", f"Missing true_pos for label: {label}", logging.WARNING)
        elif shown:
            glog.caffe("solver.cpp:540", f"class{label}: {number(value)}")


def _log_masks(overlaps: list[float]) -> None:
    for label, value in enumerate(overlaps):
        glog.caffe("solver.cpp:650", f"Seg Classes {label} IOU : {number(value)}")
    glog.caffe("solver.cpp:654", f"Seg mIOU : {number(sum(overlaps) / max(len(overlaps), 1))}")


def _log_clipping(what: str, norm: float, limit: float, factor: float) -> None:
    glog.caffe(
        "sgd_solver.cpp:92",
        f"{what.capitalize()} clipping: scaling down {what}s (L2 norm {number(norm)} > "
        f"{number(limit)}) by scale factor {number(factor)}",
    )


class CaffeLog(Listener[Solver]):
    _last_time, _last_iteration = 0.0, -math.inf  # of the latest display

    def solve_started(self, solver: Solver) -> None:
        glog.caffe("solver.cpp:272", f"Solving {solver.net.name}")
        glog.caffe("solver.cpp:273", f"Learning Rate Policy: {solver.options.lr_policy}")

    def steps_started(self, solver: Solver) -> None:
        # A script may call step(1) in a loop, so the clock runs on from one call to the next.
        if not 0 <= solver.iteration - self._last_iteration <= solver.options.display:
            self._last_time, self._last_iteration = time.perf_counter(), solver.iteration

    def test_started(self, solver: Solver, index: int) -> None:
        log_test_start(solver.iteration, index)

    def test_finished(self, solver: Solver, index: int, loss: float, scores: list[Score]) -> None:
        if solver.options.test_compute_loss:
            glog.caffe("solver.cpp:384", f"Test loss: {number(loss)}")
        if solver.options.eval_type == "detection_segmentation":
            _log_masks([score.value for score in scores if score.classes is None])
            scores = [score for score in scores if score.classes is not None]
        log_test_scores(scores, solver.options.show_per_class_result)

    def test_interrupted(self, solver: Solver) -> None:
        glog.caffe("solver.cpp:379", "Test interrupted.")

    def gradients_ready(self, solver: Solver) -> None:
        if not solver.displaying:
            return
        loss = solver.loss.value  # First: on a GPU this waits for the work that is being timed.
        if math.isnan(loss):
            solver.net.context.dialect.explain_nan()
        now = time.perf_counter()
        seconds = now - self._last_time
        speed = (solver.iteration - self._last_iteration) / (seconds or 1)
        self._last_time, self._last_iteration = now, solver.iteration
        lapse = f"{number(round(seconds, 3))}s/{solver.options.display} iters"
        is_timed = not solver.net.context.dialect.is_before_1_0
        timing = f" ({number(speed)} iter/s, {lapse})" * is_timed
        glog.caffe("solver.cpp:218", f"Iteration {solver.iteration}{timing}, loss = {number(loss)}")
        for i, score in enumerate(current_scores(solver.net)):
            glog.caffe("solver.cpp:237", f"    Train net output #{i}: {score}")

    def rate_chosen(self, solver: Solver, rate: float, stepped: bool) -> None:
        if stepped and solver.options.lr_policy == "multistep":
            glog.caffe(
                "sgd_solver.cpp:46",
                f"MultiStep Status: Iteration {solver.iteration}, step = {solver.schedule.step}",
            )
        if solver.options.lr_policy == "plateau":
            self._log_plateau(solver, stepped)
        if solver.displaying:
            glog.caffe("sgd_solver.cpp:105", f"Iteration {solver.iteration}, lr = {number(rate)}")

    def gradients_clipped(self, solver: Solver, norm: float, factor: float) -> None:
        _log_clipping("gradient", norm, solver.options.clip_gradients, factor)

    def _log_plateau(self, solver: Solver, stepped: bool) -> None:
        start, schedule = f"Plateau Status: Iteration {solver.iteration}", solver.schedule
        if stepped:
            glog.caffe("sgd_solver.cpp:76", f"{start}, step = {schedule.step}")
        if solver.displaying and schedule.last_event > solver.iteration - solver.options.display:
            least = number(schedule.minimum_loss or 0)
            glog.caffe("sgd_solver.cpp:83", f"{start}, current minimum_loss = {least}")

    def weights_clipped(self, solver: Solver, norm: float, factor: float) -> None:
        _log_clipping("weight", norm, solver.options.clip_weights, factor)

    def iteration_skipped(self, solver: Solver, loss: float) -> None:
        solver.net.context.dialect.explain_nan()
        glog.caffe(
            "solver.cpp:214",
            f"Iteration {solver.iteration}, loss = {number(loss)}, ignore and continue.",
        )

    def saving_model(self, solver: Solver, path: str) -> None:
        line, form = (457, "HDF5") if solverstate.is_hdf5_name(path) else (447, "binary proto")
        glog.caffe(f"solver.cpp:{line}", f"Snapshotting to {form} file {path}")

    def saving_state(self, solver: Solver, path: str) -> None:
        line, form = (335, "HDF5") if solverstate.is_hdf5_name(path) else (325, "binary proto")
        glog.caffe(f"sgd_solver.cpp:{line}", f"Snapshotting solver state to {form} file {path}")

    def closing_loss_ready(self, solver: Solver) -> None:
        loss = number(solver.loss.value)
        glog.caffe("solver.cpp:310", f"Iteration {solver.iteration}, loss = {loss}")

    def solve_finished(self, solver: Solver) -> None:
        if solver.stopping:
            glog.caffe("solver.cpp:294", "Optimization stopped early.")
        else:
            glog.caffe("solver.cpp:315", "Optimization Done.")
