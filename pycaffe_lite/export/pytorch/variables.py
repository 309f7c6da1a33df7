"""The local variables of one method: blobs' names, and x for what only the next line reads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from pycaffe_lite.export.plan import Step, Value
from pycaffe_lite.export.pytorch.spelling import identifier


class Variables:
    def __init__(
        self, steps: Iterable[Step], results: Iterable[Value], reserved: Iterable[str]
    ) -> None:
        self._results = set(results)
        self._readers: dict[Value, set[int]] = defaultdict(set)  # the ids of those yet to come
        for step in steps:
            for value in step.inputs:
                self._readers[value].add(id(step))
        self._names: dict[Value, str] = {}
        self._holding: dict[str, Value | None] = dict.fromkeys(reserved)

    def __getitem__(self, value: Value) -> str:
        return self._names[value]

    def name(self, value: Value, passing: bool = False) -> str:
        """Give it a variable that holds nothing that is still needed."""
        name = identifier("x" if passing else value.name, self._holding, "blob")
        self._holding[name], self._names[value] = value, name
        return name

    def alias(self, value: Value, member: str) -> None:
        """It needs no variable."""
        self._names[value] = member

    def release(self, step: Step) -> None:
        """It has read its inputs."""
        for value in step.inputs:
            self._readers[value].discard(id(step))
            if not self.is_needed(value) and self._holding.get(self[value]) is value:
                del self._holding[self[value]]

    def is_needed(self, value: Value) -> bool:
        return value in self._results or bool(self._readers[value])

    def is_read_only_by(self, value: Value, step: Step) -> bool:
        return value not in self._results and self._readers[value] == {id(step)}
