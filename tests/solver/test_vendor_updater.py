"""The solver fields of NVCaffe and Intel Caffe, against their formulas in NumPy."""

import re

import numpy as np
import pytest

from support import TRAIN, assert_same_bits, stored_weights, write_recipe
from support.training import recipe

START, SLOPES = np.array([2.0, -1.0, 0.5]), np.array([1.0, 4.0, 0.25])
# The gradient of "a" is SLOPES * a. The factor is frozen.
NET = """
layer { name: "a" type: "Parameter" top: "a" param { lr_mult: 3 decay_mult: 2 }
  parameter_param { shape { dim: [1, 3] } } blobs { shape { dim: [1, 3] } data: [2, -1, 0.5] } }
layer { name: "b" type: "Scale" bottom: "a" top: "b" param { lr_mult: 0 }
  blobs { shape { dim: 3 } data: [1, 2, 0.5] } }
layer { name: "loss" type: "Reduction" bottom: "b" top: "loss" loss_weight: 0.5
  reduction_param { operation: SUMSQ } }
"""
RATE, MOMENTUM, DECAY, STEPS = 0.05, 0.5, 0.1, 6
USUAL = {"base_lr": RATE, "momentum": MOMENTUM, "weight_decay": DECAY, "max_iter": STEPS}
LARC = {"larc": "true", "larc_eta": 0.3}
norm = np.linalg.norm


def by_hand(
    step=lambda w, g, h, m: 3 * RATE, momentum=lambda t: MOMENTUM, decay=lambda t: DECAY, past=False
):
    w, h = START, np.zeros(3)
    for t in np.arange(STEPS) / STEPS:
        g, penalty = SLOPES * w, 2 * decay(t) * w
        rate = step(w, g, h, momentum(t))
        h = momentum(t) * h + rate * (g + penalty * (not past))
        w = w - h - rate * penalty * past
    return w


def larc(w, g, h, m):
    return (1 - m) * 0.3 * norm(w) / norm(g)


def turbo():
    agreement = [0]

    def step(w, g, h, m):
        agreement[0] = 0.95 * agreement[0] + 0.05 * (g @ h / norm(g) / norm(h) if h.any() else 0)
        return RATE * (larc(w, g, h, m) - 0.9 * agreement[0])

    return step


UPDATES = {
    "scale": (LARC, by_hand(lambda *x: RATE * larc(*x))),
    "clip": (LARC | {"larc_policy": '"clip"'}, by_hand(lambda *x: min(RATE, larc(*x)))),
    "turbo": (LARC | {"larc_turbo": "true"}, by_hand(turbo())),
    "cpu": (
        LARC | {"solver_mode": "CPU"},
        by_hand(lambda w, g, h, m: RATE * larc(w, g + 2 * DECAY * w, h, m)),
    ),
    "0.16": (LARC, by_hand(lambda w, g, h, m: RATE * larc(w, g, h, 0))),
    "lars": (
        {"local_lr_auto": "true", "local_gw_ratio": 0.7},
        by_hand(lambda w, g, h, m: RATE * 0.7 * norm(w) / (norm(g) + DECAY * norm(w))),
    ),
    "poly": (
        {"momentum_policy": '"poly"', "max_momentum": 0.9, "momentum_power": 2},
        by_hand(momentum=lambda t: 0.5 + 0.4 * t**2),
    ),
    "opt": ({"momentum_policy": '"opt"'}, by_hand(momentum=lambda t: (1 - RATE**0.5 / 2) ** 2)),
    "decay": (
        {"weight_decay_policy": '"poly"', "max_weight_decay": 0.5},
        by_hand(decay=lambda t: DECAY + 0.4 * t),
    ),
    "decay 0.16": ({"weight_decay_policy": '"poly"'}, by_hand(decay=lambda t: DECAY * t**0.5)),
    "decoupled": ({"regularization_type": '"WD"'}, by_hand(past=True)),
}


@pytest.mark.parametrize("name", UPDATES)
def test_the_update_and_its_resumption(name, cli):
    fields, expected = UPDATES[name]
    flags = ["--dialect", "nvcaffe-0.16"] * name.endswith("0.16")
    write_recipe(NET, **USUAL | {"snapshot": 3, "display": 2, "solver_mode": None} | fields)
    cli(*TRAIN, *flags).ok()
    found = stored_weights("run_iter_6.caffemodel")
    np.testing.assert_allclose(found, [*expected, 1, 2, 0.5], rtol=1e-4, atol=1e-6)
    cli(*TRAIN, *flags, "--snapshot", "run_iter_3.solverstate", "--snapshot_prefix", "b").ok()
    assert_same_bits("run_iter_6.caffemodel", "b_iter_6.caffemodel")


POLY = {"lr_policy": '"poly"', "power": 1}


@pytest.mark.parametrize(
    ("fields", "rates"),
    [
        ({"warmup_iter": 2, "warmup_start_lr": 0.02} | POLY, [0.02, 0.06, 0.05, 0.025]),
        ({"rampup_interval": 2, "rampup_lr": 0.02}, [0.02, 0.04, 0.1, 0.1]),
        ({"rampup_interval": 2, "min_lr": 0.02} | POLY, [0.02, 0.025, 0.06, 0.04]),
        ({"min_lr": 0.04, "lr_policy": '"exp"', "gamma": 0.5}, [0.1, 0.05, 0.04, 0.04]),
    ],
)
def test_the_rates(fields, rates, cli):
    write_recipe(NET, base_lr=0.1, max_iter=4, display=1, **fields)
    assert list(map(float, re.findall(r", lr = (\S+)", cli(*TRAIN).ok()))) == pytest.approx(rates)


def test_test_offset_moves_the_tests(cli):
    recipe(test_offset=1, max_iter=9)
    assert re.findall(r"Iteration (\d+), Testing", cli(*TRAIN).ok()) == ["1", "5", "9"]


def test_other_rules_ignore_larc_and_say_so(cli):
    write_recipe(NET, type='"Nesterov"', **USUAL, **LARC)
    assert "Nesterov ignores larc" in cli(*TRAIN).ok()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (LARC | {"larc_policy": '"clips"'}, 'unknown larc_policy "clips"'),
        (LARC | {"local_lr_auto": "true"}, "Keep only one"),
        ({"warmup_iter": 2, "rampup_interval": 2}, "Keep only one"),
        ({"momentum_policy": '"step"'}, "unknown momentum_policy"),
        ({"regularization_type": '"WD"', "type": '"Adam"'}, "for SGD alone"),
        ({"min_lr": 1} | POLY, "at most base_lr"),
    ],
)
def test_refusals(fields, words, cli):
    write_recipe(NET, **USUAL | fields)
    assert words in cli(*TRAIN).refusal()


def test_types_get_one_warning_and_other_settings_show_in_a_comparison(cli, folder):
    types = "default_forward_type: FLOAT16 default_backward_type: FLOAT16 global_grad_scale: 9 "
    for name, eta in (("a", 0.3), ("b", 0.6)):
        write_recipe(f"richness: 3 {types}{NET}", **USUAL, larc="true", larc_eta=eta, display=1)
        (folder / f"{name}.log").write_text(log := cli(*TRAIN, "--snapshot_prefix", name).ok())
    assert log.count("computed in float32") == 1
    assert "larc_eta" in cli("logdiff", "a.log", "b.log").out
