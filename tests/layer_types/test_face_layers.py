"""The layers of the forks for faces, against plain loops over their formulas."""

import math

import numpy as np
import pytest

from pycaffe_lite import DataError, DefinitionError

from support import build_net, input_layer, one_layer
from support.passes import agrees, slopes, through

RANDOM = np.random.default_rng(3)
COS, DY = RANDOM.uniform(-0.9, 0.9, (2, 6, 4))
LABELS = [0, 1, 2, 3, 1, 2]
COS[range(6), LABELS] = [-0.95, -0.4, 0.1, 0.5, 0.8, 0.95]


def with_margin(x, own, rest=lambda v: v):
    return np.array(
        [[(own if j == y else rest)(v) for j, v in enumerate(x[i])] for i, y in enumerate(LABELS)]
    )


@pytest.mark.parametrize("m", [1, 2, 3, 4])
def test_large_margin_and_its_true_gradient(m):
    x, w = np.random.default_rng(m).normal(size=(2, 6, 2))
    w, blend = w[:4], 8 * (1 + 0.5 * 3) ** -2

    def scores(x, w):
        y = x @ w.T
        for i, label in enumerate(LABELS):
            length = np.linalg.norm(x[i]) * np.linalg.norm(w[label])
            angle = math.acos(y[i, label] / length)
            k = int(m * angle / math.pi)
            psi = (-1) ** k * math.cos(m * angle) - 2 * k
            y[i, label] = (blend * y[i, label] + length * psi) / (1 + blend)
        return y

    options = f"num_output: 4 type: {m - 1} base: 8 gamma: 0.5 power: 2 iteration: 1"
    block = f"largemargin_inner_product_param {{ {options} }}"
    it = through("LargeMarginInnerProduct", block, x, LABELS, tops=2, dy=DY, params=[w], passes=2)
    agrees(it.top[0].data, scores(x, w))
    agrees(it.top[1].data, blend)
    agrees(it.layer.params[0].data, w)
    agrees(it.bottom[0].diff, slopes(lambda x: (scores(x, w) * DY).sum(), x))
    agrees(it.layer.params[0].diff, slopes(lambda w: (scores(x, w) * DY).sum(), w))


RESCALE = "LabelSpecificRescale", "label_specific_rescale_param { negative_weight: 3 %s }"


@pytest.mark.parametrize(
    ("kind", "block", "options", "own"),
    [
        (*RESCALE, "positive_weight: 2", lambda v: 2 * v),
        (
            *RESCALE,
            "positive_weight: 2 bias_fix: true for_ip: true",
            lambda v: 2 * v - 1 if v > 0 else v,
        ),
        (*RESCALE, "positive_weight: 2 power_on_positive: true", lambda v: v * abs(v)),
        (*RESCALE, "positive_weight_base: 8 gamma: 1 iteration: 2", lambda v: 2 * v),
        (*RESCALE, "positive_weight_base: 8 positive_weight_max: 5", lambda v: 5 * v),
        (*RESCALE, "positive_weight_base: 1 positive_weight_min: 5", lambda v: 5 * v),
        (
            "CosinAddm",
            "cosin_add_m_param { %s }",
            "m: 0.4",
            lambda v: math.cos(math.acos(v) + 0.4) if v > -0.92 else v - 0.4 * math.sin(0.4),
        ),
        (
            "CombinedMargin",
            "combined_margin_param { %s }",
            "m1: 1.5 m2: 0.3 m3: 0.2",
            lambda v: math.cos(1.5 * math.acos(v) + 0.3) - 0.2,
        ),
    ],
)
def test_margins(kind, block, options, own):
    def changed(x):
        return with_margin(x, own, lambda v: v * (3 if kind == RESCALE[0] else 1))

    it = through(kind, block % options, COS, LABELS, dy=DY)
    agrees(it.top[0].data, changed(COS))
    agrees(it.bottom[0].diff, slopes(lambda x: (changed(x) * DY).sum(), COS))


