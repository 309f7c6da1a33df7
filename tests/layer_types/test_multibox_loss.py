"""MultiBoxLoss's options against plain loops over priors and boxes."""

import math
from pathlib import Path

import numpy as np
import pytest
import torch

from pycaffe_lite import DataError, DefinitionError
from pycaffe_lite.formats import run_state
from pycaffe_lite.net import net_state

from support import TRAIN, copy_case, one_layer, replace_in
from support.boxes import iou, random_boxes

IMAGES, PRIORS, VARIANCE = 3, 40, np.array([0.1, 0.1, 0.2, 0.2])


def loss_net(options, classes=3, extra=""):
    sets = classes if "share_location: false" in options else 1
    return one_layer(
        "MultiBoxLoss",
        f"multibox_loss_param {{ num_classes: {classes} {options} }} {extra}",
        loc=(IMAGES, PRIORS * 4 * sets),
        conf=(IMAGES, PRIORS * classes),
        priors=(1, 2, PRIORS * 4),
        labels=(1, 1, 6, 8),
    )


def feed(net, seed, images=(2, 0, 0, 2, 0, 2)):
    random, node = np.random.default_rng(seed), net.nodes[-1]
    priors = random_boxes(random, PRIORS) * 1.2 - 0.1
    labels = np.zeros((6, 8))
    labels[:, 0], labels[:, 1], labels[:, 7] = images, [1, 2, 1, 2, 2, 1], [0, 0, 1] * 2
    labels[:, 3:7] = random_boxes(random, 6)
    labels[1, 3:7] = labels[2, 3:7] * 1.02  # Two objects want one prior.
    values = [random.normal(size=blob.shape) * 0.7 for blob in node.bottom[:2]]
    values += [np.array([priors, np.tile(VARIANCE, (PRIORS, 1))]), labels]
    for blob, value in zip(node.bottom, values, strict=True):
        blob.data = torch.tensor(value, dtype=torch.float32).reshape(blob.shape)
    return values


def centre_and_size(box):
    return (box[:2] + box[2:]) / 2, box[2:] - box[:2]


def encoded(o, box, prior):
    (centre, size), (own_centre, own_size) = centre_and_size(prior), centre_and_size(box)
    if o.code_type == 2:
        return np.array([*(own_centre - centre) / size, *np.log(own_size / size)])
    return (box - prior) / (1 if o.code_type == 1 else np.tile(size, 2))


def decoded(o, offsets, prior):
    offsets, (centre, size) = (
        offsets * (o.encode_variance_in_target or VARIANCE),
        centre_and_size(prior),
    )
    if o.code_type == 2:
        centre, size = centre + offsets[:2] * size, size * np.exp(offsets[2:])
        return np.array([*centre - size / 2, *centre + size / 2])
    return prior + offsets * (1 if o.code_type == 1 else np.tile(size, 2))


def matched(o, tried, objects):
    """Prior -> row of labels, and the priors that may be negatives."""
    usable = [
        p for p, box in enumerate(tried)
        if not (o.ignore_cross_boundary_bbox and (min(box) < 0 or max(box) > 1))
    ]  # fmt: skip
    pairs = [(-iou(tried[p], row[3:7]), p, g) for p in usable for g, row in enumerate(objects)]
    pairs, found = sorted(pair for pair in pairs if -pair[0] > 1e-6), {}
    for _, p, g in pairs:
        if p not in found and g not in found.values():
            found[p] = g
    for value, p, g in pairs:
        if o.match_type == o.PER_PREDICTION and -value >= o.overlap_threshold:
            found.setdefault(p, g)
    far = [p for p in usable if all(iou(tried[p], row[3:7]) < o.neg_overlap for row in objects)]
    return {p: objects[g] for p, g in found.items()}, usable, far


def box_term(o, offsets, prior, row):
    wanted = encoded(o, row[3:7], prior)
    gaps = (
        (offsets - wanted) / VARIANCE
        if o.encode_variance_in_target
        else offsets - wanted / VARIANCE
    )
    if o.bp_inside:
        box = prior if o.use_prior_for_matching else decoded(o, offsets, prior)
        gaps = gaps * ((box >= 0) & (box <= 1))
    if o.loc_loss_type == o.L2:
        return sum(gaps**2 / 2), gaps
    return sum(x * x / 2 if abs(x) < 1 else abs(x) - 0.5 for x in gaps), gaps.clip(-1, 1)


