"""Whichever kernel and layout the layer picks, it must agree with plain float64 arithmetic."""

import os
import random

import pytest
import torch

from pycaffe_lite.kernels import methods, products, spectral, winograd

from support import build_net, input_layer


@pytest.fixture(autouse=True)
def on_intel(monkeypatch):
    monkeypatch.setattr(products, "prefers_onednn", lambda: False)


@pytest.fixture(params=["MKL", "oneDNN"])
def either_library(request, on_intel, monkeypatch):
    if request.param == "oneDNN" and not torch.backends.mkldnn.is_available():
        pytest.skip("needs oneDNN")
    monkeypatch.setattr(products, "prefers_onednn", lambda: request.param == "oneDNN")


def assert_agrees_with_float64(
    shape, outputs, group, kernel, pad, stride, dilation, kind="Convolution"
):
    options = (
        f"num_output: {outputs} group: {group} kernel_size: {list(kernel)} pad: {list(pad)} "
        f'stride: {list(stride)} dilation: {list(dilation)} weight_filler {{ type: "xavier" }}'
    )
    layer = f'layer {{ type: "{kind}" bottom: "x" top: "y" convolution_param {{ {options} }} }}'
    net = build_net("force_backward: true " + input_layer(x=shape) + layer)
    x, y, params = net.blobs["x"], net.blobs["y"], net.layers[1].params
    generator = torch.Generator().manual_seed(0)
    x.data, y.diff = (torch.randn(blob.shape, generator=generator) for blob in (x, y))
    net.forward()
    net.backward()
    leaves = [blob.data.double().contiguous().requires_grad_() for blob in (x, *params)]
    exact = torch.convolution(*leaves, stride, pad, dilation, kind != "Convolution", (0, 0), group)
    expected = (exact, *torch.autograd.grad(exact, leaves, y.diff.double()))
    for found, wanted in zip((y.data, *(b.diff for b in (x, *params))), expected, strict=True):
        assert (found - wanted).norm() <= 1e-5 * max(wanted.norm(), 1), options
    return net


