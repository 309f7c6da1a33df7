"""The text of a model's Python file, and its weights."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import safetensors
from safetensors.numpy import save_file

from pycaffe_lite.errors import OutputError
from pycaffe_lite.export.pytorch import emitters, helper_source  # noqa: F401 (it registers them)
from pycaffe_lite.export.pytorch.code import Code, Method
from pycaffe_lite.export.pytorch.spelling import (
    WIDTH,
    escaped,
    identifier,
    literal,
    paragraph,
    quoted,
    wrapped,
)
from pycaffe_lite.formats.blobs import Floats

_MARK = {"exported_by": "pycaffe_lite"}
_INDENT = " " * 8
_TRAIN = '''    def train(self, mode: bool = True) -> "{name}":
        """These layers keep their stored statistics, as the prototxt says."""
        super().train(mode)
{frozen}        return self'''
_LOAD = '''def load(weights: str | Path | None = None) -> {name}:
    """The model in eval mode, by default with the weights beside this file."""
    beside = Path(__file__).resolve().with_suffix(".safetensors")
    model = {name}()
    model.load_state_dict(load_file(weights or beside))
    return model.eval()'''


def class_name(net_name: str) -> str:
    words = re.findall(r"[A-Za-z0-9]+", net_name)
    wish = "".join(word[0].upper() + word[1:] for word in words)
    return identifier(wish, helper_source.reserved_names(), "Net")


def text(name: str, code: Code, methods: Iterable[str], about: Sequence[str]) -> str:
    """`about` has the paragraphs for the top of the file."""
    lines = [f"class {name}(nn.Module):", "    def __init__(self) -> None:"]
    lines.append(f"{_INDENT}super().__init__()")
    for statement, caffes_name in code.members:
        lines += [f"{_INDENT}# In Caffe: {caffes_name}"] * bool(caffes_name)
        lines += wrapped(statement, _INDENT)
    parts = ["\n".join(lines), *methods]
    if code.in_eval:
        frozen = "".join(f"{_INDENT}{member}.eval()\n" for member in dict.fromkeys(code.in_eval))
        parts.append(_TRAIN.format(name=name, frozen=frozen))
    body = "\n\n".join(parts) + "\n\n\n" + _LOAD.format(name=name)
    return helper_source.completed(docstring(about), body)


def docstring(paragraphs: Sequence[str]) -> str:
    """Each line of a paragraph is wrapped by itself."""
    plain = (each.replace('"', "'").split("\n") for each in paragraphs)
    return "\n\n".join("\n".join(paragraph(escaped(line)) for line in lines) for lines in plain)


def method_text(name: str, method: Method, keys: Sequence[str] | None, about: str = "") -> str:
    """With `keys` it returns a dict, and otherwise its one result."""
    arguments = ["self", *(f"{each}: Tensor" for each in method.arguments)]
    end = f") -> {'Tensor' if keys is None else 'dict[str, Tensor]'}:"
    lines = [f"    def {name}({', '.join(arguments)}{end}"]
    if len(lines[0]) > WIDTH:
        listed = [_INDENT + ", ".join(arguments)]
        listed = listed if len(listed[0]) <= WIDTH else [f"{_INDENT}{x}," for x in arguments]
        lines = [f"    def {name}(", *listed, f"    {end}"]
    lines += [f'{_INDENT}"""{about}"""'] * bool(about)
    statements, first = [*method.statements], method.results[0]
    if keys is not None:
        first = literal(dict(zip(map(quoted, keys), method.results, strict=True)))
    elif statements and statements[-1].startswith(f"{first} = "):
        first = statements.pop().partition(" = ")[2]
    for statement in [*statements, f"return {first}"]:
        lines += wrapped(statement, _INDENT)
    return "\n".join(lines)


def write_arrays(path: Path, arrays: Mapping[str, Floats]) -> None:
    """Integers stay integers."""
    kinds = {key: np.float32 if x.dtype.kind == "f" else None for key, x in arrays.items()}
    save_file({key: np.require(x, kinds[key], "C") for key, x in arrays.items()}, path, _MARK)


def write_weights(path: Path, code: Code) -> None:
    write_arrays(path, {key: held.values for key, held in code.state.items()})


def refuse_to_replace(weights: Path) -> None:
    """The user has not named this file, and may have trained the model further into it."""
    try:
        with safetensors.safe_open(weights, "numpy") as file:
            if file.metadata() == _MARK:
                return
    except FileNotFoundError:
        return
    except (OSError, safetensors.SafetensorError):
        pass
    raise OutputError(
        f"the weights would go into {weights}, which exists and is not from such an export. "
        "Move it, or choose another name for the output."
    )
