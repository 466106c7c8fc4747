"""What validation asks of the application around a graph."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from ..fields import Field


@dataclass(frozen=True, slots=True)
class ChildDefinition:
    """A definition that a graph starts. `graph` is its published one, if it has one."""

    subject_type: str | None
    graph: dict[str, Any] | None


class Lookup(Protocol):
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
