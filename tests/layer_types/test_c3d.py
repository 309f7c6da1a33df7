"""The layers and the files of C3D and video-caffe, against plain loops."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import torch

import pycaffe_lite
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats import wire

from support import one_layer, randomize

SHAPE = (2, 2, 5, 6, 7)
CUBE = "kernel_size: 3 kernel_depth: 2 stride: 2"
SHAPES = (
    "kernel_shape { dim: [2, 3, 3] } stride_shape { dim: [2, 2, 2] } pad_shape { dim: [0, 1, 1] }"
)


def windows(counts, stride, pad, kernel=(2, 3, 3)):
    """Each place in the output, with the start and the end of its window."""
    for place in itertools.product(*map(range, counts)):
        start = np.multiply(place, stride) - pad
        yield (..., *place), start, start + kernel


@pytest.mark.parametrize(
    ("kind", "options", "stride", "pad"),
    [
        ("Convolution3D", f"convolution_param {{ {CUBE} temporal_pad: 1", (1, 2, 2), (1, 0, 0)),
        ("Convolution3D", f"convolution3d_param {{ {CUBE} filter_group: 3", (1, 2, 2), (0, 0, 0)),
        ("NdConvolution", f"convolution_param {{ {SHAPES}", (2, 2, 2), (0, 1, 1)),
        (
            "Deconvolution3D",
            f"convolution_param {{ {CUBE} temporal_stride: 3",
            (3, 2, 2),
            (0, 0, 0),
        ),
    ],
)
def test_convolutions(kind, options, stride, pad):
    net = one_layer(kind, f"{options} num_output: 3 }}", x=SHAPE)
    randomize([net.blobs["x"], *net.layers[-1].params], "data")
    net.forward()
    x, y, weights, bias = (b.data.numpy() for b in [*net.blobs.values(), *net.layers[-1].params])
    expected = np.zeros_like(y) + bias[:, None, None, None]
    padded = np.pad(x, [(0, 0), (0, 0), *zip(pad, pad, strict=True)])
    reverse = kind.startswith("De")
    for place, start, end in windows((x if reverse else y).shape[2:], stride, 0):
        window = (..., *map(slice, start, end))
        if reverse:
            expected[window] += np.einsum("nc,colhw->nolhw", x[place], weights)
        else:
            expected[place] += np.einsum("nclhw,oclhw->no", padded[window], weights)
    np.testing.assert_allclose(y, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "options", "pad", "sizes"),
    [
        ("Pooling3D", f"{CUBE} temporal_stride: 2", (0, 0, 0), (3, 3, 3)),
        ("Pooling3D", f"{CUBE} temporal_stride: 2 pool: AVE pad: 1", (0, 1, 1), (3, 4, 4)),
        ("NdPooling", SHAPES, (0, 1, 1), (3, 4, 4)),
        ("NdPooling", f"{SHAPES} pool: AVE", (0, 1, 1), (3, 4, 4)),
    ],
)
def test_pooling_with_ties(kind, options, pad, sizes):
    net = one_layer(kind, f"pooling_param {{ {options} }}", x=SHAPE)
    x = np.random.default_rng(0).integers(-5, 0, SHAPE).astype(np.float32)
    net.blobs["x"].data = torch.from_numpy(x)
    net.forward()
    randomize([net.blobs["y"]], "diff")
    net.backward()
    y, dy, dx = np.zeros((2, 2, *sizes)), net.blobs["y"].diff.numpy(), np.zeros(SHAPE)
    for place, start, end in windows(sizes, 2, pad):
        window = (..., *map(slice, start.clip(0), end))
        values = x[window].reshape(2, 2, -1)
        if "AVE" in options:
            end = end if kind == "NdPooling" else np.minimum(end, np.add(SHAPE[2:], pad))
            shares = np.ones_like(values) / np.prod(end - start)
            y[place] = (values * shares).sum(2)
        else:
            y[place] = values.max(2)
            shares = values == y[place][..., None]
            shares &= (shares.cumsum(2) == 1) | (kind == "Pooling3D")
        dx[window] += (shares * dy[place][..., None]).reshape(x[window].shape)
    np.testing.assert_allclose(net.blobs["y"].data, y, atol=1e-5)
    np.testing.assert_allclose(net.blobs["x"].diff, dx, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        ("Convolution", f"convolution_param {{ num_output: 1 {CUBE} }}", "not take kernel_depth"),
        ("Pooling", f"pooling_param {{ {SHAPES} }}", "not take pad_shape"),
        ("Pooling3D", f"pooling_param {{ {CUBE} kernel_h: 1 }}", "not take kernel_h"),
        ("Pooling3D", f"pooling_param {{ {CUBE} pad: 1 }}", "only AVE"),
        ("Pooling3D", "pooling_param { kernel_size: 1 kernel_depth: 1 stride: 2 }", "outside"),
        ("NdPooling", "pooling_param { kernel_shape { dim: [2, 2] } }", "needs 4 axes"),
    ],
)
def test_refusals(kind, options, words):
    with pytest.raises(DefinitionError, match=words):
        one_layer(kind, options, x=SHAPE)


def old_blob(array, numbers=(1, 2, 3, 4, 5, 6)):
    sizes = (wire.integer_field(*pair) for pair in zip(numbers, array.shape, strict=False))
    return [
        *itertools.chain(*sizes),
        *wire.block_field(numbers[5], [array.astype("<f4").tobytes()]),
    ]


@pytest.mark.parametrize("numbers", [(1, 2, 3, 4, 5, 6), (1, 2, 7777, 3, 4, 5)])
def test_an_old_net_takes_five_sizes_in_its_input_and_its_weights(numbers, cli):
    kernel, matrix = np.arange(8).reshape(1, 1, 2, 2, 2), np.array([[[[[1, 10]]]]])
    message = []
    for name, weights in ((b"conv", kernel), (b"fc", matrix)):
        parts = wire.block_field(4, [name])
        for array in (weights, np.ones((1,) * 5)):
            parts += wire.block_field(6, old_blob(array, numbers))
        message += wire.block_field(2, parts)
    wire.write("w.caffemodel", message)
    Path("net.prototxt").write_text("""input: "x" input_dim: [1, 1, 3, 2, 2]
    layers { name: "conv" type: CONVOLUTION3D bottom: "x" top: "y"
      convolution_param { num_output: 1 kernel_size: 2 kernel_depth: 2 } }
    layers { name: "fc" type: INNER_PRODUCT bottom: "y" top: "z"
      inner_product_param { num_output: 1 } }""")
    module = pycaffe_lite.load_module("net.prototxt", "w.caffemodel")
    assert module(torch.ones(1, 1, 3, 2, 2)).item() == 29 * 11 + 1
    assert "is of C3D 1.0" in cli("recover", "w.caffemodel", "--output", "found").refusal()
