"""The layers of the YOLO ports, against plain loops over their formulas."""

import math
import re

import numpy as np
import pytest
import torch

from pycaffe_lite import DataError, DefinitionError
from pycaffe_lite.kernels import centred_boxes, suppression

from support import one_layer
from support.passes import agrees, slopes, through

SIZES = np.array([[0.6, 0.7], [1, 1.4], [1.5, 1], [2, 2.2], [1.1, 1.1]])  # in cells of 3 x 3
BIASES = f"biases: {SIZES.ravel().tolist()}"
# Image, class, centre and size. The first three share a cell.
OBJECTS = [
    (0, 0, 0.4, 0.45, 0.35, 0.45),
    (0, 2, 0.5, 0.6, 0.33, 0.5),
    (0, 1, 0.55, 0.4, 0.6, 0.7),
    (0, 1, 0.85, 0.2, 0.2, 0.25),
    (2, 2, 0.3, 0.8, 0.5, 0.3),
]
LABELS = np.zeros((3, 1, 300, 5))
LABELS[0, 0, :4], LABELS[2, 0, 0] = np.array(OBJECTS)[:4, 1:], OBJECTS[4][1:]
ROWS = [
    [[[n, c + 1, 0, x - w / 2, y - h / 2, x + w / 2, y + h / 2, 0] for n, c, x, y, w, h in OBJECTS]]
]


def predictions(anchors, side=3, seed=0):
    return np.random.default_rng(seed).normal(0, 0.7, (3, anchors, 8, side, side))


def as_map(x):
    return x.reshape(len(x), -1, *x.shape[-2:])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def box_at(v, size, row, column, side=3):
    return np.array([column + sigmoid(v[0]), row + sigmoid(v[1]), *np.exp(v[2:4]) * size]) / side


def measures(a, b):
    """Intersection over union; the hull's share that is empty; the centres' distance; the slant."""
    a, b = np.asarray(a), np.asarray(b)
    edges = np.array([[x[:2] - x[2:] / 2, x[:2] + x[2:] / 2] for x in (a, b)])
    shared = (edges[:, 1].min(0) - edges[:, 0].max(0)).clip(min=0).prod()
    hull, union = edges[:, 1].max(0) - edges[:, 0].min(0), a[2:].prod() + b[2:].prod() - shared
    slant = math.atan(b[2] / b[3]) - math.atan(a[2] / a[3])
    return shared / union, 1 - union / hull.prod(), sum((a - b)[:2] ** 2) / (hull @ hull), slant


def iou(a, b, kind="IOU"):
    plain, empty, distance, slant = measures(a, b)
    term = (2 * slant / math.pi) ** 2
    penalty = {
        "GIOU": empty,
        "DIOU": distance**0.6,
        "CIOU": distance + term**2 / (1 - plain + term + 1e-6),
    }
    return plain - penalty.get(kind, 0)


def ascent(box, truth, kind):
    boxes = (torch.tensor(np.array([each])) for each in (box, truth))
    return centred_boxes.ascent(*boxes, kind)[0].numpy()


@pytest.mark.parametrize("kind", ["IOU", "GIOU", "DIOU", "CIOU"])
def test_the_ascent_is_the_gradient_but_for_darknets_changes(kind):
    for a, b in np.random.default_rng(0).uniform(0.3, 0.55, (8, 2, 4)):
        overlap, empty, distance = (
            slopes(lambda x, i=i, b=b: measures(x, b)[i], a) for i in range(3)
        )
        wanted = (overlap - empty * (kind == "GIOU")) * (1, 1, 2, 2) - distance * (kind[0] in "DC")
        plain, _, share, slant = measures(a, b)
        if kind[0] in "DC":
            wanted[:2] += 2 * distance[:2] + 4 * (b - a)[:2] * share / sum((b - a)[:2] ** 2)
        if kind == "CIOU":
            term = (2 * slant / math.pi) ** 2
            wanted[2:] += (
                term / (1 - plain + term + 1e-6) * 8 / math.pi**2 * slant * a[:1:-1] * (1, -1)
            )
        np.testing.assert_allclose(ascent(a, b, kind), wanted, atol=1e-6)


