"""Stored events, the waits that subscribe to them, and each instance's inbox."""

from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from sqlalchemy import (
    ColumnElement,
    Row,
    Select,
    Text,
    bindparam,
    case,
    delete,
    false,
    literal,
    select,
    true,
    union,
    union_all,
    update,
)

from ..db.sql import STAMP, among, fixed, texts, upsert
from ..db.transaction import Transaction
from . import keys
from .rows import ANY_SUBJECT, Subscription
from .tables import UNMATCHED, events, inbox, instances, waits

e, w, n = events.c, waits.c, inbox.c

LOCKED = "@locked"  # the event that stands for a nudge of an instance that was locked
_UNKNOWN = datetime(9000, 1, 1, tzinfo=UTC)

_INSERT = keys.Keyed(
    events, lambda insert: insert.values(created_at=STAMP, matched=False, committed_by=_UNKNOWN)
)


def insert(tx: Transaction, values: dict[str, Any], keys_kept: timedelta) -> str:
    """Store an unmatched event. Gives the first one's id for a taken key."""
    while not (holder := _INSERT.insert(tx, values, keys_kept)):
        pass
    return holder


def key_holder(tx: Transaction, key_digest: str, keys_kept: timedelta) -> str | None:
    return keys.holder(tx, events, key_digest, keys_kept)


_target = select(instances.c.id).where(instances.c.id == e.target_id).correlate(events)
_lockable = _target.with_for_update(key_share=True, skip_locked=True).scalar_subquery()
_still_locked = _lockable.is_(None) & _target.scalar_subquery().is_not(None)
_UNMATCHED = (
    select(e.id)
    .where(UNMATCHED, case((e.name == LOCKED, ~_still_locked), else_=true()))
    .order_by(e.created_at)
    .limit(bindparam("limit"))
)
_BY_ID = e.id == bindparam("event")
_free = select(e.id).where(_BY_ID).with_for_update(key_share=True, skip_locked=True).correlate(None)
_MARK_MATCHED = (
    update(events)
    .where(among(e.id, _free.scalar_subquery()), ~e.matched)
    .values(matched=true(), committed_by=STAMP)
    .returning(e.id, e.name, e.owner, e.subject, e.target_id, e.payload, e.chain)
)
_DELETE = delete(events).where(_BY_ID)


def unmatched(tx: Transaction, limit: int) -> list[str]:
    """Oldest first, without the nudges whose instance is still locked."""
    return [row.id for row in tx.rows(_UNMATCHED, limit=limit)]


def begin_matching(tx: Transaction, event_id: str) -> Row[Any] | None:
    """Mark the event as matched and give it, unless it was, or somebody else is matching it."""
    tx.atomic()
    return next(iter(tx.rows(_MARK_MATCHED, event=event_id)), None)


def discard(tx: Transaction, event_id: str) -> None:
    tx.rows(_DELETE, event=event_id)


_SUBSCRIBE = upsert(waits, lambda insert: insert.on_conflict_do_nothing())
_UNSUBSCRIBE = delete(waits).where(among(w.instance_id, texts("instances")))


def subscribe(tx: Transaction, wanted: list[tuple[str, Subscription]]) -> None:
    """Each is an instance's id with its subscription."""
    rows = [{"instance_id": whose, **msgspec.structs.asdict(each)} for whose, each in wanted]
    tx.for_each(_SUBSCRIBE(tx.dialect), rows)


def unsubscribe(tx: Transaction, instance_ids: list[str]) -> None:
    if instance_ids:
        tx.rows(_UNSUBSCRIBE, instances=instance_ids)


_SAME_EVENT = (w.name == bindparam("name")) & (w.owner == bindparam("owner"))


