"""Build VGG-16 with gaussian fillers (138 million draws), here and in real Caffe.

Reports the time to build the net, from the log's own clock, and that of the whole command.
"""

from __future__ import annotations

import argparse
import re
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import harness
from harness import OURS, Contestant

FILLER = 'weight_filler { type: "gaussian" std: 0.01 }'
SOLVER = 'net: "net.prototxt" random_seed: 1 max_iter: 0 snapshot_after_train: false'


def vgg16() -> str:
    """Without ReLU and Dropout, which cost nothing to build."""
    steps = []
    for channels, depth in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        filters = f"num_output: {channels} kernel_size: 3 pad: 1 {FILLER}"
        steps += [f'type: "Convolution" convolution_param {{ {filters} }}'] * depth
        steps.append('type: "Pooling" pooling_param { kernel_size: 2 stride: 2 }')
    for outputs in (4096, 4096, 1000):
        steps.append(
            f'type: "InnerProduct" inner_product_param {{ num_output: {outputs} {FILLER} }}'
        )
    shape = "shape { dim: [1, 3, 224, 224] }"
    layers = [f'layer {{ name: "input" type: "Input" top: "b0" input_param {{ {shape} }} }}']
    for i, step in enumerate(steps):
        layers.append(f'layer {{ name: "l{i}" bottom: "b{i}" top: "b{i + 1}" {step} }}')
    return "\n".join(layers)


def build_seconds(log: str) -> float:
    start, end = (
        datetime.strptime(re.findall(rf"(\S+) +\d+ \S+\] {text}", log)[0], "%H:%M:%S.%f")
        for text in ("Initializing solver", "Network initialization done")
    )
    return ((end - start) % timedelta(days=1)).total_seconds()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    harness.add_flags(parser, rounds=5)
    options = parser.parse_args()
    peer = harness.caffe(options.caffe, threads=1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "net.prototxt").write_text(vgg16())
        (folder / "solver.prototxt").write_text(SOLVER)
        contestants = [peer, Contestant("pycaffe_lite", OURS)]
        runs = harness.race(contestants, "solver.prototxt", folder, options.rounds)

    print("| | Building (s) | Whole command (s) | Peak memory (MiB) |\n|---|---|---|---|")
    base = runs[peer.name]
    for label, run in runs.items():
        build = build_seconds(run.log)
        print(
            f"| {label} | {build:.1f} ({build / build_seconds(base.log):.2f}x) "
            f"| {run.seconds:.1f} ({run.seconds / base.seconds:.2f}x) | {run.peak_mib:.0f} |"
        )


if __name__ == "__main__":
    main()
