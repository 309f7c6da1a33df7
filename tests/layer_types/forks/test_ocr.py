"""What the recorded logs of the OCR forks leave out, against plain loops and PyTorch's layers."""

import itertools
import math
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from pycaffe_lite import DataError, DefinitionError, export_model, load_module
from pycaffe_lite.kernels import sequences

from support import build_net, input_layer, one_layer, randomize
from support.exports import randomized


def passes(net, **inputs):
    """The top, and the diff of the first bottom."""
    for name, values in inputs.items():
        net.blobs[name].data = torch.as_tensor(values, dtype=torch.float32)
    net.forward()
    net.backward()
    return net.blobs["y"].data, net.nodes[-1].bottom[0].diff


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def cost_of_all_paths(scores, labels, blank):
    p = scores.softmax(1)
    paths = itertools.product(range(p.shape[1]), repeat=len(p))
    spelling = (x for x in paths if [k for k, _ in itertools.groupby(x) if k != blank] == labels)
    return -sum(p[range(len(p)), path].prod() for path in spelling).log()


@pytest.mark.parametrize(
    ("blank", "bottoms"),
    [
        (0, {"c": [[0, 0], [1, 1], [1, 0], [1, 1]], "t": [[1, 0], [1, -1], [-1, 1], [0, 0]]}),
        (0, {"steps": [4, 2], "counts": [2, 1], "t": [[2, 1], [2, 0]]}),
    ],
)
def test_warp_ctc_loss_takes_sequences_of_other_lengths(blank, bottoms):
    x = noise(4, 2, 3).double().requires_grad_()
    total = cost_of_all_paths(x[:, 0], [2, 2], blank) + cost_of_all_paths(x[:2, 1], [1], blank)
    total.backward()
    net = one_layer("WarpCTCLoss", x=x.shape, **{k: np.shape(v) for k, v in bottoms.items()})
    loss, dx = passes(net, x=x.detach(), **bottoms)
    assert np.allclose(loss, total.item() / 2) and np.allclose(dx, x.grad, atol=1e-6)


def test_a_sequence_that_does_not_fit_keeps_its_diffs():
    options = "loss_weight: 2 ctc_loss_param { alphabet_size: 3 time_step: 2 }"
    net = one_layer("CtcLoss", options, x=(3, 2, 3), t=(2, 2))
    x = noise(3, 2, 3)
    first = passes(net, x=x, t=[[1, 2], [2, 1]])[1].clone()
    loss, second = passes(net, t=[[1, 2], [1, 1]])
    assert np.allclose(loss, cost_of_all_paths(x[:2, 0], [1, 2], 0) / 2)
    assert first[:2].all() and not first[2].any()
    assert second.equal(first * torch.tensor([[1], [2]]))


def test_an_infinite_cost_is_left_out_of_the_mean():
    x = torch.tensor([[[0.0, 0], [200, 0]]])
    loss, dx = passes(one_layer("WarpCTCLoss", x=x.shape, t=(2, 1)), x=x, t=[1, 1])
    assert np.allclose(loss, math.log(2)) and dx.tolist() == [[[0.5, -0.5], [1, 0]]]


def distance(a, b):
    if not (a and b):
        return len(a + b)
    return min(
        distance(a[1:], b) + 1, distance(a, b[1:]) + 1, distance(a[1:], b[1:]) + (a[0] != b[0])
    )


@given(*[st.lists(st.integers(0, 2), max_size=5)] * 2)
def test_edit_distance(a, b):
    rows = (torch.tensor([x + [-1] * (size - len(x))]) for x, size in ((a, 5), (b, 6)))
    assert sequences.edit_distances(*rows).item() == distance(a, b)


def test_the_decoder_ends_labels_at_a_negative_one():
    x = torch.eye(3)[[[1, 0, 1], [1, 0, 0], [2, 0, 1]],]
    net = one_layer("CTCGreedyDecoder", x=(3, 3, 3), t=(3, 3))
    y = passes(net, x=x, t=[[1, 2, -1], [-1, 2, 2], [0, 1, 0]])[0]
    assert y.flatten().tolist() == pytest.approx([1 - 0.5 / 3, 1 / 3])


