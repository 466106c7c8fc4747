"""The nodes of a flow, and the edges between them."""

from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from .conditions import Ref, ref
from .values import refusal

Outcome = TypeVar("Outcome", bound=str)
Target = TypeVar("Target", bound="Node[Any]")


class Node(Generic[Outcome]):
    """A node whose outcomes are `Outcome`."""

    def __init__(self, id: str, edges: list[dict[str, str]]) -> None:
        self.id = id
        self._edges = edges  # the flow's

    def on(self, outcome: Outcome, target: "Node[Any]") -> Self:
        """Lead this outcome to `target`. Gives this node, for its next outcome."""
        self._link(outcome, target)
        return self

    if not TYPE_CHECKING:  # so that a type checker refuses the call too

        def then(self, target):
            raise refusal(f"{self.id} has no usual outcome; lead on with .on(outcome, target)")

    def on_error(self, target: "Node[Any]") -> Self:
        """Go on at `target` once this step has failed for good."""
        self._link("error", target)
        return self

    def output(self, path: str = "") -> Ref:
        """This node's latest output, or the value at a dotted path in it."""
        return ref(f"steps.{self.id}.output.{path}".removesuffix("."))

    def _link(self, outcome: str | None, target: "Node[Any]") -> None:
        if not isinstance(target, Node) or target._edges is not self._edges:
            raise refusal(f"an edge from {self.id} must lead to a node of its flow, not {target!r}")
        label = {} if outcome is None else {"outcome": outcome}
        self._edges.append({"from": self.id, "to": target.id, **label})

    def __repr__(self) -> str:
        return f"<node {self.id}>"


class Step(Node[Outcome]):
    """A node with a usual outcome, such as `next` or `received`."""

    def __init__(self, id: str, edges: list[dict[str, str]], usual: str | None) -> None:
        super().__init__(id, edges)
        self._usual = usual

    def then(self, target: Target) -> Target:
        """Lead the usual outcome to `target`. Gives `target`, to go on from there."""
        self._link(self._usual, target)
        return target
