"""A run with any registered layer resumes bit for bit."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import pycaffe_lite
from pycaffe_lite.layer_types import REGISTRY

from support import CASES, TRAIN, copy_case, layer_cases, losses, tfrecords, write_recipe

SOURCE = """
layer {
  name: "source" type: "DummyData" top: "data"
  dummy_data_param { shape { dim: [2, 4, 4, 4] } data_filler { type: "gaussian" } }
}
"""
FRAME = """
layer {
  name: "conv" type: "Convolution" bottom: "data" top: "x"
  convolution_param { num_output: 4 kernel_size: 1 weight_filler { type: "xavier" } }
}
%s
layer { name: "loss" type: "Reduction" bottom: "y" top: "loss" loss_weight: 0.01
  reduction_param { operation: SUMSQ } }
"""


def layer(kind, options="", bottoms=("x",), top="y"):
    wiring = " ".join(f'bottom: "{name}"' for name in bottoms)
    return f'layer {{ name: "{top}" type: "{kind}" {wiring} top: "{top}" {options} }}\n'


def dummy(name, shape, filler='type: "uniform"'):
    return layer(
        "DummyData",
        f"dummy_data_param {{ shape {{ dim: {shape} }} data_filler {{ {filler} }} }}",
        (),
        name,
    )


DEPTHWISE = (
    'convolution_param { num_output: 4 group: 4 kernel_size: 3 weight_filler { type: "xavier" } }'
)
PRIORS = layer("PriorBox", "prior_box_param { min_size: 2 variance: 0.1 }", ("x", "data"), "priors")
ANCHOR = "num_classes: 1 num_box: 1 biases: [1, 1]"
RESCALE = "label_specific_rescale_param { positive_weight_base: 1 gamma: 1 }"
LARGE_MARGIN = """largemargin_inner_product_param {
  num_output: 3 type: TRIPLE gamma: 1 weight_filler { type: "xavier" } }"""
# For the layers with several bottoms, and the options with state, that no recorded case has.
OWN = {
    "Axpy": dummy("a", [2, 4, 1, 1]) + layer("Axpy", bottoms=("a", "x", "data")),
    "ConvolutionDepthwise": layer("ConvolutionDepthwise", DEPTHWISE),
    "DepthwiseConvolution": layer("DepthwiseConvolution", DEPTHWISE),
    "DetectionOutput": layer("TanH")
    + PRIORS
    + dummy("where", [2, 64])
    + dummy("what", [2, 32])
    + layer(
        "DetectionOutput",
        "detection_output_param { num_classes: 2 keep_top_k: 2 }",
        ("where", "what", "priors"),
        "found",
    ),
    "GeneralContrastiveLoss": layer("Flatten")
    + dummy("label", [2], "value: 1")
    + layer(
        "GeneralContrastiveLoss",
        'top: "parts" loss_weight: [1, 0] '
        "general_contrastive_loss_param { add_intra_mae: true positive_margin: -3 }",
        ("y", "label"),
        "contrast",
    ),
    "BoxAnnotatorOHEM": layer("TanH")
    + dummy("rois", [2, 5, 4, 4])
    + dummy("label", [2, 1, 4, 4])
    + layer(
        "SoftmaxWithLossOHEM", 'top: ["p", "cost"] loss_weight: [1, 0, 0]', ("x", "label"), "cls"
    )
    + layer(
        "BoxAnnotatorOHEM",
        'top: "w" box_annotator_ohem_param { roi_per_img: 9 }',
        ("rois", "cost", "label", "data"),
        "hard",
    )
    + layer("SmoothL1LossOHEM", "", ("x", "data", "w"), "box"),
    "Proposal": layer("TanH")
    + dummy("scores", [1, 2, 3, 3])
    + dummy("offsets", [1, 4, 3, 3])
    + dummy("image", [1, 3], "value: 40")
    + layer(
        "Proposal", "proposal_param { ratio: 1 scale: 1 }", ("scores", "offsets", "image"), "r"
    ),
    "BeamSearchNode": dummy("c", [2, 3])
    + layer(
        "LSTMNode",
        'top: "d" lstm_param { num_cells: 3 input_weight_filler { type: "xavier" } }',
        ("x", "c"),
        "h",
    )
    + layer("BeamSearchNode", 'top: ["words", "word"] beam_search_param { beam_size: 2 }', ("h",)),
    "GlobalLSEMargin": layer("Flatten", top="flat")
    + layer("TanH", "", ("flat",), "cos")
    + dummy("label", [2], "value: 1")
    + layer("LabelSpecificRescale", RESCALE, ("cos", "label"), "a")
    + layer("CosinAddm", "", ("a", "label"), "b")
    + layer("LabelMargin", "label_margin_param { bias: 0.5 }", ("b", "label"), "c")
    + layer("GlobalLSEMargin", "scale_param { filler { value: 2 } }", ("c", "label")),
    "LargeMarginInnerProduct": dummy("label", [2], "value: 1")
    + layer("LargeMarginInnerProduct", LARGE_MARGIN, ("x", "label"), "scores")
    + layer("Softmax", "", ("scores",), "p")
    + layer("Power", "power_param { scale: 0.5 }", ("p",), "cos")
    + layer("CombinedMargin", "combined_margin_param { m1: 1 }", ("cos", "label"))
    + dummy("box", [2, 3])
    + layer("MTCNNEuclideanLoss", "loss_param { ignore_label: 0 }", ("cos", "box", "label"), "l2"),
    "Hotspot": layer("Flatten", top="points")
    + layer("Hotspot", "hotspot_param { data_height: 9 data_width: 9 }", ("points", "data")),
    "YoloDetectionOutput": layer("TanH")
    + dummy("map", [1, 6, 2, 2])
    + layer("YoloDetectionOutput", f"yolo_detection_output_param {{ {ANCHOR} }}", ("map",), "b"),
    "PriorBox": layer("TanH") + PRIORS,
    "ROIPooling": dummy("rois", [3, 5], "value: 1")
    + layer("ROIPooling", "roi_pooling_param { pooled_h: 2 pooled_w: 2 }", ("x", "rois")),
    "SmoothL1Loss": layer("TanH") + layer("SmoothL1Loss", bottoms=("x", "data"), top="l1"),
}
# These need a script or files of their own. Their tests are below, and in test_resume.py.
APART = {"VideoData", "MemoryData", "Python", "TFRecordData"}
APART |= {"DetectNetTransformation"}  # in test_detectnet.py
# These are resumed in tests/layer_types/test_face_data.py and test_yolo_data.py.
APART |= {"MTCNNData", "MultiLabelImageData", "Yolov3", "RegionLoss", "YoloSeg"}
APART |= {"AssistedExcitation", "Yolov3DetectionOutput", "EvalDetection", "SegmentationEvaluate"}


def words(case):
    text = "".join(path.read_text(errors="replace") for path in case.glob("*.prototxt"))
    return set(re.findall(r'type: *"(\w+)"', text)) & REGISTRY.keys()


def few_cases():
    """Enough recorded cases to have each type, and all of the forks', whose layers carry most."""
    runnable = [log.parent for log in sorted(CASES.glob("*/*/expected.log"))]
    chosen, seen = [], set()
    for case in runnable:
        starts = (case / "args").exists() and re.search(
            "snapshot|weights", (case / "args").read_text()
        )
        if not starts and (case.parent.name == "fork" or words(case) - seen):
            chosen.append(case.relative_to(CASES).as_posix())
            seen |= words(case)
    return chosen, seen


