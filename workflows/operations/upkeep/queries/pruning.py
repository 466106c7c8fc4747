"""Finding ended trees and spent rows. Nothing here locks an active instance."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, exists, func, literal, null, select, tuple_, update

from ....db.rows import columns, each
from ....db.sql import NOW, listed
from ....db.transaction import Transaction
from ....features.notifications.tables import deliveries as notification_deliveries
from ....features.notifications.tables import notifications
from ....features.webhooks_in.tables import receipts
from ....features.webhooks_out.tables import deliveries as webhook_deliveries
from ....store import derived, history
from ....store.instances import ACTIVE
from ....store.outbox import INSTANCE_ID
from ....store.slots import FORGOTTEN
from ....store.tables import (
    FAILED,
    HAS_SUBJECT,
    audit,
    definitions,
    events,
    instances,
    refusals,
    slots,
    waits,
)
from . import ownership
from .selections import Selection

i, e, s = instances.c, events.c, slots.c


class Horizon(NamedTuple):
    ended: datetime  # what ended before this is old
    keyed: datetime  # a key from before this has expired


class Member(NamedTuple):
    id: str
    parent_id: str | None
    status: str
    steps: int
    done_with: bool


class OldEvent(NamedTuple):
    """What tells who might take an event."""

    id: str
    name: str
    owner: str
    subject: str
    committed_by: datetime


class NodeCursor(NamedTuple):
    """Of the instances that stand at one place, the earliest time from which one takes events."""

    owner: str
    version_id: str
    node: str
    status: str
    cursor: datetime


class EventCursor(NamedTuple):
    """Likewise, of the instances that wait for one event."""

    owner: str
    name: str
    cursor: datetime


class SubjectCursor(NamedTuple):
    """Likewise, of one instance about a subject."""

    owner: str
    subject_type: str
    subject_id: str
    version_id: str
    node: str
    cursor: datetime


def _member(horizon: Horizon) -> tuple[Any, ...]:
    # A move or a pause leaves a failed instance as old as it was, and comes before its retry.
    repaired = select(func.max(audit.c.at)).where(audit.c.instance_id == i.id).scalar_subquery()
    untouched = ~FAILED | (func.coalesce(repaired, i.ended_at) < horizon.ended)
    old = ~ACTIVE & (i.ended_at < horizon.ended) & i.worker_id.is_(None) & untouched
    done_with = old & (i.digest.is_(None) | (i.created_at < horizon.keyed))
    return i.id, i.parent_id, i.status, i.steps, done_with


class Place(NamedTuple):
    """How far a walk through the ended instances has come."""

    phase: str
    created_at: datetime
    id: str


def next_ended(tx: Transaction, horizon: Horizon, after: Place | None, limit: int) -> list[Place]:
    """Those that started before the horizon, in the order of their index."""
    for phase in history.ENDINGS[history.ENDINGS.index(after.phase) if after else 0 :]:
        query = select(i.phase, i.created_at, i.id).where(
            ~ACTIVE, i.phase == phase, i.created_at < horizon.ended
        )
        if after and after.phase == phase:
            later = (i.created_at > after.created_at) | (i.id > after.id)
            query = query.where(i.created_at >= after.created_at, later)
        # Bounded first, or with stale statistics every batch would sort all that are left.
        times = query.with_only_columns(i.created_at).order_by(i.created_at).limit(limit)
        last = select(func.max(times.correlate(None).subquery().c.created_at)).scalar_subquery()
        query = query.where(i.created_at <= last).order_by(i.created_at, i.id)
        if rows := tx.search(query.limit(limit)).all():
            return [Place._make(row) for row in rows]
    return []


def roots(tx: Transaction, horizon: Horizon, ids: Sequence[str]) -> list[Member]:
    """Those without a parent. An erasure may have taken it."""
    parents = instances.alias()
    parent = select(parents.c.id).where(parents.c.id == i.parent_id).scalar_subquery()
    query = select(*_member(horizon)).where(listed(i.id, ids), parent.is_(None))
    return [Member._make(row) for row in tx.run(query)]


def children(tx: Transaction, horizon: Horizon, ids: Sequence[str]) -> list[Member]:
    query = select(*_member(horizon)).where(listed(i.parent_id, ids))
    return [Member._make(row) for row in tx.run(query)]


def lock_unchanged(tx: Transaction, horizon: Horizon, ids: Sequence[str]) -> set[str]:
    """Lock those that nobody is repairing, or has repaired since they were read."""
    tx.atomic()
    locked = tx.run(select(i.id).where(listed(i.id, ids)).with_for_update(skip_locked=True))
    # Read apart, since a locking statement may see a row as repaired and yet miss the audit entry.
    query = select(*_member(horizon)).where(listed(i.id, locked.scalars().all()))
    return {row.id for row in map(Member._make, tx.run(query)) if row.done_with}


def seal(tx: Transaction, ids: Sequence[str]) -> None:
    """Put failed instances beyond repair, since part of their tree is about to go."""
    ending = {"status": literal("cancelled"), "cancel_reason": literal("pruned"), "failure": null()}
    ending |= derived.of({**i, **ending})
    tx.run(update(instances).where(listed(i.id, ids)).values(revision=i.revision + 1, **ending))


def awaiting_delivery(tx: Transaction, ids: Sequence[str], *, lock: bool) -> set[str]:
    """Those with a listener call, a cancel hook, a webhook or a message still to go out.

    With `lock`, none of their deliveries can be resent before `tx` ends.
    """
    w, d = webhook_deliveries.c, notification_deliveries.c
    sender = select(notifications.c.instance_id).where(notifications.c.id == d.notification_id)
    found = set(tx.run(select(INSTANCE_ID).where(listed(INSTANCE_ID, ids))).scalars())
    for query in (
        select(w.instance_id, w.status).where(listed(w.instance_id, ids)),
        select(sender.scalar_subquery(), d.status).where(ownership.messages(ids).where),
    ):
        rows = tx.run(query.with_for_update() if lock else query)
        found |= {row[0] for row in rows if row.status == "pending"}
    return found


def node_cursors(tx: Transaction, gone: Sequence[str]) -> list[NodeCursor]:
    """Of active and failed instances."""
    place = (i.owner, i.version_id, i.node, i.status)
    query = (
        select(*place, func.min(i.mark).label("cursor"))
        .group_by(*place)
        .having(ownership.HAS_VERSION)
    )
    # One statement, or an instance that is retried meanwhile could be in neither half.
    kept = query.where(FAILED, i.id.not_in(select(i.id).where(listed(i.id, gone)).correlate(None)))
    return each(NodeCursor, tx.run(query.where(ACTIVE).union_all(kept)))


def event_cursors(tx: Transaction) -> list[EventCursor]:
    """Of the events that are waited for now."""
    w = waits.c
    query = select(w.owner, w.name, func.min(i.mark).label("cursor"))
    return each(EventCursor, tx.run(query.join_from(waits, instances).group_by(w.owner, w.name)))


def waiting_on(tx: Transaction, subjects: Collection[str]) -> list[SubjectCursor]:
    """The waiting instances with these subjects' ids, and where they stand."""
    ids = [subject.partition(":")[2] for subject in subjects]
    query = select(*columns(SubjectCursor, instances, cursor=i.mark))
    about = HAS_SUBJECT & listed(i.subject_id, ids)
    query = query.where(about, i.status == "waiting", ownership.HAS_VERSION)
    return each(SubjectCursor, tx.run(query))


