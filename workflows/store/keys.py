"""Ids, and the deduplication that starts and events share."""

import hashlib
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from sqlalchemy import Insert, Table, select, update
from ulid import ULID

from .sql import NOW, Upsert
from .transaction import Transaction


def new_id() -> str:
    return str(ULID()).lower()


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def holder(tx: Transaction, table: Table, key_digest: str, kept: timedelta) -> str | None:
    """The row that holds a key. A key older than `kept` is freed instead."""
    found = tx.run(
        select(table.c.id, table.c.created_at, NOW.label("now")).where(table.c.digest == key_digest)
    ).first()
    if found is None:
        return None
    if found.now - found.created_at < kept:
        return str(found.id)
    tx.run(update(table).where(table.c.id == found.id).values(digest=None))
    return None


def insert_once(
    tx: Transaction,
    table: Table,
    insert: Callable[[str], Insert],
    values: dict[str, Any],
    kept: timedelta,
) -> str | None:
    """Insert unless the key is taken, leaving the transaction usable, and give the holder's id.

    None means try again: the key had expired and is now free, or the insert's own guard failed.
    """
    if tx.rows(insert(tx.dialect), **values):
        return str(values["id"])
    return holder(tx, table, values["digest"], kept) if values["digest"] else None


def unless_key_is_taken(insert: Upsert) -> Insert:
    column = insert.table.c.digest
    guarded = insert.on_conflict_do_nothing(
        index_elements=[column], index_where=column.is_not(None)
    )
    return guarded.returning(insert.table.c.id)
