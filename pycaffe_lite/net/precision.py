"""Average precision, from the rows that DetectionEvaluate gives over the batches of a test."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pycaffe_lite.formats.blobs import Floats

_Curve = NDArray[np.float64]


def _integral(precision: _Curve, recall: _Curve) -> float:
    return float(precision @ np.diff(recall, prepend=0))


def _max_integral(precision: _Curve, recall: _Curve) -> float:
    """Unlike in VOC's own code, a step may take the precision of the point before it."""
    best = np.maximum.accumulate(precision[::-1])[::-1]
    return _integral(np.concatenate([best[:1], best[:-1]]), recall)


def _eleven_points(precision: _Curve, recall: _Curve) -> float:
    return float(np.mean([precision[recall >= i / 10].max(initial=0) for i in range(11)]))


VERSIONS: dict[str, Callable[[_Curve, _Curve], float]] = {
    "11point": _eleven_points,
    "MaxIntegral": _max_integral,
    "Integral": _integral,
}


def by_class(rows: Floats, version: str) -> dict[int, float | None]:
    """None for a class without detections. The mean counts it as 0."""
    is_count = rows[:, 0] == -1
    counts, marked = rows[is_count], rows[~is_count & rows[:, 3:].any(1)]
    marked = marked[np.lexsort([-marked[:, 2], marked[:, 1]])]
    found: dict[int, float | None] = {}
    for label in np.unique(counts[:, 1]):
        objects = counts[counts[:, 1] == label, 2].sum(dtype=np.float64)
        own = slice(*(marked[:, 1].searchsorted(label, side) for side in ("left", "right")))
        hits = marked[own, 3].cumsum(dtype=np.float64)
        # Recall is rounded as in the fork, where 7 of 10 falls short of 0.7.
        recall = (hits / max(objects, 1)).astype(np.float32).astype(np.float64)
        precision = hits / np.arange(1, len(hits) + 1)
        found[int(label)] = VERSIONS[version](precision, recall) if len(hits) else None
    return found
