"""The only writer of instance state."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from ...db.transaction import Transaction
from ...store import events, history, instances, outbox, permits, transitions
from ...store.instances import Instance
from ...store.rows import Hint, State, Subscription
from ..runtime import Runtime
from . import commands as c
from . import matching
from .decide import decide


def apply(runtime: Runtime, tx: Transaction, batch: Sequence[c.Transition]) -> dict[str, State]:
    """Write the transitions whose instance has not moved on, and give their stored states."""
    if any(each.runs for each in batch):
        tx.atomic()
    stored = write_batch(runtime, tx, batch)
    runtime.observer.written(tx, [each for each in batch if each.state.id in stored])
    return stored


def write_batch(
    runtime: Runtime, tx: Transaction, batch: Sequence[c.Transition], *, running_on: bool = False
) -> dict[str, State]:
    """As `apply`, for a worker, which tells the observer itself once it knows what committed.

    Each instance row is locked before its step runs, waits and escalations.
    """
    now = runtime.clock.now()
    states = [
        replace(
            each.state,
            revision=each.state.revision + 1,
            sent_at=now if tx.sees_commit and _is_due(each.state, now) else None,
        )
        for each in batch
    ]
    if any(each.writes for each in batch):
        tx.atomic()
    runs = [run for each in batch for run in each.runs]
    written = transitions.write(tx, states, runs, running_on=running_on)

    stored: dict[str, State] = {}
    hints: list[Hint] = []
    waits = _WaitChanges()
    wakes: dict[tuple[str, str], None] = {}  # children that end together wake their parent once
    deliveries: dict[str, list[tuple[str, dict[str, Any]]]] = {}  # by owner
    for transition, state in zip(batch, states, strict=True):
        if state.id not in written:
            continue
        for write in transition.writes:
            if isinstance(write, c.Subscribe | c.TakeEvent):
                waits.note(state.id, write)
            elif isinstance(write, c.WakeWaiters):
                wakes[write.name, write.subject] = None
            elif isinstance(write, c.Deliver):
                deliveries.setdefault(transition.origin.owner, []).append(
                    (write.kind, runtime.observer.outgoing(transition, write.payload))
                )
            else:
                _write(runtime, tx, state.id, write)
        nudges, state.paused = written[state.id]
        sleeps = state.status == "waiting" or not (state.due_at or state.ended_at)
        woken = sleeps and not state.token and nudges != state.nudges
        if state.sent_at or woken:
            hints.append(Hint(state.id, state.node, state.visit, state.step_type, state.queue))
        state.nudges = nudges
        stored[state.id] = state
    for name, subject in wakes:
        matching.wake_waiters_on_commit(runtime, tx, name, subject)
    waits.write(tx)
    if hints:
        tx.after_commit(lambda: runtime.dispatcher.send(hints))
    for owner, entries in deliveries.items():
        enqueue(runtime, tx, entries, owner=owner)
    return stored


def command(runtime: Runtime, tx: Transaction, instance: Instance, given: c.Command) -> None:
    """Decide and apply for one instance. Unless `tx` has locked it, that may come to nothing."""
    program = runtime.program(tx, instance.origin.version_id)
    apply(runtime, tx, [decide(program, *instance, given, tx.now())])


def enqueue(
    runtime: Runtime,
    tx: Transaction,
    entries: list[tuple[str, dict[str, Any]]],
    at: datetime | None = None,
    *,
    owner: str = "",
) -> None:
    """Put work in the outbox, to be delivered at least once if `tx` commits: now, or from `at`."""
    outbox.add(tx, entries, at, owner)
    if entries and at is None:
        tx.after_commit(lambda: runtime.dispatcher.send_outbox())


class _WaitChanges:
    """A batch's changes to subscriptions and inboxes, gathered into one statement of each kind."""

    def __init__(self) -> None:
        self._ended: list[str] = []
        self._begun: dict[str, list[Subscription]] = {}
        self._taken: list[tuple[str, str]] = []

    def note(self, instance_id: str, write: c.Subscribe | c.TakeEvent) -> None:
        if isinstance(write, c.TakeEvent):
            self._taken.append((instance_id, write.event_id))
        elif write.subscription:
            self._begun.setdefault(instance_id, []).append(write.subscription)
        else:
            self._ended.append(instance_id)
            self._begun.pop(instance_id, None)

    def write(self, tx: Transaction) -> None:
        events.unsubscribe(tx, self._ended)
        if self._begun:
            begun = [(whose, each) for whose, wanted in self._begun.items() for each in wanted]
            events.subscribe(tx, begun)
        if self._taken:
            events.take(tx, self._taken)


def _is_due(state: State, now: datetime) -> bool:
    return state.due_at is not None and state.due_at <= now


def _write(runtime: Runtime, tx: Transaction, instance_id: str, write: c.Write) -> None:
    match write:
        case c.DeclineEvents(event_ids):
            events.decline(tx, instance_id, event_ids)
        case c.ChangeVersion(version_id, renames):
            instances.change_version(tx, instance_id, version_id, renames)
        case c.SpendPermit(tenure, window):
            permits.spend(tx, instance_id, tenure, tx.now() + window)
        case c.FreePermits(tenures):
            runtime.limiter.free(tx, instance_id, tenures)
        case c.LiftDeadline():
            instances.lift_deadline(tx, instance_id)
        case c.LogEscalation(values):
            history.log_escalation(tx, instance_id=instance_id, **values)
