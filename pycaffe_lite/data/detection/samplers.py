"""`batch_sampler`: try windows at random, and pick one of those that fit an object well."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from pycaffe_lite.data.detection import boxes
from pycaffe_lite.data.detection.boxes import Mask
from pycaffe_lite.data.detection.draws import Coming, Places
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.formats.caffe_pb2 import BatchSampler, SampleConstraint, Sampler
from pycaffe_lite.rng import RandomStream

_DRAWS_AT_ONCE = 400  # A trial takes four, and two more on average for each range of one value.
_MEASURES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "jaccard_overlap": boxes.overlap,
    "sample_coverage": boxes.coverage,
    "object_coverage": lambda windows, objects: boxes.coverage(objects, windows),
}


def check(samplers: Sequence[BatchSampler]) -> None:
    for number, each in enumerate(samplers, 1):
        sizes = each.sampler
        fits = 0 < sizes.min_scale <= sizes.max_scale <= 1
        if each.use_original_image and not (
            fits and 0 < sizes.min_aspect_ratio <= sizes.max_aspect_ratio < np.inf
        ):
            raise DefinitionError(
                f"batch_sampler {number} needs 0 < min_scale <= max_scale <= 1, and "
                "0 < min_aspect_ratio <= max_aspect_ratio."
            )


def pick(samplers: Sequence[BatchSampler], objects: Floats, random: RandomStream) -> Floats | None:
    """A window in shares of the image. None if no trial succeeds."""
    found = [x for each in samplers if each.use_original_image for x in _run(each, objects, random)]
    windows = np.concatenate(found) if found else ()
    return windows[random.draw() % len(windows)] if len(windows) else None


def _run(sampler: BatchSampler, objects: Floats, random: RandomStream) -> list[Floats]:
    trials, found = sampler.max_trials, []
    wanted = sampler.max_sample if sampler.HasField("max_sample") else trials
    while trials and wanted:
        windows, ends = _trials(sampler.sampler, trials, random)
        good = np.flatnonzero(_fits(windows, objects, sampler.sample_constraint))[:wanted]
        found.append(windows[good])
        trials, wanted = trials - len(windows), wanted - len(good)
        random.draws(int(ends[-1 if wanted else good[-1]]))
    return found


def _trials(sizes: Sampler, most: int, random: RandomStream) -> tuple[Floats, Places]:
    """The next windows, and how many draws are used up after each. None is taken yet."""
    count = min(_DRAWS_AT_ONCE, 8 * most + 100)
    coming = Coming(random, count)
    scale, places = coming.uniform(np.arange(count), sizes.min_scale, sizes.max_scale)
    aspect, places = coming.uniform(places, sizes.min_aspect_ratio, sizes.max_aspect_ratio)
    square = scale.astype(np.float64) ** 2
    root = np.sqrt(aspect.clip(square.astype(np.float32), (1 / square).astype(np.float32)))
    width, height = scale * root, scale / root
    # The fork stops where rounding makes a side longer than 1.
    left, places = coming.uniform(places, 0, (1 - width).clip(min=0))
    top, places = coming.uniform(places, 0, (1 - height).clip(min=0))
    # That was a trial from every place on. The real ones each start where the last ended.
    starts, leap = np.zeros(1, np.intp), np.append(places.clip(max=count), count)
    while len(starts) < most and starts[-1] < count:
        starts, leap = np.concatenate([starts, leap[starts]]), leap[leap]
    starts = starts[starts < count][:most]
    starts = starts[places[starts] <= count]
    return np.stack([left, top, left + width, top + height], 1)[starts], places[starts]


def _fits(windows: Floats, objects: Floats, constraint: SampleConstraint) -> Mask:
    """As in the fork, only the first measure that has a limit counts."""
    limits = {field.name: np.float32(value) for field, value in constraint.ListFields()}
    for name, measure in _MEASURES.items():
        if f"min_{name}" in limits or f"max_{name}" in limits:
            values = measure(windows[:, None], objects)
            least, most = limits.get(f"min_{name}", -np.inf), limits.get(f"max_{name}", np.inf)
            return np.asarray(((least <= values) & (values <= most)).any(1))
    return np.ones(len(windows), np.bool_)
