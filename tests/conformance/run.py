#!/usr/bin/env python3
"""Train each conformance case and compare its log with the one that Caffe wrote.

Run it with the Python in which pycaffe_lite is installed. README.md beside this
file describes a case and what is compared.
"""

from __future__ import annotations

import argparse
import contextlib
import math
import multiprocessing
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import zip_longest
from pathlib import Path

HERE = Path(__file__).resolve().parent
CASE_SECONDS = 120
RELATIVE, ABSOLUTE = 3e-4, 2e-6
# This line divides by weights that may lie next to zero, which magnifies rounding.
RATIO_LINE, RATIO_RELATIVE = "weight diff/data:", 2e-2

GLOG = re.compile(r"^[IWEF]\d{4,8} \d\d:\d\d:\d\d\.\d{6} +\d+ [\w.]+:\d+\] (.*)$")
TIMING = re.compile(r"\([^()]* iter/s, [^()]*s/(?=\d+ iters\))")
NUMBER = re.compile(r"(?<![\w.#])(-?(?:\d+(?:\.\d+)?(?:e[-+]\d+)?|nan|inf))(?![\w.])")
SIX_DECIMALS = re.compile(r"[a-z /]+:((-?\d+\.\d{6}|-?nan|-?inf) )+")
CLASS_SCORE = re.compile(r"class\d+: ")  # SSD's average precision of one class
PATCH_LINES = ("layer blob norm:", "scale layer:", "parameter layer:", "prelu slope:", RATIO_LINE)
COMPARED = (
    *PATCH_LINES, "Solving ", "Learning Rate Policy:", "Iteration ", "    Train net output",
    "    Test net output", "Test loss:", "Gradient clipping:", "Weight clipping:",
    "MultiStep Status:", "Snapshotting ", "    [Forward]", "    [Backward]", "    [Update]",
    "Optimization Done.",
)  # fmt: skip


def messages(log: str) -> list[str]:
    """The compared messages of a log, without glog's prefix and without timings."""
    texts = (m[1] for m in map(GLOG.match, log.splitlines()) if m)
    return [TIMING.sub("(", t) for t in texts if t.startswith(COMPARED) or CLASS_SCORE.match(t)]


def same_number(want: str, got: str, relative: float) -> bool:
    a, b = float(want), float(got)
    if math.isnan(a) or math.isnan(b):
        return math.isnan(a) and math.isnan(b)
    return math.isclose(a, b, rel_tol=relative, abs_tol=ABSOLUTE)


def same_message(want: str, got: str) -> bool:
    if want.startswith(PATCH_LINES) and not SIX_DECIMALS.fullmatch(got):
        return False
    want_parts, got_parts = NUMBER.split(want), NUMBER.split(got)
    if want_parts[::2] != got_parts[::2]:
        return False
    numbers = list(zip(want_parts[1::2], got_parts[1::2], strict=True))
    as_cpp_streams = all(g in (w, f"{float(g):g}") for w, g in numbers)  # they print as %g does
    if not (as_cpp_streams or want.startswith(PATCH_LINES)):
        return False
    relative = RATIO_RELATIVE if want.startswith(RATIO_LINE) else RELATIVE
    return all(same_number(w, g, relative) for w, g in numbers)


def fault(case: Path, status: int | None, log: str) -> str | None:
    """Why the run does not match the case, or None where it does."""
    last_line = (log.strip().splitlines() or ["no output"])[-1]
    if status is None:
        return f"no end after {CASE_SECONDS} s"
    if (case / "refusal.txt").exists():
        if status <= 0 or "Traceback" in log:
            return f"wanted a clean refusal, got exit status {status}: {last_line}"
        ending = "\n".join(re.split(r"(?m)^I\d{4} .*$", log)[-1].splitlines()[-12:])
        patterns = (case / "refusal.txt").read_text().splitlines()
        missing = [p for p in patterns if not re.search(p, ending, re.IGNORECASE)]
        return f"the message does not name {missing}: {last_line}" if missing else None
    if status != 0:
        return f"exit status {status}: {last_line}"
    expected = messages((case / "expected.log").read_text(errors="replace"))
    if not expected:
        return "expected.log holds nothing to compare"
    for want, got in zip_longest(expected, messages(log), fillvalue="<end of log>"):
        if not same_message(want, got):
            return f"\n    Caffe: {want}\n    here:  {got}"
    return None


def train(folder: Path, arguments: list[str], caffe: str | None) -> None:
    """Runs in a forked child, so that torch is imported once for all cases."""
    os.chdir(folder)
    log = os.open("run.log", os.O_WRONLY | os.O_CREAT)
    os.dup2(log, 1)
    os.dup2(log, 2)
    if caffe:
        os.environ["PYTHONPATH"] = "."  # where a case keeps its Python layer
        theirs = [a for a in arguments if not a.startswith(("--diagnostics=", "--dialect="))]
        sys.exit(subprocess.call([*shlex.split(caffe), *theirs]))
    sys.argv = ["pycaffe_lite", *arguments]
    runpy.run_module("pycaffe_lite", run_name="__main__", alter_sys=True)


def copy_writable(source: Path, target: Path) -> None:
    shutil.copytree(source, target, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for folder, _, _ in os.walk(target):
        Path(folder).chmod(0o755)


def run(case: Path, caffe: str | None) -> tuple[int | None, str]:
    extra = shlex.split((case / "args").read_text()) if (case / "args").exists() else []
    arguments = ["train", "--solver", "solver.prototxt", *extra]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        copy_writable(HERE / "data", folder / "data")
        copy_writable(case, folder)
        (folder / "expected.log").unlink(missing_ok=True)
        sys.stdout.flush()
        child = multiprocessing.get_context("fork").Process(
            target=train, args=(folder, arguments, caffe)
        )
        child.start()
        child.join(CASE_SECONDS)
        status = child.exitcode
        child.kill()
        child.join()
        return status, (folder / "run.log").read_text(errors="replace")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="run the cases whose group/name starts with one of these"
    )
    parser.add_argument(
        "--cases", type=Path, default=HERE / "cases", help="folder of groups of cases"
    )
    parser.add_argument("--caffe", help="run this caffe binary in place of pycaffe_lite")
    parser.add_argument("--record", action="store_true", help="with --caffe: write expected.log")
    options = parser.parse_args()
    if options.record and not options.caffe:
        parser.error("--record needs --caffe: only Caffe may write an expected log")
    if not options.caffe:
        with contextlib.suppress(ImportError):
            import torch  # noqa: F401

    root = options.cases.resolve()
    cases = {
        str(p.parent.relative_to(root)): p.parent for p in sorted(root.glob("*/*/solver.prototxt"))
    }
    chosen = {n: c for n, c in cases.items() if n.startswith(tuple(options.names or [""]))}
    failed, start = 0, time.monotonic()
    for name, case in chosen.items():
        status, log = run(case, options.caffe)
        if options.record and status == 0:
            (case / "expected.log").write_text(log)
        if why := fault(case, status, log):
            failed += 1
            print(f"FAIL {name}: {why}")
    print(f"{time.monotonic() - start:.0f} s")
    print(f"conformance: {len(chosen) - failed} passed, {failed} failed")
    return 1 if failed or not chosen else 0


if __name__ == "__main__":
    sys.exit(main())
