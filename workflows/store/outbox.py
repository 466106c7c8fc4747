"""Work that must follow a commit at least once."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Executable,
    Select,
    bindparam,
    case,
    delete,
    exists,
    func,
    insert,
    literal,
    null,
    select,
    tuple_,
    update,
)

from ..db.json_paths import text_at
from ..db.rows import columns, each, first
from ..db.sql import NOW, Instant, among, fixed, from_floor, listed, not_past
from ..db.transaction import Transaction
from .tables import outbox, workers

o = outbox.c


class Entry(NamedTuple):
    id: int
    kind: str
    payload: dict[str, Any]
    attempts: int
    owner: str


class FailingEntry(NamedTuple):
    id: int
    kind: str
    payload: dict[str, Any]
    attempts: int
    error: str
    due_at: datetime


_ENTRY = columns(Entry, outbox)

# Of a cancel hook or a listener call.
INSTANCE_ID = func.coalesce(
    text_at(o.payload, "instance_id"), text_at(o.payload, "event", "instance_id")
)

_ADD = insert(outbox).values(
    attempts=0,
    due_at=func.coalesce(not_past(bindparam("at", type_=Instant())), NOW),
    sent_at=case((bindparam("sent"), NOW)),
)
_is_due = (o.due_at <= NOW) & from_floor(o.due_at)
_due = select(o.id).where(_is_due).order_by(o.due_at, o.id).correlate(None)
_unlocked = _due.with_for_update(key_share=True, skip_locked=True)
_LANE = (o.owner, o.kind)
_GIVEN_LANE = (bindparam("of_owner", type_=o.owner.type), bindparam("of_kind", type_=o.kind.type))


def _claim(candidates: Select[Any]) -> Executable:
    return (
        update(outbox)
        .where(among(o.id, candidates.limit(fixed(1)).scalar_subquery()))
        .values(attempts=o.attempts + 1, sent_at=null(), claimed_at=NOW)
        .returning(*_ENTRY)
    )


_CLAIM = _claim(_unlocked)
_CLAIM_IN_LANE = _claim(_unlocked.where(tuple_(*_LANE) == tuple_(*_GIVEN_LANE)))
_FIRST_LANE = select(*_LANE).where(_is_due).order_by(*_LANE).limit(fixed(1))
_NEXT_LANE = _FIRST_LANE.where(tuple_(*_LANE) > tuple_(*_GIVEN_LANE))
_DONE = delete(outbox).where(o.id == bindparam("entry"))
_HEAD = _due.with_only_columns(o.id, o.sent_at).limit(1)
_SEND_HEAD = (
    update(outbox)
    .where(among(o.id, _unlocked.limit(1).scalar_subquery()))
    .where(o.sent_at.is_(None) | (o.sent_at <= bindparam("before", type_=Instant())))
    .values(sent_at=NOW)
)
_FAILING = select(*columns(FailingEntry, outbox)).where(o.error.is_not(None))
_orphans = select(o.id).where(
    o.worker_id.is_not(None), ~exists().where(workers.c.id == o.worker_id)
)
_ORPHANS = _orphans.where(from_floor(o.claimed_at)).order_by(o.claimed_at).limit(bindparam("limit"))
_LOCK_ORPHAN = (
    _orphans.with_only_columns(*_ENTRY)
    .where(o.id == bindparam("entry"))
    .with_for_update(key_share=True, skip_locked=True)
)


class Lane(NamedTuple):
    """One owner's entries of one kind. Lanes take turns."""

    owner: str
    kind: str


def add(
    tx: Transaction,
    entries: Sequence[tuple[str, dict[str, Any]]],
    at: datetime | None,
    owner: str = "",
) -> None:
    common = {"owner": owner, "at": at, "sent": tx.sees_commit and at is None}
    tx.run_many(_ADD, [{"kind": kind, "payload": payload, **common} for kind, payload in entries])


def next_lane(tx: Transaction, after: Lane, floor: datetime) -> Lane | None:
    """The next with a due entry, going round from the last to the first."""
    rows = tx.rows(_NEXT_LANE, of_owner=after.owner, of_kind=after.kind, floor=floor)
    rows = rows or tx.rows(_FIRST_LANE, floor=floor)
    return Lane(*rows[0]) if rows else None


def claim(
    tx: Transaction, worker_id: str, deadline: datetime, floor: datetime, lane: Lane | None = None
) -> Entry | None:
    """Claim the oldest due entry, of the lane or of all. At `deadline` it is simply due again."""
    mine = {"worker_id": worker_id, "due_at": deadline, "floor": floor}
    if lane is None:
        return first(Entry, tx.run(_CLAIM, **mine))
    return first(Entry, tx.run(_CLAIM_IN_LANE, **mine, of_owner=lane.owner, of_kind=lane.kind))


def disown(tx: Transaction, worker_id: str, deadline: datetime) -> None:
    """Leave the entry that was claimed until `deadline` to the sweep, as an orphan."""
    mine = (o.worker_id == worker_id) & (o.due_at == deadline)
    tx.run(update(outbox).where(mine).values(worker_id=""))


def reserve(tx: Transaction, instance_ids: Sequence[str], until: datetime) -> list[Entry]:
    """Keep workers from these instances' unclaimed calls for a while. Oldest first."""
    theirs = update(outbox).where(listed(INSTANCE_ID, instance_ids), o.worker_id.is_(None))
    rows = each(Entry, tx.run(theirs.values(due_at=until).returning(*_ENTRY)))
    return sorted(rows, key=lambda row: row.id)


def has(tx: Transaction, kind: str) -> bool:
    return bool(tx.run(select(exists().where(o.kind == kind))).scalar())


def finish(tx: Transaction, entry_id: int) -> None:
    tx.run(_DONE, entry=entry_id)


def postpone(tx: Transaction, entry: Entry, due_at: datetime, error: str) -> None:
    """Keep a failed entry, with whatever progress its handler noted in the payload."""
    mine = (o.id == entry.id) & (o.attempts == entry.attempts)
    at = not_past(literal(due_at, Instant()))
    values = {"due_at": at, "error": error, "worker_id": None, "payload": entry.payload}
    tx.run(update(outbox).where(mine).values(values))


def orphans(tx: Transaction, limit: int, floor: datetime) -> list[str]:
    """The ids, as text, of what workers held when their leases ended."""
    return [str(row.id) for row in tx.rows(_ORPHANS, limit=limit, floor=floor)]


def lock_orphan(tx: Transaction, entry_id: str) -> Entry | None:
    tx.atomic()
    return first(Entry, tx.run(_LOCK_ORPHAN, entry=int(entry_id)))


def take_unsent(tx: Transaction, sent_before: datetime, floor: datetime) -> bool:
    """Whether the oldest due entry that is not locked needs a message. It then counts as sent."""
    head = tx.run(_HEAD, floor=floor).first()
    if head is None or (head.sent_at and head.sent_at > sent_before):
        return False
    return tx.run(_SEND_HEAD, before=sent_before, floor=floor).rowcount > 0


def failing(tx: Transaction, limit: int, after: int = 0) -> list[FailingEntry]:
    query = _FAILING.where(o.id > literal(after, BigInteger))
    return each(FailingEntry, tx.run(query.order_by(o.id).limit(limit)))
