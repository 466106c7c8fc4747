"""The queues and the holders of limits.

A limit bucket is one limit for one key. A permit queues at it, is granted, and at last expires: at
once when it is freed, or a window after its use if it is a rate's. An expired permit belongs to no
instance, and stays until its room has been passed on, so no wake-up is lost in a crash.

Only `lock`'s holder grants, and it waits for no row. Freeing needs no such lock.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Integer,
    Table,
    Text,
    bindparam,
    delete,
    func,
    insert,
    null,
    select,
    true,
    update,
)

from ..db.sql import NOW, Instant, among, from_floor, texts
from ..db.transaction import Transaction
from .instances import UNLOCKED
from .rows import Permits, Tenure
from .tables import index, instances, metadata, required, serial_column

permits = Table(
    "stepwell_permits",
    metadata,
    serial_column(),
    required("gate"),  # its bucket: a digest, which keeps no key's value
    Column("instance_id", Text, ForeignKey("stepwell_instances.id", ondelete="CASCADE")),
    required("tenure"),
    required("kind"),
    required("size", Integer),
    required("queued_at", Instant),
    required("granted", Boolean),
    Column("expires_at", Instant),
    sqlite_autoincrement=True,
)
p, i = permits.c, instances.c
index("permits_gate", p.gate, p.granted, p.queued_at, p.id)
index("permits_instance", p.instance_id, where=p.instance_id.is_not(None))
index("permits_expiry", p.expires_at, where=p.expires_at.is_not(None))

_claimed = UNLOCKED.where(i.id == bindparam("instance"), i.revision == bindparam("as_of"))
_NOTE = update(instances).where(among(i.id, _claimed.scalar_subquery()))
_LOCK = select(func.pg_advisory_xact_lock(bindparam("number", type_=BigInteger)))
_theirs = among(p.instance_id, texts("instances")) & among(p.tenure, texts("tenures"))
_THEIRS = select(p.kind, p.granted).where(_theirs)
_JOIN = insert(permits).values(granted=False)
_END = update(permits).where(_theirs).values(instance_id=null(), granted=True)
_FREE = _END.values(expires_at=NOW).returning(p.gate)
_SPEND = _END.where(p.kind == "rate")

_in_bucket = p.gate == bindparam("in_bucket")
_taken, _queued = _in_bucket & (p.granted == true()), _in_bucket & ~p.granted
_unlocked = select(p.id).with_for_update(skip_locked=True).correlate(None)
_FORGET = delete(permits).where(
    among(p.id, _unlocked.where(_taken, p.expires_at <= NOW).scalar_subquery())
)
_in_use = select(func.count()).where(_taken).correlate(None).scalar_subquery()
# The size is that of the last to come, so that a changed limit applies to the backlog too.
_ROOM = select(p.size - _in_use).where(_queued).order_by(p.queued_at.desc(), p.id.desc()).limit(1)
_first = _unlocked.where(_queued).order_by(p.queued_at, p.id).limit(bindparam("room"))
_GRANT = (
    update(permits)
    .where(among(p.id, _first.scalar_subquery()))
    .values(granted=True)
    .returning(p.instance_id, p.queued_at, p.id)
)
_REMIND = insert(permits).values(
    tenure="", kind="", size=0, queued_at=NOW, granted=True, expires_at=NOW
)
_expired = select(p.id).where(p.expires_at <= NOW, from_floor(p.expires_at)).correlate(None)
_EXPIRED = (
    select(p.gate)
    .where(among(p.id, _expired.scalar_subquery()))
    .group_by(p.gate)
    .order_by(func.min(p.expires_at), p.gate)
    .limit(bindparam("limit"))
)


def note(tx: Transaction, instance_id: str, revision: int, held: Permits) -> bool:
    """Lock a claimed instance, and store what it has. False if it has moved on or is locked."""
    tx.atomic()
    return tx.run(_NOTE, instance=instance_id, as_of=revision, permits=held).rowcount == 1


def of_instance(tx: Transaction, instance_id: str, tenure: Tenure) -> dict[str, bool]:
    """Whether each of its permits is granted, by kind."""
    found = tx.run(_THEIRS, instances=[instance_id], tenures=[tenure])
    return {row.kind: row.granted for row in found}


def lock(tx: Transaction, bucket: str) -> None:
    """Until the commit. On SQLite a transaction is alone anyway."""
    tx.atomic()
    if tx.dialect == "postgresql":
        tx.run(_LOCK, number=int(bucket[:15], 16))


def join(tx: Transaction, bucket: str, **values: Any) -> None:
    tx.run(_JOIN, gate=bucket, **values)


def grant(tx: Transaction, bucket: str) -> list[str]:
    """Give a locked bucket's room to the first in its queue. Gives their instances, in order."""
    tx.run(_FORGET, in_bucket=bucket)
    room = tx.run(_ROOM, in_bucket=bucket).scalar() or 0
    if room <= 0:
        return []
    rows = tx.run(_GRANT, in_bucket=bucket, room=room).all()
    if len(rows) < room and tx.run(_ROOM, in_bucket=bucket).first():
        tx.run(_REMIND, gate=bucket)  # one is locked by a cancel, which may yet be rolled back
    return [row.instance_id for row in sorted(rows, key=lambda row: (row.queued_at, row.id))]


def free(
    tx: Transaction, ids: Sequence[str], tenures: Sequence[Tenure] = ("instance", "attempt")
) -> set[str]:
    """Gives the buckets that may have room now."""
    return set(tx.run(_FREE, instances=list(ids), tenures=list(tenures)).scalars())


def spend(tx: Transaction, instance_id: str, tenure: Tenure, until: datetime) -> None:
    tx.run(_SPEND, instances=[instance_id], tenures=[tenure], expires_at=until)


def expired(tx: Transaction, limit: int, floor: datetime) -> list[str]:
    """The buckets that have expired permits, in the order in which those expired."""
    return list(tx.run(_EXPIRED, limit=limit, floor=floor).scalars())
