"""Prototxts from caffemodels and logs. What is recovered has to run in real Caffe."""

from pathlib import Path

import numpy as np
import pytest

import pycaffe_lite
from pycaffe_lite import logdiff, recover
from pycaffe_lite.formats import definitions, wire
from pycaffe_lite.formats.caffe_pb2 import LayerParameter, NetParameter

from support import TRAIN, copy_case, write_recipe
from support.logs import layer, lines, opening, save

NET = """
layer { name: "source" type: "Data" top: "data" top: "label" include { phase: TRAIN }
        transform_param { scale: 0.004 crop_size: 12 }
        data_param { source: "data/gray_train_lmdb" batch_size: 8 backend: LMDB } }
layer { name: "source" type: "Data" top: "data" top: "label" include { phase: TEST }
        transform_param { scale: 0.004 crop_size: 12 }
        data_param { source: "data/gray_test_lmdb" batch_size: 5 backend: LMDB } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 3 kernel_size: 3 weight_filler { type: "xavier" } } }
layer { name: "drop" type: "Dropout" bottom: "conv" top: "conv" }
layer { name: "side" type: "TanH" bottom: "conv" top: "side" }
layer { name: "sum" type: "Eltwise" bottom: "conv" bottom: "side" top: "sum" }
layer { name: "fc" type: "InnerProduct" bottom: "sum" top: "fc"
        inner_product_param { num_output: 10 weight_filler { type: "xavier" } } }
layer { name: "hits" type: "Accuracy" bottom: "fc" bottom: "label" top: "hits"
        exclude { phase: TRAIN } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }
"""
FORWARD = """
import caffe, numpy
net = caffe.Net("out/deploy.prototxt", "run_iter_4.caffemodel", caffe.TEST)
numpy.save("prob.npy", net.forward(data=numpy.load("x.npy"))["prob"])
"""


def recipe(**fields):
    copy_case("core/display_0")
    usual = {"solver_mode": "CPU", "max_iter": 4, "snapshot": 4, "test_iter": 2, "test_interval": 2}
    write_recipe(NET, **usual | fields)


def test_a_snapshot_gives_nets_that_caffe_runs(caffe, cli):
    recipe()
    caffe(*TRAIN).ok()
    Path("data").rename("away")
    result = cli("recover", "run_iter_4.caffemodel", "--output", "out")
    assert "Not recovered:\n  The solver, and the layers of the TEST phase" in result.out
    x = np.random.default_rng(0).random((1, 1, 12, 12), np.float32)
    np.save("x.npy", x)
    caffe("-c", FORWARD, program="python").ok()
    ours = pycaffe_lite.Net("out/deploy.prototxt", "run_iter_4.caffemodel", pycaffe_lite.TEST)
    np.testing.assert_allclose(ours.forward(data=x)["prob"], np.load("prob.npy"), atol=1e-6)
    Path("away").rename("data")
    flags = ("test", "--model=out/net.prototxt", "--weights=run_iter_4.caffemodel")
    assert logdiff(save(caffe(*flags).ok()), save(cli(*flags).ok(), "b.log")).agree


@pytest.mark.parametrize("apart", [False, True])
def test_a_log_gives_a_recipe_that_trains_the_same(caffe, cli, apart):
    recipe(**{"test_net": '"test.prototxt"', "test_iter": "1 test_iter: 2"} if apart else {})
    Path("test.prototxt").write_text(NET.replace("batch_size: 5", "batch_size: 3"))
    log = save(caffe(*TRAIN).ok())
    written, snapshot = definitions.read_net("net.prototxt"), Path("run_iter_4.caffemodel")
    for name in ("net.prototxt", "solver.prototxt", "test.prototxt"):
        Path(name).write_text("lost")
    snapshot.write_text("precious")
    found = recover(log, 'a "new" földer')
    assert (len(found.files), found.missing) == (4 if apart else 2, [])
    if not apart:
        assert definitions.read_net(str(found.files["net.prototxt"])).message == written.message
    for run in (caffe, cli):
        again = save(run("train", f"--solver={found.files['solver.prototxt']}").ok(), "b.log")
        assert logdiff(log, again, rtol=1e-4, atol=1e-6).agree
    assert snapshot.read_text() == "precious"


