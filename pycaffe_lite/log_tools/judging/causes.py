"""Why two runs with one seed and the same settings may part. Each cause needs its evidence."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from pycaffe_lite.formats.fork_table import BEFORE_1_0, SINCE_1_0
from pycaffe_lite.glog.series_names import RATE, TRAIN
from pycaffe_lite.log_tools.dumps import text_of
from pycaffe_lite.log_tools.judging.seeded_diff import AGREEMENT
from pycaffe_lite.log_tools.judging.series_pairs import Pair, Parting
from pycaffe_lite.log_tools.runs import Run

_DECODING = re.compile(r"(?i)(?:annotated|window_?|.*image.*)?data")
# Boost has changed its normal distribution, and each C++ library shuffles in its own way.
_DRAWS = re.compile(r'type: "(?:gaussian|msra)"|shuffle: true')


def left_open(a: Run, b: Run, pairs: list[Pair], parting: Parting) -> Iterator[str]:
    if parting.series == RATE:
        return
    losses = [pair for pair in pairs if pair.is_loss and len(pair.gaps)]
    for x, y in ((x, y) for x in a.stages for y in b.stages if x.first == y.first):
        later = [pair.iterations[pair.iterations > x.first][:1] for pair in losses]
        soon = int(np.concatenate([*later, [x.first]]).max())
        if x.resumed_at and y.resumed_at and x.first <= parting.iteration <= soon:
            if not (x.exact and y.exact):
                yield _about_resuming(x.first, x.exact != y.exact)
            return
    gaps = [float(pair.gaps[0]) for pair in losses]  # of the first losses
    if max(gaps) > AGREEMENT / 10 and _decodes_images(a):
        yield (
            "If the images are JPEGs, or in colour and read as gray, the decoder may be the cause: "
            "builds of libjpeg and of OpenCV give other pixels. Decoded records rule that out."
        )
    # A loss that agrees at the start comes from the same weights.
    if parting.iteration > max(a.first, b.first) or min(gaps) <= AGREEMENT:
        return
    old, new = (a, b) if a.before_1_0 else (b, a)
    if old.before_1_0 and new.before_1_0 is False:
        yield (
            f"{old.path} has no iter/s, so it is from a Caffe before 1.0, whose Data layers take "
            f"one more random draw. {new.path} is from a later one. Train with --dialect "
            f"{BEFORE_1_0} or {SINCE_1_0} to match the one or the other, as replay does."
        )
    if silent := [run.path for run in (a, b) if run.is_script and not run.weights]:
        yield (
            f"{silent[0]} is the log of a script, and does not show the weights or the data that "
            "the script has put into the net. replay takes such weights with --weights."
        )
    if not a.has_whole(TRAIN) or _DRAWS.search(a.nets[TRAIN]):
        yield (
            "Builds of Caffe with another Boost, or for Windows, may draw other numbers from one "
            "seed. If one log is from such a build, use --ignore_seed."
        )


def _about_resuming(iteration: int, is_certain: bool) -> str:
    return (
        f"They part where both were resumed, at iteration {iteration}. Caffe starts its data and "
        "its draws afresh there, and pycaffe_lite goes on with them. "
        + ("Only one of these runs went on: " if is_certain else "If one log is from each, ")
        + "resume with --resume_as_caffe to get Caffe's log."
    )


def _decodes_images(run: Run) -> bool:
    layers = [layer for net in run.nets for layer in run.layers(net)]
    return any(_DECODING.fullmatch(text_of(layer, "type")) for layer in layers)
