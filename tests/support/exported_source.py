"""Run exported PyTorch source in the tests' own process, which is much faster than in a new one."""

import subprocess
import sys
from pathlib import Path

import pytest

from pycaffe_lite.export.pytorch import fresh_process, standalone_checks


@pytest.fixture
def in_process(monkeypatch):
    def call(self, function, *arguments):
        return getattr(standalone_checks, function)(*arguments)

    monkeypatch.setattr(
        fresh_process.FreshProcess, "__init__", lambda self: standalone_checks._models.cache_clear()
    )
    monkeypatch.setattr(fresh_process.FreshProcess, "call", call)


def load(path="model.py"):
    return standalone_checks.imported(Path(path), "exported").load()


def assert_passes_ruff(*paths, formatted=True):
    pytest.importorskip("ruff")
    for command in (["check", "--extend-select", "E,F,I,B,UP"], ["format", "--diff"])[
        : 1 + formatted
    ]:
        line = [sys.executable, "-m", "ruff", *command, "--isolated", "--no-cache", *paths]
        result = subprocess.run(line, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
