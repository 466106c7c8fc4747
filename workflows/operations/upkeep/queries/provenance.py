"""Following data from one instance or event to the next, for erasure and export.

Rows from before revision 0003 have no provenance. They are found by what they do have: the output
of an emit step, the inbox, a parent, and a trigger that repeats its event.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Table, bindparam, exists, or_, select, true, update

from ....db.rows import columns, each
from ....db.sql import listed
from ....db.transaction import Transaction
from ....features.fanout.tables import Plan, fan_outs, items
from ....steps.emit import Emit
from ....store import history
from ....store.keys import digest
from ....store.rows import Failure, relayed
from ....store.tables import events, inbox, instances, step_runs, versions
from .selections import Selection

i, e, n, r = instances.c, events.c, inbox.c, step_runs.c


class InstanceData(NamedTuple):
    """Whose an instance is, and what it was given at its start."""

    id: str
    owner: str
    subject_type: str
    subject_id: str
    version_id: str
    parent_id: str | None
    awaited: bool
    input: dict[str, Any]
    trigger: dict[str, Any]
    key: str | None
    cause_id: str | None
    source_owner: str | None


class EventData(NamedTuple):
    id: str
    name: str
    owner: str
    subject: str
    target_id: str | None
    payload: dict[str, Any]
    created_at: datetime
    cause_id: str | None
    source_owner: str | None


class Offer(NamedTuple):
    """An event, and an instance that has taken it or is about to."""

    event_id: str
    instance_id: str
    taken: bool


class RunData(NamedTuple):
    number: int
    step_type: str
    input: dict[str, Any] | None
    output: dict[str, Any] | None


class ItemData(NamedTuple):
    """An item of a map, or a branch of a parallel step."""

    number: int
    position: int
    child_id: str | None
    item: object
    output: dict[str, Any] | None
    failure: Failure | None


class UnstartedItem(NamedTuple):
    instance_id: str
    number: int
    position: int
    item: object
    plan: Plan  # of its map


_INSTANCES = select(*columns(InstanceData, instances))
_EVENTS = select(*columns(EventData, events))
_OFFERS = select(*columns(Offer, inbox))
_RUNS = select(*columns(RunData, step_runs)).order_by(r.number, r.attempt)
_ITEMS = select(*columns(ItemData, items))
_STARTS_WITHIN = timedelta(seconds=5)  # of their event, whose transaction stores them next


class Ids(NamedTuple):
    started: list[str]  # instances
    emitted: list[str]  # events


def instances_by_id(tx: Transaction, ids: Sequence[str]) -> list[InstanceData]:
    return each(InstanceData, tx.run(_INSTANCES.where(listed(i.id, ids))))


def events_by_id(tx: Transaction, ids: Sequence[str]) -> list[EventData]:
    return each(EventData, tx.run(_EVENTS.where(listed(e.id, ids))))


def naming_source(tx: Transaction, subject: str, owner: str, *, directly: bool) -> Ids:
    """Those whose provenance names the subject, the owner or both: at the first hop, or later."""
    source = digest(subject or owner)
    wanted = source if directly else relayed(source)

    def ids(table: Table) -> list[str]:
        t = table.c
        where = t.source_owner == wanted
        if subject:
            theirs = t.source_owner.in_([digest(owner), relayed(digest(owner))])
            whose = (theirs | ((t.owner == owner) & t.source_owner.is_(None))) if owner else true()
            where = (t.source == wanted) & whose
        return sorted(tx.search(select(t.id).where(where)).scalars())

    return Ids(ids(instances), ids(events))


def forget(tx: Transaction, row_id: str, *, of_subject: bool) -> None:
    """For an instance or an event that no longer has its source's data."""
    column = "source" if of_subject else "source_owner"
    for table in (instances, events):
        tx.run(update(table).where(table.c.id == row_id).values({column: None}))


def caused_by(tx: Transaction, ids: Sequence[str]) -> tuple[list[str], list[str]]:
    """The ids of the instances and of the events that these instances have given data."""
    started, emitted = by_emit_steps(tx, ids)
    for link in (i.cause_id, i.parent_id):
        started += tx.run(select(i.id).where(listed(link, ids))).scalars()
    emitted += tx.run(select(e.id).where(listed(e.cause_id, ids))).scalars()
    return started, emitted


