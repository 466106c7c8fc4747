"""What the doctor asks of the database."""

import shutil
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Table, exc, exists, func, select, text

from ....db.connect import is_full
from ....db.rows import each
from ....db.sql import among
from ....db.transaction import Transaction
from ....features.webhooks_in.tables import hooks
from ....store.instances import ACTIVE, PAUSED
from ....store.permits import permits
from ....store.tables import (
    DEFINITION_PAUSED,
    FAILED,
    PAUSED_ITSELF,
    definitions,
    instances,
    outbox,
    paused_owners,
    refusals,
    versions,
    waits,
    workers,
)

i, d, v, o = instances.c, definitions.c, versions.c, outbox.c

_DURABILITY = {
    "postgresql": {"fsync": "SHOW fsync", "synchronous_commit": "SHOW synchronous_commit"},
    "sqlite": {},
}
_ROOM = 1 << 20  # bytes that a disk must still take
# A new file, since a row might still fit in a page that one of stepwell's tables has already.
_FILL = f"""
SELECT set_config('temp_tablespaces', quote_ident(spcname), true)
FROM pg_class JOIN pg_tablespace ON pg_tablespace.oid = reltablespace
WHERE pg_class.oid = 'stepwell_instances'::regclass;
CREATE TEMPORARY TABLE stepwell_room AS
SELECT repeat('x', 1024) FROM generate_series(1, {_ROOM >> 10})
"""


class Count(NamedTuple):
    number: int
    example: str | None


class VersionInUse(NamedTuple):
    number: int
    graph: dict[str, Any]
    key: str
    owner: str
    subject_type: str
    current: bool  # whether new instances start on it


class VerifierInUse(NamedTuple):
    verifier: str
    number: int  # of addresses


def _count(
    tx: Transaction, table: Table, example: ColumnElement[str], *where: ColumnElement[bool]
) -> Count:
    query = select(func.count(), func.min(example)).select_from(table).where(*where)
    return Count._make(tx.run(query).one())


def switched_off(tx: Transaction) -> list[str]:
    """The server's settings that durability needs, and that are off."""
    asked = _DURABILITY[tx.dialect].items()
    return [name for name, ask in asked if tx.run(text(ask)).scalar() == "off"]


def has_room(tx: Transaction) -> bool:
    """Whether the database's disk takes a little more. `tx` must not be committed."""
    if tx.dialect == "sqlite":
        return shutil.disk_usage(Path(tx.connection.engine.url.database or "")).free >= _ROOM
    tx.atomic()
    try:
        tx.connection.exec_driver_sql(_FILL)
    except exc.DBAPIError as error:
        if is_full(error):
            return False
        if getattr(error.orig, "sqlstate", None) != "42501":  # the role may not make such a table
            raise
    return True


def versions_in_use(tx: Transaction) -> list[VersionInUse]:
    live = select(i.version_id).where(ACTIVE).distinct().scalar_subquery()
    current = (d.status == "active") & (d.version_id == v.id)
    query = select(v.number, v.graph, d.key, d.owner, d.subject_type, current.label("current"))
    query = query.join_from(versions, definitions).where(current | among(v.id, live))
    return each(VersionInUse, tx.run(query.order_by(d.owner, d.key, v.number)))


def verifiers(tx: Transaction) -> list[VerifierInUse]:
    query = select(hooks.c.verifier, func.count().label("number")).group_by(hooks.c.verifier)
    return each(VerifierInUse, tx.run(query.order_by(hooks.c.verifier)))


def stalled(tx: Transaction) -> Count:
    example = i.id + ": " + i.stall_reason
    return _count(tx, instances, example, ACTIVE, i.stall_reason.is_not(None), ~PAUSED.element)


def overdue(tx: Transaction, before: datetime) -> Count:
    return _count(tx, instances, i.id, ACTIVE, i.due_at < before)


def orphaned(tx: Transaction, now: datetime, lease: timedelta) -> Count:
    """Active, with nothing that would make it go on: no due time, wait, pause, limit or claim."""
    held = PAUSED.element | exists().where(paused_owners.c.owner == i.owner)
    held |= exists().where(permits.c.instance_id == i.id, ~permits.c.granted)
    subscribed = select(waits.c.name).where(waits.c.instance_id == i.id).limit(1).scalar_subquery()
    forgotten = i.token.is_(None) & i.due_at.is_(None) & subscribed.is_(None) & ~held
    # A pause that was lifted just now has yet to be followed by the wake-up.
    settled = i.stalled_since.is_(None) | ~exists().where(o.due_at <= now)
    renewed = exists().where(workers.c.id == i.worker_id, workers.c.renewed_at > now - 2 * lease)
    deserted = i.token.is_not(None) & ~renewed
    return _count(tx, instances, i.id, ACTIVE, (forgotten & settled) | deserted)


def paused_instances(tx: Transaction) -> Count:
    return _count(tx, instances, i.id, ACTIVE, PAUSED_ITSELF)


def paused_definitions(tx: Transaction) -> Count:
    return _count(tx, definitions, d.key, DEFINITION_PAUSED)


def owners_paused(tx: Transaction) -> Count:
    return _count(tx, paused_owners, paused_owners.c.owner)


def failed_since(tx: Transaction, since: datetime) -> Count:
    return _count(tx, instances, i.id, FAILED, i.ended_at >= since)


def failing_outbox(tx: Transaction) -> Count:
    """Without the errors, which are the application's text and may hold its passwords."""
    return _count(tx, outbox, o.kind, o.error.is_not(None))


def overdue_outbox(tx: Transaction, before: datetime) -> Count:
    return _count(tx, outbox, o.kind, o.due_at < before)


def refused(tx: Transaction) -> Count:
    return _count(tx, refusals, refusals.c.code)
