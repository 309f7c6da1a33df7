"""Run a command of this checkout, with or without an installed package."""

import importlib.util
import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def run(command: str) -> None:
    # After `make demo` or `make test`, the dependencies may be in .venv alone.
    venv = ROOT / ".venv"
    python = venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    lacking = not all(map(importlib.util.find_spec, ("torch", "lmdb", "h5py")))
    if lacking and python.exists() and Path(sys.prefix).resolve() != venv.resolve():
        if os.name == "nt":  # There, exec returns to the shell before the program has ended.
            import subprocess

            sys.exit(subprocess.call([python, *sys.argv]))
        os.execv(python, [str(python), *sys.argv])
    sys.path.insert(0, str(ROOT))
    from pycaffe_lite.cli import console

    sys.argv.insert(1, command)
    console()
