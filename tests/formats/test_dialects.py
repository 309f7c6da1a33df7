"""Which fork's meaning a shared name gets."""

import itertools
import math
import pickle
import re
from pathlib import Path

import pytest

from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats import caffemodel, fork_table, prototxt
from pycaffe_lite.formats.caffe_pb2 import LayerParameter, NetParameter
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.fork_table import FACE, SSD, WINDOWS, Fork

from support import SMALL_NET, TRAIN, build_net, input_layer, losses, write_recipe


def layer(kind, bottoms, top, options=""):
    wiring = "".join(f'bottom: "{name}" ' for name in bottoms.split())
    return f'layer {{ name: "{top}" type: "{kind}" {wiring} top: "{top}" {options} }}\n'


FLIP = layer("Flip", "fc", "flipped") + 'layer { type: "Silence" bottom: "flipped" }'


@pytest.mark.parametrize(
    ("extra", "flags", "fraction", "remark"),
    [
        ("", (), 0.999, "follows bvlc, since nothing marks"),
        (FLIP, (), 0.99, "follows caffe-windows, since Flip marks"),
        (FLIP, ("--dialect", "bvlc"), 0.999, "follows bvlc, since the dialect is bvlc"),
        ("", ("--dialect", "caffe-windows"), 0.99, "follows caffe-windows"),
    ],
)
def test_dialect_of_batch_norm(extra, flags, fraction, remark, cli):
    write_recipe(SMALL_NET + extra, max_iter=2, snapshot=2)
    assert remark in cli(*TRAIN, *flags).ok()
    stored = {each.name: each for each in caffemodel.read("run_iter_2.caffemodel").layers}
    assert stored["norm"].blobs[2].data[0] == pytest.approx(1 + fraction)


def test_dialect_of_a_nan_loss(cli):
    write_recipe(base_lr=1e30, max_iter=5, snapshot=5)
    log = cli(*TRAIN, "--dialect", "caffe-windows").ok()
    assert "nan, ignore and continue." in log
    assert "Iteration 4, lr" not in log
    assert not list(Path().glob("run*"))
    log = cli(*TRAIN).ok()
    assert "What a NaN loss does follows bvlc" in log
    assert math.isnan(losses(log)[4])


def test_dialect_of_normalize():
    plain = input_layer(x=(2, 3, 1, 1)) + layer("Normalize", "x", "y")
    assert not build_net(plain).layers[1].params
    ssd = build_net(plain + layer("PriorBox", "y y", "p", "prior_box_param { min_size: 1 }"))
    assert [blob.shape for blob in ssd.layers[1].params] == [()]


@pytest.mark.parametrize(("dialect", "centre"), [("caffe-windows", 4), ("caffe-face", 2)])
def test_dialect_of_center_loss(dialect, centre, cli):
    source = """layer { type: "DummyData" top: "x" top: "label" dummy_data_param {
      shape { dim: [2, 1] } shape { dim: 2 } data_filler { value: 3 } data_filler { } } }"""
    net = source + layer("CenterLoss", "x label", "loss", "center_loss_param { num_output: 1 }")
    write_recipe(net, base_lr=1, max_iter=1, snapshot=1)
    cli(*TRAIN, "--dialect", dialect).ok()
    assert caffemodel.read("run_iter_1.caffemodel").layers[1].blobs[0].data == pytest.approx(centre)


def having_seen(*layers, chosen=None):
    dialect = Dialect(chosen)
    dialect.observe(prototxt.parse("".join(layers), NetParameter()).message)
    return dialect


PRIORS, BARE = layer("PriorBox", "x x", "priors"), LayerParameter(type="Normalize")
SCALED = layer("Normalize", "x", "scaled", "norm_param { }")
UNIT = layer("Normalize", "x", "unit", "normalize_param { }")


@pytest.mark.parametrize("layers", list(itertools.permutations([FLIP, PRIORS, SCALED])))
def test_each_name_is_resolved_by_itself_in_any_order(layers):
    dialect = having_seen(*layers)
    assert dialect.fork_of(BARE) == SSD
    assert dialect.batch_norm_fraction() == pytest.approx(0.99)
    assert dialect.skips_nan


@pytest.mark.parametrize("layers", [(FLIP, PRIORS), (PRIORS, FLIP), (SCALED, UNIT)])
def test_a_name_that_stays_ambiguous_needs_the_flag(layers):
    with pytest.raises(DefinitionError, match="Choose with --dialect caffe-windows or ssd"):
        having_seen(*layers).fork_of(BARE)
    for chosen in (SSD, WINDOWS):
        dialect = having_seen(*layers, chosen=chosen)
        assert dialect.fork_of(BARE) == chosen
        assert dialect.fork_of(LayerParameter(type="Normalize", norm_param={})) == SSD


