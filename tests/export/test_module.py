"""The torch.nn.Module that `load_module` gives."""

import copy
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func

from pycaffe_lite import DefinitionError, load_module, read_weights
from pycaffe_lite.net.weights import WeightLoader

from support import ROOT, SMALL_NET, build_net, input_layer
from support.exports import detector, forward, layer, normal, randomized, run_onnx

CONV = "convolution_param { num_output: 4 kernel_size: 3 }"
NET = (
    input_layer(data=(2, 3, 9, 9))
    + layer("Convolution", "data", "conv", CONV + "param { } param { lr_mult: 0 }", "a/conv.1")
    + layer("BatchNorm", "conv", "conv", name="norm")
    + layer("Scale", "conv", "conv", "scale_param { bias_term: true }", "scale")
    + layer("ReLU", "conv", "conv", name="train")
    + layer("LRN", "conv", "lrn")
    + layer("Pooling", "lrn", "pool", "pooling_param { pool: AVE global_pooling: true }")
    + layer("Dropout", "pool", "pool", "include { phase: TRAIN }", "drop")
    + layer("InnerProduct", "pool", "fc", "inner_product_param { num_output: 5 }")
)


@pytest.fixture
def pair():
    return randomized(NET), load_module("net.prototxt", "net.caffemodel")


def test_parameters_are_named_by_layer(pair):
    module = pair[1]
    assert {name: p.requires_grad for name, p in module.named_parameters()} == {
        "a/conv_1.weight": True,
        "a/conv_1.bias": False,
        **dict.fromkeys(["scale.weight", "scale.bias", "fc.weight", "fc.bias"], True),
    }
    assert list(dict(module.named_buffers())) == [
        "norm.mean_sum",
        "norm.variance_sum",
        "norm.count",
    ]
    assert all(p.is_contiguous() for p in module.parameters())
    assert (module.inputs, module.outputs, module.training) == (
        {"data": (2, 3, 9, 9)},
        ["fc"],
        False,
    )
    assert "(fc): LayerModule(InnerProduct, weight=(5, 4), bias=(5,))" in repr(module)


def test_any_batch_and_image_size(pair):
    net, module = pair
    for shape in ((1, 3, 9, 9), (5, 3, 12, 7), (1, 3, 9, 9)):
        x = normal(*shape)
        found = module(data=torch.from_numpy(x)).detach()
        np.testing.assert_allclose(found, forward(net, data=x)["fc"], atol=1e-5)
    with pytest.raises(DefinitionError, match=r'layer "a/conv.1".*set up for 3 channels'):
        module(torch.zeros(1, 2, 9, 9))
    with pytest.raises(TypeError, match="inputs once: data"):
        module(image=torch.zeros(1, 3, 9, 9))
    assert module.double()(torch.from_numpy(x).double()).dtype == torch.float64


def test_training_gives_caffes_gradients_and_statistics():
    text = "".join(line for line in NET.splitlines(keepends=True) if "Dropout" not in line)
    randomized(text)
    module = load_module("net.prototxt", "net.caffemodel").train()
    net = build_net(text.replace("num_output: 5 }", "num_output: 5 } loss_weight: 1"))
    WeightLoader([net]).load("net.caffemodel")
    x = normal(2, 3, 9, 9)
    forward(net, data=x)
    net.backward()
    module(torch.from_numpy(x)).sum().backward()
    for tensor, param in zip(
        module.state_dict(keep_vars=True).values(), net.params.learnable, strict=True
    ):
        torch.testing.assert_close(tensor.detach(), param.blob.data)
        if tensor.requires_grad:
            torch.testing.assert_close(tensor.grad, param.blob.diff, atol=1e-4, rtol=1e-4)


def test_dropout_follows_the_mode_and_torchs_seed():
    randomized(input_layer(x=(1, 400)) + layer("Dropout", "x", "y"))
    module, x = load_module("net.prototxt"), torch.ones(1, 400)
    assert torch.equal(module(x), x)
    torch.manual_seed(1)
    first, second = module.train()(x), module(x)
    torch.manual_seed(1)
    assert set(first.flatten().tolist()) == {0, 2}
    assert torch.equal(module(x), first)
    assert not torch.equal(first, second)


