"""What validation asks of the application around a graph."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from ..fields import Field
from ..shapes import Shape

if TYPE_CHECKING:
    from .node_check import NodeCheck


class Configurable(Protocol):
    """A step type or an escalation action, as validation sees it."""

    @property
    def key(self) -> str: ...

    @property
    def shape(self) -> Shape: ...

    def check(self, config: dict[str, Any], check: "NodeCheck") -> None: ...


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


@dataclass(frozen=True, slots=True)
class ChildDefinition:
    """A definition that a graph starts. `graph` is its published one, if it has one."""

    subject_type: str | None
    graph: dict[str, Any] | None


class Lookup(Protocol):
    @property
    def catalogue(self) -> StepCatalogue: ...

    def subject_types(self) -> Collection[str]: ...

    def subject_fields(self, type: str, /) -> Mapping[str, Field]: ...

    def subject_has_owner(self, type: str, /) -> bool: ...

    def owner_fields(self) -> Mapping[str, Field]: ...

    def definition_keys(self) -> Collection[str]:
        """Only asked for a near name, once `definition` has found nothing."""

    def definition(self, key: str, /) -> ChildDefinition | None: ...

    def names(self, kind: str, /) -> Collection[str] | None:
        """The calendars, forms or the like that a graph may name; None if there is no adapter."""

    def allows(self, step_type: str, /) -> bool: ...
