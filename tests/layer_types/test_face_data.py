"""The data layers of caffe-windows and of MTCNN's training."""

from pathlib import Path

import numpy as np
import pytest

from pycaffe_lite import DataError
from pycaffe_lite.data import images
from pycaffe_lite.rng import RandomStream

from support import build_net, sources
from support.passes import assert_source_resumes, batches_of

POINTS = np.array([[30, 30], [50, 30], [41, 38], [33, 46], [47, 46]])
FACES = """new_height: 32 new_width: 32 face_transform: true face_point_num: 5 is_color: false"""
VARIED = f"""{FACES} max_rotate_angle: 25 max_shear_ratio: 0.2 max_aspect_ratio: 0.2 shuffle: true
    min_random_scale: 1.4 max_random_scale: 2 max_random_shift: 3 face_mirror: true"""


def reader(kind, options="", tops="data label", size=2, rest=""):
    block = "data_param" if kind == "MTCNNData" else "image_data_param"
    return f"""layer {{ name: "it" type: "{kind}" top: {tops.split()} {rest}
        {block} {{ source: "set/source" batch_size: {size} {options} }} }}"""


def write_list(text):
    Path("set").mkdir()
    face = np.zeros((1, 80, 80), np.uint8)
    for number, (x, y) in enumerate(POINTS, 1):
        face[0, y - 3 : y + 4, x - 3 : x + 4] = 40 * number
    for name in ("a.png", "b c.png"):
        Path("set", name).write_bytes(images.encode(face, "png"))
    Path("set/source").write_bytes(text.encode())


def write_faces():
    row = " ".join(map(str, POINTS.ravel()))
    write_list(f"a.png {row} 7\nb c.png {row} 8\n")


def test_mtcnn_records():
    sources.write_source("faces", "set", [1, -1, 0])
    [(data, labels, boxes, points)] = batches_of(reader("MTCNNData", "", "a b c d"), 1)
    assert (data[:, 0, 0, 0].tolist(), labels.tolist()) == ([0, 1], [1, -1])
    assert (boxes.tolist(), points.tolist()) == ([[0.25, 0, 0, 0.5]] * 2, [list(range(10))] * 2)


def test_a_plain_datum_is_no_mtcnn_record():
    sources.write_source("lmdb", "set", [1])
    with pytest.raises(DataError, match='record "00000000" is not an MTCNNDatum'):
        build_net(reader("MTCNNData"))


def test_classes_take_turns_and_are_weighted():
    sources.write_source("images", "set", [0, 1, 0, 0])
    [(data, labels, weights)] = batches_of(
        reader("ImageData", "balance_class: true", "a b c", 12), 1
    )
    draws, left, wanted = RandomStream(RandomStream(1).draw()).draws(12).tolist(), [], []
    for draw in draws[::2]:
        left = left or [0, 2, 3]
        wanted += [left.pop(draw % len(left)), 1]
    assert (data[:, 0, 0, 0].tolist(), labels.tolist()) == (wanted, [0, 1] * 6)
    assert weights.tolist() == pytest.approx([2 / 3, 2] * 6)


def test_balancing_needs_every_class():
    sources.write_source("images", "set", [0, 2])
    with pytest.raises(DataError, match="has none of class 1"):
        build_net(reader("ImageData", "balance_class: true"))


def test_center_crop():
    write_list("a.png 0")
    text = reader("ImageData", rest="transform_param { crop_size: 4 center_crop: true }", size=9)
    assert (batches_of(text, 1)[0][0] == 120).all()


def test_rows_of_labels():
    write_list("\ufeffa.png\t1 -2.5 \r\n\r\nb c.png  3e1 .5\r\nb c.png 0 0\r\n")
    [(_, labels)] = batches_of(reader("MultiLabelImageData", "label_cut_start: 1", size=5), 1)
    assert labels.tolist() == [[30, 0.5], [1, -2.5], [30, 0.5]]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("a.png 1 2\nb.png 1", "source:2: this line has 1 labels"),
        ("a.png 1\nb.png", "source:2: this line has no label"),
        ("a.png 1e50", "source:1: a label does not fit"),
        ("\n", "lists no images"),
        ("a.png 1 2", "needs 10 labels"),
        ("a.png" + " 5" * 10, "source:1: its eyes and its mouth"),
        ("a.png 0 0 99 0 0 0 49 1 49 1", "1000 faces in a row"),
    ],
)
def test_bad_lists(text, fault):
    write_list(text)
    with pytest.raises(DataError, match=fault):
        batches_of(reader("MultiLabelImageData", FACES), 1)


def test_a_face_is_centred_on_its_eyes():
    write_faces()
    [(_, labels)] = batches_of(reader("MultiLabelImageData", FACES), 1)
    assert labels[1].tolist() == [*((POINTS - (40, 30)) / 2).ravel(), 8]


def test_the_points_move_with_the_face():
    write_faces()
    [(data, labels)] = batches_of(reader("MultiLabelImageData", VARIED, size=30), 1)
    points = (labels[:, :10].reshape(30, 5, 2) + 16).round().astype(int)
    seen = {tuple(face[0, each[:, 1], each[:, 0]]) for face, each in zip(data, points, strict=True)}
    assert seen == {(40, 80, 120, 160, 200), (80, 40, 120, 200, 160)}
    assert (points[:, 0, 0] < points[:, 1, 0]).all()


@pytest.mark.parametrize("kind", ["MTCNNData", "ImageData", "MultiLabelImageData"])
def test_they_resume(cli, kind):
    if kind == "MultiLabelImageData":
        write_faces()
    else:
        sources.write_source("faces" if kind == "MTCNNData" else "images", "set", [0, 1, 0, 0, 0])
    options = {"ImageData": "balance_class: true", "MultiLabelImageData": VARIED}.get(kind, "")
    loss = 'layer { name: "sum" type: "Reduction" bottom: "data" top: "sum" loss_weight: 1 }'
    assert_source_resumes(cli, reader(kind, options, size=3) + loss)