@pytest.mark.parametrize(("shape", "option"), [((4, 2, 3), ""), ((8, 3, 1), "batch_size: 2")])
def test_lstm_keeps_the_sequences_of_a_batch_apart(shape, option):
    text = f"""force_backward: true {input_layer(x=shape)}
        layer {{ name: "it" type: "Lstm" bottom: "x" top: "y"
          lstm_param {{ num_output: 5 {option} }} }}"""
    net = build_net(text)
    params = net.layers[-1].params
    randomize(params, "data")
    theirs, order = torch.nn.LSTM(3, 5), torch.arange(20).view(4, 5)[[0, 1, 3, 2]].flatten()
    for tensor, values in zip(
        theirs.parameters(), [*(p.data for p in params), 0 * order], strict=True
    ):
        tensor.data = values[order].float()
    x, dy = noise(4, 2, 3).requires_grad_(), noise(4, 2, 5)
    expected = theirs(x)[0]
    expected.backward(dy)
    net.blobs["y"].diff = dy
    y, dx = passes(net, x=x.detach())
    assert y.shape == (*shape[: 1 if option else 2], 5)
    found = [y.view(4, 2, 5), dx.view(4, 2, 3), *(p.diff[order] for p in params)]
    wanted = [expected, x.grad, *(p.grad for p in theirs.parameters())]
    torch.testing.assert_close(found, wanted[:5], atol=1e-5, rtol=1e-4)


def test_lstm_with_flags_goes_on_from_the_last_pass():
    options = 'lstm_param { num_output: 2 weight_filler { type: "gaussian" } }'
    x = noise(4, 3)
    whole = passes(one_layer("Lstm", options, x=(4, 3)), x=x)[0]
    net = one_layer("Lstm", options, x=(2, 3), c=(2,))
    halves = [passes(net, x=x[:2], c=[0, 1])[0], passes(net, x=x[2:], c=[1, 1])[0]]
    torch.testing.assert_close(torch.cat(halves), whole)
    torch.testing.assert_close(passes(net, x=x[:2], c=[0, 1])[0], whole[:2])


def test_reverse_time_leaves_the_later_steps():
    net = one_layer("ReverseTime", x=(3, 1), n=(1,))
    assert passes(net, x=[1, 2, 3], n=[3])[0].flatten().tolist() == [3, 2, 1]
    assert passes(net, x=[4, 5, 6], n=[2])[0].flatten().tolist() == [5, 4, 1]


@pytest.mark.parametrize("narrow", [False, True])
def test_dense_block(narrow):
    options = f"denseblock_param {{ numTransition: 2 growthRate: 1 use_BC: {int(narrow)} }}"
    net = one_layer("DenseBlock", options, x=(2, 3, 4, 4))
    params = net.layers[-1].params
    randomize(params[:-1], "data")
    leaves = [p.data.clone().requires_grad_() for p in params]
    x = y = noise(2, 3, 4, 4).requires_grad_()
    moved = {}
    for step in range(2):
        new = y
        for norm, weights in [(0, 10), (10, 0)] if narrow else [(0, 0)]:
            mean, variance = (f(new, (0, 2, 3), keepdim=True) for f in (torch.mean, torch.var))
            moved |= {norm + 6 + step: mean, norm + 8 + step: variance}
            new = (new - mean) / (variance * 31 / 32 + 1e-5).sqrt()
            new = (new * leaves[norm + 2 + step] + leaves[norm + 4 + step]).relu()
            new = torch.conv2d(new, leaves[weights + step], padding="same")
        y = torch.cat([y, new], 1)
    net.blobs["y"].diff = dy = noise(*y.shape)
    y.backward(dy)
    torch.testing.assert_close(passes(net, x=x.detach()), (y, x.grad), atol=1e-4, rtol=1e-4)
    for index, (blob, leaf) in enumerate(zip(params[:-1], leaves, strict=False)):
        assert (net.params.learnable[index].spec.lr_mult == 0) == (index in moved)
        if index in moved:
            torch.testing.assert_close(blob.data, 0.9 * leaf + 0.1 * moved[index])
        else:
            torch.testing.assert_close(blob.diff, leaf.grad, atol=1e-3, rtol=1e-3)


def test_a_dense_blocks_gradient_has_the_dropout_of_its_forward_pass():
    options = "denseblock_param { numTransition: 1 use_dropout: true dropout_amount: 0.5 }"
    net = one_layer("DenseBlock", options, x=(2, 3, 4, 4))
    randomize(net.layers[-1].params[:3], "data")
    net.forward()
    dropped = net.blobs["y"].data[:, 3:] == 0
    net.blobs["y"].diff = torch.cat([torch.zeros(2, 3, 4, 4), dropped], 1)
    net.backward()
    assert 0.3 < dropped.float().mean() < 0.7 and not net.blobs["x"].diff.any()