def old_events(horizon: Horizon) -> Selection:
    """Signals go with their instance instead."""
    expired = e.digest.is_(None) | (e.created_at < horizon.keyed)
    untargeted = ~exists().where(i.id == e.target_id)
    return Selection(events, e.matched & (e.committed_by < horizon.ended) & expired & untargeted)


def _last_old_slot(
    horizon: Horizon, definition_id: ColumnElement[str], *, marked: bool
) -> ColumnElement[datetime]:
    other = slots.alias().c
    query = select(other.at).where(other.definition_id == definition_id, other.at < horizon.ended)
    query = query.where(other.status == FORGOTTEN) if marked else query
    return query.order_by(other.at.desc()).limit(1).scalar_subquery()


def mark_old_slots(tx: Transaction, horizon: Horizon) -> None:
    """Before any is deleted, so that a backfill never takes it for one that did not run."""
    last = select(definitions.c.id, _last_old_slot(horizon, definitions.c.id, marked=False))
    unmarked = update(slots).where(tuple_(s.definition_id, s.at).in_(last), s.status != FORGOTTEN)
    tx.run(unmarked.values(status=FORGOTTEN, through=None))


def spent(horizon: Horizon, *, marked: bool) -> list[Selection]:
    """What is old and belongs to no instance. `marked` says that `mark_old_slots` has run."""
    w = webhook_deliveries.c
    settled = (w.status != "pending") & (w.created_at < horizon.ended)
    return [
        Selection(slots, s.at < _last_old_slot(horizon, s.definition_id, marked=marked)),
        Selection(webhook_deliveries, settled & ownership.WITHOUT_INSTANCE),
        Selection(refusals, refusals.c.refused_at < horizon.ended),
        Selection(receipts, receipts.c.expires_at <= NOW),
    ]
