"""Bringing committed events and committed waits together.

An event commits unmatched. Matching then offers it to the waits that have committed, while a wait
that commits later looks at the stored events itself, so the two meet in either order.
"""

import time
from functools import partial
from typing import Any

from ...db.transaction import Transaction
from ...language.correlation import payload_correlation
from ...store import events, instances
from ...store.keys import new_id
from ...store.rows import Provenance, Subscription
from ..runtime import Runtime

# Past this many woken instances the sweep sends the messages, and the emitter is not kept waiting.
_SENT_AT_ONCE = 200
_QUICK_TRIES = 4


class _UsualPaths:
    def __init__(self, _runtime: Runtime) -> None:
        self.by_name: dict[str, str] = {}


def store(
    runtime: Runtime,
    tx: Transaction,
    event_id: str,
    name: str,
    *,
    owner: str = "",
    subject: str = "",
    target_id: str | None = None,
    payload: dict[str, Any] | None = None,
    digest: str | None = None,
    chain: int = 0,
    provenance: Provenance = Provenance(),  # noqa: B008
) -> str:
    """Gives `event_id`, or the id of the first event with this digest."""
    values = {
        "id": event_id,
        "name": name,
        "owner": owner,
        "subject": subject,
        "target_id": target_id,
        "payload": payload or {},
        "digest": digest,
        "chain": chain,
        **provenance._asdict(),
    }
    return events.insert(tx, values, runtime.settings.keys_kept)


def wake_waiters_on_commit(runtime: Runtime, tx: Transaction, name: str, subject: str) -> None:
    """Store one of the engine's own events. It only wakes waits, and is gone once it has."""
    event_id = store(runtime, tx, new_id(), name, subject=subject)
    tx.after_commit(lambda: match(runtime, event_id))


def tell(
    runtime: Runtime, tx: Transaction, instance_id: str, name: str, payload: dict[str, Any]
) -> None:
    """Store a feature's signal for one instance. Its name begins with "@", as no caller's can."""
    tx.atomic()
    event_id = store(runtime, tx, new_id(), name, target_id=instance_id, payload=payload)
    events.offer(tx, event_id, [instance_id])
    tx.after_commit(lambda: match(runtime, event_id))


def match(runtime: Runtime, event_id: str) -> int:
    """Gives the number of sleeping instances that the event woke."""
    return try_to_match(runtime, event_id) or 0


def try_to_match(runtime: Runtime, event_id: str) -> int | None:
    """As `match`; None if the event has been matched, or another transaction has it."""
    with runtime.database.open() as tx:
        begun = events.begin_matching(tx, event_id, runtime.local(_UsualPaths).by_name)
        if begun is None:
            return None
        event, paths = begun
        if event.name == events.LOCKED and event.target_id:
            events.discard(tx, event.id)
            return wake(runtime, tx, [event.target_id], event.chain + 1)
        if event.name.startswith("@") and not event.target_id:
            events.discard(tx, event.id)
            return wake_waiters(runtime, tx, event.name, event.subject)
        if event.target_id:
            waiting = [event.target_id] if events.is_awaited(tx, event) else []
        else:
            waiting = []
            for path in paths:
                key = path and payload_correlation(event.payload, path)
                if key is not None:
                    waiting += events.offer_to_waiters(tx, event, path, key)
        return wake(runtime, tx, waiting)


def wake_waiters(runtime: Runtime, tx: Transaction, name: str, subject: str) -> int:
    """For a change that has committed already."""
    return wake(runtime, tx, events.waiters(tx, Subscription(name, "", subject)))


def wake(runtime: Runtime, tx: Transaction, instance_ids: list[str], tries: int = 1) -> int:
    """An instance that is locked gets an event of its own, to be woken as soon as it is free."""
    if not instance_ids:
        return 0
    woken = instances.wake(tx, instance_ids, sent=len(instance_ids) <= _SENT_AT_ONCE)
    if woken.hints:
        tx.after_commit(lambda: runtime.dispatcher.send(woken.hints))
    for instance_id in woken.locked:
        event_id = store(runtime, tx, new_id(), events.LOCKED, target_id=instance_id, chain=tries)
        if tries < _QUICK_TRIES and len(woken.locked) <= _QUICK_TRIES:
            tx.after_commit(partial(_match_shortly, runtime, event_id))
    return woken.were_asleep


def _match_shortly(runtime: Runtime, event_id: str) -> None:
    """Most locks are a worker's, and gone in a moment. The rest are left to the sweep."""
    time.sleep(0.002)
    match(runtime, event_id)