@pytest.mark.parametrize("command", [TRAIN, ("check", "net.prototxt")])
def test_the_refusal_names_the_layer_and_the_signs(command, cli):
    priors = layer("PriorBox", "data data", "priors", "prior_box_param { min_size: 1 }")
    write_recipe(SMALL_NET + FLIP + priors + layer("Normalize", "fc", "bare"))
    result = cli(*command)
    assert result.status == 1
    assert (
        'layer "bare" (Normalize): Normalize differs between caffe-windows and ssd, and Flip marks '
        "the files as caffe-windows and PriorBox marks the files as ssd."
    ) in result.log + result.out
    cli(*command, "--dialect", "ssd").ok()


@pytest.mark.parametrize("chosen", ["bvlc", FACE])
def test_a_dialect_without_a_meaning_for_a_name_leaves_the_default(chosen):
    assert having_seen(PRIORS, chosen=chosen).fork_of(BARE) == WINDOWS


def test_related_forks_that_share_a_sign_and_have_no_default(monkeypatch):
    monkeypatch.setitem(fork_table.FORKS, "hed", Fork("Labelmap", {"Edges": None}))
    monkeypatch.setitem(fork_table.FORKS, "rcf", Fork("Labelmap AutoCrop", {"Edges": None}))
    shared, own = layer("Labelmap", "", "a"), layer("AutoCrop", "a", "b")
    edges = LayerParameter(type="Edges")
    assert having_seen(shared, own).fork_of(edges) == "rcf"
    for layers in ((), (shared,)):
        with pytest.raises(DefinitionError, match="--dialect hed or rcf"):
            having_seen(*layers).fork_of(edges)


def test_a_name_keeps_its_meaning_through_later_signs_and_a_pickle():
    dialect = having_seen(PRIORS)
    assert dialect.fork_of(BARE) == SSD
    dialect.observe(NetParameter(layer=[{"type": "Flip"}]))
    assert pickle.loads(pickle.dumps(dialect)).fork_of(BARE) == SSD


@pytest.mark.parametrize(
    ("layers", "chosen", "is_old"),
    [
        ("", None, False),
        ("", "bvlc-rc3", True),
        ("", "caffe-face", True),
        (PRIORS, None, True),
        (PRIORS + FLIP, None, False),
        (PRIORS + layer("Swish", "x", "y"), None, False),
        (PRIORS, "bvlc", False),
        (PRIORS, "ssd,bvlc-1.0", False),
        (FLIP, "caffe-windows,bvlc-rc3", True),
        (layer("Upsample", "x mask", "y"), None, True),
        (layer("Upsample", "x", "y"), None, False),
    ],
)
def test_which_files_are_from_before_1_0(layers, chosen, is_old):
    assert having_seen(layers, chosen=chosen).is_before_1_0 == is_old


def test_an_age_leaves_the_other_names_to_the_files():
    assert having_seen(PRIORS, chosen="bvlc-1.0").fork_of(BARE) == SSD
    assert having_seen(chosen="bvlc,ssd,caffe-windows").fork_of(BARE) == SSD


def test_each_name_in_a_list_must_be_a_dialect(cli):
    assert 'unknown dialect "sdd".' in cli(*TRAIN, "--dialect=bvlc,sdd").log


def test_ties_and_the_bilinear_filler_before_1_0_are_those_of_real_caffe(cli, caffe):
    """Neither changed until after 1.0."""
    net = """layer { type: "DummyData" top: "x" top: "label" dummy_data_param {
      shape { dim: [1, 3, 2, 2] } shape { dim: [1, 4] } data_filler { value: 1 }
    } }"""
    net += "".join(
        layer("Accuracy", "x label", f"top{k}", f"accuracy_param {{ top_k: {k} }}") for k in (1, 2)
    )
    bilinear = (
        'convolution_param { num_output: 1 kernel_size: 3 weight_filler { type: "bilinear" } }'
    )
    write_recipe(net + layer("Deconvolution", "x", "up", bilinear), max_iter=1)
    theirs, ours = caffe(*TRAIN).ok(), cli(*TRAIN, "--dialect", "bvlc-rc3").ok()
    wanted, found = (re.findall(r"Train net output .* = (\S+)", log) for log in (theirs, ours))
    assert wanted[:2] == ["0", "1"]
    assert list(map(float, found)) == pytest.approx(list(map(float, wanted)), rel=1e-5)
