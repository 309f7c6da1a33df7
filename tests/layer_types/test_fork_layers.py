"""The layers of forks that no recorded case covers: against OpenCV 4, or else their formulas."""

from pathlib import Path

import numpy as np
import pytest
import torch

from pycaffe_lite.formats import caffemodel
from pycaffe_lite.formats.blobs import StoredBlob
from pycaffe_lite.net import weights

from support import (
    SMALL_NET,
    TRAIN,
    assert_close,
    build_net,
    input_layer,
    one_layer,
    randomize,
    write_recipe,
)

OPENCV = """
import cv2, numpy
net = cv2.dnn.readNetFromCaffe("net.prototxt", "net.caffemodel")
for name, values in numpy.load("inputs.npz").items():
    net.setInput(values, name)
numpy.save("output.npy", net.forward())
"""


@pytest.fixture
def beside_opencv(caffe):
    """Our last top and OpenCV's, for the same layers, weights and inputs."""

    def run(layers, **inputs):
        text = input_layer(**{name: values.shape for name, values in inputs.items()}) + layers
        net = build_net(text, "TEST")
        for name, values in inputs.items():
            net.blobs[name].data = torch.from_numpy(values)
        net.forward()
        Path("net.prototxt").write_text(text)
        np.savez("inputs.npz", **inputs)
        # OpenCV's schema has other meanings for some numbers, and needs only names and blobs.
        saved = weights.layers_to_save(net, with_diffs=False)
        for layer in saved:
            layer.definition = type(layer.definition)(name=layer.definition.name)
            layer.blobs = [StoredBlob(np.atleast_1d(blob.data)) for blob in layer.blobs]
        caffemodel.write_binary("net.caffemodel", "", saved)
        caffe("-c", OPENCV, program="python").ok()
        return net.nodes[-1].top[0].data.numpy(), np.load("output.npy")

    return run


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def layer(kind, bottoms, top, options=""):
    wiring = "".join(f'bottom: "{name}" ' for name in bottoms.split())
    return f'layer {{ name: "{top}" type: "{kind}" {wiring} top: "{top}" {options} }}\n'


FILLER = 'scale_filler { type: "gaussian" }'


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("Permute", "permute_param { order: [0, 2, 3, 1] }"),
        ("Normalize", f"norm_param {{ across_spatial: false channel_shared: false {FILLER} }}"),
        ("Normalize", f"norm_param {{ across_spatial: true channel_shared: true {FILLER} }}"),
        ("ShuffleChannel", "shuffle_channel_param { group: 3 }"),
        ("ReLU6", ""),
        ("Interp", "interp_param { height: 11 width: 4 }"),
        ("Pooling", "pooling_param { kernel_size: 2 stride: 2 ceil_mode: false }"),
        (
            "ConvolutionDepthwise",
            'convolution_param { num_output: 6 kernel_size: 3 weight_filler { type: "msra" } }',
        ),
    ],
)
def test_against_opencv(kind, options, beside_opencv):
    ours, theirs = beside_opencv(layer(kind, "x", "y", options), x=5 * normal(2, 6, 5, 7))
    assert_close(ours, theirs, rtol=1e-4, atol=1e-5)


def test_axpy():
    net = one_layer("Axpy", a=(2, 3, 1, 1), x=(2, 3, 4, 5), z=(2, 3, 4, 5))
    a, x, z = inputs = net.nodes[1].bottom
    randomize(inputs, "data")
    net.forward()
    torch.testing.assert_close(net.blobs["y"].data, a.data * x.data + z.data)


REGIONS = np.float32([[0, 0, 0, 21, 17], [1, 3, 5, 9, 16], [1, 7, 7, 7, 7], [0, 14, 10, 40, 30]])
ROI_OPTIONS = "roi_pooling_param { pooled_h: 2 pooled_w: 4 spatial_scale: 0.5 }"


