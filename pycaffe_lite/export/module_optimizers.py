"""Parameter groups and optimizers for a module, by its `param` blocks and a solver."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from pycaffe_lite.core.blob import Blob
from pycaffe_lite.core.layer import Layer
from pycaffe_lite.errors import DefinitionError, WeightsError
from pycaffe_lite.export import own_passes
from pycaffe_lite.export.pytorch import optimizer_options
from pycaffe_lite.export.pytorch.helpers.optimizers import CaffeOptimizer
from pycaffe_lite.formats import caffemodel, definitions, run_state
from pycaffe_lite.formats.place import LocatedSolver
from pycaffe_lite.net import weights
from pycaffe_lite.net.net import Net
from pycaffe_lite.net.param_names import param_names
from pycaffe_lite.net.params import Param
from pycaffe_lite.solver.schedule import Schedule
from pycaffe_lite.solver.snapshots import reader
from pycaffe_lite.solver.solver import check_update

Held: TypeAlias = dict[Tensor, Param]

_MULTIPLIERS = {"lr": "lr_mult", "weight_decay": "decay_mult"}
_OF_SCHEDULE = ("min_lr", "warmup_iter", "warmup_start_lr", "rampup_interval", "rampup_lr")


class _Group(dict[str, Any]):
    """An optimizer hands each group its options through `setdefault`. This multiplies them."""

    def setdefault(self, key: str, default: Any = None) -> Any:
        if key in _MULTIPLIERS and default is not None:
            default = default * self[_MULTIPLIERS[key]]
        return super().setdefault(key, default)


def groups(held: Held, tensors: Iterable[Tensor]) -> list[dict[str, Any]]:
    members: dict[tuple[float, float], list[Tensor]] = {}
    for tensor in (each for each in dict.fromkeys(tensors) if each.requires_grad):
        key = 1.0, 1.0
        if param := held.get(tensor):  # With `lr_mult: 0`, the user has turned requires_grad on.
            key = param.spec.lr_mult or 1.0, param.spec.decay_mult
        members.setdefault(key, []).append(tensor)
    return [_Group(params=x, lr_mult=lr, decay_mult=decay) for (lr, decay), x in members.items()]


class _Rate:
    """A solver's rate at any iteration, whatever was asked before."""

    def __init__(self, solver: LocatedSolver) -> None:
        self._schedule, self._options = Schedule(solver), solver.message
        self.start_at(0, 0)

    def start_at(self, iteration: int, taken: int) -> None:
        """Of "multistep", Caffe takes one step an iteration at most, and none while warming up."""
        earliest = max(iteration, self._options.warmup_iter, self._options.rampup_interval)
        self._taken, self._drops = taken, list[int]()
        for value in self._options.stepvalue[taken:]:
            self._drops.append(max(value, earliest))
            earliest = self._drops[-1] + 1

    def __call__(self, iteration: int) -> float:
        self._schedule.step = self._taken + sum(drop < iteration for drop in self._drops)
        return self._schedule.rate(iteration, float)


def for_solver(path: str, held: Held, tensors: Iterable[Tensor]) -> CaffeOptimizer:
    solver = definitions.read_solver(path)
    check_update(solver)
    if solver.message.lr_policy == "plateau":
        raise DefinitionError(
            f'{solver.place.of("lr_policy")}: "plateau" follows the loss, which an optimizer does '
            "not see. Use parameter_groups() with PyTorch's ReduceLROnPlateau."
        )
    for rule in (param.own_rule for param in held.values() if param.own_rule):
        raise DefinitionError(
            f"{rule.place}: update_rule has no counterpart in the PyTorch optimizers. Remove it, "
            "or train with `pycaffe-lite train`."
        )
    rest = solver.copy()
    for name in _OF_SCHEDULE:
        rest.message.ClearField(name)
    kind, options = optimizer_options.of(rest)
    if not (plain := list(map(dict, groups(held, tensors)))):  # It multiplies by itself.
        raise DefinitionError(f"{path}: the module has no parameter that learns.")
    return kind(plain, _Rate(solver), **options)


def resume(optimizer: CaffeOptimizer, path: str, net: Net, modules: Mapping[Layer, Any]) -> None:
    """`net` is the module's TRAIN net. Nothing changes unless the whole snapshot fits."""
    snapshot = reader.read(path)
    tensors: dict[Blob, Any] = {
        blob: getattr(modules[layer], name, None)
        for layer in net.layers
        for name, blob in zip(param_names(layer), layer.params, strict=True)
    }
    blobs, history = [param.blob for param in net.params.learnable], snapshot.state.history
    for param in net.params.learnable:
        if getattr(tensors[param.blob], "shape", None) != param.blob.shape:
            raise WeightsError(f"{param.place}: it has been replaced, so {path} does not fit.")
    owners = blobs * optimizer.histories
    if len(history) != len(owners) or not all(
        stored.fits(blob.shape) for stored, blob in zip(history, owners, strict=True)
    ):
        raise WeightsError(
            f"{path}: its {len(history)} history blobs do not fit the {len(owners)} that this "
            "module and solver type need. The module must have all layers that learn: name each "
            "loss in `outputs`."
        )
    values = []
    if snapshot.model is not None:
        file, layers = caffemodel.read(snapshot.model), weights.by_name(net)
        for stored in (each for each in file.layers if each.name in layers):
            weights.check_fit(layer := layers[stored.name], stored, file, net, "")
            values += [(tensors[layer.params[i]], x.data) for i, x in stored.blobs.items()]
    with run_state.checked(path):
        states = snapshot.record["workers"][0]["nets"][0] if snapshot.record else []
        parts = {(state["name"], state["type"]): state["parts"] for state in states}
        values += [
            (getattr(module, name), parts[layer.name, layer.kind]["attributes"][name])
            for layer, module in modules.items()
            if (layer.name, layer.kind) in parts
            for name in own_passes.counters_of(layer)
        ]
    for tensor, array in values:
        tensor.detach().copy_(_like(tensor, array))
    learning = {tensor for group in optimizer.param_groups for tensor in group["params"]}
    for blob, kept in zip(owners, history, strict=True):
        if (tensor := tensors[blob]) in learning:
            optimizer.state[tensor].setdefault("history", []).append(_like(tensor, kept.data))
    for group in optimizer.param_groups:
        group["iteration"] = snapshot.state.iteration
    assert isinstance(optimizer.learning_rate, _Rate)
    optimizer.learning_rate.start_at(snapshot.state.iteration, snapshot.state.current_step)


def _like(tensor: Tensor, values: Any) -> Tensor:
    return torch.from_numpy(np.array(values)).to(tensor).reshape(tensor.shape)
