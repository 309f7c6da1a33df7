"""What surrounds a script's call into the engine: the device, the errors, and its arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import ParamSpec

import torch

from pycaffe_lite import glog
from pycaffe_lite.core.blob import update_arrays
from pycaffe_lite.core.context import Context
from pycaffe_lite.core.plugins import load_plugins
from pycaffe_lite.errors import memory_shortage
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.layer_types import REGISTRY
from pycaffe_lite.layer_types.python_layer import PythonLayerError
from pycaffe_lite.pycaffe.process_settings import current
from pycaffe_lite.runtime import machine

_Arguments = ParamSpec("_Arguments")

# Call it before reading a prototxt, which may hold their blocks of options.
load_installed_plugins = functools.cache(load_plugins)


@functools.cache  # So a missing GPU is reported once.
def _device(on_gpu: bool, number: int) -> torch.device:
    return machine.choose_device(str(number) if on_gpu else "", "set_mode_gpu()")


def layer_type_list() -> list[str]:
    """List the layer types that can be run.

    Returns:
        Their names in order, with those of the installed plugins.

    Example:
        >>> "Convolution" in pycaffe_lite.layer_type_list()
        True
    """
    load_installed_plugins()
    return sorted(REGISTRY)


def new_context(dialect: str | None, weights: str | None = None) -> Context:
    return Context(
        current.seeded_stream(),
        _device(current.on_gpu, current.device_id),
        hdf5_shuffler=current.hdf5_shuffler,
        dialect=Dialect(dialect or current.dialect, [weights] if weights else []),
    )


class EngineCall:
    """The block around every call into the engine. At its end, a script's arrays are up to date.

    A tiny net's pass takes little longer than a few nested context managers, so it is one.
    """

    def __init__(self, context: Context) -> None:
        wanted = _device(current.on_gpu, current.device_id)
        if wanted != context.device and context.first_time(f"not on {wanted}"):
            glog.warn(
                f"This net stays on {context.device}, where it was made. To run it on {wanted}, "
                "set the mode and the device before making it."
            )
        self._tuned = (
            None if machine.is_tuned_for(context.device) else machine.tuned_for(context.device)
        )

    def __enter__(self) -> None:
        if self._tuned:
            self._tuned.__enter__()

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self._tuned:
            self._tuned.__exit__(None, None, None)
        try:
            update_arrays()
        except (MemoryError, RuntimeError) as later:
            raise memory_shortage(later) or later from later.__cause__
        if isinstance(error, Exception) and (shortage := memory_shortage(error)):
            raise shortage from error
        if isinstance(error, PythonLayerError) and (own := error.__cause__) is not None:
            own.add_note(str(error))  # As in pycaffe, a script can catch what its layers raise.
            raise own from own.__cause__


def as_callback(function: Callable[_Arguments, object]) -> Callable[_Arguments, None]:
    """For a script's function that the engine is to call."""
    if not callable(function):
        raise TypeError(f"a callback must be a function, not {type(function).__name__}")

    def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> None:
        update_arrays()
        function(*args, **kwargs)

    return call
