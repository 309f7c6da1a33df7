"""The frames of a video file or a camera, through OpenCV."""

from __future__ import annotations

import os
from typing import Any

from pycaffe_lite.data.images import Image, opencv
from pycaffe_lite.errors import DataError
from pycaffe_lite.formats import files
from pycaffe_lite.formats.run_state import State


class Video:
    def __init__(self, source: str | int) -> None:
        """`source` is the path of a file, or the number of a camera."""
        self.name = source if isinstance(source, str) else f"camera {source}"
        if isinstance(source, str):  # OpenCV would take any other text for an address.
            files.read_bytes(source, DataError, limit=1)
            source = os.path.abspath(source)  # noqa: PTH100
        self._source, self._position = source, 0
        self._capture = self._open()

    def _open(self) -> Any:
        if not (capture := opencv().VideoCapture(self._source)).isOpened():
            raise DataError(f"OpenCV cannot read frames from {self.name}.")
        return capture

    def read(self, skipped: int = 0) -> Image:
        """The frame after so many others, with the channels first."""
        self._advance(skipped + 1)
        done, pixels = self._capture.retrieve()
        if not done:
            raise DataError(f"frame {self._position} of {self.name} cannot be decoded.")
        frame: Image = pixels.transpose(2, 0, 1)
        return frame

    def _advance(self, count: int) -> None:
        for _ in range(count):
            if not self._capture.grab():
                raise DataError(f"{self.name} has ended, after {self._position} frames.")
            self._position += 1

    def close(self) -> None:
        self._capture.release()

    def save(self) -> State:
        return {"position": self._position}

    def load(self, state: State) -> None:
        """From the start, since seeking is not exact. A camera just goes on."""
        if isinstance(self._source, str):
            self.close()
            self._capture, self._position = self._open(), 0
            self._advance(int(state["position"]))
