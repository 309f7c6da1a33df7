"""Scoring detections: the layer, the three average precisions, the commands, and result files."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch

import pycaffe_lite
from pycaffe_lite import DataError
from pycaffe_lite.formats import run_state
from pycaffe_lite.net import net_state, precision
from pycaffe_lite.net.scores import MeanScores

from support import CASES, TRAIN, copy_case, one_layer, replace_in


def fed(net, *values):
    for blob, rows in zip(net.nodes[-1].bottom, values, strict=True):
        blob.data = torch.tensor(rows, dtype=torch.float32).reshape(blob.shape)
    return net


def evaluator(found, objects, options=""):
    shapes = {"found": (1, 1, len(found), 7), "labels": (1, 1, len(objects), 8)}
    options = f"detection_evaluate_param {{ num_classes: 3 {options} }}"
    return fed(one_layer("DetectionEvaluate", options, **shapes), found, objects)


def marks(*arguments):
    (net := evaluator(*arguments)).forward()
    return net.blobs["y"].data[0, 0].tolist()


LEFT, RIGHT = [0, 0, 0.5, 1], [0.5, 0, 1, 1]
OBJECTS = [[0, 1, 0, *LEFT, 0], [0, 1, 1, *RIGHT, 1], [1, 2, 0, *LEFT, 0]]
FOUND = [[0, 1, 1, *LEFT], [0, 1, 3, *LEFT], [0, 1, 2, *RIGHT], [0, 2, 4, *LEFT], [2, 1, 5, *LEFT]]


@pytest.mark.parametrize("difficult", [True, False])
def test_only_the_best_hit_on_an_object_of_its_class_and_image_is_true(difficult):
    assert marks(FOUND, OBJECTS, f"evaluate_difficult_gt: {str(difficult).lower()}") == [
        [-1, 1, 1 + difficult, -1, -1],
        [-1, 2, 1, -1, -1],
        [0, 1, 3, 1, 0],
        [0, 1, 2, difficult, 0],
        [0, 1, 1, 0, 1],
        [0, 2, 4, 0, 1],
        [2, 1, 5, 0, 1],
    ]


def test_pixels_count_both_ends_and_undo_the_padding():
    Path("sizes").write_text("a b 10 20\n")
    pixels, pads = 'name_size_file: "sizes"', "resize_mode: FIT_LARGE_SIZE_AND_PAD"
    pair = [[0, 1, 1, 0, 0, 0.45, 1]], [[0, 1, 0, 0, 0, 1, 1, 0]]  # 0.45, or 10 of 21 pixels
    assert marks(*pair, "overlap_threshold: 0.47")[-1][3] == 0
    assert marks(*pair, f"overlap_threshold: 0.47 {pixels}")[-1][3] == 1
    pair = [[0, 1, 1, 0, 0, 1, 1]], [[0, 1, 0, 0, 0.25, 1, 0.75, 0]]
    assert marks(*pair, f"overlap_threshold: 1 {pixels}")[-1][3] == 0
    resize = f"resize_param {{ {pads} height: 8 width: 8 }}"
    assert marks(*pair, f"overlap_threshold: 1 {pixels} {resize}")[-1][3] == 1
    Path("sizes").write_text("a 10 20\nb 10\n")
    with pytest.raises(DataError, match="sizes:2: expected a name, a height and a width"):
        marks(*pair, pixels)


@pytest.mark.parametrize(
    ("version", "hits", "objects", "wanted"),
    [
        ("Integral", [0, 1, 1, 0, 0, 1], 4, (1 / 2 + 2 / 3 + 1 / 2) / 4),
        ("MaxIntegral", [0, 1, 1, 0, 0, 1], 4, (2 / 3 + 2 / 3 + 1 / 2) / 4),
        ("MaxIntegral", [1, 0, 0, 0, 1, 1], 4, (1 + 1 / 2 + 1 / 2) / 4),
        ("11point", [0, 1, 1, 0, 0, 1], 4, (6 * 2 / 3 + 2 / 2) / 11),
        ("11point", [1] * 7, 10, 7 / 11),  # In float32, 7 / 10 is below 0.7.
        ("11point", [0], 0, 0),
    ],
)
def test_average_precision(version, hits, objects, wanted):
    rows = [[0, 1, -rank, hit, 1 - hit] for rank, hit in enumerate(hits)][::-1]
    rows += [[-1, 1, objects, -1, -1], [-1, 2, 5, -1, -1], [0, 2, 9, 0, 0]]
    found = precision.by_class(np.array(rows, np.float32), version)
    assert found == {1: pytest.approx(wanted), 2: None}


def test_a_test_goes_on_from_a_snapshot():
    first, second = (MeanScores(evaluator(x, OBJECTS)) for x in (FOUND, [[1, 2, 9, *LEFT]]))
    first.run_pass()
    second.load(run_state.decode(run_state.encode(first.save())))
    second.run_pass()
    [score] = second.scores
    assert score.classes == pytest.approx({1: (1 / 2 + 2 / 3) / 4, 2: 1 / 2})
    assert score.value == pytest.approx(sum(score.classes.values()) / 2)


def test_the_commands_agree_on_the_mean_average_precision(cli):
    copy_case("ssd/map_by_class")
    replace_in("solver.prototxt", "snapshot_after_train: false", 'snapshot_prefix: "m"')
    Path("ours.log").write_text(log := cli(*TRAIN, "--keep-best", "detection_eval").ok())
    assert "highest detection_eval was 0.0244" in log and "second test" not in log
    series = pycaffe_lite.read_log(CASES / "ssd/map_by_class/expected.log").series
    assert series["test/detection_eval/class1"].values.tolist() == [0.05, 0.010101]
    cli("logdiff", "expected.log", "ours.log").ok()

    weights = ("--weights", "m_best.caffemodel")
    tested = cli("test", "--model", "net.prototxt", *weights, "--iterations", "4").ok()
    Path("test.log").write_text(tested)
    assert "at iteration 10" in cli("logdiff", "test.log", "ours.log").out
    replace_in("solver.prototxt", "max_iter: 20", "max_iter: 0")
    for text in (tested, cli(*TRAIN, *weights).ok()):
        [value] = re.findall(r"detection_eval = (\S+)", text)
        assert float(value) == pytest.approx(series["test/detection_eval"].values[0], rel=3e-4)

    replace_in("net.prototxt", "confidence_threshold: 0.01", "confidence_threshold: 1")
    log = cli(*TRAIN, *weights).ok()
    assert "no detection at all" in log and "Test net output" not in log
    replace_in("solver.prototxt", '"Integral"', '"12point"')
    assert re.search(r"solver.prototxt:\d+.*11point", cli(*TRAIN).refusal())


def detector(form, sizes="sizes"):
    """In each pass of one image it finds a cat in the prior's place."""
    Path("sizes").write_text("007 100 200\r\nb 10 10\r\nunused 1 1")
    Path("map").write_text('item { name: "cat" label: 1 } item { name: "18" label: 2 }')
    saving = f"""output_directory: "out/a" output_name_prefix: "det_" output_format: "{form}"
        label_map_file: "map" name_size_file: "{sizes}" num_test_image: 2"""
    options = f"num_classes: 3 confidence_threshold: 0.5 save_output_param {{ {saving} }}"
    shapes = {"loc": (1, 4), "conf": (1, 3), "priors": (1, 2, 4)}
    net = one_layer("DetectionOutput", f"detection_output_param {{ {options} }}", **shapes)
    return fed(net, [0] * 4, [0, 0.75, 0], [0.1036, -0.2, 0.5012, 0.5, 1, 1, 1, 1])


