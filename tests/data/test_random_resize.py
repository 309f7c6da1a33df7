"""The resizing and the shuffling that NVCaffe and Intel Caffe add to Data."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from pycaffe_lite.core.context import Context
from pycaffe_lite.data import random_resize
from pycaffe_lite.data.order import EVERYTHING, Share
from pycaffe_lite.errors import CaffeError
from pycaffe_lite.formats import blobs, prototxt
from pycaffe_lite.formats.caffe_pb2 import NetParameter, TransformationParameter
from pycaffe_lite.net.net import Net
from pycaffe_lite.rng import RandomStream

from support import TRAIN, assert_same_bits, replace_in, sources
from support.training import recipe

IMAGE = np.random.default_rng(0).integers(0, 256, (3, 20, 30), np.uint8)
SIDE = "img_rand_resize_lower: %d img_rand_resize_upper: %d "


def options(text):
    return prototxt.parse(f"crop_size: 8 {text}", TransformationParameter()).message


def sizes(text):
    resize, random = random_resize.resizer(options(text)), RandomStream(1)
    return {resize(IMAGE, random).shape[1:] for _ in range(60)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SIDE % (10, 12), {(10, 15), (11, 17), (12, 18)}),
        (SIDE % (24, 24), {(20, 30)}),
        (SIDE % (24, 24) + "allow_upscale: true", {(24, 36)}),
        (SIDE % (4, 4), {(8, 8)}),
        (
            "rand_resize_ratio_lower: 1.1 rand_resize_ratio_upper: 1.2",
            {(20, 22), (20, 23), (20, 24)},
        ),
        ("vertical_stretch_lower: 0.9", {(18, 30), (19, 30), (20, 30)}),
        ("random_resize_param { min_size: 10 max_size: 11 }", {(10, 15), (11, 16)}),
        ("random_resize_param { min_size: 29 }", {(29, 43), (30, 45)}),
        ("random_aspect_ratio_param { min_area_ratio: 0.1 aspect_ratio_change: 0.75 }", {(8, 8)}),
        ("random_aspect_ratio_param { min_area_ratio: 0.9 }", {(8, 12)}),  # No square fits.
    ],
)
def test_the_sizes(text, expected):
    assert sizes(text) == expected


def test_intels_window_has_the_drawn_area():
    text = "random_aspect_ratio_param { min_area_ratio: 0.11 max_area_ratio: 0.11 }"  # 8 x 8
    window = random_resize.resizer(options(text))(IMAGE, RandomStream(1))
    every = np.lib.stride_tricks.sliding_window_view(IMAGE, window.shape)
    assert (every == window).all((3, 4, 5)).sum() == 1


def test_the_pixels_less_the_middle_of_the_mean():
    mean = np.random.default_rng(1).random((3, 12, 12), np.float32)
    blobs.write_mean("mean", mean)
    own = options(SIDE % (10, 10) + 'mean_file: "mean" scale: 2')
    found = random_resize.Resizing(own, False, random_resize.resizer(own)).apply([IMAGE])[0]
    small = cv2.resize(IMAGE.transpose(1, 2, 0), (15, 10), interpolation=cv2.INTER_NEAREST)
    np.testing.assert_array_equal(
        found, 2 * (small.transpose(2, 0, 1)[:, 1:9, 3:11] - mean[:, 2:10, 2:10])
    )


def labels(fields, count=18, share=EVERYTHING, phase="TRAIN", transform=""):
    if not Path("db").exists():
        sources.write_source("lmdb", "db", range(6))
    text = f"""state {{ phase: {phase} }} layer {{ name: "it" type: "Data" top: "x" top: "label"
      data_param {{ source: "db/source" backend: LMDB batch_size: {count} {fields} }}
      {transform} }}"""
    context = Context(RandomStream(1 + share.rank), share=share)
    with Net(prototxt.parse(text, NetParameter()), context) as net:
        net.forward()
        return net.blobs["label"].data.int().numpy()


def test_each_fork_shuffles_in_its_own_rounds():
    for fields, in_order in (
        ("shuffle: true", [0, 0, 0]),
        ("shuffle: true cache: true", [1, 0, 0]),
    ):
        rounds = labels(fields).reshape(3, 6)
        assert (np.sort(rounds) == range(6)).all()
        assert (rounds == range(6)).all(1).tolist() == in_order
    assert labels("shuffle: true cache: true", phase="TEST").tolist() == [*range(6)] * 3
    assert labels("shuffle: true cache: false").tolist() == [*range(6)] * 3


def test_workers_share_a_shuffled_round():
    found = [labels("shuffle: true", 3, Share(rank, 2)) for rank in range(2)]
    assert sorted(np.ravel(found)) == [*range(6)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SIDE % (9, 9), "needs crop_size"),
        (SIDE % (9, 9) + "crop_size: 8", "larger than the image"),
        (SIDE % (9, 8) + "crop_size: 8", "at least img_rand_resize_lower"),
        (SIDE % (9, 9) + "crop_size: 8 random_resize_param {}", "Keep one"),
        ("crop_size: 8 random_resize_param { min_size: 7 }", "at least crop_size"),
        ("crop_size: 8 random_aspect_ratio_param { aspect_ratio_change: 2 }", "at most 1"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(CaffeError, match=words):
        labels("", transform=f"transform_param {{ {text} }}")


@pytest.mark.parametrize("own", ["random_aspect_ratio_param {}", SIDE % (12, 14)])
def test_a_run_resumes(own, cli):
    recipe(max_iter=10, larc="true")
    replace_in("net.prototxt", "mirror: true", f"mirror: true {own}")
    replace_in("net.prototxt", "batch_size: 7", "batch_size: 70 shuffle: true cache: true")
    cli(*TRAIN).ok()
    cli(*TRAIN, "--snapshot", "run_iter_5.solverstate", "--snapshot_prefix", "b").ok()
    assert_same_bits("run_iter_10.caffemodel", "b_iter_10.caffemodel")