def class_term(o, scores, targets):
    if o.conf_loss_type == o.SOFTMAX:
        p = np.exp(scores) / np.exp(scores).sum()
        return -math.log(p @ targets), p - targets
    p = 1 / (1 + np.exp(-scores))
    return -sum(targets * np.log(p) + (1 - targets) * np.log(1 - p)), p - targets


def mined(o, costs, count, boxes):
    ranked = sorted(costs, key=lambda p: -costs[p])
    if not o.HasField("nms_param"):
        return ranked[:count]
    kept = []
    for p in ranked[: None if o.nms_param.top_k < 0 else o.nms_param.top_k]:
        if iou(boxes[p], boxes[p]) and all(
            iou(boxes[p], boxes[k]) <= o.nms_param.nms_threshold for k in kept
        ):
            kept.append(p)
    return kept[:count]


def reference(o, loc, conf, priors, labels):
    """The summed loss, its slopes for both bottoms, and the number of matches."""
    classes, background, priors = o.num_classes, o.background_label_id, priors[0]
    loc, conf = loc.reshape(IMAGES, PRIORS, -1, 4), conf.reshape(IMAGES, PRIORS, classes)
    total, count, d_loc, d_conf, hot = (
        0,
        0,
        np.zeros_like(loc),
        np.zeros_like(conf),
        np.eye(classes),
    )
    logistic = o.conf_loss_type == o.LOGISTIC
    targets = np.full(conf.shape, float(background)) if logistic else conf * 0 + hot[background]
    counted = set() if o.mining_type else set(np.ndindex(IMAGES, PRIORS))
    for i in range(IMAGES):
        objects = [row for row in labels if row[0] == i and (o.use_difficult_gt or not row[7])]
        for c in range(loc.shape[2]) if objects else ():
            moved = [decoded(o, loc[i, p, c], priors[p]) for p in range(PRIORS)]
            own = [row for row in objects if o.share_location or row[1] == c]
            found, usable, far = (
                matched(o, priors, objects) if o.use_prior_for_matching else matched(o, moved, own)
            )
            found = {p: row for p, row in found.items() if o.share_location or row[1] == c}
            label = {p: 1 if o.map_object_to_agnostic else int(row[1]) for p, row in found.items()}
            if o.mining_type:
                hard = o.mining_type == o.HARD_EXAMPLE
                costs = {
                    p: class_term(o, conf[i, p], hot[label.get(p, background)])[0]
                    + (box_term(o, loc[i, p, 0], priors[p], found[p])[0] if p in found else 0)
                    for p in (range(PRIORS) if hard else set(far) - set(found))
                }
                most = o.sample_size if hard else int(len(found) * o.neg_pos_ratio)
                chosen = mined(o, costs, most, priors if o.use_prior_for_nms else moved)
                for p in set(chosen) & set(usable) - set(found):
                    counted.add((i, p))
                    targets[i, p, background] = 1
                found = {p: row for p, row in found.items() if p in chosen or not hard}
            for p, row in found.items():
                cost, slopes = box_term(o, loc[i, p, c], priors[p], row)
                total, d_loc[i, p, c] = total + o.loc_weight * cost, o.loc_weight * slopes
                count += 1
                counted.add((i, p))
                if not logistic:
                    targets[i, p] = hot[label[p]]
                else:
                    start = i * PRIORS * (classes if o.mining_type else 1)
                    targets.flat[start + p * classes + label[p]] = 1
    for i, p in counted:
        cost, d_conf[i, p] = class_term(o, conf[i, p], targets[i, p])
        total += cost
    return total, d_loc, d_conf, count


