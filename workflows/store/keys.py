"""Ids, and the deduplication that starts and events share."""

import hashlib
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from sqlalchemy import Table, select, update
from ulid import ULID

from ..db.sql import NOW, Upsert, upsert
from ..db.transaction import Transaction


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


class Keyed:
    """An insert of rows that may have a key. `build` gives it its values."""

    def __init__(self, table: Table, build: Callable[[Upsert], Upsert]) -> None:
        column = table.c.digest
        self._table = table
        self._keyless = upsert(table, lambda insert: build(insert).returning(table.c.id))
        self._guarded = upsert(
            table,
            lambda insert: (
                build(insert)
                .on_conflict_do_nothing(index_elements=[column], index_where=column.is_not(None))
                .returning(table.c.id)
            ),
        )

    def insert(self, tx: Transaction, values: dict[str, Any], kept: timedelta) -> str | None:
        """Unless the key is taken, leaving the transaction usable. Gives the holder's id.

        None means try again: the key had expired and is now free, or the insert's own guard failed.
        """
        key_digest = values["digest"]
        if tx.rows((self._guarded if key_digest else self._keyless)(tx.dialect), **values):
            return str(values["id"])
        return holder(tx, self._table, key_digest, kept) if key_digest else None
