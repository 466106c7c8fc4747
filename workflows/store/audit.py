"""The log of what operators did."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import insert, select

from ..db.rows import columns, each
from ..db.sql import NOW
from ..db.transaction import Transaction
from .keys import new_id
from .tables import audit

a = audit.c


class AuditRow(NamedTuple):
    id: str
    at: datetime
    action: str
    user_id: str | None
    reason: str | None
    owner: str
    definition: str | None
    instance_id: str | None
    details: dict[str, Any]


_ENTRIES = select(*columns(AuditRow, audit))
_ADD = insert(audit).values(at=NOW)


def add(tx: Transaction, **values: Any) -> None:
    tx.run(_ADD, id=new_id(), **values)


def find(
    tx: Transaction, equal: Mapping[str, str], before: str | None, limit: int
) -> list[AuditRow]:
    """Newest first."""
    query = _ENTRIES.where(*(a[name] == value for name, value in equal.items()))
    if before is not None:
        query = query.where(a.id < before)
    return each(AuditRow, tx.search(query.order_by(a.id.desc()).limit(limit)))
