"""Time `parse_log` against Caffe's parse_log.py on a long log.

    python benchmarks/log_parsing.py CAFFE/tools/extra/parse_log.py

Caffe's script is for Python 2, so it runs from a scratch copy with its print statement made a call.
Both sides write their CSV files.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

import harness
import numpy as np

_RECORDED = harness.ROOT / "tests/conformance/cases/core/lenet/expected.log"


def write_log(path: Path, megabytes: int, patched: bool) -> None:
    """LeNet's opening lines, then every tenth iteration, with a test at every thousandth."""
    opening = _RECORDED.read_text().partition("Iteration 0")[0].rpartition("\n")[0]
    stamp = next(line for line in opening.splitlines() if "Solving" in line)[1:21]
    now = datetime.strptime(f"2017{stamp}", "%Y%m%d %H:%M:%S.%f")
    draws, iteration = np.random.default_rng(0), 0
    with path.open("w") as log:
        log.write(opening + "\n")
        while log.tell() < megabytes * 10**6:
            loss, *norms = draws.random(9)
            messages = [
                f"Iteration {iteration}, Testing net (#0)",
                f"    Test net output #0: accuracy = {1 - loss:g}",
                f"    Test net output #1: loss = {loss:g} (* 1 = {loss:g} loss)",
            ] * (iteration % 1000 == 0)
            messages += [
                f"Iteration {iteration} (98.5 iter/s, 0.101s/10 iters), loss = {loss:g}",
                f"    Train net output #0: loss = {loss:g} (* 1 = {loss:g} loss)",
                f"Iteration {iteration}, lr = {0.01 / (1 + iteration * 1e-4):g}",
            ]
            messages += [
                "layer blob norm:" + "".join(f"{x:f} " for x in norms[:4]),
                "weight diff/data:" + "".join(f"{x:f} " for x in norms[4:]),
            ] * patched
            prefix = f"I{now:%m%d %H:%M:%S.%f} 11179 solver.cpp:218] "
            log.writelines(f"{prefix}{message}\n" for message in messages)
            iteration, now = iteration + 10, now + timedelta(seconds=0.101)


def runnable_copy(script: Path, folder: Path) -> Path:
    shutil.copy(script.with_name("extract_seconds.py"), folder)
    (folder / script.name).write_text(re.sub(r"(?m)^( *print) (.*)", r"\1(\2)", script.read_text()))
    return folder / script.name


def measure(command: list[object]) -> tuple[float, float]:
    """Seconds, and the largest resident size in MiB."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), cwd=harness.ROOT, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 2**10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("script", type=Path, help="Caffe's tools/extra/parse_log.py")
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| Log | parse_log.py | parse_log | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder, log = Path(scratch), Path(scratch, "long.log")
        commands = {
            "theirs": [sys.executable, runnable_copy(options.script, folder)],
            "ours": [*harness.OURS, "parse_log"],
        }
        for side in commands:
            (folder / side).mkdir()
        for patched in (False, True):
            write_log(log, options.megabytes, patched)
            runs: dict[str, list[tuple[float, float]]] = {side: [] for side in commands}
            for side, command in [*commands.items()] * options.rounds:
                runs[side].append(measure([*command, log, folder / side]))
            theirs, ours = map(statistics.median_low, runs.values())
            rows = {(folder / side / "long.log.train").read_text().count("\n") for side in commands}
            if len(rows) > 1:
                sys.exit(f"The two tables have different numbers of rows: {rows}.")
            cells = [f"{seconds:.1f} s, {mib:.0f} MiB" for seconds, mib in (theirs, ours)]
            name = "With two patch lines" if patched else "Stock Caffe"
            print(f"| {name} | {' | '.join(cells)} | {theirs[0] / ours[0]:.1f} |")


if __name__ == "__main__":
    main()
