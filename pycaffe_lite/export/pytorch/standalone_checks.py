"""Run exported source as its user will. This is the script of fresh_process.py."""

from __future__ import annotations

import functools
import importlib.util
import pickle
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch


def imported(path: Path, name: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@functools.lru_cache(maxsize=1)
def _models(path: str) -> tuple[torch.nn.Module, torch.nn.Module]:
    model = imported(Path(path), "exported").load()
    return model, torch.fx.symbolic_trace(model)


def outputs(path: str, inputs: list[np.ndarray]) -> list[np.ndarray]:
    """Those of the model, which torch.fx must not change."""
    found = []
    with torch.no_grad():
        for model in _models(path):
            result = model(*map(torch.tensor, inputs))
            found.append(list(result.values()) if isinstance(result, dict) else [result])
    torch.testing.assert_close(found[1], found[0], equal_nan=True)
    return [y.detach().numpy() for y in found[0]]


def _serve() -> None:
    blocked: Any = None
    sys.modules["pycaffe_lite"] = blocked
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while sys.stdin.buffer.peek():  # type: ignore[attr-defined]
        function, arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = "", globals()[function](*arguments)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            answer = f"{type(error).__name__}: {cause}", None
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
