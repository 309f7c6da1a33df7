"""Pictures of nets. They need neither torch nor Graphviz."""

from __future__ import annotations

from pathlib import Path

from pycaffe_lite.drawing import graph, placement, render
from pycaffe_lite.errors import DefinitionError, not_one_of
from pycaffe_lite.formats import files, prototxt, schema, upgrade

_SUFFIXES = (".svg", ".png", ".jpg", ".jpeg", ".dot", ".gv")


def draw(model: str, output: str, direction: str, phase: str) -> None:
    suffix = Path(output).suffix.lower()
    if suffix not in _SUFFIXES:
        raise not_one_of("picture suffix", suffix, _SUFFIXES).within(output)
    net = prototxt.read(model, schema.NetParameter(), faults=[])  # A fork's fields draw nothing.
    upgrade.upgrade_net(net)
    picture = graph.of_net(net.message, phase)
    if not picture.boxes:
        raise DefinitionError(f"{model} has no layer to draw.")
    if suffix in (".dot", ".gv"):
        content = render.dot(picture, direction).encode()
    elif suffix == ".svg":
        content = render.svg(placement.place(picture, direction)).encode()
    else:
        content = render.pixels(placement.place(picture, direction), suffix)
    with files.replacing(output) as partial:
        partial.write_bytes(content)
