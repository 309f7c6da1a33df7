"""convert_annoset, get_image_size and create_label_map."""

import json
import random
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pytest

from pycaffe_lite import DataError
from pycaffe_lite.data.detection import lists, records
from pycaffe_lite.data.detection.annotations import Annotations
from pycaffe_lite.data.sources.db import databases
from pycaffe_lite.formats.caffe_pb2 import AnnotatedDatum

from support import CASES

DATA = CASES.parent / "data"
CONVERT = ("convert_annoset", "--anno_type=detection", "--label_map_file=map")
MAP = 'item { name: "cat" label: 1 }\nitem { name: "7" label: 2 }\n'
BOX = "<bndbox><xmin>4</xmin><ymin>2</ymin><xmax>20</xmax><ymax>10</ymax></bndbox>"


def xml(*objects, head=""):
    inner = "".join(f"<object>{each}</object>\n" for each in objects)
    return f"<annotation>{head}\n{inner}</annotation>"


def entries(path):
    with databases.Reader(str(path)) as reader:
        return list(reader.entries())


@pytest.fixture
def convert(cli):
    cv2.imwrite("an image.png", np.zeros((20, 40, 3), np.uint8))
    Path("map").write_text(MAP)
    Path("list").write_text("an image.png\tits boxes\r\n")

    def run(annotation, *flags, encoding="utf-8"):
        Path("its boxes").write_text(annotation, encoding=encoding)
        return cli(*CONVERT, *flags, "./", "list", "db")

    return run


def stored():
    return records.decode(entries("db")[0], "db", None, print)


def test_it_writes_the_records_that_the_fork_trained_on(cli):
    folder = DATA / "detection"
    Path("map").write_bytes((folder / "labelmap.prototxt").read_bytes())
    cli(*CONVERT, "--encoded=True", "--encode_type=png", folder, folder / "train.txt", "db").ok()
    assert entries("db") == entries(DATA / "detection_png_lmdb")
    shown = cli("inspect", "db").out
    assert "Boxes: 51, of which 8 are difficult. An image has up to 3, and 1 have none." in shown
    assert "Labels, 3 from 1 to 3: 1 (20); 2 (18); 3 (13)" in shown
    cli("get_image_size", folder, folder / "test.txt", "sizes").ok()
    assert Path("sizes").read_text() == (folder / "test_sizes.txt").read_text()


OBJECTS = [{"category_id": name, "bbox": [4, 2, 16, 8]} for name in ("cat", 7, "cat")]
FORMS = {
    "xml": '\n<?xml version="1.0" encoding="utf-8"?>'
    + xml(*(f"<name> {x} </name>{BOX}" for x in ("cat", 7, "cat")), head="<path>R&D</path>"),
    "json": json.dumps({"image": {"height": 20, "width": 40}, "annotation": OBJECTS}),
    "txt": "1 4 2 20 10\r\n\r\n2\t4 2 20 10\r\n1 4.0 2 2e1 10",
}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("kind", FORMS)
def test_each_kind_of_annotation_gives_groups_by_class(convert, kind, encoding):
    convert(FORMS[kind], f"--label_type={kind}", encoding=encoding).ok()
    wanted = [[0, *head, 0.1, 0.1, 0.5, 0.5, 0] for head in ((1, 0), (1, 1), (2, 0))]
    np.testing.assert_allclose(stored().objects, wanted)


@pytest.mark.parametrize(
    ("flags", "shape"),
    [
        ("--min_dim=30", (30, 60, 3)),
        ("--min_dim=30 --max_dim=50 --resize_height=5 --resize_width=5", (25, 50, 3)),
        ("--resize_height=5 --resize_width=6 --gray --encode_type=jpg", (5, 6, 1)),
    ],
)
def test_a_resize_leaves_the_boxes(convert, flags, shape):
    convert(xml(f"<name>cat</name>{BOX}"), *flags.split()).ok()
    assert stored().pixels.shape == shape and stored().size == shape[:2]
    np.testing.assert_allclose(stored().objects[0, 3:7], [0.1, 0.1, 0.5, 0.5])


