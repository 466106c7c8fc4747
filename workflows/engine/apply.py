"""The only writer of instance state."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from ..store import events, history, instances, outbox, permits, transitions
from ..store.instances import Instance
from ..store.rows import Hint, State
from ..store.transaction import Transaction
from . import commands as c
from . import matching
from .decide import decide
from .runtime import Runtime


def apply(runtime: Runtime, tx: Transaction, batch: Sequence[c.Transition]) -> dict[str, State]:
    """Write the transitions whose instance has not moved on, and give their stored states."""
    if any(each.runs for each in batch):
        tx.atomic()
    stored = write_batch(runtime, tx, batch)
    runtime.observer.written(tx, [each for each in batch if each.state.id in stored])
    return stored


def write_batch(
    runtime: Runtime, tx: Transaction, batch: Sequence[c.Transition]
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
    written = transitions.write(tx, states, [run for each in batch for run in each.runs])

    stored: dict[str, State] = {}
    hints: list[Hint] = []
    deliveries: list[tuple[str, dict[str, Any]]] = []
    for transition, state in zip(batch, states, strict=True):
        if state.id not in written:
            continue
        for write in transition.writes:
            if isinstance(write, c.Deliver):
                deliveries.append(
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
    if hints:
        tx.after_commit(lambda: runtime.dispatcher.send(hints))
    enqueue(runtime, tx, deliveries)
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
) -> None:
    """Put work in the outbox, to be delivered at least once if `tx` commits: now, or from `at`."""
    outbox.add(tx, entries, at)
    if entries and at is None:
        tx.after_commit(lambda: runtime.dispatcher.send_outbox())


def _is_due(state: State, now: datetime) -> bool:
    return state.due_at is not None and state.due_at <= now


def _write(runtime: Runtime, tx: Transaction, instance_id: str, write: c.Write) -> None:
    match write:
        case c.Subscribe(None):
            events.unsubscribe(tx, instance_id)
        case c.Subscribe(subscription) if subscription:
            events.subscribe(tx, instance_id, subscription)
        case c.TakeEvent(event_id):
            events.take(tx, instance_id, event_id)
        case c.DeclineEvents(event_ids):
            events.decline(tx, instance_id, event_ids)
        case c.Poke(name, subject):
            matching.poke(runtime, tx, name, subject)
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
