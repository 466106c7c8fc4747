"""Start, emit and signal messages that were refused, kept so that they can be sent again."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import delete, select

from ..db.rows import columns, each
from ..db.sql import NOW, upsert
from ..db.transaction import Transaction
from .tables import refusals

r = refusals.c


class RefusalRow(NamedTuple):
    id: str
    task: str
    task_id: str
    body: str
    code: str
    message: str
    refused_at: datetime


_REFUSALS = select(*columns(RefusalRow, refusals))
_KEEP = upsert(
    refusals,
    lambda insert: insert.values(refused_at=NOW).on_conflict_do_update(
        index_elements=[r.id],
        set_={name: insert.excluded[name] for name in ("code", "message", "refused_at")},
    ),
)


def keep(tx: Transaction, **values: str) -> None:
    tx.run(_KEEP(tx.dialect), **values)


def find(
    tx: Transaction,
    owner: str | None,
    *,
    refusal_id: str | None = None,
    before: tuple[datetime, str] | None = None,
    limit: int = 1,
) -> list[RefusalRow]:
    """Newest first."""
    query = _REFUSALS.order_by(r.refused_at.desc(), r.id).limit(limit)
    if owner is not None:
        query = query.where(r.owner == owner)
    if refusal_id is not None:
        query = query.where(r.id == refusal_id)
    if before is not None:
        at, last = before
        query = query.where((r.refused_at < at) | ((r.refused_at == at) & (r.id > last)))
    return each(RefusalRow, tx.search(query))


def remove(tx: Transaction, refusal_id: str) -> None:
    tx.run(delete(refusals).where(r.id == refusal_id))
