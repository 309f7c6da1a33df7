"""BatchNorm as NVCaffe and Intel Caffe have it, and the weights that they save."""

import shlex
from pathlib import Path

import numpy as np
import pytest
import torch

import pycaffe_lite
from pycaffe_lite.errors import DefinitionError, WeightsError
from pycaffe_lite.formats import caffemodel
from pycaffe_lite.formats.blobs import StoredBlob
from pycaffe_lite.formats.caffe_pb2 import LayerParameter

from support import TRAIN, assert_same_bits, input_layer, one_layer, randomize, write_recipe
from support.exports import layer
from support.training import recipe

SHAPE, AXES = (4, 2, 3, 1), (0, 2, 3)


def passes(options, count):
    net = one_layer("BatchNorm", f"batch_norm_param {{ {options} }}", x=SHAPE)
    batches = np.random.default_rng(0).normal(1, 2, (count, *SHAPE)).astype(np.float32)
    for batch in batches:
        net.blobs["x"].data = torch.from_numpy(batch)
        net.forward()
    return net, batches, [blob.data.numpy() for blob in net.layers[-1].params]


@pytest.mark.parametrize(
    ("engine", "first", "ddof", "eps"), [("CUDNN", 0, 1, 0), ("CAFFE", 1, 0, 0.1)]
)
def test_nvcaffe_keeps_running_averages(engine, first, ddof, eps):
    options = f"scale_bias: true moving_average_fraction: 0.75 eps: 0.1 engine: {engine}"
    _, batches, params = passes(options, 4)
    moments = [np.array([x.mean(AXES), x.var(AXES, ddof=ddof) + eps]) for x in batches]
    expected = moments[first]
    for later in moments[first + 1 :]:
        expected = 0.75 * expected + 0.25 * later
    np.testing.assert_allclose(params[:2], expected, rtol=1e-5)
    assert params[2] == 1


@pytest.mark.parametrize(
    ("options", "group"),
    [("scale_filler { value: 3 }", 4), ("filler { value: 3 } stats_batch_size: 2", 2)],
)
def test_the_values_and_the_gradients(options, group):
    net, batches, _ = passes(f"{options} bias_filler {{ value: -1 }}", 1)
    x, factor, shift = leaves = [
        torch.tensor(v, dtype=torch.float64, requires_grad=True)
        for v in (batches[0], [3, 3], [-1, -1])
    ]
    parts = x.reshape(-1, group, 2, 3)
    variance, mean = torch.var_mean(parts, (1, 3), correction=0, keepdim=True)
    y = (parts - mean) / (variance + 1e-5).sqrt() * factor[:, None] + shift[:, None]
    np.testing.assert_allclose(net.blobs["y"].data, y.detach().reshape(SHAPE), atol=1e-5)
    randomize([net.blobs["y"]], "diff")
    expected = torch.autograd.grad(y, leaves, net.blobs["y"].diff.reshape(y.shape).double())
    net.backward()
    for blob, gradient in zip([net.blobs["x"], *net.layers[-1].params[3:]], expected, strict=True):
        np.testing.assert_allclose(blob.diff, gradient, atol=1e-4)


def test_each_of_intels_groups_moves_the_sums():
    _, (batch,), params = passes("stats_batch_size: 2 moving_average_fraction: 0.5", 1)
    expected = 0.5 * batch[:2].mean(AXES) + batch[2:].mean(AXES)
    np.testing.assert_allclose([*params[0], *params[2]], [*expected, 1.5], rtol=1e-5)
    with pytest.raises(DefinitionError, match="3 does not divide the batch of 4"):
        passes("stats_batch_size: 3", 1)


