"""Every layer type, with its options, as a module, as ONNX and as a torch.export program."""

import onnx
import pytest
import torch
from hypothesis import HealthCheck, assume, given, settings, strategies as st

from pycaffe_lite import export_model, load_module
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.export import axes
from pycaffe_lite.export.plan import Plan
from pycaffe_lite.export.trial_inputs import samples, try_inputs
from pycaffe_lite.export.verifier import difference
from pycaffe_lite.formats.place import Located
from pycaffe_lite.layer_types import REGISTRY
from pycaffe_lite.net.layer_probe import probe

from support import input_layer
from support.exports import layer, randomized, run_onnx, run_opencv
from support.layer_cases import CASES, POOL, X

WITHOUT_GRADIENT = ("ArgMax", "PriorBox", "Proposal", "CTCGreedyDecoder", "Threshold")
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])


def write_case(kind, options, shapes=(X,), tops=1):
    """Returns the net, which has random weights, and the names of its outputs."""
    bottoms, outputs = dict(zip("abcde", shapes, strict=False)), list("xyz"[:tops])
    wiring = [f'bottom: "{name}"' for name in bottoms] + [f'top: "{name}"' for name in outputs]
    text = f'layer {{ name: "it" type: "{kind}" {" ".join(wiring)} {options} }}'
    return randomized(input_layer(**bottoms) + text), outputs


def has_fixed_batch(case):
    return "axis: 0" in case[1] or case[0] == "Proposal"


def export(name, **options):
    return export_model("net.prototxt", "net.caffemodel", name, tolerance=1e-5, **options)


def test_the_cases_cover_the_registry():
    left = {
        kind
        for kind, each in REGISTRY.items()
        if each.bottom_count != (0, 0)
        and not each.is_loss
        and not hasattr(each, "custom")
        and not each.needs_labels
    } - {case[0] for case in CASES}
    # These go in an export, or are refused.
    assert left == {"BoxAnnotatorOHEM", "HDF5Output", "Silence", "Python"}


@every_case
def test_made_up_shapes_bring_no_false_fault(case):
    it = write_case(*case)[0].layers[-1]
    assert probe(Located(it.definition, it.place), it.context.dialect).fault is None


def shapes_of(case):
    return case[2] if case[2:] else [X]


def check_in_opencv(case, plan, shapes):
    if case[0] == "ROIPooling" or (case[0] == "Convolution" and len(shapes["a"]) > 5):
        return
    inputs = try_inputs(plan, shapes, None).inputs
    wanted = run_onnx(**inputs)
    for (name, y), found in zip(wanted.items(), run_opencv(list(wanted), **inputs), strict=True):
        assert difference(y, found, name).share < 1e-4


@every_case
def test_onnx(case):
    plan = Plan(*write_case(*case))
    result = export("net.onnx", input_shape=plan.declared)
    assert "width" not in result.inputs["a"]
    assert result.relative_difference < 1e-5
    assert "batch" in result.inputs["a"] or has_fixed_batch(case)
    onnx.checker.check_model("net.onnx", full_check=True)
    assert {node.domain for node in onnx.load("net.onnx").graph.node} == {""}
    check_in_opencv(case, plan, plan.declared)


@pytest.mark.parametrize(
    "case", [c for c in CASES if any(len(s) > 3 for s in shapes_of(c))], ids=lambda case: case[0]
)
def test_onnx_at_any_size(case):
    plan = Plan(*write_case(*case))
    if "STOCHASTIC" in case[1]:  # With signs, its divisors come near 0 in a larger input.
        text = input_layer(a=X) + layer("AbsVal", "a", "b") + layer(case[0], "b", "x", case[1])
        plan = Plan(randomized(text), ["x"])
    if not (free := axes.spatial_axes(plan)[0]):
        with pytest.raises(DefinitionError, match=r'cannot be had: (.* layer "it"|the net has no)'):
            export("net.onnx", dynamic_size=True)
        return
    result = export("net.onnx", dynamic_size=True)
    assert result.relative_difference < 1e-5
    assert free[0].name in result.inputs[free[0].members[0][0]]
    onnx.checker.check_model("net.onnx", full_check=True)
    check_in_opencv(case, plan, axes.trial_shapes(plan, free)[0])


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
@given(pooled_axis(), pooled_axis(), st.sampled_from(["MAX", "AVE"]), st.booleans(), st.booleans())
def test_onnx_pooling_in_any_geometry(rows, columns, method, ceil, free):
    options = f"pool: {method} ceil_mode: {str(ceil).lower()}"
    for (kernel, stride, pad), axis in zip((rows, columns), "hw", strict=True):
        options += f" kernel_{axis}: {kernel} stride_{axis}: {stride} pad_{axis}: {pad}"
    case = ("Pooling", POOL % options, [X], 1 + (method == "MAX"))
    plan = Plan(*write_case(*case))
    windows = plan.steps[0].layer.rows, plan.steps[0].layer.columns
    assume(method == "MAX" or not any(axis.last_is_outside for axis in windows))  # Those give NaN.
    result = export("net.onnx", input_shape=X, dynamic_size=free)
    assert result.relative_difference < 1e-5
    check_in_opencv(case, plan, plan.declared)
