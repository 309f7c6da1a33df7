"""The net inside a caffemodel."""

import struct
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

import pycaffe_lite
from pycaffe_lite.errors import CaffeError, DefinitionError, WeightsError
from pycaffe_lite.formats import definitions, prototxt, stored_net, text_dump, wire
from pycaffe_lite.formats.caffe_pb2 import LayerParameter, NetParameter

FORKED = """
layer { name: "in" type: "DummyData" top: "x" top: "y"
        dummy_data_param { shape { dim: [2, 3, 6, 6] } shape { dim: 2 }
                           data_filler { type: "gaussian" } data_filler { value: 1 } } }
layer { name: "a" type: "Convolution" bottom: "x" top: "a" loss_weight: 0.25
        convolution_param { num_output: 4 kernel_size: 3 weight_filler { type: "xavier" } } }
layer { name: "side" type: "TanH" bottom: "a" top: "side" }
layer { name: "relu" type: "ReLU" bottom: "side" top: "side" }
layer { name: "own" type: "Split" bottom: "a" top: "p" top: "q" }
layer { name: "sum" type: "Eltwise" bottom: "p" bottom: "q" bottom: "side" top: "sum" }
layer { name: "fc" type: "InnerProduct" bottom: "sum" top: "fc"
        inner_product_param { num_output: 3 weight_filler { type: "xavier" } } }
layer { name: "hits" type: "Accuracy" bottom: "fc" bottom: "y" top: "hits" }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "y" top: "loss" loss_weight: 1 }
"""
SOLVER = 'net: "net.prototxt" base_lr: 0.01 lr_policy: "fixed" max_iter: 1 solver_mode: CPU'


def parsed(text):
    return prototxt.parse(text, NetParameter()).message


def block(number, *content):
    return b"".join(wire.block_field(number, content))


def integer(number, value):
    return b"".join(wire.integer_field(number, value))


def with_raw(kind, raw):
    """A file of one layer, to which a fork has added these bytes."""
    layer = LayerParameter(name="it", type=kind, bottom=["x"], top=["y"]).SerializeToString()
    Path("fork.caffemodel").write_bytes(block(100, layer, raw))
    return stored_net.read("fork.caffemodel")


def saved(text):
    """With ones for weights."""
    Path("net.prototxt").write_text(text)
    net = pycaffe_lite.pycaffe.Net("net.prototxt", 1)
    for blob in (blob for blobs in net.params.values() for blob in blobs):
        blob.data[...] = 0.01
    net.save("w.caffemodel")


def test_caffes_snapshot_gives_back_the_prototxt(caffe):
    Path("net.prototxt").write_text(FORKED)
    Path("solver.prototxt").write_text(SOLVER + ' snapshot_prefix: "run"')
    assert caffe("train", "--solver=solver.prototxt").status == 0
    raw = NetParameter.FromString(Path("run_iter_1.caffemodel").read_bytes())
    assert sum(layer.type == "Split" for layer in raw.layer) == 4
    stored = stored_net.read("run_iter_1.caffemodel")
    assert list(stored.net.message.layer) == list(parsed(FORKED).layer)
    assert (stored.lost, stored.guessed, stored.is_of_training) == ([], [], True)


@pytest.mark.parametrize(
    "old",
    [
        """layers { name: "d" type: DATA top: "x" data_param { source: "s" scale: 0.5 } }
           layers { name: "x_d_0_split" type: SPLIT bottom: "x" top: "x" top: "x_d_0_split_1" }
           layers { name: "a" type: RELU bottom: "x" top: "a" }
           layers { name: "b" type: TANH bottom: "x_d_0_split_1" top: "b" }""",
        """layers { layer { name: "d" type: "data" source: "s" scale: 0.5 } top: "x" }
           layers { layer { name: "x_d_0_split" type: "split" }
                    bottom: "x" top: "x" top: "x_d_0_split_1" }
           layers { layer { name: "a" type: "relu" } bottom: "x" top: "a" }
           layers { layer { name: "b" type: "tanh" } bottom: "x_d_0_split_1" top: "b" }""",
    ],
)
def test_old_formats(old):
    Path("old").write_bytes(parsed(old).SerializeToString())
    assert definitions.read_net("old").message == parsed(
        """layer { name: "d" type: "Data" top: "x" transform_param { scale: 0.5 }
                   data_param { source: "s" } }
           layer { name: "a" type: "ReLU" bottom: "x" top: "a" }
           layer { name: "b" type: "TanH" bottom: "x" top: "b" }"""
    )
    assert stored_net.data_layer("old").message.transform_param.scale == 0.5


