"""The fleet's counters. Writers only append, so none ever waits for another."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import delete, func, insert, select

from ....db.sql import among
from ....db.transaction import Transaction
from ..tables import counts

n = counts.c

Increment = Sequence[Any]  # as JSON: a family, its labels and an amount

FIRST = 0  # the id of the folded row

_ADD = insert(counts).returning(n.id)
_ALL = select(n.increments).order_by(n.id)
_first = select(func.min(n.id)).correlate(None).scalar_subquery()
_LOCK_FIRST = select(n.id).where(n.id == _first).with_for_update(skip_locked=True)
_FOLD_LIMIT = 5000
_oldest = select(n.id).order_by(n.id).limit(_FOLD_LIMIT).correlate(None)
_TAKE = (
    delete(counts)
    .where(among(n.id, _oldest.with_for_update(skip_locked=True).scalar_subquery()))
    .returning(n.id, n.increments)
)


def add(tx: Transaction, increments: Sequence[Increment], **place: int) -> int:
    """Gives the row's `id`. One is passed only for the folded row."""
    row_id: int = tx.run(_ADD, increments=increments, **place).scalar_one()
    return row_id


def read(tx: Transaction) -> list[list[Increment]]:
    """Oldest first. One statement, so a fold is seen whole or not at all."""
    return list(tx.run(_ALL).scalars())


def take(tx: Transaction) -> list[list[Increment]]:
    """Delete the oldest rows and give them in order; none while another is folding."""
    tx.atomic()
    if tx.run(_LOCK_FIRST).first() is None:
        return []
    return [row.increments for row in sorted(tx.run(_TAKE), key=lambda row: row.id)]
