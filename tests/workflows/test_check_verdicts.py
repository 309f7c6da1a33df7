"""`check` passes only what `train`, or loading, then accepts."""

import io
import sys
from importlib import metadata
from pathlib import Path

import pytest

from pycaffe_lite.cli import main
from pycaffe_lite.errors import CaffeError
from pycaffe_lite.net import memory

from support import SMALL_NET, TRAIN, build_net, input_layer, write_recipe
from support.checking import check
from support.exports import layer, randomized

IN_TRAIN, IN_TEST = "include { phase: TRAIN }", "include { phase: TEST }"
FC = 'inner_product_param { num_output: %d weight_filler { type: "xavier" } } '
INPUT = input_layer(a=(2, 3), b=(2, 4))
SIZES = "memory_data_param { batch_size: 1 channels: 1 height: 1 width: 1 }"
TARGET = layer("MemoryData", "", "b c", SIZES + IN_TRAIN)
ABSENT = layer("HDF5Data", "", "a", 'hdf5_data_param { source: "absent" batch_size: 2 }')


def dummy(top, size, rule=""):
    return layer(
        "DummyData", "", top, f"dummy_data_param {{ shape {{ dim: [2, {size}] }} }} {rule}"
    )


def misfit(rule=""):
    return layer("Eltwise", "a b", "sum", rule)


@pytest.mark.parametrize(
    ("text", "phase"),
    [
        (INPUT + misfit(IN_TEST), "TEST"),
        (dummy("a", 3) + dummy("b", 4) + misfit(IN_TRAIN), "TRAIN"),
        (INPUT + layer("ReLU", "a", "c", IN_TRAIN) + layer("TanH", "c", "d"), "TEST"),
        (dummy("a", 3) + dummy("b", 3, IN_TRAIN) + dummy("b", 4, IN_TEST) + misfit(), "TEST"),
        (dummy("a", 3) + dummy("b", 3, IN_TRAIN) + dummy("typo", 3, IN_TEST) + misfit(), "TEST"),
        (misfit(), "TEST"),
        (layer("Input", "", "a") + layer("InnerProduct", "a", "y", FC % 2), "TEST"),
    ],
)
def test_a_phase_that_the_file_is_meant_for_must_build(text, phase, cli):
    write_recipe(text)
    with pytest.raises(CaffeError) as refusal:
        build_net(text, phase)
    out = check(cli, status=1)
    assert str(refusal.value).partition(": ")[2] in out
    assert "supported" not in out


@pytest.mark.parametrize(
    ("text", "state"),
    [
        (dummy("a", 3, IN_TRAIN) + layer("ReLU", "a", "y"), "Phase TRAIN"),
        (dummy("a", 3, IN_TEST) + layer("ReLU", "a", "y"), "Phase TEST"),
        (INPUT + misfit(IN_TRAIN), "Phase TEST"),
        (input_layer(a=(2, 3)) + TARGET + misfit(IN_TRAIN), "Phase TEST"),
        (dummy("a", 3, 'include { stage: "s" }') + layer("ReLU", "a", "y"), "Phase TRAIN, stage s"),
    ],
)
def test_a_file_for_one_state_says_which(text, state, cli):
    write_recipe(text)
    assert check(cli).endswith(f"supported, but only as: {state}.\n")


def test_a_stage_that_is_asked_for_must_build(cli):
    source = dummy("a", 3, 'include { stage: "s" }')
    for text in (source, source + layer("ReLU", "a", "y")):
        write_recipe(text)
        assert cli("check", "net.prototxt", "--stage", "s").status == 0
        assert cli("check", "net.prototxt", "--stage", "other").status == 1


