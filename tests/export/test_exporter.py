"""The export command: training nets, its options, and its verification."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from pycaffe_lite import export_model, load_module, read_weights
from pycaffe_lite.core.plugins import load_plugins
from pycaffe_lite.data.sources.db import databases, datum
from pycaffe_lite.export.onnx import model
from pycaffe_lite.formats import blobs, wire

from support import input_layer
from support.exports import (
    BODY,
    CONV,
    DEPLOY,
    EXPORT,
    FC,
    LOSSES,
    PLUGIN,
    data_layer,
    forward,
    layer,
    normal,
    operators,
    randomized,
    run_onnx,
)


def write_database():
    databases.write("db", "lmdb", [(b"0", datum.encode(np.zeros((3, 8, 8), np.uint8), 0))])


def test_onnx_has_caffes_names_and_a_free_batch(cli):
    net, x = randomized(DEPLOY), normal(7, 3, 6, 6)
    result = cli(*EXPORT, "net.onnx")
    assert "Creating layer" not in result.ok()
    assert result.out.startswith(
        "Wrote net.onnx\nInput data (batch x 3 x 6 x 6)\nOutput fc (batch x 5)\n"
        "Largest difference from our forward pass: "
    )
    np.testing.assert_allclose(run_onnx(data=x)["fc"], forward(net, data=x)["fc"], atol=1e-5)
    nodes = onnx.load("net.onnx").graph.node
    assert [node.output[0] for node in nodes if node.op_type == "Tanh"] == ["act"]
    assert sorted(path.name for path in Path().iterdir())[1] == "net.onnx"
    assert len(list(Path().iterdir())) == 3


def test_pt2_runs_without_this_package(cli):
    net, x = randomized(DEPLOY.replace('name: "fc"', 'name: "head/fc.1"')), normal(7, 3, 6, 6)
    cli(*EXPORT, "net.pt2").ok()
    np.save("x.npy", x)
    code = (
        "import sys, numpy, torch; sys.modules['pycaffe_lite'] = None; "
        "y = torch.export.load('net.pt2').module()(torch.from_numpy(numpy.load('x.npy'))); "
        "numpy.save('y.npy', y.detach())"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    np.testing.assert_allclose(np.load("y.npy"), forward(net, data=x)["fc"], atol=1e-5)


@pytest.mark.parametrize("suffix", [".safetensors", ".npz", ".caffemodel", ".h5"])
def test_weights_go_out_and_come_back_unchanged(suffix, cli):
    randomized(DEPLOY)
    result = cli(*EXPORT, f"out{suffix}")
    # The module runs BatchNorm and Scale apart and the net as one, so they round differently.
    assert float(re.search(r"\((\S+) of the output", result.out)[1]) < 1e-6, result.log
    np.testing.assert_equal(read_weights(f"out{suffix}"), read_weights("net.caffemodel"))
    module = load_module("net.prototxt", f"out{suffix}")
    if suffix == ".npz":
        assert list(np.load("out.npz")) == list(module.state_dict())


@pytest.mark.parametrize("phase", ["", "include { phase: TRAIN }"])
def test_a_training_net_exports_without_its_data(phase, cli):
    norm = layer("MVN", "data", "data", name="mvn")
    net, x = randomized(DEPLOY.replace(BODY, norm + BODY)), normal(3, 3, 6, 6)
    body = BODY.replace('"BatchNorm"', '"BatchNorm" batch_norm_param { use_global_stats: false }')
    Path("net.prototxt").write_text(data_layer(more=phase) + norm + body + LOSSES)
    message = cli("export", "--model=net.prototxt", "--output=net.onnx").refusal()
    assert 'the shape of "data" is not known: cannot open db' in message
    assert "--input_shape data=" in message
    assert 'the shape of "data" is taken to be 1,3,6,6' in cli(*EXPORT, "implied.onnx").log
    cli(*EXPORT, "net.onnx", "--input_shape", "1,3,6,6").ok()
    np.testing.assert_allclose(run_onnx(data=x)["fc"], forward(net, data=x)["fc"], atol=1e-5)
    assert [y.name for y in onnx.load("net.onnx").graph.output] == ["fc"]
    assert "Dropout" not in operators()


def test_data_layers_of_any_type_become_inputs():
    randomized(DEPLOY)
    python = layer("Python", "", "data label", 'python_param { module: "absent" layer: "L" }')
    stated = 'image_data_param { source: "absent" batch_size: 9 new_height: 6 new_width: 6 }'
    for source, shape in (
        (python, {"data": (1, 3, 6, 6)}),
        (layer("OfTheFuture", "", "data label"), (1, 3, 6, 6)),
        (layer("ImageData", "", "data label", stated), None),
        (
            layer(
                "DummyData", "", "data label", "dummy_data_param { shape { dim: [2, 3, 6, 6] } }"
            ),
            None,
        ),
    ):
        Path("net.prototxt").write_text(source + BODY + LOSSES)
        result = export_model("net.prototxt", "net.caffemodel", "net.onnx", input_shape=shape)
        assert (result.inputs, list(result.outputs)) == ({"data": ("batch", 3, 6, 6)}, ["fc"])


@pytest.mark.parametrize(
    ("ending", "outputs"),
    [
        (layer("Flatten", "label", "flat") + layer("EuclideanLoss", "flat fc", "loss"), ["fc"]),
        (layer("Softmax", "fc", "prob") + LOSSES, ["prob"]),
        (layer("Reduction", "fc", "mean") + LOSSES, ["fc", "mean"]),
        (layer("Silence", "fc label", "", name="quiet"), ["fc"]),
        (layer("Reduction", "fc", "sum", "loss_weight: 0.1"), ["fc"]),
        (layer("LabelSpecificAdd", "fc label", "fc", name="add") + LOSSES, ["fc"]),
        (
            layer("Slice", "fc", "a b", "slice_param { slice_point: 1 }")
            + layer("Silence", "a", "", name="s"),
            ["b"],
        ),
        (
            layer("InnerProduct", "conv", "aux", FC % "")
            + layer("HingeLoss", "aux label", "l")
            + LOSSES,
            ["fc", "aux"],
        ),
    ],
)
def test_the_outputs_of_a_training_net(ending, outputs):
    Path("net.prototxt").write_text(data_layer() + BODY + ending)
    module = load_module("net.prototxt", input_shape=(1, 3, 6, 6))
    assert (list(module.inputs), module.outputs) == (["data"], outputs)


def test_the_data_layers_transform_is_built_in_on_request(cli):
    net, x, mean = randomized(DEPLOY), 50 * normal(2, 3, 6, 6), 9 * normal(3, 8, 8, seed=1)
    write_database()
    blobs.write_mean("mean", mean)
    transform = 'crop_size: 6 mean_file: "mean" scale: 0.02 mirror: true'
    Path("net.prototxt").write_text(data_layer(transform) + BODY + LOSSES)
    assert "To build its mean and scale in, use --transform" in cli(*EXPORT, "net.onnx").ok()
    cli(*EXPORT, "net.onnx", "--transform").ok()
    expected = forward(net, data=(x - mean[:, 1:7, 1:7]) * np.float32(0.02))["fc"]
    np.testing.assert_allclose(run_onnx(data=x)["fc"], expected, atol=1e-5)


PREPROCESSING = ("--channel_swap=2,0,1", "--raw_scale=255", "--mean=104,117,123", "--scale=0.01")


def preprocessed(x):
    return (x[:, [2, 0, 1]] * 255 - np.float32([104, 117, 123])[:, None, None]) * np.float32(0.01)


@pytest.mark.parametrize("first", ["", layer("ReLU", "data", "data", name="in_place")])
def test_channel_order_mean_and_scale(first, cli):
    net, x = randomized(DEPLOY.replace(BODY, first + BODY)), normal(2, 3, 6, 6) % 1
    cli(*EXPORT, "net.onnx", *PREPROCESSING).ok()
    expected = forward(net, data=preprocessed(x))["fc"]
    np.testing.assert_allclose(run_onnx(data=x)["fc"], expected, atol=1e-5)


def test_real_caffe_runs_a_folded_model_with_its_prototxt(cli, caffe):
    net, x = randomized(DEPLOY), normal(2, 3, 6, 6) % 1
    arguments = (*EXPORT, "out.caffemodel", "--fold", *PREPROCESSING)
    assert "with --deploy" in cli(*arguments).refusal()
    cli(*arguments, "--deploy", "out.prototxt").ok()
    np.save("x.npy", x)
    code = (
        "import caffe, numpy; net = caffe.Net('out.prototxt', 1, weights='out.caffemodel'); "
        "numpy.save('y.npy', net.forward(data=numpy.load('x.npy'))['fc'])"
    )
    caffe("-c", code, program="python").ok()
    np.testing.assert_allclose(
        np.load("y.npy"), forward(net, data=preprocessed(x))["fc"], atol=1e-4
    )
    assert list(read_weights("out.caffemodel")) == ["data_centred", "conv", "fc"]


SHARED = CONV % "pad: 1" + 'param { name: "w" }'


@pytest.mark.parametrize(
    ("head", "outputs", "expected"),
    [
        (layer("Convolution", "x", "a", CONV % "group: 2"), "", ["Conv"]),
        (
            layer("Deconvolution", "x", "a", CONV % "group: 2 bias_term: false"),
            "",
            ["ConvTranspose"],
        ),
        (layer("InnerProduct", "x", "a", FC % "transpose: true"), "", ["Flatten", "Gemm"]),
        (layer("TanH", "x", "a"), "", ["Tanh", "Mul", "Add"]),
        (layer("Convolution", "x", "a", CONV % ""), "a,c", ["Conv", "Mul", "Add"]),
        (
            layer("Convolution", "x", "y", SHARED) + layer("Convolution", "y", "a", SHARED),
            "",
            ["Conv", "Conv", "Mul", "Add"],
        ),
    ],
)
def test_folding(head, outputs, expected):
    tail = (
        layer("BatchNorm", "a", "b")
        + layer("Scale", "b", "b", "scale_param { bias_term: true }", "scale")
        + layer("Bias", "b", "c")
    )
    net, x = randomized(input_layer(x=(2, 4, 5, 5)) + head + tail), normal(3, 4, 5, 5)
    export_model("net.prototxt", "net.caffemodel", "net.onnx", fold=True, outputs=outputs)
    assert operators() == expected
    np.testing.assert_allclose(run_onnx(x=x)["c"], forward(net, x=x)["c"], atol=1e-4)


@pytest.mark.parametrize("name", ["net.onnx", "net.pt2"])
def test_an_in_place_layer_changes_the_blobs_that_share_its_memory(name):
    randomized(
        input_layer(x=(2, 3, 2))
        + layer("Flatten", "x", "flat")
        + layer("ReLU", "flat", "flat", name="relu")
        + layer("Power", "x", "later")
    )
    assert export_model("net.prototxt", (), name).difference == 0
    x = torch.randn(1, 3, 2)
    assert torch.equal(load_module("net.prototxt")(x)["later"], x.relu())


def test_constants_parameters_and_an_output_named_like_the_input():
    constant = "dummy_data_param { shape { dim: 3 } data_filler { value: 2 } }"
    net = randomized(
        input_layer(x=(2, 3), z=(2, 3))
        + layer("DummyData", "", "two", constant)
        + layer("Parameter", "", "p", "parameter_param { shape { dim: 3 } }")
        + layer("Eltwise", "two p", "sum")
        + layer("Scale", "x sum", "y")
        + layer("ReLU", "z", "z")
    )
    for name in ("net.pt2", "net.onnx"):
        export_model("net.prototxt", "net.caffemodel", name)
    x = normal(4, 3)
    found = run_onnx(x=x, z=x)
    np.testing.assert_allclose(found["y"], forward(net, x=x, z=x)["y"], atol=1e-6)
    np.testing.assert_array_equal(found["z_output"], x.clip(0))


def test_a_net_that_fixes_its_batch_says_where(cli):
    randomized(DEPLOY + layer("Reshape", "fc", "y", "reshape_param { shape { dim: 10 } }"))
    result = cli(*EXPORT, "net.onnx")
    assert 'batch size is fixed. With twice the batch: net.prototxt:8: layer "y"' in result.ok()
    assert "Input data (2 x 3 x 6 x 6)" in result.out


def test_a_batch_that_becomes_an_image_axis_stays_free_in_onnx(cli):
    randomized(
        DEPLOY
        + layer("Permute", "conv", "turned", "permute_param { order: [2, 1, 0] }")
        + layer("Pooling", "turned", "y", "pooling_param { kernel_size: 2 stride: 2 }")
    )
    assert "Input data (batch x 3 x 6 x 6)" in cli(*EXPORT, "net.onnx").out
    assert run_onnx(data=normal(9, 3, 6, 6))["y"].shape == (4, 4, 5, 2)


def test_an_lstm_goes_on_from_call_to_call_with_exposed_states(cli):
    options = "recurrent_param { num_output: 4 }"
    net = randomized(input_layer(x=(3, 2, 5), cont=(3, 2)) + layer("LSTM", "x cont", "y", options))
    assert "see --expose_hidden" in cli(*EXPORT, "net.onnx").ok()
    result = cli(*EXPORT, "net.onnx", "--expose_hidden")
    assert "Input x (steps x batch x 5)" in result.out
    x, cont = normal(6, 3, 5), np.ones((6, 3), np.float32)
    cont[0] = cont[4, 1] = 0
    h = c = np.zeros((1, 3, 4), np.float32)
    for part in (slice(0, 2), slice(2, 6)):
        y, h, c = run_onnx(x=x[part], cont=cont[part], y_h0=h, y_c0=c).values()
        np.testing.assert_allclose(y, forward(net, x=x[part], cont=cont[part])["y"], atol=1e-5)


def test_unknown_options_matter_only_in_the_layers_that_stay(cli):
    net, x = randomized(DEPLOY), normal(1, 3, 6, 6)
    write_database()
    source = data_layer("warp_param { height: 6 }", "annotated_cloud_param { }")
    loss = layer("CloudLoss", "fc label", "loss", "cloud_loss_param { loc_weight: 1 }")
    Path("net.prototxt").write_text(source + BODY + loss)
    assert "it has unknown options, which may change it" in cli(*EXPORT, "net.onnx").refusal()
    arguments = (*EXPORT, "net.onnx", "--input_shape", "1,3,6,6")
    assert "leaves out 3 unknown options" in cli(*arguments).ok()
    np.testing.assert_allclose(run_onnx(data=x)["fc"], forward(net, data=x)["fc"], atol=1e-5)
    for old, new, message in (
        (
            "kernel_size: 3",
            "kernel_size: 3 hole: 2",
            ':2: ConvolutionParameter has no field "hole"',
        ),
        ('bottom: "data"', 'botom: "data"', ':2: LayerParameter has no field "botom"'),
    ):
        Path("net.prototxt").write_text(source + BODY.replace(old, new) + loss)
        assert message in cli(*arguments).refusal()


def test_no_export_replaces_a_folder_or_a_source_behind_a_name_map(cli):
    randomized(DEPLOY)
    Path("map").write_text("fc fc")
    Path("net.onnx").mkdir()
    assert "Is a directory" in cli(*EXPORT, "net.onnx", "--deploy", "new").refusal()
    message = cli(*EXPORT, "net.caffemodel", "--weights", "net.caffemodel@map").refusal()
    assert "would overwrite the input" in message
    assert len(list(Path().iterdir())) == 4


def test_a_caffemodel_past_protobufs_limit_points_to_hdf5(cli, monkeypatch):
    randomized(DEPLOY)
    monkeypatch.setattr(wire, "MAX_MESSAGE_BYTES", 1000)
    message = cli(*EXPORT, "big.caffemodel").refusal()
    assert message.startswith("error: cannot write big.caffemodel: ")
    assert "a name that ends in .h5" in message
    cli(*EXPORT, "big.h5").ok()


def test_a_plugin_exports_to_pt2_and_is_named_in_onnx(cli):
    Path("gain.py").write_text(PLUGIN)
    options = "exported_gain_param { power: 2 }"
    load_plugins(["gain.py"])
    randomized(DEPLOY + layer("ExportedGain", "fc", "y", options))
    result = cli(*EXPORT, "net.pt2", "--plugin", "gain.py")
    assert "Output y (batch x 5)" in result.out, result.log
    message = cli(*EXPORT, "net.onnx", "--plugin", "gain.py").refusal()
    assert 'net.prototxt:8: layer "y" (ExportedGain): this type cannot be exported' in message


def test_a_python_layer_is_named_unless_the_outputs_come_before_it(cli):
    randomized(DEPLOY)
    python = layer("Python", "fc", "y", 'python_param { module: "absent" layer: "L" }')
    Path("net.prototxt").write_text(DEPLOY + python)
    assert 'layer "y" (Python): a Python layer' in cli(*EXPORT, "net.onnx").refusal()
    cli(*EXPORT, "net.onnx", "--outputs", "conv,fc").ok()
    assert list(run_onnx(data=normal(1, 3, 6, 6))) == ["conv", "fc"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["net.tflite"], "suffix must be one of .py, .onnx"),
        (["absent/net.onnx"], "cannot write absent/net.onnx: No such file"),
        (["net.caffemodel"], "would overwrite the input"),
        (["a.onnx", "--deploy", "net.prototxt"], "would overwrite the input"),
        (["a.onnx", "--deploy", "absent/a"], "cannot write absent/a"),
        (["a.onnx", "--weights="], "no weights were given"),
        (["a.onnx", "--outputs", "convv"], 'no blob "convv". Did you mean "conv"?'),
        (["a.onnx", "--input_shape", "image=1,3"], "but the inputs are data"),
        (["a.onnx", "--input_shape", "0,3,6,6"], "has a size below 1"),
        (["a.onnx", "--input_shape", "1,3,9,9"], 'layer "fc" (InnerProduct): parameter 0 has'),
        (["a.onnx", "--channel_swap", "0,1,1"], "0 to 2, once each"),
        (["a.onnx", "--mean", "1,2"], "has the shape (2,), which does not cover"),
        (["a.onnx", "--mean", "absent.npy"], "cannot open absent.npy"),
        (["a.onnx", "--scale", "0"], "would wipe out the input"),
        (["a.onnx", "--transform"], "no data layer"),
        (["a.onnx", "--tolerance", "nan"], "must be 0 or more"),
    ],
)
def test_bad_requests_are_explained(arguments, message, cli):
    randomized(DEPLOY)
    assert message in cli(*EXPORT, *arguments).refusal()
    assert len(list(Path().iterdir())) == 2


def test_missing_extras_are_explained(cli, monkeypatch):
    randomized(DEPLOY)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert 'pip install ".[export]"' in cli(*EXPORT, "a.onnx").refusal()
    cli(*EXPORT, "a.safetensors").ok()


def test_weights_past_protobufs_limit_go_beside_the_graph(monkeypatch):
    net, x = randomized(DEPLOY), normal(1, 3, 6, 6)
    monkeypatch.setattr(model, "_MOST_BYTES_INSIDE", 100)
    export_model("net.prototxt", "net.caffemodel", "net.onnx")
    assert Path("net.onnx.data").stat().st_size == 4 * 5 * 64
    np.testing.assert_allclose(run_onnx(data=x)["fc"], forward(net, data=x)["fc"], atol=1e-5)


@pytest.mark.parametrize("name", ["net.onnx", "net.npz"])
def test_softmax_stands_for_the_loss(name):
    net = randomized(DEPLOY)
    Path("net.prototxt").write_text(data_layer() + BODY + LOSSES)
    options = {"softmax": True, "input_shape": (2, 3, 6, 6), "deploy": "deploy.prototxt"}
    assert list(export_model("net.prototxt", "net.caffemodel", name, **options).outputs) == ["prob"]
    x = normal(2, 3, 6, 6)
    found = load_module("deploy.prototxt", "net.caffemodel")(torch.tensor(x))
    torch.testing.assert_close(found, torch.tensor(forward(net, data=x)["fc"]).softmax(1))


@pytest.mark.parametrize(
    ("end", "words"),
    [
        (layer("HingeLoss", "fc label", "loss"), "finds no softmax loss"),
        (
            layer("LabelSpecificAdd", "fc label", "m")
            + layer("SoftmaxWithLoss", "m label", "loss"),
            'its scores "m" are made from the labels',
        ),
    ],
)
def test_softmax_is_refused_where_it_would_mislead(end, words, cli):
    randomized(DEPLOY)
    Path("net.prototxt").write_text(data_layer() + BODY + end)
    assert words in cli(*EXPORT, "net.onnx", "--softmax", "--input_shape", "1,3,6,6").refusal()


def test_a_deploy_net_needs_neither_output_nor_weights(cli):
    Path("net.prototxt").write_text(
        data_layer("mean_value: [1, 2, 3] crop_size: 6") + BODY + LOSSES
    )
    command = ("export", "--model", "net.prototxt", "--deploy", "deploy.prototxt", "--softmax")
    assert "would not fit deploy.prototxt" in cli(*command, "--transform").refusal()
    assert "Output prob (batch x 5)" in cli(*command).out
    assert sorted(path.name for path in Path().iterdir()) == ["deploy.prototxt", "net.prototxt"]
    assert "name a file to write" in cli(*command[:3]).refusal()
