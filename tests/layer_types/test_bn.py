"""The four layers called BN: which one is meant, and what no recorded log shows."""

from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import pycaffe_lite
from pycaffe_lite import DefinitionError
from pycaffe_lite.formats import binary_options, prototxt
from pycaffe_lite.formats.caffe_pb2 import LayerParameter, NetParameter

from support import SMALL_NET, TRAIN, build_net, input_layer, one_layer, write_recipe
from support.exports import forward, layer, normal, randomized, run_onnx

SHAPE, AXES = (3, 2, 4, 5), (0, 2, 3)
SLOPE = "bn_param { slope_filler { value: 2 } bias_filler { value: 1 } momentum: 0.75 %s }"
CONV = 'convolution_param { num_output: 2 kernel_size: 1 weight_filler { type: "xavier" } }'


def net_of(text, dialect=None, phase=pycaffe_lite.TRAIN, **options):
    Path("net.prototxt").write_text(input_layer(x=SHAPE) + text)
    return pycaffe_lite.Net("net.prototxt", phase, dialect=dialect, **options)


@pytest.mark.parametrize(
    ("fork", "shape"), [("pspnet", (1, 2, 1, 1)), ("tsn", (1, 2)), ("l-softmax", (1, 2))]
)
def test_the_stored_statistics_follow_the_batch_and_serve_the_test(fork, shape):
    net, x = net_of(layer("BN", "x", "y", SLOPE % ""), fork), normal(*SHAPE) * 3 + 1
    mean, variance = x.mean(AXES, keepdims=True), x.var(AXES, keepdims=True)
    inverse = 1 / np.sqrt(variance + 1e-5)
    assert net.forward(x=x)["y"] == pytest.approx(2 * (x - mean) * inverse + 1, abs=1e-5)
    spread = 0.75 + 0.25 * inverse if fork == "l-softmax" else 0.25 * variance
    assert net.params["y"][2].data == pytest.approx(0.25 * mean.reshape(shape))
    assert net.params["y"][3].data == pytest.approx(spread.reshape(shape), rel=1e-5)
    net.save("w.caffemodel")
    test = net_of(layer("BN", "x", "y", SLOPE % ""), fork, 1, weights="w.caffemodel")
    factor = spread if fork == "l-softmax" else 1 / np.sqrt(spread + 1e-5)
    assert test.forward(x=x)["y"] == pytest.approx(2 * (x - mean / 4) * factor + 1, abs=1e-5)


def test_segnets_extra_tops_hold_the_statistics_of_the_batch_in_test_too():
    x, text = normal(*SHAPE) + 2, layer("BN", "x", "x mean variance", name="bn")
    found = forward(build_net(input_layer(x=SHAPE) + text, "TEST"), x=x)
    assert found["mean"] == pytest.approx(x.mean(AXES, keepdims=True), rel=1e-5)
    assert found["variance"] == pytest.approx(x.var(AXES, keepdims=True), rel=1e-5)


@pytest.mark.parametrize("options", [SLOPE % "", "bn_param { shift_filler { value: 1 } }"])
def test_a_single_value_gives_the_bias(options):
    net = one_layer("BN", options, x=(1, 3, 1, 1))
    assert (forward(net, x=normal(1, 3, 1, 1) * 100)["y"] == 1).all()


@pytest.mark.parametrize(("fork", "count"), [("segnet", 2), ("pspnet", 4), ("tsn", 4)])
def test_a_bare_one_is_told_by_its_weights(fork, count):
    bare = layer("BN", "x", "y")
    net_of(bare, fork).save("w.caffemodel")
    assert len(net_of(bare, weights="w.caffemodel").params["y"]) == count
    assert not pycaffe_lite.check("net.prototxt", weights="w.caffemodel").faults
    with pytest.raises(DefinitionError, match="Choose with --dialect segnet or pspnet"):
        net_of(bare)


def test_training_takes_the_weights_as_a_sign(cli):
    write_recipe(SMALL_NET + layer("BN", "data", "y"), max_iter=1, snapshot=1)
    cli(*TRAIN, "--dialect", "segnet").ok()
    log = cli(*TRAIN, "--weights", "run_iter_1.caffemodel", "--snapshot_prefix", "b").ok()
    assert "BN follows segnet, since the weights have the blobs of segnet" in log


