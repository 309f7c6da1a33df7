"""An export that differs from our forward pass fails, and names the layer."""

from pathlib import Path

import numpy as np
import pytest
import torch

from pycaffe_lite.export.onnx.graph import CONVERTERS
from pycaffe_lite.export.onnx.target import OnnxTarget
from pycaffe_lite.layer_types import activations, reductions
from pycaffe_lite.net import weights

from support.exports import DEPLOY, EXPORT, layer, randomized


def test_a_mismatch_names_the_first_layer_that_differs_and_writes_nothing(cli, monkeypatch):
    randomized(DEPLOY)
    Path("net.onnx").write_text("old")
    monkeypatch.setitem(CONVERTERS, activations.TanH, lambda g, layer, x: g.op("Softsign", x))
    for flags in ((), ("--fold", "--mean=3", "--scale=0.01")):
        message = cli(*EXPORT, "net.onnx", *flags).refusal()
        assert 'net.prototxt:5: layer "act" (TanH): this is the first layer at which' in message
    assert Path("net.onnx").read_text() == "old"
    assert len(list(Path().iterdir())) == 3
    assert "Not verified." in cli(*EXPORT, "net.onnx", "--noverify").out


def test_a_mismatch_is_found_in_a_program_and_in_weights(cli, monkeypatch):
    randomized(DEPLOY)
    load, save = torch.export.load, weights.save

    def spoiled_program(file):
        program = load(file)
        program.state_dict["scale.bias"].data += 1
        return program

    def spoiled_weights(path, net):
        save(
            path,
            net,
            {
                blob: blob.data.numpy() + (each.name == "scale")
                for each in net.layers
                for blob in each.params
            },
        )

    monkeypatch.setattr(torch.export, "load", spoiled_program)
    monkeypatch.setattr(weights, "save", spoiled_weights)
    for name in ("out.pt2", "out.npz"):
        assert 'layer "scale" (Scale): this is the first' in cli(*EXPORT, name).refusal()


def test_a_tie_that_rounding_breaks_is_no_mismatch_but_a_wrong_choice_is(cli, monkeypatch):
    same = layer("Power", "fc", "same", "power_param { scale: 0 shift: 1 }")
    randomized(DEPLOY + same + layer("TanH", "same", "t") + layer("ArgMax", "t", "best"))
    noise = np.float32([1e-6, 0, 0, 0, 0])
    monkeypatch.setitem(
        CONVERTERS,
        activations.TanH,
        lambda g, layer, x: g.op(
            "Add", g.op("Tanh", x), noise * (layer.name == "t") if layer.name == "t" else 0
        ),
    )
    assert "Rounding changed a choice" in cli(*EXPORT, "net.onnx").ok()
    right = CONVERTERS[reductions.ArgMax]
    monkeypatch.setitem(
        CONVERTERS, reductions.ArgMax, lambda g, *rest: g.affine(right(g, *rest), 1, 1)
    )
    assert 'layer "best" (ArgMax): this is the first' in cli(*EXPORT, "net.onnx").refusal()


def test_a_choice_elsewhere_in_the_net_excuses_no_mismatch(cli, monkeypatch):
    randomized(DEPLOY + layer("ArgMax", "conv", "best"))
    reader = OnnxTarget.reader

    def spoiled(target, path):
        run = reader(target, path)
        return run if target.every_value else lambda x: [run(x)[0], run(x)[1] + 1]

    monkeypatch.setattr(OnnxTarget, "reader", spoiled)
    assert 'by 1 in "fc"' in cli(*EXPORT, "net.onnx").refusal()


@pytest.mark.parametrize(
    "ending",
    [
        layer("Threshold", "fc", "y", "threshold_param { threshold: 1000 }"),
        layer("Power", "fc", "low", "power_param { shift: -1000 }") + layer("Sigmoid", "low", "y"),
    ],
)
def test_a_mismatch_is_found_behind_outputs_that_hide_it(ending, cli, monkeypatch):
    randomized(DEPLOY + ending)
    cli(*EXPORT, "net.onnx").ok()
    monkeypatch.setitem(CONVERTERS, activations.TanH, lambda g, layer, x: g.op("Softsign", x))
    assert 'layer "act" (TanH): this is the first' in cli(*EXPORT, "net.onnx").refusal()