def test_each_stage_gets_its_solver_and_a_picked_seed_is_kept(cli):
    recipe(random_seed=None)
    text = cli(*TRAIN).ok()
    recipe_seed = pycaffe_lite.read_log(save(text)).seed
    write_recipe(NET, max_iter=6, base_lr=0.5, test_iter=2, test_interval=2)
    found = recover(save(text + cli(*TRAIN, "--snapshot=run_iter_4.solverstate").ok()), "out")
    first, second = (definitions.read_solver(f"out/solver{x}.prototxt").message for x in ("", "_2"))
    assert (first.random_seed, second.base_lr) == (recipe_seed, 0.5)
    assert found.notes[-1].endswith("out/solver_2.prototxt --snapshot run_iter_4.solverstate")


def test_a_forks_fields_stay_and_a_cut_net_is_not_passed_off_as_whole():
    text = opening(
        'net: "x"\ndisabled_update: true\n', layer("a", "Odd", "odd_param {", "size: 3", "}")
    )
    recover(save(text + lines("Iteration 0, loss = 1")), "whole")
    assert "disabled_update: true" in Path("whole/solver.prototxt").read_text()
    assert "size: 3" in Path("whole/net.prototxt").read_text()
    cut = opening('net: "x"\n', layer("a", "Odd") + 'layer {\n  name: "b"\n')
    found = recover(save(cut + lines("Iteration 0, loss = 1")), "cut")
    assert list(found.files) == ["train_net.partial.prototxt", "solver.prototxt"]
    assert "the log cuts it short" in found.missing[0]


def test_inputs_without_shapes_and_lost_options(cli):
    pool = LayerParameter(name="p\nq", type="Pooling", bottom=["x"], top=["y"])
    pool.pooling_param.kernel_size, pool.pooling_param.round_mode = 2, 0
    content = wire.block_field(100, [pool.SerializeToString()])
    Path("w.caffemodel").write_bytes(
        b"".join([NetParameter(input=["x"]).SerializeToString(), *content])
    )
    said = cli("recover", "w.caffemodel", "--output=a").out
    assert "--input_shape x=N,C,H,W" in said
    assert "`ceil_mode: false`" in said
    assert "# Not recovered: field 13" in Path("a/net.prototxt").read_text()
    cli("recover", "w.caffemodel", "--output=b", "--input_shape=2,3,4,6").ok()
    assert pycaffe_lite.Net("b/net.prototxt", 1).blobs["y"].data.shape == (2, 3, 3, 5)
    assert (
        "the inputs are x"
        in cli("recover", "w.caffemodel", "--output=c", "--input_shape=z=1").refusal()
    )


def test_no_file_is_replaced_and_bad_input_is_explained(cli):
    recipe(snapshot_format="HDF5")
    log = save(cli(*TRAIN).ok())
    before = {path: path.read_bytes() for path in Path().glob("*.prototxt")}
    assert "would be replaced" in cli("recover", log, "--output=.").refusal()
    assert {path: path.read_bytes() for path in Path().glob("*.prototxt")} == before
    assert recover(log, "out") == recover(log, "out")
    for file, cause in (
        ("run_iter_4.caffemodel.h5", "no definitions"),
        ("run_iter_4.solverstate.h5", "is a solver state"),
        ("net.prototxt", "no log"),
        ("absent.caffemodel", "cannot open"),
        (save(lines("Iteration 0, loss = 1"), "bare.log"), "no solver and no net"),
    ):
        assert cause in cli("recover", file, "--output=none").refusal()
    assert not Path("none").exists()
