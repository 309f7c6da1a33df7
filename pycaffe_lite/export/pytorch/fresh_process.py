"""Call the functions of standalone_checks.py in a process that cannot import this package."""

from __future__ import annotations

import pickle
import subprocess
import sys
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from pycaffe_lite.errors import OutputError


class FreshProcess:
    """It starts at once with this process's engine, and ends when it is no longer used."""

    def __init__(self) -> None:
        script = Path(__file__).with_name("standalone_checks.py")
        engine = "onednn" if torch.backends.mkldnn.enabled else "native"
        command = [sys.executable, "-P", str(script), engine]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        weakref.finalize(self, _end, self._process)

    def call(self, function: str, *arguments: object) -> Any:
        process = self._process
        assert process.stdin and process.stdout
        try:
            pickle.dump((function, arguments), process.stdin)
            process.stdin.flush()
            fault, result = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            fault = f"its process ended with the status {process.wait()}"
        if fault:
            raise OutputError(f"the exported code does not run: {fault}. Nothing was written.")
        return result


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()
