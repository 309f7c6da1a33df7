"""Nets with random weights in files, and ways to run what is exported from them."""

from pathlib import Path

import numpy as np
import onnxruntime
import torch
from support import build_net

from pycaffe_lite.net import weights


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
            blob.data.copy_(values.abs() + 0.5 if each.kind == "BatchNorm" else values)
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