@pytest.mark.parametrize(
    ("intel", "rescore", "bias_match"), [(0, 1, 1), (0, 0, 0), (1, 1, 1), (1, 0, 0)]
)
def test_region_loss(intel, rescore, bias_match):
    x = predictions(5)
    diff = np.zeros_like(x)
    for n, a, row, column in np.ndindex(3, 5, 3, 3):
        v = x[n, a, :, row, column]
        box, sure = box_at(v, SIZES[a], row, column), sigmoid(v[4])
        if all(iou(box, each[2:]) <= 0.3 for each in OBJECTS if each[0] == n):
            diff[n, a, 4, row, column] = 0.5 * sure**2 * (1 - sure)
    for n, label, *truth in OBJECTS:
        column, row = int(truth[0] * 3), int(truth[1] * 3)
        boxes = [box_at(x[n, a, :, row, column], SIZES[a], row, column) for a in range(5)]
        sizes = SIZES / 3 if bias_match else [box[2:] for box in boxes]
        a = np.argmax([iou([0, 0, *size], [0, 0, *truth[2:]]) for size in sizes])
        v, cells = x[n, a, :, row, column], np.multiply(truth, 3)
        s = sigmoid(v)
        off = np.array([*s[:2] - cells[:2] % 1, *v[2:4] - np.log(cells[2:] / SIZES[a])])
        doubt = (iou(boxes[a], truth) if rescore else 1) - s[4]
        if intel:
            off, doubt = off.clip(-1, 1), 2 * (1 - s[4]) ** 3
        elif not rescore:
            off *= 2 - truth[2] * truth[3]
        off[:2] *= s[:2] * (1 - s[:2])
        classes = 2 * (softmax(v[5:]) - np.eye(3)[label])
        diff[n, a, :, row, column] = [*5 * off, -3 * doubt * s[4] * (1 - s[4]), *classes]
    options = f"""side: 3 num_class: 3 thresh: 0.3 object_scale: 3 class_scale: 2 {BIASES}
        rescore: {rescore} bias_match: {bias_match}"""
    it = through(
        "RegionLoss", f"region_loss_param {{ {options} }}", as_map(x), ROWS if intel else LABELS
    )
    agrees(it.top[0].data, (diff**2).sum() / (1 if intel else 3))
    agrees(it.bottom[0].diff, diff / 3)


MASK = [1, 2, 4]
V3 = f"""yolov3_param {{ num: 3 num_class: 3 anchors_scale: 1 thresh: 0.3 object_scale: 3
    class_scale: 2 mask: {MASK} max_delta: 0.3 {BIASES} %s }}"""


def yolov3_matches(kind):
    for n, label, *truth in OBJECTS:
        likeness = [iou([0, 0, *size / 3], [0, 0, *truth[2:]], kind) for size in SIZES]
        best = int(np.argmax(likeness))
        first = MASK.index(best) if best in MASK else -1
        more = [MASK.index(a) for a in MASK if a != first and likeness[a] > 0.5]
        yield from ((n, place, label, np.array(truth)) for place in [first, *more] if place >= 0)


@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("MSE", ""),
        ("MSE", "use_logic_gradient use_focal_loss"),
        ("IOU", "accumulate"),
        ("GIOU", ""),
        ("DIOU", "accumulate use_logic_gradient"),
        ("CIOU", "accumulate"),
    ],
)
def test_yolov3(kind, flags):
    x, overlaps, logic = predictions(3), [], "logic" in flags
    diff = np.zeros_like(x)
    for n, a, row, column in np.ndindex(3, 3, 3, 3):
        box = box_at(x[n, a, :, row, column], SIZES[MASK[a]], row, column)
        if all(iou(box, each[2:], kind) <= 0.3 for each in OBJECTS if each[0] == n):
            diff[n, a, 4, row, column] = sigmoid(x[n, a, 4, row, column])
    for n, a, label, truth in yolov3_matches(kind):
        column, row = (truth[:2] * 3).astype(int)
        v, d, size = x[n, a, :, row, column], diff[n, a, :, row, column], SIZES[MASK[a]]
        s, box = sigmoid(v), box_at(v, size, row, column)
        if kind == "MSE":
            off = [*s[:2] - truth[:2] * 3 % 1, *v[2:4] - np.log(truth[2:] * 3 / size)]
            d[:4] = np.multiply(off, 5 * (2 - truth[2:].prod()))
        else:
            step = 0.25 * ascent(box, truth, kind) * (1, 1, *np.exp(v[2:4]))
            d[:4] = d[:4] * ("accumulate" in flags) - step.clip(-0.3, 0.3)
            overlaps.append(iou(box, truth, "DIOU" if kind == "IOU" else kind))
        d[4], q = (s[4] - 1) * (3 if logic else 1), s[5 + label]
        if d[5 + label]:
            d[5 + label] = 2 * (q - 0.95)
        elif "focal" in flags:
            d[5:] = (s[5:] - np.eye(3)[label]) * (q - 1) * (2 * q * math.log(q) + q - 1)
        else:
            d[5:] = 2 * (s[5:] - 0.9 * np.eye(3)[label] - 0.05)
    loss = (
        (diff**2).sum()
        if kind == "MSE"
        else (diff[:, :, 4:] ** 2).sum() + (1 - np.mean(overlaps)) / 4
    )
    for c in (0, 1, 4, 5, 6, 7) if logic else ():
        value = x[:, :, c] if c < 2 and kind != "MSE" else sigmoid(x[:, :, c])
        diff[:, :, c] *= value * (1 - value)
    names = ("accumulate", "use_logic_gradient", "use_focal_loss")
    options = f"iou_loss: {kind} " + " ".join(f"{name}: {int(name in flags)}" for name in names)
    it = through("Yolov3", V3 % options, as_map(x), LABELS)
    agrees(it.top[0].data, loss / 3)
    agrees(it.bottom[0].diff, diff / 3)


