"""Which rows of each table belong to some instances, to an owner or to a subject."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, exists, func, select, true

from ....db.json_paths import text_at
from ....db.sql import among, listed
from ....db.transaction import Transaction
from ....features.approvals.tables import asked_roles
from ....features.calendars.tables import calendars
from ....features.delivery.tables import destinations
from ....features.lifecycles.tables import moves
from ....features.notifications.tables import deliveries as notification_deliveries
from ....features.notifications.tables import notifications
from ....features.webhooks_in.tables import hooks
from ....features.webhooks_out.tables import deliveries as webhook_deliveries
from ....features.webhooks_out.tables import endpoints
from ....store import keys, permits
from ....store.instances import Line
from ....store.outbox import INSTANCE_ID
from ....store.rows import subject_key
from ....store.tables import (
    audit,
    definitions,
    events,
    inbox,
    instances,
    outbox,
    paused_owners,
    records,
    refusals,
    slots,
    step_runs,
    turns,
    versions,
)
from ...tokens.tables import tokens
from .shares import Share

i, e = instances.c, events.c

_LINE = [i[name] for name in Line._fields]
_MOVER = func.substr(moves.c.mover, len("wf:") + 1, len(keys.new_id()))

WITHOUT_INSTANCE = ~exists().where(i.id == webhook_deliveries.c.instance_id)
# Not so for a start that committed while its owner's definitions were being erased.
HAS_VERSION = (
    select(versions.c.id).where(versions.c.id == i.version_id).scalar_subquery().is_not(None)
)
# Signing secrets, an incoming webhook's address, a worker's claim and a token's digest.
SECRET_COLUMNS = {
    endpoints: {"secret", "old_secret"},
    hooks: {"id", "address", "secret", "old_secret"},
    instances: {"token"},
    tokens: {"digest"},
}


class RefusedMessage(NamedTuple):
    id: str
    owner: str
    body: str


def of_instances(ids: Sequence[str]) -> list[Share]:
    """In an order in which they can be deleted. Each brings its dependants."""
    offered = Share(inbox, listed(inbox.c.instance_id, ids))
    return [
        Share(events, offered.holds(e.id, inbox.c.event_id) & e.target_id.is_not(None)),
        _webhooks(ids),
        Share(moves, listed(_MOVER, ids)),
        Share(step_runs, listed(step_runs.c.instance_id, ids)),
        Share(instances, listed(i.id, ids)),
    ]


def outbox_of_instances(ids: Sequence[str]) -> Share:
    """Their listener calls, cancel hooks and deliveries."""
    delivery = text_at(outbox.c.payload, "delivery")
    return Share(
        outbox,
        listed(INSTANCE_ID, ids)
        | _webhooks(ids).holds(delivery, webhook_deliveries.c.id)
        | messages(ids).holds(delivery, notification_deliveries.c.id),
    )


def _webhooks(ids: Sequence[str]) -> Share:
    return Share(webhook_deliveries, listed(webhook_deliveries.c.instance_id, ids))


def messages(ids: Sequence[str]) -> Share:
    """The deliveries of these instances' notifications."""
    sent = Share(notifications, listed(notifications.c.instance_id, ids))
    link = notification_deliveries.c.notification_id
    return Share(notification_deliveries, sent.holds(link, notifications.c.id))


def delete_instances(tx: Transaction, ids: Sequence[str]) -> int:
    """With all that is theirs but outbox entries. They must have ended."""
    tx.atomic()
    # Locked, so that none gains a step run before it goes.
    lines = tx.run(select(*_LINE).where(listed(i.id, ids)).with_for_update()).all()
    theirs = listed(turns.c.line, [keys.digest(*line) for line in lines if line.subject_id])
    free = select(turns.c.line).where(theirs).with_for_update(skip_locked=True).correlate(None)
    tx.run(delete(turns).where(among(turns.c.line, free.scalar_subquery())))
    permits.free(tx, ids)  # of an attempt that its cancel has not stopped yet
    return [share.delete(tx) for share in of_instances(ids)][-1]


def heirs(tx: Transaction, ids: Sequence[str], owner: str) -> list[str]:
    """Their children about no subject."""
    query = select(i.id).where(listed(i.parent_id, ids), i.subject_id == "", _owned(i.owner, owner))
    return list(tx.run(query).scalars())


def active(tx: Transaction, ids: Sequence[str]) -> list[str]:
    """Those that can be cancelled; parents first, as locks are taken."""
    rows = tx.run(select(i.id, i.depth, i.ended_at).where(listed(i.id, ids), HAS_VERSION))
    return [row.id for row in sorted(rows, key=lambda row: row.depth) if not row.ended_at]


def step_types(tx: Transaction, ids: Sequence[str]) -> list[str]:
    """Of the steps that they are at."""
    return list(tx.run(select(i.step_type).where(listed(i.id, ids)).distinct()).scalars())


def of_owner(owner: str) -> list[Share]:
    """As `of_instances`, for what is the owner's and belongs to no instance."""
    defined = Share(definitions, definitions.c.owner == owner)
    reached = Share(endpoints, endpoints.c.owner == owner)
    payload = outbox.c.payload
    destination = func.substr(destinations.c.name, len("endpoint:") + 1)
    return [
        Share(
            outbox,
            defined.holds(text_at(payload, "definition"), definitions.c.id)
            | (text_at(payload, "owner") == owner)
            | ((text_at(payload, "event", "owner") == owner) & INSTANCE_ID.is_(None)),
        ),
        Share(webhook_deliveries, (webhook_deliveries.c.owner == owner) & WITHOUT_INSTANCE),
        Share(destinations, reached.holds(destination, endpoints.c.id)),
        reached,
        Share(slots, defined.holds(slots.c.definition_id, definitions.c.id)),
        Share(versions, defined.holds(versions.c.definition_id, definitions.c.id)),
        defined,
        Share(audit, (audit.c.owner == owner) & audit.c.instance_id.is_(None)),
        *(
            Share(table, table.c.owner == owner)
            for table in (tokens, hooks, calendars, asked_roles, events, records, paused_owners)
        ),
    ]


def loose_with_dependants(share: Share) -> Iterable[Share]:
    """An endpoint's deliveries are listed with their instances."""
    return [share] if share.table is endpoints else share.with_dependants()


def of_subject(subject_type: str, subject_id: str, owner: str) -> list[Share]:
    """Likewise for a subject. With `owner`, only that owner's rows."""
    record = (records.c.type == subject_type) & (records.c.id == subject_id)
    schedules = Share(
        definitions,
        (definitions.c.subject_type == subject_type) & _owned(definitions.c.owner, owner),
    )
    return [
        Share(
            outbox,
            (text_at(outbox.c.payload, "only") == subject_id)
            & schedules.holds(text_at(outbox.c.payload, "definition"), definitions.c.id),
        ),
        events_about(subject_type, subject_id, owner),
        Share(records, record & _owned(records.c.owner, owner)),
    ]


def events_about(subject_type: str, subject_id: str, owner: str) -> Share:
    about = e.subject == subject_key(subject_type, subject_id)
    return Share(events, about & _owned(e.owner, owner))


def of_events(ids: Sequence[str]) -> Share:
    return Share(events, listed(e.id, ids))


def of_refusals(ids: Sequence[str]) -> Share:
    return Share(refusals, listed(refusals.c.id, ids))


def refused(owner: str) -> Share:
    """The owner's refused messages, or for "" all."""
    return Share(refusals, _owned(refusals.c.owner, owner))


def _owned(column: ColumnElement[str], owner: str) -> ColumnElement[bool]:
    return column == owner if owner else true()
