"""Where the engine lets a feature watch it. This base sees nothing."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

from ..db.transaction import Transaction
from ..language.graph import Node
from ..store.instances import Instance
from ..store.rows import Origin, State
from .state import commands as c

Execute = Callable[[], c.Outcome]
Trace = Callable[[State, Execute], c.Outcome]  # runs a visit as a task


class Watched(Protocol):
    """An attempt, as far as an observer may look into it."""

    origin: Origin
    state: State
    node: Node
    key_node: str

    def known_data(self) -> tuple[Any, ...]: ...


class Observer:
    def starting(
        self, instance_id: str, definition: str, kind: str
    ) -> AbstractContextManager[str | None]:
        """Around storing an instance. Gives its `Origin.trace`."""
        return nullcontext()

    def claimed(self, tx: Transaction, instance: Instance) -> Instance:
        return instance

    def visit(self, attempt: Watched, execute: Execute, trace: Trace | None) -> c.Outcome:
        """A wait check is no task, and so has no `trace`."""
        return trace(attempt.state, execute) if trace else execute()

    def written(self, tx: Transaction, transitions: Sequence[c.Transition]) -> None:
        """Transitions that will commit with `tx`, or not at all."""

    def committed(self, transitions: Sequence[c.Transition]) -> None:
        """A worker's own transitions, which `written` is not told of."""

    def drained(self) -> None:
        """A process that is no worker has run all that it had, and may now exit."""

    def outgoing(self, transition: c.Transition, payload: dict[str, Any]) -> dict[str, Any]:
        """What the outbox keeps of a payload that a transition gives it."""
        return payload

    def delivering(self, kind: str, payload: dict[str, Any]) -> AbstractContextManager[object]:
        return nullcontext()

    def cancelling(self, attempt: Watched) -> None:
        """The present delivery is this attempt's cancel hook."""

    def undelivered(self, error: Exception, description: str) -> str:
        """The present delivery has failed. Gives the description to keep."""
        return description
