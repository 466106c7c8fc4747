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
from .selections import Selection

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


def of_instances(ids: Sequence[str]) -> list[Selection]:
    """In an order in which they can be deleted. Each brings its dependants."""
    offered = Selection(inbox, listed(inbox.c.instance_id, ids))
    return [
        Selection(events, offered.holds(e.id, inbox.c.event_id) & e.target_id.is_not(None)),
        _webhooks(ids),
        Selection(moves, listed(_MOVER, ids)),
        Selection(step_runs, listed(step_runs.c.instance_id, ids)),
        Selection(instances, listed(i.id, ids)),
    ]


def outbox_of_instances(ids: Sequence[str]) -> Selection:
    """Their listener calls, cancel hooks and deliveries."""
    delivery = text_at(outbox.c.payload, "delivery")
    return Selection(
        outbox,
        listed(INSTANCE_ID, ids)
        | _webhooks(ids).holds(delivery, webhook_deliveries.c.id)
        | messages(ids).holds(delivery, notification_deliveries.c.id),
    )


def _webhooks(ids: Sequence[str]) -> Selection:
    return Selection(webhook_deliveries, listed(webhook_deliveries.c.instance_id, ids))


def messages(ids: Sequence[str]) -> Selection:
    """The deliveries of these instances' notifications."""
    sent = Selection(notifications, listed(notifications.c.instance_id, ids))
    link = notification_deliveries.c.notification_id
    return Selection(notification_deliveries, sent.holds(link, notifications.c.id))


def delete_instances(tx: Transaction, ids: Sequence[str]) -> int:
    """With all that is theirs but outbox entries. They must have ended."""
    tx.atomic()
    # Locked, so that none gains a step run before it goes.
    lines = tx.run(select(*_LINE).where(listed(i.id, ids)).with_for_update()).all()
    theirs = listed(turns.c.line, [keys.digest(*line) for line in lines if line.subject_id])
    free = select(turns.c.line).where(theirs).with_for_update(skip_locked=True).correlate(None)
    tx.run(delete(turns).where(among(turns.c.line, free.scalar_subquery())))
    permits.free(tx, ids)  # of an attempt that its cancel has not stopped yet
    return [selection.delete(tx) for selection in of_instances(ids)][-1]


def children_without_subject(tx: Transaction, ids: Sequence[str], owner: str) -> list[str]:
    query = select(i.id).where(listed(i.parent_id, ids), i.subject_id == "", _owned(i.owner, owner))
    return list(tx.run(query).scalars())


def active(tx: Transaction, ids: Sequence[str]) -> list[str]:
    """Those that can be cancelled; parents first, as locks are taken."""
    rows = tx.run(select(i.id, i.depth, i.ended_at).where(listed(i.id, ids), HAS_VERSION))
    return [row.id for row in sorted(rows, key=lambda row: row.depth) if not row.ended_at]


def step_types(tx: Transaction, ids: Sequence[str]) -> list[str]:
    """Of the steps that they are at."""
    return list(tx.run(select(i.step_type).where(listed(i.id, ids)).distinct()).scalars())


def of_owner(owner: str) -> list[Selection]:
    """As `of_instances`, for what is the owner's and belongs to no instance."""
    defined = Selection(definitions, definitions.c.owner == owner)
    reached = Selection(endpoints, endpoints.c.owner == owner)
    payload = outbox.c.payload
    destination = func.substr(destinations.c.name, len("endpoint:") + 1)
    return [
        Selection(
            outbox,
            defined.holds(text_at(payload, "definition"), definitions.c.id)
            | (text_at(payload, "owner") == owner)
            | ((text_at(payload, "event", "owner") == owner) & INSTANCE_ID.is_(None)),
        ),
        Selection(webhook_deliveries, (webhook_deliveries.c.owner == owner) & WITHOUT_INSTANCE),
        Selection(destinations, reached.holds(destination, endpoints.c.id)),
        reached,
        Selection(slots, defined.holds(slots.c.definition_id, definitions.c.id)),
        Selection(versions, defined.holds(versions.c.definition_id, definitions.c.id)),
        defined,
        Selection(audit, (audit.c.owner == owner) & audit.c.instance_id.is_(None)),
        *(
            Selection(table, table.c.owner == owner)
            for table in (tokens, hooks, calendars, asked_roles, events, records, paused_owners)
        ),
    ]


def standalone_with_dependants(selection: Selection) -> Iterable[Selection]:
    """An endpoint's deliveries are listed with their instances."""
    return [selection] if selection.table is endpoints else selection.with_dependants()


def of_subject(subject_type: str, subject_id: str, owner: str) -> list[Selection]:
    """Likewise for a subject. With `owner`, only that owner's rows."""
    record = (records.c.type == subject_type) & (records.c.id == subject_id)
    schedules = Selection(
        definitions,
        (definitions.c.subject_type == subject_type) & _owned(definitions.c.owner, owner),
    )
    return [
        Selection(
            outbox,
            (text_at(outbox.c.payload, "only") == subject_id)
            & schedules.holds(text_at(outbox.c.payload, "definition"), definitions.c.id),
        ),
        events_about(subject_type, subject_id, owner),
        Selection(records, record & _owned(records.c.owner, owner)),
    ]


def events_about(subject_type: str, subject_id: str, owner: str) -> Selection:
    about = e.subject == subject_key(subject_type, subject_id)
    return Selection(events, about & _owned(e.owner, owner))


def of_events(ids: Sequence[str]) -> Selection:
    return Selection(events, listed(e.id, ids))


def of_refusals(ids: Sequence[str]) -> Selection:
    return Selection(refusals, listed(refusals.c.id, ids))


def refused(owner: str) -> Selection:
    """The owner's refused messages, or for "" all."""
    return Selection(refusals, _owned(refusals.c.owner, owner))


def _owned(column: ColumnElement[str], owner: str) -> ColumnElement[bool]:
    return column == owner if owner else true()