@pytest.mark.parametrize(
    ("kind", "raw", "options", "lost", "guessed"),
    [
        ("Permute", block(202, integer(1, 2)), "permute_param { order: 2 }", 0, 0),
        ("CenterLoss", block(147, integer(1, 7)), "center_loss_param { num_output: 7 }", 0, 0),
        ("Interp", block(143, integer(1, 9)), "interp_param { height: 9 }", 0, 0),
        ("ShuffleChannel", block(164, integer(1, 3)), "shuffle_channel_param { group: 3 }", 0, 1),
        ("FocalLoss", block(147, b"\x0d" + struct.pack("<f", 2)), "focal_loss_param { }", 1, 0),
        (
            "AnnotatedData",
            block(200, block(2, b"a")),
            'annotated_data_param { label_map_file: "a" }',
            0,
            0,
        ),
        ("Data", block(200, block(2, b"labels.txt")), "", 1, 0),
        ("ReLU", block(145, integer(2, 1)), "", 1, 0),
        ("Pooling", block(121, integer(13, 0)), "pooling_param { }", 1, 0),  # `ceil_mode: false`
        ("Pooling", block(121, integer(13, 1)), "pooling_param { round_mode: FLOOR }", 0, 1),
        ("Pooling", block(121, b"\x6d" + struct.pack("<f", 1)), "pooling_param { }", 1, 0),
        ("Pooling", block(121, integer(1, 9)), "pooling_param { }", 1, 0),
        ("Dropout", block(108, integer(2, 1)), "dropout_param { }", 1, 0),
        ("Convolution", block(106, integer(15, 3)), "convolution_param { }", 0, 0),  # an engine
    ],
)
def test_a_forks_number_gets_no_other_meaning_in_silence(kind, raw, options, lost, guessed):
    stored = with_raw(kind, raw)
    expected = f'layer {{ name: "it" type: "{kind}" bottom: "x" top: "y" {options} }}'
    assert stored.net.message.layer[1] == parsed(expected).layer[0]
    assert (len(stored.lost), len(stored.guessed)) == (lost, guessed)
    if lost:
        with pytest.raises(DefinitionError, match=r"field \d+.*pycaffe-lite recover"):
            definitions.read_net("fork.caffemodel")


def test_a_field_that_v1_did_not_have_is_a_forks():
    net = 'layers { name: "c" type: CONVOLUTION top: "y" convolution_param { axis: 2 } }'
    Path("hole.caffemodel").write_bytes(parsed(net).SerializeToString())
    stored = stored_net.read("hole.caffemodel")
    assert "field 16 of convolution_param" in stored.lost[0]
    assert not stored.net.message.layer[0].convolution_param.HasField("axis")


@given(st.data())
def test_damaged_definitions_give_a_net_or_an_error(data):
    content = bytearray(parsed(FORKED).SerializeToString())
    for _ in range(data.draw(st.integers(1, 4))):
        content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    Path("damaged.caffemodel").write_bytes(content)
    try:
        net = stored_net.read("damaged.caffemodel").net.message
    except CaffeError:
        return
    assert len(parsed(text_dump.dump(net)).layer) == len(net.layer)


def test_files_without_definitions(cli):
    saved(FORKED)
    pycaffe_lite.pycaffe.Net("net.prototxt", 1).save_hdf5("w.h5")
    bare = NetParameter(layer=[{"name": "fc", "blobs": [{"data": [1], "shape": {"dim": [1]}}]}])
    Path("bare.caffemodel").write_bytes(bare.SerializeToString())
    for name, cause in (("w.h5", "HDF5.*no definitions"), ("bare.caffemodel", "connected")):
        with pytest.raises(WeightsError, match=cause):
            pycaffe_lite.load_module(name)
        assert stored_net.data_layer(name) is None
    assert "give --model" in cli("test").log


@pytest.mark.parametrize("flag", ["--model", "--weights"])
def test_commands_work_from_the_caffemodel_alone(cli, flag):
    saved(FORKED)
    expected = pycaffe_lite.evaluate("net.prototxt", "w.caffemodel", iterations=2, seed=1)
    assert pycaffe_lite.evaluate(**{flag[2:]: "w.caffemodel"}, iterations=2, seed=1) == expected
    assert f"loss = {expected['loss'][0]:g}" in cli("test", flag, "w.caffemodel", "--seed=1").log
    assert cli("time", flag, "w.caffemodel", "--iterations=1").status == 0
    assert cli("compare", flag, "w.caffemodel").status == 0
    assert cli("export", flag, "w.caffemodel", "--output=w.npz").status == 0
    assert np.load("w.npz")["fc.weight"].max() == np.float32(0.01)
    assert cli("draw_net", "w.caffemodel", "w.svg").status == 0
    x = torch.ones(2, 3, 6, 6)
    alone = pycaffe_lite.load_module(**{flag[2:]: "w.caffemodel"}, outputs="fc")
    assert alone(x).equal(pycaffe_lite.load_module("net.prototxt", "w.caffemodel", outputs="fc")(x))


def test_weights_that_do_not_fit_name_the_cure(cli):
    saved(FORKED)
    Path("other.prototxt").write_text(FORKED.replace("num_output: 4", "num_output: 5"))
    log = cli("test", "--model=other.prototxt", "--weights=w.caffemodel").log
    assert "pycaffe-lite recover w.caffemodel --output" in log
