"""The values of a net's outputs, one score for each element."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pycaffe_lite import glog
from pycaffe_lite.core import carried_state
from pycaffe_lite.errors import DataError
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.formats.caffe_pb2 import SolverParameter
from pycaffe_lite.formats.run_state import State
from pycaffe_lite.layer_types.forks.detection_evaluate import DetectionEvaluate
from pycaffe_lite.net import precision
from pycaffe_lite.net.net import Net, Output


@dataclass(frozen=True)
class Score:
    name: str
    value: float
    loss_weight: float
    # For a mean average precision: that of each class, or None if it has no detection.
    classes: Mapping[int, float | None] | None = None

    def __str__(self) -> str:
        text = f"{self.name} = {glog.number(self.value)}"
        if not self.loss_weight:
            return text
        with np.errstate(all="ignore"):
            weighted = float(np.float32(self.loss_weight) * np.float32(self.value))
        return f"{text} (* {glog.number(self.loss_weight)} = {glog.number(weighted)} loss)"


def current_scores(net: Net) -> list[Score]:
    return _scores(net.outputs, [output.blob.data for output in net.outputs])


def values_by_name(scores: list[Score]) -> dict[str, list[float]]:
    values: dict[str, list[float]] = {}
    for score in scores:
        values.setdefault(score.name, []).append(score.value)
    return values


def _scores(outputs: Sequence[Output], values: list[Tensor]) -> list[Score]:
    return [
        Score(output.name, value, output.loss_weight)
        for output, tensor in zip(outputs, values, strict=True)
        for value in tensor.flatten().tolist()
    ]


def detection_outputs(net: Net, eval_type: str = "") -> list[int]:
    """The numbers of the outputs that hold marked detections, as DetectionEvaluate gives them."""
    marked = [
        x for node in net.nodes if isinstance(node.layer, DetectionEvaluate) for x in node.top
    ]
    return [
        index
        for index, (_, blob, _) in enumerate(net.outputs)
        if blob in marked or (eval_type == "detection" and blob.shape[3:] == (5,))
    ]


class MeanScores:
    """Runs a net forward, and averages its loss and its outputs over the passes.

    An output of marked detections gets one score, the mean average precision. The solver's
    `options` say of which kind.
    """

    def __init__(self, net: Net, options: SolverParameter | None = None) -> None:
        self._net, self._options = net, options or SolverParameter()
        self.passes = 0
        self._loss = torch.zeros((), dtype=torch.float32, device=net.context.device)
        self._totals: list[Tensor] = []
        outputs = detection_outputs(net, self._options.eval_type)
        self._rows: dict[int, list[Floats]] = {index: [] for index in outputs}
        self._averaged = [x for index, x in enumerate(net.outputs) if index not in outputs]

    def run_pass(self) -> None:
        self._loss += self._net.forward()
        if not self.passes:
            self._totals = [torch.zeros_like(output.blob.data) for output in self._averaged]
        for total, (name, blob, _) in zip(self._totals, self._averaged, strict=True):
            if blob.shape != total.shape:
                raise DataError(
                    f'the output "{name}" changed its shape from {tuple(total.shape)} to '
                    f"{blob.shape} between batches, so it has no mean."
                )
            total += blob.data
        for index, rows in self._rows.items():
            rows.append(carried_state.saved(self._net.outputs[index].blob.data).reshape(-1, 5))
        self.passes += 1

    def save(self) -> State:
        totals = list(map(carried_state.saved, self._totals))
        state = {"passes": self.passes, "loss": carried_state.saved(self._loss), "totals": totals}
        return state | {"rows": [np.concatenate(rows) for rows in self._rows.values() if rows]}

    def load(self, state: State) -> None:
        """If the net has other outputs by now, the test starts anew."""
        rows, shapes = state.get("rows", []), [total.shape for total in state["totals"]]
        if shapes == [o.blob.shape for o in self._averaged] and len(rows) == len(self._rows):
            device = self._net.context.device
            self.passes = int(state["passes"])
            self._loss = carried_state.loaded(state["loss"], device)
            self._totals = [carried_state.loaded(total, device) for total in state["totals"]]
            self._rows = {i: [x.reshape(-1, 5)] for i, x in zip(self._rows, rows, strict=True)}

    @property
    def loss(self) -> float:
        return float(self._loss / self.passes)

    @property
    def latest(self) -> list[Score]:
        """Those of the last pass alone, for the outputs that are averaged."""
        return _scores(self._averaged, [output.blob.data for output in self._averaged])

    @property
    def scores(self) -> list[Score]:
        if not self.passes:
            return []
        found, totals = [], iter(self._totals)
        for index, output in enumerate(self._net.outputs):
            if index in self._rows:
                classes = precision.by_class(
                    np.concatenate(self._rows[index]), self._options.ap_version
                )
                mean = sum(filter(None, classes.values())) / max(len(classes), 1)
                found.append(Score(output.name, float(np.float32(mean)), 0, classes))
            else:
                found += _scores([output], [next(totals) / self.passes])
        return found