def by_emit_steps(tx: Transaction, ids: Sequence[str]) -> tuple[list[str], list[str]]:
    """As `caused_by`, for those with no provenance."""
    steps = select(r.output).where(
        listed(r.instance_id, ids), r.step_type == Emit.key, r.status == "completed"
    )
    outputs = [output for output in tx.run(steps).scalars() if output and output.get("id")]
    if not outputs:
        return [], []
    started = [one for output in outputs for one in output["started"] if one]
    unrecorded = (
        select(i.id).where(listed(i.id, started), i.lineage.is_(None)),
        select(e.id).where(
            listed(e.id, [output["id"] for output in outputs]), e.cause_id.is_(None)
        ),
    )
    return list(tx.run(unrecorded[0]).scalars()), list(tx.run(unrecorded[1]).scalars())


def started_by(tx: Transaction, event: EventData) -> list[str]:
    """The instances with no provenance and no subject whose trigger is this whole event."""
    after = {"since": event.created_at, "until": event.created_at + _STARTS_WITHIN}
    repeated = exists().where(
        (e.name == event.name) & (e.owner == event.owner) & (e.committed_by > event.created_at),
        (e.created_at > event.created_at) & (e.created_at < i.created_at),
        e.payload == event.payload,
    )
    query = select(i.id).where(
        or_(*history.matching({"owner": event.owner, **after})),
        i.lineage.is_(None) & (i.subject_id == ""),
        i.trigger == {"event": event.name, "payload": event.payload},
        ~repeated,
    )
    return list(tx.search(query).scalars())


def offers(tx: Transaction, event_ids: Sequence[str]) -> list[Offer]:
    return each(Offer, tx.run(_OFFERS.where(listed(n.event_id, event_ids))))


def offered_to(tx: Transaction, instance_id: str) -> list[EventData]:
    theirs = Selection(inbox, n.instance_id == instance_id)
    return each(EventData, tx.run(_EVENTS.where(theirs.holds(e.id, n.event_id))))


def runs(tx: Transaction, instance_id: str) -> list[RunData]:
    """Its step runs, the earliest first."""
    return each(RunData, tx.run(_RUNS.where(r.instance_id == instance_id)))


def graph(tx: Transaction, version_id: str) -> dict[str, Any] | None:
    """None if it has been erased."""
    return tx.run(select(versions.c.graph).where(versions.c.id == version_id)).scalar()


def items_of(tx: Transaction, parent_id: str) -> list[ItemData]:
    return each(ItemData, tx.run(_ITEMS.where(items.c.instance_id == parent_id)))


def items_without_child(tx: Transaction, forms: Sequence[str | int]) -> list[UnstartedItem]:
    """The items that are one of `forms` and have started nothing."""
    t, f = items.c, fan_outs.c
    keys = select(f.instance_id, f.number, f.plan).where((f.taken < f.total) | (f.failed > 0))
    query = keys.add_columns(t.position, t.item).join_from(
        fan_outs, items, (t.instance_id == f.instance_id) & (t.number == f.number)
    )
    equal = or_(*(t.item == bindparam(None, form, t.item.type) for form in forms))
    return each(UnstartedItem, tx.search(query.where(t.child_id.is_(None), equal)))


def taken_by_others(
    tx: Transaction, *, event_ids: Sequence[str] = (), instance_ids: Sequence[str] = ()
) -> list[Offer]:
    """Offers where an event has a subject's or an owner's data and the instance is not theirs.

    Only such an event can tell an erasure what the instance has copied.
    """
    its_subject = select(i.subject_type + ":" + i.subject_id).where(i.id == n.instance_id)
    foreign: ColumnElement[bool] = (
        e.source.is_not(None)
        | e.source_owner.is_not(None)
        | ((e.subject != "") & (e.subject != its_subject.correlate(inbox).scalar_subquery()))
    )
    theirs = select(foreign).where(e.id == n.event_id).correlate(inbox).scalar_subquery()
    wanted = listed(n.event_id, event_ids) if event_ids else listed(n.instance_id, instance_ids)
    return each(Offer, tx.run(_OFFERS.where(wanted, n.taken, theirs)))
