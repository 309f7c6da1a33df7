"""Say whether a net or a solver can be run, without its data and without running it."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from pycaffe_lite import glog
from pycaffe_lite.core.context import Context
from pycaffe_lite.core.plugins import load_plugins, may_need_plugins
from pycaffe_lite.errors import CaffeError, DefinitionError, at, did_you_mean, printable
from pycaffe_lite.formats import (
    definitions,
    files,
    lost_files,
    moves,
    paths,
    prototxt,
    stored_net,
    upgrade,
    weight_files,
)
from pycaffe_lite.formats.blobs import Shape, shape_fault
from pycaffe_lite.formats.caffe_pb2 import TEST, TRAIN, NetParameter, NetState, SolverParameter
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.moves import Data
from pycaffe_lite.formats.place import Located, LocatedNet, LocatedSolver
from pycaffe_lite.net import data_lint, lint, memory, weight_fit
from pycaffe_lite.net.builder import unsupported_types
from pycaffe_lite.net.dry_builder import DryBuilder
from pycaffe_lite.net.include_rules import select_layers
from pycaffe_lite.net.layer_probe import traits_of
from pycaffe_lite.net.node import Node
from pycaffe_lite.net.weights import Borrowing, WeightLoader, listed
from pycaffe_lite.rng import RandomStream
from pycaffe_lite.runtime.arguments import File, Files, file_list, stage_list
from pycaffe_lite.runtime.starting_point import named_weights
from pycaffe_lite.solver import nets
from pycaffe_lite.solver.snapshots.writer import Destination, Snapshots
from pycaffe_lite.solver.solver import check_settings
from pycaffe_lite.solver.update_rules import make_own_rule


class Row(NamedTuple):
    """One layer. None stands for what cannot be known without the data."""

    name: str
    kind: str
    tops: list[tuple[str, Shape | None]]
    params: int | None  # without those that it borrows
    flops: int | None


@dataclass
class CheckReport:
    """What `check` returns.

    Attributes:
        tables: The layers of each net, by a title such as "Phase TEST". Each has `name`, `kind`,
            `tops` as pairs of name and shape, `params` and `flops`. None means unknown.
        faults: All that is in the way. If it is empty, the file can be run.
        remarks: Pairs of "note" or "warning", and a text.
        gaps: What could not be checked.
        only_in: The titles of the states that the net serves, if not all.
        fit: A sentence on the weights, if any were given.

    Example:
        >>> pycaffe_lite.check("deploy.prototxt").tables["Phase TRAIN"][0].tops
        [('data', (1, 1, 28, 28))]
    """

    tables: dict[str, list[Row]] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    remarks: list[tuple[str, str]] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    only_in: list[str] = field(default_factory=list)
    fit: str = ""


@paths.following_data
def check(
    file: File,
    *,
    weights: Files = (),
    input_shape: Sequence[int] | Mapping[str, Sequence[int]] | None = None,
    data: Data = (),
    stage: str | Sequence[str] = (),
    level: int = 0,
    dialect: str | None = None,
    plugins: Sequence[str] = (),
) -> CheckReport:
    """Say whether a net or a solver can be run here, as `pycaffe-lite check FILE` does.

    It needs no data, and runs no Python layer.

    Args:
        file: A net or a solver prototxt, or a caffemodel that holds its layers' definitions.
        weights: Weight files to compare with the net, as a list or with commas. They replace a
            solver's own.
        input_shape: The shape of the first input, or shapes by blob name.
        data: Where the recipe's files are now, as for `train`.
        stage: Stages of the net, or of a solver's training net.
        level: Its level.
        dialect: The fork to follow where forks disagree. By default, what the files show.
        plugins: Modules or `.py` files that add layer types. Installed plugins are loaded only
            along with these, or if the files have a name that Caffe lacks.

    Returns:
        The layers with their shapes, and every fault in the files.

    Raises:
        DefinitionError: A plugin, an input shape or a value of `data` is wrong.

    Example:
        >>> pycaffe_lite.check("deploy.prototxt", weights="trained.caffemodel").faults
        []
    """
    given = input_shape if isinstance(input_shape, Mapping) else {"": input_shape or ()}
    shapes = {name: tuple(shape) for name, shape in given.items() if shape}
    for shape in shapes.values():
        if fault := "it has a size below 1" if min(shape) < 1 else shape_fault(shape):
            raise DefinitionError(f"the input shape {shape} cannot be used: {fault}.")
    read = functools.cache(lambda path: files.read_text(path, DefinitionError))  # It may be a pipe.
    state = NetState(stage=filter(None, stage_list(stage)), level=level)
    new_checker = functools.partial(_Checker, read, state, dialect, file_list(weights), shapes)
    if not plugins:
        report = (checker := new_checker()).check(os.fspath(file))
        if not checker.may_need_plugins:
            return report
    load_plugins(plugins)
    return new_checker().check(os.fspath(file))


class _Attempt(NamedTuple):
    """A net in one state."""

    net: LocatedNet
    builder: DryBuilder
    misfits: list[str]  # the faults in its wiring and its shapes


class _Checker:
    def __init__(
        self,
        read: Callable[[str], str],
        state: NetState,
        dialect: str | None,
        weights: Sequence[str],
        shapes: Mapping[str, Shape],
    ) -> None:
        self._text_of = read
        self._context = Context(
            RandomStream(0), torch.device("meta"), dialect=Dialect(dialect, weights)
        )
        self._flags, self._weights, self._shapes = state, weights, shapes
        self._accepted: list[DryBuilder] = []
        self._report = CheckReport()
        self._starts_from_weights, self._iter_size = bool(weights), 1
        self.may_need_plugins = False

    def check(self, path: str) -> CheckReport:
        report = self._report
        with glog.diverted() as remarks:
            with self._recording():
                self._check_file(path)
            paths.warn_of_unused_moves()
            if report.faults or "absent data" in report.gaps:
                self._advise_on_missing_files()
        report.faults, report.gaps = (list(dict.fromkeys(x)) for x in (report.faults, report.gaps))
        report.remarks = list(dict.fromkeys(remarks))
        return report

    def _check_file(self, path: str) -> None:
        definition: Located[Any]
        if stored_net.is_weight_file(path):
            definition = definitions.read_net(path)
            self._weights, self._starts_from_weights = self._weights or [path], True
        else:
            definition = self._parse(path, prototxt.parse_either)
        if is_solver := isinstance(definition.message, SolverParameter):
            self._check_solver(definition)
        else:
            upgrade.upgrade_net(definition)
            self._check_net(definition)
        inputs = [name for builder in self._accepted for name in builder.inputs]
        for name in sorted(self._shapes.keys() - {"", *inputs}) if self._accepted else ():
            self._report.faults.append(
                f'an input shape is given for "{name}", but the inputs are {listed(inputs)}.'
                + did_you_mean(name, inputs)
            )
        if self._weights and self._accepted:
            self._compare_weights(may_lack=is_solver)

    def _advise_on_missing_files(self) -> None:
        if advice := lost_files.advice(moves.current()):
            glog.note(advice)

    def _compare_weights(self, may_lack: bool) -> None:
        """`may_lack`: a layer without weights is to be trained, as in fine-tuning."""
        report, fit = self._report, weight_fit.compare(self._accepted, self._weights)
        names = listed(self._weights)
        report.faults += fit.misfits.values()
        if fit.unused:
            glog.warn(f"Layers in {names} that the net does not use: {listed(fit.unused)}")
        if not (fit.fitting or fit.unsure or fit.misfits):
            report.faults.append(f"{names} matches no layer of the net. Weights go by layer name.")
        elif may_lack and fit.without_weights:
            glog.warn(
                f"Layers left at their fillers: {listed(x.name for x in fit.without_weights)}"
            )
        else:
            lacking = (layer.description for layer in fit.without_weights)
            report.faults += [f"{layer}: {names} has no weights for it." for layer in lacking]
        if fit.unsure:
            report.gaps.append(
                f"the weights' shapes in {listed(fit.unsure, 3)} (see --input_shape)"
            )
        good = len(fit.fitting) + len(fit.unsure)
        total = good + len(fit.misfits) + len(fit.without_weights)
        verdict = "do not fit" if fit.misfits or not good else "fit" + " in part" * (good < total)
        report.fit = (
            f"The weights {verdict}: {good} of the net's {total} layers with parameters match."
        )
        report.fit += fit.advice * (verdict == "do not fit")

    @contextmanager
    def _recording(self) -> Iterator[None]:
        try:
            yield
        except CaffeError as error:
            self._report.faults.append(str(error))

    def _parse(
        self, path: str, parse: Callable[[str, str, list[str]], Located[Any]]
    ) -> Located[Any]:
        faults: list[str] = []
        definition = parse(self._text_of(path), path, faults)
        self._report.faults += faults
        moves.current().remember(definition)
        self.may_need_plugins |= bool(faults)
        return definition

    def _check_solver(self, solver: LocatedSolver) -> None:
        options = solver.message
        upgrade.upgrade_solver(solver)
        self._context.dialect.observe(options)
        self._starts_from_weights |= bool(options.weights)
        self._iter_size = options.iter_size
        with self._recording():
            check_settings(solver)
        options.train_state.MergeFrom(self._flags)
        uses = {"Training net": (nets.train_source(solver), TRAIN, options.train_state)}
        with self._recording():
            for index, source in enumerate(nets.test_sources(solver)):
                uses[f"Test net #{index}"] = (source, TEST, nets.test_state(solver, index))
        built = []
        passes = dict(zip(uses, [None, *options.test_iter], strict=False))
        for title, (source, phase, state) in uses.items():
            with self._recording():
                if self._is_supported(net := self._read(solver, source)):
                    nets.set_state(net, phase, state)
                    built.append(self._build(net, passes[title]))
                    self._accept(title, built[-1])
        if self._report.faults:
            built = []
        with self._recording():
            snapshots = Snapshots(solver, Destination(lock_at_once=False, dry=True), writes=True)
            for attempt in built[:1]:
                snapshots.check_names(attempt.builder)
        with self._recording():
            self._check_training(solver, [attempt.builder for attempt in built])

    def _check_training(self, solver: LocatedSolver, built: Sequence[DryBuilder]) -> None:
        """What `train` checks after building. `built` has the training net first, or is empty."""
        for tested in built[1:]:
            with self._recording():
                Borrowing(tested, built[0], tested.unsettled | built[0].unsettled)
        for node in built[0].nodes if built else ():
            if any(node.propagate_down[i : i + 1] == [True] for i in node.layer.label_bottoms):
                with self._recording(), at(node.layer.description):
                    node.backward()  # It refuses before it computes.
        for layer in (layer for each in built for layer in each.layers):
            if layer.fed_by_script and not layer.fills_once:
                layer.warn("only a script can feed it, so `train` cannot run this solver.")
        for path in () if self._weights else named_weights(solver):
            with at(solver.place.of("weights")):
                if built and not any(each.unsettled for each in built):
                    WeightLoader(built).load(path)
                else:
                    weight_files.read(path)
                    self._report.gaps.append("whether the weights fit")

    def _read(self, solver: LocatedSolver, source: nets.NetSource) -> LocatedNet:
        if not isinstance(source.value, str):
            return nets.read_source(solver, source)
        place = solver.place.of(source.field, source.position)
        path = paths.find(source.value, place)
        with at(place):
            self._text_of(path)
        net = self._parse(path, prototxt.parse_net)
        upgrade.upgrade_net(net)
        return net

    def _is_supported(self, net: LocatedNet) -> bool:
        """Whether to build it. If a field was left out, building would report false faults."""
        self._context.dialect.observe(net.message)
        layers = net.children("layer")
        typed = [x for x in layers if x.message.type or "type" not in x.place.refused]
        unsupported = unsupported_types(typed)
        self._report.faults += unsupported
        self.may_need_plugins |= may_need_plugins(net)
        if any(printable(x).startswith(printable(net.place.path)) for x in self._report.faults):
            return False
        if not net.message.layer:
            raise DefinitionError(f"{net.place}: it defines no layer. Is the file empty?")
        return True

    def _check_net(self, net: LocatedNet) -> None:
        """Every state that the file is meant for must build, and there must be one."""
        if not self._is_supported(net):
            return
        tried = self._try_states(net, [self._flags])
        is_chosen = bool(self._flags.stage or self._flags.level)
        if searched := not is_chosen and all(x.misfits for x in tried.values()):
            tried |= self._try_states(net, _states_in_rules(net.message))
        if not tried:
            raise DefinitionError(f"{net.place}: no layer belongs to this stage and level.")
        working = [attempt.net for attempt in tried.values() if not attempt.misfits]
        for title, attempt in tried.items():
            if attempt.misfits and _is_meant_for_others(attempt.net, working):
                self._report.faults += attempt.builder.faults
                glog.warn(f"{title} cannot be built: {attempt.misfits[0]}")
                self._report.only_in = [name for name, x in tried.items() if not x.misfits]
            else:
                self._accept(title, attempt)
        if searched:
            self._report.only_in = list(self._report.tables)

    def _try_states(self, net: LocatedNet, states: Sequence[NetState]) -> dict[str, _Attempt]:
        """A state with the layers of an earlier one, or with none, is left out."""
        tried, seen = {}, [list[int]()]
        for title, variant in _variants(net, states):
            chosen = [id(layer.place) for layer in select_layers(variant)]
            if chosen not in seen:
                seen.append(chosen)
                tried[title] = self._build(variant)
        return tried

    def _build(self, net: LocatedNet, passes: int | None = None) -> _Attempt:
        with ExitStack() as resources:
            builder, layers = DryBuilder(self._context, resources, self._shapes), select_layers(net)
            try:
                builder.build(layers, net.message)
                memory.Guard(net, layers, self._context).check(builder.nodes)
            except DefinitionError as error:
                return _Attempt(net, builder, [*builder.misfits, str(error)])
            if not (builder.faults or builder.misfits):
                data_lint.warn(builder.nodes, passes, iter_size=self._iter_size)
        return _Attempt(net, builder, builder.misfits)

    def _accept(self, title: str, attempt: _Attempt) -> None:
        """Take what was found in a state that has to work into the report."""
        net, builder, misfits = attempt
        self._report.faults += builder.faults + misfits
        self._report.gaps += builder.gaps
        if misfits:
            return
        if not builder.nodes:
            raise DefinitionError(f"{net.place}: no layer belongs to the {title.lower()}.")
        self._accepted.append(builder)
        if net.message.state.phase == TRAIN:
            self._check_own_rules(net)
            lint.warn_of_spoiled_gradients(builder.nodes)
            if not self._starts_from_weights:
                is_own = builder.params.borrowed.isdisjoint
                lint.warn_of_zero_weights(builder.nodes, lambda x: is_own(x.params[:1]))
        written = {layer.name for layer in net.message.layer}
        nodes = (node for node in builder.nodes if node.layer.name in written)
        self._report.tables[title] = [_row(node, builder) for node in nodes]

    def _check_own_rules(self, net: LocatedNet) -> None:
        for spec in (spec for layer in select_layers(net) for spec in layer.children("param")):
            if spec.message.HasField("update_rule"):
                with self._recording():
                    make_own_rule(spec.child("update_rule"))


def _is_meant_for_others(net: LocatedNet, working: Sequence[LocatedNet]) -> bool:
    """Whether the file is not meant for this state, as one that has data for one phase alone."""

    def sources(state: LocatedNet) -> dict[int, bool]:
        layers = (x for x in select_layers(state) if not x.message.bottom)
        return {id(x.place): traits_of(x.message).fed_by_script for x in layers}

    if (own := sources(net)) and all(own.values()):  # A deploy net is for TEST.
        return bool(working and net.message.state.phase == TRAIN)
    return any(own.keys() < sources(other).keys() for other in working)


def _states_in_rules(net: NetParameter) -> list[NetState]:
    """The states that the include rules ask for, for a net that needs a stage or a level."""
    rules = (rule for layer in net.layer for rule in layer.include)
    wishes = {(tuple(rule.stage), rule.min_level) for rule in rules if rule.stage or rule.min_level}
    return [NetState(stage=stages, level=level) for stages, level in sorted(wishes)]


def _variants(net: LocatedNet, states: Sequence[NetState]) -> Iterator[tuple[str, LocatedNet]]:
    for state in states:
        details = [f"stage {stage}" for stage in state.stage if stage]
        details += [f"level {state.level}"] * bool(state.level)
        for name, phase in (("TRAIN", TRAIN), ("TEST", TEST)):
            variant = net.copy()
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
    count = sum(math.prod(blob.shape) for blob in own)
    return Row(layer.name, layer.definition.type, tops, count, 2 * products)
