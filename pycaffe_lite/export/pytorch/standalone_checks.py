"""Run exported source as its user will. This is the script of fresh_process.py."""

from __future__ import annotations

import functools
import gc
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch


def imported(path: Path, name: str) -> ModuleType:
    module = ModuleType(name)
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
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


@contextmanager
def _project(folder: str) -> Iterator[Any]:
    """Its train.py, with the modules that it imports."""
    gc.collect()  # An earlier import may still hold a database open.
    names = ("dataset", "model", "solver")
    others = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    try:
        for name in names:
            sys.modules[name] = imported(Path(folder, f"{name}.py"), name)
        yield imported(Path(folder, "train.py"), "train")
    finally:
        for name in names:
            sys.modules.pop(name, None)
        sys.modules.update(others)


def first_records(folder: str, function: str, count: int) -> list[np.ndarray]:
    """What a function of dataset.py gives without any random choice."""
    with _project(folder) as train:
        usual = train.dataset.batches

        def plain(records: Any, *_: object, **__: object) -> Any:
            if transform := getattr(records, "transform", None):
                transform.mirror = transform.random_crop = False
            return usual(records, count)

        train.dataset.batches = plain
        return [x.numpy() for x in next(getattr(train.dataset, function)())]


def _passes(files: list[str], dtype: torch.dtype) -> Iterator[list[torch.Tensor]]:
    for file in files:
        with np.load(file) as arrays:
            yield [torch.tensor(x, dtype=dtype) for x in arrays.values()]


def tested(folder: str, method: str, file: str) -> dict[str, np.ndarray]:
    with _project(folder) as train, torch.no_grad():
        found = getattr(train.load(), method)(*next(_passes([file], torch.float32)))
        return {name: y.numpy() for name, y in found.items()}


def trained(folder: str, files: list[str], end: int, double: bool) -> dict[str, np.ndarray]:
    """The state after the steps that these passes make, without Dropout."""
    with _project(folder) as train:
        dtype = torch.float64 if double else torch.float32
        train.solver.MAX_ITER, model = end, train.load().to(dtype).train()
        optimizer, passes = train.solver.make_optimizer(model), _passes(files, dtype)
        for module in model.modules():
            module.training &= not isinstance(module, torch.nn.Dropout)
        for _ in range(len(files) // optimizer.iter_size):
            train.step(model, optimizer, passes)
        return {key: value.numpy() for key, value in model.state_dict().items()}


def _serve() -> None:
    blocked: Any = None
    sys.modules["pycaffe_lite"] = blocked
    torch.backends.mkldnn.enabled = sys.argv[1] != "native"  # type: ignore[assignment]
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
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
