"""A layer is one class and its converters: what it must bring, and that no other file lists it."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import pycaffe_lite
from pycaffe_lite import CustomLayer
from pycaffe_lite.drawing import graph
from pycaffe_lite.export.onnx import converters  # noqa: F401 (it registers the converters)
from pycaffe_lite.export.onnx.graph import CONVERTERS
from pycaffe_lite.formats import old_layers, text_dump, text_syntax, weight_files
from pycaffe_lite.formats.caffe_pb2 import V1LayerParameter
from pycaffe_lite.glog.patch_lines import PATCH_LINES
from pycaffe_lite.layer_types import REGISTRY
from pycaffe_lite.log_tools.parsing import patch_columns
from pycaffe_lite.net.param_names import param_names
from pycaffe_lite.pycaffe import coord_map

from support.layer_subjects import BUILT_IN, Subject, every_layer, subjects

PACKAGE = Path(pycaffe_lite.__file__).parent
KINDS = {kind for kind, _ in BUILT_IN}

# Beside the losses, the sources and what needs labels, which an export drops.
WITHOUT_CONVERTER = {
    "BoxAnnotatorOHEM": "it reads losses, and goes with them",
    "HDF5Output": "it has no top",
    "Silence": "it has no top",
    "Split": "a graph's value may have several readers",
    "Python": "it works on NumPy arrays",
}


@pytest.mark.parametrize(("kind", "fork"), BUILT_IN)
def test_it_has_an_onnx_converter_or_a_reason(kind, fork):
    made = BUILT_IN[kind, fork]
    is_source = made.bottom_count == (0, 0) and not made.param_names
    if not (is_source or made.is_loss or made.needs_labels):
        assert any(base in CONVERTERS for base in made.__mro__) != (kind in WITHOUT_CONVERTER)


def sections(layer_class):
    if "the same formula and shapes" in (layer_class.__doc__ or ""):
        return sections(layer_class.__base__)
    summary, *rest = re.split(
        r"(?m)^(Bottoms|Tops|Parameters|Surprises):", inspect.cleandoc(layer_class.__doc__ or "")
    )
    return summary, dict(zip(rest[::2], rest[1::2], strict=True))


@pytest.mark.parametrize(("kind", "fork"), BUILT_IN)
def test_its_docstring_has_the_formula_and_the_shapes(kind, fork):
    """See Convolution's for the form. `Surprises` is for the layers that have any."""
    made = BUILT_IN[kind, fork]
    summary, parts = sections(made)
    computes = made.bottom_count[0] and made.top_count[0]
    assert "=" in summary if computes else summary
    learns = made.is_foreign or any(it.layer.params for it in subjects(kind, fork))
    assert parts.keys() - {"Surprises"} == {"Bottoms", "Tops", *["Parameters"] * learns}
    for name in parts.keys() - {"Surprises"}:
        assert re.search(r"\(.*\)|shape|as x|^ none", parts[name], re.DOTALL), name


# These load without torch, and so cannot ask a class. The tests below hold them against the layers.
WITH_TABLES = {
    "drawing/graph.py",
    "formats/binary_options.py",
    "formats/dialects.py",
    "formats/fork_table.py",
    "formats/old_layers.py",
    "formats/stored_net.py",
    "glog/patch_lines.py",
    "log_tools/parsing/patch_columns.py",
    # pycaffe's own lists, which scripts read and change.
    "pycaffe/coord_map.py",
    "pycaffe/draw.py",
    # Where OpenCV's layers differ from Caffe's.
    "legacy/dnn/operations.py",
}


CONVERTING = ("export/onnx/", "export/pytorch/emitters/")


def lists_types(node):
    """Several names of types in a collection or a text, or several classes in an `isinstance`."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        words = node.value.split()
        return len(KINDS.intersection(words)) > max(1, len(words) / 2)
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("isinstance", "issubclass"):
        return len(KINDS.intersection(re.findall(r"\w+", ast.unparse(node.args[1])))) > 1
    if isinstance(node, ast.Tuple | ast.List | ast.Set | ast.Dict | ast.MatchOr):
        parts = (getattr(part, "value", None) for part in ast.iter_child_nodes(node))
        return len(KINDS.intersection(getattr(part, "value", part) for part in parts)) > 1
    return False


def test_no_other_file_lists_layer_types():
    found = {
        name
        for path in PACKAGE.rglob("*.py")
        if not (name := path.relative_to(PACKAGE).as_posix()).startswith(CONVERTING)
        and any(map(lists_types, ast.walk(ast.parse(path.read_text(encoding="utf-8")))))
    }
    assert found == WITH_TABLES, "State a trait on the classes: see core/traits.py."


def test_the_layers_that_are_drawn_with_rates_have_a_weight_and_a_bias():
    assert {REGISTRY[kind].param_names for kind in graph.WITH_WEIGHTS} == {("weight", "bias")}


def test_the_types_in_the_patch_lines_have_parameters():
    named = {part for line in PATCH_LINES for part in line.parts if part[0].isupper()}
    assert named and all(REGISTRY[kind].param_names for kind in named)


@every_layer
def test_the_log_parser_knows_which_layers_of_the_patch_lines_have_parameters(kind, fork):
    if any(line.columns([], [(kind, kind)]) for line in PATCH_LINES):
        for it in subjects(kind, fork):
            entries = text_syntax.parse(text_dump.dump(it.layer.definition), "log")
            assert patch_columns._has_parameters(entries) == bool(it.layer.param_names)


def test_weight_files_know_the_order_of_all_named_parameters():
    known = [*weight_files.STATISTICS, *weight_files.WEIGHT_AND_BIAS, *weight_files.RUNNING]
    for made in BUILT_IN.values():
        named = [name for name in made.param_names if not re.fullmatch(r"param\d", name)]
        assert named == sorted(named, key=known.index)


def test_old_names_lead_to_types_that_exist():
    names = set(V1LayerParameter.LayerType.keys()) - old_layers._IRREGULAR_V1_TYPES.keys()
    usual = {name.title().replace("_", "") for name in names}
    assert usual | set(old_layers._IRREGULAR_V1_TYPES.values()) <= KINDS | {""}


@pytest.mark.parametrize("kind", coord_map.PASS_THROUGH_LAYERS)
def test_the_layers_that_coordinates_pass_through_keep_the_shape(kind):
    it = subjects(kind)[0]
    assert it.forward()[0].shape == it.inputs[0].shape


def test_a_plugin_gets_cautious_traits_and_numbered_parameters():
    class Gain(CustomLayer, kind="GainWithTraits"):
        def setup(self, shapes):
            self.add_param((1,))

        def forward(self, x, gain):
            return x * x * gain

    it = Subject("GainWithTraits", "")
    assert it.layer.is_foreign and it.layer.limited_domain and not it.layer.fresh_tops
    assert param_names(it.layer) == ["param0"]
    # It keeps its own graph, so no in-place layer can spoil its gradient.
    assert not (it.layer.reads_bottom or it.layer.reads_top)
    spoiled = it.gradients(None, lambda fresh: fresh.bottom + fresh.top, lambda x: -x)
    assert all(a.equal(b) for a, b in zip(it.gradients(), spoiled, strict=True))
