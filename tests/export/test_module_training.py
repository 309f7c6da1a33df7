"""A module in train() does what the solver's training net does."""

import copy
import io
from pathlib import Path

import numpy as np
import pytest
import torch

import pycaffe_lite
from pycaffe_lite import DataError, DefinitionError, WeightsError, load_module, read_weights
from pycaffe_lite.core.layer import Layer
from pycaffe_lite.export import own_passes
from pycaffe_lite.formats.fork_table import DIALECTS
from pycaffe_lite.net import weights

from support import input_layer
from support.exports import layer, randomized
from support.layer_subjects import BUILT_IN, subjects
from support.scripting import process  # noqa: F401

TRAIN, TEST = "include { phase: TRAIN } ", "include { phase: TEST } "
XAVIER = 'weight_filler { type: "xavier" }'
SOURCE = input_layer(data=(6, 5), label=(6,))
RATES = "param { lr_mult: 0.5 decay_mult: 3 } param { lr_mult: 2 decay_mult: 0 } "


def dense(bottom, top, more="", name=None, size=4):
    options = f"{more} inner_product_param {{ num_output: {size} {XAVIER} }}"
    return layer("InnerProduct", bottom, top, options, name)


BODY = (
    SOURCE
    + dense("data", "base", "param { lr_mult: 0 } param { lr_mult: 1 }")
    + layer("BatchNorm", "base", "norm")
    + layer("TanH", "norm", "act")
    + dense("act", "feature", RATES)
)
PLAIN = BODY + layer("SoftmaxWithLoss", "feature label", "loss")
SPHERE = f"margin_inner_product_param {{ num_output: 4 type: QUADRUPLE base: 9 gamma: 1 {XAVIER} }}"
FACE = (
    BODY
    + layer("MarginInnerProduct", "feature label", "fc", SPHERE)
    + layer(
        "LabelSpecificAdd",
        "fc label",
        "fc",
        TRAIN + "label_specific_add_param { bias_base: -0.3 bias_gamma: 0.01 bias_min: -1 }",
        "margin",
    )
    + layer("SoftmaxWithLoss", "fc label", "loss")
    + layer(
        "CenterLoss",
        "feature label",
        "pull",
        TRAIN + "loss_weight: 0.1 center_loss_param { num_output: 4 }",
    )
    + layer("Accuracy", "fc label", "accuracy", TEST)
)


def load(text, **options):
    Path("net.prototxt").write_text(text)
    return load_module("net.prototxt", **options)


def batch(seed):
    random = torch.Generator().manual_seed(seed)
    return torch.randn(6, 5, generator=random), torch.randint(4, (6,), generator=random)


def solved(text, settings):
    """Ten steps of our solver, with a snapshot after five."""
    Path("net.prototxt").write_text(text)
    Path("solver.prototxt").write_text(
        'net: "net.prototxt" base_lr: 0.02 weight_decay: 0.01 max_iter: 20 random_seed: 1 '
        f'snapshot: 5 snapshot_prefix: "run" solver_mode: CPU {settings}'
    )
    solver, seeds = pycaffe_lite.get_solver("solver.prototxt"), iter(range(99))
    solver.net.save("start.caffemodel")

    def feed(index):
        if index == 0:
            for name, values in zip(("data", "label"), batch(next(seeds)), strict=True):
                solver.net.blobs[name].data[...] = values.numpy()

    solver.net.before_forward(feed)
    solver.step(10)
    solver.net.save("end.caffemodel")


def train(module, optimizer, until=10):
    while optimizer.iteration < until:
        optimizer.zero_grad()
        for index in range(optimizer.iter_size):
            found = module.train()(*batch(optimizer.iteration * optimizer.iter_size + index))
            found = found if isinstance(found, dict) else {"loss": found}
            sum(found[name] * weight for name, weight in module.loss_weights.items()).backward()
        optimizer.step()
        module.eval()(*batch(0))  # A test in between changes nothing.


def assert_as_solved(module):
    module.save_weights("module.caffemodel")
    found, wanted, start = (read_weights(f"{x}.caffemodel") for x in ("module", "end", "start"))
    assert found.keys() == wanted.keys()
    assert np.abs(wanted["feature"][0] - start["feature"][0]).max() > 1e-4
    for name, arrays in wanted.items():
        for own, theirs in zip(found[name], arrays, strict=True):
            np.testing.assert_allclose(own, theirs, atol=1e-5, rtol=1e-6, err_msg=name)


