"""Rebuild a solver, with its nets inside it, from the dumps of a log."""

from __future__ import annotations

from collections.abc import Sequence

from pycaffe_lite.errors import DataError, DefinitionError
from pycaffe_lite.formats import definitions, prototxt, upgrade
from pycaffe_lite.formats.caffe_pb2 import NetParameter, SolverParameter
from pycaffe_lite.formats.fork_table import BEFORE_1_0, SINCE_1_0
from pycaffe_lite.formats.place import Located, LocatedLayer, LocatedNet, LocatedSolver
from pycaffe_lite.formats.schema import AnyMessage
from pycaffe_lite.glog.series_names import TRAIN, test_group
from pycaffe_lite.log_tools.runs import Run

NET_FIELDS = ("net", "net_param", "train_net", "train_net_param", "test_net", "test_net_param")
_MOST_PADDING = 10**7


def dialect_of(run: Run, chosen: str | None) -> str | None:
    """The chosen dialect, followed by the age of the Caffe that wrote the log."""
    age = {True: BEFORE_1_0, False: SINCE_1_0, None: None}[run.before_1_0]
    return ",".join(filter(None, [chosen, age])) or None


def rebuild(run: Run, net_files: Sequence[str] = ()) -> LocatedSolver:
    """`net_files` stand in for the dumps of the training net and then of the test nets."""
    if not run.has_whole("solver"):
        raise DataError(
            f"{run.path} does not hold its whole solver, so it cannot be replayed. "
            "Train from the solver file, and compare the two logs with logdiff."
        )
    solver = _parse(run, "solver", SolverParameter())
    upgrade.upgrade_solver(solver)
    options = solver.message
    names = [TRAIN, *map(test_group, range(len(options.test_iter)))]
    if len(net_files) > len(names):
        raise DefinitionError(f"--net names {len(net_files)} files, for {len(names)} nets.")
    is_one_net = options.HasField("net") or options.HasField("net_param")
    paths = [*net_files, *list(net_files[:1]) * len(names) * is_one_net]
    nets = [
        definitions.read_net(paths[i]) if i < len(paths) else _dumped_net(run, name)
        for i, name in enumerate(names)
    ]
    for field in NET_FIELDS:
        options.ClearField(field)
    options.train_net_param.CopyFrom(nets[0].message)
    options.test_net_param.extend(net.message for net in nets[1:])
    solver.place.fields["train_net_param"] = [nets[0].place]
    solver.place.fields["test_net_param"] = [net.place for net in nets[1:]]
    return solver


def layers_of(solver: LocatedSolver) -> list[LocatedLayer]:
    nets = [solver.child("train_net_param"), *solver.children("test_net_param")]
    return [layer for net in nets for layer in net.children("layer")]


def _parse(run: Run, name: str, message: AnyMessage) -> Located[AnyMessage]:
    """With the log's line numbers, for the messages of errors."""
    dump = run.dumps[name]
    if dump.line > _MOST_PADDING:
        return prototxt.parse(dump.text, message, f"{run.path}, the dump at line {dump.line}")
    return prototxt.parse("\n" * (dump.line - 1) + dump.text, message, run.path)


def _dumped_net(run: Run, name: str) -> LocatedNet:
    if not run.has_whole(name):
        why = run.dumps[name].why_cut if name in run.dumps else ""
        raise DataError(
            f"{run.path} does not hold the whole {name} net.{why} "
            "Give the net's prototxt with --net."
        )
    net = _parse(run, name, NetParameter())
    upgrade.upgrade_net(net)
    return net