def test_tsns_weights_load_into_a_net_without_its_signs(capsys):
    text = layer("BN", "x", "y", SLOPE % "frozen: true")
    net_of(text, "tsn").save("w.caffemodel")
    net = net_of(text.replace("value: 2", "value: 5"), weights="w.caffemodel")
    assert net.params["y"][0].data.ravel().tolist() == [2, 2]
    assert "--dialect l-softmax" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "fork"), [(SLOPE % "bn_mode: LEARN", None), (SLOPE % "", "segnet")]
)
def test_another_forks_fields_are_refused(options, fork):
    with pytest.raises(DefinitionError, match="the BN of segnet, but slope_filler belongs"):
        net_of(layer("BN", "x", "y", options), fork)


@pytest.mark.parametrize("options", [SLOPE % "", "bn_param { bn_mode: INFERENCE }"])
def test_it_folds_into_a_convolution(options):
    text = layer("Convolution", "x", "c", CONV) + layer("BN", "c", "c", options, name="bn")
    net, x = randomized(input_layer(x=SHAPE) + text), normal(*SHAPE)
    pycaffe_lite.export_model("net.prototxt", "net.caffemodel", "net.onnx", fold=True)
    assert [node.op_type for node in onnx.load("net.onnx").graph.node] == ["Conv"]
    assert run_onnx(x=x)["c"] == pytest.approx(forward(net, x=x)["c"], abs=1e-5)


def test_a_module_trains_as_the_layer_does_and_has_pytorchs_names():
    net, x = net_of(layer("BN", "x", "y", SLOPE % "")), normal(*SHAPE)
    net.save("w.caffemodel")
    module = pycaffe_lite.load_module("net.prototxt", "w.caffemodel").train()
    assert [name for name, _ in module.named_buffers()] == ["y.running_mean", "y.running_var"]
    found = module(torch.from_numpy(x))
    found = found["y"] if isinstance(found, dict) else found
    assert found.detach().numpy() == pytest.approx(net.forward(x=x)["y"], abs=1e-5)
    assert module.y.running_var.numpy() == pytest.approx(net.params["y"][3].data, rel=1e-5)
    theirs = torch.nn.ModuleDict({"y": torch.nn.BatchNorm2d(2)})
    torch.save(theirs.state_dict(), "theirs.pt")
    net.copy_from("theirs.pt")
    assert [blob.data.sum() for blob in net.params["y"]] == [2, 0, 0, 2]


def test_scripts_find_segnets_modes_in_the_schema():
    message = prototxt.parse(layer("BN", "x", "y"), NetParameter()).message
    message.layer[0].bn_param.bn_mode = pycaffe_lite.proto.caffe_pb2.BNParameter.INFERENCE
    assert "bn_mode: INFERENCE" in str(message)


def test_deeplabs_batch_norm_takes_the_variance_about_the_stored_mean():
    options = "use_global_stats: true update_global_stats: true moving_average_fraction: 0.5"
    net, x = one_layer("BatchNorm", f"batch_norm_param {{ {options} }}", x=SHAPE), normal(*SHAPE)
    params = net.layers[-1].params
    for blob, value in zip(params, (6, 8, 2), strict=True):
        blob.data.fill_(value)
    squares = ((x - 3) ** 2).mean(AXES, keepdims=True)
    assert forward(net, x=x)["y"] == pytest.approx((x - 3) / np.sqrt(squares + 1e-5), abs=1e-5)
    assert params[0].data.tolist() == [6, 6] and params[2].data.tolist() == [2]
    assert params[1].data.numpy() == pytest.approx(4 + squares.ravel() * 60 / 59, rel=1e-5)


def test_segnets_own_numbers_are_read_from_a_caffemodel():
    found = LayerParameter()
    stored = b"\x12\x02BN\xea\x02\x02\x18\x01"  # Field 45 holds field 3, with the value 1.
    assert not binary_options.read_layer(memoryview(stored), found).lost
    assert found.bn_param.bn_mode == found.bn_param.INFERENCE