@pytest.mark.parametrize(
    "settings",
    [
        'momentum: 0.9 lr_policy: "multistep" gamma: 0.5 stepvalue: [2, 2, 7] iter_size: 2',
        'type: "Nesterov" momentum: 0.9 lr_policy: "poly" power: 2 clip_gradients: 0.3',
        'type: "AdaGrad" delta: 0.01 lr_policy: "inv" gamma: 0.1 power: 1',
        'type: "RMSProp" delta: 0.01 lr_policy: "exp" gamma: 0.9 regularization_type: "L1"',
        'type: "AdaDelta" momentum: 0.9 delta: 0.01 lr_policy: "fixed" warmup_iter: 3',
        'type: "Adam" momentum: 0.9 delta: 0.01 lr_policy: "step" gamma: 0.5 stepsize: 3 '
        "snapshot_format: HDF5",
    ],
    ids=["SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam"],
)
@pytest.mark.parametrize(
    ("text", "outputs"), [(PLAIN, "loss"), (FACE, "loss,pull")], ids=["", "face"]
)
def test_ten_steps_give_the_solvers_weights(text, outputs, settings):
    solved(text, settings)
    module = load_module("net.prototxt", "start.caffemodel", outputs=outputs.split(","))
    train(module, optimizer := module.optimizer("solver.prototxt"), until=8)
    torch.save([module.state_dict(), optimizer.state_dict()], "both.pt")
    module = load_module("net.prototxt", outputs=outputs.split(","))
    optimizer = module.optimizer("solver.prototxt")
    for part, state in zip((module, optimizer), torch.load("both.pt"), strict=True):
        part.load_state_dict(state)
    train(module, optimizer)
    assert_as_solved(module)
    module = load_module("net.prototxt", outputs=outputs.split(","))
    train(module, module.optimizer("solver.prototxt", *Path().glob("run_iter_5.solverstate*")))
    assert_as_solved(module)


def test_a_snapshot_needs_every_layer_that_learns():
    solved(FACE, 'lr_policy: "fixed"')
    with pytest.raises(WeightsError, match=r"run_iter_5.*name each loss in `outputs`"):
        load_module("net.prototxt").optimizer("solver.prototxt", "run_iter_5.solverstate")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('lr_policy: "plateau"', "plateau"),
        ('lr_policy: "fixed" clip_weights: 1', "clip_weights has no counterpart"),
        ('lr_policy: "fixed" regularization_type: "WD"', "regularization_type has no counterpart"),
        ('lr_policy: "fixed" type: "Adm"', "Adam"),
    ],
)
def test_what_the_optimizer_cannot_follow_is_refused(settings, cause):
    Path("solver.prototxt").write_text(f"base_lr: 1 max_iter: 9\n{settings}")
    with pytest.raises(DefinitionError, match=f"solver.prototxt:2.*{cause}"):
        load(PLAIN).optimizer("solver.prototxt")


@pytest.mark.parametrize("kind", [torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW])
def test_pytorchs_optimizers_apply_the_multipliers(kind):
    def rates(optimizer):
        names = {p: name for name, p in module.named_parameters()}
        groups = optimizer.param_groups
        return {names[p]: (g["lr"], g["weight_decay"]) for g in groups for p in g["params"]}

    module = load(PLAIN)
    optimizer = kind(module.parameter_groups(), lr=4, weight_decay=2)
    wanted = {"base.bias": (4, 2), "feature.weight": (2, 6), "feature.bias": (8, 0)}
    assert rates(optimizer) == wanted
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
    optimizer.step()
    schedule.step()
    later = kind(module.parameter_groups(), lr=99)
    later.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    assert rates(later) == {name: (lr / 2, decay) for name, (lr, decay) in wanted.items()}

    module.feature = torch.nn.Sequential(module.feature, torch.nn.Linear(4, 2, bias=False))
    module.base.weight.requires_grad_()
    module.base.bias.requires_grad_(False)
    assert rates(kind(module.parameter_groups(), lr=4, weight_decay=2)) == {
        "feature.0.weight": (2, 6),
        "feature.0.bias": (8, 0),
        "feature.1.weight": (4, 2),
        "base.weight": (4, 2),
    }


def _with_rules_of_their_own():
    for (kind, fork), each in BUILT_IN.items():
        is_step = each.bottom_count[0] and each.top_count[1] != 0 and kind != "Split"
        has_rule = each.backward is not Layer.backward or each.is_loss or each.needs_labels
        if is_step and has_rule and not each.is_foreign:
            yield kind, fork


