"""Stored events, the waits that subscribe to them, and each instance's inbox."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from sqlalchemy import Row, Text, bindparam, delete, exists, func, select, union_all, update

from . import keys
from .rows import ANY_SUBJECT, Subscription
from .sql import STAMP, among, texts, upsert
from .tables import UNMATCHED, events, inbox, waits
from .transaction import Transaction

e, w, n = events.c, waits.c, inbox.c

_UNKNOWN = datetime(9000, 1, 1, tzinfo=UTC)

_INSERT = upsert(
    events,
    lambda insert: keys.unless_key_is_taken(
        insert.values(created_at=STAMP, matched=False, committed_by=_UNKNOWN)
    ),
)


def insert(tx: Transaction, values: dict[str, Any], keys_kept: timedelta) -> str:
    """Store an unmatched event. Gives the first one's id for a taken key."""
    while not (holder := keys.insert_once(tx, events, _INSERT, values, keys_kept)):
        pass
    return holder


def key_holder(tx: Transaction, key_digest: str, keys_kept: timedelta) -> str | None:
    return keys.holder(tx, events, key_digest, keys_kept)


_UNMATCHED = select(e.id).where(UNMATCHED).order_by(e.created_at).limit(bindparam("limit"))
_BY_ID = e.id == bindparam("event")
_LOCK = select(events).where(_BY_ID).with_for_update(key_share=True, skip_locked=True)
_MARK_MATCHED = update(events).where(_BY_ID).values(matched=True, committed_by=STAMP)
_DELETE = delete(events).where(_BY_ID)


def unmatched(tx: Transaction, limit: int) -> list[str]:
    return list(tx.run(_UNMATCHED, limit=limit).scalars())


def lock_unmatched(tx: Transaction, event_id: str) -> Row[Any] | None:
    """The event, unless it is matched or somebody else is matching it."""
    tx.atomic()
    row = tx.run(_LOCK, event=event_id).first()
    return row if row and not row.matched else None


def mark_matched(tx: Transaction, event_id: str) -> None:
    tx.run(_MARK_MATCHED, event=event_id)


def discard(tx: Transaction, event_id: str) -> None:
    tx.run(_DELETE, event=event_id)


_SUBSCRIBE = upsert(waits, lambda insert: insert.on_conflict_do_nothing())
_UNSUBSCRIBE = delete(waits).where(w.instance_id == bindparam("instance"))


def subscribe(tx: Transaction, instance_id: str, subscription: Subscription) -> None:
    tx.run(_SUBSCRIBE(tx.dialect), instance_id=instance_id, **msgspec.structs.asdict(subscription))


def unsubscribe(tx: Transaction, instance_id: str) -> None:
    tx.run(_UNSUBSCRIBE, instance=instance_id)


_SAME_EVENT = (w.name == bindparam("name")) & (w.owner == bindparam("owner"))
_first_paths = (
    select(w.path)
    .where(_SAME_EVENT, w.subject == subject, w.path > bindparam("after"))
    .order_by(w.path)
    .limit(1)
    .subquery()
    for subject in (bindparam("subject", type_=Text), ANY_SUBJECT)
)
_NEXT_PATH = select(func.min(union_all(*map(select, _first_paths)).subquery().c.path))
_WAITERS = select(w.instance_id).where(
    _SAME_EVENT,
    w.subject.in_([bindparam("subject"), ANY_SUBJECT]),
    w.path == bindparam("path"),
    w.correlation == bindparam("correlation"),
)


def correlated_paths(tx: Transaction, event: Row[Any]) -> Iterator[str]:
    """The payload paths by which waits narrow this event: one index probe for each."""
    path = ""
    while path := tx.run(
        _NEXT_PATH, name=event.name, owner=event.owner, subject=event.subject, after=path
    ).scalar_one():
        yield path


def waiters(tx: Transaction, subscription: Subscription) -> list[str]:
    """The instances with this subscription, or the same for any subject."""
    return list(tx.run(_WAITERS, **msgspec.structs.asdict(subscription)).scalars())


_AWAITED = select(w.name).where(w.instance_id == bindparam("instance"))


def is_awaited(tx: Transaction, signal: Row[Any]) -> bool:
    return signal.name in tx.run(_AWAITED, instance=signal.target_id).scalars().all()


_OFFER = upsert(inbox, lambda insert: insert.on_conflict_do_nothing())
_TAKE = upsert(
    inbox,
    lambda insert: insert.on_conflict_do_update(
        index_elements=list(inbox.primary_key), set_={"taken": True}
    ),
)
_DECLINE = delete(inbox).where(
    n.instance_id == bindparam("instance"), among(n.event_id, texts("events"))
)


def offer(tx: Transaction, event_id: str, instance_ids: list[str]) -> None:
    rows = [{"instance_id": each, "event_id": event_id, "taken": False} for each in instance_ids]
    tx.run_many(_OFFER(tx.dialect), rows)


def take(tx: Transaction, instance_id: str, event_id: str) -> None:
    tx.run(_TAKE(tx.dialect), instance_id=instance_id, event_id=event_id, taken=True)


def decline(tx: Transaction, instance_id: str, event_ids: list[str]) -> None:
    tx.run(_DECLINE, instance=instance_id, events=event_ids)


_mine = n.instance_id == bindparam("instance")
_ABOUT = select(
    e.id, e.name, e.owner, e.subject, e.target_id, e.created_at, e.committed_by, e.chain
)
_OFFERED = _ABOUT.where(among(e.id, select(n.event_id).where(_mine, ~n.taken).scalar_subquery()))
_named = _ABOUT.where(
    e.name == bindparam("name"),
    e.owner == bindparam("owner"),
    e.committed_by > bindparam("since"),
    e.target_id.is_(None),
    ~exists().where(_mine, n.event_id == e.id, n.taken),
)
_RECENT = {True: _named, False: _named.where(e.subject == bindparam("subject"))}
_PAYLOADS = select(e.id, e.payload).where(among(e.id, texts("events")))


def candidates(
    tx: Transaction,
    instance_id: str,
    wanted: Subscription,
    *,
    started: datetime,
    mark: datetime,
    probed: bool,
) -> tuple[list[Row[Any]], set[str]]:
    """The events and signals that a wait might take, oldest first, and the ids of those offered.

    The first look covers all since the mark. Later ones need only what is still unmatched and the
    inbox, in that order, since matching moves an event from the one to the other.
    """
    any_subject = wanted.subject == ANY_SUBJECT
    recent = tx.run(
        _RECENT[any_subject],
        instance=instance_id,
        name=wanted.name,
        owner=wanted.owner,
        subject=wanted.subject,
        since=_UNKNOWN - timedelta(days=1) if probed else mark,
    ).all()
    offered = tx.run(_OFFERED, instance=instance_id).all()

    def fits(event: Row[Any]) -> bool:
        # An event counts from its commit, which may be long after it was emitted.
        in_time = event.created_at > started and event.committed_by > mark
        about = any_subject or event.subject == wanted.subject
        return bool(event.name == wanted.name and (event.target_id or (in_time and about)))

    found = {event.id: event for event in (*recent, *offered) if fits(event)}
    oldest_first = sorted(found.values(), key=lambda event: (event.created_at, event.id))
    return oldest_first, {event.id for event in offered}


def payloads(tx: Transaction, event_ids: list[str]) -> dict[str, dict[str, Any]]:
    return {row.id: row.payload for row in tx.run(_PAYLOADS, events=event_ids)}
