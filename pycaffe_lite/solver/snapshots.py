"""Where a solver's snapshots go, and what they hold."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from pycaffe_lite.errors import OutputError, WeightsError, at
from pycaffe_lite.formats import caffemodel, files, solverstate
from pycaffe_lite.formats.place import Located
from pycaffe_lite.formats.solverstate import SolverState
from pycaffe_lite.layer_types.blob import copy_into
from pycaffe_lite.logs import glog
from pycaffe_lite.net import weights
from pycaffe_lite.net.net import Net


class Snapshots:
    def __init__(self, solver: Located) -> None:
        self._options, self._place = solver.message, solver.place.of("snapshot_prefix")
        self._is_hdf5: bool = self._options.snapshot_format == self._options.HDF5
        self._planned = bool(self._options.snapshot or self._options.snapshot_after_train)
        self._prefix = _prefix(solver)
        if self._planned:
            if self._prefix != self._options.snapshot_prefix:
                glog.note(f"Snapshots will have the prefix {self._prefix}")
            self._check_writable()

    def path(self, iteration: int, kind: str) -> str:
        return f"{self._prefix}_iter_{iteration}.{kind}{'.h5' if self._is_hdf5 else ''}"

    def _check_writable(self) -> None:
        """Find out now, not after the training."""
        probe = files.partial_name(self.path(self._options.max_iter, "solverstate"))
        try:
            probe.touch()
            probe.unlink()
        except (OSError, ValueError) as error:
            missing = isinstance(error, FileNotFoundError)
            hint = f" Create the folder {probe.parent} first." if missing else ""
            raise OutputError(
                f'{self._place}: cannot write snapshots with the prefix "{self._prefix}": '
                f"{files.reason(error)}.{hint}"
            ) from error

    def check_names(self, net: Net) -> None:
        if not (self._planned and self._is_hdf5):
            return
        names = [layer.name for layer in net.layers if layer.params]
        if fault := caffemodel.hdf5_name_fault(names):
            raise OutputError(f"{self._place.path}: {fault}. Rename it, or use BINARYPROTO.")
        if any("/" in name for name in names):
            glog.warn(
                "Some layer names hold a slash. Caffe itself cannot write such layers to HDF5, and "
                "would pass over them when it reads these snapshots."
            )

    def write_model(self, net: Net, path: str) -> None:
        layers = weights.layers_to_save(net, self._options.snapshot_diff)
        if self._is_hdf5:
            caffemodel.write_hdf5(path, layers, self._options.snapshot_diff)
        else:
            caffemodel.write_binary(path, net.name, layers)


def _prefix(solver: Located) -> str:
    """By default the solver's path without its suffix. A folder gets the solver's name added."""
    own = os.path.splitext(solver.place.path)[0]  # noqa: PTH122 (Path would tidy the spelling)
    if not solver.message.HasField("snapshot_prefix"):
        return own
    prefix: str = solver.message.snapshot_prefix
    return os.path.join(prefix, Path(own).name) if os.path.isdir(prefix) else prefix  # noqa: PTH112, PTH118


def restore(path: str, net: Net, history: Sequence[Tensor]) -> SolverState:
    """Load a state's weights into the net, and its history into the tensors."""
    state = solverstate.read(path)
    if len(state.history) != len(history):
        raise WeightsError(
            f"{path} holds {len(state.history)} history blobs, but this net and solver type need "
            f"{len(history)}. To start a new run from its weights, use --weights."
        )
    for index, (stored, tensor) in enumerate(zip(state.history, history, strict=True)):
        if not stored.fits(tuple(tensor.shape)):
            raise WeightsError(
                f"{path}: history blob {index} has the shape {stored.data.shape}, but this net "
                f"needs {tuple(tensor.shape)}. To start a new run from its weights, use --weights."
            )
    if state.iteration < 0:
        raise WeightsError(f"{path} is at the iteration {state.iteration}, which cannot be.")
    if state.learned_net is not None:
        with at(path):
            loader = weights.WeightLoader([net])
            loader.load(state.learned_net)
            loader.report_the_rest()
    if not solverstate.is_hdf5_name(path):
        glog.caffe("sgd_solver.cpp:370", "SGDSolver: restoring history")
    for stored, tensor in zip(state.history, history, strict=True):
        copy_into(tensor, stored.data)
    return state
