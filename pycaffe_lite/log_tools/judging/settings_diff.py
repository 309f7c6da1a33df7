"""The settings in which the dumps of two logs differ, and which of those bear on the result."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from google.protobuf.descriptor import FieldDescriptor

from pycaffe_lite import glog
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats import prototxt, schema, text_dump, unsupported_forks, upgrade
from pycaffe_lite.formats.caffe_pb2 import LayerParameter, NetParameter, SolverParameter
from pycaffe_lite.formats.moves import PATH
from pycaffe_lite.formats.text_syntax import Entry, Scalar
from pycaffe_lite.log_tools.dumps import Dump, plain, text_of
from pycaffe_lite.log_tools.judging import set_up_diff
from pycaffe_lite.log_tools.judging.verdict import Setting
from pycaffe_lite.log_tools.runs import Run

INPUT_FIELDS = ("source", "mean_file", "root_folder")
A_PATH = "a path"  # Unlike the other harmless differences, it may mean other data.
_HARMLESS_BY_REASON = {
    A_PATH: "net train_net test_net weights root_folder snapshot_prefix",
    "the device": "solver_mode device_id layer_wise_reduce",
    "what is displayed": "display average_loss debug_info test_compute_loss",
    "when tests run": "test_interval test_initialization test_offset",
    "snapshots": "snapshot snapshot_after_train snapshot_diff snapshot_format",
    "the length": "max_iter",
    "the seed": "random_seed",
    "how data is stored or read": "backend prefetch",
}
_HARMLESS = {name: why for why, names in _HARMLESS_BY_REASON.items() for name in names.split()}
# These choose or hold the layers, and the dumps of the nets show the outcome.
_PASSED_OVER = {"net_param", "train_net_param", "test_net_param", "train_state", "test_state"}
_PASSED_OVER |= {"state", "include", "exclude", "phase", "layer"}
_LIST_DEFAULTS = {"stride": "1", "pad": "0", "dilation": "1"}


class _Value(NamedTuple):
    text: str  # in one spelling
    default: str | None
    harmless: str | None


_Fields: TypeAlias = dict[str, _Value]


def differences(a: Run, b: Run) -> list[Setting]:
    """Those that matter come first. Only what both logs show is compared."""
    found: dict[Setting, str] = {}  # each with the first stage that has it
    for first, second, when in _side_by_side(a, b):
        for setting in _of_stage(first, second):
            found.setdefault(setting, when)
    settings = [*_weights(a, b), *(s._replace(place=s.place + when) for s, when in found.items())]
    return sorted(settings, key=lambda setting: setting.harmless is not None)


def _side_by_side(a: Run, b: Run) -> Iterator[tuple[Run, Run, str]]:
    """The solvers that cover the same iterations, and the words that tell them from the rest."""
    for x, end_of_x in _with_ends(a):
        for y, end_of_y in _with_ends(b):
            start = max(x.first, y.first)
            if start >= min(end_of_x, end_of_y):
                continue
            when = f" from iteration {start}" * (start > max(a.first, b.first))
            if x.solvers and len(x.solvers) == len(y.solvers):
                for number, pair in enumerate(zip(x.solvers, y.solvers, strict=True), 1):
                    yield *pair, f"{when} ({number} of {len(x.solvers)} solvers)"
            else:
                yield x, y, when


def _with_ends(run: Run) -> Iterator[tuple[Run, float]]:
    return zip(run.stages, [*(stage.first for stage in run.stages[1:]), math.inf], strict=True)


def _of_stage(a: Run, b: Run) -> Iterator[Setting]:
    if "solver" in a.dumps and "solver" in b.dumps:  # Logs of 2014 are silent on all of this.
        yield from _devices(a, b)
        yield from _solvers(a, b)
    for name in a.dumps:
        if name in b.dumps and name != "solver":
            yield from _nets(f"{name} net", a.dumps[name], b.dumps[name])
    yield from set_up_diff.differences(a, b)


def _devices(a: Run, b: Run) -> Iterator[Setting]:
    if a.is_script or b.is_script:
        return
    if a.gpus != b.gpus:
        first, second = (
            f"{run.gpus} GPU{'s' * (run.gpus > 1)}" if run.gpus else "CPU" for run in (a, b)
        )
        yield Setting("run", "the device", first, second, "the device")
    first, second = (_batches(run, run.setting("iter_size", "1")) for run in (a, b))
    if a.batches_at_once != b.batches_at_once and first != second:
        yield Setting("run", "the number of batches in an update", first, second)


def _weights(a: Run, b: Run) -> Iterator[Setting]:
    if all("solver" in run.dumps and run.snapshot is None for run in (a, b)):
        harmless = A_PATH if a.weights and b.weights else None
        if any(run.is_script and not run.weights for run in (a, b)):
            harmless = "a script does not log the weights that it loads"
        if a.weights != b.weights:
            first, second = (",".join(run.weights) for run in (a, b))
            yield Setting("run", "--weights", first or None, second or None, harmless)


def _solvers(a: Run, b: Run) -> Iterator[Setting]:
    ours, theirs = [_flat(_current(r.dumps["solver"]), SolverParameter.DESCRIPTOR) for r in (a, b)]
    whole = a.dumps["solver"].complete and b.dumps["solver"].complete
    is_poly = any(text_of(r.dumps["solver"].entries, "lr_policy") == "poly" for r in (a, b))
    for setting in _unequal("solver", ours, theirs):
        field, first, second, harmless = setting[1:]
        if field == "max_iter" and is_poly:  # The rate depends on it.
            harmless = None
        elif field == "test_iter" and _one_begins_the_other(first, second):
            harmless = "a test net that one run lacks"
        elif field == "iter_size" and _batches(a, first) == _batches(b, second):
            harmless = "the same batch on another number of GPUs"
        if whole or (first and second):
            yield setting._replace(harmless=harmless)


def _one_begins_the_other(first: str | None, second: str | None) -> bool:
    lists = [text.split(", ") if text else [] for text in (first, second)]
    return all(x == y for x, y in zip(*lists, strict=False))


def _batches(run: Run, iter_size: str | None) -> str:
    return f"{int(iter_size) * run.batches_at_once}" if iter_size and iter_size.isdecimal() else ""


def _nets(place: str, a: Dump, b: Dump) -> Iterator[Setting]:
    nets = [_current(a), _current(b)]
    ours, theirs = (_flat(net, NetParameter.DESCRIPTOR) for net in nets)
    for setting in _unequal(place, ours, theirs):
        yield setting._replace(harmless="a name") if setting.field == "name" else setting
    first, second = map(_layers, nets)
    for name in first | second:
        if name in first and name in second:
            yield from _unequal(f'{place}, layer "{name}"', first[name], second[name])
        elif (b if name in first else a).complete:
            kinds = [side[name]["type"].text if name in side else None for side in (first, second)]
            yield Setting(place, f'layer "{name}"', kinds[0], kinds[1])


def _layers(net: list[Entry]) -> dict[str, _Fields]:
    found, seen = {}, Counter[str]()
    for entries in (e.value for e in net if e.name == "layer" and isinstance(e.value, list)):
        name, kind = text_of(entries, "name"), text_of(entries, "type")
        seen[name] += 1
        # Releases differ in what they write into BatchNorm's `param`, to no effect.
        kept = [e for e in entries if not (kind == "BatchNorm" and e.name == "param")]
        fields = {"type": _Value('""', None, None)} | _flat(kept, LayerParameter.DESCRIPTOR)
        found[name if seen[name] == 1 else f"{name} ({seen[name]})"] = fields
    return found


def _current(dump: Dump) -> list[Entry]:
    """In today's syntax. Only a dump in the old one goes through the schema."""
    names = {entry.name for entry in dump.entries}
    with glog.diverted(), suppress(DefinitionError):
        if "layers" in names:
            upgrade.upgrade_net(net := prototxt.parse(dump.text, NetParameter(), faults=[]))
            return replace(dump, text=text_dump.dump(net.message)).entries
        if "solver_type" in names:
            upgrade.upgrade_solver(old := prototxt.parse(dump.text, SolverParameter(), faults=[]))
            return replace(dump, text=text_dump.dump(old.message)).entries
    return dump.entries


