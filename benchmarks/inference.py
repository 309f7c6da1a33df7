"""Time `net.forward()` of one image on one thread, beside Caffe, OpenCV 4.5 and onnxruntime.

Each contestant is a process that keeps its net. They take turns, and each one's median counts.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import deploy_nets
import harness

import pycaffe_lite

ENGINES = ("caffe", "opencv", "onnxruntime", "pycaffe_lite")
TINY = ("det2", "det3")
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_TURN = 200  # milliseconds


class Worker(subprocess.Popen):
    def __init__(self, engine: str, old_python: Path, *arguments: object) -> None:
        environment, is_old = os.environ | _ONE_THREAD, engine in ("caffe", "opencv")
        environment["PYTHONPATH"] = "" if is_old else str(harness.ROOT)
        script = Path(__file__).with_name("inference_worker.py")
        command = [old_python if is_old else sys.executable, script, engine, *map(str, arguments)]
        pipe = subprocess.PIPE
        super().__init__(command, stdin=pipe, stdout=pipe, env=environment, text=True)

    def passes(self, count: int, least: int = 0) -> tuple[float, float]:
        """Milliseconds for each, and MiB. With `least`, each has random sides from that on."""
        print(count, least, file=self.stdin, flush=True)
        milliseconds, memory = map(float, self.stdout.readline().split())
        return milliseconds, memory


def race(workers: list[Worker], rounds: int) -> list[float]:
    counts = [int(_TURN / max(each.passes(2)[0] for _ in range(2))) + 2 for each in workers]
    turns = [[x.passes(n)[0] for x, n in zip(workers, counts, strict=True)] for _ in range(rounds)]
    return list(map(statistics.median, zip(*turns, strict=True)))


def varying(workers: list[Worker], rounds: int) -> str:
    turns = [[each.passes(200, least=12) for each in workers] for _ in range(rounds)]
    caffe, ours = (statistics.median(ms for ms, _ in own) for own in zip(*turns, strict=True))
    growth = [last[1] - first[1] for first, last in zip(turns[0], turns[-1], strict=True)]
    return (
        f"det1 at a new size on each call: Caffe {caffe:.2f} ms, here {ours:.2f} ms "
        f"({caffe / ours:.2f}x). After the first 200 sizes, {200 * (rounds - 1)} more add "
        f"{growth[0]:.0f} MiB in Caffe and {growth[1]:.0f} MiB here."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    harness.add_flags(parser, rounds=7)
    parser.add_argument("nets", nargs="*", default=list(deploy_nets.NETS), metavar="NET")
    options, speeds, remarks = parser.parse_args(), [], []
    os.environ["GLOG_minloglevel"] = "2"  # noqa: SIM112
    old_python = Path(harness.caffe(options.caffe, 1).program[0]).with_name("python")
    print("| Net | Caffe (ms) | OpenCV | onnxruntime | Here | Over Caffe | Over OpenCV |")
    print("|---" * 7 + "|")
    for name in options.nets:
        with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
            files = deploy_nets.write(name, Path(folder))
            pycaffe_lite.export_model(*files, f"{files[1]}.onnx", verify=False)
            shape = pycaffe_lite.Net(files[0], pycaffe_lite.TEST).blobs["data"].shape
            workers = [
                running.enter_context(Worker(x, old_python, *files, *shape)) for x in ENGINES
            ]
            caffe, opencv, _, ours = times = race(workers, options.rounds)
            remarks += [varying(workers[::3], options.rounds)] if name == "det1" else []
        speeds += [opencv / ours] * (name not in TINY)
        cells = [f"{name}, {shape[2]}x{shape[3]}", *(f"{each:.3g}" for each in times)]
        print(f"| {' | '.join(cells)} | {caffe / ours:.2f}x | {opencv / ours:.2f}x |", flush=True)
    if speeds:
        mean = statistics.geometric_mean(speeds)
        remarks.insert(0, f"Geometric mean over OpenCV, without the tiny nets: {mean:.2f}x.")
    print("", *remarks, sep="\n")


if __name__ == "__main__":
    main()
