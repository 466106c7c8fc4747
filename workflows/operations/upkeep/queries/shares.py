"""Reading, counting and deleting some of a table's rows, a short batch at a time."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Row, Table, delete, func, select, tuple_

from ....db.sql import among
from ....db.transaction import Transaction
from ....store.tables import metadata

BATCH = 500


class Share(NamedTuple):
    table: Table
    where: ColumnElement[bool]

    @property
    def name(self) -> str:
        return self.table.name.removeprefix("stepwell_")

    def with_dependants(self) -> Iterator["Share"]:
        """Itself, and all that the database deletes with it."""
        yield self
        for table in metadata.tables.values():
            for link in table.foreign_keys:
                if link.ondelete == "CASCADE" and link.column.table is self.table:
                    yield from Share(table, self.holds(link.parent, link.column)).with_dependants()

    def holds(self, value: ColumnElement[str], column: Column[Any]) -> ColumnElement[bool]:
        """Whether one of these rows has `value` in `column`."""
        return among(value, select(column).where(self.where).correlate(None).scalar_subquery())

    def count(self, tx: Transaction) -> int:
        query = select(func.count()).select_from(self.table).where(self.where)
        return int(tx.run(query).scalar_one())

    def page(
        self, tx: Transaction, after: Sequence[Any] | None, *columns: Column[Any]
    ) -> Sequence[Row[Any]]:
        """The rows that follow `after`, each with its primary key and `columns`."""
        key = self.table.primary_key.columns
        query = select(*dict.fromkeys([*key, *columns])).where(self.where)
        if after is not None:
            query = query.where(tuple_(*key) > self._key_of(after))
        return tx.search(query.order_by(*key).limit(BATCH)).all()

    def only(self, rows: Sequence[Row[Any]]) -> "Share":
        keys = [self._key_of(row) for row in rows]
        return Share(self.table, self.where & tuple_(*self.table.primary_key).in_(keys))

    def delete(self, tx: Transaction) -> int:
        return tx.run(delete(self.table).where(self.where)).rowcount

    def _key_of(self, row: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(row[: len(self.table.primary_key)])
