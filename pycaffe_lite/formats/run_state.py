"""What a run needs, beyond Caffe's solver state, to go on exactly where it was.

It is a tree of dicts, lists, numbers, strings and arrays. Stored, it is a CRC-32 in eight hex
digits and then JSON, which holds the version. There an array has the form
{"array": type, "shape": [...], "base64": ...}.
"""

from __future__ import annotations

import base64
import json
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol, TypeAlias

import numpy as np

from pycaffe_lite.errors import WeightsError

VERSION = 1

State: TypeAlias = dict[str, Any]

_ARRAY_TYPE = re.compile(r"[<|][biuf][1248]")


class LaterVersionError(WeightsError):
    """The record is whole, but a later release wrote it."""


class Stateful(Protocol):
    def save(self) -> State:
        """What it returns never changes afterwards."""

    def load(self, state: State) -> None:
        """Raises a DataError if the state is from other data."""


def save_all(parts: Mapping[str, Stateful]) -> State:
    return {name: part.save() for name, part in parts.items()}


def load_all(parts: Mapping[str, Stateful], state: State) -> None:
    """A part that the state lacks, such as a shuffle that is new, stays at its start."""
    for name, part in parts.items():
        if name in state:
            part.load(state[name])


def encode(state: State) -> bytes:
    text = json.dumps({"version": VERSION} | state, default=_encode_array).encode()
    return b"%08x" % zlib.crc32(text) + text


def decode(content: bytes) -> State:
    if content[:8] != b"%08x" % zlib.crc32(content[8:]):
        raise WeightsError("its record of the run is damaged: the checksum does not match.")
    with checked():
        state: State = json.loads(content[8:], object_hook=_decode_array)
        if (version := state.pop("version")) != VERSION:
            raise LaterVersionError(
                f"its record of the run has the version {version}, and this pycaffe_lite reads "
                f"{VERSION}. Upgrade, or resume without that record: --resume_as_caffe."
            )
    return state


@contextmanager
def checked(path: str = "") -> Iterator[None]:
    """For code that reads a state, which is from a file and may have any form."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as e:
        invalid = WeightsError(f"its record of the run is not valid: {e!r}.")
        raise invalid.within(path) if path else invalid from e


def _encode_array(value: Any) -> State:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"a snapshot cannot hold a {type(value).__name__}")
    array = np.asarray(value, value.dtype.newbyteorder("<"))
    content = base64.b64encode(array.tobytes()).decode()
    return {"array": array.dtype.str, "shape": array.shape, "base64": content}


def _decode_array(found: State) -> Any:
    if found.keys() != {"array", "shape", "base64"}:
        return found
    if not _ARRAY_TYPE.fullmatch(found["array"]):
        raise ValueError(f"an array has the type {found['array']}")
    values = np.frombuffer(base64.b64decode(found["base64"]), found["array"])
    return values.reshape(found["shape"]).copy()
