"""Lists of label maps and of folders of frames, beyond the forks' recorded logs."""

import random
from pathlib import Path

import cv2
import numpy as np
import pytest

from pycaffe_lite import CaffeError
from pycaffe_lite.core.context import Context
from pycaffe_lite.data.order import EVERYTHING, Share
from pycaffe_lite.data.sources import paired_list
from pycaffe_lite.formats import prototxt
from pycaffe_lite.formats.caffe_pb2 import NetParameter, SolverParameter
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.net.net import Net
from pycaffe_lite.rng import RandomStream

from support import TRAIN, losses, write_recipe
from support.exports import layer

BLOCKS = {"DenseImageData": "dense_image_data_param", "VideoData": "video_data_param"}
MAP_SOURCES = [
    ("DenseImageData", ""),
    ("ImageSegData", "label_type: PIXEL"),
    ("ImageLabelmapData", ""),
]
RGB = "modality: RGB num_segments: 2"


def picture(name, *shape, seed=0):
    pixels = np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(cv2.imencode(".png", pixels)[1].tobytes())
    return pixels


def source(kind, options="", transform="", size=1):
    block = BLOCKS.get(kind, "image_data_param")
    own = f'{block} {{ source: "list.txt" batch_size: {size} {options} }}'
    return layer(kind, "", "data label", f"transform_param {{ {transform} }} {own}", name="it")


def batches(text, count=1, phase="TRAIN", share=EVERYTHING, dialect=None):
    dialect = "rcf" if "Labelmap" in text else dialect
    context = Context(RandomStream(1), dialect=Dialect(dialect), share=share)
    with Net(prototxt.parse(f"state {{ phase: {phase} }} {text}", NetParameter()), context) as net:
        for _ in range(count):
            net.forward()
            yield [blob.data.numpy() for blob in net.nodes[0].top]


@pytest.fixture
def maps():
    """Each image is its own label map."""
    found = [picture(f"{i} a.png", 8, 10, seed=i) for i in range(4)]
    Path("list.txt").write_bytes(b"".join(b"%d a.png\t%d a.png \r\n\n" % (i, i) for i in range(4)))
    return found


@pytest.fixture
def frames():
    """One video of eight frames, in gray and as flow."""
    Path("list.txt").write_text("my clip 8 5\n")
    names = ("image_%04d.jpg", "flow_x_%04d.jpg", "flow_y_%04d.jpg")
    return [
        [picture("my clip/" + name % (i + 1), 16, 20, seed=i + 8 * k) for i in range(8)]
        for k, name in enumerate(names)
    ]


@pytest.mark.parametrize(("kind", "options"), MAP_SOURCES)
def test_a_worker_reads_its_share(kind, options, maps):
    [(data, *_)] = batches(source(kind, options, size=2), share=Share(1, 2))
    assert np.array_equal(data[:, 0], maps[1::2])


def test_segnets_own_mirror_and_crop_treat_both_alike(maps):
    text = source("DenseImageData", "mirror: true crop_height: 3 crop_width: 4", size=4)
    seen = set()
    for data, label in batches(text, 12, "TEST"):
        assert data.shape == (4, 3, 3, 4) and np.array_equal(data[:, :1], label)
        for mirrored, whole in enumerate((maps[0], maps[0][:, ::-1])):
            windows = np.lib.stride_tricks.sliding_window_view(whole, (3, 4))
            seen |= {(mirrored, *at) for at in np.argwhere((windows == label[0, 0]).all((2, 3)))}
    assert len(seen) > 8 and {each[0] for each in seen} == {0, 1}


def test_enets_labels_are_smaller(maps):
    options = "new_height: 8 new_width: 10 label_divide_factor: 2"
    [(_, label)] = batches(source("DenseImageData", options))
    assert np.array_equal(label[0, 0], maps[0][::2, ::2])


@pytest.mark.parametrize(("options", "value"), [("", 7), ("label_type: NONE", 255)])
def test_deeplab_fills_the_map_and_pads_right_and_below(options, value, maps):
    Path("list.txt").write_text("0 a.png 7")
    text = source("ImageSegData", options, "crop_height: 9 crop_width: 6 mean_value: 10")
    [(data, label, sizes)] = batches(text.replace("transform_", 'top: "n" transform_'), 1, "TEST")
    assert np.array_equal(data[0, 1, :8], maps[0][:, 2:8] - 10.0) and not data[0, :, 8].any()
    assert (label[0, 0, :8] == value).all() and (label[0, 0, 8] == 255).all()
    assert sizes.tolist() == [[[[8, 6]]]]


@pytest.mark.parametrize(("kind", "options"), MAP_SOURCES)
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("lonely.png", "a line needs an image"),
        ("0 a.png gone.png", "gone.png"),
        ("0 a.png list.txt", "not an image"),
        ("0 a.png small.png", r"the label map has the size \(3, 3\)"),
        ("small.png small.png", "the image has the"),
    ],
)
def test_a_bad_line_is_named(kind, options, line, cause, maps):
    picture("small.png", 3, 3)
    Path("list.txt").write_text(f"0 a.png 0 a.png\n\n{line}\n")
    with pytest.raises(CaffeError, match=f"list.txt:3: .*{cause}"):
        list(batches(source(kind, options, size=2)))


