"""Definitions and their versions."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Struct
from sqlalchemy import Text, bindparam, delete, func, insert, select, type_coerce, update

from ..db.rows import columns, each, first, one
from ..db.sql import NOW, fixed, upsert
from ..db.transaction import Transaction
from .keys import new_id
from .tables import RESTING, definitions, instances, versions

d, v, i = definitions.c, versions.c, instances.c


class DefinitionRow(Struct, frozen=True):
    id: str
    key: str
    owner: str
    name: str
    description: str | None
    subject_type: str
    status: str
    version_id: str | None  # of its published version
    next_slot_at: datetime | None
    deleted_at: datetime | None
    paused_at: datetime | None

    @property
    def published_id(self) -> str:
        """`version_id`, of a definition that is known to have been published."""
        assert self.version_id is not None
        return self.version_id


class ListedDefinition(DefinitionRow, frozen=True):
    number: int | None  # of its published version


class ScheduledDefinition(DefinitionRow, frozen=True):
    next_slot_at: datetime


class VersionRow(Struct, frozen=True):
    id: str
    definition_id: str
    number: int
    status: str
    graph: dict[str, Any]
    checksum: str
    published_at: datetime | None
    review_flags: list[dict[str, Any]] | None


class OwnedVersion(VersionRow, frozen=True):
    owner: str


class KeyedGraph(NamedTuple):
    key: str
    graph: dict[str, Any]


class InstancesAtNode(NamedTuple):
    node: str
    status: str
    instances: int


DEFINITION_COLUMNS = columns(DefinitionRow, definitions)
_DEFINITIONS = select(*DEFINITION_COLUMNS)
_VERSIONS = select(*columns(VersionRow, versions))

_KEPT = d.deleted_at.is_(None)
_VISIBLE = d.owner.in_([bindparam("owner"), ""]) & _KEPT
_BY_KEY = _DEFINITIONS.where(d.key == bindparam("key"), _VISIBLE)
_BY_EVENT = _DEFINITIONS.where(d.trigger_event == bindparam("event"), _VISIBLE)
_CREATE = upsert(
    definitions,
    lambda insert: (
        insert.values(status="draft", created_at=NOW).on_conflict_do_nothing().returning(d.id)
    ),
)
_due = (  # ordered and limited, or PostgreSQL may read every definition in the order of owners
    select(d.id, d.owner, d.next_slot_at.label("at"))
    .where(d.next_slot_at <= NOW)
    .order_by(d.next_slot_at)
    .limit(fixed(10_000))
    .subquery()
)
_place = func.row_number().over(partition_by=_due.c.owner, order_by=_due.c.at)
_DUE = select(_due.c.id).order_by(_place, _due.c.at).limit(bindparam("limit"))


def get(tx: Transaction, key: str, owner: str) -> DefinitionRow | None:
    row = holder(tx, key, owner)
    return None if row is None or row.deleted_at else row


def holder(tx: Transaction, key: str, owner: str) -> DefinitionRow | None:
    """The definition that has taken the key, even if it is deleted."""
    return first(DefinitionRow, tx.run(_DEFINITIONS.where(d.key == key, d.owner == owner)))


def by_id(tx: Transaction, definition_id: str) -> DefinitionRow:
    return one(DefinitionRow, tx.run(_DEFINITIONS.where(d.id == definition_id)))


def in_effect(tx: Transaction, key: str, owner: str) -> DefinitionRow | None:
    """The owner's definition if it has been published, else the app-wide one, else its draft."""
    rows = each(DefinitionRow, tx.rows(_BY_KEY, key=key, owner=owner))
    return max(rows, key=lambda row: (row.version_id is not None, row.owner), default=None)


def is_in_effect(tx: Transaction, definition: DefinitionRow, owner: str) -> bool:
    found = in_effect(tx, definition.key, owner)
    return found is not None and found.id == definition.id


def triggered_by(tx: Transaction, event: str, owner: str) -> list[DefinitionRow]:
    """The active definitions that an owner's event starts."""
    rows = each(DefinitionRow, tx.rows(_BY_EVENT, event=event, owner=owner))
    rows.sort(key=lambda row: row.key)
    return [row for row in rows if row.owner == owner or is_in_effect(tx, row, owner)]


def listed(
    tx: Transaction, owners: Sequence[str], key: str | None = None, *, deleted: bool = False
) -> list[ListedDefinition]:
    """`deleted` gives only the deleted ones."""
    query = (
        _DEFINITIONS.add_columns(v.number)
        .outerjoin(versions, v.id == d.version_id)
        .where(d.owner.in_(owners), ~_KEPT if deleted else _KEPT)
    )
    rows = tx.run(query if key is None else query.where(d.key == key))
    return sorted(each(ListedDefinition, rows), key=lambda row: row.key)


def create(tx: Transaction, **values: Any) -> bool:
    """False if the key is taken."""
    tx.atomic()
    return tx.run(_CREATE(tx.dialect), id=new_id(), **values).first() is not None


