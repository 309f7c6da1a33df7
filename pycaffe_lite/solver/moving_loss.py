"""The loss that is displayed: a mean over the last `average_loss` iterations."""

from __future__ import annotations

from collections import deque

import numpy as np
import torch
from torch import Tensor

from pycaffe_lite.formats.run_state import State

_MOST_PENDING = 2**14


class MovingLoss:
    """Updated step by step in float32, as in Caffe. So once it is NaN it stays NaN."""

    def __init__(self, length: int) -> None:
        self._window: deque[np.float32] = deque(maxlen=length)
        self._mean = np.float32(0)
        self._pending: list[Tensor] = []  # Reading a loss would wait for the GPU.
        self._resumed = False

    def start(self) -> None:
        """As in Caffe, each call of `step` forgets the earlier losses. A resumed run does not."""
        if not self._resumed:
            self._window.clear()
            self._mean, self._pending = np.float32(0), []
        self._resumed = False

    def save(self) -> State:
        return {"mean": self.value, "window": np.array(self._window, np.float32)}

    def load(self, state: State) -> None:
        window = np.array(state["window"], np.float32).reshape(-1)
        self._window.clear()
        self._window.extend(window)
        fits = len(self._window) == len(window)  # Or else average_loss has been lowered.
        self._mean = np.float32(float(state["mean"]) if fits else np.mean(self._window))
        self._pending, self._resumed = [], True

    def add(self, loss: Tensor) -> None:
        self._pending.append(loss)
        if loss.is_cpu or len(self._pending) >= _MOST_PENDING:
            self._catch_up()

    @property
    def value(self) -> float:
        self._catch_up()
        return float(self._mean)

    def _catch_up(self) -> None:
        losses = torch.stack(self._pending).cpu().numpy() if self._pending else ()
        self._pending = []
        with np.errstate(all="ignore"):
            for loss in losses:
                size = np.float32(len(self._window))
                if len(self._window) == self._window.maxlen:
                    self._mean += (loss - self._window[0]) / size
                else:
                    self._mean = (self._mean * size + loss) / (size + np.float32(1))
                self._window.append(loss)
