"""Give a running program, such as a notebook's kernel, what `run` gives a script."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats import moves
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.moves import Data
from pycaffe_lite.legacy import caffe_tree, scripts
from pycaffe_lite.legacy.shell import shims
from pycaffe_lite.pycaffe import aliases


def install_as_caffe(
    *,
    dialect: str | None = None,
    plugins: Sequence[str] = (),
    overwrite: bool = False,
    data: Data = (),
) -> None:
    """Make `import caffe` mean this package for the rest of the process, in every module.

    The process gets all that `pycaffe-lite run` adapts: the names that libraries dropped, and
    Caffe's tools for the programs that it starts. Call it before you import the project.

    Args:
        dialect: The fork that all nets follow. By default each net's files decide.
        plugins: Modules or .py files that add layer types.
        overwrite: Let solvers and `Net.save` replace earlier files, and not move them aside.
        data: Where the author's paths are now, as "OLD=NEW" or a list of such.

    Raises:
        DefinitionError: Another `caffe` is imported already, or the dialect or a plugin is wrong.

    Example:
        >>> pycaffe_lite.install_as_caffe()
        >>> import caffe
        >>> caffe.Net is pycaffe_lite.Net
        True
    """
    other = sys.modules.get("caffe")
    if other not in (None, sys.modules[aliases.PACKAGE]):
        raise DefinitionError(f"{other} is imported already. Call install_as_caffe before that.")
    Dialect(dialect)  # A wrong name is refused before anything is changed.
    plugins = [plugins] if isinstance(plugins, str) else list(plugins)
    shims.pass_down({"dialect": dialect, "overwrite": overwrite}, plugins, moves.values(data))
    scripts.prepare_process(dialect, plugins, None, overwrite)
    caffe_tree.set_variables(Path("notebook"), "")
