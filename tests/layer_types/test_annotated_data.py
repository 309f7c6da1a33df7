"""SSD's sources and augmentation, where no recorded log reaches."""

import re
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from pycaffe_lite import CaffeError, DataError
from pycaffe_lite.core.context import Context
from pycaffe_lite.data.detection import noise, samplers
from pycaffe_lite.data.detection.colours import Distortion
from pycaffe_lite.data.detection.resizing import Resize
from pycaffe_lite.data.order import Share
from pycaffe_lite.formats import caffe_pb2, prototxt
from pycaffe_lite.net import net_state
from pycaffe_lite.net.net import Net
from pycaffe_lite.rng import RandomStream

from support import boxes, build_net, sources

PIXELS = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
BOX = (0.2, 0.25, 0.6, 0.75)


def message(kind, text):
    return prototxt.parse(text, getattr(caffe_pb2, kind)()).message


def source(transform="", rest="", kind="AnnotatedData", size=1):
    return f"""layer {{ name: "it" type: "{kind}" top: "data" top: "label" {rest}
        transform_param {{ {transform} }}
        data_param {{ source: "db" backend: LMDB batch_size: {size} }} }}"""


def batch(net):
    net.forward()
    return net.blobs["data"].data.numpy().copy(), net.blobs["label"].data.numpy().copy()


def write(objects=((1, *BOX),), encoded=True, pixels=PIXELS):
    sources.write_annotated("db", [(pixels.transpose(2, 0, 1), objects)], encoded)


def plain_pick(sampler, objects, random):
    """One draw at a time."""
    sizes, found = sampler.sampler, []
    limits = {field.name: x for field, x in sampler.sample_constraint.ListFields()}
    for _ in range(sampler.max_trials):
        if sampler.HasField("max_sample") and len(found) == sampler.max_sample:
            break
        [scale] = random.uniform(1, sizes.min_scale, sizes.max_scale)
        [aspect] = random.uniform(1, sizes.min_aspect_ratio, sizes.max_aspect_ratio)
        root = np.sqrt(np.float32(min(max(aspect, float(scale) ** 2), float(scale) ** -2)))
        sides = scale * root, scale / root
        corner = [random.uniform(1, 0, max(1 - side, 0))[0] for side in sides]
        window = [*corner, corner[0] + sides[0], corner[1] + sides[1]]
        values = {
            "jaccard_overlap": [boxes.iou(window, x) for x in objects],
            "sample_coverage": [boxes.shared(window, x) / boxes.area(window) for x in objects],
            "object_coverage": [boxes.shared(window, x) / boxes.area(x) for x in objects],
        }
        name = next(iter(limits), "")[4:]
        low, high = limits.get(f"min_{name}", 0), limits.get(f"max_{name}", 9)
        if not name or any(low <= x <= high for x in values[name]):
            found.append(window)
    return found[random.draw() % len(found)] if found else None


SIZES = "sampler { min_scale: 0.3 min_aspect_ratio: 0.5 max_aspect_ratio: 2 }"


@pytest.mark.parametrize(
    "text",
    [
        "max_trials: 130",
        f"{SIZES} sample_constraint {{ min_jaccard_overlap: 0.6 }} max_sample: 2 max_trials: 150",
        f"{SIZES} sample_constraint {{ min_sample_coverage: 0.4 min_object_coverage: 1 }}",
        "sampler { min_scale: 0.3 } sample_constraint { min_object_coverage: 1 } max_sample: 1",
        f"{SIZES} sample_constraint {{ max_object_coverage: 0.1 }} max_sample: 0",
    ],
)
def test_a_sampler_draws_as_a_plain_loop_does(text):
    sampler = message("BatchSampler", text)
    for seed in range(6):
        objects = boxes.random_boxes(np.random.default_rng(seed), seed % 3).astype(np.float32)
        ours, theirs = RandomStream(seed), RandomStream(seed)
        found = samplers.pick([sampler], objects, ours)
        np.testing.assert_array_equal(found, plain_pick(sampler, objects, theirs))
        assert ours.draw() == theirs.draw()


