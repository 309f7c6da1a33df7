"""Deal records out to folds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pycaffe_lite.data.selection import Numbers, Selection, generator
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.logs import glog

if TYPE_CHECKING:
    from pycaffe_lite.run.crossval.sequences import Steps


@dataclass
class Split:
    fold_of: Numbers  # for each record, from 0
    groups: Numbers | None  # for each record: its sequence. None: the records keep their order.

    def held_out(self, fold: int) -> Numbers:
        return np.flatnonzero(self.fold_of == fold)

    def training(self, fold: int, seed: int) -> Selection:
        records = np.flatnonzero(self.fold_of != fold)
        if self.groups is None:
            return Selection(records)
        return Selection(records, seed, self.groups[records])


def split(count: int, folds: int, seed: int, labels: Floats | None, steps: Steps | None) -> Split:
    """The folds get equal numbers of records or sequences, to within one; and so of each label."""
    unit = steps.unit if steps else 1
    if folds > count // unit:
        what = "records" if unit == 1 else f"blocks of {unit} time steps"
        raise DefinitionError(f"{folds} folds are too many: there are only {count // unit} {what}.")
    groups = np.arange(count) if steps is None else np.cumsum([0, *steps.starts[1:]])
    total = int(groups[-1]) + 1
    if total < folds:
        return _stretches(count, folds, unit, labels)
    if steps is not None:
        glog.note(f"The records are time steps. Each of their {total} sequences is kept whole.")
    order = generator(seed, 0).permutation(total)
    if labels is not None:
        last_records = np.searchsorted(groups, order, "right") - 1
        order = order[np.argsort(labels[last_records], kind="stable")]
    fold_of_group = np.empty(total, np.int64)
    fold_of_group[order] = np.arange(total) % folds
    return Split(fold_of_group[groups], groups)


def _stretches(count: int, folds: int, unit: int, labels: Floats | None) -> Split:
    reason = "The records are time steps, and `cont` marks fewer sequences than there are folds."
    if labels is not None:
        raise DefinitionError(f"the folds cannot be stratified. {reason}")
    glog.note(f"{reason} So each fold is one stretch of them, and nothing is shuffled.")
    return Split(np.arange(count) // unit * folds // (count // unit), None)
