"""The pass that beat asks for several times a second. Any number may run at once.

It runs none of the application's code: it only makes work due and tells workers of it.
"""

import logging
from collections.abc import Callable
from datetime import timedelta

from ..store import due, events, leases, outbox
from ..store.connect import DatabaseUnavailable
from . import commands as c
from . import matching, schedules
from .apply import apply
from .decide import decide
from .runtime import Runtime

log = logging.getLogger("stepwell")

_BATCH = 500
_QUEUE_HEAD = 100
_FIRST_RESEND, _LONGEST_RESEND = timedelta(seconds=2), timedelta(seconds=30)


def sweep(runtime: Runtime) -> bool:
    """Gives whether a duty had more to do than fits in one pass. One's error stops no other."""
    more = False
    for duty in _DUTIES:
        try:
            more |= bool(duty(runtime))
        except DatabaseUnavailable:
            raise
        except Exception as error:
            if getattr(error, "code", None) == "not_migrated":
                raise
            log.exception("The sweep failed at %s", duty.__name__)
    return more


def recover_claims(runtime: Runtime) -> bool:
    with runtime.database.open() as tx:
        leases.expire(tx)
        outbox.free_orphans(tx)
        lost = due.lock_lost(tx, _BATCH)
        if lost:
            now = tx.now()
            programs = [runtime.program(tx, each.origin.version_id) for each in lost]
            pairs = zip(programs, lost, strict=True)
            apply(runtime, tx, [decide(program, *each, c.Lost(), now) for program, each in pairs])
    return len(lost) == _BATCH


def match_events(runtime: Runtime) -> bool:
    with runtime.database.open() as tx:
        unmatched = events.unmatched(tx, _BATCH)
    for event_id in unmatched:
        matching.match(runtime, event_id)
    return len(unmatched) == _BATCH


def send_due(runtime: Runtime) -> bool:
    with runtime.database.open() as tx:
        hints = due.take_unsent(tx, _BATCH)
    if hints:
        runtime.dispatcher.send(hints)
    return len(hints) == _BATCH


def resend_lost(runtime: Runtime) -> None:
    """Only the head of each queue, at doubling intervals, so that a backlog is not deepened."""
    with runtime.database.open() as tx:
        now = tx.now()
        overdue = [
            each.instance_id
            for each in due.queue_heads(tx, _QUEUE_HEAD)
            if now - each.sent_at
            >= min(max(each.sent_at - each.due_at, _FIRST_RESEND), _LONGEST_RESEND)
        ]
        hints = due.take_again(tx, overdue) if overdue else []
        deliveries = outbox.take_unsent(tx, now - _FIRST_RESEND)
    if hints:
        runtime.dispatcher.send(hints)
    if deliveries:
        runtime.dispatcher.send_outbox()


_DUTIES: tuple[Callable[[Runtime], bool | None], ...] = (
    recover_claims,
    match_events,
    schedules.take_due_slots,
    send_due,
    resend_lost,
)
