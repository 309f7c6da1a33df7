"""From a loaded net to a target, and the verification of the file that the target wrote."""

from __future__ import annotations

import dataclasses
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pycaffe_lite import glog
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.export import axes, folding, preprocessing, weight_checks
from pycaffe_lite.export.inference import is_idle
from pycaffe_lite.export.plan import Plan
from pycaffe_lite.export.preprocessing import Preprocessing
from pycaffe_lite.export.target import Target, WeightsTarget
from pycaffe_lite.export.trained_net import Loaded
from pycaffe_lite.export.verifier import Difference, Inputs, NoDetectionsError, Verifier
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.layer_types.forks.ssd import Detector
from pycaffe_lite.net.layer_probe import traits_of


@dataclass(frozen=True, kw_only=True)
class Conversion:
    kind: type[Target]
    fold: bool
    raw: Preprocessing | None
    tolerance: float
    dynamic_size: bool = False
    has_chosen_size: bool = False

    def target(self, loaded: Loaded) -> Target:
        draft = loaded.draft.with_arrays_of(loaded.net)
        if not self.kind.keeps_dropout:
            draft.layers = [layer for layer in draft.layers if not is_idle(layer.message)]
        if self.fold:
            glog.note(f"Folding removed {folding.fold(draft, loaded.net)} layers.")
        if self.raw:
            self.raw.build_into(draft)
        plan = Plan(draft.build(loaded.net.context), draft.outputs)
        if self.fold:
            weight_checks.refuse_non_finite(plan.net, "after folding, ")
        if not (free := axes.free_axes(plan)) and self.kind is not WeightsTarget:
            doubled = {(name, 0): 2 * shape[0] for name, shape in plan.declared.items() if shape}
            if why := axes.objection(plan, axes.resized(plan, doubled)):
                glog.warn(f"The batch size is fixed. With twice the batch: {why}")
        told = preprocessing.in_words(plan.declared, loaded.data_layers, self.raw)
        return self.kind(draft, plan, free + self._spatial_axes(plan), told)

    def _spatial_axes(self, plan: Plan) -> list[axes.FreeAxis]:
        if self.dynamic_size:
            spatial, why = axes.spatial_axes(plan)
            if not spatial:
                raise DefinitionError(f"--dynamic_size cannot be had: {why}")
            if why:
                free = " and the ".join(group.name for group in spatial)
                glog.warn(f"--dynamic_size frees only the {free}: {why}")
            return spatial
        if self.kind.takes_any_size:
            return axes.spatial_axes(plan)[0]
        if self.kind.serves_opencv and not self.has_chosen_size:
            spatial = axes.spatial_axes(plan)[0]
            return spatial if axes.gives_maps(plan, spatial) else []
        return []

    def verify(self, target: Target, path: Path, loaded: Loaded) -> Difference:
        """A detector finds nothing in noise. Then a twin without its threshold is verified too."""
        with suppress(NoDetectionsError):
            return self._compare(target, path, loaded)
        glog.note(
            "Nothing is detected in random inputs, so the detections are compared in a second "
            "export without confidence_threshold."
        )
        draft = loaded.draft.with_arrays_of(loaded.net)
        for layer in (each.message for each in draft.layers):
            if issubclass(kind := traits_of(layer), Detector):
                kind.find_more(layer)
        loaded = loaded._replace(draft=draft, net=draft.build(loaded.net.context))
        with _written(twin := self.target(loaded), path) as file:
            return self._compare(twin, file, loaded)

    def _compare(self, target: Target, path: Path, loaded: Loaded) -> Difference:
        def run_layers(inputs: Inputs) -> dict[tuple[int, int] | None, Floats]:
            with _written(opened := dataclasses.replace(target, every_value=True), path) as file:
                values = opened.reader(file)(inputs)
            return {v.key: found for v, found in zip(target.plan.written, values, strict=True)}

        verifier = Verifier(Plan(loaded.net, loaded.draft.outputs), self.raw, self.tolerance)
        run, trials = target.reader(path), axes.trial_shapes(target.plan, target.free)
        return max(verifier.verify(x, run, run_layers, thorough=x is trials[-1]) for x in trials)


@contextmanager
def _written(target: Target, path: Path) -> Iterator[Path]:
    """A temporary file of the name of `path`, in a folder beside it."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        target.write(Path(folder, path.name))
        yield Path(folder, path.name)
