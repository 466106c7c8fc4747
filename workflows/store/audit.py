"""The log of what operators did."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Row, insert, select

from ..db.sql import NOW
from ..db.transaction import Transaction
from .keys import new_id
from .tables import audit

a = audit.c

_ADD = insert(audit).values(at=NOW)


def add(tx: Transaction, **values: Any) -> None:
    tx.run(_ADD, id=new_id(), **values)


def find(
    tx: Transaction, equal: Mapping[str, str], before: str | None, limit: int
) -> Sequence[Row[Any]]:
    """Newest first."""
    query = select(audit).where(*(a[name] == value for name, value in equal.items()))
    if before is not None:
        query = query.where(a.id < before)
    return tx.search(query.order_by(a.id.desc()).limit(limit)).all()