def test_an_export_keeps_the_decoder_and_the_indicator():
    randomized(f"""{input_layer(x=(3, 2, 4), label=(2, 2))}
        layer {{ name: "cont" type: "ContinuationIndicator" top: "cont"
          continuation_indicator_param {{ time_step: 3 batch_size: 2 }} }}
        layer {{ name: "h" type: "LSTM" bottom: "x" bottom: "cont" top: "h"
          recurrent_param {{ num_output: 3 }} }}
        layer {{ name: "text" type: "CTCGreedyDecoder" bottom: "h" top: "text" }}
        layer {{ name: "acc" type: "CTCGreedyDecoder" bottom: "h" bottom: "label" top: "acc" }}""")
    result = export_model("net.prototxt", "net.caffemodel", "net.onnx")
    module = load_module("net.prototxt", "net.caffemodel")
    assert list(result.inputs) == list(module.inputs) == ["x"] and module.outputs == ["text"]
    assert module(noise(3, 2, 4)).shape == (2, 3, 1, 1)


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        ("WarpCTCLoss", "ctc_loss_param { blank_label: 1 }", "blank_label is a field of the other"),
        ("CtcLoss", "ctc_loss_param { blank_index: 1 }", "blank_index is a field of the other"),
        ("CtcLoss", "ctc_loss_param { alphabet_size: 9 time_step: 4 }", "alphabet_size 9"),
        ("WarpCTCLoss", "ctc_loss_param { blank_index: 3 }", "no such class"),
        ("LabelsequenceAccuracy", "", r"labels as \(4, length\)"),
    ],
)
def test_refusals(kind, options, words):
    with pytest.raises(DefinitionError, match=words):
        one_layer(kind, options, x=(4, 2, 3), t=(2, 2))


def test_a_label_that_is_no_class_is_refused():
    with pytest.raises(DataError, match=r"label -1.*Pad short sequences with the blank, 0"):
        passes(one_layer("WarpCTCLoss", x=(4, 1, 3), t=(1, 2)), t=[1, -1])


LINES = "a b.png 1 0 -2\r\nc.png\t3 4 300\r\n"
SIGN = 'layer { name: "r" type: "Reverse" bottom: "data" top: "r" }'
DATA = 'type: "Data" data_param { source: "db" backend: LMDB batch_size: 2 %s }'
IMAGES = 'type: "ImageData" image_data_param { source: "list.txt" batch_size: 2 %s }'


def labels_of(source, rest=SIGN, seed=1):
    text = f'layer {{ name: "it" top: "data" top: "label" {source} }} {rest}'
    with build_net(text, seed=seed) as net:
        net.forward()
        return net.blobs["label"].data


@pytest.fixture
def listed():
    for name in ("a b.png", "c.png"):
        cv2.imwrite(name, np.zeros((2, 2, 3), np.uint8))
    Path("list.txt").write_text(LINES)


@pytest.mark.usefixtures("listed")
@pytest.mark.parametrize("flags", [(), ("--encoded",)])
def test_several_labels(cli, flags):
    cli("convert_imageset", *flags, "--dialect", "ocr", ".", "list.txt", "db").ok()
    rows = torch.tensor([[1.0, 0, -2], [3, 4, 300]])[..., None, None]
    assert labels_of(DATA % "").equal(rows) and labels_of(IMAGES % "").equal(rows)
    assert labels_of(DATA % "", rest="").tolist() == [-2, 300]
    assert {labels_of(DATA % "rand_skip: 999", seed=n)[0, 0].item() for n in range(8)} == {1, 3}
    Path("list.txt").write_text("c.png 0.5\n")
    assert labels_of(IMAGES % "regression: true", rest="").flatten().tolist() == [0.5, 0.5]


@pytest.mark.usefixtures("listed")
@pytest.mark.parametrize(
    ("lines", "rest", "words"),
    [
        (LINES, "", "list.txt:1: the lines hold several labels.*--dialect ocr"),
        (LINES + "c.png 1 2", SIGN, "list.txt:3: this line has 2 labels, but the first has 3"),
        ("c.png 1 0.5", SIGN, "list.txt:1: its labels must be whole"),
        ("c.png", SIGN, "list.txt:1: this line has no label"),
    ],
)
def test_bad_lists(lines, rest, words):
    Path("list.txt").write_text(lines)
    with pytest.raises(DataError, match=words):
        labels_of(IMAGES % "", rest)