@pytest.mark.parametrize(("kind", "fork"), list(_with_rules_of_their_own()))
def test_every_layer_trains_as_in_a_net(kind, fork):
    for it in subjects(kind, fork):
        own = it.layer
        draws = kind in ("Dropout", "Insanity") or "STOCHASTIC" in it.case[1]
        # Here alone autograd goes further than Caffe: through final states, statistics and choices.
        further = "expose_hidden" in it.case[1] or (kind == "BN" and it.top[1:])
        if draws or further or kind == "BoxAnnotatorOHEM":
            continue
        names, tops = own.definition.bottom, list(own.definition.top)
        text = input_layer(**{n: b.shape for n, b in zip(names, it.bottom, strict=True)})
        text += layer(kind, " ".join(names), " ".join(tops), it.case[1], "it")
        for blob, values in zip(own.params, it.weights, strict=True):
            blob.data = values.clone()
        weights.save("net.caffemodel", it.net)
        dialect = fork if it.fork in DIALECTS else None
        module = load(text, weights="net.caffemodel", outputs=tops, dialect=dialect).train()
        params = [getattr(module.it, name) for name in module.it.solver_params()]
        plain = set(it.plain) - set(own.label_bottoms)
        it.node.propagate_down = [i in plain for i in range(len(names))]
        own.wants_gradient = [p.requires_grad for p in params]
        for _ in range(2 if own_passes.scores(own) else 1):
            it.weights = [blob.data.clone() for blob in own.params]
            inputs = [x.clone().requires_grad_(i in plain) for i, x in enumerate(it.inputs)]
            found = module(**dict(zip(names, inputs, strict=True)))
            found = list(found.values()) if isinstance(found, dict) else [found]
            torch.testing.assert_close(found, it.forward(), atol=1e-4, rtol=1e-4, equal_nan=True)
        total = sum((y.flatten() * torch.arange(1.0, y.numel() + 1).sin()).sum() for y in found)
        if total.requires_grad:
            total.backward()
        for tensor, diff in zip(inputs + params, it.backward(), strict=True):
            if tensor.requires_grad:
                gradient = torch.zeros_like(diff) if tensor.grad is None else tensor.grad
                torch.testing.assert_close(gradient, diff, atol=1e-4, rtol=1e-3, equal_nan=True)


def test_losses_and_margins_are_outputs():
    module = load(FACE, outputs=["fc", "pull", "accuracy", "loss"])
    assert (module.inputs, module.loss_weights) == (
        {"data": (6, 5), "label": (6,)},
        {"pull": pytest.approx(0.1), "loss": 1},
    )
    x, label = batch(0)
    for training in (True, False):
        found = module.train(training)(x, label)
        wanted = torch.nn.functional.cross_entropy(found["fc"], label)
        torch.testing.assert_close(found["loss"], wanted)
        torch.testing.assert_close(
            found["accuracy"], (found["fc"].argmax(1) == label).float().mean()
        )
    assert module.state_dict()["fc.passes"] == module.state_dict()["margin.passes"] == 1
    with pytest.raises(DataError, match=r'layer "fc".*label'):
        module(x, label + 4)
    with pytest.raises(DefinitionError, match=r'no blob "pul".*pull'):
        load(FACE, outputs="pul")
    torch.save(module.state_dict(), "state.pt")
    assert torch.equal(load(FACE, weights="state.pt", outputs="fc").fc.weight, module.fc.weight)


def test_a_loss_without_a_top_goes_by_its_name():
    module = load(BODY + layer("SoftmaxWithLoss", "feature label", "", name="cost"), outputs="cost")
    assert module(*batch(0)).shape == ()
    assert module.loss_weights == {"cost": 1}


def test_two_passes_may_wait_for_one_backward_pass():
    module = load(FACE, outputs="loss").train()
    twin = copy.deepcopy(module)
    sum(module(*batch(seed)) for seed in (0, 1)).backward()
    for seed in (0, 1):
        twin(*batch(seed)).backward()
    torch.testing.assert_close(module.feature.weight.grad, twin.feature.weight.grad)


