"""The layer classes by type and fork, and which of them a definition means."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TypeVar

from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.caffe_pb2 import LayerParameter
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.fork_table import BVLC

PLUGIN = "plugin"  # in place of a fork's name, for a user's own type

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """As a mapping it has one class for each type: the plugin's, or else the first registered.

    Forks give some types several classes. To learn anything of a layer in a net, use `choose`.
    """

    def __init__(self) -> None:
        self._classes: dict[str, dict[str, T]] = {}  # by type, then by fork

    def add(self, kind: str, fork: str, layer_class: T) -> None:
        """Only a plugin may come again, as it does when its file is run a second time."""
        by_fork = self._classes.setdefault(kind, {})
        if fork in by_fork and fork != PLUGIN:
            raise DefinitionError(f'the layer type "{kind}" of {fork} is registered twice.')
        by_fork[fork] = layer_class

    def choose(self, layer: LayerParameter, dialect: Dialect) -> T:
        by_fork = self._classes[layer.type]
        if dialect.uses_plugin(layer.type):
            return by_fork[PLUGIN]
        forks = self.forks(layer.type)
        return by_fork[forks[0] if len(forks) == 1 else dialect.fork_of(layer)]

    def withdraw(self, kind: str) -> None:
        """Forget the type, so that no fork's layer can stand in for a plugin that is missing."""
        self._classes.pop(kind, None)

    def is_replaceable(self, kind: str) -> bool:
        """Whether a plugin may take the type: it is unknown, or only forks have it."""
        return BVLC not in self.forks(kind)

    def forks(self, kind: str) -> list[str]:
        """Those whose layer of this type is built in."""
        return [fork for fork in self._classes.get(kind, ()) if fork != PLUGIN]

    def built_in(self) -> dict[tuple[str, str], T]:
        """Every class but the plugins', by type and fork."""
        return {(kind, x): self._classes[kind][x] for kind in self for x in self.forks(kind)}

    def __getitem__(self, kind: str) -> T:
        by_fork = self._classes[kind]
        return by_fork.get(PLUGIN, next(iter(by_fork.values())))

    def __iter__(self) -> Iterator[str]:
        return iter(self._classes)

    def __len__(self) -> int:
        return len(self._classes)
