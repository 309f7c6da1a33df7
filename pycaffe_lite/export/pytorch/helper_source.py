"""Complete a generated file with the definitions from helpers/ and the imports that it uses."""

from __future__ import annotations

import ast
import functools
import symtable
from collections.abc import Mapping
from importlib import resources

# Each name that a file may use without defining it, with its import, in isort's groups and order.
_IMPORTS = (
    {
        "functools": "import functools",
        "itertools": "import itertools",
        "math": "import math",
        "Callable": "from collections.abc import Callable",
        "Iterable": "from collections.abc import Iterable",
        "Iterator": "from collections.abc import Iterator",
        "Sequence": "from collections.abc import Sequence",
        "Path": "from pathlib import Path",
        "Any": "from typing import Any",
    },
    {
        "cv2": "import cv2",
        "h5py": "import h5py",
        "lmdb": "import lmdb",
        "np": "import numpy as np",
        "plyvel": "import plyvel",
        "torch": "import torch",
        "load_file": "from safetensors.torch import load_file",
        "Tensor": "from torch import Tensor",
        "nn": "from torch import nn",
        "functional": "from torch.nn import functional",
        "DataLoader": "from torch.utils.data import DataLoader",
        "Dataset": "from torch.utils.data import Dataset",
    },
)


@functools.cache
def definitions() -> Mapping[str, str]:
    """The source of each function and class in helpers/, by name. They are never imported."""
    found = {}
    files = resources.files(__package__).joinpath("helpers").iterdir()
    for file in sorted((x for x in files if x.name.endswith(".py")), key=lambda x: x.name):
        lines = (text := file.read_text(encoding="utf-8")).splitlines()
        for node in ast.parse(text).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                start = min(each.lineno for each in (node, *node.decorator_list))
                kept = (
                    line.partition("  # type:")[0] for line in lines[start - 1 : node.end_lineno]
                )
                found[node.name] = "\n".join(kept)
    return found


def reserved_names() -> set[str]:
    return {"self", "found", *definitions(), *(name for group in _IMPORTS for name in group)}


def completed(docstring: str, body: str, constants: str = "") -> str:
    used, waiting = set[str](), [constants, body]
    while waiting:
        names = _globals(symtable.symtable(waiting.pop(), "exported", "exec"))
        waiting += [definitions()[name] for name in names - used if name in definitions()]
        used |= names
    groups = [_merged([line for name, line in group.items() if name in used]) for group in _IMPORTS]
    end = "\n" * ("\n" in docstring)
    head = "\n\n".join(filter(None, [f'"""{docstring}{end}"""', *groups, constants]))
    helpers = [text for name, text in definitions().items() if name in used]
    return "\n\n\n".join([head, *helpers, body]) + "\n"


def _globals(scope: symtable.SymbolTable) -> set[str]:
    own = {x.get_name() for x in scope.get_symbols() if x.is_global() and x.is_referenced()}
    return own.union(*map(_globals, scope.get_children()))


def _merged(imports: list[str]) -> str:
    """With one line for each module."""
    lines: dict[str, list[str]] = {}
    for line in imports:
        start, _, name = line.rpartition(" ")
        lines.setdefault(start if line.startswith("from") else line, []).append(name)
    return "\n".join(
        f"{start} {', '.join(names)}" if start.startswith("from") else start
        for start, names in lines.items()
    )