def test_it_compiles_to_one_graph_in_both_modes(pair):
    module, twin = pair[1], copy.deepcopy(pair[1])
    compiled = torch.compile(module, backend="aot_eager", fullgraph=True)
    for training, batch in ((False, 2), (False, 3), (True, 4), (True, 4)):
        x, results = torch.from_numpy(normal(batch, 3, 9, 9)), []
        for each in (compiled, twin):
            torch.manual_seed(batch)
            results.append(each.train(training)(x))
            results[-1].sum().backward()
        torch.testing.assert_close(*results)
    torch.testing.assert_close(module.state_dict(), twin.state_dict())
    torch.testing.assert_close(module.scale.weight.grad, twin.scale.weight.grad)
    torch.testing.assert_close(module.eval()(x), twin.eval()(x))


@pytest.mark.parametrize("strict", [False, True])
def test_torch_export_takes_dynamic_shapes_in_the_usual_forms(strict):
    randomized(input_layer(**{"x": (2, 3), "in/2": (2, 3)}) + layer("Eltwise", "x in/2", "y"))
    module, free = copy.deepcopy(load_module("net.prototxt")), {0: torch.export.Dim("batch")}
    example, (a, b) = (torch.ones(2, 3), torch.ones(2, 3)), torch.randn(2, 5, 3)
    for shapes in ((free, free), {"x": free, "in_2": free}):
        program = torch.export.export(module, example, dynamic_shapes=shapes, strict=strict)
        torch.testing.assert_close(program.module()(a, b), a + b)
    torch.testing.assert_close(module(a, **{"in/2": b}), a + b)


def test_inductor_gets_no_average_in_ceil_mode_to_differentiate():
    """Its gradient for that is wrong by up to a third, and running it takes too long for a test."""
    options = "pooling_param { pool: AVE kernel_size: 3 stride: 2 }"
    randomized(input_layer(x=(2, 3, 8, 8)) + layer("Pooling", "x", "y", options))
    modes = []

    def compiler(graph, _):
        pools = (node for node in graph.graph.nodes if "avg_pool2d" in str(node.target))
        modes.extend(any(node.args[4:5]) for node in pools)
        return make_boxed_func(graph)

    backend = aot_autograd(fw_compiler=compiler)
    torch.compile(load_module("net.prototxt"), backend=backend)(
        torch.ones(2, 3, 8, 8, requires_grad=True)
    )
    assert modes == [False]


def test_it_compiles_up_to_a_layer_whose_size_depends_on_the_data():
    randomized(
        input_layer(x=(2, 3), keep=(2,))
        + layer("TanH", "x", "y")
        + layer("Filter", "y keep", "kept")
        + layer("Exp", "kept", "z")
    )
    x, compiled = torch.randn(3, 3), torch.compile(load_module("net.prototxt"), backend="eager")
    torch.testing.assert_close(compiled(x, torch.tensor([1.0, 0, 1])), x[::2].tanh().exp())


ONNX_NET = (
    input_layer(data=(2, 3, 12, 11))
    + layer("Convolution", "data", "conv", CONV)
    + layer("BatchNorm", "conv", "conv", name="norm")
    + layer("Scale", "conv", "conv", "scale_param { bias_term: true }", "scale")
    + layer("Pooling", "conv", "mean", "pooling_param { pool: AVE kernel_size: 3 stride: 2 }")
    + layer("BatchNorm", "mean", "batch", "batch_norm_param { use_global_stats: false }")
    + layer("Pooling", "batch", "most", "pooling_param { kernel_size: 3 stride: 3 pad: 2 }")
    + layer(
        "InnerDistance", "most", "far", 'inner_distance_param { num_output: 5 distance_type: "L1" }'
    )
    + layer("ArgMax", "far", "best", "argmax_param { top_k: 2 out_max_val: true }")
)


