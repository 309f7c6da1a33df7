"""Read a prototxt into a message, keeping the line of every field."""

from __future__ import annotations

from google.protobuf.message import Message

from pycaffe_lite import glog
from pycaffe_lite.errors import DefinitionError, did_you_mean
from pycaffe_lite.formats import files, schema, text_syntax, text_values, unsupported_forks
from pycaffe_lite.formats.caffe_pb2 import NetParameter, SolverParameter
from pycaffe_lite.formats.place import Located, LocatedNet, LocatedSolver, Place
from pycaffe_lite.formats.plugin_fields import find_field
from pycaffe_lite.formats.schema import AnyMessage, Field
from pycaffe_lite.formats.text_syntax import Entry, Scalar

_MOST_FAULTS = 10
_PRECISION = "any precision"  # among the names that have had their warning
_NET, _SOLVER = (set(kind.DESCRIPTOR.fields_by_name) for kind in (NetParameter, SolverParameter))
_OF_NETS, _OF_SOLVERS = _NET - _SOLVER, _SOLVER - _NET


def read(path: str, message: AnyMessage, faults: list[str] | None = None) -> Located[AnyMessage]:
    return parse(files.read_text(path, DefinitionError), message, path, faults)


def parse(
    text: str, message: AnyMessage, path: str = "<text>", faults: list[str] | None = None
) -> Located[AnyMessage]:
    """Fill the empty `message`.

    Fields that cannot be set raise or, given a list of `faults`, are added to it and left out.
    """
    entries = text_syntax.parse(text, path)
    _check_kind(entries, message, path)
    return _bound(entries, message, path, faults)


def parse_net(text: str, path: str, faults: list[str]) -> LocatedNet:
    return parse(text, NetParameter(), path, faults)


def parse_either(text: str, path: str, faults: list[str]) -> LocatedNet | LocatedSolver:
    """A net or a solver, whichever the text looks like."""
    entries = text_syntax.parse(text, path)
    names = {entry.name for entry in entries}
    if names & _OF_SOLVERS and not names & {"layer", "layers"}:
        return _bound(entries, SolverParameter(), path, faults)
    return _bound(entries, NetParameter(), path, faults)


def _bound(
    entries: list[Entry], message: AnyMessage, path: str, faults: list[str] | None
) -> Located[AnyMessage]:
    binder, place = _Binder(), Place(path)
    binder.bind(entries, message, place)
    if faults is None:
        refuse(binder.faults)
    else:
        faults += binder.faults
    return Located(message, place)


def refuse(faults: list[str]) -> None:
    """Raise, if there are any."""
    if faults:
        extra = len(faults) - _MOST_FAULTS
        more = [f"... and {extra} more. `pycaffe-lite check` lists them all."] * (extra > 0)
        raise DefinitionError("\n".join(faults[:_MOST_FAULTS] + more))


def _check_kind(entries: list[Entry], message: Message, path: str) -> None:
    names = {entry.name for entry in entries}
    is_net, is_solver = names & _OF_NETS, names & _OF_SOLVERS
    if isinstance(message, SolverParameter) and is_net and not is_solver:
        raise DefinitionError(
            f'{path} defines a net, where a solver is needed: a file with `net: "{path}"`, '
            "base_lr, lr_policy and max_iter."
        )
    if isinstance(message, NetParameter) and is_solver and not is_net:
        raise DefinitionError(f"{path} defines a solver, where a net is needed.")


