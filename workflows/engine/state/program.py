"""A published version together with this process's step types and settings."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

from ...language.graph import Graph, Node
from ...language.names import ERROR
from ...steps.catalogue import Catalogue
from ..settings import QUEUE, Settings

_LONGEST_PAUSE = 100 * 365 * 86_400


@dataclass(frozen=True, slots=True)
class Program:
    graph: Graph
    owner: str  # of the definition; "" if it is app-wide
    catalogue: Catalogue
    settings: Settings
    listened_to: Container[str]
    logged: dict[str, Any] = field(default_factory=dict)  # by node, each input that never varies

    @property
    def max_steps(self) -> int:
        return min(self.graph.max_steps or self.settings.max_steps, self.settings.max_steps)

    def queue(self, node: Node) -> str:
        step = self.catalogue.get(node.type)
        return (step and step.queue) or QUEUE

    def timeout(self, node: Node) -> float:
        step = self.catalogue.get(node.type)
        return (step and step.timeout) or self.settings.step_timeout

    def priority(self, node: Node) -> int | None:
        """None for the lowest, which keeps the instance out of the index of urgent ones."""
        step = self.catalogue.get(node.type)
        return max(self.graph.priority, step.priority if step else 0) or None

    def catches(self, node: Node) -> bool:
        """Whether a failure takes the node's `error` edge. A type may have that outcome itself."""
        step = self.catalogue.get(node.type)
        return ERROR in node.edges and step is not None and ERROR not in step.outcomes(node.config)

    def max_attempts(self, node: Node) -> int:
        return min(int(self._retry(node, "max_attempts")), self.settings.max_attempts_cap)

    def backoff(self, node: Node, attempts_made: int) -> int:
        """Seconds before the next attempt; the last entry repeats."""
        pauses = self._retry(node, "backoff")
        return min(int(pauses[min(attempts_made, len(pauses)) - 1]), _LONGEST_PAUSE)

    def _retry(self, node: Node, key: str) -> Any:
        step = self.catalogue.get(node.type)
        return (
            node.retry.get(key)
            or self.graph.retry.get(key)
            or (step and step.retry.get(key))
            or getattr(self.settings, key)
        )