def test_saturation_hue_and_the_order_of_channels():
    text = """saturation_prob: 1 saturation_lower: 0.5 saturation_upper: 1.5 hue_prob: 1
        hue_delta: 18 random_order_prob: 1"""
    random, wanted = RandomStream(3), PIXELS
    random.draws(3 if random.uniform(1, 0, 1) > 0.5 else 2)  # up to the saturation's chance
    [factor], _, [shift] = random.uniform(1, 0.5, 1.5), random.draw(), random.uniform(1, -18, 18)
    for factors, shifts in (([1, factor, 1], 0), (1, [shift, 0, 0])):
        hsv = np.rint(cv2.cvtColor(wanted, cv2.COLOR_BGR2HSV) * np.float32(factors) + shifts)
        wanted = cv2.cvtColor(hsv.clip(0, 255).astype(np.uint8), cv2.COLOR_HSV2BGR)
    distortion = Distortion(message("DistortionParameter", text))
    # An unseeded rand() starts with 1804289383 and 846930886, which swap the last two.
    np.testing.assert_array_equal(distortion.apply(PIXELS, RandomStream(3)), wanted[..., [0, 2, 1]])


def test_noise_runs_in_the_forks_order():
    text = """decolorize: true gauss_blur: true hist_eq: true erode: true posterize: true
        inverse: true saltpepper: true saltpepper_param { fraction: 0.05 value: [1, 2, 3] }"""
    gray = cv2.equalizeHist(cv2.GaussianBlur(cv2.cvtColor(PIXELS, cv2.COLOR_BGR2GRAY), (7, 7), 1.5))
    gray = 223 - cv2.erode(gray, np.uint8([[0, 1, 0], [1, 1, 1], [0, 1, 0]])) // 64 * 64
    wanted, random = np.dstack([gray] * 3), RandomStream(1)
    for _ in range(30):
        column = random.draw() % 30
        wanted[random.draw() % 20, column] = 1, 2, 3
    found = noise.apply(message("NoiseParameter", text), PIXELS, RandomStream(1))
    np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize(
    ("transform", "shape"),
    [
        ("resize_param { height: 40 width: 50 } crop_h: 36 crop_w: 44 mirror: true", (36, 44)),
        ("resize_param { height: 40 width: 40 resize_mode: FIT_SMALL_SIZE }", (40, 60)),
        (
            """resize_param { height: 60 width: 60 resize_mode: FIT_LARGE_SIZE_AND_PAD
               pad_mode: REPEAT_NEAREST } expand_param { max_expand_ratio: 2 } force_gray: true""",
            (60, 60),
        ),
    ],
)
def test_a_box_stays_on_its_object(transform, shape):
    pixels = np.zeros((20, 30, 3), np.uint8)
    pixels[5:15, 6:18] = 255
    write(pixels=pixels)
    net = build_net(source(transform))
    for _ in range(6):
        data, labels = batch(net)
        left, top, width, height = cv2.boundingRect(np.uint8(data[0, 0] > 127))
        assert data.shape[2:] == shape
        corners = labels[0, 0, 0, 3:7] * np.tile(shape[::-1], 2)
        np.testing.assert_allclose(corners, [left, top, left + width, top + height], atol=1.1)


@pytest.mark.parametrize("mode", ["WARP", "FIT_LARGE_SIZE_AND_PAD", "FIT_SMALL_SIZE"])
@pytest.mark.parametrize("unit", ["", "height_scale: 7 width_scale: 9"])
def test_a_resize_can_be_undone(mode, unit):
    resize = Resize(message("ResizeParameter", f"height: 20 width: 20 resize_mode: {mode} {unit}"))
    found = boxes.random_boxes(np.random.default_rng(0), 9).astype(np.float32)
    for height, width in ((20, 50), (33, 20)):
        moved = resize.boxes(found, height, width)
        moved = resize.in_units(moved, height, width, np.float32([0, 0, 1, 1]))
        wanted = found * [width, height, width, height]
        np.testing.assert_allclose(resize.undone(moved, height, width), wanted, atol=1e-4)


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        ("", [1, 2, 3]),
        ("emit_constraint {}", [1, 2]),
        ("emit_constraint { emit_type: MIN_OVERLAP emit_overlap: 0.6 }", [1]),
    ],
)
def test_which_objects_a_crop_keeps(rule, kept):
    spans = [(0.4, 0.6), (0, 1), (0, 0.3), (0, 0.2)]
    write([(1 + i, left, 0, right, 1) for i, (left, right) in enumerate(spans)])
    _, labels = batch(build_net(source(f"crop_h: 20 crop_w: 16 {rule}"), "TEST"))
    assert labels[0, 0, :, 1].tolist() == kept


