"""The recipes of models/, in their short form."""

import json
import re
import runpy
import sys
from pathlib import Path

import h5py
import numpy as np
import onnx
import pytest

import pycaffe_lite

from support import ROOT, TRAIN


@pytest.fixture
def recipe(monkeypatch, capsys):
    """Runs a script, which leaves the test in its output folder. Gives what it printed."""

    def run(name):
        monkeypatch.setattr(sys, "path", list(sys.path))
        monkeypatch.setattr(sys, "argv", ["run.py", "--quick", "--output", "out"])
        runpy.run_path(str(ROOT / "models" / name / "run.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_small_blocks_ends_in_a_frozen_model_as_good_as_the_net(recipe):
    out = recipe("small_blocks")
    logged, frozen = map(float, re.search(r"(\S+) in training, (\S+) from net.onnx", out).groups())
    assert logged > 0.75
    assert frozen == pytest.approx(logged, abs=0.0011)  # One record may lie on an edge.
    assert len(re.findall(r"Recall of \S+: [01]\.\d+", out)) == 10
    assert len(list(Path().glob("train-*.tfrecord"))) == 5
    sums, _, count = pycaffe_lite.read_weights("blocks_iter_100.caffemodel")["norm1"]
    graph = onnx.load("net.onnx").graph
    assert "Dropout" not in [node.op_type for node in graph.node]
    held = [onnx.numpy_helper.to_array(each).ravel() for each in graph.initializer]
    assert any(x.shape == sums.shape and np.allclose(x, sums / count, atol=1e-6) for x in held)


def test_the_centered_bias_learns_the_frequencies_from_the_labels_alone(recipe, cli):
    def bias():
        return pycaffe_lite.read_weights("centered_iter_500.caffemodel")["centered_bias"][0]

    mine = ["net.prototxt", "solver.prototxt", "test.txt", "train.h5", "train.log"]
    Path("out").mkdir()
    for name in mine:
        Path("out", name).write_text("mine")
    recipe("centered_bias")
    assert [Path("earlier-1", name).read_text() for name in mine] == ["mine"] * 5
    learned = bias()
    with h5py.File("train.h5", "r+") as file:
        frequencies = np.bincount(file["label"]) / len(file["label"])
        file["data"][...] = 0
    assert frequencies.max() > 10 * frequencies.min()
    np.testing.assert_allclose(np.exp(learned) / np.exp(learned).sum(), frequencies, atol=0.005)
    tracked = re.findall(r"parameter layer:(\S+)", Path("train.log").read_text())
    assert float(tracked[0]) == 0
    assert float(tracked[-1]) == pytest.approx(np.abs(learned).mean(), rel=0.05)

    solver = Path("solver.prototxt")
    solver.write_text(solver.read_text().replace("base_lr: 0.05", 'base_lr: 0.001 type: "Adam"'))
    cli(*TRAIN).ok()
    assert bias().tobytes() == learned.tobytes()


def test_city_names_beats_the_majority_class_in_ten_folds(recipe):
    out = recipe("city_names")
    assert "1280 records in 10 folds" in out
    accuracy = float(re.search(r"Mean: accuracy = ([\d.]+)", out)[1])
    assert accuracy > float(re.search(r"gives (0\.\d+)", out)[1]) + 0.2
    rates = re.findall(r"lr = (\S+)", Path("fold_10.log").read_text())
    assert list(map(float, rates)) == [0.02, 0.015, 0.01125]
    assert len(list(Path().glob("fold_10_iter_*.caffemodel"))) == 3
    vocabulary, labels = (
        json.loads(Path(f"{name}.json").read_text()) for name in ("vocabulary", "labels")
    )
    with h5py.File("names.h5") as file:
        names = ["".join(vocabulary[int(c)] for c in row if c) for row in file["characters"]]
        assert labels[int(file["label"][names.index("berlin")])] == "DE"


def test_the_small_ssd_learns_and_draws(recipe):
    out = recipe("small_ssd")
    assert len(re.findall(r"Average precision of \S+: [01]\.\d+", out)) == 5 and "mAP: " in out
    losses = pycaffe_lite.read_log("train.log").series["loss"].values
    assert losses[-1] < losses[0] - 0.3
    assert Path("detections.png").stat().st_size > 10**4 and not list(Path().glob("scenes-*"))
