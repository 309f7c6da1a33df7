"""The layers and the files of C3D and video-caffe, against plain loops."""

import itertools
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

import pycaffe_lite
from pycaffe_lite.core.context import Context
from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats import prototxt, upgrade, wire
from pycaffe_lite.formats.caffe_pb2 import NetParameter
from pycaffe_lite.net.net import Net
from pycaffe_lite.rng import RandomStream

from support import TRAIN, assert_same_bits, one_layer, randomize, write_recipe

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


FRAMES = np.random.default_rng(0).integers(0, 256, (9, 6, 8, 3), np.uint8)


def clips(source, lines, phase="TEST"):
    Path("my clip").mkdir(exist_ok=True)
    for number, frame in enumerate(FRAMES, 1):
        for name in (f"{number:06}.jpg", f"image_{number:04}.jpg"):
            Path("my clip", name).write_bytes(cv2.imencode(".png", frame)[1].tobytes())
    Path("list.txt").write_bytes(lines)
    net = prototxt.parse(f"state {{ phase: {phase} }} {source}", NetParameter())
    upgrade.upgrade_net(net)
    with Net(net, Context(RandomStream(1))) as built:
        built.forward()
        return [blob.data.numpy() for blob in built.nodes[0].top]


def video_data(options, transform="", size=1):
    """The layer that follows is video-caffe's, which settles a definition that shows no fork."""
    return f"""layer {{ name: "it" type: "VideoData" top: "x" top: "label"
      video_data_param {{ source: "list.txt" batch_size: {size} new_length: 2 {options} }}
      transform_param {{ {transform} }} }}
    layer {{ type: "NdPooling" bottom: "x" top: "y" pooling_param {{ {SHAPES} }} }}"""


def test_old_video_data_subtracts_a_mean_clip():
    mean = np.random.default_rng(1).random((1, 3, 2, 6, 8), np.float32)
    wire.write("mean", old_blob(mean))
    source = """layers { name: "it" type: VIDEO_DATA top: "x" top: "label" image_data_param {
      source: "list.txt" use_image: true mean_file: "mean" crop_size: 4 new_length: 2
      sampling_rate: 3 show_data: 0 batch_size: 2 } }"""
    x, labels = clips(source, b"\xef\xbb\xbfmy clip 2 7\r\n\r\nmy clip/\t1\t5 \r\n")
    expected = FRAMES[[[1, 4], [0, 3]]].transpose(0, 4, 1, 2, 3) - mean
    np.testing.assert_array_equal(x, expected[..., 1:5, 2:6])
    assert labels.tolist() == [7, 5]


def test_video_caffe_reads_its_own_names_and_faults_name_the_line():
    x, _ = clips(video_data("", "mean_value: [1, 2, 3]"), b"my clip 3 0")
    np.testing.assert_array_equal(x[0], (FRAMES[2:4] - [1.0, 2, 3]).transpose(3, 0, 1, 2))
    with pytest.raises(DataError, match=r"list.txt:2: .*image_0010.jpg"):
        clips(video_data("", size=2), b"my clip 3 0\nmy clip 9 0")
    with pytest.raises(DataError, match=r"list.txt:1: a line needs"):
        clips(video_data(""), b"my clip 3")


def test_jitter_reaches_every_start():
    source = video_data("use_image: true use_temporal_jitter: true", size=40)
    x, _ = clips(source, b"my clip 5 0", "TRAIN")
    assert set(x[:, 0, 0, 0, 0]) == set(FRAMES[:4, 0, 0, 0])


@pytest.mark.parametrize(("options", "frames"), [("sampling_rate: 2", [3, 5]), ("", [1, 2])])
def test_video_files(options, frames):
    writer = cv2.VideoWriter("a.avi", cv2.VideoWriter_fourcc(*"MJPG"), 5, (16, 16))
    for number in range(8):
        writer.write(np.full((16, 16, 3), 30 * number, np.uint8))
    writer.release()
    x, _ = clips(video_data(options), b"a.avi 3 0")
    assert np.round(x.mean((0, 1, 3, 4)) / 30).tolist() == frames


def test_a_run_on_clips_resumes(cli):
    options = "use_image: true use_temporal_jitter: true shuffle: true"
    net = video_data(options, "crop_size: 4 mirror: true scale: 0.01", 2)
    clips(net, b"my clip 9 0\nmy clip 6 1\nmy clip 7 1", "TRAIN")
    net += """layer { name: "fc" type: "InnerProduct" bottom: "y" top: "z"
      inner_product_param { num_output: 2 } }
    layer { name: "loss" type: "SoftmaxWithLoss" bottom: "z" bottom: "label" }"""
    write_recipe(net, max_iter=4, snapshot=2)
    cli(*TRAIN).ok()
    cli(*TRAIN, "--snapshot", "run_iter_2.solverstate", "--snapshot_prefix", "b").ok()
    assert_same_bits("run_iter_4.caffemodel", "b_iter_4.caffemodel")
