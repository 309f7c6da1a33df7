"""Read the two kinds of prototxt, in current syntax whatever their age."""

from __future__ import annotations

from pycaffe_lite.formats import prototxt, schema, upgrade
from pycaffe_lite.formats.place import Located


def read_net(path: str) -> Located:
    net = prototxt.read(path, schema.NetParameter())
    upgrade.upgrade_net(net)
    return net


def read_solver(path: str) -> Located:
    solver = prototxt.read(path, schema.SolverParameter())
    upgrade.upgrade_solver(solver)
    return solver
