"""Python layers written for pycaffe, and plugins."""

import re
import sys
from pathlib import Path

import pytest
from support import ROOT, SMALL_NET, TRAIN, assert_same_log, losses, write_recipe

import pycaffe_lite
from pycaffe_lite.formats import caffemodel


@pytest.fixture(autouse=True)
def fresh_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in ("caffe", "own"):
        sys.modules.pop(name, None)


OWN = """
import caffe
import numpy as np

class Feed(caffe.Layer):
    def setup(self, bottom, top):
        self.turn = int(self.param_str) + (self.phase == caffe.TEST)

    def reshape(self, bottom, top):
        self.turn += 1
        top[0].reshape(2 + self.turn % 2, 3)

    def forward(self, bottom, top):
        top[0].data.flat = np.sin(np.arange(top[0].count) + self.turn)

class Gain(caffe.Layer):
    def setup(self, bottom, top):
        self.blobs.add_blob(bottom[0].channels)
        self.blobs[0].data[...] = 1.5
        self.gain = self.blobs[0].data

    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        self.x = bottom[0].data.copy()
        top[0].data[...] = self.x * self.blobs[0].data

    def backward(self, top, propagate_down, bottom):
        self.blobs[0].diff[...] += (top[0].diff * self.x).sum(0)
        bottom[0].diff[...] = top[0].diff * self.gain

class Squares(caffe.Layer):
    def setup(self, bottom, top):
        assert len(bottom) == len(top) == 1

    def reshape(self, bottom, top):
        top[0].reshape(1)

    def forward(self, bottom, top):
        top[0].data[0] = (bottom[0].data ** 2).sum() / bottom[0].num

    def backward(self, top, propagate_down, bottom):
        bottom[0].diff[...] = 2 * top[0].diff * bottom[0].data / bottom[0].num
"""
PYTHON_NET = """
layer { name: "feed" type: "Python" top: "x"
  python_param { module: "own" layer: "Feed" param_str: "4" } }
layer { name: "fc" type: "InnerProduct" bottom: "x" top: "fc"
  inner_product_param { num_output: 2 weight_filler { type: "xavier" } } }
layer { name: "gain" type: "Python" bottom: "fc" top: "fc"
  python_param { module: "own" layer: "Gain" } }
layer { name: "loss" type: "Python" bottom: "fc" top: "loss" loss_weight: 0.5
  python_param { module: "own" layer: "Squares" } }
"""


def test_python_layers_run_as_in_caffe(cli, caffe, capsys):
    Path("own.py").write_text(OWN)
    write_recipe(
        PYTHON_NET, debug_info="true", iter_size=2, base_lr=0.1, test_iter=2, test_interval=2
    )
    # The reference's `caffe` program cannot load Python layers, but its pycaffe can.
    script = "import caffe; caffe.get_solver('solver.prototxt').solve()"
    expected = caffe("-c", script, program="python").ok().partition("STDERR\n")[2]
    pycaffe_lite.get_solver("solver.prototxt").solve()
    log = capsys.readouterr().err
    assert_same_log(expected, log, patch=False)
    assert losses(cli(*TRAIN).ok()) == losses(log)


def test_an_error_in_a_python_layer_names_both_files(cli):
    write_recipe(PYTHON_NET)
    assert "No module named 'own'" in cli(*TRAIN).refusal()
    Path("own.py").write_text(OWN.replace("= 1.5", "= 1 / 0"))
    message = cli(*TRAIN).refusal()
    assert re.search(r'net.prototxt:6: layer "gain".*own.py:19: ZeroDivisionError', message)


def test_check_does_not_run_python_layers(cli):
    Path("own.py").write_text("open('ran', 'w')")
    write_recipe(PYTHON_NET)
    assert cli("check", "solver.prototxt").status == 0
    assert not Path("ran").exists()


def documented_plugin():
    page = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
    code, layer = (
        re.search(rf"(?s)```{kind}\n(.*?)```", page)[1] for kind in ("python", "protobuf")
    )
    Path("own.py").write_text(code)
    return SMALL_NET.replace('layer {\n  name: "fc"', layer + 'layer {\n  name: "fc"')


@pytest.mark.parametrize("name", ["own", "own.py"])
def test_the_documented_plugin_learns_and_is_saved(name, cli):
    write_recipe(documented_plugin(), snapshot=3)
    log = cli(*TRAIN, "--plugin", name).ok()
    assert "  soft_gate_param {\n    sharpness: 2\n" in log
    stored = {layer.name: layer for layer in caffemodel.read("run_iter_3.caffemodel").layers}
    assert all(0 < abs(value - 0.1) < 0.05 for value in stored["gate"].blobs[0].data)
    cli("test", "--model=net.prototxt", "--weights=run_iter_3.caffemodel", "--plugin", name).ok()
    assert re.search(
        r"gate +SoftGate +conv \(4 x 3 x 3 x 3\) +3\n",
        cli("check", "net.prototxt", "--plugin", name).out,
    )


def test_a_plugin_from_an_entry_point_trains_like_the_stock_layer(cli, monkeypatch, folder):
    Path("own.py").write_text(
        "import pycaffe_lite\n"
        "class HalfSquares(pycaffe_lite.CustomLayer, kind='HalfSquares'):\n"
        "    bottoms, is_loss = 2, True\n"
        "    def forward(self, a, b):\n"
        "        return (a - b).square().sum() / (2 * len(a))\n"
    )
    write_recipe()
    expected = losses(cli(*TRAIN).ok())
    write_recipe(SMALL_NET.replace("EuclideanLoss", "HalfSquares"))
    assert "not supported" in cli(*TRAIN).refusal()
    Path("own-1.dist-info").mkdir()
    Path("own-1.dist-info/METADATA").write_text("Name: own\nVersion: 1\n")
    Path("own-1.dist-info/entry_points.txt").write_text("[pycaffe_lite.plugins]\nown = own\n")
    monkeypatch.syspath_prepend(folder)
    assert losses(cli(*TRAIN).ok()) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("class A(CustomLayer, kind='ReLU'): pass", '"ReLU" exists already'),
        ("class A(CustomLayer, kind='Odd'): fields = {'a': None}", "the field a is given as None"),
        ("import absent", "own.py:2: ModuleNotFoundError"),
    ],
)
def test_bad_plugins(code, message, cli):
    Path("own.py").write_text(f"from pycaffe_lite import CustomLayer\n{code}")
    write_recipe()
    assert message in cli(*TRAIN, "--plugin", "own").refusal()