CLIP = layer("Reshape", "reshape_param { shape { dim: [0, 2, 2, 4, 4] } }", top="clip")
RECORDED, RECORDED_KINDS = few_cases()
for kind, options, *shapes in layer_cases.CASES:
    if kind not in RECORDED_KINDS and (not shapes or len(shapes[0]) == 1):
        is_clip = shapes and len(shapes[0][0]) == 5
        OWN.setdefault(
            kind, CLIP + layer(kind, options, ["clip"]) if is_clip else layer(kind, options)
        )


def assert_resumes(cli, *flags):
    solver = Path("solver.prototxt")
    kept = re.sub(r"(?m)^(max_iter|display|snapshot\w*):.*", "", solver.read_text())
    solver.write_text(f'{kept}\nmax_iter: 4 display: 1 snapshot: 2 snapshot_prefix: "run"')
    whole = cli(*TRAIN, *flags).ok()
    rest = cli(
        *TRAIN, *flags, "--snapshot", "run_iter_2.solverstate", "--snapshot_prefix", "b"
    ).ok()
    assert losses(rest) == losses(whole)[2:]
    assert "afresh" not in rest and "another recipe" not in rest
    assert Path("b_iter_4.caffemodel").read_bytes() == Path("run_iter_4.caffemodel").read_bytes()


def test_every_registered_layer_has_a_case_here():
    own = {kind for kind, made in REGISTRY.items() if not hasattr(made, "custom")}
    inside = set(re.findall(r'type: "(\w+)"', "".join(OWN.values())))
    assert own - RECORDED_KINDS - inside - APART == set()


@pytest.mark.parametrize("case", RECORDED)
def test_recorded(cli, case):
    copy_case(case)
    assert_resumes(cli, *shlex.split(Path("args").read_text()) if Path("args").exists() else ())


@pytest.mark.parametrize("kind", OWN)
def test_own(cli, kind):
    write_recipe(SOURCE + FRAME % OWN[kind], momentum=0.9)
    assert_resumes(cli)


def test_tfrecords(cli):
    values = np.random.default_rng(0).random((7, 64)).tolist()
    tfrecords.write("a.tfrecord", [{"data": row} for row in values])
    options = (
        'source: "a.tfrecord" batch_size: 2 shuffle_buffer: 3 feature { shape { dim: [4, 4, 4] } }'
    )
    source = layer("TFRecordData", f"tfrecord_data_param {{ {options} }}", (), "data")
    write_recipe(source + FRAME % layer("TanH"))
    assert_resumes(cli)


def test_memory_data():
    sizes = "batch_size: 2 channels: 4 height: 4 width: 4"
    source = layer("MemoryData", f'top: "label" memory_data_param {{ {sizes} }}', (), "data")
    write_recipe(source + FRAME % layer("TanH"), snapshot=2)
    arrays = np.random.default_rng(0).random((10, 4, 4, 4), np.float32), np.zeros(10, np.float32)
    first, second = (pycaffe_lite.get_solver("solver.prototxt") for _ in range(2))
    for solver in (first, second):
        solver.net.set_input_arrays(*arrays)
    first.step(3)
    second.restore("run_iter_2.solverstate")
    second.step(1)
    assert np.array_equal(*(each.net.params["conv"][0].data for each in (first, second)))
