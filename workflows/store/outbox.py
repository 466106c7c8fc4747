"""Work that must follow a commit at least once."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Row,
    bindparam,
    case,
    delete,
    exists,
    func,
    insert,
    literal,
    null,
    select,
    update,
)

from ..db.json_paths import text_at
from ..db.sql import NOW, Instant, among, listed
from ..db.transaction import Transaction
from .tables import outbox, workers

o = outbox.c

# Of a cancel hook or a listener call.
INSTANCE_ID = func.coalesce(
    text_at(o.payload, "instance_id"), text_at(o.payload, "event", "instance_id")
)

_ADD = insert(outbox).values(
    attempts=0,
    due_at=func.coalesce(bindparam("at", type_=Instant()), NOW),
    sent_at=case((bindparam("sent"), NOW)),
)
_due = select(o.id).where(o.due_at <= NOW).order_by(o.due_at, o.id).correlate(None)
_unlocked = _due.with_for_update(key_share=True, skip_locked=True)
_CLAIM = (
    update(outbox)
    .where(among(o.id, _unlocked.limit(1).scalar_subquery()))
    .values(attempts=o.attempts + 1, sent_at=null())
    .returning(o.id, o.kind, o.payload, o.attempts)
)
_DONE = delete(outbox).where(o.id == bindparam("entry"))
_HEAD = _due.with_only_columns(o.id, o.sent_at).limit(1)
_SEND_HEAD = (
    update(outbox)
    .where(among(o.id, _unlocked.limit(1).scalar_subquery()))
    .where(o.sent_at.is_(None) | (o.sent_at <= bindparam("before", type_=Instant())))
    .values(sent_at=NOW)
)
_orphans = select(o.id).where(
    o.worker_id.is_not(None), ~exists().where(workers.c.id == o.worker_id)
)
_ORPHANS = _orphans.limit(bindparam("limit"))
_LOCK_ORPHAN = (
    _orphans.add_columns(o.payload, o.attempts)
    .where(o.id == bindparam("entry"))
    .with_for_update(key_share=True, skip_locked=True)
)


def add(
    tx: Transaction, entries: Sequence[tuple[str, dict[str, Any]]], at: datetime | None
) -> None:
    when = {"at": at, "sent": tx.sees_commit and at is None}
    tx.run_many(_ADD, [{"kind": kind, "payload": payload, **when} for kind, payload in entries])


def claim(tx: Transaction, worker_id: str, deadline: datetime) -> Row[Any] | None:
    """Claim the oldest due entry. At `deadline` it is simply due again."""
    return tx.run(_CLAIM, worker_id=worker_id, due_at=deadline).first()


def disown(tx: Transaction, worker_id: str, deadline: datetime) -> None:
    """Leave the entry that was claimed until `deadline` to the sweep, as an orphan."""
    mine = (o.worker_id == worker_id) & (o.due_at == deadline)
    tx.run(update(outbox).where(mine).values(worker_id=""))


def reserve(tx: Transaction, instance_ids: Sequence[str], until: datetime) -> list[Row[Any]]:
    """Keep workers from these instances' unclaimed calls for a while. Oldest first."""
    theirs = update(outbox).where(listed(INSTANCE_ID, instance_ids), o.worker_id.is_(None))
    rows = tx.run(theirs.values(due_at=until).returning(o.id, o.kind, o.payload))
    return sorted(rows, key=lambda row: row.id)


def has(tx: Transaction, kind: str) -> bool:
    return bool(tx.run(select(exists().where(o.kind == kind))).scalar())


def finish(tx: Transaction, entry_id: int) -> None:
    tx.run(_DONE, entry=entry_id)


def postpone(tx: Transaction, entry: Row[Any], due_at: datetime, error: str) -> None:
    """Keep a failed entry, with whatever progress its handler noted in the payload."""
    mine = (o.id == entry.id) & (o.attempts == entry.attempts)
    values = {"due_at": due_at, "error": error, "worker_id": None, "payload": entry.payload}
    tx.run(update(outbox).where(mine).values(values))


def orphans(tx: Transaction, limit: int) -> list[str]:
    """The ids, as text, of what workers held when their leases ended."""
    return [str(row.id) for row in tx.rows(_ORPHANS, limit=limit)]


def lock_orphan(tx: Transaction, entry_id: str) -> Row[Any] | None:
    tx.atomic()
    return tx.run(_LOCK_ORPHAN, entry=int(entry_id)).first()


def take_unsent(tx: Transaction, sent_before: datetime) -> bool:
    """Whether the oldest due entry that is not locked needs a message. It then counts as sent."""
    head = tx.run(_HEAD).first()
    if head is None or (head.sent_at and head.sent_at > sent_before):
        return False
    return tx.run(_SEND_HEAD, before=sent_before).rowcount > 0


def failing(tx: Transaction, limit: int, after: int = 0) -> Sequence[Row[Any]]:
    query = select(outbox).where(o.error.is_not(None), o.id > literal(after, BigInteger))
    return tx.run(query.order_by(o.id).limit(limit)).all()
