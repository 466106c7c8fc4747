"""A schedule's past slots. The definition's lock guards them."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import exists, func, select

from ..db.rows import columns, each
from ..db.sql import upsert
from ..db.transaction import Transaction
from .tables import definitions, slots

s = slots.c

FORGOTTEN = "pruned"  # the status of a slot that stands for itself and all before it


class SlotRow(NamedTuple):
    at: datetime
    status: str
    through: datetime | None


_SLOTS = select(*columns(SlotRow, slots))
_RECORD = upsert(slots, lambda insert: insert.on_conflict_do_nothing())
_PUT = upsert(
    slots,
    lambda insert: insert.on_conflict_do_update(
        index_elements=list(slots.primary_key),
        set_={name: insert.excluded[name] for name in ("status", "through")},
        where=s.status != FORGOTTEN,
    ),
)


def has_definition(tx: Transaction, definition_id: str) -> bool:
    return bool(tx.run(select(exists().where(definitions.c.id == definition_id))).scalar())


def record(
    tx: Transaction, definition_id: str, at: datetime, status: str, through: datetime | None = None
) -> None:
    tx.run(_RECORD(tx.dialect), definition_id=definition_id, at=at, status=status, through=through)


def latest(
    tx: Transaction, definition_id: str, limit: int, before: datetime | None = None
) -> list[SlotRow]:
    query = _SLOTS.where(s.definition_id == definition_id)
    if before is not None:
        query = query.where(s.at < before)
    return each(SlotRow, tx.run(query.order_by(s.at.desc()).limit(limit)))


def between(tx: Transaction, definition_id: str, since: datetime, until: datetime) -> list[SlotRow]:
    query = _SLOTS.where(s.definition_id == definition_id, s.at >= since, s.at < until)
    return each(SlotRow, tx.run(query))


def forgotten_through(tx: Transaction, definition_id: str) -> datetime | None:
    query = select(func.max(s.at)).where(s.definition_id == definition_id, s.status == FORGOTTEN)
    return tx.run(query).scalar()


def mark_backfilled(tx: Transaction, definition_id: str, times: Sequence[datetime]) -> None:
    same = {"definition_id": definition_id, "status": "backfilled", "through": None}
    tx.run_many(_PUT(tx.dialect), [same | {"at": at} for at in times])
