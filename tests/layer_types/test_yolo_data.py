"""MobileNet-YOLO's AnnotatedData, and whole runs of the YOLO ports."""

import re
from pathlib import Path

import numpy as np
import pytest

from pycaffe_lite import DataError, DefinitionError, export_model
from pycaffe_lite.data import images
from pycaffe_lite.data.sources.db import databases
from pycaffe_lite.formats.caffe_pb2 import AnnotatedDatum
from pycaffe_lite.rng import RandomStream

from support import build_net, input_layer
from support.exports import randomized
from support.passes import assert_source_resumes, batches_of

SIZES = " ".join(f"resize_param {{ prob: 0.5 height: {n} width: {n} }}" for n in (16, 24))
ONE_SIZE = "resize_param { height: 16 width: 16 }"
MASKS = 'single_class: false label_map_file: "map" seg_scales: 4'


@pytest.fixture(autouse=True)
def records():
    """A red box of class 2 in the top left quarter, and a difficult one of class 1, in black."""
    image = np.zeros((3, 32, 32), np.uint8)
    image[2, :16, :16] = 255
    record = AnnotatedDatum(type=AnnotatedDatum.BBOXandSeg)
    record.datum.data, record.datum.encoded = images.encode(image, "png"), True
    record.datum.seg_label = images.encode(image[2:] // 127, "png")
    record.annotation_group.add(group_label=2).annotation.add(bbox={"xmax": 0.5, "ymax": 0.5})
    hard = {"xmin": 0.5, "ymin": 0.75, "xmax": 1, "ymax": 1, "difficult": True}
    record.annotation_group.add(group_label=1).annotation.add(bbox=hard)
    databases.write("set", "lmdb", [(b"a", record.SerializeToString())])
    items = [f'item {{ name: "{n}" label: {n} label_id: {x} }}' for n, x in enumerate([2, 0, 1])]
    Path("map").write_text("\n".join(items))


def reader(options, transform="", tops="data label", size=2):
    return f"""layer {{ name: "{tops.split()[0]}" type: "AnnotatedData" top: {tops.split()}
        data_param {{ source: "set" batch_size: {size} backend: LMDB }}
        transform_param {{ scale: 0.004 {transform} }} annotated_data_param {{ {options} }} }}"""


def layer(kind, bottoms, top, options=""):
    return (
        f'layer {{ name: "{top}" type: "{kind}" bottom: {bottoms.split()} top: "{top}" {options} }}'
    )


def convolution(top, outputs, kernel=8, bottom="data"):
    block = f"num_output: {outputs} kernel_size: {kernel} stride: {kernel}"
    block += ' weight_filler { type: "xavier" }'
    return layer("Convolution", bottom, top, f"convolution_param {{ {block} }}")


@pytest.mark.parametrize("difficult", [True, False])
def test_yolos_labels(difficult):
    options = f"yolo_data_type: 1 yolo_data_jitter: 0 train_diffcult: {difficult}"
    [(data, labels)] = batches_of(reader(options, "cvt_bgr2rgb: true"), 1)
    wanted = np.zeros((2, 1, 300, 5))
    wanted[:, 0, 0] = 1, 0.25, 0.25, 0.5, 0.5
    wanted[:, 0, 1] = np.multiply((0, 0.75, 0.875, 0.5, 0.25), difficult)
    assert labels.tolist() == wanted.tolist()
    assert data[0, :, 0, 0].tolist() == pytest.approx([1.02, 0, 0])


def test_sizes_and_jitter_take_the_forks_draws():
    random = RandomStream(RandomStream(1).draws(2).tolist()[1])

    def between(low, high):
        return float(random.uniform(1, low, high)[0])

    options = "yolo_data_type: 1 yolo_data_jitter: 0.4"
    for number, (data, labels) in enumerate(batches_of(reader(options, SIZES, size=1), 31)):
        if number % 10 == 0:
            side = 16 if between(0, 1) <= 0.5 else 24
        size, corner, kind = np.ones(2), np.zeros(2), between(0, 1)
        if kind > 0.2:
            size = np.array([between(0.8 if kind <= 0.4 else 0.6, 1) for _ in "wh"])
            corner = np.array([between(0, 1 - each) for each in size])
        random.draw()
        assert data.shape == (1, 3, side, side)
        np.testing.assert_allclose(labels[0, 0, 0, 3:], (0.5 - corner) / size, atol=1e-5)


def test_only_a_sign_of_the_port_brings_the_jitter():
    def varies(rest):
        return (
            len({labels.tobytes() for _, labels in batches_of(reader("", ONE_SIZE) + rest, 3)}) > 1
        )

    assert not varies("")
    assert varies(layer("YoloSeg", "data data", "loss"))


@pytest.mark.parametrize("options", [MASKS, "seg_resize_width: 4 seg_resize_height: 4"])
def test_masks_follow_the_crop_and_the_mirror(options):
    text = reader(f"{options} yolo_data_jitter: 0.4", f"{ONE_SIZE} mirror: true", "a b c", 12)
    [(data, labels, masks)] = batches_of(text, 1)
    assert set(labels[0, 0, :, 0]) == set(range(12))
    if options != MASKS:  # The map's values are all below that mask's limit.
        assert masks.shape == (12, 1, 4, 4) and not masks.any()
        return
    red = data[:, 2, 0, [0, -1]].round()
    assert masks.shape == (12, 2, 4, 4) and len(set(red[:, 0])) == 2
    assert masks[:, 0, 0, [0, -1]].tolist() == red.tolist()
    np.testing.assert_allclose(masks.sum(1), 1, atol=0.005)


@pytest.mark.parametrize(
    ("options", "transform", "fault"),
    [
        ("yolo_data_jitter: 1", "", "from 0 to below 1"),
        ("", ONE_SIZE * 2, "add up to 1, not 2"),
        ("seg_scales: 64", "", "Check seg_scales"),
        ('single_class: false label_map_file: "lost"', "", "cannot open lost"),
    ],
)
def test_refusals(options, transform, fault):
    with pytest.raises((DefinitionError, DataError), match=fault):
        build_net(reader(options, transform, "a b c"))


def test_a_class_that_the_loss_lacks_names_its_record():
    loss = "region_loss_param { num: 1 num_class: 1 biases: [1, 1] }"
    text = reader("yolo_data_type: 1", ONE_SIZE) + convolution("x", 6)
    with pytest.raises(DataError, match='record "a" has an object of class 2'):
        batches_of(text + layer("RegionLoss", "x label", "loss", loss), 1)


def test_mobilenet_yolo_trains_scores_and_resumes(cli):
    anchors = "biases: [8, 8, 12, 5] mask: [0, 1] anchors_scale: 8"
    body = convolution("early", 4, 4) + layer(
        "Slice", "early", "mean", 'top: "rest" slice_param { slice_point: 1 }'
    )
    train = reader(f"yolo_data_type: 1 {MASKS}", f"{SIZES} mirror: true", "data label masks")
    train += body + layer("AssistedExcitation", "rest label mean", "lifted")
    train += convolution("x", 14, 2, "lifted") + convolution("seg", 2, 4)
    train += layer("Yolov3", "x label", "v3", f"yolov3_param {{ num: 2 num_class: 2 {anchors} }}")
    train += layer(
        "RegionLoss",
        "x label",
        "v2",
        "region_loss_param { num: 2 num_class: 2 biases: [1, 1, 2, 1] }",
    )
    train += layer("YoloSeg", "seg masks", "seg_loss", "loss_weight: 0.1")
    found = (
        f"yolov3_detection_output_param {{ num_classes: 2 num_box: 2 mask_group_num: 1 {anchors} }}"
    )
    test = reader(f"batch_sampler {{}} {MASKS}", ONE_SIZE, "data label masks", 1) + body
    test += layer("Silence", "mean", "none").replace('top: "none"', "")
    test += convolution("x", 14, 2, "rest") + convolution("seg", 2, 4)
    test += layer("Yolov3DetectionOutput", "x", "found", found)
    test += layer(
        "DetectionEvaluate", "found label", "ap", "detection_evaluate_param { num_classes: 3 }"
    )
    Path("test.prototxt").write_text(test + layer("SegmentationEvaluate", "seg masks", "iou"))
    tests = {"test_net": '"test.prototxt"', "test_iter": 1, "test_interval": 18, "base_lr": 1e-4}
    logs = assert_source_resumes(cli, train, 9, 18, eval_type='"detection_segmentation"', **tests)
    whole, rest = (re.findall(r"\] (noobj: .*|Seg .*|    Test net output.*)", log) for log in logs)
    assert [line.split()[0] for line in rest] == ["noobj:", "noobj:", "Seg", "Seg", "Seg", "Test"]
    assert whole[-6:] == rest


def test_intels_yolo_trains_and_resumes(cli):
    anchors = f"side: 2 num_class: 2 biases: {[1, 1, 2, 1, 1, 2, 2, 2, 3, 3]}"
    text = reader("", f"{ONE_SIZE} mirror: true") + convolution("x", 35)
    text += layer("RegionLoss", "x label", "loss", f"region_loss_param {{ {anchors} }}")
    marks = f"eval_detection_param {{ num_object: 5 nms: 0.4 {anchors} }}"
    assert_source_resumes(cli, text + layer("EvalDetection", "x label", "marks", marks))


def write_detector(threshold):
    options = f"num_classes: 2 num_box: 1 biases: [1, 1] confidence_threshold: {threshold}"
    found = layer("YoloDetectionOutput", "x", "y", f"yolo_detection_output_param {{ {options} }}")
    randomized(input_layer(data=(1, 3, 16, 16)) + convolution("x", 7) + found)


def test_predict_names_the_classes(cli):
    write_detector(0)
    Path("a.png").write_bytes(images.encode(np.full((3, 16, 16), 9, np.uint8), "png"))
    Path("names").write_text("cat\ndog\n")
    flags = ("--labels", "names", "--threshold", 0, "--scale", 0.01, "--output", "out.csv")
    cli("predict", "--model", "net.prototxt", "--weights", "net.caffemodel", *flags, "a.png").ok()
    assert re.search("a.png,(cat|dog),", Path("out.csv").read_text())


def test_an_export_that_finds_nothing_is_verified_without_the_threshold():
    write_detector(2)
    assert export_model("net.prototxt", "net.caffemodel", "net.onnx").relative_difference < 1e-5


@pytest.mark.parametrize("name", ["Yolo", "Yolov3"])
def test_an_export_ranks_nearly_equal_scores_as_we_do(name):
    options = "num_classes: 2 num_box: 1 biases: [2, 2] confidence_threshold: 0"
    options += " mask: 0 anchors_scale: 1 mask_group_num: 1" * (name == "Yolov3")
    text = input_layer(data=(1, 7, 20, 20))
    text += layer("Power", "data", "x", "power_param { scale: 1e-5 shift: -0.3 }")
    block = f"{name.lower()}_detection_output_param {{ {options} nms_threshold: 0.2 }}"
    randomized(text + layer(f"{name}DetectionOutput", "x", "y", block))
    assert export_model("net.prototxt", "net.caffemodel", "net.onnx").relative_difference < 1e-5
