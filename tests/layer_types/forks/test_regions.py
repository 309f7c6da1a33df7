"""The layers of region detectors, against plain loops."""

import itertools
import math

import numpy as np
import pytest
import torch

from pycaffe_lite import DataError, DefinitionError
from pycaffe_lite.kernels import region_maxima

from support import one_layer

F = np.float32


def passes(net, dy=None, **inputs):
    """The tops, and the diff of the first bottom."""
    for name, values in inputs.items():
        net.blobs[name].data = torch.tensor(np.asarray(values), dtype=torch.float32)
    node = net.nodes[-1]
    net.forward()
    if dy is not None:
        node.top[0].diff = torch.tensor(dy, dtype=torch.float32)
    net.backward()
    return *(blob.data.numpy() for blob in node.top), node.bottom[0].diff.numpy()


def rounded(x):
    return math.copysign(math.floor(abs(float(x)) + 0.5), x)


def regions(random, axes=2):
    """Also inverted ones, ones beyond the map, and corners at halves."""
    corners = random.integers(-8, 40, (20, 2 * axes)) / 2
    corners[:12] = np.sort(corners[:12].reshape(12, 2, axes), 1).reshape(12, -1)
    return np.column_stack([random.integers(2, size=20), corners]).astype(F)


@pytest.mark.parametrize("grid", [(3, 2), (2, 3, 2)])
def test_roi_pooling_sends_the_gradient_to_the_first_maximum(grid, monkeypatch):
    monkeypatch.setitem(region_maxima._VALUES_AT_ONCE, "cpu", 40)
    random, axes = np.random.default_rng(0), len(grid)
    x, r = random.integers(-3, 3, (2, 3, *(4, 7, 9)[-axes:])).astype(F), regions(random, axes)
    dy = random.normal(size=(20, 3, *grid))
    y, dx = np.zeros_like(dy), np.zeros_like(x)
    for n, c, *cell in np.ndindex(y.shape):
        spans = []
        for axis, column in enumerate((1, 3, 2) if axes == 3 else (2, 1)):
            first, last = (int(rounded(r[n, i] / 2)) for i in (column, column + axes))
            step = F(max(last - first + 1, 1)) / F(grid[axis])
            start, end = math.floor(F(cell[axis]) * step), math.ceil(F(cell[axis] + 1) * step)
            spans.append(range(max(first + start, 0), min(first + end, x.shape[2 + axis])))
        if places := list(itertools.product([int(r[n, 0])], [c], *spans)):
            best = max(places, key=x.__getitem__)
            y[(n, c, *cell)] = x[best]
            dx[best] += dy[(n, c, *cell)]
    options = f"roi_pooling_param {{ pooled_size: {list(grid)} spatial_scale: 0.5 }}"
    net = one_layer("ROIPooling", options, x=x.shape, r=r.shape)
    found = passes(net, dy, x=x, r=r)
    assert (found[0] == y).all() and np.allclose(found[1], dx, atol=1e-5)
    for tracing in (False, True):
        monkeypatch.setattr(torch.jit, "is_tracing", lambda answer=tracing: answer)
        inputs = [torch.from_numpy(x), torch.from_numpy(r)]
        assert (net.layers[-1].compute(inputs, [])[0].numpy() == y).all()


def test_psroi_pooling():
    random = np.random.default_rng(1)
    x, r, dy = random.normal(size=(2, 18, 7, 9)), regions(random), random.normal(size=(20, 2, 3, 3))
    y, dx = np.zeros_like(dy), np.zeros_like(x)
    for n, c, i, j in np.ndindex(y.shape):
        part = [int(r[n, 0]), (c * 3 + i) * 3 + j]
        for column, k in ((2, i), (1, j)):
            first, last = F(rounded(r[n, column]) / 2), F((rounded(r[n, column + 2]) + 1) / 2)
            step = max(last - first, F(0.1)) / F(3)
            ends = math.floor(F(k) * step + first), math.ceil(F(k + 1) * step + first)
            part.append(slice(*(max(end, 0) for end in ends)))
        if size := x[tuple(part)].size:
            y[n, c, i, j] = x[tuple(part)].mean()
            dx[tuple(part)] += dy[n, c, i, j] / size
    options = "psroi_pooling_param { output_dim: 2 group_size: 3 spatial_scale: 0.5 }"
    net = one_layer("PSROIPooling", options, x=x.shape, r=r.shape)
    found = passes(net, dy, x=x, r=r)
    assert np.allclose(found[0], y, atol=1e-5) and np.allclose(found[1], dx, atol=1e-5)
    with pytest.raises(DataError, match="image number 2"):
        passes(net, r=r + np.eye(5)[0])