HARD = "mining_type: HARD_EXAMPLE sample_size: 9"
APART = "share_location: false mining_type: NONE"
OPTIONS = [
    "",
    "code_type: CORNER_SIZE loc_weight: 0.3 use_difficult_gt: false neg_pos_ratio: 1.5",
    "code_type: CENTER_SIZE encode_variance_in_target: true bp_inside: true neg_overlap: 0.2",
    "use_prior_for_matching: false bp_inside: true overlap_threshold: 0.3 loc_loss_type: L2",
    "ignore_cross_boundary_bbox: true match_type: BIPARTITE do_neg_mining: true",
    f"{HARD} ignore_cross_boundary_bbox: true conf_loss_type: LOGISTIC",
    f"{HARD} nms_param {{ nms_threshold: 0.4 top_k: 20 }} code_type: CENTER_SIZE",
    "nms_param { nms_threshold: 0.3 top_k: -1 } use_prior_for_nms: true",
    "nms_param { nms_threshold: 0.3 }",
    APART,
    f"{APART} use_prior_for_matching: false overlap_threshold: 0.2",
    "mining_type: NONE conf_loss_type: LOGISTIC",
    "conf_loss_type: LOGISTIC background_label_id: 3",
    "map_object_to_agnostic: true",
]


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("options", OPTIONS)
def test_the_loss_and_its_slopes(options, seed):
    net = loss_net(options, 2 if "agnostic" in options else 4, "loss_weight: 2")
    node, values = net.nodes[-1], feed(net, seed)
    total, *slopes, count = reference(node.layer.definition.multibox_loss_param, *values)
    assert count and float(net.forward()) == pytest.approx(2 * total / count, rel=1e-5)
    net.backward()
    for blob, wanted in zip(node.bottom, slopes, strict=False):
        np.testing.assert_allclose(blob.diff.ravel(), 2 * wanted.ravel() / count, atol=2e-5)


@pytest.mark.parametrize(
    ("mode", "divisor"),
    [("normalization: FULL", 120), ("normalize: false", 3), ("normalization: NONE", 1)],
)
def test_the_divisor_and_a_term_that_is_left_out(mode, divisor):
    net = loss_net("", extra=f"loss_param {{ {mode} }} propagate_down: [false, true, false, false]")
    options = net.layers[-1].definition.multibox_loss_param
    without_boxes = type(options)(num_classes=3, loc_weight=0)
    total = reference(without_boxes, *feed(net, 0))[0]
    assert float(net.forward()) == pytest.approx(total / divisor, rel=1e-5)


def test_a_batch_without_objects_costs_nothing():
    net = loss_net("")
    feed(net, 0, images=-1)
    assert float(net.forward()) == 0
    net.backward()
    assert not any(blob.diff.any() for blob in net.nodes[-1].bottom[:2])


def test_only_backward_forgets_the_matches_while_they_fit():
    def second_loss(between, **second):
        net = loss_net("")
        feed(net, 0)
        net.forward()
        net = between(net) or net
        feed(net, 1, **second)
        return float(net.forward())

    def resumed(net):
        other = loss_net("")
        net_state.load(
            other, run_state.decode(run_state.encode({"net": net_state.save(net)}))["net"]
        )
        return other

    stale, fresh = second_loss(lambda net: None), second_loss(lambda net: net.backward())
    assert second_loss(resumed) == stale != fresh
    assert second_loss(lambda net: None, images=1) == second_loss(lambda x: x.backward(), images=1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("do_neg_mining: false", "contradicts mining_type"),
        ("share_location: false", "mining_type: NONE"),
        ("background_label_id: 3", "below num_classes"),
        ("map_object_to_agnostic: true", "needs 2 classes"),
        ("mining_type: HARD_EXAMPLE sample_size: 0", "sample_size is 0"),
    ],
)
def test_options_that_the_fork_refuses(options, words):
    with pytest.raises(DefinitionError, match=words):
        loss_net(options)


def test_a_class_out_of_range_is_refused():
    net = loss_net("", classes=2)
    feed(net, 0)
    with pytest.raises(DataError, match=r"image \d of the batch .* class 2, but num_classes is 2"):
        net.forward()


def test_a_bad_class_is_traced_to_its_record(cli):
    copy_case("ssd/plain")
    replace_in("net.prototxt", "num_classes: 4", "num_classes: 4 background_label_id: 3")
    assert 'record "00000000_images/00.png" has an object of class 3' in cli(*TRAIN).refusal()
    assert not list(Path().glob("*.caffemodel"))
