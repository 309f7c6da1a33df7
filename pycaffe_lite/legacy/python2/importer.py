"""Keep the version of each project, and translate the modules that are Python 2 as they load.

A process calls `install` once, `decide` with its main source, and then `compile_source` or
`run_cell`. The modules that it imports follow by themselves.
"""

from __future__ import annotations

import multiprocessing
import os
import runpy
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from pycaffe_lite.core.user_modules import import_users
from pycaffe_lite.errors import not_one_of
from pycaffe_lite.legacy import adapted, old_libraries
from pycaffe_lite.legacy.python2 import evidence

FOLDER = str(Path(__file__).parent)
VARIABLE = "PYCAFFE_LITE_PYTHON"  # It overrules the evidence. `run --python` sets it.


@dataclass
class State:
    main: int | None = None  # the version of the script, under `run`
    projects: dict[Path, int | None] = field(default_factory=dict)  # by top folder
    has_translated: bool = False


state = State()


def _forced() -> int | None:
    given = os.environ.get(VARIABLE)
    if given and given not in ("2", "3"):
        raise not_one_of(VARIABLE, given, ("2", "3"))
    return int(given) if given else None


def _known(source: bytes) -> int | None:
    """What only Python 3 can run is never translated, so a new script can use old modules."""
    forced = _forced()
    certain = 3 if forced == 3 else evidence.certain_version(source)
    return 3 if certain == 3 else forced or certain


def install() -> None:
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _FINDER)


def resume(parents: State) -> None:
    """Go on in a spawned child, which is about to load the script with `runpy.run_path`."""
    vars(state).update(vars(parents))
    run_path = runpy.run_path

    def run_script(path: str, run_name: str) -> dict[str, Any]:
        vars(runpy)["run_path"] = run_path
        code = compile_source(Path(path).read_bytes(), path)
        return dict(vars(runpy)["_run_module_code"](code, None, run_name, None, "", path))

    if state.main == 2:
        vars(runpy)["run_path"] = run_script


def import_layer(name: str) -> ModuleType:
    """The module of a Python layer. One of Python 2 may import more when it is called."""
    old_libraries.restore()
    was_installed = _FINDER in sys.meta_path
    install()
    try:
        return import_users(name, adapt)
    finally:
        if state.has_translated and state.main is None:
            adapted.report()
        elif not was_installed:
            sys.meta_path.remove(_FINDER)


def decide(source: bytes, path: Path, declared: int | None = None) -> None:
    """Settle the version of the main source and its project.

    For a source that has no file, `path` is any name in the working directory. `declared` is
    what a notebook says of its kernel.
    """
    path = path.resolve()
    state.main = _known(source) or declared or evidence.version(source, path) or 3
    state.projects[evidence.top_folder(path.parent)] = state.main
    if state.main == 2 and not np.__version__.startswith("1."):
        np.set_printoptions(legacy="1.25")  # The repr of a scalar is 0.5, not np.float32(0.5).
    if state.main == 2 and sys.platform == "linux" and sys.version_info >= (3, 14):
        multiprocessing.set_start_method("fork", force=True)  # Old scripts have no main guard.


def compile_source(source: bytes, filename: str) -> CodeType:
    """Code for `exec`, in the version that `decide` gave."""
    if state.main == 2:
        return _runtime().module_code(source, filename)  # type: ignore[no-any-return]
    return compile(source, filename, "exec", dont_inherit=True)


def run_cell(source: str, filename: str, names: dict[str, Any]) -> object:
    """Run Python 2. Returns the value of the last statement, if that is an expression."""
    return _runtime().run_cell(source, filename, names)


def _runtime() -> ModuleType:
    from pycaffe_lite.legacy.python2 import runtime

    if not state.has_translated:  # A child leaves the note to its parent.
        adapted.note("Python 2")
    state.has_translated = True
    old_libraries.python2 = state.main != 3
    return runtime


def _is_python_2(path: Path) -> bool:
    if evidence.is_installed(path):
        return False
    source = evidence.read(path)
    if state.main == 3 and not (state.has_translated or _forced()):
        return evidence.needs_python_2(source)  # All that Python 3 can run stays as it is.
    top, known = evidence.top_folder(path.parent), _known(source)
    if state.main == 3:
        return (known or evidence.version(source, path)) == 2
    if not state.projects.get(top):
        state.projects[top] = known or evidence.version(source, path)
    # Where nothing tells, it goes with the code that imports it.
    return (known or state.projects[top] or state.main or (2 if state.has_translated else 3)) == 2


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str | None) -> CodeType:
        """No bytecode is read or written."""
        code: CodeType = _runtime().module_code(self.get_data(self.path), self.path)
        return code


def adapt(spec: ModuleSpec | None) -> ModuleSpec | None:
    """Have a module of Python 2 translated when it loads."""
    if spec and spec.origin and type(spec.loader) is SourceFileLoader:
        path = Path(spec.origin)
        if not evidence.is_installed(path) and _is_python_2(path.resolve()):
            spec.loader = _Loader(spec.name, spec.origin)
    return spec


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        return adapt(PathFinder.find_spec(name, path, target))


_FINDER = _Finder()
