"""Say whether a net or a solver can be run, without its data and without running it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import torch

from pycaffe_lite.errors import CaffeError, DefinitionError
from pycaffe_lite.formats import paths, prototxt, schema, upgrade
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.place import Located
from pycaffe_lite.formats.schema import Message
from pycaffe_lite.layer_types.context import Context
from pycaffe_lite.logs import glog
from pycaffe_lite.net import traps
from pycaffe_lite.net.builder import unsupported_types
from pycaffe_lite.net.dry_builder import DryBuilder
from pycaffe_lite.net.node import Node
from pycaffe_lite.net.rules import select_layers
from pycaffe_lite.rng import RandomStream
from pycaffe_lite.solver import nets
from pycaffe_lite.solver.rules import make_own_rule
from pycaffe_lite.solver.solver import check_settings


class Row(NamedTuple):
    """One layer. None stands for what cannot be known without the data."""

    name: str
    kind: str
    tops: list[tuple[str, Shape | None]]
    params: int | None  # without those that it borrows
    flops: int | None


@dataclass
class Report:
    tables: dict[str, list[Row]] = field(default_factory=dict)  # by the net's title
    faults: list[str] = field(default_factory=list)
    remarks: list[tuple[str, str]] = field(default_factory=list)  # "note" or "warning", and text


def check(path: str, stages: Sequence[str], level: int, dialect: str | None) -> Report:
    context = Context(RandomStream(0), torch.device("meta"), dialect=Dialect(dialect))
    checker = _Checker(context, schema.NetState(stage=stages, level=level))
    with glog.diverted() as remarks, checker.recording():
        definition = prototxt.read(path, None, checker.report.faults)
        if isinstance(definition.message, schema.SolverParameter):
            checker.check_solver(definition)
        else:
            upgrade.upgrade_net(definition)
            checker.check_net(definition)
    report = checker.report
    return Report(report.tables, list(dict.fromkeys(report.faults)), list(dict.fromkeys(remarks)))


class _Checker:
    def __init__(self, context: Context, flags: Message) -> None:
        self._context, self._flags = context, flags
        self.report = Report()
        self._starts_from_weights = False

    @contextmanager
    def recording(self) -> Iterator[None]:
        try:
            yield
        except CaffeError as error:
            self.report.faults += str(error).split("\n")

    def check_solver(self, solver: Located) -> None:
        options = solver.message
        upgrade.upgrade_solver(solver)
        self._context.dialect.observe(options)
        self._starts_from_weights = bool(options.weights)
        with self.recording():
            check_settings(solver)
        options.train_state.MergeFrom(self._flags)
        uses = {"Training net": (nets.train_source(solver), schema.TRAIN, options.train_state)}
        with self.recording():
            for index, source in enumerate(nets.test_sources(solver)):
                uses[f"Test net #{index}"] = (source, schema.TEST, nets.test_state(solver, index))
        for title, (source, phase, state) in uses.items():
            with self.recording():
                if (net := self._read(solver, source)) and self._is_supported(net):
                    nets.set_state(net, phase, state)
                    self.report.faults += self._build(title, net)

    def _read(self, solver: Located, source: nets.NetSource) -> Located | None:
        if not isinstance(source.value, str):
            return nets.read_source(solver, source)
        place = solver.place.of(source.field, source.position)
        if not _is_file(path := paths.find(source.value, place)):
            glog.note(f"{place}: the net {source.value!r} is not here, so it is not checked.")
            return None
        net = prototxt.read(path, schema.NetParameter(), self.report.faults)
        upgrade.upgrade_net(net)
        return net

    def _is_supported(self, net: Located) -> bool:
        """With a field left out, building would only bring false faults."""
        self._context.dialect.observe(net.message)
        self.report.faults += unsupported_types(net.children("layer"))
        return not any(fault.startswith(net.place.path) for fault in self.report.faults)

    def check_net(self, net: Located) -> None:
        """Many files serve one phase alone, so what fails in one is a warning if another builds."""
        if not net.message.layer and not self.report.faults:
            raise DefinitionError(f"{net.place}: it defines neither a layer nor a solver.")
        if not self._is_supported(net):
            return
        _complete_fragment(net)
        misfits = self._try_states(net, [self._flags])
        if all(misfits.values()):
            misfits |= self._try_states(net, _states_in_rules(net.message))
        if all(misfits.values()):
            self.report.faults += [fault for faults in misfits.values() for fault in faults]
            return
        for title, faults in misfits.items():
            for fault in faults:
                self.report.tables.pop(title, None)
                glog.warn(f"{title} cannot be built: {fault}")

    def _try_states(self, net: Located, states: Sequence[Message]) -> dict[str, list[str]]:
        """What does not fit in each state. One with the layers of an earlier one is left out."""
        misfits, seen = {}, [list[int]()]
        for title, variant in _variants(net, states):
            chosen = [id(layer.place) for layer in select_layers(variant)]
            if chosen not in seen:
                seen.append(chosen)
                misfits[title] = self._build(title, variant)
        return misfits

    def _build(self, title: str, net: Located) -> list[str]:
        """Returns the faults in its wiring and its shapes."""
        with ExitStack() as resources:
            builder = DryBuilder(self._context, resources)
            try:
                builder.build(select_layers(net), net.message)
            except DefinitionError as error:
                return [*builder.misfits, str(error)]
            finally:
                self.report.faults += builder.faults
        if net.message.state.phase == schema.TRAIN:
            self._check_own_rules(net)
            traps.warn_of_spoiled_gradients(builder.nodes)
            if not self._starts_from_weights:
                borrowed = builder.params.borrowed
                traps.warn_of_zero_weights(
                    builder.nodes, lambda x: borrowed.isdisjoint(x.params[:1])
                )
        written = {layer.name for layer in net.message.layer}
        self.report.tables[title] = [
            _row(n, builder) for n in builder.nodes if n.layer.name in written
        ]
        return builder.misfits

    def _check_own_rules(self, net: Located) -> None:
        for spec in (spec for layer in select_layers(net) for spec in layer.children("param")):
            if spec.message.HasField("update_rule"):
                with self.recording():
                    make_own_rule(spec.child("update_rule"))


def _complete_fragment(net: Located) -> None:
    """A file with no source at all is a piece to paste into a net. Give it the blobs it reads."""
    layers = net.message.layer
    if layers[0].bottom and all(layer.bottom or layer.type == "Parameter" for layer in layers):
        written, missing = set[str](), dict[str, None]()
        for layer in layers:
            missing |= dict.fromkeys(name for name in layer.bottom if name not in written)
            written.update(layer.top)
        glog.warn(f"{net.place} is only a part of a net: nothing in it makes {', '.join(missing)}.")
        layers.insert(0, schema.LayerParameter(name="(outside)", type="Input", top=missing))
        net.place.fields["layer"].insert(0, net.place)


def _is_file(path: str) -> bool:
    try:
        return Path(path).is_file()
    except OSError:
        return False


def _states_in_rules(net: Message) -> list[Message]:
    """The states that the include rules ask for, for a net that needs a stage or a level."""
    rules = (rule for layer in net.layer for rule in layer.include)
    wishes = {(tuple(rule.stage), rule.min_level) for rule in rules if rule.stage or rule.min_level}
    return [schema.NetState(stage=stages, level=level) for stages, level in sorted(wishes)]


def _variants(net: Located, states: Sequence[Message]) -> Iterator[tuple[str, Located]]:
    for state in states:
        details = [f"stage {stage}" for stage in state.stage if stage]
        details += [f"level {state.level}"] * bool(state.level)
        for name, phase in (("TRAIN", schema.TRAIN), ("TEST", schema.TEST)):
            variant = Located(schema.copy_of(net.message), net.place)
            variant.message.state.MergeFrom(state)
            variant.message.state.phase = phase
            yield ", ".join([f"Phase {name}", *details]), variant


def _row(node: Node, builder: DryBuilder) -> Row:
    layer = node.layer
    tops = [
        (name, None if blob in builder.unknown else blob.shape)
        for name, blob in zip(node.top_names, node.top, strict=True)
    ]
    if layer in builder.not_set_up:
        unknown = None if node.bottom else 0
        return Row(layer.name, layer.definition.type, tops, unknown, unknown)
    own = (blob for blob in layer.params if blob not in builder.params.borrowed)
    products = layer.multiplications([b.shape for b in node.bottom], [b.shape for b in node.top])
    return Row(
        layer.name, layer.definition.type, tops, sum(math.prod(b.shape) for b in own), 2 * products
    )
