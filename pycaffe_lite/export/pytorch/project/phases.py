"""model.py: one class for the training net and the test nets, with what they share in `forward`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from google.protobuf.message import Message

from pycaffe_lite.core.layer import Layer
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.export.inference import is_idle
from pycaffe_lite.export.plan import Plan, Step, Value
from pycaffe_lite.export.pytorch import model_file
from pycaffe_lite.export.pytorch.code import Code, Method
from pycaffe_lite.export.pytorch.spelling import call, quoted
from pycaffe_lite.formats import schema
from pycaffe_lite.formats.caffe_pb2 import FillerParameter, LayerParameter
from pycaffe_lite.net.net import Net

_WIRING = ("bottom", "top", "include", "exclude", "phase", "param", "loss_weight", "propagate_down")


def is_constant(layer: Layer) -> bool:
    fillers = layer.definition.dummy_data_param.data_filler
    return layer.kind == "DummyData" and all(filler.type == "constant" for filler in fillers)


class Phase:
    """A net of the solver. `name` is "train", "test", "test_2" and so on."""

    def __init__(self, name: str, net: Net) -> None:
        self.name, self.plan = name, Plan(net, [])
        for layer in (layer for layer in net.layers if layer.fed_by_script):
            raise DefinitionError(f"{layer.description}: only a script can feed it.")
        self.sources = [
            step
            for step in self.plan.steps
            if not (step.inputs or step.layer.params or is_constant(step.layer))
        ]
        self.inputs = [value for step in self.sources for value in step.outputs]
        self.outputs = {output.name: self.plan.value_of(output.blob) for output in net.outputs}
        self.loss_weights: dict[str, float] = {}
        for node in net.nodes:
            for name, blob, weight in zip(node.top_names, node.top, node.loss_weights, strict=True):
                if weight:
                    value = self.plan.value_of(blob)
                    name = name if name in net.blobs and value.name == name else node.layer.name
                    while self.outputs.setdefault(name, value) is not value:
                        name += "_"
                    self.loss_weights[name] = self.loss_weights.get(name, 0) + weight
        known = {id(step) for step in self.sources}
        steps = _needed_for(self.outputs.values(), self.plan.steps)
        self.steps = [step for step in steps if id(step) not in known]


def _needed_for(results: Iterable[Value], steps: Sequence[Step]) -> list[Step]:
    needed, chosen = set(results), []
    for step in reversed(steps):
        if not needed.isdisjoint(step.outputs):
            needed.update(step.inputs)
            chosen.append(step)
    return chosen[::-1]


def _without_labels(phase: Phase) -> list[Step]:
    """The steps that lead to the layers with parameters or follow from them, and score nothing."""
    scored, plain = set[Value](), []
    for step in phase.steps:
        layer = step.layer
        if layer.is_loss or layer.needs_labels or not scored.isdisjoint(step.inputs):
            scored.update(step.outputs)
        else:
            plain.append(step)
    learned = _needed_for((v for step in plain if step.layer.params for v in step.outputs), plain)
    known = {value for step in learned for value in (*step.inputs, *step.outputs)}
    found = []
    for step in plain:
        if known.issuperset(step.inputs) and (step.inputs or known.issuperset(step.outputs)):
            known.update(step.outputs)
            found.append(step)
    return found


def _function_of(layer: Layer) -> bytes:
    """Equal for a layer of the training net and its twin, if eval mode makes the one the other."""
    message: LayerParameter = schema.copy_of(layer.definition)
    for name in _WIRING:
        message.ClearField(name)
    if layer.training or layer.as_affine():
        message.batch_norm_param.ClearField("use_global_stats")
        message.batch_norm_param.ClearField("moving_average_fraction")
    for _, block in message.ListFields():
        for field, value in block.ListFields() if isinstance(block, Message) else ():
            if isinstance(value, FillerParameter):
                block.ClearField(field.name)
    for field, block in message.ListFields():
        if isinstance(block, Message) and not block.ListFields():
            message.ClearField(field.name)
    return message.SerializeToString(deterministic=True)


def _twins(steps: Sequence[Step], train: Phase, test: Phase) -> dict[Value, Value]:
    """For each value of these steps that the test net computes too, its own."""
    by_name = {value.name: value for value in test.inputs}
    found = {value: by_name[value.name] for value in train.inputs if value.name in by_name}
    by_function = {(_function_of(step.layer), *step.inputs): step for step in test.steps}
    for step in (step for step in steps if found.keys() >= set(step.inputs)):
        inputs = [found[value] for value in step.inputs]
        twin = by_function.get((_function_of(step.layer), *inputs))
        if twin and len(twin.outputs) == len(step.outputs):
            found.update(zip(step.outputs, twin.outputs, strict=True))
        elif is_idle(step.layer.definition):
            found[step.outputs[0]] = inputs[0]
    return found


class _Rest:
    """What a phase computes beyond `forward`."""

    def __init__(self, phase: Phase, own: Mapping[Value, Value]) -> None:
        """`own` has its value for each one that `forward` takes or computes."""
        self._phase, self._own = phase, own
        origins = {value: origin for origin, value in own.items()}  # after a Dropout, not before
        later = [step for step in phase.steps if origins.keys().isdisjoint(step.outputs)]
        self._steps = _needed_for(phase.outputs.values(), later)
        read = {*phase.outputs.values(), *(value for step in self._steps for value in step.inputs)}
        self.taken = {v: origin for v, origin in origins.items() if v in read - {*phase.inputs}}

    def text(self, code: Code, inputs: Sequence[Value], keys: Mapping[Value, str]) -> str:
        """`inputs` and `keys` are those of `forward`."""
        phase, known = self._phase, [*self._phase.inputs, *self.taken]
        method = code.method(phase.plan, self._steps, known, [*phase.outputs.values()])
        names, start = dict(zip(known, method.arguments, strict=True)), list[str]()
        if self.taken:
            found = call("self", *(names[self._own[value]] for value in inputs))
            picks = [f"{names[v]} = found[{quoted(keys[x])}]" for v, x in self.taken.items()]
            start = (
                [f"found = {found}", *picks] if len(keys) > 1 else [f"{names[known[-1]]} = {found}"]
            )
        arguments = method.arguments[: len(phase.inputs)]
        mode = "train" if phase.name == "train" else "eval"
        about = f"The losses and scores of a batch, in {mode} mode."
        whole = Method(arguments, start + method.statements, method.results)
        return model_file.method_text(f"{phase.name}_outputs", whole, [*phase.outputs], about)


def model_text(phases: Sequence[Phase], about: Sequence[str]) -> tuple[Code, str]:
    """The first phase is that of training."""
    train, *tests = phases
    body = _without_labels(train)
    twins = [_twins(body, train, test) for test in tests]
    shared = [step for step in body if all(step.outputs[0] in each for each in twins)]
    if any(step.layer.params for step in shared):
        body = shared
    else:
        twins = [{} for _ in tests]
    inputs = [value for value in train.inputs if any(value in step.inputs for step in body)]
    values = [*inputs, *(value for step in body for value in step.outputs)]
    rests = [_Rest(train, {value: value for value in values})]
    rests += [
        _Rest(x, {v: own[v] for v in values if own}) for x, own in zip(tests, twins, strict=True)
    ]
    keys: dict[Value, str] = {}
    for value in (v for v in values if any(v in rest.taken.values() for rest in rests)):
        keys[value] = value.name + "_" * [each.name for each in keys].count(value.name)
    if not keys:
        raise DefinitionError(f"{train.plan.net.layers[0].place.path}: no layer has weights.")
    code = Code(train.plan.net, for_training=True)
    forward = code.method(train.plan, _needed_for(keys, body), inputs, [*keys])
    methods = [
        model_file.method_text("forward", forward, [*keys.values()] if len(keys) > 1 else None)
    ]
    methods += [rest.text(code, inputs, keys) for rest in rests]
    return code, model_file.text(model_file.class_name(train.plan.net.name), code, methods, about)