def test_what_is_odd_is_reported(convert):
    late, size = "<difficult>1</difficult>", "<size><height>10</height><width>10</width></size>"
    log = convert(xml(f"<name>cat</name>{BOX.replace('4', '4.5')}{late}", head=size)).ok()
    for words in ("not the image's", "boxes:2: the box reaches", "no whole", "is not read"):
        assert words in log
    np.testing.assert_allclose(stored().objects[0, 3:], [0.45, 0.2, 2, 1, 0])


@pytest.mark.parametrize(
    ("kind", "text", "words"),
    [
        ("xml", xml(f"<name>dog</name>{BOX}"), 'boxes:2: the class "dog" is not in map'),
        ("xml", xml("<name>cat</name>"), "boxes:2: an <object> needs"),
        ("xml", xml(f"<name>cat</name>{BOX.replace('20', 'x')}"), "<xmax> needs a number"),
        ("xml", xml("<name>"), "boxes:2: this is no XML"),
        ("xml", '<!DOCTYPE a [<!ENTITY b SYSTEM "map">]><a>&b;</a>', "may not declare entities"),
        ("json", '{"annotation": [{"bbox": [1]}]}', "boxes: annotation 1: it needs"),
        ("json", "{\n?", "boxes:2: this is no JSON"),
        ("txt", "1 2 3 4 5\ncat 1 2 3 4", "boxes:2: expected a label"),
    ],
)
def test_a_bad_annotation_leaves_no_database(convert, kind, text, words):
    assert words in convert(text, f"--label_type={kind}").refusal()
    assert not Path("db").exists()


@pytest.mark.parametrize("kind", FORMS)
def test_a_damaged_annotation_is_read_or_refused(kind):
    chance, reader = random.Random(0), Annotations(kind, {"cat": 1, "7": 2}, "map")
    for _ in range(150):
        text, (start, end) = FORMS[kind], sorted(chance.sample(range(len(FORMS[kind])), 2))
        junk = chance.choice(["", "-", "nan", "1e99", "[]", "null", "<a/>", "9" * 50])
        Path("a").write_text(text[:start] + junk + text[min(end, start + 6) :])
        with suppress(DataError):
            reader.add_to(record := AnnotatedDatum(), "a", (20, 40))
            assert np.isfinite(records.objects_of(record)).all()


def test_a_bad_label_map_names_its_line(convert):
    Path("map").write_text(MAP + 'item { name: "cat" label: 3 }')
    assert "map:3: the name 'cat' is taken by the item at map:1" in (
        convert(xml(), "--check_label").refusal()
    )
    Path("map").write_text(MAP + "item { label: 3 }")
    assert "map:3: this item needs a name" in convert(xml()).refusal()


def test_records_for_classification_have_no_type(cli, convert):
    Path("list").write_text("an image.png 5")
    cli("convert_annoset", "./", "list", "db").ok()
    assert (stored().label, stored().has_type) == (5, False)
    Path("ids").write_text("an image 42")
    cli("get_image_size", "--name_id_file=ids", "./", "list", "sizes").ok()
    assert Path("sizes").read_text() == "42 20 40\n"


def test_create_label_map(cli):
    def made(text, *flags):
        Path("names").write_text(text)
        cli("create_label_map", *flags, "names", "map").ok()
        return [(x.name, x.label, x.display_name) for x in lists.read_label_map("map", "label")]

    background = ("none_of_the_above", 0, "background")
    assert made("a\r\nb\n", "--include_background") == [background, ("a", 1, "a"), ("b", 2, "b")]
    assert made("10,9,traffic light", "--delimiter=,") == [("10", 9, "traffic light")]
    Path("names").write_text("a\nhot dog")
    assert "names:2: it has 2 fields" in cli("create_label_map", "names", "map").refusal()
