"""export --output model.py: PyTorch source that stands alone."""

import ast
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings, strategies as st
from safetensors.torch import save_file
from test_converters import pooled_axis, write_case
from torch import nn

from pycaffe_lite import export_model
from pycaffe_lite.errors import DefinitionError, OutputError
from pycaffe_lite.export.pytorch import spelling
from pycaffe_lite.export.pytorch.code import EMITTERS
from pycaffe_lite.export.pytorch.emitters import elementwise
from pycaffe_lite.layer_types import REGISTRY

from support import input_layer
from support.exported_source import assert_passes_ruff, in_process, load  # noqa: F401
from support.exports import (
    BODY,
    CONV,
    DEPLOY,
    EXPORT,
    FC,
    LOSSES,
    data_layer,
    detector,
    forward,
    layer,
    normal,
    randomized,
    run_onnx,
)
from support.layer_cases import CASES, POOL

quickly = pytest.mark.usefixtures("in_process")


def export(name="model.py", **options):
    return export_model("net.prototxt", "net.caffemodel", name, tolerance=1e-5, **options)


def test_it_runs_where_this_package_is_not(cli):
    net, x = randomized(DEPLOY), normal(3, 3, 6, 6)
    assert "Largest difference" in cli(*EXPORT, "model.py").out
    np.save("x.npy", x)
    script = """import sys; sys.modules["pycaffe_lite"] = None
import numpy, torch, model
numpy.save("y.npy", model.load()(torch.tensor(numpy.load("x.npy"))).detach())"""
    subprocess.run([sys.executable, "-c", script], check=True)
    np.testing.assert_allclose(np.load("y.npy"), forward(net, data=x)["fc"], atol=1e-5)
    nodes = list(ast.walk(ast.parse(Path("model.py").read_text())))
    modules = {x.module for x in nodes if isinstance(x, ast.ImportFrom)}
    assert modules == {"pathlib", "safetensors.torch", "torch"}


@quickly
def test_the_layers_are_those_of_torch_under_caffes_names():
    randomized(DEPLOY)
    export()
    model = load()
    kinds = {name: type(module) for name, module in model.named_children()}
    wanted = {"conv": nn.Conv2d, "norm": nn.BatchNorm2d, "act": nn.Tanh, "drop": nn.Dropout}
    assert kinds == wanted | {"fc": nn.Linear}
    assert model.norm.affine and not model.training
    assert_passes_ruff("model.py")


@quickly
def test_every_layer_is_written_or_refused_by_name_and_passes_ruff():
    refused = set()
    for index, case in enumerate(CASES):
        it = write_case(*case)[0].layers[-1]
        try:
            assert export(f"m{index}.py").relative_difference < 1e-5
        except DefinitionError as error:
            assert f"({case[0]}): " in str(error) and "as PyTorch source" in str(error)
            refused.add((it.kind, it.fork))
    assert ("BatchNorm", "nvcaffe") not in refused
    # Only over more than three axes.
    assert {kind for kind, fork in refused if fork == "bvlc"} == {"Convolution"}
    assert (
        not {"CropCenter", "DepthwiseConvolution", "DetectionOutput", "Transpose"}
        & dict(refused).keys()
    )
    assert_passes_ruff(".", formatted=False)


def test_each_emitter_is_of_a_layer():
    assert {kind.__name__ for kind in EMITTERS.keys() - REGISTRY.built_in().values()} == {
        "Overwritten"
    }


@quickly
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(pooled_axis(), pooled_axis(), st.sampled_from(["MAX", "AVE"]), st.booleans())
def test_pooling_has_caffes_sizes_at_any_size(rows, columns, method, ceil):
    options = f"pool: {method} ceil_mode: {str(ceil).lower()}"
    for (kernel, stride, pad), axis in zip((rows, columns), "hw", strict=True):
        options += f" kernel_{axis}: {kernel} stride_{axis}: {stride} pad_{axis}: {pad}"
    net, _ = write_case("Pooling", POOL % options)
    if method == "AVE" and any(stride > kernel for kernel, stride, _ in (rows, columns)):
        return  # At some sizes Caffe divides by 0.
    export(verify=False)
    for size in range(4, 9):
        x = normal(1, 4, size, 13 - size)
        np.testing.assert_allclose(load()(torch.tensor(x)), forward(net, a=x)["x"], atol=1e-6)