class _Binder:
    def __init__(self) -> None:
        self.faults: list[str] = []
        self._ignored: set[str] = set()

    def bind(self, entries: list[Entry], message: Message, place: Place) -> None:
        faults_before = len(self.faults)
        if isinstance(message, SolverParameter):
            entries = _with_one_device(entries, place.path)
        # A layer's type decides whether a block is a plugin's or a fork's, so it is set first.
        for entry in sorted(entries, key=lambda entry: entry.name != "type"):
            here = Place(place.path, entry.line)
            try:
                if not self._is_ignored(entry, message, here):
                    self._bind_entry(entry, message, place, here)
            except DefinitionError as error:
                self.faults.append(f"{here}: {error}")
                place.refused += (entry.name,)
                if find_field(message, entry.name) is None:
                    place.unknown.append((entry.name, self.faults[-1]))
        if len(self.faults) == faults_before and not message.IsInitialized():
            missing = message.FindInitializationErrors()  # type: ignore[attr-defined]
            self.faults.append(f"{place}: {message.DESCRIPTOR.name} needs {' and '.join(missing)}.")

    def _bind_entry(self, entry: Entry, message: Message, place: Place, here: Place) -> None:
        field = _field_for(entry, message, place)
        if entry.value is None:
            return
        place.fields.setdefault(entry.name, []).append(here)
        held, repeated = schema.value_of(message, field), schema.is_repeated(field)
        if not isinstance(entry.value, Scalar):
            block = held.add() if repeated else held
            block.SetInParent()
            self.bind(entry.value, block, here)
        elif repeated:
            held.append(text_values.convert(field, entry.value))
        else:
            setattr(message, field.name, text_values.convert(field, entry.value))

    def _is_ignored(self, entry: Entry, message: Message, here: Place) -> bool:
        """A fork's field, or a fork's engine, that cannot change a result. One warning a file."""
        field = find_field(message, entry.name)
        if field is None and unsupported_forks.changes_precision(message.DESCRIPTOR.name, entry):
            if _PRECISION not in self._ignored:
                self._ignored.add(_PRECISION)
                glog.warn(
                    f"{here}: {entry.name} sets a fork's precision. Everything is computed in "
                    "float32 here, so the results differ from the fork's by its rounding."
                )
            return True
        if field is None:
            ignored = unsupported_forks.changes_nothing(message.DESCRIPTOR.name, entry)
        else:
            ignored = (
                entry.name == "engine"
                and isinstance(entry.value, Scalar)
                and entry.value.kind == "name"
                and entry.value.text not in ("DEFAULT", "CAFFE", "CUDNN")
                and field.enum_type is not None
            )
        if ignored and entry.name not in self._ignored:
            self._ignored.add(entry.name)
            glog.warn(
                f"{here}: this {entry.name} is a fork's. It changes no result, and is ignored."
            )
        return ignored


def _with_one_device(entries: list[Entry], path: str) -> list[Entry]:
    """TSN lists a device for each process of MPI. A single process takes the first."""
    listed = [entry for entry in entries if entry.name == "device_id" and entry.listed]
    if not listed:
        return entries
    ids = ",".join(entry.value.text for entry in listed if isinstance(entry.value, Scalar))
    if listed[1:]:
        glog.warn(
            f"{Place(path, listed[0].line)}: of a list in device_id only the first counts, as in "
            f"TSN without MPI. For a worker on each, pass --gpu {ids}."
        )
    return [*(entry for entry in entries if entry not in listed), listed[0]._replace(listed=False)]


def _field_for(entry: Entry, message: Message, place: Place) -> Field:
    field = find_field(message, entry.name)
    if field is None:
        hint = (
            unsupported_forks.origin(entry.name)
            or did_you_mean(entry.name, message.DESCRIPTOR.fields_by_name)
            or " It may be misplaced, or belong to a fork."
        )
        raise DefinitionError(f'{message.DESCRIPTOR.name} has no field "{entry.name}".{hint}')
    if not schema.is_repeated(field):
        if entry.listed:
            raise DefinitionError(f"{entry.name} takes one value, not a list.")
        if entry.name in place.fields:
            first = place.of(entry.name).line
            raise DefinitionError(f"{entry.name} is already set on line {first}. Keep only one.")
    if field.message_type and isinstance(entry.value, Scalar):
        raise DefinitionError(f"{entry.name} takes a block in braces, not a single value.")
    if not field.message_type and isinstance(entry.value, list):
        raise DefinitionError(f"{entry.name} takes a single value, not a block in braces.")
    return field
