"""Compare a project with our solver: its data, its tests, and ten steps on the same batches."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pycaffe_lite import glog
from pycaffe_lite.core.blob import to_array
from pycaffe_lite.errors import OutputError
from pycaffe_lite.export.net_draft import NetDraft
from pycaffe_lite.export.pytorch.fresh_process import FreshProcess
from pycaffe_lite.export.pytorch.project.phases import Phase, model_text
from pycaffe_lite.formats import schema
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.formats.place import Located
from pycaffe_lite.layer_types.activations import Dropout
from pycaffe_lite.layer_types.data.readers import RecordSource
from pycaffe_lite.solver.solver import Solver

STEPS, TOLERANCE = 10, 1e-5
_RECORDS = 3
_SHARE_OF_MOVE = 0.02  # With a low rate, a wrong rule would stay within the tolerance too.
_ROUNDING = 8 * float(np.finfo(np.float32).eps)
_UNVERIFIED = "Nothing was written. To write it unverified, use --noverify."


def verify(solver: Solver, phases: Sequence[Phase], folder: Path, scratch: Path) -> float:
    """Returns the largest difference in a weight. The solver is spent afterwards."""
    process = FreshProcess()
    for phase in phases:
        _compare_data(process, phase, folder)
    for phase in phases[1:]:
        _compare_test(process, phase, folder, scratch)
    code = model_text(phases, [])[0]
    before = {key: held.values.copy() for key, held in code.state.items()}
    options = solver.options
    options.test_interval = options.display = options.snapshot = 0
    options.max_iter = max(options.max_iter, solver.iteration + STEPS)
    for layer in solver.net.layers:
        if isinstance(layer, Dropout):
            layer.drops = False
    with _recording(phases[0], scratch) as files:
        solver.step(STEPS)
    state = model_text(phases, [])[0].state
    ours = {
        key: held.values
        for key, held in state.items()
        if held.learns
        or (before[key].dtype.kind == "f" and key.split(".")[0] not in code.differing)
    }
    if not all(np.isfinite(values).all() for values in ours.values()):
        raise OutputError(f"the recipe diverges within {STEPS} steps. {_UNVERIFIED}")
    arguments = ("trained", str(folder), files, options.max_iter)
    theirs = process.call(*arguments, False)
    gaps = {key: _gap(values, theirs[key]) for key, values in ours.items()}
    allowed = {key: _allowed(values, before[key]) for key, values in ours.items()}
    if suspects := [key for key in ours if not gaps[key] <= allowed[key]]:
        exact = process.call(*arguments, True)
        noise = {key: _gap(theirs[key], exact[key]) for key in ours}
        _excuse(suspects, gaps, noise, {key: _gap(ours[key], before[key]) for key in ours})
    return max((gap for key, gap in gaps.items() if state[key].learns), default=0)


def _gap(a: Floats, b: Floats) -> float:
    return float(np.abs(np.subtract(a, b, dtype=np.float64)).max(initial=0))


def _allowed(after: Floats, before: Floats) -> float:
    size = float(np.abs(after).max(initial=0))
    return min(TOLERANCE * max(size, 1), _SHARE_OF_MOVE * _gap(after, before)) + _ROUNDING * size


def _excuse(
    suspects: Sequence[str],
    gaps: Mapping[str, float],
    noise: Mapping[str, float],
    moves: Mapping[str, float],
) -> None:
    """Rounding may explain a gap: `noise` is how far the project is from itself in float64.

    Rounding can also flip a ReLU or a maximum in one run and not in another. That changes a few
    terms of a gradient, whereas a wrong rule changes all.
    """
    for key in suspects:
        if not gaps[key] <= max(10 * noise[key], _SHARE_OF_MOVE * moves[key]):
            raise OutputError(
                f"after {STEPS} steps, {key} differs from our solver's by {gaps[key]:.3g}, and has "
                f"moved by {moves[key]:.3g}. The project takes true gradients. Caffe's are others "
                f"after some in-place layers, and for some layers under iter_size. {_UNVERIFIED}"
            )
    if gaps[worst := max(suspects, key=gaps.__getitem__)] > TOLERANCE:
        glog.note(
            f"This recipe magnifies rounding. {worst} has moved by {moves[worst]:.3g} and differs "
            f"by {gaps[worst]:.3g}. In float64 the project itself differs by {noise[worst]:.3g}."
        )


@contextmanager
def _recording(phase: Phase, scratch: Path) -> Iterator[list[str]]:
    """Gives the files into which each pass writes its inputs, as its sources leave them."""
    net, files, batch = phase.plan.net, list[str](), dict[object, Floats]()
    sources = {id(step.node): step for step in phase.sources}

    def record(index: int) -> None:
        if step := sources.get(id(net.nodes[index])):
            batch.update((value, to_array(value.blob.data).copy()) for value in step.outputs)
        if index == len(net.nodes) - 1:
            files.append(str(scratch / f"{phase.name}_{len(files)}.npz"))
            np.savez(files[-1], *(batch[value] for value in phase.inputs))

    net.after_forward.append(record)
    try:
        yield files
    finally:
        net.after_forward.remove(record)


def _compare_data(process: FreshProcess, phase: Phase, folder: Path) -> None:
    """The first records, with the centre crop and in their stored order."""
    sizes = [x.layer.batch_size for x in phase.sources if isinstance(x.layer, RecordSource)]
    if not sizes:
        return
    count = min(_RECORDS, *sizes)  # In batches of one, images may differ in size.
    found = iter(process.call("first_records", str(folder), f"{phase.name}_batches", count))
    for step in phase.sources:
        layer, theirs = step.layer, [next(found) for _ in step.outputs]
        if not isinstance(layer, RecordSource):
            continue
        message = schema.copy_of(layer.definition)
        options = layer.options_in(message)
        options.batch_size = count
        for name in {"shuffle", "rand_skip"} & set(options.DESCRIPTOR.fields_by_name):
            options.ClearField(name)
        if message.transform_param.mirror:
            message.transform_param.mirror = False
        for name in ("include", "exclude", "phase"):
            message.ClearField(name)
        with (
            glog.diverted(),
            NetDraft("", [Located(message, layer.place)], []).build(layer.context) as net,
        ):
            net.forward()
            ours = [to_array(blob.data) for blob in net.nodes[0].top]
        pairs = zip(ours, theirs, strict=True)
        if not all(a.shape == b.shape and np.allclose(a, b, equal_nan=True) for a, b in pairs):
            raise OutputError(
                f"{layer.description}: the project's dataset reads other values. {_UNVERIFIED}"
            )


def _compare_test(process: FreshProcess, phase: Phase, folder: Path, scratch: Path) -> None:
    """On one batch. Rounding may change a few choices in a score, so only losses are compared."""
    params = [blob for layer in phase.plan.net.layers for blob in layer.params]
    before = [blob.data.clone() for blob in params]
    with _recording(phase, scratch) as files:
        phase.plan.net.forward()
    for blob, data in zip(params, before, strict=True):
        blob.data.copy_(data)
    theirs = process.call("tested", str(folder), f"{phase.name}_outputs", files[0])
    for name in phase.loss_weights:
        ours = to_array(phase.outputs[name].blob.data)
        # Before any training, BatchNorm has no statistics, and a loss is huge or at its cap.
        if np.abs(ours).max() < 20 and not np.allclose(ours, theirs[name], 1e-3, 1e-4):
            raise OutputError(
                f'in a test, the project gives {theirs[name].sum():g} for "{name}", and our solver '
                f"{ours.sum():g}. {_UNVERIFIED}"
            )
