"""Every layer type, with its options, as a module, as ONNX and as a torch.export program."""

import onnx
import pytest
import torch
from hypothesis import HealthCheck, given, settings, strategies as st

from pycaffe_lite import export_model, load_module
from pycaffe_lite.export.plan import Plan
from pycaffe_lite.export.trial_inputs import samples
from pycaffe_lite.formats.place import Located
from pycaffe_lite.layer_types import REGISTRY
from pycaffe_lite.net.layer_probe import probe

from support import input_layer
from support.exports import randomized
from support.layer_cases import CASES, POOL, X

WITHOUT_GRADIENT = ("ArgMax", "PriorBox", "Proposal", "CTCGreedyDecoder", "Threshold")
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])


def write_case(kind, options, shapes=(X,), tops=1):
    """Returns the net, which has random weights, and the names of its outputs."""
    bottoms, outputs = dict(zip("abcde", shapes, strict=False)), list("xyz"[:tops])
    wiring = [f'bottom: "{name}"' for name in bottoms] + [f'top: "{name}"' for name in outputs]
    layer = f'layer {{ name: "it" type: "{kind}" {" ".join(wiring)} {options} }}'
    return randomized(input_layer(**bottoms) + layer), outputs


def has_fixed_batch(case):
    return "axis: 0" in case[1] or case[0] == "Proposal"


def export(name, **options):
    return export_model("net.prototxt", "net.caffemodel", name, tolerance=1e-5, **options)


def test_the_cases_cover_the_registry():
    left = {
        kind
        for kind, layer in REGISTRY.items()
        if layer.bottom_count != (0, 0)
        and not layer.is_loss
        and not hasattr(layer, "custom")
        and not layer.needs_labels
    } - {case[0] for case in CASES}
    # These go in an export, or are refused.
    assert left == {"BoxAnnotatorOHEM", "HDF5Output", "Silence", "Python"}


@every_case
def test_made_up_shapes_bring_no_false_fault(case):
    it = write_case(*case)[0].layers[-1]
    assert probe(Located(it.definition, it.place), it.context.dialect).fault is None


@every_case
def test_onnx(case):
    write_case(*case)
    result = export("net.onnx")
    assert result.relative_difference < 1e-5
    assert "batch" in result.inputs["a"] or has_fixed_batch(case)
    onnx.checker.check_model("net.onnx", full_check=True)
    assert {node.domain for node in onnx.load("net.onnx").graph.node} == {""}


# Tracing a DetectionOutput takes seconds, so one of them stands for all.
SLOW = [case for case in CASES if case[0] == "DetectionOutput"][1:]
SLOW += [case for case in CASES if case[0] == "YoloDetectionOutput"]  # as its third version


@pytest.mark.parametrize(
    "case", [case for case in CASES if case not in SLOW], ids=lambda case: case[0]
)
def test_pt2(case):
    write_case(*case)
    result = export("net.pt2")
    assert result.relative_difference < 1e-5
    assert "batch" in result.inputs["a"] or has_fixed_batch(case)


@every_case
def test_module_agrees_and_has_finite_gradients_in_both_modes(case):
    net, outputs = write_case(*case)
    plan, module = Plan(net, outputs), load_module("net.prototxt", "net.caffemodel")
    inputs = samples(plan, plan.declared, {"a": 1} if case[0] in ("Log", "Power") else {})
    list(plan.forward(inputs))
    tensors = [torch.from_numpy(x).requires_grad_() for x in inputs.values()]
    for training in (False, True):
        found = module.train(training)(*tensors)
        found = found if isinstance(found, dict) else {"x": found}
        if not training:
            torch.testing.assert_close(found, {name: net.blobs[name].data for name in outputs})
        if found["x"].requires_grad:
            leaves = [*tensors, *(p for p in module.parameters() if p.requires_grad)]
            gradients = torch.autograd.grad(found["x"].square().sum(), leaves, allow_unused=True)
            assert all(g.isfinite().all() for g in gradients if g is not None)
        else:
            assert case[0] in WITHOUT_GRADIENT or "scale: 0" in case[1]


@st.composite
def pooled_axis(draw):
    kernel = draw(st.integers(1, 4))
    return kernel, draw(st.integers(1, 4)), draw(st.integers(0, kernel - 1))


@settings(max_examples=50, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(pooled_axis(), pooled_axis(), st.sampled_from(["MAX", "AVE"]), st.booleans())
def test_onnx_pooling_in_any_geometry(rows, columns, method, ceil):
    options = f"pool: {method} ceil_mode: {str(ceil).lower()}"
    for (kernel, stride, pad), axis in zip((rows, columns), "hw", strict=True):
        options += f" kernel_{axis}: {kernel} stride_{axis}: {stride} pad_{axis}: {pad}"
    write_case("Pooling", POOL % options, tops=1 + (method == "MAX"))
    assert export("net.onnx").relative_difference < 1e-5
