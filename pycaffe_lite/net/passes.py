"""Name the layer in whatever goes wrong in its pass."""

from __future__ import annotations

from collections.abc import Callable

from pycaffe_lite.errors import CaffeError, DefinitionError, memory_shortage
from pycaffe_lite.net import memory
from pycaffe_lite.net.node import Node


class PassError(DefinitionError, RuntimeError):
    """PyTorch has refused what a layer was given."""


def run(node: Node, step: Callable[[], None], what: str = "forward") -> None:
    try:
        step()
    except CaffeError as error:
        raise error.within(node.layer.description) from error.__cause__
    except Exception as error:
        if shortage := memory_shortage(error, memory.advice_on_batches(node)):
            raise shortage.within(node.layer.description) from error
        if not isinstance(error, RuntimeError | IndexError | ValueError | ArithmeticError):
            raise
        groups = {"bottoms": node.bottom, "parameters": node.layer.params, "tops": node.top}
        shapes = (f"{name} {[b.shape for b in blobs]}" for name, blobs in groups.items() if blobs)
        raise PassError(
            f"{node.layer.description}: its {what} failed, with the {', '.join(shapes)}: "
            f"{type(error).__name__}: {error}"
        ) from error
