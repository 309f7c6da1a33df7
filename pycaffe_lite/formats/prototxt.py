"""Read a prototxt into a message, keeping the line of every field."""

from __future__ import annotations

from pycaffe_lite.errors import DefinitionError, did_you_mean
from pycaffe_lite.formats import files, schema, text_syntax, text_values
from pycaffe_lite.formats.place import Located, Place
from pycaffe_lite.formats.schema import Field, Message
from pycaffe_lite.formats.text_syntax import Entry, Scalar

_MOST_FAULTS = 10
_NET_FIELDS = {"layer", "layers"}
_SOLVER_FIELDS = {"net", "train_net", "net_param", "base_lr", "max_iter"}


def read(path: str, message: Message) -> Located:
    """Fill the empty `message` from a file."""
    return parse(files.read_text(path, DefinitionError), message, path)


def parse(text: str, message: Message, path: str = "<text>") -> Located:
    entries = text_syntax.parse(text, path)
    _refuse_other_kind_of_file(entries, message, path)
    place = Place(path)
    faults: list[str] = []
    _bind(entries, message, place, faults)
    if len(faults) > _MOST_FAULTS:
        faults[_MOST_FAULTS:] = [f"... and {len(faults) - _MOST_FAULTS} more."]
    if faults:
        raise DefinitionError("\n".join(faults))
    return Located(message, place)


def _refuse_other_kind_of_file(entries: list[Entry], message: Message, path: str) -> None:
    names = {entry.name for entry in entries}
    is_net, is_solver = bool(names & _NET_FIELDS), bool(names & _SOLVER_FIELDS)
    if isinstance(message, schema.SolverParameter) and is_net and not is_solver:
        raise DefinitionError(
            f'{path} defines a net, where a solver is needed: a file with `net: "{path}"`, '
            "base_lr, lr_policy and max_iter."
        )
    if isinstance(message, schema.NetParameter) and is_solver and not is_net:
        raise DefinitionError(f"{path} defines a solver, where a net is needed.")


def _bind(entries: list[Entry], message: Message, place: Place, faults: list[str]) -> None:
    """Set the fields of `message`, and add a line to `faults` for each that cannot be set."""
    for entry in entries:
        here = Place(place.path, entry.line)
        try:
            field = _field_for(entry, message, place)
            if entry.value is None:
                continue
            place.fields.setdefault(entry.name, []).append(here)
            if isinstance(entry.value, Scalar):
                _set(message, field, text_values.convert(field, entry.value))
            else:
                _bind(entry.value, _add_block(message, field), here, faults)
        except DefinitionError as error:
            faults.append(f"{here}: {error}")
    if not faults and (missing := message.FindInitializationErrors()):
        faults.append(f"{place}: {message.DESCRIPTOR.name} needs {' and '.join(missing)}.")


def _field_for(entry: Entry, message: Message, place: Place) -> Field:
    known = message.DESCRIPTOR.fields_by_name
    if entry.name not in known:
        hint = did_you_mean(entry.name, known) or " It may be misplaced, or belong to a fork."
        raise DefinitionError(f'{message.DESCRIPTOR.name} has no field "{entry.name}".{hint}')
    field = known[entry.name]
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


def _set(message: Message, field: Field, value: object) -> None:
    if schema.is_repeated(field):
        getattr(message, field.name).append(value)
    else:
        setattr(message, field.name, value)


def _add_block(message: Message, field: Field) -> Message:
    block = getattr(message, field.name)
    if schema.is_repeated(field):
        return block.add()
    block.SetInParent()
    return block
