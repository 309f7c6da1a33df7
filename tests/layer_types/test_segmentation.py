"""Losses, scores and crops of the forks for segmentation and edges, beyond their recorded logs."""

import random
from pathlib import Path

import numpy as np
import pytest

import pycaffe_lite
from pycaffe_lite import DataError, DefinitionError
from pycaffe_lite.formats.caffe_pb2 import LayerParameter, NetParameter
from pycaffe_lite.formats.dialects import Dialect

from support import SMALL_NET, TRAIN, input_layer, losses, one_layer, write_recipe
from support.exports import forward, layer, normal, run_onnx

CROP = layer("Crop", "c x", "y")


def window(kind, bottom, top, options):
    ones = "num_output: 1 bias_term: false weight_filler { value: 1 }"
    return layer(kind, bottom, top, f"convolution_param {{ {ones} {options} }}")


def net_of(text, dialect=None):
    Path("net.prototxt").write_text(input_layer(x=(1, 1, 16, 16)) + text)
    return pycaffe_lite.Net("net.prototxt", pycaffe_lite.TEST, dialect=dialect)


def centre_of_a_dot(net):
    x = np.zeros((1, 1, 16, 16), np.float32)
    x[0, 0, 5, 7] = 1
    y = net.forward(x=x)["y"][0, 0]
    return (np.indices(y.shape) * y).sum((1, 2)) / y.sum()


PADDED = window("Convolution", "x", "c", "kernel_size: 1 pad_h: 4 pad_w: 2")


def test_a_bare_crop_keeps_caffes_meaning_and_warns_where_hed_differs(capsys):
    assert centre_of_a_dot(net_of(PADDED + CROP)).tolist() == [9, 9]
    assert "would cut at [4, 2]. For that, pass --dialect hed" in capsys.readouterr().err
    assert centre_of_a_dot(net_of(PADDED + CROP, "hed")).tolist() == [5, 7]


@pytest.mark.parametrize(
    ("text", "dialect"),
    [
        (PADDED + CROP, "bvlc"),
        (PADDED + CROP, "rcf"),
        (PADDED + layer("Crop", "c x", "y", "crop_param { offset: 0 }"), "hed"),
        (PADDED + layer("Crop", "c x", "y", "crop_param { axis: 2 }"), None),
        (PADDED + CROP + layer("AutoCrop", "c x", "z"), None),
    ],
)
def test_a_crop_that_is_plainly_caffes_gets_no_warning(text, dialect, capsys):
    assert centre_of_a_dot(net_of(text, dialect)).tolist() == [9, 9]
    assert "would cut" not in capsys.readouterr().err


def test_the_crop_of_a_v1_net_aligns_itself():
    Path("old.prototxt").write_text("""input: "x" input_dim: [1, 1, 16, 16]
      layers { name: "c" type: CONVOLUTION bottom: "x" top: "c" convolution_param {
        num_output: 1 kernel_size: 1 pad: 3 weight_filler { value: 1 } } }
      layers { name: "y" type: CROP bottom: "c" bottom: "x" top: "y" }""")
    assert centre_of_a_dot(pycaffe_lite.Net("old.prototxt", 1)).tolist() == [5, 7]


@pytest.mark.parametrize("seed", range(8))
def test_aligning_leaves_a_dot_in_its_place_through_any_symmetric_windows(seed):
    pick = random.Random(seed).choice
    first = f"kernel_size: 3 dilation: {pick([1, 2])} pad: {pick([5, 6, 9])}"
    pool = f"pooling_param {{ pool: AVE kernel_size: {pick([3, 5])} }}"
    net = net_of(
        window("Convolution", "x", "a", first)
        + layer("Pooling", "a", "b", pool)
        + layer("AbsVal", "b", "e")
        + window("Deconvolution", "e", "c", f"kernel_size: {pick([1, 3])}")
        + layer("AutoCrop", "c x", "y")
    )
    assert centre_of_a_dot(net) == pytest.approx([5, 7], abs=1e-4)


def test_an_export_keeps_the_offsets():
    net, x = net_of(PADDED + CROP, "hed"), normal(1, 1, 16, 16)
    net.save("w.caffemodel")
    pycaffe_lite.export_model("net.prototxt", "w.caffemodel", "net.onnx", dialect="hed")
    assert run_onnx(x=x)["y"] == pytest.approx(x)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (window("Convolution", "x", "c", "kernel_size: 2 pad: 2"), r"1 p \+ 1.5 of the first"),
        (window("Convolution", "x", "c", "kernel_size: 3"), r"1 p \+ -1 of the first"),
        (window("Deconvolution", "x", "c", "kernel_size: 1 stride: 2"), r"2 p \+ 0"),
        (layer("Interp", "x", "c", "interp_param { zoom_factor: 2 }"), 'through layer "c"'),
        (input_layer(c=(1, 1, 20, 20)), "no common blob"),
    ],
)
def test_bottoms_that_cannot_be_aligned_are_refused(text, cause):
    with pytest.raises(DefinitionError, match=cause):
        net_of(text + CROP, "hed")