TESTING = {"test_iter": 1, "test_interval": 1}
TWO_SIZES = (
    dummy("a", 3, IN_TRAIN) + dummy("a", 4, IN_TEST) + layer("InnerProduct", "a", "y", FC % 2)
)
LEARNED_LABEL = (
    dummy("a", 3)
    + layer("InnerProduct", "a", "y", FC % 2)
    + layer("InnerProduct", "a", "label", FC % 1)
    + layer("HingeLoss", "y label", "loss")
)


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (SMALL_NET, {"net": '"elsewhere/net.prototxt"'}),
        (SMALL_NET, {"net": '"."'}),
        (SMALL_NET, {"test_net": '"absent"'} | TESTING),
        ("", {}),
        (TWO_SIZES, TESTING),
        (LEARNED_LABEL, {}),
        (SMALL_NET, {"snapshot": 1, "snapshot_prefix": '"absent/run"'}),
        (SMALL_NET.replace('name: "fc"', 'name: "conv"'), {"snapshot": 1, "snapshot_format": 0}),
        (SMALL_NET, {"weights": '"absent.caffemodel"'}),
        (SMALL_NET, {"weights": '"net.prototxt"'}),
        (SMALL_NET.replace("3 kernel_size", "5 kernel_size"), {"weights": '"net.caffemodel"'}),
        (ABSENT.replace("absent", "list"), {}),
    ],
)
def test_a_solver_fails_for_the_cause_that_train_gives(text, fields, cli):
    randomized(SMALL_NET)
    Path("list").write_text("cut.h5")
    Path("cut.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(40))
    write_recipe(text, **fields)
    before = sorted(Path().iterdir())
    out = check(cli, "solver.prototxt", status=1)
    assert sorted(Path().iterdir()) == before
    assert cli(*TRAIN).refusal().strip()[-20:] in out
    assert "supported" not in out


def test_weights_that_fit_pass(cli):
    randomized(SMALL_NET)
    write_recipe(weights='"net.caffemodel"', **TESTING)
    assert check(cli, "solver.prototxt").endswith(": supported.\n")
    write_recipe(ABSENT + layer("InnerProduct", "a", "fc", FC % 3), weights='"net.caffemodel"')
    assert "whether the weights fit" in check(cli, "solver.prototxt")


def test_a_net_that_the_memory_cannot_hold_fails(cli, monkeypatch):
    write_recipe()
    monkeypatch.setattr(memory, "capacity", lambda device: 100)
    assert cli(*TRAIN).refusal() in check(cli, status=1)


@pytest.mark.parametrize(
    ("kind", "options", "fault"),
    [
        ("InnerProduct", "", "num_output is not set"),
        ("Convolution", "convolution_param { kernel_size: 2 }", "num_output is not set"),
        ("LRN", "lrn_param { local_size: 4 }", "local_size"),
        ("ReLU", "param { }", "1 `param` blocks"),
    ],
)
def test_absent_data_hides_no_fault_of_a_definition(kind, options, fault, cli):
    write_recipe(ABSENT + layer(kind, "a", "y", options))
    assert fault in check(cli, status=1)


def test_a_forks_type_in_the_old_form_is_one_fault(cli):
    write_recipe('input: "x" input_shape { dim: 1 } layers { type: WARP bottom: "x" top: "y" }')
    assert check(cli, status=1).splitlines() == [
        "error: net.prototxt:1: the old `layers` form has no type WARP. It may be a fork's. "
        "Only the `layer` form can name a newer type or a plugin's.",
        "net.prototxt: 1 problem.",
    ]


def test_installed_plugins_are_loaded_only_for_a_net_that_needs_one(cli, monkeypatch, folder):
    Path("announced.py").write_text(
        "from pycaffe_lite import CustomLayer\n"
        "class Same(CustomLayer, kind='Announced'):\n"
        "    def forward(self, x): return x + 1\n"
    )
    monkeypatch.syspath_prepend(folder)
    entry, real = (
        metadata.EntryPoint("it", "announced", "pycaffe_lite.plugins"),
        metadata.entry_points,
    )
    monkeypatch.setattr(
        metadata,
        "entry_points",
        lambda **by: [entry] if by == {"group": entry.group} else real(**by),
    )
    for kind in ("TanH", "Announced"):
        write_recipe(INPUT + layer(kind, "a", "y"))
        check(cli)
        cli("export", "--model", "net.prototxt", "--output", "net.npz").ok()
        assert ("announced" in sys.modules) == (kind == "Announced")


def test_names_cannot_steer_or_crash_a_console(monkeypatch):
    write_recipe(INPUT + layer("ReLU", "a", r"模\033[2J\nnet.prototxt:fine"))
    console = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", console)
    for command in (
        ("check", "net.prototxt"),
        ("compare", "--model", "net.prototxt"),
        ("export", "--model", "net.prototxt", "--output", "net.onnx"),
    ):
        start = console.buffer.tell()
        assert main(command) == 0
        shown = console.buffer.getvalue()[start:]
        assert rb"\u6a21\x1b[2J\nnet" in shown
        assert b"\x1b" not in shown
        assert b"\nnet.prototxt:fine" not in shown