@pytest.mark.filterwarnings("ignore")
def test_it_goes_through_torchs_tracing_export_to_onnx():
    net, x = randomized(ONNX_NET), normal(3, 3, 12, 11)
    module = load_module("net.prototxt", "net.caffemodel")
    options = {"dynamo": False} if torch.__version__ >= "2.5" else {}
    options |= {"input_names": ["data"], "dynamic_axes": {"data": [0]}}
    torch.onnx.export(module, (torch.randn(2, 3, 12, 11),), "net.onnx", **options)
    for found in (*run_onnx(data=x).values(), module(torch.from_numpy(x)).detach()):
        np.testing.assert_allclose(found, forward(net, data=x)["best"], atol=1e-4)


@pytest.mark.filterwarnings("ignore")
def test_a_trace_that_would_freeze_a_loop_is_refused():
    randomized(detector("nms_threshold: 0.4"))
    with pytest.raises(DefinitionError, match=r'layer "y".*cannot follow its loop'):
        torch.jit.trace(load_module("net.prototxt", "net.caffemodel"), torch.ones(1, 3, 12, 12))


def test_copies_and_pickles_stand_alone(pair):
    module, x = pair[1], torch.randn(3, 3, 9, 9)
    expected = module(x)
    copies = [copy.deepcopy(module), pickle.loads(pickle.dumps(module))]
    module.fc.weight.data.zero_()
    for each in copies:
        torch.testing.assert_close(each(x), expected)


def test_hooks_see_layers_and_a_layer_can_be_replaced(pair):
    module, seen = pair[1], []
    module.pool.register_forward_hook(lambda *call: seen.append(call[2].shape))
    module.fc = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(4, 7))
    assert (module(torch.randn(3, 3, 9, 9)).shape, seen) == ((3, 7), [(3, 4, 1, 1)])
    with pytest.raises(DefinitionError, match=r'layer "fc".*has been replaced'):
        module.save_weights("new.caffemodel")


def test_shared_parameters_are_one_tensor():
    options = 'param { name: "w" } inner_product_param { num_output: 3 bias_term: false }'
    randomized(
        input_layer(x=(2, 3))
        + layer("InnerProduct", "x", "a", options)
        + layer("InnerProduct", "a", "b", options)
    )
    module = load_module("net.prototxt", "net.caffemodel", outputs=["b", "a"])
    assert module.a.weight is module.b.weight
    assert list(module(torch.ones(1, 3))) == ["b", "a"]


def test_without_weights_the_fillers_follow_torchs_seed():
    Path("net.prototxt").write_text(SMALL_NET)
    found = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        found.append(load_module("net.prototxt").conv.weight.tolist())
    assert found[0] == found[1] != found[2]


def test_the_example_in_the_manual(pair):
    page = (ROOT / "docs/module.md").read_text(encoding="utf-8")
    exec(re.findall(r"(?s)```python\n(.*?)```", page)[0], {})
    assert (read_weights("tuned.caffemodel")["fc"][0] != pair[1].fc.weight.detach().numpy()).any()


CAFFE = """
import caffe, numpy, sys
net = caffe.Net("net.prototxt", caffe.TEST, weights=sys.argv[1])
numpy.save("y.npy", net.forward(data=numpy.load("x.npy"))["fc"])
"""


@pytest.mark.parametrize("name", ["tuned.caffemodel", "tuned.h5"])
def test_real_caffe_loads_what_pytorch_has_trained(name, caffe):
    randomized(NET.replace("a/conv.1", "conv.1"))
    module, x = load_module("net.prototxt", "net.caffemodel"), torch.randn(2, 3, 9, 9)
    before = module(x)
    module.train()(x).square().sum().backward()
    torch.optim.SGD(module.parameter_groups(), lr=0.01).step()
    module.eval().save_weights(name)
    np.save("x.npy", x.numpy())
    caffe("-c", CAFFE, name, program="python").ok()
    np.testing.assert_allclose(np.load("y.npy"), module(x).detach(), atol=1e-5)
    assert not torch.allclose(module(x), before, atol=1e-3)
    assert set(read_weights(name)) == {"conv.1", "norm", "scale", "fc"}
