"""Time a solver step on two cores, while another process keeps one of them busy.

Caffe runs on one thread, which is its best there. We run with the default settings.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import harness
import steps
from torch_nets import NETS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    harness.add_flags(parser, rounds=3)
    parser.add_argument("nets", nargs="*", default=["lenet", "cifar10_quick", "face20"])
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print("| Net, batch | Caffe (ms) | Here (ms) | Speed over Caffe |\n|---|---|---|---|")
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
        try:
            for name in options.nets:
                caffe, ours = race(name, harness.caffe(options.caffe, 1), options.rounds)
                cells = f"{caffe:,.0f} | {ours:,.0f} | {caffe / ours:.2f}x"
                print(f"| {name}, {NETS[name].batch[0]} | {cells} |", flush=True)
        finally:
            rival.kill()


def race(name: str, caffe: harness.Contestant, rounds: int) -> list[float]:
    with tempfile.TemporaryDirectory(prefix=f"{name}-") as temporary:
        folder, (_, batch, count) = Path(temporary), NETS[name]
        steps.write_images(folder, 3 * batch[0], batch[1:])
        steps.write_net(folder, name)
        found = steps.race([caffe, steps.TRAIN], folder, count, rounds)
    return [each.milliseconds for each in found.values()]


if __name__ == "__main__":
    main()