def overlap(a, b):
    sides = np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])
    shared = (sides + 1).prod() * (sides >= 0).all()
    return shared / ((a[2:] - a[:2] + 1).prod() + (b[2:] - b[:2] + 1).prod() - shared)


@pytest.mark.parametrize(("image", "most"), [([40, 50, 2], 300), ([40, 50, 1, 3], 25)])
def test_proposal(image, most):
    random = np.random.default_rng(2)
    scores, offsets = random.random((1, 8, 8, 9)), random.normal(0, 0.3, (1, 16, 8, 9))
    found = []
    for row, column, k in np.ndindex(8, 9, 4):
        size = np.array([(8, 4), (16, 8), (4, 8), (8, 16)][k])
        moves = offsets[0, 4 * k : 4 * k + 4, row, column]
        centre, half = (
            np.array([column, row]) * 5 + 3 + moves[:2] * size,
            np.exp(moves[2:]) * size / 2,
        )
        box = np.clip([*centre - half, *centre + half], 0, [49, 39] * 2)
        large = (box[2:] - box[:2] + 1 >= np.multiply(3, [image[-1], image[2]])).all()
        found.append((scores[0, 4 + k, row, column] * large, box))
    kept = []
    for score, box in sorted(found, key=lambda each: -each[0])[:250]:
        if len(kept) < most and all(overlap(box, other[1:5]) <= 0.3 for other in kept):
            kept.append(np.array([0, *box, score]))
    options = f"""proposal_param {{ feat_stride: 5 base_size: 6 min_size: 3 ratio: [0.5, 2]
        scale: [1, 2] pre_nms_topn: 250 post_nms_topn: {most} nms_thresh: 0.3 }}"""
    net = one_layer("Proposal", options, "yz", s=scores.shape, o=offsets.shape, i=(1, len(image)))
    boxes, best, _ = passes(net, s=scores, o=offsets, i=[image])
    np.testing.assert_allclose(np.column_stack([boxes, best]), kept, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "options", "divisor"),
    [
        ("SmoothL1Loss", "", 2),
        ("SmoothL1Loss", "normalization: NONE", 1),
        ("SmoothL1Loss", "normalization: VALID", 4),
        ("SmoothL1LossOHEM", "", 4),
        ("SmoothL1LossOHEM", "normalize: false", 2),
        ("SmoothL1LossOHEM", "normalization: PRE_FIXED pre_fixed_normalizer: 8", 8),
    ],
)
def test_one_weight_does_not_scale_the_gradient(kind, options, divisor):
    net = one_layer(kind, f"loss_param {{ {options} }}", **dict.fromkeys("abw", (2, 1, 2)))
    loss, dx = passes(net, a=[0.2, -3, 1, 5], w=[2, 0.5, 0, 1])
    assert loss == pytest.approx((0.08 + 1 + 4.5) / divisor)
    assert dx.flatten() * divisor == pytest.approx([0.4, -1, 0, 1])


def test_intels_smooth_l1_loss_can_leave_out_the_divisor():
    net = one_layer("SmoothL1Loss", "loss_param { normalization: NONE }", a=(2, 1), b=(2, 1))
    loss, dx = passes(net, a=[0.5, -3])
    assert loss == 0.125 + 2.5 and dx.tolist() == [[0.5], [-1]]