def test_a_face_net_is_compiled_and_saved_whole():
    unit = dense("act", "unit").replace("num_output", "normalize: true num_output")
    module = load(
        FACE.replace(dense("act", "feature", RATES), unit + dense("unit", "feature")),
        outputs="loss",
    )
    torch.save(module.train(), file := io.BytesIO())
    twin = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    compiled = torch.compile(module, backend="aot_eager")
    for seed in range(3):
        torch.testing.assert_close(*(losses := [each(*batch(seed)) for each in (compiled, twin)]))
        sum(losses).backward()
    torch.testing.assert_close(module.state_dict(), twin.state_dict())
    torch.testing.assert_close(module.unit.weight.grad, twin.unit.weight.grad)


def power(bottom, top, scale, phase, name=None):
    return layer("Power", bottom, top, f"{phase} power_param {{ scale: {scale} }}", name)


ONES = input_layer(x=(2, 3))


def test_each_mode_runs_the_layers_of_its_phase():
    module = load(
        ONES
        + power("x", "a", 2, TRAIN)
        + power("x", "a", 3, TEST)
        + power("a", "a", 5, TRAIN, "early")
        + power("a", "a", 7, TEST, "late")
        + power("a", "y", 11, TEST)
    )
    x = torch.ones(1, 3)
    assert (module.train()(x)[0, 0], module.eval()(x)[0, 0]) == (2 * 5 * 11, 3 * 7 * 11)
    module.train().a.eval()
    assert module(x)[0, 0] == 3 * 5 * 11


def test_twins_share_parameters_which_start_and_learn_as_in_train():
    twin = layer("InnerProduct", "x", "y", TEST + "inner_product_param { num_output: 4 }")
    gain = layer("Scale", "y", "y", TRAIN, "gain")
    module = load(ONES + twin + dense("x", "y", TRAIN + RATES) + gain)
    assert list(module.state_dict()) == ["y.weight", "y.bias", "gain.weight"]
    assert [group["lr_mult"] for group in module.parameter_groups()] == [0.5, 2, 1]
    module.gain.weight.data.fill_(2)
    module.save_weights("net.caffemodel")
    again, x = load_module("net.prototxt", "net.caffemodel"), torch.ones(1, 3)
    assert module(x).all()
    torch.testing.assert_close(again.train()(x), 2 * module(x))


def test_noise_of_the_train_net_follows_the_batch_and_torchs_seed():
    source = 'dummy_data_param { shape { dim: [64, 3] } data_filler { type: "gaussian" std: 2 } }'
    module = load(
        ONES
        + layer("DummyData", "", "noise", TRAIN + source)
        + layer("Eltwise", "x noise", "y", TRAIN)
        + power("x", "y", 1, TEST)
    )
    x = torch.ones(5, 3)
    torch.manual_seed(1)
    wanted = x + 2 * torch.randn(5, 3)
    torch.manual_seed(1)
    torch.testing.assert_close((module(x), module.train()(x)), (x, wanted))


def test_the_train_net_may_name_its_input_otherwise():
    source = layer("Input", "", "raw", TRAIN + "input_param { shape { dim: [9, 3] } }")
    source += layer("Input", "", "x", TEST + "input_param { shape { dim: [2, 3] } }")
    module = load(source + power("raw", "x", 2, TRAIN, "aug") + power("x", "y", 3, ""))
    assert (module.inputs, module.train()(torch.ones(1, 3))[0, 0]) == ({"x": (2, 3)}, 6)


def test_propagate_down_stops_the_gradient():
    module = load(ONES + dense("x", "a") + dense("a", "b", "propagate_down: false")).train()
    module(torch.ones(1, 3)).sum().backward()
    assert module.a.weight.grad is None
    assert module.b.bias.grad.all()


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        (layer("Jitter", "feature", "feature", TRAIN, "it"), "runs the TEST net's layers"),
        (layer("LabelSpecificAdd", "feature label", "feature", TRAIN, "it"), "name the loss"),
    ],
)
def test_what_train_leaves_out_is_named(extra, words, capfd):
    module = load(PLAIN.replace(BODY, BODY + extra))
    assert module.train()(batch(0)[0]).shape == (6, 4)
    said = capfd.readouterr().err
    assert words in said
    assert 'layer "it"' in said


def test_softmax_stands_for_the_loss():
    randomized(PLAIN)
    plain, soft = (load(PLAIN, weights="net.caffemodel", softmax=x) for x in (False, True))
    assert soft.outputs == ["prob"]
    for training in (False, True):
        found, scores = (each.train(training)(batch(0)[0]) for each in (soft, plain))
        torch.testing.assert_close(found, scores.softmax(1))
