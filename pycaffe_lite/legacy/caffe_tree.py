"""Stand in for the source tree of Caffe, which scripts look for by `CAFFE_ROOT` and its like."""

from __future__ import annotations

import os
import re
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from pycaffe_lite.legacy import adapted
from pycaffe_lite.legacy.python2 import importer

_SET_BY_US = "PYCAFFE_LITE_ROOTS"
_NAMES = ("CAFFE_ROOT", "CAFFE_HOME", "CAFFE_DIR", "CAFFE_PATH")
# The script has a plan of its own for a variable that is not set, or removes the whole folder.
_LEAVE_UNSET = (
    r"\$\{NAME:?[-=]|(get|getenv|setdefault)\(\s*.NAME.\s*,|-z\s+\W*NAME\b[^\n]*(\n[^\n]*)?\bNAME="
    r"|\b(rm|mv|rmtree)\b[^\n]*NAME[\]})\"'/*]*(\s|;|$)"
)


def _root(script: Path) -> Path:
    """The Caffe tree that the script lies in, or else the working directory."""
    trees = (f for f in script.absolute().parents if (f / "src/caffe/proto").is_dir())
    return next(trees, Path.cwd())


def set_variables(script: Path, text: str) -> None:
    """Those that the user has set stay as they are."""
    ours = os.environ.get(_SET_BY_US, "").split()
    for name in _NAMES:
        if name in os.environ and name not in ours:
            continue
        if re.search(_LEAVE_UNSET.replace("NAME", name), text):
            if os.environ.get(name) == os.environ.get(f"{_SET_BY_US}_VALUE"):
                os.environ.pop(name, None)
            continue
        is_read = bool(re.search(rf"[$'\"{{]{name}\b", text)) and f"{name}=" not in text
        if name not in os.environ and (is_read or name == _NAMES[0]):
            # Scripts add "python" or "/python" to it.
            os.environ[name] = os.environ.setdefault(f"{_SET_BY_US}_VALUE", f"{_root(script)}/")
            os.environ[_SET_BY_US] = " ".join(ours := [*ours, name])
            if is_read:
                adapted.note(f"{name} is {os.environ[name]}")


class _ForksModules:
    """Finds the modules that a fork has added to pycaffe, such as SSD's `caffe.model_libs`."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name.rpartition(".")[0] != "caffe":
            return None
        places = [*sys.path, str(Path(os.environ.get(_NAMES[0], "."), "python"))]
        folders = [str(Path(place, "caffe")) for place in places]
        return importer.adapt(PathFinder.find_spec(name, folders))


_FINDER = _ForksModules()


def find_added_modules() -> None:
    if _FINDER not in sys.meta_path:
        sys.meta_path.append(_FINDER)
