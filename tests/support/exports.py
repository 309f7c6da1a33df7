"""Nets with random weights in files, and ways to run what is exported from them."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from pycaffe_lite.net import weights

from support import build_net, input_layer


def layer(kind, bottoms, tops, options="", name=None):
    wiring = [f'bottom: "{each}"' for each in bottoms.split()]
    wiring += [f'top: "{each}"' for each in tops.split()]
    return f'layer {{ name: "{name or tops}" type: "{kind}" {" ".join(wiring)} {options} }}\n'


def randomized(text):
    """Write net.prototxt and net.caffemodel, and return the net's TEST phase."""
    net, generator = build_net(text, "TEST"), torch.Generator().manual_seed(1)
    for each in net.layers:
        for blob in each.params:
            values = torch.randn(blob.shape, generator=generator) / 2
            blob.data.copy_(values.abs() + 0.5 if blob in each.statistics else values)
    Path("net.prototxt").write_text(text)
    weights.save("net.caffemodel", net)
    return net


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def forward(net, **inputs):
    for name, values in inputs.items():
        net.blobs[name].reshape(values.shape)
        net.blobs[name].data = torch.from_numpy(values.copy())
    net.forward()
    return {name: blob.data.numpy() for name, blob in net.blobs.items()}


def run_onnx(path="net.onnx", **inputs):
    session = onnxruntime.InferenceSession(path)
    return dict(
        zip([y.name for y in session.get_outputs()], session.run(None, inputs), strict=True)
    )


def run_opencv(*names, **inputs):
    """`forward(*names)` on net.onnx."""
    cv2 = pytest.importorskip("cv2", minversion="5")
    net = cv2.dnn.readNet("net.onnx")
    for name, values in inputs.items():
        net.setInput(cv2.Mat(values, wrap_channels=False), name)
    return net.forward(*names)


EXPORT = ("export", "--model", "net.prototxt", "--weights", "net.caffemodel", "--output")

CONV = "convolution_param { num_output: 4 kernel_size: 3 %s }"

FC = "inner_product_param { num_output: 5 %s }"

BODY = (
    layer("Convolution", "data", "conv", CONV % "bias_term: false")
    + layer("BatchNorm", "conv", "conv", name="norm")
    + layer("Scale", "conv", "conv", "scale_param { bias_term: true }", "scale")
    + layer("TanH", "conv", "conv", name="act")
    + layer("Dropout", "conv", "conv", name="drop")
    + layer("InnerProduct", "conv", "fc", FC % "")
)

DEPLOY = input_layer(data=(2, 3, 6, 6)) + BODY

LOSSES = layer("SoftmaxWithLoss", "fc label", "loss") + layer("Accuracy", "fc label", "accuracy")


def data_layer(transform="", more=""):
    options = f'data_param {{ source: "db" batch_size: 64 backend: LMDB }} {more}'
    return layer("Data", "", "data label", f"{options} transform_param {{ {transform} }}", "source")


def operators(path="net.onnx"):
    """Without those that only give a value a second name."""
    return [node.op_type for node in onnx.load(path).graph.node if node.op_type != "Identity"]


PLUGIN = """
from pycaffe_lite import CustomLayer

class Gain(CustomLayer, kind="ExportedGain"):
    fields = {"power": 1}

    def setup(self, shapes):
        self.add_param(shapes[0][1:])

    def forward(self, x, gain):
        return x * (gain + 2) ** self.options.power
"""


def detector(nms):
    text = input_layer(data=(1, 3, 12, 12))
    text += layer("Convolution", "data", "map", CONV % "stride: 2")
    text += layer("Normalize", "map", "unit", "norm_param { across_spatial: false }")
    for name, outputs in (("loc", 12), ("conf", 9)):
        options = f"convolution_param {{ num_output: {outputs} kernel_size: 1 }}"
        text += layer("Convolution", "unit", name, options)
        text += layer("Permute", name, f"{name}_last", "permute_param { order: [0, 2, 3, 1] }")
        text += layer("Flatten", f"{name}_last", f"{name}_flat")
    priors = "min_size: 5 aspect_ratio: 2 variance: [0.1, 0.1, 0.2, 0.2] clip: false"
    options = (
        "num_classes: 3 background_label_id: 0 code_type: CENTER_SIZE keep_top_k: 30 "
        f"share_location: true confidence_threshold: 0.2 nms_param {{ top_k: 40 {nms} }}"
    )
    return (
        text
        + layer("PriorBox", "map data", "priors", f"prior_box_param {{ {priors} }}")
        + layer("Reshape", "conf_flat", "rows", "reshape_param { shape { dim: [0, -1, 3] } }")
        + layer("Softmax", "rows", "chances", "softmax_param { axis: 2 }")
        + layer("Flatten", "chances", "scores")
        + layer(
            "DetectionOutput",
            "loc_flat scores priors",
            "y",
            f"detection_output_param {{ {options} }}",
        )
    )
