"""Train models/lenet on the demo's images by `train`, and by pycaffe scripts of three styles.

All take turns in one process. Reports the best time of each, and its ratio to that of `train`.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import tempfile
import time
from pathlib import Path

import lenet
from harness import ROOT

import pycaffe_lite as caffe
from pycaffe_lite import demo


def at_once(file: str) -> None:
    solver = caffe.get_solver(file)
    solver.step(solver.param.max_iter)


def one_by_one(file: str, holding: bool) -> None:
    solver = caffe.get_solver(file)
    net = solver.net
    blobs = [*net.blobs.values(), *(blob for layer in net.layers for blob in layer.blobs)]
    held = [(blob.data, blob.diff) for blob in blobs if holding]
    for _ in range(solver.param.max_iter):
        solver.step(1)
        float(net.blobs["loss"].data)
    del held


CONTESTANTS = {
    "train": caffe.train,
    "one step(n)": at_once,
    "step(1), reading the loss": functools.partial(one_by_one, holding=False),
    "step(1), holding every array": functools.partial(one_by_one, holding=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="runs of each contestant")
    parser.add_argument("--iterations", type=int, default=150)
    options = parser.parse_args()
    caffe.init_log(1)
    best = dict.fromkeys(CONTESTANTS, float("inf"))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        demo.write_recipe(model := Path("models/lenet"))
        (model / "net.prototxt").write_bytes((ROOT / model / "net.prototxt").read_bytes())
        count = options.iterations
        file = lenet.write_solver(Path(), max_iter=count, test_iter=1, test_interval=count + 1)
        for _ in range(options.rounds):
            for name, run in CONTESTANTS.items():
                start = time.perf_counter()
                run(file)
                best[name] = min(best[name], time.perf_counter() - start)

    print("| | Time (s) | Against `train` |\n|---|---|---|")
    for name, seconds in best.items():
        print(f"| {name} | {seconds:.2f} | {seconds / best['train']:.2f} |")


if __name__ == "__main__":
    main()
