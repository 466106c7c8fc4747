"""The fleet's counters. Writers only append, so none ever waits for another."""

from typing import Any

from sqlalchemy import Table, delete, insert, select

from .sql import Json, among
from .tables import metadata, required, serial_column
from .transaction import Transaction

counts = Table(
    "stepwell_counts",
    metadata,
    serial_column(),
    required("increments", Json),
    sqlite_autoincrement=True,
)
n = counts.c

_ADD = insert(counts).returning(n.id)
_ALL = select(n.increments).order_by(n.id)
_FOLD_LIMIT = 5000
_oldest = select(n.id).order_by(n.id).limit(_FOLD_LIMIT).correlate(None)
_TAKE = (
    delete(counts)
    .where(among(n.id, _oldest.with_for_update(skip_locked=True).scalar_subquery()))
    .returning(n.id, n.increments)
)


def add(tx: Transaction, increments: Any, **place: int) -> int:
    """Gives the row's `id`. With one, the row takes the place of one that was taken."""
    row_id: int = tx.run(_ADD, increments=increments, **place).scalar_one()
    return row_id


def read(tx: Transaction) -> list[Any]:
    """Oldest first. One statement, so a fold is seen whole or not at all."""
    return list(tx.run(_ALL).scalars())


def take(tx: Transaction) -> dict[int, Any]:
    """Delete the oldest rows that nobody else is folding, and give them in order."""
    tx.atomic()
    return {row.id: row.increments for row in sorted(tx.run(_TAKE), key=lambda row: row.id)}