@pytest.mark.parametrize("form", ["VOC", "ILSVRC", "COCO"])
def test_result_files_are_written_after_each_round_across_a_snapshot(form):
    first, second = detector(form), detector(form)
    first.forward()
    assert not Path("out").exists()
    net_state.load(
        second, run_state.decode(run_state.encode({"net": net_state.save(first)}))["net"]
    )
    second.forward()
    texts = {path.name: path.read_text() for path in Path("out/a").iterdir()}
    if form == "VOC":  # 20.72 and a width of 79.52 are each cut, as in the fork.
        assert texts == {"det_cat.txt": "007 0.75 20 0 99 50\nb 0.75 1 0 4 5\n", "det_18.txt": ""}
    elif form == "ILSVRC":
        assert texts == {"det_.txt": "007 1 0.75 20 0 99 50\nb 1 0.75 1 0 4 5\n"}
    else:
        assert json.loads(texts["det_.json"]) == [
            {"image_id": 7, "category_id": "cat", "bbox": [20.72, 0, 79.52, 50], "score": 0.75},
            {"image_id": "b", "category_id": "cat", "bbox": [1.04, 0, 3.98, 5], "score": 0.75},
        ]


def test_a_net_runs_without_its_authors_list_of_sizes():
    net = detector("VOC", sizes="absent")
    net.forward()
    net.forward()
    assert net.blobs["y"].shape == (1, 1, 1, 7) and not Path("out").exists()