def test_label_margin_keeps_the_forks_faults():
    c = math.cos(1)
    it = through("LabelMargin", "label_margin_param { bias: 1 }", COS, LABELS, dy=DY)
    assert it.top[0].shape == (6, 4, 1, 1)
    agrees(it.top[0].data, with_margin(COS, lambda v: c * (v - (1 - v * v) ** 0.5) if v > c else v))
    slope = with_margin(COS, lambda v: -c * (v + (1 - v * v) ** 0.5) if v > c else 1, lambda v: 1)
    agrees(it.bottom[0].diff, DY * slope)


def test_a_test_copies_the_scores_and_a_negative_label_does_for_combined_margin():
    options = RESCALE[1] % "positive_weight: 2"
    agrees(through(RESCALE[0], f"phase: TEST {options}", COS, [99] * 6).top[0].data, COS)
    agrees(through("CombinedMargin", "", COS, [-1] * 6).top[0].data, COS)
    with pytest.raises(DataError, match="label 4"):
        through("CombinedMargin", "", COS, [4] * 6)


@pytest.mark.parametrize("lengths", [None, [5, 6, 7, 8, 9, 10]])
def test_global_margin_moves_to_the_nearest_mode(lengths):
    x = with_margin(COS / 20, lambda v: 0.5 if v > -0.03 else -0.5)
    s = np.array(lengths or [9] * 6, float)
    smooth = [
        math.log(sum(math.exp(s[i] * v) for j, v in enumerate(x[i]) if j != y)) / s[i]
        for i, y in enumerate(LABELS)
    ]
    leads = x[range(6), LABELS] - smooth
    m = 0.9 * 0.35 + 0.1 * leads[abs(leads - 0.35) < 0.1].mean()
    bottoms, options = [x, LABELS, *[s] * bool(lengths)], "scale_param { max_value: 9 }"
    it = through("GlobalLSEMargin", options, *bottoms, tops=2, dy=DY, params=[[30], [0.35]])
    moved, best = with_margin(x, lambda v: v - m), with_margin(x, lambda v: -1).max(1)
    agrees(it.top[0].data, moved * s[:, None])
    agrees(it.top[1].data, [s.mean(), 1 / 3, np.mean(smooth), best.mean(), m])
    agrees(it.layer.params[1].data, m)
    agrees(it.bottom[0].diff, DY * s[:, None])
    if lengths:
        agrees(it.bottom[2].diff, (DY * moved).sum(1))
    else:
        agrees(it.layer.params[0].diff, (DY * moved).sum())


def test_mtcnn_loss_reports_a_running_sum():
    a, b, labels = [[1, 0], [9, 9], [0, 2], [3, 0]], np.zeros((4, 2)), [1, 0, -1, 1]
    it = through("MTCNNEuclideanLoss", "loss_param { ignore_label: 0 }", a, b, labels)
    agrees(it.top[0].data, (1 + 5 + 14) / 2 / 3)
    agrees(it.bottom[0].diff, np.array([[1, 0], [0, 0], [0, 2], [3, 0]]) / 4)
    agrees(through("MTCNNEuclideanLoss", "", a, b).top[0].data, 176 / 8)
    with pytest.raises(DefinitionError, match="both ignore_label and labels"):
        through("MTCNNEuclideanLoss", "", a, b, labels)


