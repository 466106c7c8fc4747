"""What the sweep looks for among instances: visits nobody was told of, and lost claims."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Executable, Select, bindparam, exists, func, select, update

from ..db.rows import each
from ..db.sql import NOW, among, fixed, from_floor, texts
from ..db.transaction import Transaction
from .instances import COLUMNS, HINT, UNLOCKED, Instance, from_row, hint_from
from .permits import permits
from .rows import Hint
from .tables import EXPIRING, SENT, UNSENT, definitions, instances, outbox, workers

i = instances.c


def _mark_sent(chosen: Select[Any]) -> Executable:
    marked = update(instances).where(among(i.id, chosen.scalar_subquery())).values(sent_at=NOW)
    return marked.returning(*HINT, i.due_at, i.owner)


_due = UNLOCKED.where(i.due_at <= NOW)
_from_floor = from_floor(i.due_at)
_unsent = _due.where(UNSENT, _from_floor).limit(bindparam("limit"))
_SEND_OLDEST = _mark_sent(_unsent.order_by(i.due_at))
_by_owner = _unsent.order_by(i.owner, i.due_at)
_SEND_FIRST_OWNERS = _mark_sent(_by_owner)
_SEND_NEXT_OWNERS = _mark_sent(_by_owner.where(i.owner > bindparam("after")))
_SEND_AGAIN = _mark_sent(_due.where(among(i.id, texts("instances"))))
_NEXT_QUEUE = (
    select(i.queue)
    .where(SENT, _from_floor, i.queue > bindparam("after"))
    .order_by(i.queue)
    .limit(fixed(1))
)
_HEAD = (
    select(i.id.label("instance_id"), i.queue, i.due_at, i.sent_at)
    .where(SENT, _from_floor, i.queue == bindparam("queue"))
    .order_by(i.owner, i.due_at)
    .limit(bindparam("limit"))
)


class Sent(NamedTuple):
    instance_id: str
    queue: str
    due_at: datetime
    sent_at: datetime


class _Marked(NamedTuple):
    due_at: datetime
    hint: Hint
    owner: str


def _mark(tx: Transaction, statement: Executable, **values: object) -> list[_Marked]:
    """Oldest first."""
    rows = tx.rows(statement, **values)
    marked = (_Marked(row.due_at, hint_from(row), row.owner) for row in rows)
    return sorted(marked, key=lambda row: (row.due_at, row.hint.instance_id))


def take_unsent(tx: Transaction, limit: int, floor: datetime) -> list[Hint]:
    """Mark as sent the timers, retries and starts that are due; oldest first."""
    return [row.hint for row in _mark(tx, _SEND_OLDEST, limit=limit, floor=floor)]


def take_in_turn(
    tx: Transaction, limit: int, after: str, floor: datetime
) -> tuple[list[Hint], str]:
    """As `take_unsent`, for the next owners, going round. Also gives the last one served."""
    rows = _mark(tx, _SEND_NEXT_OWNERS, limit=limit, after=after, floor=floor)
    rows = rows or _mark(tx, _SEND_FIRST_OWNERS, limit=limit, floor=floor)
    return [row.hint for row in rows], max((row.owner for row in rows), default=after)


def queue_heads(tx: Transaction, limit: int, floor: datetime) -> Iterator[Sent]:
    """The first `limit` visits that wait for a worker on each queue."""
    queue = ""
    while found := tx.rows(_NEXT_QUEUE, after=queue, floor=floor):
        queue = found[0].queue
        yield from each(Sent, tx.rows(_HEAD, queue=queue, limit=limit, floor=floor))


def take_again(tx: Transaction, instance_ids: Sequence[str]) -> list[Hint]:
    return [row.hint for row in _mark(tx, _SEND_AGAIN, instances=instance_ids)]


_leaderless = ~exists().where(workers.c.id == i.worker_id)
# A lease under the instance's own id says that its result is only waiting for the row.
_overdue = (i.deadline < NOW) & bindparam("overdue") & ~exists().where(workers.c.id == i.id)
_is_lost = i.worker_id.is_not(None) & (_overdue | _leaderless)
_LOST = (
    UNLOCKED.where(_is_lost, from_floor(i.claimed_at))
    .order_by(i.claimed_at)
    .limit(bindparam("limit"))
)
_LOCK_LOST = UNLOCKED.with_only_columns(*COLUMNS).where(i.id == bindparam("instance"), _is_lost)


def lost(tx: Transaction, limit: int, *, overdue: bool, floor: datetime) -> list[str]:
    """The claims whose worker's lease has ended and, with `overdue`, those past their deadline."""
    return [row.id for row in tx.rows(_LOST, limit=limit, overdue=overdue, floor=floor)]


def lock_lost(tx: Transaction, instance_id: str, *, overdue: bool) -> Instance | None:
    tx.atomic()
    rows = tx.rows(_LOCK_LOST, instance=instance_id, overdue=overdue)
    return from_row(rows[0]) if rows else None


_expired = EXPIRING & (i.expires_at <= NOW)
_newly_expired = _expired & from_floor(i.expires_at)
_permit_expired = (permits.c.expires_at <= NOW) & from_floor(permits.c.expires_at, "permit_floor")
_PAST_DEADLINE = UNLOCKED.where(_newly_expired).order_by(i.expires_at).limit(bindparam("limit"))
_first_expired = select(i.expires_at).where(_newly_expired).order_by(i.expires_at).limit(fixed(1))
_ANY_EXPIRED = select(
    _first_expired.scalar_subquery(),
    select(func.min(permits.c.expires_at)).where(_permit_expired).scalar_subquery(),
)
_LOCK_PAST_DEADLINE = UNLOCKED.with_only_columns(*COLUMNS).where(
    i.id == bindparam("instance"), _expired
)


def has_expired(tx: Transaction, floor: datetime, permit_floor: datetime) -> bool:
    """Whether any deadline has passed, or any permit expired: all that an idle sweep asks."""
    return any(tx.rows(_ANY_EXPIRED, floor=floor, permit_floor=permit_floor)[0])


def past_deadline(tx: Transaction, limit: int, floor: datetime) -> list[str]:
    return list(tx.run(_PAST_DEADLINE, limit=limit, floor=floor).scalars())


def lock_past_deadline(tx: Transaction, instance_id: str) -> Instance | None:
    tx.atomic()
    row = tx.run(_LOCK_PAST_DEADLINE, instance=instance_id).first()
    return from_row(row) if row else None


def ready(tx: Transaction) -> list[Hint]:
    """Every visit that a worker could claim now, oldest first."""
    rows = tx.run(select(*HINT).where(SENT, i.due_at <= NOW).order_by(i.due_at, i.id))
    return [hint_from(row) for row in rows]


def next_due(tx: Transaction) -> datetime | None:
    """When a timer, retry, delivery, schedule slot, deadline or rate's window next falls due."""
    columns = (i.due_at, outbox.c.due_at, definitions.c.next_slot_at, permits.c.expires_at)
    firsts = [select(func.min(c)).where(c > NOW) for c in columns]
    firsts.append(select(func.min(i.expires_at)).where(EXPIRING, i.expires_at > NOW))
    row = tx.run(select(*(first.scalar_subquery() for first in firsts)))
    return min(filter(None, row.one()), default=None)