@pytest.mark.parametrize("kind", ["Convolution", "Deconvolution"])
def test_random_geometries(kind):
    r = random.Random(0)
    for _ in range(int(os.environ.get("RANDOM_CONVOLUTIONS", "400"))):
        channels, outputs = r.choice([2, 4, 6, 8, 16, 18, 24]), r.choice([4, 8, 20])
        group = r.choice([1, 1, 2, channels])
        plain, axes = r.random() < 0.2, []
        for _ in range(2):
            n, pad, dilation = r.randint(1, 12), r.randint(0, 3), r.choice([1, 1, 2, 3])
            kernel = r.randint(1, min(5, (n + 2 * pad - 1) // dilation + 1))
            axes.append(
                (n, 1, 0, r.randint(1, 3), 1)
                if plain
                else (n, kernel, pad, r.randint(1, 3), dilation)
            )
        sizes, *geometry = zip(*axes, strict=True)
        shape = (r.choice([1, 3]), channels, *sizes)
        if kind == "Convolution" or all(
            s * (n - 1) + d * (k - 1) >= 2 * p for n, k, p, s, d in axes
        ):
            assert_agrees_with_float64(
                shape, channels if group > 2 else outputs, group, *geometry, kind
            )


@pytest.mark.usefixtures("either_library")
def test_winograd_in_any_tiles_and_pieces():
    r, generator = random.Random(1), torch.Generator().manual_seed(0)
    for _ in range(120):
        groups, axes = r.choice([1, 2]), []
        for _ in range(2):
            taps = r.choice([1, 2, 3, 3, 5, 7])
            size, pad = r.randint(taps, 17), r.randrange(taps)
            axes.append(r.choice(methods._tilings(size, pad, size + 2 * pad - taps + 1, taps)))
        sizes, pad, _, kernel, _ = zip(*axes, strict=True)
        shapes = ((r.randint(1, 5), 3 * groups, *sizes), (4 * groups, 3, *kernel), (4 * groups,))
        x, weights, bias = (torch.randn(shape, generator=generator) for shape in shapes)
        leaves = [tensor.double().requires_grad_() for tensor in (x, weights)]
        exact = torch.conv2d(*leaves, bias.double(), 1, pad, 1, groups)
        dy = torch.randn(exact.shape, generator=generator)
        tiled = winograd.Winograd(*axes, groups, tile_rows=r.choice([1, 2, 3, 9, 99]))
        found = tiled.forward(x, weights, bias), *tiled.gradients(x, weights, dy, True, True)
        wanted = exact, *torch.autograd.grad(exact, leaves, dy.double())
        for a, b in zip(found, wanted, strict=True):
            assert (a - b).norm() <= 1e-5 * b.norm(), axes
        assert torch.equal(tiled.gradients(x, weights, dy, True, False)[0], found[1])
        assert torch.equal(tiled.gradients(x, weights, dy, False, True)[1], found[2])


fast_cpu = pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() not in methods._COSTS, reason="needs AVX2"
)


@pytest.mark.parametrize(
    ("method", "shape", "outputs", "group", "kernel", "pad", "stride"),
    [
        pytest.param("tiled_forward", (8, 256, 14, 13), 256, 1, (3, 3), 1, 1, marks=fast_cpu),
        pytest.param("tiled_backward", (4, 96, 15, 17), 256, 2, (5, 5), 2, 1, marks=fast_cpu),
        ("by_columns", (40, 3, 51, 47), 64, 1, (11, 11), 0, 4),
        ("by_columns", (30, 64, 13, 14), 64, 1, (3, 3), 1, 2),
        ("by_columns", (40, 64, 13, 14), 96, 1, (2, 3), 1, 3),
        ("pointwise", (20, 64, 13, 14), 96, 1, (1, 1), 0, 1),
        ("pointwise", (60, 64, 13, 14), 96, 1, (1, 1), 0, 2),
    ],
)
def test_each_method_in_its_layer(method, shape, outputs, group, kernel, pad, stride):
    net = assert_agrees_with_float64(
        shape, outputs, group, kernel, (pad,) * 2, (stride,) * 2, (1, 1)
    )
    assert getattr(net.layers[1].methods, method)


@fast_cpu
@pytest.mark.usefixtures("either_library")
@pytest.mark.parametrize("flat_images", [1, 8])
def test_flat_areas_give_exactly_equal_outputs(flat_images):
    net = assert_agrees_with_float64((8, 256, 14, 14), 256, 1, (3, 3), (1, 1), (1, 1), (1, 1))
    assert net.layers[1].methods.tiled_forward
    x = net.blobs["x"].data
    x[-flat_images:, :, :5, :5] = 0
    x[-flat_images:, :, 6:12, 6:12] = x[0, :, :1, :1].clone()
    net.forward()
    y = net.blobs["y"].data[-1]
    assert not y[:, :4, :4].any()
    assert (y[:, 7:11, 7:11] == y[:, 7:8, 7:8]).all()


@pytest.mark.usefixtures("either_library")
@pytest.mark.parametrize("transpose", ["false", "true"])
@pytest.mark.parametrize("shape", [(100, 30, 3, 4), (20, 5, 360)])
def test_a_large_inner_product(shape, transpose):
    axis = 1 + (len(shape) == 3)
    options = f"""num_output: 250 transpose: {transpose} axis: {axis}
        weight_filler {{ type: "xavier" }} bias_filler {{ type: "gaussian" }}"""
    layer = f'type: "InnerProduct" bottom: "x" top: "y" inner_product_param {{ {options} }}'
    net = build_net(f"force_backward: true {input_layer(x=shape)} layer {{ {layer} }}")
    x, y, params = net.blobs["x"], net.blobs["y"], net.layers[1].params
    generator = torch.Generator().manual_seed(0)
    x.data, y.diff = (torch.randn(blob.shape, generator=generator) for blob in (x, y))
    net.forward()
    net.backward()
    a, w, b = leaves = [blob.data.double().requires_grad_() for blob in (x, *params)]
    exact = a.flatten(axis) @ (w if transpose == "true" else w.T) + b
    expected = (exact, *torch.autograd.grad(exact, leaves, y.diff.double()))
    for found, wanted in zip(
        (y.data, *(each.diff for each in (x, *params))), expected, strict=True
    ):
        assert (found - wanted).norm() <= 1e-5 * wanted.norm()


def test_strided_1x1_on_few_channels():
    assert_agrees_with_float64((3, 6, 8, 6), 8, 1, (1, 1), (0, 0), (2, 2), (1, 1))


def test_windows_that_meet_only_padding():
    assert_agrees_with_float64((3, 2, 8, 1), 4, 1, (1, 1), (1, 1), (2, 2), (1, 3))
    assert_agrees_with_float64((3, 6, 4, 7), 20, 1, (3, 1), (1, 3), (3, 1), (2, 3))


@pytest.mark.parametrize(
    ("shape", "outputs", "kernel", "pad"),
    [
        ((64, 20, 12, 12), 50, (5, 5), (0, 0)),
        ((32, 32, 8, 7), 64, (5, 5), (2, 2)),
        ((32, 32, 9, 10), 48, (7, 5), (3, 1)),
        ((32, 32, 6, 6), 48, (5, 5), (4, 6)),
    ],
)
def test_spectral_gradients(shape, outputs, kernel, pad):
    assert spectral.pays_off(shape, (outputs, shape[1], *kernel), pad)
    assert_agrees_with_float64(shape, outputs, 1, kernel, pad, (1, 1), (1, 1))
