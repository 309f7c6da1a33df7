"""Names, values and long lines as a person would write them in Python.

Whatever comes from a user's file passes through `identifier` or `escaped`, and so stays text.
"""

from __future__ import annotations

import ast
import builtins
import keyword
import math
import re
import textwrap
from collections.abc import Container, Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

WIDTH = 88
# Linters take the last three for digits.
KEYWORDS = frozenset({*keyword.kwlist, *dir(builtins), "l", "I", "O"})


def identifier(name: str, taken: Container[str], fallback: str) -> str:
    """The name with _ for all else than ASCII letters and digits, and a number if it is taken."""
    base = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:60]
    if not base[:1].isalpha():
        base = f"{fallback}_{base}".rstrip("_")
    base += "_" * (base in KEYWORDS)
    found, count = base, 1
    while found in taken:
        count += 1
        found = f"{base.rstrip('_')}_{count}"
    return found


def escaped(text: str) -> str:
    """For a string, a docstring or a comment: one line of ASCII, without a bare quote."""
    return text.encode("unicode_escape").decode().replace('"', '\\"')


def quoted(text: str) -> str:
    return f'"{escaped(text)}"'


def literal(value: object) -> str:
    """A string is code already. A float gets the digits of a float32, as the prototxt has it."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating):
        if not math.isfinite(value):
            return {math.inf: "math.inf", -math.inf: "-math.inf"}.get(float(value), "math.nan")
        return repr(float(str(np.float32(value))))
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, Iterable):
        return f"[{', '.join(map(literal, value))}]"
    return str(value)


def call(function: str, *arguments: object, **options: object) -> str:
    """Options that are None are left out."""
    named = (f"{name}={literal(value)}" for name, value in options.items() if value is not None)
    return f"{function}({', '.join([*map(literal, arguments), *named])})"


def unless(value: object, default: object) -> object:
    """For an option of `call` that need not be written."""
    return None if literal(value) == literal(default) else value


def sizes(values: Iterable[int]) -> int | tuple[int, ...]:
    """One number for all axes, if they agree."""
    found = tuple(values)
    return found[0] if len(set(found)) == 1 else found


def paragraph(text: str) -> str:
    """For a docstring. It is broken only at spaces, so no escape is cut in two."""
    return textwrap.fill(text, WIDTH - 3, break_long_words=False, break_on_hyphens=False)


def wrapped(line: str, indent: str = "") -> list[str]:
    """A statement, or an item of a list, broken at its last brackets if it is too long."""
    if len(indent + line) <= WIDTH or not (items := _last_items(line)):
        return [indent + line]
    (start, _), (_, end), inner = items[0], items[-1], f"{indent}    "
    body = [inner + line[start:end]]
    if len(body[0]) > WIDTH or line[start - 1] != "(":
        body = [part for a, b in items for part in wrapped(f"{line[a:b]},", inner)]
    return [indent + line[:start], *body, indent + line[end:].removeprefix(",")]


def _last_items(line: str) -> list[tuple[int, int]]:
    """Where the arguments of the last call stand, or the items of the last list or dict."""
    prefix = re.match(r'(?:return |[\w., ]+ = |\w+=|"(?:[^"\\]|\\.)*": )?', line)
    offset = prefix.end() if prefix else 0
    node = ast.parse(line[offset:].removesuffix(","), mode="eval").body
    while isinstance(node, ast.BinOp | ast.Subscript):
        node = node.right if isinstance(node, ast.BinOp) else node.value
    pairs: Iterable[tuple[Any, Any]] = ()
    if isinstance(node, ast.Call):
        pairs = [(each, each) for each in (*node.args, *node.keywords)]
    elif isinstance(node, ast.List | ast.Tuple):
        pairs = [(each, each) for each in node.elts]
    elif isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
    found = [(offset + a.col_offset, offset + b.end_col_offset) for a, b in pairs if a]
    # An item may have brackets of its own around it, which its position leaves out.
    gaps = {line[end:start] for (_, end), (start, _) in pairwise(found)}
    return found if gaps <= {", "} and found and line[found[0][0] - 1] in "([{" else []
