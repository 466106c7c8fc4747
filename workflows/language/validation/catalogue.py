"""Step types and escalation actions, as validation sees them."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, Protocol

from ..shapes import Shape
from .lookup import Lookup
from .node_check import NodeCheck


class Configurable(Protocol):
    """A step type or an escalation action."""

    @property
    def key(self) -> str: ...

    @property
    def shape(self) -> Shape: ...

    def check(self, config: dict[str, Any], check: NodeCheck) -> None: ...


class Action(Configurable, Protocol):
    @property
    def only_on(self) -> str | None: ...


class NodeType(Configurable, Protocol):
    @property
    def missing_adapter(self) -> str | None: ...

    @property
    def can_fail(self) -> bool: ...

    @property
    def takes_escalations(self) -> bool: ...

    @property
    def own_actions(self) -> Collection[str]: ...

    @property
    def outcomes_vary(self) -> bool: ...

    @property
    def optional_outcomes(self) -> Collection[str]: ...

    def outcomes(self, config: Mapping[str, Any]) -> tuple[str, ...]: ...

    def breaks_cycle(self, config: Mapping[str, Any], outcome: str) -> bool: ...


class StepCatalogue(Protocol):
    def get(self, key: str) -> NodeType | None: ...

    def __iter__(self) -> Iterator[NodeType]: ...

    @property
    def actions(self) -> Mapping[str, Action]: ...


class Application(Lookup, Protocol):
    """All that validating a whole graph needs."""

    @property
    def catalogue(self) -> StepCatalogue: ...
