"""Time solver steps of a net in models/classics, from the log of any program that trains it."""

from __future__ import annotations

import re
import sys
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import cv2
import harness
import numpy as np
from harness import OURS, ROOT, Contestant

from pycaffe_lite.data import images
from pycaffe_lite.data.sources.db import databases, datum
from pycaffe_lite.formats import caffe_pb2

TRAIN = Contestant("train", OURS)
_LOOP = """
import sys, pycaffe_lite as caffe
solver = caffe.get_solver(sys.argv[3])
for _ in range(solver.param.max_iter):
    solver.step(1)
"""
SCRIPT = Contestant("solver.step", (sys.executable, "-c", _LOOP))
_KEPT_HEAP = (("MALLOC_MMAP_MAX_", "0"), ("MALLOC_TRIM_THRESHOLD_", str(2**40)))

# A multistep policy logs its steps, and so marks two iterations without displaying them.
_SOLVER = """net: "net.prototxt" solver_mode: CPU random_seed: 1 snapshot_after_train: false
base_lr: 1e-4 momentum: 0.9 weight_decay: 5e-4 lr_policy: "multistep" gamma: 1
stepvalue: [{first}, {last}] max_iter: {total} display: {display} iter_size: {iter_size}"""


class Measure(NamedTuple):
    milliseconds: float  # of one step
    peak_mib: float


def by_hand(name: str, form: str) -> Contestant:
    program = (sys.executable, str(ROOT / "benchmarks/torch_nets.py"), name, form)
    return Contestant(f"PyTorch, {form}", program, environment=_KEPT_HEAP * (form == "tuned"))


def write_images(folder: Path, count: int, shape: tuple[int, ...], jpeg: bool = False) -> None:
    """Seeded noise. For JPEG it is smoothed, to be about as hard to decode as a photograph."""
    random = np.random.default_rng(0)

    def record(label: int) -> bytes:
        image = random.integers(0, 256, shape, np.uint8)
        if not jpeg:
            return datum.encode(image, label)
        smooth = cv2.GaussianBlur(image.transpose(1, 2, 0), (0, 0), 1).transpose(2, 0, 1)
        content = images.encode(smooth, "jpg")
        return caffe_pb2.Datum(data=content, label=label, encoded=True).SerializeToString()

    entries = ((b"%08d" % i, record(i % 10)) for i in range(count))
    databases.write(str(folder / "train_lmdb"), "lmdb", entries)


def write_net(folder: Path, name: str, batch: int | None = None, transform: str = "") -> None:
    text = (ROOT / f"models/classics/{name}.prototxt").read_text()
    text = text.replace("transform_param {", f"transform_param {{ {transform}")
    text = re.sub(r"batch_size: \d+", f"batch_size: {batch}", text) if batch else text
    (folder / "net.prototxt").write_text(text)


def _seconds_between(log: str, pattern: str) -> float:
    """From the first line that matches to the last."""
    stamps = re.findall(rf"I\d{{4}} (\S+) .*(?:{pattern})", log)
    start, end = (datetime.strptime(stamps[i], "%H:%M:%S.%f") for i in (0, -1))
    return (end - start).total_seconds() % 86400


def first_step_seconds(contestant: Contestant, folder: Path, iter_size: int) -> float:
    """For steps so long that a warm-up would change little."""
    text = _SOLVER.format(first=1, last=2, total=1, display=0, iter_size=iter_size)
    (folder / "solver.prototxt").write_text(text)
    log = harness.train(contestant, "solver.prototxt", folder).log
    return _seconds_between(log, "Learning Rate Policy|Optimization Done")


def measure(contestant: Contestant, folder: Path, steps: int, display: int = 10**6) -> Measure:
    """The first iterations are left out: one is displayed, and in three the heap still grows."""
    first = max(steps // 10, 2)
    last = first + steps
    text = _SOLVER.format(first=first, last=last, total=last + 1, display=display, iter_size=1)
    (folder / "solver.prototxt").write_text(text)
    run = harness.train(contestant, "solver.prototxt", folder)
    if ends := [float(time) for time in re.findall(r"Step ended at (\S+)", run.log)]:
        seconds = ends[last] - ends[first]
    else:
        seconds = _seconds_between(run.log, "MultiStep Status")
    found = Measure(1000 * seconds / steps, run.peak_mib)
    print(
        f"{folder.name}, {contestant.name}: {found[0]:.1f} ms, {found[1]:.0f} MiB", file=sys.stderr
    )
    return found


def race(
    contestants: list[Contestant], folder: Path, steps: int, rounds: int, **solver: int
) -> dict[str, Measure]:
    """Take turns, so that a busy spell hits all alike. Gives each one's median run."""
    runs = [[measure(each, folder, steps, **solver) for each in contestants] for _ in range(rounds)]
    medians = (sorted(own)[(rounds - 1) // 2] for own in zip(*runs, strict=True))
    return {each.name: median for each, median in zip(contestants, medians, strict=True)}


def faster(contestants: list[Contestant], folder: Path, steps: int) -> Contestant:
    return min(contestants, key=lambda each: measure(each, folder, steps))
