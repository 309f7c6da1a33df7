"""Load and save a VGG-16 caffemodel (553 MB), here and in real Caffe's Python.

One script runs on both sides. It reports the time of `copy_from` and of `save`, and the peak memory
of each above that of the net at rest. It needs Linux.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import harness
from fillers import vgg16

MEASURE = """
import os, re, sys, time
caffe = __import__(sys.argv[1])

def mib(name):
    with open("/proc/self/status") as status:
        return int(re.search(name + r":\\s*(\\d+)", status.read())[1]) / 1024

net = caffe.Net("net.prototxt", caffe.TEST)
if not os.path.exists("first.caffemodel"):
    net.save("first.caffemodel")
resting = mib("VmRSS")
for action, path in ((net.copy_from, "first.caffemodel"), (net.save, "second.caffemodel")):
    with open("/proc/self/clear_refs", "w") as reset:
        reset.write("5")
    start = time.perf_counter()
    action(path)
    print(time.perf_counter() - start, max(mib("VmHWM") - resting, 0))
os.remove("second.caffemodel")
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    harness.add_flags(parser, rounds=5)
    options = parser.parse_args()
    theirs = Path(harness.caffe(options.caffe, threads=1).program[0]).with_name("python")
    sides = {
        "Caffe": (theirs, {}),
        "pycaffe_lite": (sys.executable, {"PYTHONPATH": str(harness.ROOT)}),
    }
    runs: dict[str, list[list[float]]] = {name: [] for name in sides}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "net.prototxt").write_text(vgg16())
        for _ in range(options.rounds):  # Caffe goes first, and writes the file that both load.
            for name, (python, environment) in sides.items():
                printed = subprocess.check_output(
                    [python, "-c", MEASURE, name.lower()],
                    cwd=folder,
                    env=os.environ | environment | {"GLOG_minloglevel": "2"},
                )
                runs[name].append([float(word) for word in printed.split()])

    medians = {
        name: [statistics.median(column) for column in zip(*found, strict=True)]
        for name, found in runs.items()
    }
    print("| | Load (s) | Extra memory (MiB) | Save (s) | Extra memory (MiB) |")
    print("|---|---|---|---|---|")
    for name, figures in medians.items():
        cells = (
            f"{figure:.{digits}f} ({figure / base:.2f}x)"
            for figure, base, digits in zip(figures, medians["Caffe"], (2, 0, 2, 0), strict=True)
        )
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