def test_hotspot():
    options = "hotspot_param { data_height: 8 data_width: 20 gaussian_std: 0.7 }"
    it = through("Hotspot", options, [[-6, 1, 2, -4]], np.zeros((1, 1, 4, 5)))
    wanted = np.zeros((2, 4, 5))
    for point, (x, y) in enumerate([(1, 2.5), (3, 0)]):
        for row, column in np.ndindex(4, 5):
            heat = math.exp(-((x - column) ** 2 + (y - row) ** 2) / 0.98) / 0.98 / math.pi
            wanted[point, row, column] = heat * (heat > 1e-4)
    agrees(it.top[0].data, wanted, 1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"class_weight": [1, 2, 3, 4]},
        {"label_smooth_factor": 0.3},
        {"cutting_point": 0.3},
        {"cutting_point": 0.3, "hard_mining_label": 1, "hard_ratio": 0.5},
        {"hard_ratio": 0.5},
    ],
)
def test_softmax_loss_with_weights(options):
    weights, by_class = [1, 2, 0.5, 3, 1, 2], options.get("class_weight", [1] * 4)
    smoothing, costs, errors = options.get("label_smooth_factor", 0), [], []
    mined = [options.get("hard_mining_label", y) == y for y in LABELS]
    for i, y in enumerate(LABELS):
        p, target = np.exp(COS[i]) / np.exp(COS[i]).sum(), np.full(4, smoothing / 3)
        target[y] = 1 - smoothing
        p = np.eye(4)[y] if mined[i] and p[y] > options.get("cutting_point", 1) else p
        weights[i] *= y != 3
        costs.append(-weights[i] * by_class[y] * target @ np.log(p.clip(min=1e-38)))
        errors.append((p - target) * by_class[y])
    least = sorted(costs)[int(6 * (1 - options.get("hard_ratio", 1)))]
    left = np.array(
        [w * (cost >= least or not m) for w, cost, m in zip(weights, costs, mined, strict=True)]
    )
    text = " ".join(f"{name}: {value}" for name, value in options.items())
    block = f"loss_param {{ ignore_label: 3 }} softmax_param {{ {text} }}"
    it = through("SoftmaxWithLoss", block, COS, LABELS, [1, 2, 0.5, 3, 1, 2])
    agrees(
        it.top[0].data,
        sum(costs) / sum(w * by_class[y] for w, y in zip(weights, LABELS, strict=True)),
    )
    agrees(it.bottom[0].diff, np.array(errors) * left[:, None] / left.sum())


def test_other_softmax_losses_refuse_those_options():
    with pytest.raises(DefinitionError, match="caffe-windows takes label_smooth_factor"):
        one_layer("FocalLoss", "softmax_param { label_smooth_factor: 0.1 }", x=(2, 3), label=(2,))


@pytest.mark.parametrize(("centres", "divides"), [(0, 1), (1, 0), (0, 0)])
def test_batch_norm_without_a_step(centres, divides):
    def normalized(x):
        x = x - centres * x.mean(0)
        return x / np.sqrt((x * x).mean(0) + 1e-5) ** divides

    flags = f"disable_mean: {1 - centres} disable_variance: {1 - divides}"
    it = through("BatchNorm", f"batch_norm_param {{ {flags} }}", COS, dy=DY)
    agrees(it.top[0].data, normalized(COS))
    agrees(it.bottom[0].diff, slopes(lambda x: (normalized(x) * DY).sum(), COS))
    stored = [centres * COS.mean(0), divides * (COS * COS).sum(0) / 5, 1]
    for blob, wanted in zip(it.layer.params, stored, strict=True):
        agrees(blob.data, wanted)


def test_inner_distance_has_a_bias_only_with_a_second_param_block():
    options, w = "inner_distance_param { num_output: 4 bias_filler { value: 2 } }", DY[:4]
    assert len(through("InnerDistance", options, COS).layer.params) == 1
    it = through("InnerDistance", f"param {{}} param {{}} {options}", COS, dy=DY, params=[w])
    agrees(it.top[0].data, ((COS[:, None] - w) ** 2).sum(2) + 2)
    agrees(it.layer.params[1].diff, DY.sum(0))


def test_dropout_by_the_root():
    options = "dropout_param { dropout_ratio: 0.75 sqrt_scale: true }"
    assert through("Dropout", options, np.ones(99)).top[0].data.unique().tolist() == [0, 2]


def test_msra_allows_for_a_leak():
    def weights(options):
        block = (
            f'inner_product_param {{ num_output: 3 weight_filler {{ type: "msra" {options} }} }}'
        )
        layer = f'layer {{ name: "a" type: "InnerProduct" bottom: "x" top: "y" {block} }}'
        return build_net(input_layer(x=(1, 5)) + layer).layers[1].params[0].data

    agrees(weights("alpha: 0.75"), weights("").numpy() / 1.25)
