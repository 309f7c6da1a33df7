"""Convert a plan's steps one by one, give the values Caffe's names, and write the file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from pycaffe_lite.errors import DefinitionError, OutputError, at
from pycaffe_lite.export import axes
from pycaffe_lite.export.axes import Dims, FreeAxis
from pycaffe_lite.export.onnx import converters  # noqa: F401 (it registers the converters)
from pycaffe_lite.export.onnx.graph import CONVERTERS, FLOAT, Graph
from pycaffe_lite.export.plan import Plan, Step, Value
from pycaffe_lite.formats import wire
from pycaffe_lite.version import __version__

# Old enough for nearly every runtime, and new enough for Softmax along one axis.
OPSET, IR_VERSION = 13, 7
_MOST_BYTES_INSIDE = wire.MAX_MESSAGE_BYTES - 2**26  # The rest is for the nodes.


def write(path: Path, plan: Plan, free: Sequence[FreeAxis], results: Sequence[Value]) -> None:
    dims = axes.dims_of_values(plan, free)
    graph = Graph(["", *(value.name for value in dims), *(s.layer.name for s in plan.steps)])
    names = {value: name for name, value in plan.inputs.items()}
    # A blob's name goes to the last value that it holds, unless that is an input's name.
    last = {value.name: value for value in plan.written} | plan.outputs | plan.inputs
    for step in plan.steps:
        with at(step.layer.description):
            made = _convert(graph, step, names, dims)
        for value, name in zip(step.outputs, made, strict=False):
            names[value] = name
    wanted = [value.name if last.get(value.name) is value else None for value in results]
    if list(results) == list(plan.outputs.values()):
        wanted = [None if name in plan.inputs else name for name in plan.outputs]
    returned = [
        wish or graph.new_name(f"{value.name}_output")
        for value, wish in zip(results, wanted, strict=True)
    ]
    # OpenCV's forward(NAME) took a layer's name, and now takes that of a value.
    by_layer = {step.layer.name: step.outputs[0] for step in plan.steps if step.outputs}
    inner = {n: v for n, v in (by_layer | last | by_layer).items() if n not in ("", *returned)}
    produced = {name for node in graph.nodes for name in node.output}
    renames: dict[str, str] = {}
    for name, value in inner.items():
        if names[value] in produced and name not in plan.inputs:
            renames.setdefault(names[value], name)
    for value, name in zip(results, returned, strict=True):
        is_free = names[value] in produced and names[value] not in renames
        renames[names[value] if is_free else graph.op("Identity", names[value])] = name
    _rename(graph.nodes, renames)
    inputs = [_declared(name, dims[value]) for name, value in plan.inputs.items()]
    outputs = [_declared(name, dims[value]) for name, value in zip(returned, results, strict=True)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, plan.net.name or "net", inputs, outputs),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="pycaffe_lite",
        producer_version=__version__,
    )
    _add_constants(model, graph, path)
    path.write_bytes(model.SerializeToString())
    del model
    onnx.checker.check_model(path_or_content(path))


def data_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.data")


def path_or_content(path: Path) -> str | bytes:
    """For onnx and onnxruntime, which take only paths in UTF-8."""
    return str(path) if _is_utf8(path) else path.read_bytes()


def _is_utf8(path: Path) -> bool:
    return str(path).encode(errors="replace").decode() == str(path)


def _convert(
    graph: Graph, step: Step, names: Mapping[Value, str], dims: Mapping[Value, Dims]
) -> Sequence[str]:
    converter = next((CONVERTERS[k] for k in type(step.layer).__mro__ if k in CONVERTERS), None)
    if converter is None:
        raise DefinitionError(
            "this type cannot be exported to ONNX. Export to .pt2, or end the net before it with "
            "--outputs."
        )
    graph.prefix, graph.bottom_names = step.layer.name, [names[value] for value in step.inputs]
    graph.bottom, graph.top = ([dims[v] for v in side] for side in (step.inputs, step.outputs))
    made = converter(graph, step.layer, *graph.bottom_names)
    return [made] if isinstance(made, str) else made


def _rename(nodes: Sequence[onnx.NodeProto], renames: Mapping[str, str]) -> None:
    for node in nodes:
        for names in (node.input, node.output):
            names[:] = [renames.get(name, name) for name in names]
        for attribute in node.attribute:
            _rename(attribute.g.node, renames)


def _declared(name: str, dims: Dims) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, FLOAT, axes.stated(dims))


def _add_constants(model: onnx.ModelProto, graph: Graph, path: Path) -> None:
    """Past protobuf's limit, the large ones go into a second file."""
    outside = sum(array.nbytes for array in graph.constants.values()) > _MOST_BYTES_INSIDE
    data = data_file(path)
    if outside and not _is_utf8(path):
        raise OutputError(
            f"cannot write {path}: weights past 2 GB need a second file, which ONNX finds only "
            "by a path in UTF-8."
        )
    for name, array in graph.constants.items():
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = model.graph.initializer.add(name=name, dims=array.shape, data_type=kind)
        if not outside or array.nbytes < 1024:
            tensor.raw_data = array.tobytes()
            continue
        with data.open("ab") as file:
            place = {"location": data.name, "offset": file.tell(), "length": array.nbytes}
            file.write(np.ascontiguousarray(array).data)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