MEAN, VARIANCE, FACTOR, SHIFT = [1, -2], [4, 9], [10, 20], [0.5, -0.25]
RESULT = [20.5, 20 * 7 / 3 - 0.25]  # for an input of 5
SCALE = layer("Scale", "y", "y", "scale_param { bias_term: true }", "scale")
FILES = {
    "0.17": ([MEAN, VARIANCE, [1], FACTOR, SHIFT], False),
    "0.16 from 0.15": ([MEAN, VARIANCE, [0], FACTOR, SHIFT], True),
    "0.15": ([FACTOR, SHIFT, MEAN, VARIANCE, [0]], True),
    "0.15 without cuDNN": ([FACTOR, SHIFT, MEAN, VARIANCE, [0]], False),
    "0.14": ([FACTOR, SHIFT, [0], MEAN, VARIANCE], True),
    "intel": ([[3, -6], [12, 27], [3], FACTOR, SHIFT], False),
}


def loaded(arrays, wide, options="", rest=""):
    blobs = [StoredBlob(np.float32(x).reshape((1, -1, 1, 1) if wide else -1)) for x in arrays]
    saved = caffemodel.LayerToSave(LayerParameter(name="y", type="BatchNorm"), blobs, set())
    caffemodel.write_binary("net.caffemodel", "", [saved])
    norm = layer("BatchNorm", "x", "y", f"batch_norm_param {{ {options} }}")
    Path("net.prototxt").write_text(input_layer(x=(1, 2, 1, 1)) + norm + rest)
    module = pycaffe_lite.load_module("net.prototxt", "net.caffemodel")
    return module(torch.full((1, 2, 1, 1), 5.0)).flatten().tolist()


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize(
    "net",
    [("scale_bias: true",), ("filler { value: 1 }",), ("filler { value: 1 }", SCALE), ("", SCALE)],
)
def test_every_order_of_blobs_fits_every_form_of_the_layer(file, net):
    assert loaded(*FILES[file], *net) == pytest.approx(RESULT, rel=1e-5)


def test_three_wide_blobs_fit_caffes_layer():
    assert loaded([[2, -4], [8, 18], [2]], True) == pytest.approx([2, 7 / 3], rel=1e-5)


def test_what_cannot_be_read_for_sure_is_refused():
    with pytest.raises(WeightsError, match=r"NVCaffe .* Add `scale_bias: true`"):
        loaded(*FILES["0.17"])
    with pytest.raises(WeightsError, match=r"0.16 on, and Intel Caffe or of NVCaffe 0.14"):
        loaded([FACTOR, [1, 1], [0], MEAN, VARIANCE], True, "scale_bias: true")
    with pytest.raises(DefinitionError, match="--dialect"):
        loaded(*FILES["0.17"], "bias_filler { value: 1 }")


def test_intels_filler_and_group_size_reach_the_layers(cli):
    norm = layer("BatchNorm", "x", "y", "batch_norm_param { filler { value: 0.25 } }")
    write_recipe(f"bn_stats_batch_size: 2 {input_layer(x=SHAPE)}{norm}{SCALE}")
    net = pycaffe_lite.Net("net.prototxt", pycaffe_lite.TRAIN)
    net.forward()
    assert net.params["scale"][0].data.tolist() == [0.25, 0.25]
    assert [len(net.params["y"]), net.params["y"][2].data[0]] == [3, pytest.approx(1.999)]


@pytest.mark.parametrize(
    ("options", "flags", "learns"),
    [
        ("scale_filler { value: 1 } engine: CAFFE", "", True),
        ("scale_filler { value: 1 }", "--dialect nvcaffe-0.15", False),
    ],
)
def test_param_blocks_follow_the_release_and_a_run_resumes(options, flags, learns, cli):
    recipe(max_iter=3, snapshot=1)
    own = f'type: "BatchNorm" param {{ lr_mult: 0 }} batch_norm_param {{ {options} }}'
    Path("net.prototxt").write_text(
        Path("net.prototxt").read_text().replace('type: "BatchNorm"', own)
    )
    train = [*TRAIN, *shlex.split(flags)]
    cli(*train).ok()
    *_, factor, shift = pycaffe_lite.read_weights("run_iter_3.caffemodel")["norm"]
    assert (factor != 1).all() == learns and shift.all()
    cli(*train, "--snapshot", "run_iter_1.solverstate", "--snapshot_prefix", "b").ok()
    assert_same_bits("run_iter_3.caffemodel", "b_iter_3.caffemodel")
