"""Events for whoever listens, and signals for one instance."""

import logging
from dataclasses import dataclass, field
from typing import Any

from ...db.connect import DatabaseUnavailable
from ...db.transaction import Transaction
from ...language.errors import StepwellError
from ...store import definitions, events
from ...store.keys import digest, new_id
from ...store.rows import subject_key
from ...subjects.sources import Reader, Subject
from ..runtime import CAUSE, Runtime
from ..state import matching, operations
from . import causes, starts

log = logging.getLogger("stepwell")


@dataclass(slots=True)
class Emitted:
    """`created` is False for a repeated key, which starts and wakes nothing."""

    id: str
    created: bool
    started: list[str] = field(default_factory=list)  # instance ids
    failed: dict[str, StepwellError] = field(default_factory=dict)  # by definition key
    skipped: dict[str, str] = field(default_factory=dict)  # likewise, with the reason
    resumed: int = 0  # the sleeping waits that it woke; known only after the commit


def emit(
    runtime: Runtime,
    tx: Transaction,
    reader: Reader,
    name: str,
    payload: dict[str, Any],
    *,
    subject: Subject | None,
    owner: str,
    key: str | None,
    user: str | None,
) -> Emitted:
    """Store the event with the instances that it starts. One refused start stops no other."""
    chain = causes.next_in_chain(runtime, f'the event "{name}"')
    triggered = definitions.triggered_by(tx, name, owner)
    cause, about = CAUSE.get().ancestor, subject_key(subject.type, subject.id) if subject else ""
    if recurs := causes.recurring(cause, [definition.key for definition in triggered]):
        causes.check_branching(runtime, tx, cause, recurs)
    if triggered:
        tx.atomic()
    emitted = _store(
        runtime,
        tx,
        name,
        owner=owner,
        subject=about,
        payload=payload,
        digest=key and digest(owner, name, key),
        chain=chain,
        provenance=causes.provenance(cause if payload else None, about, owner),
    )
    for definition in triggered if emitted.created else ():
        if definition.subject_type not in ("", subject and subject.type):
            emitted.skipped[definition.key] = "subject_type_mismatch"
            continue
        request = starts.Start(
            definition.key,
            "event",
            owner=owner,
            subject=subject if definition.subject_type else None,
            trigger={"event": name, "payload": payload},
            user=user,
            chain=chain,
            cause=cause,
            event=starts.ByEvent(emitted.id, about, in_cycle=bool(recurs)),
        )
        try:
            started = starts.start(runtime, tx, reader, request)
        except DatabaseUnavailable:
            raise
        except StepwellError as error:
            log.warning("The event %s did not start %s: %s", name, definition.key, error)
            emitted.failed[definition.key] = error
        else:
            if started.id:
                emitted.started.append(started.id)
            elif started.skipped:
                emitted.skipped[definition.key] = started.skipped
    return emitted


def signal(
    runtime: Runtime,
    tx: Transaction,
    instance_id: str,
    name: str,
    payload: dict[str, Any],
    *,
    owner: str | None,
    key: str | None,
) -> Emitted:
    """Keep an event for one instance until a wait of its takes it."""
    origin, state = operations.find(tx, instance_id, owner)
    key_digest = key and digest("signal", instance_id, name, key)
    # A failed instance may be retried, and would then miss the signal.
    if state.status in ("completed", "cancelled"):
        if first := key_digest and events.key_holder(tx, key_digest, runtime.settings.keys_kept):
            return Emitted(first, created=False)
        raise StepwellError("instance_ended", f"instance {instance_id} is {state.status}")
    chain = causes.next_in_chain(runtime, f'the signal "{name}"')
    tx.atomic()
    cause = CAUSE.get().ancestor if payload else None
    about = subject_key(origin.subject_type, origin.subject_id)
    emitted = _store(
        runtime,
        tx,
        name,
        target_id=instance_id,
        payload=payload,
        digest=key_digest,
        chain=chain,
        provenance=causes.provenance(cause, about, origin.owner),
    )
    if emitted.created:
        events.offer(tx, emitted.id, [instance_id])
    return emitted


def _store(runtime: Runtime, tx: Transaction, name: str, **values: Any) -> Emitted:
    event_id = new_id()
    holder = matching.store(runtime, tx, event_id, name, **values)
    emitted = Emitted(holder, created=holder == event_id)

    def match() -> None:
        emitted.resumed = matching.match(runtime, event_id)

    if emitted.created:
        tx.after_commit(match)
    return emitted
