"""replay: from a log alone to a verdict."""

import os
import shutil
import sys
from pathlib import Path

import pytest
import torch

from pycaffe_lite import read_log, replay

from conformance import run as conformance
from support import SMALL_NET, TRAIN, copy_case, write_recipe
from support.logs import LENET, curve, save


def copy_data(to="data"):
    conformance.copy_writable(conformance.HERE / "data", Path(to))


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_lenet_agrees_and_writes_nothing(cli):
    copy_data()
    before = everything()
    result = cli("replay", LENET)
    assert result.status == 0
    assert result.out.startswith("The runs agree to rounding, up to iteration 20.")
    assert everything() == before


def test_a_log_tells_the_age_of_its_caffe(cli):
    copy_case("rc3/lenet")
    assert cli("replay", "expected.log", "--iterations", 3).status == 0
    result = cli("replay", "expected.log", "--iterations", 3, "--dialect", "bvlc-1.0")
    assert result.status == 1
    assert "expected.log has no iter/s, so it is from a Caffe before 1.0" in result.out


def test_a_closing_loss_alone_does_not_tell_the_age(cli):
    write_recipe(max_iter=0)
    Path("run.log").write_text(cli(*TRAIN).ok(), encoding="utf-8")
    assert read_log("run.log").before_1_0 is None


def test_swapped_training_data_differs(cli):
    copy_data()
    shutil.rmtree("data/gray_train_lmdb")
    shutil.copytree("data/gray_test_lmdb", "data/gray_train_lmdb")
    result = cli("replay", LENET)
    assert result.status == 1
    assert result.out.startswith("The runs differ from iteration 0 on")


@pytest.mark.parametrize(
    "name",
    [
        "fork/recipe_normface",
        "layers/hdf5_output",
        "layers/lstm",
        "net/rules_from_flags",
        "net/v1_layers",
        "solver/legacy_solver_type",
        "solver/resume_adam",
        "solver/test_net_order",
        "solver/test_states",
        "solver/weights_two_files",
    ],
)
def test_case_without_its_prototxts(name):
    copy_case(name)
    for path in Path().glob("*.prototxt"):
        path.unlink()
    before, found = everything(), replay("expected.log")
    assert (found.agree, found.method, found.settings) == (True, "rounding", [])
    assert everything() == before


@pytest.mark.parametrize("move", ["data=moved/sets", "moved/sets"])
def test_moved_data(move, cli):
    copy_data("moved/sets")
    lost = cli("replay", LENET)
    assert lost.status == 2
    assert "--data" in lost.log
    assert cli("replay", LENET, "--data", move, "--iterations", 1).status == 0


def test_a_move_that_fits_nothing_is_refused(cli):
    copy_data()
    result = cli("replay", LENET, "--data", "dta=other")
    assert result.status == 2
    assert "fits none of the paths in the log: data/gray_train_lmdb" in result.log


def test_moved_weights(cli):
    copy_case("solver/weights_one_file")
    Path("start.caffemodel").rename("elsewhere.caffemodel")
    assert cli("replay", "expected.log").status == 2
    assert cli("replay", "expected.log", "--weights", "elsewhere.caffemodel").status == 0


def test_a_shorter_replay_keeps_the_poly_rate_and_can_snapshot(cli):
    copy_case("solver/lr_poly")
    command = ("replay", "expected.log", "--iterations", 2, "--snapshot_folder", "out")
    assert cli(*command, "--log", "new.log").status == 0
    assert read_log("new.log").last == 2
    assert {path.name for path in Path("out").iterdir()} == {
        "replay_iter_3.caffemodel",
        "replay_iter_3.solverstate",
    }
    before = everything()
    assert cli(*command).status == 2
    assert everything() == before


def test_python_layers_are_imported_only_if_allowed(cli, folder, monkeypatch):
    copy_case("data/python_layer")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.delitem(sys.modules, "cubic", raising=False)
    refused = cli("replay", "expected.log")
    assert refused.status == 2
    assert "--python_layers" in refused.log
    assert "cubic" not in sys.modules
    assert cli("replay", "expected.log", "--python_layers").status == 0


def test_the_seed_that_an_unseeded_run_of_ours_chose_is_used(cli):
    write_recipe(random_seed=None)
    cli(*TRAIN, "--log", "a.log").ok()
    found = replay("a.log")
    assert (found.agree, found.method) == (True, "rounding")


def test_a_net_that_the_log_cuts_short_comes_from_a_file(cli):
    write_recipe()
    text = cli(*TRAIN).ok()
    start = text.index('  name: "fc"')
    log = save(text[:start] + text[text.index("\nI", start) :])
    assert "--net" in cli("replay", log).log
    assert cli("replay", log, "--net", "net.prototxt").status == 0


