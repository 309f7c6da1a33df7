"""What saves time or memory changes no result. The large cases are made to apply to small nets."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

import pycaffe_lite
from pycaffe_lite.core.deferred import OuterProduct
from pycaffe_lite.kernels import pieces
from pycaffe_lite.net import releasing

from support import (
    ROOT,
    TRAIN,
    assert_same_bits,
    assert_same_log,
    build_net,
    copy_case,
    input_layer,
    losses,
    one_layer,
    randomize,
    stored_weights,
    write_recipe,
)
from support.recorded import NAMES, check_case

WIDE_NET = """
layer {
  name: "source" type: "DummyData" top: "data" top: "goal"
  dummy_data_param {
    shape { dim: [3, 1100] } shape { dim: [3, 1000] } data_filler { type: "gaussian" }
  }
}
layer {
  name: "fc" type: "InnerProduct" bottom: "data" top: "fc"
  inner_product_param { num_output: 1000 weight_filler { type: "xavier" } transpose: false }
}
layer { name: "loss" type: "EuclideanLoss" bottom: "fc" bottom: "goal" top: "loss" }
"""


@pytest.fixture
def all_blobs_count_as_large(monkeypatch):
    monkeypatch.setattr(releasing, "LEAST_COUNT", 0)
    monkeypatch.setattr(pieces, "_VALUES_PER_THREAD", 16)


@pytest.mark.usefixtures("all_blobs_count_as_large")
@pytest.mark.parametrize("name", [n for n in NAMES if not n.startswith(("refusals", "solver"))])
def test_case_with_early_release_and_small_pieces(name, cli):
    check_case(name, cli)


def test_a_script_finds_every_blob_after_a_step(monkeypatch):
    copy_case("core/residual_block")
    found = []
    for least in (2**30, 0):
        monkeypatch.setattr(releasing, "LEAST_COUNT", least)
        solver = pycaffe_lite.get_solver("solver.prototxt")
        solver.step(3)
        blobs = solver.net.blobs.values()
        found.append(np.hstack([side.ravel() for b in blobs for side in (b.data, b.diff)]))
    assert np.array_equal(*found)


@pytest.mark.parametrize(
    "fields", [{}, {"iter_size": 2}, {"clip_gradients": 5}, {"type": '"Nesterov"'}]
)
@pytest.mark.parametrize("transpose", ["false", "true"])
def test_a_gradient_that_is_never_formed(cli, caffe, fields, transpose):
    usual = {"momentum": 0.9, "weight_decay": 0.5, "base_lr": 0.001, "snapshot": 3, "display": 2}
    write_recipe(WIDE_NET.replace("false", transpose), **usual | fields)
    expected = caffe(*TRAIN).ok()
    theirs = stored_weights("run_iter_3.caffemodel")
    assert_same_log(expected, cli(*TRAIN).ok(), patch=False)
    np.testing.assert_allclose(stored_weights("run_iter_3.caffemodel"), theirs, atol=1e-7)


def test_that_gradient_is_deferred_and_display_changes_no_bit(cli):
    net = build_net(WIDE_NET)
    net.forward()
    net.backward()
    assert isinstance(net.layers[1].params[0].diff_buffer.pending, OuterProduct)
    for display in (0, 1):
        write_recipe(WIDE_NET, momentum=0.9, weight_decay=0.1, snapshot=3, display=display)
        cli(*TRAIN).ok()
        Path("run_iter_3.caffemodel").rename(f"display{display}")
    assert_same_bits("display0", "display1")


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("stored", ["false", "true"])
@pytest.mark.parametrize("tops", ["xxx", "yyy", "yzz", "xyz"])
def test_batch_norm_scale_and_relu_as_one(cli, caffe, tops, stored, batch):
    """`tops` are those of the three layers, so each works in place or not."""
    a, b, c = (f"conv_{top}" for top in tops)
    sums = "".join(
        f"blobs {{ shape {{ dim: {len(v)} }} data: {v} }}" for v in ([1, 2], [3, 5], [2])
    )
    net = f"""layer {{ name: "source" type: "DummyData" top: "data" dummy_data_param {{
      shape {{ dim: [{batch}, 2, 5, 4] }} data_filler {{ type: "gaussian" }} }} }}
    layer {{ name: "conv" type: "Convolution" bottom: "data" top: "conv_x" convolution_param {{
      num_output: 2 kernel_size: 2 bias_term: false weight_filler {{ type: "gaussian" }} }} }}
    layer {{ name: "norm" type: "BatchNorm" bottom: "conv_x" top: "{a}" {sums}
      batch_norm_param {{ use_global_stats: {stored} }} }}
    layer {{ name: "scale" type: "Scale" bottom: "{a}" top: "{b}"
      scale_param {{ bias_term: true filler {{ type: "uniform" min: 0.5 max: 2 }} }} }}
    layer {{ name: "relu" type: "ReLU" bottom: "{b}" top: "{c}" }}
    layer {{ name: "sum" type: "InnerProduct" bottom: "{c}" top: "sum" loss_weight: 0.1
      inner_product_param {{ num_output: 1 weight_filler {{ type: "gaussian" }} }} }}"""
    write_recipe(net, iter_size=2, base_lr=0.1, snapshot=3)
    expected = caffe(*TRAIN).ok()
    theirs = stored_weights("run_iter_3.caffemodel")
    fused = cli(*TRAIN).ok()
    assert_same_log(expected, fused, patch=False)
    np.testing.assert_allclose(
        stored_weights("run_iter_3.caffemodel"), theirs, rtol=1e-4, atol=1e-5
    )
    write_recipe(net, iter_size=2, base_lr=0.1, debug_info="true")  # It reads every blob.
    sizes = [re.findall("blob norm:(.*)", log) for log in (fused, cli(*TRAIN).ok())]
    np.testing.assert_allclose(*(np.loadtxt(lines) for lines in sizes), atol=2e-6)


@pytest.mark.usefixtures("all_blobs_count_as_large")
@pytest.mark.parametrize("channels", [1, 4, 20])
@pytest.mark.parametrize("size", [1, 3, 5, 7, 11, 13])
def test_lrn_against_autograd(size, channels):
    options = f"lrn_param {{ local_size: {size} alpha: 0.9 beta: {0.75 + size % 3} k: 2 }}"
    net = one_layer("LRN", options, x=(2, channels, 3, 5))
    x, y = net.blobs["x"], net.blobs["y"]
    randomize([x], "data")
    randomize([y], "diff")
    net.forward()
    net.backward()
    leaf = x.data.double().requires_grad_()
    exact = torch.nn.functional.local_response_norm(leaf, size, 0.9, 0.75 + size % 3, 2)
    torch.testing.assert_close(y.data, exact.float())
    torch.testing.assert_close(x.diff, torch.autograd.grad(exact, leaf, y.diff.double())[0].float())


def test_relu_in_place_spares_a_tensor_that_has_been_read():
    net = build_net(f"""{input_layer(x=(2, 3, 4, 4))}
    layer {{ name: "pool" type: "Pooling" bottom: "x" top: "y" pooling_param {{ kernel_size: 1 }} }}
    layer {{ name: "relu" type: "ReLU" bottom: "y" top: "y" }}""")
    randomize([net.blobs["x"]], "data")
    net.forward(0, 1)
    seen = net.blobs["y"].data
    net.forward(2)
    assert seen.min() < 0 == net.blobs["y"].data.min()


def test_bfloat16_is_near_float32_but_not_it(cli):
    copy_case("core/lenet")
    usual, coarse = (losses(cli(*TRAIN, "--precision", p).ok()) for p in ("float32", "bfloat16"))
    assert coarse == pytest.approx(usual, rel=0.05)
    assert coarse != pytest.approx(usual, rel=1e-5)


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("models/classics/*.prototxt")), ids=lambda p: p.stem
)
def test_the_classic_nets_pass_the_check(cli, path):
    cli("check", path).ok()