def test_a_raw_record_is_not_distorted_and_expands_onto_32():
    write([], encoded=False, pixels=np.full((20, 30, 3), 200, np.uint8))
    steps = "distort_param { brightness_prob: 1 brightness_delta: 30 } crop_size: 20"
    net = build_net(source(f"{steps} expand_param {{ max_expand_ratio: 3 }}", size=6))
    data, labels = batch(net)
    assert set(np.unique(data)) == {32, 200} and labels.tolist() == [[[[-1] * 8]]]


def test_workers_take_turns_and_a_snapshot_goes_on():
    image = PIXELS.transpose(2, 0, 1)
    sources.write_annotated("db", [(image, [(1 + i, *BOX)]) for i in range(5)])
    text = source("distort_param { random_order_prob: 0.9 } mirror: true", size=2)
    definition = prototxt.parse(f"state {{ phase: TRAIN }} {text}", caffe_pb2.NetParameter())
    first, second = (
        Net(definition, replace(Context(RandomStream(seed)), share=Share(1, 2))) for seed in (1, 2)
    )
    assert batch(first)[1][0, 0, :, :2].tolist() == [[0, 2], [1, 4]]
    net_state.load(second, net_state.save(first))
    for _ in range(3):
        np.testing.assert_equal(batch(first), batch(second))


def test_image_data_resizes_too():
    cv2.imwrite("a.png", PIXELS)
    Path("list").write_text("a.png 3")
    resize = "resize_param { height: 7 width: 9 interp_mode: AREA } noise_param { inverse: true }"
    data, _ = batch(build_net(source(resize, 'image_data_param { source: "list" }', "ImageData")))
    wanted = 255 - cv2.resize(PIXELS, (9, 7), interpolation=cv2.INTER_AREA)
    np.testing.assert_array_equal(data[0].transpose(1, 2, 0), wanted)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (source("resize_param { height: 4 }"), "needs a height and a width"),
        (source("resize_param { height: 4 width: 4 }" * 2, kind="Data"), "one resize_param, not 2"),
        (source("resize_param { height: 4 width: 4 }"), 'record "00000000": .* with --encoded'),
        (source("crop_h: 4"), "must be set together"),
        (source("noise_param { convert_to_lab: true }"), "convert_to_lab is not supported"),
        (source("expand_param {}"), "max_expand_ratio must be above 1"),
        (source("distort_param { hue_prob: 1 hue_delta: -1 }"), "0 <= hue_delta"),
        (source("", "annotated_data_param { batch_sampler { sampler { min_scale: 2 } } }"), "1 ne"),
        (source(kind="Data"), "which only AnnotatedData reads"),
        (
            source(
                "crop_h: 2 crop_w: 2", kind="WindowData", rest="window_data_param { batch_size: 1 }"
            ),
            "does not take crop_h",
        ),
        (source("", "video_data_param { modality: RGB }", "VideoData"), "modality is for TSN's"),
    ],
)
def test_refusals(text, words):
    write(encoded=False)
    with pytest.raises(CaffeError, match=words):
        build_net(text)


def test_a_box_that_is_no_number_names_its_record():
    write([(1, 0, 0, np.nan, 1)])
    with pytest.raises(DataError, match=re.escape('db: record "00000000" has a box of class 1')):
        build_net(source())


def test_a_video_skips_frames_resumes_and_ends():
    sources.write_video("a b.avi", range(0, 180, 20))
    video = 'video_data_param { video_type: VIDEO video_file: "a b.avi" skip_frames: 1 }'
    text = source("resize_param { height: 4 width: 6 }", video, "VideoData", size=2)
    with build_net(text) as first, build_net(text) as second:
        data, labels = batch(first)
        assert data.shape == (2, 3, 4, 6) and not labels.any()
        np.testing.assert_allclose(data.mean((1, 2, 3)), [20, 60], atol=4)
        net_state.load(second, net_state.save(first))
        np.testing.assert_allclose(batch(second)[0].mean((1, 2, 3)), [100, 140], atol=4)
        with pytest.raises(DataError, match="has ended, after 9 frames"):
            second.forward()