def test_yolov3_sums_up_every_sixteen_passes(capfd):
    through("Yolov3", V3 % "", np.zeros((3, 24, 3, 3)), LABELS, passes=17)
    count = 16 * len(list(yolov3_matches("IOU"))) // 15
    line = (
        rf"noobj: 0.46875 obj: 0.5 iou: 0\.\d+ cat: 0.5 recall: \S+ recall75: \S+ count: {count}\n"
    )
    assert len(re.findall(line, capfd.readouterr().err)) == 1


def test_a_batch_without_objects_learns_only_the_background():
    it = through("Yolov3", V3 % "iou_loss: GIOU", np.zeros((3, 24, 3, 3)), 0 * LABELS)
    agrees(it.top[0].data, 27 / 4)
    options = f"region_loss_param {{ side: 3 num_class: 3 {BIASES} }}"
    it = through("RegionLoss", options, np.zeros((1, 40, 3, 3)), np.full((1, 1, 1, 8), -1))
    agrees(it.top[0].data, 45 / 256)


@pytest.mark.parametrize(("column", "value"), [(0, 3), (0, -1), (1, 1), (2, math.nan), (4, -0.1)])
def test_a_bad_object_is_named(column, value):
    labels = LABELS.copy()
    labels[2, 0, 0, column] = value
    with pytest.raises(DataError, match="image 2 of the batch has an object of class"):
        through("Yolov3", V3 % "", as_map(predictions(3)), labels)


@pytest.mark.parametrize(
    ("kind", "options", "shapes", "fault"),
    [
        ("Yolov3", V3 % "", [(3, 24, 3, 3), (1, 1, 5, 8)], "yolo_data_type: 1"),
        ("Yolov3", V3 % "", [(3, 25, 3, 3), LABELS.shape], "need 24 channels"),
        ("RegionLoss", "", [(3, 125, 3, 3), LABELS.shape], "needs 10 `biases`"),
        ("RegionLoss", f"region_loss_param {{ {BIASES} }}", [(3, 125, 3, 3), (3, 150)], "300, 5"),
        ("RegionLoss", f"region_loss_param {{ {BIASES} }}", [(3, 125, 3, 3), (1, 1, 1, 8)], "side"),
        ("Reorg", "reorg_param { stride: 2 }", [(1, 6, 4, 4)], "4 must divide"),
        ("Yolov3DetectionOutput", "", [(1, 75, 3, 3)], "mask_group_num: 1"),
    ],
)
def test_refusals(kind, options, shapes, fault):
    with pytest.raises(DefinitionError, match=fault):
        one_layer(kind, options, **dict(zip("ab", shapes, strict=False)))


