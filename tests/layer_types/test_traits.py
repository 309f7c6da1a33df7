"""Each layer's traits against what the layer does, for every class in the registry."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
import torch

from pycaffe_lite import DataError, DefinitionError
from pycaffe_lite.core.traits import Traits
from pycaffe_lite.layer_types.data.in_memory import MemoryData

from support.layer_subjects import BUILT_IN, every_layer, subjects


def same(first, second, tolerance=1e-4):
    return all(
        a.shape == b.shape and torch.allclose(a, b, tolerance, tolerance, equal_nan=True)
        for a, b in zip(first, second, strict=True)
    )


# Each function below is named after a trait, and says whether the layer shows it.


def param_names(it):
    assert len(it.layer.params) <= len(set(it.layer.param_names)) or not it.layer.param_names
    return bool(it.layer.params)


def changes_params(it):
    with contextlib.suppress(DataError):
        it.forward()
        return not same([blob.data for blob in it.layer.params], it.weights, tolerance=0)
    return False


def keeps_statistics(it):
    totals = [weights.clone() for weights in it.weights]
    if totals:
        it.layer.accumulate(totals, it.layer.compute(it.inputs, it.weights)[len(it.top) :])
    return not same(totals, it.weights)


def carried(it):
    if isinstance(it.layer, MemoryData):
        it.layer.feed(np.arange(4).reshape(4, 1, 1, 1), np.zeros(4))
    elif not it.bottom:  # A source of records lists its state in `hidden_parts`.
        return False
    return not same(it.forward(), it.forward(), tolerance=0)


def is_view(it):
    if not (it.bottom and it.top):
        return False
    it.forward()
    return all(blob.data_buffer is it.bottom[0].data_buffer for blob in it.top)


def lends_diff(it):
    if not it.bottom:
        return False
    it.forward()
    own = it.bottom[0].diff_buffer
    it.backward()
    return it.bottom[0].diff_buffer is not own


def data_dependent_axis(it):
    if not (it.bottom and it.top):
        return None
    shapes = [it.top[0].shape, it.forward()[0].shape]
    shapes.append(it.forward([torch.zeros_like(x) for x in it.inputs])[0].shape)
    sizes = enumerate(zip(*shapes, strict=True))
    return next((axis for axis, found in sizes if len(set(found)) > 1), None)


def _reads(it, overwritten, change=lambda x: 0.3 - 2 * x):
    if not it.bottom or it.layer.is_view:  # To overwrite a view's top is to overwrite its bottom.
        return False
    return not same(it.gradients(), it.gradients(None, overwritten, change))


def reads_bottom(it):
    if not it.plain:
        return _reads(it, lambda fresh: fresh.bottom, torch.zeros_like)
    return _reads(it, lambda fresh: [fresh.bottom[index] for index in it.plain])


def reads_top(it):
    return _reads(it, lambda fresh: fresh.top)


def spoils_itself(it):
    """None where it cannot work in place."""
    if 0 not in it.plain or 0 in it.layer.label_bottoms:
        return None
    if [blob.shape for blob in it.top] != [it.bottom[0].shape]:
        return None
    try:
        in_place = it.again(in_place=True)
    except DefinitionError:
        return None
    if not same(in_place.forward(), it.forward()):  # It has a warning of its own.
        return None
    apart = it.backward()
    it.layer = in_place.layer  # Its traits are those that count.
    return not same(in_place.backward(), apart)


def moves_values(it):
    if not (it.bottom and it.top):
        return False
    given, made = (
        {value for tensor in side for value in tensor.flatten().tolist()}
        for side in (it.inputs, it.forward())
    )
    return given == made


def discontinuous(it):
    """At ties and at round values. Indices and flags count only if the layer says so."""
    if not it.bottom or it.layer.is_loss or it.layer.needs_labels:
        return False
    indices = range(len(it.inputs)) if it.layer.discontinuous else it.plain
    for step in (1, 0.3, 0) if it.layer.discontinuous else (1, 0.3):
        ties = it.changed(lambda x, step=step: x.abs().ceil() * x.sign() * step, indices)
        near = [x + 1e-5 * it.noise(x.shape) if i in indices else x for i, x in enumerate(ties)]
        if not same(it.again().forward(ties), it.again().forward(near), tolerance=0.05):
            return True
    return False


def limited_domain(it):
    if not it.bottom:
        return False
    tops = it.forward(it.changed(lambda x: 10 * it.noise(x.shape)))
    return not all(top.isfinite().all() for top in tops) or _overflows(it)


def _overflows(it):
    return not it.layer.detects and any(
        top.isinf().any() for top in it.forward(it.changed(lambda x: 255 * x))
    )


def _refuses_wild_values(it):
    try:
        it.forward([1000 * it.noise(x.shape) for x in it.inputs])
    except DataError:
        return bool(it.bottom)
    return False


def needs_labels(it):
    layer = it.layer
    return not layer.is_loss and layer.coded_bottom is None and _refuses_wild_values(it)


def fills_once(it):
    if it.bottom or it.layer.params:
        return False
    it.top[0].data = torch.full(it.top[0].shape, -7.0)
    with contextlib.suppress(DataError):
        return bool((it.forward()[0] == -7).all())
    return False


def fed_by_script(it):
    with contextlib.suppress(DataError):
        return not it.bottom and not any(top.any() for top in it.forward())
    return True


def writes_files(it):
    Path("out.h5").unlink(missing_ok=True)
    before = set(Path().rglob("*"))
    with it.net, contextlib.suppress(DataError):
        it.forward()
    return bool(set(Path().rglob("*")) - before)


# A layer that shows one of these must state it, and one of a type's cases must show what it states.
EXACT = [
    param_names,
    changes_params,
    keeps_statistics,
    carried,
    is_view,
    lends_diff,
    data_dependent_axis,
    reads_bottom,
    reads_top,
    spoils_itself,
    moves_values,
    discontinuous,
    limited_domain,
    needs_labels,
    fills_once,
    fed_by_script,
    writes_files,
]


def fresh_tops(it):
    results = it.layer.compute(it.inputs, it.weights)
    held = [*it.inputs, *it.weights, *results[len(it.top) :]]
    places = {tensor.untyped_storage().data_ptr() for tensor in held}
    return all(y.untyped_storage().data_ptr() not in places for y in results[: len(it.top)])


def coded_bottom(it):
    index = it.layer.coded_bottom
    zeros = it.changed(torch.zeros_like, [index])
    return not same(it.again().forward(), it.again().forward(zeros))


def label_bottoms(it):
    diffs = it.gradients()
    return not any(diffs[index].any() for index in it.layer.label_bottoms)


def time_first(it):
    """The first stream does not see the second."""
    second = torch.tensor([1])
    other = it.changed(lambda x: x.index_fill(1, second, 3), [0])
    before, after = it.again().forward()[0], it.again().forward(other)[0]
    return same([before[:, 0]], [after[:, 0]]) and not same([before[:, 1]], [after[:, 1]])


def kinks(it):
    edges = torch.tensor([-99.0, *it.layer.kinks, 99.0])
    middles = (edges[1:] + edges[:-1]) / 2
    inputs = it.changed(lambda x: 5 * x)
    moved = it.gradients(
        inputs, lambda fresh: fresh.bottom, lambda x: middles[torch.bucketize(x, edges) - 1]
    )
    return same(it.gradients(inputs), moved)


def is_activation(it):
    it.forward()
    dx, dy = it.backward()[0], it.top[0].diff
    it.top[0].diff = torch.ones_like(dy)
    it.node.backward()
    return dx.shape == dy.shape and same([dx], [dy * it.bottom[0].diff])


def keeps_sign(it):
    y = it.forward()[0]
    return bool(((y > 0) == (it.inputs[0] > 0))[it.backward()[0] != 0].all())


def saturates(it):
    """None where it does so with other options."""
    trials = (it.changed(lambda x: 1000 * x), it.changed(lambda x: -1000 * x.abs().sort()[0]))
    return any((top == 0).any() for x in trials for top in it.forward(x)) or None


def gives_probabilities(it):
    (top,) = it.forward(it.changed(lambda x: 100 * x))
    return bool(0 <= top.min() <= top.max() <= 1)


def detects(it):
    rows = it.forward()[0]
    return rows.shape[:2] + rows.shape[3:] == (1, 1, 7) and bool((rows[..., 1] >= -1).all())


def is_loss(it):
    return it.forward()[0].shape == ()


def loss_cap(it):
    wrong = 1e6 * torch.eye(4)[3].expand(6, 4)  # The labels are 0 and 1.
    return float(it.forward([wrong, *it.inputs[1:]])[0]) == pytest.approx(it.layer.loss_cap)


def summarizes(it):
    return it.forward()[0].squeeze().dim() < it.inputs[0].squeeze().dim()


def restates(it):
    return len(it.bottom) == 1 and not it.layer.params


def merges(it):
    return len(it.bottom) > 1 or summarizes(it)


def follows_params(it):
    """Parameters of other sizes change its top, or are refused. None if it has none."""
    for blob in it.layer.params:
        blob.reshape((*blob.shape[:-1], 11))
    try:
        shapes = it.layer.top_shapes([blob.shape for blob in it.bottom])
    except DefinitionError:
        return True
    return shapes[0] != it.top[0].shape if it.layer.params else None


# A layer that states one of these must show it. One that does not state it is not tried.
CLAIMS = [
    fresh_tops,
    coded_bottom,
    label_bottoms,
    time_first,
    kinks,
    is_activation,
    keeps_sign,
    saturates,
    gives_probabilities,
    detects,
    is_loss,
    loss_cap,
    summarizes,
    restates,
    merges,
    follows_params,
]
# The builder enforces the counts. The rest have tests with the lints and with users' layers.
ELSEWHERE = {"bottom_count", "top_count", "pairs_records", "runs_user_code", "is_foreign"}
ELSEWHERE |= {"softmax_options"}  # with export's --softmax
ELSEWHERE |= {"own_gradient"}  # with the module, whose gradients must be those of every layer


def _has(value):
    return value is not None and value is not False and value != ()


def faults(kind, fork, checks=(*EXACT, *CLAIMS)):
    found, cases = [], subjects(kind, fork)
    for check in checks:
        trait, results = check.__name__, []
        for it in (case.again() for case in cases):
            if check in CLAIMS and not _has(getattr(it.layer, trait)):
                continue
            shown, stated = check(it), getattr(it.layer, trait)
            if check is spoils_itself and shown is None:
                continue
            results.append((_has(stated), _has(shown)))
            if (
                (check is data_dependent_axis and shown != stated)
                or (check in EXACT and _has(shown) and not _has(stated))
                or (check in CLAIMS and shown is False)
            ):
                found.append(f"{trait} is {stated}, but shows as {shown} with {it.case[1]!r}")
        if any(stated for stated, _ in results) and not any(shown for _, shown in results):
            found.append(f"{trait} is stated, but no case shows it")
    return found


@every_layer
def test_a_layer_does_what_its_traits_say(kind, fork):
    assert not (found := faults(kind, fork)), "\n".join(found)


def test_every_trait_is_checked():
    traits = {name for name in vars(Traits) if not name.startswith("_")}
    assert traits == {check.__name__ for check in EXACT + CLAIMS} | ELSEWHERE


# A trait, a type that would have it wrongly with this value, and a type that has it.
FLIPS = [
    (param_names, "ReLU", ("weight",), "PReLU"),
    (changes_params, "PReLU", True, "BatchNorm"),
    (keeps_statistics, "Bias", True, "BatchNorm"),
    (carried, "TanH", ("name",), "LSTM"),
    (is_view, "Tile", True, "Reshape"),
    (lends_diff, "Reshape", True, "Flatten"),
    (data_dependent_axis, "Filter", 1, "Filter"),
    (reads_bottom, "TanH", True, "BNLL"),
    (reads_top, "BNLL", True, "TanH"),
    (spoils_itself, "Sigmoid", True, "Power"),
    (moves_values, "AbsVal", True, "Concat"),
    (discontinuous, "ReLU", True, "ArgMax"),
    (limited_domain, "BNLL", True, "Log"),
    (needs_labels, "Embed", True, "Accuracy"),
    (fills_once, "HDF5Data", True, "DummyData"),
    (fed_by_script, "DummyData", True, "MemoryData"),
    (writes_files, "Silence", True, "HDF5Output"),
    (fresh_tops, "Split", True, None),
    (coded_bottom, "Crop", 1, None),
    (label_bottoms, "LSTMUnit", (1, 2), None),
    (time_first, "Softmax", True, None),
    (kinks, "BNLL", (0,), None),
    (is_activation, "Softmax", True, None),
    (keeps_sign, "Sigmoid", True, None),
    (saturates, "AbsVal", True, None),
    (gives_probabilities, "TanH", True, None),
    (detects, "ReLU", True, None),
    (is_loss, "ReLU", True, None),
    (loss_cap, "SoftmaxWithLoss", 46.05, None),
    (summarizes, "ReLU", True, None),
    (restates, "Bias", True, None),
    (merges, "ReLU", True, None),
    (follows_params, "Convolution", True, None),
]


@pytest.mark.parametrize(("check", "other", "wrong", "owner"), FLIPS)
def test_a_flipped_trait_is_found(check, other, wrong, owner, monkeypatch):
    trait = check.__name__
    default = False if check is spoils_itself else getattr(Traits, trait)
    for kind, value in [(other, wrong), (owner, default)][: 2 if owner else 1]:
        monkeypatch.setattr(BUILT_IN[kind, "bvlc"], trait, value)
        assert faults(kind, "bvlc", [check])[0].startswith(trait)


def test_every_check_has_a_flip():
    assert [flip[0] for flip in FLIPS] == EXACT + CLAIMS
