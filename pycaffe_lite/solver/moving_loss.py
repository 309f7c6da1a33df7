"""The loss that is displayed: a mean over the last `average_loss` iterations."""

from __future__ import annotations

from collections import deque

import numpy as np
import torch
from torch import Tensor

_MOST_PENDING = 256


class MovingLoss:
    """Updated step by step in float32, as in Caffe. So once it is NaN it stays NaN."""

    def __init__(self, length: int) -> None:
        self._window: deque[np.float32] = deque(maxlen=length)
        self._mean = np.float32(0)
        self._pending: list[Tensor] = []  # Reading a loss would wait for the GPU.

    def add(self, loss: Tensor) -> None:
        self._pending.append(loss)
        if len(self._pending) >= _MOST_PENDING:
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
