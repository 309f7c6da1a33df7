"""The steps of Up-Down-Captioner, against PyTorch's cell and a plain beam search."""

import numpy as np
import pytest
import torch

from pycaffe_lite import DefinitionError, export_model

from support import build_net, input_layer, one_layer, randomize
from support.exports import randomized


def test_lstm_node():
    net = one_layer("LSTMNode", "lstm_param { num_cells: 2 }", "hc", x=(3, 4), before=(3, 2))
    params = net.layers[-1].params
    randomize([*params, *net.nodes[0].top], "data")
    cell, order = torch.nn.LSTMCell(4, 2), [0, 1, 2, 3, 6, 7, 4, 5]
    cell.weight_ih.data, cell.bias_ih.data = (blob.data[order] for blob in params)
    cell.bias_hh.data.zero_()
    net.forward()
    expected = cell(net.blobs["x"].data, (torch.zeros(3, 2), net.blobs["before"].data))
    torch.testing.assert_close([net.blobs[name].data for name in "hc"], expected)


def test_each_gate_has_its_own_fillers():
    fillers = "input_bias_filler { value: 4 } forget_gate_bias_filler { value: 2 }"
    net = one_layer("LSTMNode", f"lstm_param {{ num_cells: 1 {fillers} }}", "hd", x=(1, 1), c=(1,))
    assert net.layers[-1].params[1].data.tolist() == [0, 2, 0, 4]
    with pytest.raises(DefinitionError, match="input_bias_filler is a field of LSTMNode"):
        one_layer("Lstm", f"lstm_param {{ num_output: 1 {fillers} }}", x=(1, 1, 1))


@pytest.mark.parametrize("options", ["", "prevent_repeats: false", "allowed_multiple: [1, 4]"])
def test_beam_search_node(options):
    random = np.random.default_rng(0)
    earlier = [[1, 3], [4, 2], [3, 1], [5, 5], [0, 4], [1, 2]]
    given = {"t": random.random((6, 1)), "e": np.array(earlier), "s": random.normal(size=(6, 6))}
    given["h"] = random.random((6, 2))
    expected = []
    for first in (0, 3):
        found = []
        for row in range(first, first + 3):
            total, words = given["t"][row, 0], earlier[row]
            if words[-1] == 2:
                found.append([total, *words, 2, 2, 0, 0])
                continue
            barred = set() if "false" in options else {words[-1]}
            barred |= set(words) - {1, 4} if "allowed" in options else set()
            for word in set(range(6)) - barred:
                found.append([total + given["s"][row, word], *words, word, word, *given["h"][row]])
        expected += sorted(found, reverse=True)[:3]
    options = f"beam_search_param {{ beam_size: 3 end_of_sequence: 2 {options} }}"
    net = one_layer("BeamSearchNode", options, "wxyz", **{k: v.shape for k, v in given.items()})
    for name, values in given.items():
        net.blobs[name].data = torch.tensor(values, dtype=torch.float32)
    net.forward()
    assert np.allclose(torch.cat([net.blobs[name].data for name in "wxyz"], 1), expected, atol=1e-6)


def test_two_steps_of_a_search_export():
    options = "beam_search_param { beam_size: 2 }"
    net = randomized(f"""{input_layer(s=(2, 3), h=(2, 3))}
        layer {{ name: "one" type: "BeamSearchNode" bottom: ["s", "h"]
          top: ["total", "words", "word", "state"] {options} }}
        layer {{ name: "two" type: "BeamSearchNode" bottom: ["total", "words", "state", "h"]
          top: ["w", "x", "y", "z"] {options} }}""")
    net.blobs["s"].data = torch.tensor([[1.0, 3, 2], [9, 9, 9]])
    net.forward()
    assert net.blobs["words"].data.tolist() == [[1], [2]]
    assert export_model("net.prototxt", "net.caffemodel", "net.onnx").relative_difference < 1e-6


def test_the_forks_embed_and_softmax():
    layers = f"""{input_layer(word=(2, 1), width=(2, 1), c=(2, 1))}
        layer {{ name: "e" type: "Embed" bottom: "word" top: "e"
          embed_param {{ input_dim: 4 num_output: 3 }} }}
        layer {{ name: "p" type: "Softmax" bottom: ["e", "width"] top: "p" }}"""
    with pytest.raises(DefinitionError, match="takes 1 bottom"):
        build_net(layers)
    net = randomized(f"""{layers} layer {{ name: "h" type: "LSTMNode" bottom: ["p", "c"]
        top: ["h", "d"] lstm_param {{ num_cells: 1 }} }}""")
    net.blobs["width"].data = torch.tensor([1.0, 2])
    net.forward()
    first = net.blobs["e"].data[1, :2].softmax(0).tolist()
    assert np.allclose(net.blobs["p"].data, [[1, 0, 0], [*first, 0]])
    assert export_model("net.prototxt", "net.caffemodel", "net.onnx").relative_difference < 1e-5