def _flat(entries: list[Entry], message: Any, start: str = "") -> _Fields:
    """Each value by its dotted name. `message` is a descriptor, or None inside an unknown block."""
    found: _Fields = {}
    seen = Counter[str]()
    for entry in (entry for entry in entries if entry.name not in _PASSED_OVER):
        field = message.fields_by_name.get(entry.name) if message else None
        name = start + entry.name
        if isinstance(entry.value, list):
            numbered = seen[name] or (field and schema.is_repeated(field))
            inner = f"{name}[{seen[name]}]." if numbered else f"{name}."
            found |= _flat(entry.value, field and field.message_type, inner)
            seen[name] += 1
        elif entry.value is not None:
            text = _spelling(entry.value)
            text = f"{found[name].text}, {text}" if name in found else text
            harmless = _HARMLESS.get(entry.name) if field else None
            if unsupported_forks.changes_nothing(message.name if message else "", entry):
                harmless = "no effect"
            found[name] = _Value(text, _default(field), harmless)
    return found


def _spelling(scalar: Scalar) -> str:
    if scalar.kind == "string":
        return f'"{plain(scalar)}"'
    if scalar.kind == "number" and not re.fullmatch(r"-?\d+", scalar.text):
        return _single(float(scalar.text))
    return scalar.text


def _single(value: float) -> str:
    with np.errstate(over="ignore"):
        return str(np.float32(value)).removesuffix(".0")


def _default(field: FieldDescriptor | None) -> str | None:
    if field is None or field.message_type:
        return None
    if schema.is_repeated(field):
        return _LIST_DEFAULTS.get(field.name)
    value = field.default_value
    if field.enum_type:
        return str(field.enum_type.values_by_number[value].name)
    if isinstance(value, str):
        return f'"{value}"' if value else None
    return _single(value) if isinstance(value, float) else str(value).lower()


def _unequal(place: str, a: _Fields, b: _Fields) -> Iterator[Setting]:
    for name, either in (a | b).items():
        first, second = (side[name].text if name in side else either.default for side in (a, b))
        if first != second:
            reasons = [side[name].harmless for side in (a, b) if name in side]
            harmless = reasons[0] if all(reasons) else None
            if first and second and _are_paths(name, first, second):
                harmless = A_PATH
            yield Setting(place, name, first, second, harmless)


def _are_paths(name: str, first: str, second: str) -> bool:
    """Or differ only in paths, as a fork's field or a `param_str` may."""
    last = name.rpartition(".")[2]
    if last in ("name", "top", "bottom"):
        return False
    masked = {PATH.sub("/", text) for text in (first, second)}
    return last in (*INPUT_FIELDS, "file_name") or len(masked) == 1
