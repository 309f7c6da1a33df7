"""Time a whole solver step of seven classic nets: here, in real Caffe and in hand-written PyTorch.

Caffe runs at the better of 1 thread and all cores, and PyTorch in the better of its plain and tuned
forms. A trial run picks those; then all take turns.
"""

from __future__ import annotations

import argparse
import os
import statistics
import tempfile
import timeit
from pathlib import Path

import harness
import steps
import torch
from torch.utils.flop_counter import FlopCounterMode
from torch_nets import NETS

HEADINGS = (
    *("Net, batch", "Caffe (ms)", "PyTorch (ms)", "`train` (ms)", "`solver.step` (ms)"),
    *(
        "Speed over Caffe",
        "Over PyTorch",
        "Share of peak",
        "MiB: Caffe",
        "`train`",
        "`solver.step`",
    ),
)


def peak_flops() -> float:
    a = torch.rand(2048, 2048)
    out = torch.empty_like(a)
    return 2 * 2048**3 / min(timeit.repeat(lambda: torch.mm(a, a, out=out), number=1, repeat=20))


def step_flops(name: str) -> float:
    """Three times those of a forward pass by the direct method."""
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        torch.nn.Sequential(*NETS[name].layers())(torch.empty(NETS[name].batch))
    return 3 * counter.get_total_flops()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    harness.add_flags(parser, rounds=3)
    parser.add_argument("nets", nargs="*", default=list(NETS), metavar="NET")
    options = parser.parse_args()
    caffes = [harness.caffe(options.caffe, threads) for threads in {1, os.cpu_count() or 1}]
    peak, speeds = peak_flops(), []
    print(f"| {' | '.join(HEADINGS)} |\n{'|---' * len(HEADINGS)}|")
    for name in options.nets:
        with tempfile.TemporaryDirectory(prefix=f"{name}-") as temporary:
            folder, (_, batch, count) = Path(temporary), NETS[name]
            steps.write_images(folder, 3 * batch[0], batch[1:])
            steps.write_net(folder, name)
            forms = [steps.by_hand(name, form) for form in ("plain", "tuned")]
            peers = [
                steps.faster(choices, folder, max(count // 2, 2)) for choices in (caffes, forms)
            ]
            found = steps.race([*peers, steps.TRAIN, steps.SCRIPT], folder, count, options.rounds)
        caffe, pytorch, train, script = found.values()
        speeds.append([caffe.milliseconds / ours.milliseconds for ours in (train, script)])
        cells = [f"{name}, {batch[0]}", *(f"{each.milliseconds:,.0f}" for each in found.values())]
        cells += [f"{speeds[-1][0]:.2f}x", f"{pytorch.milliseconds / train.milliseconds:.2f}x"]
        cells += [f"{1000 * step_flops(name) / train.milliseconds / peak:.0%}"]
        cells += [f"{each.peak_mib:,.0f}" for each in (caffe, train, script)]
        print(f"| {' | '.join(cells)} |", flush=True)
    means = [statistics.geometric_mean(column) for column in zip(*speeds, strict=True)]
    print(f"\nGeometric mean over Caffe: {means[0]:.2f}x by train, {means[1]:.2f}x by solver.step.")
    print(f"Peak of a large matrix product: {peak / 1e9:.0f} GFLOP/s.")


if __name__ == "__main__":
    main()
