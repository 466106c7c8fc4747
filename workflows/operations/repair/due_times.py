"""When an instance's live step is due, as a worker has worked it out or will."""

from datetime import datetime
from typing import Any, NamedTuple

from ...db.connect import DatabaseUnavailable
from ...db.transaction import Transaction
from ...engine.execute.attempt import Attempt, trigger_output
from ...engine.execute.waits import first_escalation
from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...language.values import paths_read
from ...steps.delay import Delay
from ...steps.events import Events
from ...steps.results import Wait
from ...steps.wait import WaitStep
from ...store import instances
from ...store.instances import Instance
from ...store.rows import Waiting, names_of
from ...subjects.sources import Reader

WAITING_TYPES = (Delay.key, WaitStep.key, Events.key)  # those that wait without a side effect


class Due(NamedTuple):
    at: datetime | None = None  # when a delay ends, a wait times out or a request expires
    escalation_at: datetime | None = None  # of the next level, if that comes first
    error: str | None = None  # why these cannot be told


def due(runtime: Runtime, tx: Transaction, instance: Instance, now: datetime) -> Due:
    """Writes nothing. What is worked out here for a time that has passed is due `now`."""
    origin, state = instance
    program = runtime.program(tx, origin.version_id)
    node = program.graph.nodes[state.node]
    if state.ended_at or state.signal or node.type == "trigger":
        return Due()
    if state.wait and not node.escalations:
        return Due(_end_of(state.wait))
    if not (state.wait or node.type in WAITING_TYPES):
        return Due()
    attempt = _Rehearsal(runtime, tx, instance, now)
    try:
        with attempt.entered():
            return attempt.due()
    except DatabaseUnavailable:
        raise
    except StepwellError as error:
        return Due(error=str(error))


def _end_of(wait: Waiting | Wait) -> datetime | None:
    is_request = (wait.event or "").startswith("@")  # whose `until` only has it counted again
    times = (None if is_request else wait.until, wait.timeout_at)
    return min(filter(None, times), default=None)


class _Rehearsal(Attempt):
    """Of a step without side effects, at a fixed time. It reads through the move's transaction."""

    def __init__(
        self, runtime: Runtime, tx: Transaction, instance: Instance, now: datetime
    ) -> None:
        super().__init__(runtime, runtime.program(tx, instance.origin.version_id), *instance, {})
        self.reader.release()
        self.reader, self._tx, self._now = Reader(runtime.database, tx), tx, now

    def now(self) -> datetime:
        return self._now

    def due(self) -> Due:
        state, step = self.state, self.runtime.catalogue.get(self.node.type)
        if state.wait:
            at = _end_of(state.wait)
        else:
            assert step is not None
            if any(path.startswith("subject.") for path in paths_read(self.node.config)):
                self.load_subject()
            result = step.handle(self.context())
            if not isinstance(result, Wait):
                return Due(self._now)
            at = (end := _end_of(result)) and max(end, self._now)
        level = state.escalation and state.escalation.due_at
        if (first := first_escalation(self)) and first.due_at:
            level = max(first.due_at, self._now)
        return Due(at, level if level and not (at and at <= level) else None)

    def _output(self, node_id: str) -> dict[str, Any] | None:
        if node_id == self.program.graph.trigger.id:
            return trigger_output(self.origin)
        names = names_of(self.origin, node_id)
        found = (instances.latest_output(self._tx, self.state.id, name) for name in names)
        return next((each for each in found if each is not None), None)
