"""The pass that beat asks for several times a second. Any number may run at once.

It runs none of the application's code: it only makes work due and tells workers of it. And it
waits for no row: a statement passes over locked ones, and a transaction gives up at a lock.
"""

import threading
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cache, partial

from ...db.database import waiting_for_locks
from ...db.transaction import Transaction
from ...language.names import ERROR
from ...store import due, events, leases, outbox
from ...store.floors import Scan
from ...store.instances import Instance
from ..execute.failures import isolated
from ..runtime import Runtime, UnreadableVersion
from ..state import commands as c
from ..state import matching
from ..state.apply import apply
from ..state.decide import decide, put_back
from . import schedules
from .backlog import SweepFloors, work_through
from .outbox import postpone

_BATCH = 500
_CLAIMS = 100
_TURN = 64
_QUEUE_HEAD = 100
_STALL = 2.0  # seconds
_FIRST_RESEND, _LONGEST_RESEND = timedelta(seconds=2), timedelta(seconds=30)


class _Stalls:
    """A worker whose result was held up by the database must not be timed out as it returns."""

    def __init__(self, runtime: Runtime) -> None:
        self._grace = runtime.settings.lease / 3
        self._calm_from = 0.0
        self.sweeping_since: float | None = None  # stays set after a sweep that failed

    def is_calm(self) -> bool:
        now = time.monotonic()
        if self.sweeping_since is not None and now - self.sweeping_since > _STALL:
            self._calm_from = now + self._grace
        return now >= self._calm_from


class _Turn:
    def __init__(self, _runtime: Runtime) -> None:
        self.owner = ""  # whose due work was last sent out of order


class _Heads:
    def __init__(self, _runtime: Runtime) -> None:
        self.locked = 0  # visits that the last resend had to pass over


class Broker(threading.local):
    """What this thread can see of the broker. A supervisor is connected, and knows more."""

    def __init__(self, _runtime: Runtime) -> None:
        self.is_drained: Callable[[str], bool] = lambda queue: False


def sweep(runtime: Runtime) -> bool:
    """Gives whether a duty had more to do than fits in one pass."""
    stalls, more = runtime.local(_Stalls), False
    stalls.sweeping_since = stalls.sweeping_since or time.monotonic()
    for duty in (*_DUTIES, *runtime.duties):
        with isolated(f"The sweep's {duty.__name__}"), waiting_for_locks(False):
            more |= bool(duty(runtime))
    stalls.is_calm()
    stalls.sweeping_since = None
    return more


def find_floors(runtime: Runtime) -> None:
    with runtime.database.open() as tx:
        runtime.local(SweepFloors).refresh(tx)


def recover_claims(runtime: Runtime) -> bool:
    with runtime.database.open() as tx:
        leases.expire(tx)
    overdue = runtime.local(_Stalls).is_calm()

    def recover(instance_id: str) -> bool:
        with runtime.database.open() as tx:
            if lost := due.lock_lost(tx, instance_id, overdue=overdue):
                apply(runtime, tx, [_recover(runtime, tx, lost, tx.now())])
        return lost is not None

    find = partial(due.lost, overdue=overdue, floor=runtime.local(SweepFloors)[Scan.CLAIMS])
    return work_through(runtime, "Recovering the claim on %s", find, recover, _CLAIMS)


def recover_deliveries(runtime: Runtime) -> bool:
    def recover(entry_id: str) -> bool:
        with runtime.database.open() as tx:
            if entry := outbox.lock_orphan(tx, entry_id):
                postpone(tx, entry, "its worker died")
        return entry is not None

    find = partial(outbox.orphans, floor=runtime.local(SweepFloors)[Scan.OUTBOX_CLAIMS])
    return work_through(runtime, "Recovering the delivery %s", find, recover, _CLAIMS)


def _recover(runtime: Runtime, tx: Transaction, lost: Instance, now: datetime) -> c.Transition:
    try:
        program = runtime.program(tx, lost.origin.version_id)
    except UnreadableVersion as error:
        return put_back(*lost, error.message, now)
    node = program.graph.nodes[lost.state.node]
    if ERROR in node.edges and not (lost.state.ended_at or program.catalogue.get(node.type)):
        # Only its type can tell whether that is an error edge or an outcome of its own.
        return put_back(*lost, f'the sweep has no step type "{node.type}"', now)
    return decide(program, *lost, c.Lost(), now)


def match_events(runtime: Runtime) -> bool:
    def match(event_id: str) -> bool:
        return matching.try_to_match(runtime, event_id) is not None

    find = partial(events.unmatched, floor=runtime.local(SweepFloors)[Scan.EVENTS])
    return work_through(runtime, "Matching the event %s", find, match, _BATCH)


def send_due(runtime: Runtime) -> bool:
    floor = runtime.local(SweepFloors)[Scan.UNSENT]
    with runtime.database.open() as tx:
        hints = due.take_unsent(tx, _BATCH, floor)
        if more := len(hints) == _BATCH:  # then one owner's backlog must not hold up the others
            turn = runtime.local(_Turn)
            others, turn.owner = due.take_in_turn(tx, _TURN, turn.owner, floor)
            hints = others + hints
    if hints:
        runtime.dispatcher.send(hints)
    return more


def resend_lost(runtime: Runtime) -> bool:
    """Only the head of each queue, at doubling intervals, so that a backlog is not deepened.

    A queue that holds no message has no backlog to deepen, so there the interval does not grow.
    Locked visits do not count towards the head.
    """
    is_drained, heads = cache(runtime.local(Broker).is_drained), runtime.local(_Heads)
    length, floors = _QUEUE_HEAD + heads.locked, runtime.local(SweepFloors)
    with runtime.database.open() as tx:
        now = tx.now()
        floor = floors[Scan.READY]
        waiting = due.queue_heads(tx, length, floor) if now - floor >= _FIRST_RESEND else ()
        overdue = [
            each.instance_id
            for each in waiting
            if (age := now - each.sent_at) >= _FIRST_RESEND
            and (age >= min(each.sent_at - each.due_at, _LONGEST_RESEND) or is_drained(each.queue))
        ]
        hints = due.take_again(tx, overdue) if overdue else []
        deliveries = outbox.take_unsent(tx, now - _FIRST_RESEND, floors[Scan.OUTBOX])
    if hints:
        runtime.dispatcher.send(hints)
    if deliveries:
        runtime.dispatcher.send_outbox()
    heads.locked = len(overdue) - len(hints)
    return heads.locked >= length


_DUTIES: tuple[Callable[[Runtime], bool | None], ...] = (
    find_floors,
    recover_claims,
    recover_deliveries,
    match_events,
    schedules.take_due_slots,
    send_due,
    resend_lost,
)
