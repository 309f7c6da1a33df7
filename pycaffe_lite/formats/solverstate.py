"""Solver states, binary and HDF5. The suffix `.h5` tells which, as in Caffe."""

from __future__ import annotations

from dataclasses import dataclass, field

import h5py
import numpy as np

from pycaffe_lite.errors import WeightsError
from pycaffe_lite.formats import blobs, files, hdf5, wire
from pycaffe_lite.formats.blobs import StoredBlob

_ITER, _LEARNED_NET, _HISTORY, _CURRENT_STEP = 1, 2, 3, 4
_USE_WEIGHTS = "it looks like a caffemodel, which goes with --weights"


@dataclass
class SolverState:
    iteration: int = 0
    learned_net: str | None = None
    current_step: int = 0
    history: list[StoredBlob] = field(default_factory=list)


def is_hdf5_name(path: str) -> bool:
    return path.endswith(".h5")


def read(path: str) -> SolverState:
    return _read_hdf5(path) if hdf5.is_hdf5(path, WeightsError) else _read_binary(path)


def write(path: str, state: SolverState) -> None:
    (_write_hdf5 if is_hdf5_name(path) else _write_binary)(path, state)


def _invalid(path: str, cause: object) -> WeightsError:
    return WeightsError(f"{path} is not a valid solver state: {cause}.")


def _read_binary(path: str) -> SolverState:
    content = files.read_bytes(path, WeightsError)
    if what := files.stand_in(content):
        raise _invalid(path, f"it is {what}")
    state = SolverState()
    try:
        parts = list(wire.fields(memoryview(content)))
        if not any(part.number == _ITER and part.kind == wire.VARINT for part in parts):
            raise _invalid(path, _USE_WEIGHTS if parts else "it is empty")
        for part in parts:
            if part.number == _ITER:
                state.iteration = part.integer()
            elif part.number == _LEARNED_NET:
                state.learned_net = part.text()
            elif part.number == _HISTORY:
                state.history.append(blobs.decode(part.block()))
            elif part.number == _CURRENT_STEP:
                state.current_step = part.integer()
    except wire.WireError as error:
        raise _invalid(path, error) from None
    return state


def _write_binary(path: str, state: SolverState) -> None:
    message = wire.integer_field(_ITER, state.iteration)
    if state.learned_net is not None:
        message += wire.block_field(_LEARNED_NET, [state.learned_net.encode()])
    for blob in state.history:
        message += wire.block_field(_HISTORY, blobs.encode(blob))
    wire.write(path, message + wire.integer_field(_CURRENT_STEP, state.current_step))


def _read_hdf5(path: str) -> SolverState:
    with hdf5.reading(path, WeightsError) as file:
        history = file.get("history")
        if not isinstance(history, h5py.Group):
            raise _invalid(path, _USE_WEIGHTS if "data" in file else 'it has no group "history"')
        iteration, step = (
            int(hdf5.numbers(file, name, path, WeightsError)[()].item())
            for name in ("iter", "current_step")
        )
        model = file.get("learned_net")
        return SolverState(
            iteration,
            None if model is None else bytes(model[()]).decode(errors="replace"),
            step,
            [
                StoredBlob(hdf5.read_floats(history, str(i), path, WeightsError))
                for i in range(len(history))
            ],
        )


def _write_hdf5(path: str, state: SolverState) -> None:
    with hdf5.writing(path) as file:
        file["iter"] = np.array([state.iteration], np.int32)
        file["current_step"] = np.array([state.current_step], np.int32)
        if state.learned_net is not None:
            # Caffe reads this as a C string, so the closing zero must be stored.
            name = state.learned_net.encode()
            file["learned_net"] = np.array(name, f"S{len(name) + 1}")
        history = file.create_group("history")
        for i, blob in enumerate(state.history):
            history[str(i)] = blob.data
