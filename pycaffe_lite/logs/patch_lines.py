"""The five lines of the caffe-windows patch: their names, labels and form."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from pycaffe_lite.errors import not_one_of
from pycaffe_lite.logs import glog


class PatchLine(NamedTuple):
    name: str
    label: str
    tag: str

    def log(self, values: Iterable[float]) -> None:
        text = f"{self.label}:" + "".join(f"{glog.number(value, 'f')} " for value in values)
        if (
            len(text) > 20
        ):  # The patch's test for an empty line. `scale layer:inf inf ` fails it too.
            glog.caffe(self.tag, text)


PATCH_LINES = (
    PatchLine("blob", "layer blob norm", "sgd_solver.cpp:126"),
    PatchLine("scale", "scale layer", "sgd_solver.cpp:134"),
    PatchLine("parameter", "parameter layer", "sgd_solver.cpp:142"),
    PatchLine("prelu", "prelu slope", "sgd_solver.cpp:150"),
    PatchLine("weight", "weight diff/data", "sgd_solver.cpp:165"),
)


def select(choice: str) -> list[PatchLine]:
    """The lines that a list with commas asks for, by name or by label; or "all", or "none"."""
    groups = {"all": PATCH_LINES, "none": ()} | {line.name: (line,) for line in PATCH_LINES}
    known = groups | {_letters(line.label): (line,) for line in PATCH_LINES}
    chosen: set[PatchLine] = set()
    for word in choice.split(","):
        if _letters(word) not in known:
            raise not_one_of("diagnostics line", word, groups)
        chosen.update(known[_letters(word)])
    return [line for line in PATCH_LINES if line in chosen]


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())