def test_crop_center_takes_a_margin_off_both_ends():
    x = normal(2, 3, 5, 6)
    net = one_layer("CropCenter", "crop_center_param { crop_size: [0, 1, 2, 1] }", x=x.shape)
    assert np.array_equal(forward(net, x=x)["y"], x[:, 1:2, 2:3, 1:5])
    for margins in ([0, 0, 3, 0], [1, 1]):
        with pytest.raises(DefinitionError, match="a margin for each axis"):
            one_layer("CropCenter", f"crop_center_param {{ crop_size: {margins} }}", x=x.shape)


@pytest.mark.parametrize(("dialect", "averaged"), [("hed", False), ("rcf", True)])
def test_heds_last_loss_is_not_averaged(dialect, averaged, cli):
    write_recipe(SMALL_NET, max_iter=2, display=1)
    plain = losses(cli(*TRAIN, "--dialect", dialect).ok())
    write_recipe(SMALL_NET, max_iter=2, display=1, average_loss=5, snapshot_prefix='"b"')
    last = losses(cli(*TRAIN, "--dialect", dialect).ok())[-1]
    assert last == pytest.approx(np.mean(plain) if averaged else plain[-1], rel=1e-4)


def weighted_loss(options, labels):
    options = f"loss_param {{ weight_by_label_freqs: true class_weighting: [1, 3] {options} }}"
    net = one_layer("SoftmaxWithLoss", options, x=(1, 2, 3), t=(1, 3))
    return forward(net, x=np.zeros((1, 2, 3), np.float32), t=np.float32([labels]))["y"] / np.log(2)


def test_segnets_loss_has_its_own_divisors():
    assert weighted_loss("ignore_label: 9 normalization: NONE", [0, 1, 9]) == pytest.approx(2)
    assert weighted_loss("normalize: false", [0, 1, 1]) == pytest.approx(7)
    assert np.isnan(weighted_loss("ignore_label: 9", [9, 9, 9]))
    with pytest.raises(DefinitionError, match="3 class_weighting values for the 2 classes"):
        weighted_loss("class_weighting: 1", [0, 0, 0])


def test_seg_accuracy_against_counting_by_hand():
    options = "seg_accuracy_param { ignore_label: [7, 8] }"
    net = one_layer("SegAccuracy", options, x=(1, 4, 1, 5), t=(1, 1, 1, 5))
    x = np.eye(4, dtype=np.float32)[:, [0, 0, 0, 1, 1]].reshape(1, 4, 1, 5)
    x[0, 2, 0, 0] = 1  # A tie, which goes to class 2.
    found = forward(net, x=x, t=np.float32([[[[0, 0, 1, 7, 8]]]]))["y"]
    assert found.ravel() == pytest.approx([1 / 3, (1 / 2 + 0) / 2, (1 / 3 + 0 + 0 + 1) / 4])
    with pytest.raises(DataError, match="got the label 4"):
        forward(net, t=np.float32([[[[0, 0, 4, 7, 8]]]]))


def test_segnets_upsample_reads_its_sizes_only_as_a_pair():
    net = one_layer("Upsample", "upsample_param { upsample_h: 9 }", x=(1, 1, 2, 3), m=(1, 1, 2, 3))
    assert net.blobs["y"].shape == (1, 1, 4, 6)


def test_an_export_gives_the_mean_of_a_dropout_that_samples_in_test(capsys):
    net = net_of(layer("Dropout", "x", "y", "dropout_param { sample_weights_test: true }"))
    x = np.ones((1, 1, 16, 16), np.float32)
    assert set(net.forward(x=x)["y"].ravel()) == {0, 2}
    pycaffe_lite.export_model("net.prototxt", (), "net.onnx")
    assert "sample_weights_test is left out" in capsys.readouterr().err
    assert np.array_equal(run_onnx(x=x)["y"], x)


def test_before_1_0_a_label_beyond_the_classes_is_a_miss(capsys):
    text = input_layer(x=(4, 2), t=(4,)) + layer("Accuracy", "x t", "all each")
    Path("net.prototxt").write_text(text)
    values = {"x": np.float32([[1, 0]] * 4), "t": np.float32([0, 1, 2, 2])}
    found = pycaffe_lite.Net("net.prototxt", 1, dialect="segnet").forward(**values)
    assert found["all"] == 0.25 and found["each"].tolist() == [1, 0]
    assert "labels above 1 count as misses" in capsys.readouterr().err
    with pytest.raises(DataError, match="got the label 2"):
        pycaffe_lite.Net("net.prototxt", 1).forward(**values)


def test_an_offset_beside_edge_maps_means_rcf():
    dialect, maps = Dialect(), LayerParameter(type="ImageLabelmapData")
    dialect.observe(NetParameter(layer=[maps, {"type": "Crop", "crop_param": {"offset": [1]}}]))
    assert dialect.fork_of(maps) == "rcf"
