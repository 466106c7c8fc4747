"""Definitions that need not be read before a start, since the insert checks that they hold."""

from typing import NamedTuple

from ...store.definitions import DefinitionRow
from ..runtime import Runtime
from ..state.program import Program

_MOST = 2000


class Published(NamedTuple):
    definition: DefinitionRow
    program: Program


class Remembered:
    def __init__(self, _runtime: Runtime) -> None:
        self._kept: dict[tuple[str, str], Published] = {}

    def find(self, key: str, owner: str) -> Published | None:
        return self._kept.get((key, owner)) or self._kept.get((key, ""))

    def note(self, published: Published) -> None:
        """Not one whose start may be decided without an insert."""
        definition, graph = published.definition, published.program.graph
        if not (graph.one_per_subject or graph.debounce or "condition" in graph.trigger.config):
            if len(self._kept) >= _MOST:
                self._kept.clear()
            self._kept[definition.key, definition.owner] = published

    def forget(self, published: Published) -> None:
        self._kept.pop((published.definition.key, published.definition.owner), None)
