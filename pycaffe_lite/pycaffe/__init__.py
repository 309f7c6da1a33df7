"""pycaffe's interface, thin, over the engine. Scripts reach it by the names in `aliases.py`."""

import importlib


def __getattr__(name: str) -> object:
    """pycaffe has a module of this name too, from which scripts import `Net` and the solvers."""
    if not name[0].isupper():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}._caffe"), name)