@pytest.mark.parametrize("reverse", [0, 1])
def test_reorg_has_darknets_order_and_no_gradient(reverse):
    x = np.arange(2 * 8 * 4 * 6.0).reshape(2, 8, 4, 6)
    blocks, plain = np.zeros((2, 2, 8, 12)), np.zeros_like(x)
    for n, c, row, column in np.ndindex(x.shape):
        place = (n, c % 2, 2 * row + c // 4, 2 * column + c // 2 % 2)
        blocks[place], plain[n, c, row, column] = (
            x[n, c, row, column],
            x.reshape(blocks.shape)[place],
        )
    it = through("Reorg", f"reorg_param {{ stride: 2 reverse: {reverse} }}", x, dy=x)
    assert it.top[0].shape == (blocks.shape if reverse else (2, 32, 2, 3))
    agrees(it.top[0].data, blocks if reverse else plain)
    assert not it.bottom[0].diff.any()


def best_of(found, limit):
    """Of (score, class, box), those that overlap no better one."""
    kept = []
    for each in sorted(found, key=lambda each: -each[0]):
        if all(iou(each[2], other[2]) < limit for other in kept):
            kept.append(each)
    return kept


def candidates(x, sizes, classify):
    for a, row, column in np.ndindex(x[:, 0].shape):
        v = x[a, :, row, column]
        box = box_at(v, sizes[a], row, column, x.shape[-1])
        yield from ((sigmoid(v[4]) * p, c, box) for c, p in enumerate(classify(v[5:])))


@pytest.mark.parametrize("third", [False, True])
def test_detections(third):
    maps, rows = [predictions(2), predictions(2, 4, seed=1)], []
    sizes = [SIZES[[3, 4]] / 2, SIZES[[0, 1]]] if third else [SIZES] * 2
    for n in range(3):
        pairs = zip(maps, sizes, strict=True)
        found = [
            y for x, each in pairs for y in candidates(x[n], each, sigmoid if third else softmax)
        ]
        for score, label, box in best_of([each for each in found if each[0] > 0.3], 0.25):
            rows.append([n, label + 1, score, *box[:2] - box[2:] / 2, *box[:2] + box[2:] / 2])
    options = f"num_classes: 3 num_box: 2 confidence_threshold: 0.3 nms_threshold: 0.25 {BIASES}"
    name = "Yolov3" if third else "Yolo"
    options += " mask: [3, 4, 0, 1] anchors_scale: [2, 1]" * third
    block = f"{name.lower()}_detection_output_param {{ {options} }}"
    agrees(through(f"{name}DetectionOutput", block, *map(as_map, maps)).top[0].data, rows)
    nothing = through(f"{name}DetectionOutput", block, *(as_map(x) - 99 for x in maps))
    agrees(nothing.top[0].data, [[n, *[-1] * 6] for n in range(3)])


def test_suppression_across_several_turns():
    over = torch.rand((2, 400, 400), generator=torch.Generator().manual_seed(0)) < 0.004
    over = (over | over.mT).numpy()
    wanted = np.zeros((2, 400), bool)
    for n, box in np.ndindex(2, 400):
        wanted[n, box] = box % 7 and not (over[n, box] & wanted[n]).any()
    valid = (torch.arange(400) % 7 > 0).expand(2, -1)
    found = suppression.survivors(valid, lambda first: torch.from_numpy(over)[[[0], [1]], first])
    assert found.tolist() == wanted.tolist()


def test_eval_detection():
    x, wanted = predictions(5), np.zeros((3, 3 + 180))
    for n in range(3):
        objects, rows, taken = [each for each in OBJECTS if each[0] == n], [], set()
        found = list(candidates(x[n], SIZES, softmax))
        found = [max(found[i : i + 3], key=lambda each: each[0]) for i in range(0, len(found), 3)]
        for score, label, box in sorted(best_of(found, 0.45), key=lambda each: each[1]):
            fits = [(iou(box, each[2:]), each) for each in objects if each[1] == label]
            most, best = max(fits, default=(0, None))
            hit = most >= 0.2
            rows += [label, score, hit and best not in taken, not fits or (hit and best in taken)]
            taken |= {best} if hit else set()
        wanted[n, : 3 + len(rows)] = [*np.bincount([y[1] for y in objects], minlength=3), *rows]
    options = f"side: 3 num_class: 3 num_object: 5 nms: 0.45 threshold: 0.2 {BIASES}"
    it = through("EvalDetection", f"eval_detection_param {{ {options} }}", as_map(x), ROWS)
    assert wanted[:, 5::4].sum() > 2
    agrees(it.top[0].data, wanted)


def test_excitation_lifts_the_boxes_of_the_first_image():
    labels = np.zeros((2, 1, 300, 5))
    labels[:, 0, 0] = 0, 0.5, 0.3, 0.4, 0.2
    it = through("AssistedExcitation", "", np.zeros((2, 2, 4, 5)), labels, np.full((2, 4, 5), 6))
    assert not it.top[0].data.any()
    it.layer.context.progress = 0.5
    it.forward()
    wanted = np.zeros((2, 2, 4, 5))
    wanted[0, :, :2, 1:4] = 3
    agrees(it.top[0].data, wanted)


def test_masks_are_learned_and_scored():
    x, masks = np.array([[[[2.0, -1], [1, -3]], [[-1, -1], [-1, -1]]]]), np.zeros((1, 2, 2, 2))
    masks[0, 0, 0] = 1
    it = through("YoloSeg", "", x, masks)
    agrees(it.top[0].data, (25 * (sigmoid(x) - masks) ** 2).sum())
    agrees(it.bottom[0].diff, 5 * (sigmoid(x) - masks))
    weighted = through("YoloSeg", "", x, masks, [[1, 0]])
    agrees(weighted.bottom[0].diff, 5 * (sigmoid(x) - masks) * (1 + masks * 2 / 3))
    agrees(through("SegmentationEvaluate", "", x > 0, masks).top[0].data, [1 / 3, 0])
    large = masks.repeat(2, 2).repeat(2, 3)
    agrees(through("SegmentationEvaluate", "", x > 0, large).top[0].data, [1 / 3, -1])
