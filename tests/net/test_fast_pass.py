"""Where no backward pass follows, a pass takes short cuts. They must not show."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st

from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.kernels import max_pool, packed, products
from pycaffe_lite.kernels.pooling_windows import Windows

from support import input_layer
from support.exports import FC, forward, layer, normal, randomized
from support.scripting import FAST_NET


def slowly(text):
    """A callback turns the short cuts off."""
    net = randomized(text)
    net.after_forward.append(lambda index: None)
    return net


def assert_alike(found, wanted):
    for name, values in wanted.items():
        np.testing.assert_allclose(
            found[name], values, 0, 2e-5 * np.abs(values).max(), err_msg=name
        )


def test_the_same_input_gives_the_same_bits_whatever_came_before():
    net, x = randomized(FAST_NET), normal(1, 16, 29, 41)
    first = forward(net, data=x)
    for size in (36, 30, 50):
        forward(net, data=normal(1, 16, size, 41))
        for _ in range(3):
            again = forward(net, data=x)
            assert all(np.array_equal(again[name], first[name]) for name in first)


def test_weights_are_folded_once_until_somebody_reaches_for_them(monkeypatch):
    net, x, made = randomized(FAST_NET), normal(1, 16, 36, 36), []
    usual = packed.PackedConvolution.__init__
    monkeypatch.setattr(packed.PackedConvolution, "__init__", lambda *a: made.append(usual(*a)))
    for _ in range(4):
        forward(net, data=x)
    assert len(made) == 2
    reference = slowly(FAST_NET)
    for each in (net, reference):
        each.layers[3].params[0].data.neg_()  # as a solver does
    assert_alike(forward(net, data=x), forward(reference, data=x))
    assert len(made) == 3


def test_many_sizes_give_few_shapes_for_onednn():
    sizes = [(n, 3, height, 50) for n in (1, 2) for height in range(12, 400)]
    padded = [packed.padded_shape(shape, (1, 3, 12, 50), 1000) for shape in sizes]
    assert len(set(padded)) < 25
    assert all(a[2] <= b[2] < 1.5 * a[2] and b[3] == 50 for a, b in zip(sizes, padded, strict=True))


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((1, 3, 7, 7), "num_output: 5 kernel_size: 3"),
        ((1, 8, 21, 19), "num_output: 5 kernel_size: 1"),
        ((1, 8, 21, 19), "num_output: 5 kernel_size: 1 stride: 2 pad: 1"),
        ((3, 32, 21, 19), "num_output: 32 kernel_size: 3 group: 32 stride: 2 pad: 1"),
        ((1, 32, 33, 31), "num_output: 48 kernel_size: [5, 1] pad: [2, 0]"),
        ((8, 256, 14, 13), "num_output: 256 kernel_size: 3 pad: 1"),
    ],
)
def test_each_method_gives_the_plain_result_and_keeps_nan(shape, options, monkeypatch):
    monkeypatch.setattr(products, "prefers_onednn", lambda: False)
    text = input_layer(data=shape)
    text += layer("Convolution", "data", "conv", f"convolution_param {{ {options} }}")
    text += layer("BatchNorm", "conv", "norm") + layer("ReLU", "norm", "norm", name="relu")
    net, reference = randomized(text), slowly(text)
    for more in (0, 0, 2, 5, 5, 5, 0):
        x = normal(*shape[:2], shape[2] + more, shape[3] + more)
        assert_alike(forward(net, data=x), forward(reference, data=x))
    x[0, 0, 1, 1] = np.nan
    assert np.isnan(forward(net, data=x)["norm"]).any()


def test_a_blob_that_gains_axes_in_place():
    text = input_layer(data=(5, 4)) + layer("InnerProduct", "data", "fc", FC % "")
    text += layer("Scale", "fc", "fc", name="scale") + layer("Normalize", "fc", "fc", name="unit")
    net, x = randomized(text), normal(5, 4)
    for _ in range(3):
        assert_alike(forward(net, data=x), forward(slowly(text), data=x))


def test_layers_beyond_the_end_are_not_asked_and_a_misfit_is_named():
    net = randomized(
        input_layer(data=(1, 4))
        + layer("ReLU", "data", "a")
        + layer("InnerProduct", "a", "fc", FC % "")
    )
    net.forward()
    net.blobs["data"].reshape((1, 6))
    net.forward(0, 1)
    with pytest.raises(DefinitionError, match=r'layer "fc" \(InnerProduct\): its weights take 4'):
        net.forward()


@st.composite
def windows(draw):
    kernel = draw(st.integers(1, 5))
    size, stride = draw(st.integers(kernel, 9)), draw(st.integers(1, 3))
    return size, kernel, stride, draw(st.integers(0, kernel // 2))


@settings(max_examples=60)
@given(windows(), windows(), st.booleans())
def test_maxima_without_places_are_those_with_places(down, across, ceil):
    rows, columns = (Windows.along(*axis, ceil=ceil, any_pad=True) for axis in (down, across))
    x = torch.randn(2, 4, rows.size + 1, columns.size)[:, 1:, 1:]
    wanted = torch.max_pool2d(x, *zip(down[1:], across[1:], strict=True), ceil_mode=ceil)
    assert torch.equal(max_pool.maxima(x, rows, columns), wanted)
