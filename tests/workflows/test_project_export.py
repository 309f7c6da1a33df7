"""export --solver: a PyTorch project that trains as our solver does."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pycaffe_lite import export_project
from pycaffe_lite.demo import write_recipe as write_demo
from pycaffe_lite.errors import DefinitionError, OutputError
from pycaffe_lite.export.pytorch import optimizer_options
from pycaffe_lite.export.pytorch.project import solver_file

from support import SMALL_NET, TRAIN, copy_case, replace_in, write_recipe
from support.exported_source import assert_passes_ruff, in_process, load  # noqa: F401

quickly = pytest.mark.usefixtures("in_process")


def export(**options):
    return export_project("solver.prototxt", "project", **options)


def train_without_us(*flags):
    script = """import runpy, sys
sys.modules["pycaffe_lite"], sys.path[0] = None, "project"
runpy.run_path("project/train.py", run_name="__main__")"""
    command = [sys.executable, "-c", script, *map(str, flags)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_demo_trains_from_its_folder_and_goes_on_from_a_checkpoint(cli):
    write_demo(Path())
    said = cli("export", "--solver", "solver.prototxt", "--output", "project").out
    assert float(said.split()[-1]) < 1e-5
    assert_passes_ruff("project")
    assert Path("project/requirements.txt").read_text().split() == [
        *("lmdb", "numpy", "safetensors", "torch")
    ]
    replace_in("project/solver.py", "TEST_INTERVAL = 200", "TEST_INTERVAL = 40")
    train_without_us("--max_iter", 20)
    log = train_without_us("--max_iter", 40)
    assert "Iteration 0" not in log
    assert float(re.search(r"Test accuracy = (\S+)", log)[1]) > 0.6


def test_a_face_recipe_trains_from_its_folder():
    copy_case("fork/recipe_am_softmax")
    assert export() < 1e-5
    losses = re.findall(r"Iteration \d+.* loss = ([\d.]+)", train_without_us())
    assert float(losses[-1]) < float(losses[0])


def test_a_recipe_with_a_mean_file():
    copy_case("data/mean_file")
    assert export() < 1e-5


@quickly
@pytest.mark.parametrize(
    "name",
    [
        "data/image_jpeg_sizes",
        "fork/center_loss",
        "fork/general_contrastive",
        "fork/general_triplet",
        "layers/lstm",
        "layers/slice",
        "net/shared_strict",
    ],
)
def test_recorded_recipes(name):
    copy_case(name)
    assert export() < 1e-5


ANGULAR = """{ num_output: 3 base: 2 gamma: 0.5 power: 1 weight_filler { type: "xavier" } type:"""


@quickly
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("MarginInnerProduct", f"margin_inner_product_param {ANGULAR} DOUBLE }}"),
        ("MarginInnerProduct", f"margin_inner_product_param {ANGULAR} QUADRUPLE }}"),
        ("LargeMarginInnerProduct", f"largemargin_inner_product_param {ANGULAR} TRIPLE }}"),
        ("CosinAddm", "cosin_add_m_param { m: 1.2 }"),
        ("CombinedMargin", "combined_margin_param { m1: 1.2 m2: 0.3 m3: 0.2 }"),
        (
            "LabelSpecificRescale",
            "label_specific_rescale_param { positive_weight: 0.5 bias_fix: true for_ip: true }",
        ),
    ],
)
def test_the_margins_of_the_face_forks(kind, options):
    net = f"""layer {{ type: "DummyData" top: "x" top: "label" dummy_data_param {{
      shape {{ dim: [6, 5] }} shape {{ dim: 6 }} data_filler {{ type: "gaussian" }}
      data_filler {{ value: 2 }} }} }}
    layer {{ name: "fc" type: "InnerProduct" bottom: "x" top: "fc"
      inner_product_param {{ num_output: 4 weight_filler {{ type: "xavier" }} }} }}
    layer {{ name: "cos" type: "TanH" bottom: "fc" top: "cos" }}
    layer {{ name: "margin" type: "{kind}" bottom: "cos" bottom: "label" top: "y" {options} }}
    layer {{ name: "loss" type: "SoftmaxWithLoss" bottom: "y" bottom: "label" top: "loss" }}"""
    write_recipe(net, test_iter=1, test_interval=5)
    assert export() < 1e-5


@quickly
@pytest.mark.parametrize(
    "fields",
    [
        {"momentum": 0.9, "lr_policy": '"multistep"', "gamma": 0.5, "stepvalue": [1, 5, 5]},
        {"type": '"Nesterov"', "momentum": 0.9, "lr_policy": '"step"', "gamma": 0.5, "stepsize": 2},
        {"type": '"AdaGrad"', "lr_policy": '"exp"', "gamma": 0.9, "regularization_type": '"L1"'},
        {"type": '"RMSProp"', "lr_policy": '"inv"', "gamma": 0.1, "power": 0.75, "iter_size": 2},
        {"type": '"AdaDelta"', "momentum": 0.9, "lr_policy": '"poly"', "power": 2, "max_iter": 20},
        {"type": '"Adam"', "momentum": 0.9, "lr_policy": '"sigmoid"', "gamma": 1, "stepsize": 5},
        {"lr_policy": '"multifixed"', "stagelr": [0.1, 0.01], "stageiter": [4, 7]},
        {"clip_gradients": 0.1, "iter_size": 2, "base_lr": 0.5},
    ],
)
def test_each_rule_and_schedule_goes_on_from_a_snapshot(fields, cli):
    multiples = "param { lr_mult: 2 decay_mult: 3 } param { lr_mult: 0 }"
    net = SMALL_NET.replace(
        "inner_product_param {", multiples + "inner_product_param { transpose: true"
    )
    write_recipe(net, snapshot=3, weight_decay=0.01, delta=0.001, **fields)
    cli(*TRAIN).ok()
    assert export(snapshot="run_iter_3.solverstate") < 1e-5
    assert "START = 3" in Path("project/solver.py").read_text()
    assert_passes_ruff("project/solver.py")


@quickly
@pytest.mark.parametrize("rate", [0.01, 1e-5])
def test_a_wrong_rule_is_found_even_if_the_weights_hardly_move(rate, monkeypatch):
    write_recipe(momentum=0.9, base_lr=rate)
    rules = optimizer_options._RULES
    monkeypatch.setitem(rules, "SGD", rules["Nesterov"])
    with pytest.raises(OutputError, match="differs from our solver's"):
        export()
    assert not list(Path().glob("project*"))


@quickly
def test_a_lost_history_is_found(cli, monkeypatch):
    write_recipe(momentum=0.9, snapshot=3)
    cli(*TRAIN).ok()
    monkeypatch.setattr(solver_file, "history", lambda *_: {"none": np.zeros(1)})
    with pytest.raises(OutputError, match="differs from our solver's"):
        export(snapshot="run_iter_3.solverstate")


@quickly
def test_statistics_that_the_recipe_fixes_stay_fixed():
    fixed = '"BatchNorm" batch_norm_param { use_global_stats: true eps: 1 }'
    write_recipe(SMALL_NET.replace('"BatchNorm"', fixed))
    assert export() < 1e-5
    model = load("project/model.py").train()
    assert model.conv.training and not model.norm.training


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"clip_weights": 1}, r"solver.prototxt:\d+: clip_weights has no counterpart"),
        ({"lr_policy": '"plateau"'}, r'solver.prototxt:\d+: the policy "plateau" cannot'),
    ],
)
def test_what_would_be_lost_is_refused_by_name(fields, words):
    write_recipe(**fields)
    with pytest.raises(DefinitionError, match=words):
        export()


def test_a_folder_with_files_is_left_alone(cli):
    write_recipe()
    Path("project").mkdir()
    assert export(verify=False) is None
    assert "not verified" in Path("project/README.md").read_text()
    with pytest.raises(OutputError, match="is no empty folder"):
        export()
    command = ("export", "--solver", "solver.prototxt", "--output", "other")
    assert "--fold is for a net" in cli(*command, "--fold").refusal()
