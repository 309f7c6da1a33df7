"""Exports for images of any size, and the calls that OpenCV's users keep."""

from pathlib import Path

import numpy as np
import pytest
import torch

from pycaffe_lite import export_model
from pycaffe_lite.errors import DefinitionError

from support import assert_close, input_layer
from support.exports import (
    CONV,
    DEPLOY,
    EXPORT,
    FC,
    detector,
    forward,
    layer,
    normal,
    randomized,
    run_onnx,
    run_opencv,
)

MAPS = (
    input_layer(data=(1, 3, 4, 4))
    + layer("Convolution", "data", "conv", CONV % "")
    + layer("Pooling", "conv", "pool", "pooling_param { kernel_size: 2 stride: 2 }")
)
MEANS = layer("Pooling", "pool", "y", "pooling_param { pool: AVE global_pooling: true }")
HEADS = (
    input_layer(data=(1, 3))
    + layer("InnerProduct", "data", "score", FC % "", "classify")
    + layer("InnerProduct", "data", "box", FC % "")
    + layer("Softmax", "score", "prob", name="softmax")
)


def export(name="net.onnx", **options):
    return export_model("net.prototxt", "net.caffemodel", name, **options)


def check_sizes(net, top, sizes=((5, 4), (37, 52), (40, 23))):
    for size in sizes:
        x = normal(2, 3, *size)
        assert_close(run_onnx(data=x)[top], wanted := forward(net, data=x)[top], atol=1e-4)
        assert_close(run_opencv(data=x), wanted, atol=1e-4)


def test_a_fully_convolutional_net_takes_any_size_unless_one_is_chosen():
    net = randomized(MAPS)
    assert export(input_shape=(1, 3, 9, 8)).inputs == {"data": ("batch", 3, 9, 8)}
    assert export().inputs == {"data": ("batch", 3, "height", "width")}
    check_sizes(net, "pool")


@pytest.mark.parametrize("text", [MAPS + MEANS, detector("nms_threshold: 0.3")])
def test_other_nets_take_any_size_when_asked(text):
    net = randomized(text)
    assert "height" not in export().inputs["data"]
    export(dynamic_size=True)
    check_sizes(net, "y")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("Pooling", "pooling_param { kernel_size: 1 stride: 200 round_mode: FLOOR }"),
        ("Pooling", "pooling_param { kernel_size: 4 pool: AVE }"),
        ("Convolution", "convolution_param { num_output: 2 kernel_size: 5 stride: 2 }"),
        ("SPP", "spp_param { pyramid_height: 3 pool: AVE }"),
        ("Interp", "interp_param { shrink_factor: 2 zoom_factor: 3 pad_end: -1 }"),
        ("Upsample", "upsample_param { scale: 2 pad_out_h: true }"),
    ],
)
def test_what_holds_only_at_the_declared_size_is_not_built_in(kind, options):
    top = layer(kind, "data", "y", options) + layer("Upsample", "y", "z") * (kind != "SPP")
    net = randomized(input_layer(data=(1, 3, 4, 4)) + top)
    export(dynamic_size=True)
    check_sizes(net, "y" if kind == "SPP" else "z", [(4, 4), (7, 4), (15, 230)])


def test_sizes_at_which_caffe_gives_nan_do_not_stop_an_export(cli):
    options = "pooling_param { kernel_size: 1 stride: 2 pool: AVE }"
    net = randomized(input_layer(data=(1, 3, 5, 5)) + layer("Pooling", "data", "y", options))
    assert "outside" not in cli(*EXPORT, "net.onnx").ok()
    check_sizes(net, "y", [(9, 31)])


@pytest.mark.parametrize("name", ["net.onnx", "net.pt2"])
def test_a_layer_that_fixes_the_size_is_named(name):
    randomized(DEPLOY)
    with pytest.raises(DefinitionError, match=r'--dynamic_size .* layer "fc" \(InnerProduct\)'):
        export(name, dynamic_size=True)
    assert not Path(name).exists()


def test_a_program_takes_any_size_or_names_the_layer():
    net, x = randomized(MAPS + MEANS), normal(2, 3, 37, 52)
    export("net.pt2", dynamic_size=True)
    found = torch.export.load("net.pt2").module()(torch.from_numpy(x))
    assert_close(found.detach().numpy(), forward(net, data=x)["y"], atol=1e-5)
    randomized(MAPS + layer("SPP", "conv", "y", "spp_param { pyramid_height: 2 }"))
    with pytest.raises(DefinitionError, match=r'layer "y" \(SPP\): in .pt2 it fixes the height'):
        export("net.pt2", dynamic_size=True)


def test_a_mean_image_fixes_the_size_unless_it_is_flat():
    net, x = randomized(MAPS), normal(1, 3, 9, 8)
    mean = np.ones((3, 4, 4), np.float32) * np.float32([1, 2, 3])[:, None, None]
    export(mean=mean, dynamic_size=True, deploy="deploy.prototxt")
    assert_close(
        run_onnx(data=x)["pool"], forward(net, data=x - mean[:, :1, :1])["pool"], atol=1e-5
    )
    assert Path("deploy.prototxt").read_text().count("dim: 4") == 2
    mean[0, 0, 0] = 9
    assert export(mean=mean).inputs == {"data": ("batch", 3, 4, 4)}
    with pytest.raises(DefinitionError, match=r"mean image fixes the size.* --mean 1.5,2,3$"):
        export(mean=mean, dynamic_size=True)


def test_the_last_layer_comes_first_and_layers_keep_their_names():
    net, x = randomized(HEADS), normal(1, 3)
    assert list(export(outputs="box,prob").outputs) == list(run_onnx(data=x)) == ["box", "prob"]
    assert list(export().outputs) == list(run_onnx(data=x)) == ["prob", "box"]
    blobs = forward(net, data=x)
    assert_close(run_opencv(data=x), blobs["prob"], atol=1e-6)
    for name, blob in {"softmax": "prob", "prob": "prob", "classify": "score"}.items():
        assert_close(run_opencv(name, data=x), blobs[blob], atol=1e-6)
    randomized(HEADS + layer("TanH", "box", "box", name="squash"))
    assert list(export().outputs) == ["box", "prob"]