def _paths(subject: ColumnElement[str], name: str) -> Select[Any]:
    """The distinct paths of a subject's waits, by one index probe for each."""
    first = select(w.path).where(_SAME_EVENT, w.subject == subject).order_by(w.path).limit(fixed(1))
    found = select(first.scalar_subquery().label("path")).cte(name, recursive=True)
    following = first.where(w.path > found.c.path).scalar_subquery()
    found = found.union_all(select(following).where(found.c.path.is_not(None)))
    return select(found.c.path).where(found.c.path.is_not(None))


_PATHS = union(
    _paths(bindparam("subject", type_=Text), "own"), _paths(literal(ANY_SUBJECT), "anyones")
)
_WAITERS = select(w.instance_id).where(
    _SAME_EVENT,
    w.subject.in_([bindparam("subject"), ANY_SUBJECT]),
    w.path == bindparam("path"),
    w.correlation == bindparam("correlation"),
)


def awaited_paths(tx: Transaction, event: Row[Any]) -> list[str]:
    """The payload paths by which waits narrow this event; "" for those that do not."""
    rows = tx.rows(_PATHS, name=event.name, owner=event.owner, subject=event.subject)
    return [row.path for row in rows]


def waiters(tx: Transaction, subscription: Subscription) -> list[str]:
    """The instances with this subscription, or the same for any subject."""
    return [row[0] for row in tx.rows(_WAITERS, **msgspec.structs.asdict(subscription))]


_AWAITED = select(w.name).where(w.instance_id == bindparam("instance"))


def is_awaited(tx: Transaction, signal: Row[Any]) -> bool:
    return any(row.name == signal.name for row in tx.rows(_AWAITED, instance=signal.target_id))


_offers = select(instances.c.id, bindparam("event", type_=Text), false()).where(
    among(instances.c.id, texts("instances"))
)
_OFFER = upsert(
    inbox, lambda insert: insert.from_select(inbox.c.keys(), _offers).on_conflict_do_nothing()
)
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
    if instance_ids:
        tx.rows(_OFFER(tx.dialect), event=event_id, instances=instance_ids)


def take(tx: Transaction, taken: list[tuple[str, str]]) -> None:
    """Each is an instance's id with an event's."""
    rows = [{"instance_id": whose, "event_id": event, "taken": True} for whose, event in taken]
    tx.for_each(_TAKE(tx.dialect), rows)


def decline(tx: Transaction, instance_id: str, event_ids: list[str]) -> None:
    tx.rows(_DECLINE, instance=instance_id, events=event_ids)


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
    # With a join, a plan made on empty tables would read all events in the order of their ids.
    ~among(e.id, select(n.event_id).where(_mine, n.taken).scalar_subquery()),
)
_CANDIDATES = {
    any_subject: union_all(
        recent.add_columns(false().label("offered")), _OFFERED.add_columns(true())
    )
    for any_subject, recent in (
        (True, _named),
        (False, _named.where(e.subject == bindparam("subject"))),
    )
}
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
    inbox, in one statement, since matching moves an event from the one to the other.
    """
    any_subject = wanted.subject == ANY_SUBJECT
    rows = tx.rows(
        _CANDIDATES[any_subject],
        instance=instance_id,
        name=wanted.name,
        owner=wanted.owner,
        subject=wanted.subject,
        since=_UNKNOWN - timedelta(days=1) if probed else mark,
    )

    def fits(event: Row[Any]) -> bool:
        # An event counts from its commit, which may be long after it was emitted.
        in_time = event.created_at > started and event.committed_by > mark
        about = any_subject or event.subject == wanted.subject
        return bool(event.name == wanted.name and (event.target_id or (in_time and about)))

    found = {event.id: event for event in rows if fits(event)}
    oldest_first = sorted(found.values(), key=lambda event: (event.created_at, event.id))
    return oldest_first, {event.id for event in rows if event.offered}


def payloads(tx: Transaction, event_ids: list[str]) -> dict[str, dict[str, Any]]:
    return {row.id: row.payload for row in tx.rows(_PAYLOADS, events=event_ids)}