def lock(tx: Transaction, key: str, owner: str) -> DefinitionRow | None:
    """Edits, publishing and the scheduler take turns on this lock; starts never take it.

    It finds a deleted definition too.
    """
    tx.atomic()
    statement = update(definitions).where(d.key == key, d.owner == owner).values(name=d.name)
    return first(DefinitionRow, tx.run(statement.returning(*DEFINITION_COLUMNS)))


def change(tx: Transaction, definition_id: str, **values: Any) -> None:
    tx.run(update(definitions).where(d.id == definition_id).values(values))


def version(tx: Transaction, version_id: str) -> OwnedVersion:
    """Not a join, which on small tables is planned as a walk through every version."""
    owner = select(d.owner).where(d.id == v.definition_id).scalar_subquery().label("owner")
    return one(OwnedVersion, tx.run(_VERSIONS.add_columns(owner).where(v.id == version_id)))


def versions_of(
    tx: Transaction, definition_id: str, limit: int | None = None, before: int | None = None
) -> list[VersionRow]:
    """The latest `limit`, oldest first."""
    query = _VERSIONS.where(v.definition_id == definition_id)
    if before is not None:
        query = query.where(v.number < before)
    return each(VersionRow, tx.run(query.order_by(v.number.desc()).limit(limit)))[::-1]


def graphs_with_key(tx: Transaction, key: str, owner: str | None) -> Sequence[dict[str, Any]]:
    """Of every version that has been published: any owner's, or those that this one can run."""
    query = select(v.graph).join(definitions, d.id == v.definition_id)
    visible = [] if owner is None else [d.owner.in_([owner, ""])]
    return tx.run(query.where(d.key == key, v.status != "draft", *visible)).scalars().all()


def latest_version(tx: Transaction, definition_id: str) -> VersionRow:
    query = _VERSIONS.where(v.definition_id == definition_id)
    return one(VersionRow, tx.run(query.order_by(v.number.desc()).limit(1)))


def numbered(tx: Transaction, definition_id: str, number: int) -> VersionRow | None:
    query = _VERSIONS.where(v.definition_id == definition_id, v.number == number)
    return first(VersionRow, tx.run(query))


def in_use_naming(tx: Transaction, owner: str, key: str) -> list[KeyedGraph]:
    """The owner's versions that may yet run and hold this text at all."""
    live = select(i.version_id).where(i.ended_at.is_(None))
    query = (
        select(d.key, v.graph)
        .join(versions, v.definition_id == d.id)
        .where(d.owner == owner, d.key != key)
        .where(type_coerce(v.graph, Text).contains(f'"{key}"', autoescape=True))
        .where(((d.status == "active") & (d.version_id == v.id)) | v.id.in_(live))
    )
    return each(KeyedGraph, tx.run(query))


def instances_by_node(
    tx: Transaction, version_id: str, owner: str | None = None
) -> list[InstancesAtNode]:
    """Counts a version's active and failed instances."""
    ours = i.version_id == version_id
    if owner is not None:
        ours &= i.owner == owner
    resting = (
        select(i.resting_node, i.phase, func.count())
        .where(ours, RESTING, i.phase.in_(["waiting", "failed"]))
        .group_by(i.resting_node, i.phase)
    )
    moving = (
        select(i.node, i.status, func.count())
        .where(ours, i.ended_at.is_(None), i.phase.in_(["running", "claimed"]))
        .group_by(i.node, i.status)
    )
    return list(map(InstancesAtNode._make, tx.search(resting.union_all(moving))))


def draft(tx: Transaction, definition_id: str) -> VersionRow | None:
    query = _VERSIONS.where(v.definition_id == definition_id, v.status == "draft")
    return first(VersionRow, tx.run(query))


def add_draft(tx: Transaction, definition_id: str, **values: Any) -> None:
    last = select(func.coalesce(func.max(v.number), 0)).where(v.definition_id == definition_id)
    tx.run(
        insert(versions),
        id=new_id(),
        definition_id=definition_id,
        number=tx.run(last).scalar_one() + 1,
        status="draft",
        **values,
    )


def change_version(tx: Transaction, version_id: str, **values: Any) -> None:
    tx.run(update(versions).where(v.id == version_id).values(values))


def delete_version(tx: Transaction, version_id: str) -> None:
    tx.run(delete(versions).where(v.id == version_id))


def with_due_slot(tx: Transaction, limit: int) -> Sequence[str]:
    """Each owner's first, then each one's second."""
    return tx.run(_DUE, limit=limit).scalars().all()


def scheduled(tx: Transaction) -> list[ScheduledDefinition]:
    return each(ScheduledDefinition, tx.run(_DEFINITIONS.where(d.next_slot_at.is_not(None))))


def lock_due_slot(tx: Transaction, definition_id: str) -> ScheduledDefinition | None:
    tx.atomic()
    query = _DEFINITIONS.where(d.id == definition_id, d.next_slot_at <= NOW)
    query = query.with_for_update(key_share=True, skip_locked=True)
    return first(ScheduledDefinition, tx.run(query))
