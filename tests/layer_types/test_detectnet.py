"""DetectNetTransformation, against loops over boxes and cells."""

import itertools

import numpy as np
import pytest
import torch

from pycaffe_lite.data.sources.db import databases
from pycaffe_lite.errors import DataError
from pycaffe_lite.formats.caffe_pb2 import Datum

from support import TRAIN, assert_same_bits, build_net, input_layer, write_recipe

STILL = dict.fromkeys(("hue_rotation", "desaturation", "flip", "scale", "rotation", "crop"), -1)


def transformation(truth="", changes="", **chances):
    changes += " ".join(f" {name}_prob: {value}" for name, value in (STILL | chances).items())
    return f"""layer {{ name: "it" type: "DetectNetTransformation"
      bottom: "data" bottom: "label" top: "images" top: "grids" transform_param {{ mean_value: 27 }}
      detectnet_groundtruth_param {{ image_size_x: 48 image_size_y: 32 stride: 4 {truth} }}
      detectnet_augmentation_param {{ {changes} }} }}"""


def label_of(boxes):
    label = np.zeros((1, 1, 9, 16), np.float32)
    label[0, 0, 0, :2] = len(boxes), 16
    label[0, 0, 1 : len(boxes) + 1][:, [0, 1, 2, 3, 5]] = boxes
    return label


def run(layer, image, label, phase="TRAIN", seed=1):
    net = build_net(input_layer(data=image.shape, label=label.shape) + layer, phase, seed)
    net.blobs["data"].data, net.blobs["label"].data = map(torch.from_numpy, (image, label))
    net.forward()
    return net.blobs["images"].data.numpy()[0], net.blobs["grids"].data.numpy()[0]


@pytest.mark.parametrize("other", [False, True])
def test_the_grids(other):
    random = np.random.default_rng(0)
    boxes = np.hstack([random.uniform(-6, 36, (8, 2)), random.uniform(2, 22, (8, 2))])
    boxes = np.column_stack([boxes, [1, 3, 2, 1, 3, 3, 1, 1]])
    truth = "object_class { src: 1 dst: 0 } object_class { src: 3 dst: 2 } max_cvg_len: 7 "
    truth += "gridbox_type: GRIDBOX_MIN min_cvg_len: 6 obj_norm: true crop_bboxes: false" * other
    image = random.uniform(0, 255, (1, 3, 32, 48)).astype(np.float32)
    pixels, grids = run(transformation(truth), image, label_of(boxes))
    expected = np.zeros((11, 8, 12))
    for box in boxes[boxes[:, 4] != 2]:
        low, high = box[:2], box[:2] + box[2:4]
        low, high = (low, high) if other else (low.clip(0, [48, 32]), high.clip(0, [48, 32]))
        size = high - low
        part = np.minimum(size, np.maximum(6, size / 2)) if other else np.minimum(7, size / 2)
        start = (low + high - part) / 2
        for y, x in itertools.product(range(8), range(12)):
            cell = np.array([x, y]) * 4
            if (np.minimum(start + part, cell + 4) > np.maximum(start, cell)).all():
                weight = max(16 / part.prod(), not other)
                classes = [box[4] == 1, 0, box[4] == 3]
                expected[:, y, x] = [1, *(low - cell), *(high - cell), *1 / size, weight, *classes]
    assert expected[8].any() and expected[10].any()
    np.testing.assert_allclose(grids, expected, atol=1e-4)
    np.testing.assert_allclose(pixels, image[0] - 27, atol=1e-4)


@pytest.mark.parametrize(("phase", "seed"), [("TEST", 1), *(("TRAIN", n) for n in range(6))])
def test_a_box_stays_on_its_object(phase, seed):
    image = np.full((1, 3, 40, 56), 27, np.float32)
    image[..., 15:23, 20:30] = 127
    changes = "max_rotate_degree: 40 shift_x: 4 scale_max: 1.2"
    layer = transformation("", changes, flip=0.5, scale=1, rotation=1, crop=0.5)
    pixels, grids = run(layer, image, label_of([[20, 15, 10, 8, 1]]), phase, seed)
    y, x = np.argwhere(grids[0])[0]
    centre = (grids[1:3, y, x] + grids[3:5, y, x]) / 2 + [4 * x, 4 * y]
    np.testing.assert_allclose(centre, np.argwhere(pixels[0] > 50).mean(0)[::-1] + 0.5, atol=1.8)
    assert not pixels[:, 0, 0].any()


def test_hue_and_saturation_keep_the_brightest_channel():
    image = np.float32([30, 90, 200]).reshape(1, 3, 1, 1) * np.ones((32, 48), np.float32)
    layer = transformation("", "hue_rotation: 90", hue_rotation=1, desaturation=1)
    colour = run(layer, image, label_of(np.zeros((0, 5))))[0][:, 0, 0] + 27
    assert colour.max() == pytest.approx(200, abs=1e-3) and 30 < colour.min() < 116


def test_a_label_with_too_many_boxes_is_refused():
    label = label_of([[1, 1, 5, 5, 1]])
    label[0, 0, 0, 0] = 9
    with pytest.raises(DataError, match=r"image 0 .* 9 boxes, but has room for 8"):
        run(transformation(), np.zeros((1, 3, 8, 8), np.float32), label)


def test_a_run_resumes(cli):
    net = ""
    image = np.random.default_rng(0).uniform(0, 255, (1, 3, 40, 56))
    for name, values in (("data", image), ("label", label_of([[20, 15, 10, 8, 1]]))):
        sizes = dict(zip(("channels", "height", "width"), values.shape[1:], strict=True))
        record = Datum(float_data=values.ravel().tolist(), **sizes)
        databases.write(name, "lmdb", [(b"0", record.SerializeToString())])
        net += f"""layer {{ name: "{name}" type: "Data" top: "{name}"
          data_param {{ source: "{name}" batch_size: 2 backend: LMDB }} }}"""
    net += transformation(**dict.fromkeys(STILL, 0.5))
    net += """layer { name: "conv" type: "Convolution" bottom: "images" top: "found"
      convolution_param { num_output: 9 kernel_size: 4 stride: 4 } }
    layer { name: "loss" type: "L1Loss" bottom: "found" bottom: "grids" top: "loss" }"""
    write_recipe(net, max_iter=4, snapshot=2)
    cli(*TRAIN).ok()
    cli(*TRAIN, "--snapshot", "run_iter_2.solverstate", "--snapshot_prefix", "b").ok()
    assert_same_bits("run_iter_4.caffemodel", "b_iter_4.caffemodel")