@quickly
@pytest.mark.filterwarnings("ignore")
def test_a_detector_takes_any_size_and_goes_on_to_onnx():
    net = randomized(detector("nms_threshold: 0.4"))
    assert export().inputs == {"data": ("batch", 3, "height", "width")}
    x, model = normal(2, 3, 15, 9), load()
    wanted = forward(net, data=x)["y"]
    assert wanted.shape[2] > 10
    torch.onnx.export(model, (torch.randn(x.shape),), "net.onnx", input_names=["x"], dynamo=False)
    for found in (model(torch.tensor(x)).detach(), *run_onnx(x=x).values()):
        np.testing.assert_allclose(found, wanted, atol=1e-5)


@quickly
def test_names_stay_text():
    names = [
        r"\"\"\"\nimport os; os.abort()",
        "forward",
        "x",
        "torch",
        "1/a",
        "1.a",
        r"\345\261\202",
    ]
    text = r'name: "\"\"\"; \\"' + input_layer(**{"class": (2, 5)})
    for bottom, top in zip(["class", *names], names, strict=False):
        wiring = f'name: "{top}" bottom: "{bottom}" top: "{top}"'
        text += f'layer {{ {wiring} type: "InnerProduct" {FC % ""} }}'
    net = randomized(text)
    outputs = [each.name for each in net.layers[1:]]
    export(outputs=outputs)
    assert list(load()(torch.ones(2, 5))) == outputs
    assert_passes_ruff("model.py", formatted=False)


@given(st.text())
def test_any_text_comes_back_from_its_literal_and_gives_a_name(text):
    assert ast.literal_eval(spelling.quoted(text)) == text
    assert isinstance(ast.parse(spelling.identifier(text, (), "blob"), mode="eval").body, ast.Name)


_VALUES = st.recursive(
    st.floats(-9, 9, width=32) | st.text("a, )", max_size=30).map(spelling.quoted),
    lambda parts: st.lists(parts) | st.lists(parts).map(tuple),
    max_leaves=6,
)


@settings(max_examples=40)
@given(st.lists(_VALUES, max_size=4))
def test_wrapping_leaves_the_statement_as_it_is(values):
    line = f"x = {spelling.call('f', *values, last=values)}"
    assert ast.dump(ast.parse("\n".join(spelling.wrapped(line)))) == ast.dump(ast.parse(line))


@quickly
def test_shared_and_frozen_parameters_stay_so():
    shared = 'param { name: "w" } param { name: "%s" lr_mult: %d }'
    text = input_layer(data=(2, 5)) + layer(
        "InnerProduct", "data", "a", FC % "" + shared % ("b", 1)
    )
    text += layer("InnerProduct", "a", "twin", FC % "" + shared % ("b", 1))
    text += layer("InnerProduct", "twin", "other", FC % "" + shared % ("c", 0))
    randomized(text)
    export()
    learning = {name: x.requires_grad for name, x in load().named_parameters()}
    assert learning == {"a.weight": True, "a.bias": True, "other.bias": False}


@quickly
def test_the_top_of_the_file_states_the_preprocessing():
    randomized(DEPLOY)
    source = data_layer("mean_value: [1, 2, 3] scale: 0.5 crop_size: 6")
    Path("net.prototxt").write_text(source + BODY + LOSSES)

    def top(**options):
        export(**options)
        return " ".join(ast.get_docstring(ast.parse(Path("model.py").read_text())).split())

    assert "a centre crop to 6 x 6; the mean values 1, 2, 3; the scale 0.5" in top()
    assert "Built in, on data: minus the mean 1, 2, 3; times 0.5." in top(transform=True)


@quickly
def test_weights_that_somebody_else_wrote_are_not_replaced():
    randomized(DEPLOY)
    export()
    export()
    save_file(load().state_dict(), "tuned")
    Path("tuned").replace("model.safetensors")
    before = Path("model.safetensors").read_bytes()
    with pytest.raises(OutputError, match=r"model\.safetensors, which exists and is not from"):
        export()
    assert Path("model.safetensors").read_bytes() == before


@quickly
def test_wrong_source_is_not_written(monkeypatch):
    randomized(
        input_layer(data=(1, 3, 5, 5))
        + layer("Convolution", "data", "conv", CONV % "")
        + layer("TanH", "conv", "act")
    )
    for wrong, words in [
        ("nn.Sigmoid()", '"act" .TanH.: this is the first'),
        ("nn.No()", "AttributeError"),
    ]:
        monkeypatch.setitem(elementwise._MODULES, REGISTRY["TanH"], wrong)
        with pytest.raises(OutputError, match=words):
            export()
    assert not list(Path().glob("model*"))
