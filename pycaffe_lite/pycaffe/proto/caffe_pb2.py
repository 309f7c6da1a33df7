"""What protoc would make of the schema: a class for each message, and the enums' values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

from pycaffe_lite.formats import schema

DESCRIPTOR = schema.NetParameter.DESCRIPTOR.file

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


def _members() -> dict[str, object]:
    members: dict[str, object] = {}
    for name in DESCRIPTOR.message_types_by_name:
        members[name] = made = schema.message_class(name)
        made.__module__ = __name__  # Pickle looks for it there.
    for name, enum in DESCRIPTOR.enum_types_by_name.items():
        members[name] = EnumTypeWrapper(enum)
        members.update({value.name: value.number for value in enum.values})
    return members


globals().update(_members())
