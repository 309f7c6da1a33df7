"""Train unchanged Caffe recipes on PyTorch: same files, same seed, same log.

`__init__.pyi` lists the whole public interface. Submodules may change at any time.
"""

import importlib
from types import FunctionType

import lazy_loader

from pycaffe_lite import errors as _errors
from pycaffe_lite.pycaffe import aliases as _aliases
from pycaffe_lite.runtime import cpu_quota as _cpu_quota

_aliases.install()
_cpu_quota.limit_threads()

# Each name is imported on first use: torch takes seconds to load, and `--help` should not wait.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name in _aliases.MODULES or name == "dnn":
        return importlib.import_module(f"{__name__}.{name}")
    with _errors.reporting_memory():
        found = _load(name)
    if isinstance(found, FunctionType):
        found = _errors.reporting_memory()(found)
        found.__module__ = __name__  # That is where pickle looks for it.
    globals()[name] = found
    return found