@pytest.mark.parametrize(
    "scorer",
    [
        layer("SoftmaxWithLoss", "data label", "loss"),
        layer("SegAccuracy", "data label", "loss"),
    ],
)
def test_a_label_out_of_range_names_its_line(scorer, maps):
    cv2.imwrite("zeros.png", np.zeros((8, 10), np.uint8))
    Path("list.txt").write_text("0 a.png zeros.png\n0 a.png 1 a.png")
    with pytest.raises(CaffeError, match=r"list.txt:2.*got the label"):
        list(batches(source("DenseImageData", size=2) + scorer))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (source("DenseImageData", "", "mirror: true"), "images and labels differently"),
        (source("DenseImageData", "crop_height: 9 crop_width: 9"), "list.txt:1: .* below the crop"),
        (source("ImageSegData", "", "crop_height: 4"), "either crop_size"),
        (source("ImageData", "label_type: PIXEL"), "does not take label_type"),
        (source("ImageData", "", "scale_factors: 2"), "does not take scale_factors"),
        (source("ImageLabelmapData", "", "multi_scale: true"), "does not take multi_scale"),
        (source("VideoData", 'name_pattern: "%05d.jpg"'), "%c for x or y"),
        (source("VideoData", RGB, "scale_ratios: 1.5"), "at most 1"),
        (source("VideoData", RGB), "list.txt:1: a line needs a folder"),
    ],
)
def test_refusals(text, cause, maps):
    with pytest.raises(CaffeError, match=cause):
        list(batches(text))


def test_names_with_spaces_are_split_at_their_suffixes():
    pick = random.Random(0).choice
    for _ in range(200):
        names = [pick(["a", "b  c", "d.e f/g"]) + pick([".png", ".JPG"]) for _ in range(2)]
        assert paired_list.pair(pick([" ", "\t", "  "]).join(names)) == names


def test_a_test_reads_the_middle_of_each_segment(frames):
    text = source("VideoData", f"{RGB} new_length: 2 grayscale: true", "mean_value: [1, 2]")
    [(data, label)] = batches(text, phase="TEST")
    wanted = np.float32(frames[0])[[1, 2, 5, 6]] - np.reshape([1, 2, 1, 2], (4, 1, 1))
    assert np.array_equal(data[0], wanted) and label.tolist() == [[[[5]]]]
    [(data, _)] = batches(source("VideoData", f"{RGB} new_length: 5"))
    assert np.array_equal(data[0, ::3], frames[0][:5] * 2)


def test_flow_with_all_of_tsns_transform_against_a_plain_calculation(frames):
    transform = """crop_size: 13 mirror: true multi_scale: true fix_crop: true is_flow: true
        scale_ratios: [1, 0.875, 0.5] mean_value: 128 scale: 0.5"""
    found = [data for data, _ in batches(source("VideoData", "num_segments: 2", transform), 12)]
    _, frame_seed, *seeds = RandomStream(1).draws(14).tolist()  # A new seed for each batch.
    starts = RandomStream(frame_seed).draws(26)[2:].reshape(12, 2) % 4 + [0, 4]
    sizes = [(16, 16), (16, 13), (13, 16), (13, 13), (13, 8), (8, 13), (8, 8)]
    for data, seed, chosen in zip(found, seeds, starts, strict=True):
        mirror, size, place = RandomStream(seed).draws(3) % [2, 7, 5]
        high, wide = sizes[size]
        down, across = (16 - high) // 4, (20 - wide) // 4
        y, x = np.array([(0, 0), (0, 4), (4, 0), (4, 4), (2, 2)][place]) * (down, across)
        planes = [frames[axis][start] for start in chosen for axis in (1, 2)]
        wanted = np.float32([cv2.resize(p[y : y + high, x : x + wide], (13, 13)) for p in planes])
        if mirror:
            wanted = wanted[:, :, ::-1]
            wanted[::2] = 255 - wanted[::2]
        assert np.array_equal(data[0], (wanted - 128) / 2)


def test_caffes_own_sources_are_seeded_for_each_batch_in_segnet_and_tsn(maps):
    Path("list.txt").write_text("0 a.png 1")
    text = source("ImageData", "is_color: false", "crop_size: 4")
    seeds = RandomStream(1).draws(7).tolist()[1:]
    for (data, _), seed in zip(batches(text, 6, dialect="segnet"), seeds, strict=True):
        y, x = RandomStream(seed).draws(2) % [5, 7]
        assert np.array_equal(data[0, 0], maps[0][y : y + 4, x : x + 4])
    [(data, _)] = batches(source("ImageData", "", "crop_size: 4 multi_scale: true scale_ratios: 1"))
    assert data.shape == (1, 3, 4, 4)


@pytest.mark.parametrize(
    "text",
    [
        source("VideoData", "shuffle: true num_segments: 2", "crop_size: 9 multi_scale: true"),
        source("DenseImageData", "shuffle: true mirror: true crop_height: 3 crop_width: 3"),
        source("ImageSegData", "label_type: PIXEL", "crop_size: 5 scale_factors: [0.5, 1, 2]"),
    ],
)
def test_a_run_resumes_exactly(text, cli, request):
    request.getfixturevalue("frames" if "Video" in text else "maps")
    total = layer("Reduction", "data", "loss", "loss_weight: 1")
    write_recipe(text + total, max_iter=7, display=1, snapshot=3)
    whole = losses(cli(*TRAIN).ok())
    rest = cli(*TRAIN, "--snapshot", "run_iter_3.solverstate", "--snapshot_prefix", "b").ok()
    assert losses(rest) == whole[3:] and len(set(whole)) > 4


def test_a_list_of_devices_gives_the_first_and_names_the_flag(capsys):
    assert prototxt.parse("device_id: [2, 3, 0]", SolverParameter()).message.device_id == 2
    assert "--gpu 2,3,0" in capsys.readouterr().err