def test_the_losses_of_each_region():
    net = one_layer("SmoothL1Loss", "loss_weight: [1, 0]", "yz", a=(2, 2), b=(2, 2))
    assert passes(net, a=[0.5, -3, 2, 0])[1].tolist() == [[[[2.625]]], [[[1.5]]]]
    options = """loss_weight: [1, 0, 0]
        loss_param { ignore_label: -1 normalization: PRE_FIXED pre_fixed_normalizer: 4 }"""
    net = one_layer("SoftmaxWithLossOHEM", options, "ypz", x=(3, 2), t=(3,))
    given = np.array([[0.5, 0.5], [0.9, 0.1], [0.2, 0.8]])
    loss, p, each, dx = passes(net, x=np.log(given), t=[-1, 1, 1])
    assert np.allclose(p, given) and np.allclose(each, -np.log([1, 0.1, 0.8]))
    assert np.allclose(loss, each.sum() / 4)
    assert np.allclose(4 * dx, [[0, 0], [0.9, -0.9], [0.2, -0.2]])


def test_the_costliest_regions_of_each_image_stay():
    options = "box_annotator_ohem_param { roi_per_img: 2 ignore_label: 9 }"
    net = one_layer("BoxAnnotatorOHEM", options, "yz", r=(7, 5), e=(7,), t=(7,), w=(7, 2))
    r = np.outer([2, 0, 2, 2, 0, 0, 1], np.ones(5))
    labels, weights, _ = passes(net, r=r, e=[1, 5, 3, 2, 4, 4, 0], t=range(7), w=np.ones((7, 2)))
    assert labels.flatten().tolist() == [9, 1, 2, 3, 4, 9, 6]
    assert weights.sum((1, 2, 3)).tolist() == [0, 2, 2, 2, 2, 0, 2]


@pytest.mark.parametrize("gamma", [0, 0.5, 2])
def test_the_second_forks_focal_loss(gamma):
    options = f"""focal_loss_param {{ type: ORIGIN beta: 3 gamma: {gamma} alpha: 0.4 }}
        softmax_param {{ axis: 2 }} loss_param {{ ignore_label: 7 }}"""
    x = torch.linspace(-3, 9, 12).sin().view(1, 3, 4).double().requires_grad_()
    p = x.softmax(2)[0, [0, 2], [3, 1]]
    expected = (-0.4 * (1 - p) ** gamma * p.log()).mean()
    expected.backward()
    net = one_layer("FocalLoss", options, x=(1, 3, 4), t=(1, 3))
    loss, dx = passes(net, x=x.detach(), t=[3, 7, 1])
    assert np.allclose(loss, expected.item()) and np.allclose(dx, x.grad, atol=1e-6)
    assert not passes(net, x=1000 * torch.eye(4)[:3], t=[0, 1, 2])[1].any()


@pytest.mark.parametrize(
    ("kind", "options", "shapes", "words"),
    [
        ("ROIPooling", "roi_pooling_param { pooled_size: [1, 2, 3] }", [(1, 5)], "1 or 2 values"),
        ("PSROIPooling", "psroi_pooling_param { output_dim: 1 group_size: 2 }", [(1, 5)], "scale"),
        ("Proposal", "proposal_param { ratio: 1 scale: 8 }", [(1, 4), (1, 3)], "1 anchors"),
        ("SmoothL1LossOHEM", "smooth_l1_loss_param { sigma: 3 }", [(1, 16)], "no sigma"),
    ],
)
def test_refusals(kind, options, shapes, words):
    with pytest.raises(DefinitionError, match=words):
        one_layer(kind, options, x=(1, 4, 2, 2), **dict(zip("ab", shapes, strict=False)))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("ROIPooling", "roi_pooling_param { pooled_size: 2 }"),
        ("PSROIPooling", "psroi_pooling_param { output_dim: 1 group_size: 2 spatial_scale: 1 }"),
    ],
)
def test_an_image_may_have_no_regions(kind, options):
    y, dx = passes(one_layer(kind, options, x=(1, 4, 3, 3), r=(0, 5)))
    assert len(y) == 0 and not dx.any()
