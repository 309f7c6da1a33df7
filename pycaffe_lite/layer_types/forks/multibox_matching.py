"""MultiBoxLoss's choices for one image: which prior answers for which object, and which count."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pycaffe_lite.data.detection import boxes
from pycaffe_lite.data.detection.boxes import Mask
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.formats.caffe_pb2 import MultiBoxLossParameter

Indices: TypeAlias = NDArray[np.intp]

# In place of an object's number. What is left out is not even a negative example.
UNMATCHED, LEFT_OUT = -1, -2
_LEAST_OVERLAP, _LEAST_AREA = np.float32(1e-6), np.float32(1e-5)
_BLOCK = 256  # of boxes that are compared with each other at once


def match(
    options: MultiBoxLossParameter, priors: Floats, objects: Floats
) -> tuple[Indices, Floats]:
    """For each prior, the number of its object, and its best overlap with any."""
    found = np.full(len(priors), UNMATCHED)
    if not len(objects):
        return found, np.zeros(len(priors), np.float32)
    overlaps = boxes.overlap(objects[:, None], np.asfortranarray(priors))
    overlaps[overlaps <= _LEAST_OVERLAP] = 0
    if options.ignore_cross_boundary_bbox:
        crossing = ((priors < 0) | (priors > 1)).any(1)
        overlaps[:, crossing], found[crossing] = 0, LEFT_OUT
    best = overlaps.max(0)
    if options.match_type == options.PER_PREDICTION:
        near = np.flatnonzero((best >= options.overlap_threshold) & (best > 0))
        found[near] = overlaps[:, near].argmax(0)
    # The fork pairs the best remaining prior and object, again and again. A pair in which each is
    # the other's first choice is sure to come up, so each round takes all of those.
    left = np.arange(len(objects))
    while len(left := left[overlaps[left].any(1)]):
        wanted = overlaps[left].argmax(1)
        mutual = left[overlaps[np.ix_(left, wanted)].argmax(0)] == left
        found[wanted[mutual]] = left[mutual]
        overlaps[left[mutual]] = overlaps[:, wanted[mutual]] = 0
    return found, best


def mine(
    options: MultiBoxLossParameter, matches: Indices, overlaps: Floats, costs: Floats, at: Floats
) -> Mask:
    """The costliest priors. `at` holds their boxes, which only `nms_param` reads."""
    if options.mining_type == options.HARD_EXAMPLE:
        eligible, count = np.arange(len(matches)), options.sample_size
    else:
        eligible = np.flatnonzero((matches == UNMATCHED) & (overlaps < options.neg_overlap))
        wanted = np.float32((matches >= 0).sum()) * np.float32(options.neg_pos_ratio)
        count = int(np.clip(wanted, 0, len(eligible)))
    suppresses = options.HasField("nms_param") and options.nms_param.nms_threshold > 0
    most = options.nms_param.top_k if suppresses else count
    if 0 < most < len(eligible):  # This only saves time.
        gains = -costs[eligible]
        eligible = eligible[~(gains > np.partition(gains, most - 1)[most - 1])]
    ranked = eligible[np.argsort(-costs[eligible], kind="stable")][: most if most >= 0 else None]
    if suppresses:
        ranked = ranked[boxes.area(at[ranked]) >= _LEAST_AREA]
        ranked = ranked[_survivors(at[ranked], options.nms_param.nms_threshold, count)]
    chosen = np.zeros(len(matches), np.bool_)
    chosen[ranked[:count]] = True
    return chosen


def _survivors(ranked: Floats, limit: float, enough: int) -> Indices:
    """Going down the list, the boxes that overlap no kept one by more than the limit."""
    kept = np.zeros(0, np.intp)
    for start in range(0, len(ranked), _BLOCK):
        if len(kept) >= enough:
            break
        block = ranked[start : start + _BLOCK]
        free = ~(boxes.overlap(ranked[kept, None], block) > limit).any(0)
        beats, stays = np.triu(boxes.overlap(block[:, None], block) > limit, 1), free
        # Each round is right about one more box at least, and seldom are more than a few needed.
        while not np.array_equal(stays, settled := free & ~beats[stays].any(0)):
            stays = settled
        kept = np.concatenate([kept, start + np.flatnonzero(stays)])
    return kept