def test_roi_pooling_against_opencv(beside_opencv):
    text = layer("ROIPooling", "x r", "y", ROI_OPTIONS)
    ours, theirs = beside_opencv(text, x=normal(2, 3, 9, 11), r=REGIONS)
    assert (ours == 0).any()
    np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(
    "options",
    [
        "min_size: 20 max_size: 45 aspect_ratio: [2, 3] variance: [0.1, 0.1, 0.2, 0.2] clip: false",
        "min_size: 30 aspect_ratio: 2 flip: false clip: true variance: 0.3 step: 16 offset: 0.25",
    ],
)
def test_prior_box_against_opencv(options, beside_opencv):
    text = layer("PriorBox", "x image", "y", f"prior_box_param {{ {options} }}")
    ours, theirs = beside_opencv(text, x=normal(1, 2, 3, 5), image=normal(1, 3, 60, 80))
    assert_close(ours, theirs, atol=1e-6)


def detector(options):
    priors = "min_size: 20 aspect_ratio: 2 variance: [0.1, 0.1, 0.2, 0.2] clip: false"
    return layer("PriorBox", "x image", "priors", f"prior_box_param {{ {priors} }}") + layer(
        "DetectionOutput", "loc conf priors", "y", f"detection_output_param {{ {options} }}"
    )


@pytest.mark.parametrize(("code", "sets"), [("CENTER_SIZE", 1), ("CORNER", 1), ("CENTER_SIZE", 3)])
def test_detection_output_against_opencv(code, sets, beside_opencv):
    options = (
        f"num_classes: 3 share_location: {str(sets == 1).lower()} background_label_id: 0 "
        f"code_type: {code} keep_top_k: 25 confidence_threshold: 0.2 "
        "nms_param { nms_threshold: 0.3 top_k: 40 }"
    )
    ours, theirs = beside_opencv(
        detector(options),
        x=normal(2, 2, 5, 5),
        image=normal(2, 3, 60, 60),
        loc=normal(2, 75 * 4 * sets) / 2,
        conf=np.random.default_rng(1).random((2, 75 * 3), np.float32),
    )
    theirs = theirs[0, 0][theirs[0, 0, :, 2] > 0]  # OpenCV pads with rows of zeros.
    theirs = theirs[np.lexsort((-theirs[:, 2], theirs[:, 1], theirs[:, 0]))]  # into SSD's order
    assert len(theirs) > 30
    assert_close(ours[0, 0], theirs, atol=1e-5)


def test_detection_output_without_detections():
    shapes = {"x": (2, 1, 1, 1), "image": (2, 1, 9, 9), "loc": (2, 12), "conf": (2, 6)}
    net = build_net(input_layer(**shapes) + detector("num_classes: 2 confidence_threshold: 0.5"))
    net.forward()
    assert net.blobs["y"].data.tolist() == [[[[0, *[-1] * 6], [1, *[-1] * 6]]]]


def run(net, dy=None, **values):
    for name, data in values.items():
        net.blobs[name].data = torch.tensor(data, dtype=torch.float32)
    if dy is not None:
        net.blobs["y"].diff = torch.tensor(dy, dtype=torch.float32)
    net.forward()
    net.backward()
    return net.blobs["y"].data.flatten().tolist(), net.blobs["x"].diff.flatten().tolist()


def test_roi_pooling_gradient_goes_to_the_maxima():
    net = one_layer(
        "ROIPooling", "roi_pooling_param { pooled_h: 1 pooled_w: 1 }", x=(1, 1, 2, 2), r=(3, 5)
    )
    regions = [[0, 0, 0, 1, 1], [0, 1, 0, 1, 0], [0, 0, 1, 0, 1]]
    assert run(net, [1, 2, 4], x=[1, 9, 3, 2], r=regions) == ([9, 9, 3], [0, 3, 4, 0])


