"""The lines of `caffe test`: each batch's outputs, and then their means."""

from __future__ import annotations

import re
from array import array

import numpy as np

from pycaffe_lite.errors import one_line
from pycaffe_lite.glog.series_names import in_group, test_group
from pycaffe_lite.log_tools.parsing.series_store import read_number
from pycaffe_lite.log_tools.runs import Scoring, Series

_VALUE = re.compile(r"(?:Batch (\d{1,9}), )?(.+) = (\S+)(?: \(\* \S+ = \S+ loss\))?\s*")


class ScoringLines:
    def __init__(self, planned: int) -> None:
        self._planned = planned
        self._names: list[str] = []  # those of the first batch
        self._batches, self._values = array("q"), array("d")
        self._means: list[float] | None = None  # None until the line that comes before them
        self._totals: dict[str, float] = {}
        self._has_classes = False

    def take(self, message: str) -> bool:
        """Returns whether the message is one of these. Raises ValueError if it is garbled."""
        if message.startswith("Loss: ") and self._means is None:
            self._means = []
        elif message.startswith(("class", "Missing true_pos")) and " = " not in message:
            self._has_classes = True
        elif not (match := _VALUE.fullmatch(message)):
            return False
        elif match[1] and self._means is None:
            self._values.append(read_number(match[3]))
            self._batches.append(int(match[1]))
            self._names += [match[2]] * (match[1] == "0")
        elif (
            self._means is not None
            and match[2] in self._names[len(self._means) : len(self._means) + 1]
        ):
            self._means.append(read_number(match[3]))
        elif self._means is not None and self._has_classes:  # A mean AP has no line for a batch.
            self._totals[match[2]], self._has_classes = read_number(match[3]), False
        else:
            return False
        return True

    def finish(self) -> Scoring:
        """A batch that lacks some of its lines is left out."""
        names = [one_line(name) for name in in_group(test_group(0), self._names)]
        batches = np.array(self._batches, np.int64)
        numbers, counts = np.unique(batches, return_counts=True)
        whole = numbers[counts == len(names)]
        values = np.array(self._values)[np.isin(batches, whole)].reshape(len(whole), len(names))
        means, last = self._means or [], np.array([self._planned - 1], np.int64)
        totals = {one_line(f"{test_group(0)}/{name}"): x for name, x in self._totals.items()}
        return Scoring(
            self._planned,
            {name: Series(whole, values[:, i]) for i, name in enumerate(names) if len(whole)}
            | {name: Series(last, np.array([x])) for name, x in totals.items()},
            totals | (dict(zip(names, means, strict=True)) if len(means) == len(names) else {}),
        )
