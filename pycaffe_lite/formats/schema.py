"""The message classes of `proto/caffe.proto`.

They come from a compiled descriptor set in a private pool. Unlike generated `_pb2` code, that works
on every major version of protobuf, and beside another package's `caffe.proto`.
"""

from __future__ import annotations

from importlib import resources
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# The classes are made at run time, so a type checker cannot know their fields.
Message: TypeAlias = Any
Field: TypeAlias = Any

TRAIN, TEST = 0, 1


def _load_pool() -> Any:
    compiled = resources.files(__package__).joinpath("caffe.desc").read_bytes()
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(compiled).file:
        pool.Add(file)
    return pool


_POOL = _load_pool()


def message_class(name: str) -> Any:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"caffe.{name}"))


Datum = message_class("Datum")
FillerParameter = message_class("FillerParameter")
LayerParameter = message_class("LayerParameter")
NetParameter = message_class("NetParameter")
NetState = message_class("NetState")
ParamSpec = message_class("ParamSpec")
SolverParameter = message_class("SolverParameter")


_added: list[descriptor_pb2.FileDescriptorProto] = []
_extensions: dict[str, Field] = {}  # of LayerParameter, by name


def add_extension(file: descriptor_pb2.FileDescriptorProto) -> Field:
    """Add a file that extends LayerParameter by one field. Adding it again does no harm."""
    if file not in _added:  # Protobuf rewrites a default such as 1.0, and then sees two files.
        _POOL.Add(file)
        _added.append(file)
    name = file.extension[0].name
    _extensions[name] = field = _POOL.FindExtensionByName(f"{file.package}.{name}")
    message_factory.GetMessageClass(field.message_type)
    return field


def find_field(message: Message, name: str) -> Field | None:
    extension = _extensions.get(name) if isinstance(message, LayerParameter) else None
    return message.DESCRIPTOR.fields_by_name.get(name, extension)


def clear(message: Message, field: Field) -> None:
    if field.is_extension:
        message.ClearExtension(field)
    else:
        message.ClearField(field.name)


def is_repeated(field: Field) -> bool:
    if hasattr(field, "is_repeated"):  # Newer protobuf has this in place of `label`.
        return bool(field.is_repeated)
    return bool(field.label == field.LABEL_REPEATED)


def copy_of(message: Message) -> Message:
    copy = type(message)()
    copy.CopyFrom(message)
    return copy


def enum_name(message: Message, field: str) -> str:
    """The name of the value that an enum field holds."""
    values = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number
    return str(values[getattr(message, field)].name)