def test_an_unknown_field_is_refused_with_its_line_in_the_log(cli):
    text = LENET.read_text().replace("momentum: 0.9", "odd_rate: 2")
    result = cli("replay", save(text))
    assert result.status == 2
    assert f"a.log:{text.splitlines().index('odd_rate: 2') + 1}" in result.log


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_log_from_gpus_that_this_machine_lacks():
    copy_data()
    text = LENET.read_text().replace("solver_mode: CPU", "solver_mode: GPU\ndevice_id: 3")
    assert replay(save(text.replace("Use CPU.", "Using GPUs 3")), iterations=2).agree
    found = replay(save(text.replace("Use CPU.", "Using GPUs 3, 4")), iterations=5)
    assert "iter_size: 2" in found.second.solver
    assert [setting for setting in found.settings if not setting.harmless] == []


def test_a_log_without_dumps(cli):
    result = cli("replay", save(curve([1, 2])))
    assert result.status == 2
    assert "does not hold its whole solver" in result.log


@pytest.mark.parametrize("flag", ["--log", "--html"])
def test_the_legacy_log_is_never_written_to(flag, cli):
    assert cli("replay", save(LENET.read_bytes()), flag, "a.log").status == 2
    assert Path("a.log").read_bytes() == LENET.read_bytes()


def test_a_log_that_real_caffe_has_just_written(caffe, cli):
    write_recipe(SMALL_NET, solver_mode="CPU", max_iter=30, momentum=0.9, display=5)
    assert cli("replay", save(caffe(*TRAIN).ok())).status == 0


def two_stages(train, *flags):
    write_recipe(solver_mode="CPU", max_iter=6, snapshot=6, momentum=0.9, snapshot_prefix='"s"')
    text = train(*TRAIN).ok()
    write_recipe(solver_mode="CPU", max_iter=12, momentum=0.5, snapshot_prefix='"s"')
    return save(text + train(*TRAIN, "--snapshot", "s_iter_6.solverstate", *flags).ok())


@pytest.mark.parametrize("flags", [(), ("--resume_as_caffe",)])
def test_every_stage_is_replayed_without_its_snapshot(flags, cli):
    log = two_stages(cli, *flags)
    for path in Path().glob("s_iter_*"):
        path.unlink()
    before = everything()
    assert replay(log).summary == "The runs agree to rounding, up to iteration 12."
    assert everything() == before


def test_the_snapshots_of_all_stages_stay_in_the_folder(cli):
    assert replay(two_stages(cli), snapshot_folder="out").agree
    assert {path.name for path in Path("out").iterdir()} == {
        f"replay_iter_{n}.{kind}" for n in (6, 12) for kind in ("caffemodel", "solverstate")
    }


def test_two_stages_of_real_caffe(caffe):
    assert replay(two_stages(caffe)).summary == "The runs agree to rounding, up to iteration 12."


def test_iterations_count_from_the_snapshot(cli):
    write_recipe(max_iter=12, snapshot=4, snapshot_prefix='"s"')
    log = save(cli(*TRAIN).ok())
    found = replay(log, snapshot="s_iter_4.solverstate", iterations=3)
    assert found.summary == "The runs agree to rounding, up to iteration 7."
    late = cli("replay", log, "--snapshot", "s_iter_12.solverstate")
    assert (late.status, "no step to compare" in late.log) == (2, True)
    assert cli("replay", log, "--iterations", 0).status == 2


def test_a_script_may_step_past_max_iter(cli):
    write_recipe(max_iter=9)
    rows = cli(*TRAIN).ok().replace("max_iter: 9", "max_iter: 2").splitlines(keepends=True)
    log = "".join(row for row in rows if "caffe.cpp" not in row and "Optimization" not in row)
    assert replay(save(log)).summary == "The runs agree to rounding, up to iteration 9."


def test_other_runs_are_not_passed_over(cli):
    text = LENET.read_text()
    result = cli("replay", save(text.replace("momentum: 0.9", "momentum: 0.5") + text))
    assert (result.status, "Choose one with --run" in result.log) == (2, True)


def test_the_log_goes_onto_no_input_and_through_a_pipe(cli):
    write_recipe()
    log, net = save(cli(*TRAIN).ok()), Path("net.prototxt").read_bytes()
    for flag in ("--log", "--html"):
        assert cli("replay", log, "--net", "net.prototxt", flag, "net.prototxt").status == 2
    assert Path("net.prototxt").read_bytes() == net
    assert cli("replay", log, "--log", "x", "--html", "x").status == 2
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    assert cli("replay", log, "--log", "pipe").status == 0
    assert b"Iteration 0" in os.read(reader, 2**16)
    os.close(reader)


def test_a_plugin_that_exits_gives_no_verdict(cli):
    Path("leaving.py").write_text("raise SystemExit(1)")
    assert cli("replay", LENET, "--plugin", "leaving.py").status == 2