def test_smooth_l1_loss():
    net = one_layer(
        "SmoothL1Loss", "smooth_l1_loss_param { sigma: 2 }", **dict.fromkeys("xtio", (2, 1))
    )
    loss, dx = run(net, x=[0.1, -3], t=[0, 0], i=[2, 0.5], o=[3, 4])
    assert loss == pytest.approx([(3 * 0.5 * (2 * 0.2) ** 2 + 4 * (1.5 - 0.125)) / 2])
    assert dx == pytest.approx([4 * 0.2 * 2 * 3 / 2, -0.5 * 4 / 2])


def test_upsample_repeats_or_follows_the_mask():
    net = one_layer("Upsample", "upsample_param { scale: 2 }", x=(1, 1, 1, 2))
    assert run(net, list(range(8)), x=[5, 7]) == ([5, 5, 7, 7] * 2, [10, 18])
    net = one_layer(
        "Upsample", "upsample_param { pad_out_h: true }", x=(1, 1, 1, 3), m=(1, 1, 1, 3)
    )
    assert run(net, list(range(6)), x=[5, 7, 9], m=[1, 4, 4]) == ([0, 5, 0, 0, 9, 0], [1, 4, 4])


@pytest.mark.parametrize(
    ("options", "row"),
    [
        ("zoom_factor: 2", [0, 1, 2, 3, 4, 5, 6, 7, 8]),
        ("shrink_factor: 2", [0, 4, 8]),
        ("shrink_factor: 4 zoom_factor: 2", [0, 4, 8]),
        ("zoom_factor: 2 pad_beg: -1 pad_end: -1", [2, 3, 4, 5, 6]),
    ],
)
def test_interp_sizes(options, row):
    net = one_layer("Interp", f"interp_param {{ {options} }}", x=(1, 1, 5, 5))
    assert run(net, x=[0, 2, 4, 6, 8] * 5)[0] == pytest.approx(row * len(row))


def test_depthwise_convolution_is_a_grouped_convolution():
    options = (
        'convolution_param { num_output: 3 group: 3 kernel_size: 2 weight_filler { type: "msra" } }'
    )
    values = normal(1, 3, 4, 4).tolist()
    plain, named = (
        run(one_layer(kind, options, x=(1, 3, 4, 4)), x=values)
        for kind in ("Convolution", "DepthwiseConvolution")
    )
    assert any(plain[0])
    assert named == plain


def test_dropout_that_scales_in_test():
    options = "dropout_param { dropout_ratio: 0.25 scale_train: false }"
    assert set(run(one_layer("Dropout", options, x=(50,)), x=[4] * 50)[0]) == {0, 4}
    assert run(one_layer("Dropout", f"phase: TEST {options}", x=(1,)), [8], x=[4]) == ([3], [6])


def test_inner_distance_keeps_the_forks_faulty_l1_gradient(capsys):
    net = one_layer(
        "InnerDistance", 'inner_distance_param { distance_type: "L1" }', x=(1, 2), w=(1, 2)
    )
    assert run(net, [5], x=[1, -2], w=[0, 0]) == ([3], [5, -1])
    assert net.blobs["w"].diff.flatten().tolist() == [-1, 5]
    assert "faulty" in capsys.readouterr().err


def test_contrastive_loss_with_two_labels():
    net = one_layer("ContrastiveLoss", x=(2, 1), z=(2, 1), a=(2,), b=(2,))
    assert run(net, x=[2, 0.25], z=[0, 0], a=[3, 1], b=[3, 2])[0] == [(4 + 0.75**2) / 4]


def test_foreign_fields_warn_once_or_are_refused(cli):
    harmless = SMALL_NET.replace('top: "conv"', 'top: "conv" engine: "MKL2017"')
    write_recipe(harmless.replace("kernel_size: 3", "kernel_size: 3 engine: MKLDNN"))
    assert cli(*TRAIN).ok().count("engine is a fork's") == 1
    write_recipe(disabled_update="false")
    cli(*TRAIN).ok()
    write_recipe(disabled_update="true")
    assert 'no field "disabled_update". It comes from Intel' in cli(*TRAIN).refusal()
