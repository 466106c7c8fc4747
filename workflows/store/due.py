"""What the sweep looks for among instances: visits nobody was told of, and lost claims."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import bindparam, exists, func, select, update

from .instances import COLUMNS, HINT, UNLOCKED, Instance, from_row
from .permits import permits
from .rows import Hint
from .sql import NOW, among, texts
from .tables import EXPIRING, SENT, UNSENT, definitions, instances, outbox, workers
from .transaction import Transaction

i = instances.c

_MARK_SENT = update(instances).values(sent_at=NOW).returning(*HINT, i.due_at)
_SEND_DUE = _MARK_SENT.where(
    among(
        i.id,
        UNLOCKED.where(UNSENT, i.due_at <= NOW)
        .order_by(i.due_at)
        .limit(bindparam("limit"))
        .scalar_subquery(),
    )
)
_SEND_AGAIN = _MARK_SENT.where(
    among(
        i.id,
        UNLOCKED.where(among(i.id, texts("instances")), i.due_at <= NOW).scalar_subquery(),
    )
)
_NEXT_QUEUE = select(i.queue).where(SENT, i.queue > bindparam("after")).order_by(i.queue).limit(1)
_HEAD = (
    select(i.id, i.due_at, i.sent_at)
    .where(SENT, i.queue == bindparam("queue"))
    .order_by(i.due_at)
    .limit(bindparam("limit"))
)


class Sent(NamedTuple):
    instance_id: str
    due_at: datetime
    sent_at: datetime


def take_unsent(tx: Transaction, limit: int) -> list[Hint]:
    """Mark as sent the timers, retries and starts that are due; oldest first."""
    rows = sorted(tx.run(_SEND_DUE, limit=limit), key=lambda row: (row.due_at, row.id))
    return [Hint._make(row[:-1]) for row in rows]


def queue_heads(tx: Transaction, limit: int) -> Iterator[Sent]:
    """The visits that have waited longest for a worker, `limit` for each queue."""
    queue: str | None = ""
    while queue := tx.run(_NEXT_QUEUE, after=queue).scalar():
        yield from (Sent._make(row) for row in tx.run(_HEAD, queue=queue, limit=limit).all())


def take_again(tx: Transaction, instance_ids: list[str]) -> list[Hint]:
    return [Hint._make(row[:-1]) for row in tx.run(_SEND_AGAIN, instances=instance_ids)]


_leaderless = ~exists().where(workers.c.id == i.worker_id)
_LOST = (
    select(*COLUMNS)
    .where(i.worker_id.is_not(None), ((i.deadline < NOW) & bindparam("overdue")) | _leaderless)
    .limit(bindparam("limit"))
)


def lock_lost(tx: Transaction, limit: int, *, overdue: bool) -> list[Instance]:
    """Lock the claims whose worker's lease has ended and, with `overdue`, those past deadline."""
    if (
        tx.run(_LOST, limit=1, overdue=overdue).first() is None
    ):  # an idle sweep takes no write lock on SQLite
        return []
    tx.atomic()
    rows = tx.run(
        _LOST.with_for_update(key_share=True, skip_locked=True), limit=limit, overdue=overdue
    )
    return [from_row(row) for row in rows]


_expired = EXPIRING & (i.expires_at <= NOW)
_PAST_DEADLINE = select(i.id).where(_expired).order_by(i.expires_at).limit(bindparam("limit"))
_ANY_EXPIRED = select(
    select(func.min(i.expires_at)).where(_expired).scalar_subquery(),
    select(func.min(permits.c.expires_at)).where(permits.c.expires_at <= NOW).scalar_subquery(),
)
_LOCK_PAST_DEADLINE = UNLOCKED.with_only_columns(*COLUMNS).where(
    i.id == bindparam("instance"), _expired
)


def has_expired(tx: Transaction) -> bool:
    """Whether any deadline has passed, or any permit expired: all that an idle sweep asks."""
    return any(tx.run(_ANY_EXPIRED).one())


def past_deadline(tx: Transaction, limit: int) -> list[str]:
    return list(tx.run(_PAST_DEADLINE, limit=limit).scalars())


def lock_past_deadline(tx: Transaction, instance_id: str) -> Instance | None:
    tx.atomic()
    row = tx.run(_LOCK_PAST_DEADLINE, instance=instance_id).first()
    return from_row(row) if row else None


def ready(tx: Transaction) -> list[Hint]:
    """Every visit that a worker could claim now, oldest first."""
    rows = tx.run(select(*HINT).where(SENT, i.due_at <= NOW).order_by(i.due_at, i.id))
    return [Hint._make(row) for row in rows]


def next_due(tx: Transaction) -> datetime | None:
    """When a timer, retry, delivery, schedule slot, deadline or rate's window next falls due."""
    columns = (i.due_at, outbox.c.due_at, definitions.c.next_slot_at, permits.c.expires_at)
    firsts = [select(func.min(c)).where(c > NOW) for c in columns]
    firsts.append(select(func.min(i.expires_at)).where(EXPIRING, i.expires_at > NOW))
    row = tx.run(select(*(first.scalar_subquery() for first in firsts)))
    return min(filter(None, row.one()), default=None)
