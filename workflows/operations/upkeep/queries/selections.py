"""Reading, counting and deleting some of a table's rows, a short batch at a time."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Result, Table, delete, func, select, tuple_

from ....db.sql import among
from ....db.transaction import Transaction
from ....store.tables import metadata

BATCH = 500


Key = tuple[object, ...]  # the values of a primary key


class TableRow(NamedTuple):
    """A row of any table, for code that finds its columns at run time."""

    key: Key
    values: dict[str, Any]  # by the column's name, with those of the key


def table_rows(table: Table, result: Result[*tuple[Any, ...]]) -> list[TableRow]:
    names = [column.name for column in table.primary_key]
    return [TableRow(tuple(row[name] for name in names), dict(row)) for row in result.mappings()]


class Selection(NamedTuple):
    table: Table
    where: ColumnElement[bool]

    @property
    def name(self) -> str:
        return self.table.name.removeprefix("stepwell_")

    def with_dependants(self) -> Iterator["Selection"]:
        """Itself, and all that the database deletes with it."""
        yield self
        for table in metadata.tables.values():
            for link in table.foreign_keys:
                if link.ondelete == "CASCADE" and link.column.table is self.table:
                    yield from Selection(
                        table, self.holds(link.parent, link.column)
                    ).with_dependants()

    def holds(self, value: ColumnElement[str], column: Column[Any]) -> ColumnElement[bool]:
        """Whether one of these rows has `value` in `column`."""
        return among(value, select(column).where(self.where).correlate(None).scalar_subquery())

    def count(self, tx: Transaction) -> int:
        query = select(func.count()).select_from(self.table).where(self.where)
        return int(tx.run(query).scalar_one())

    def page(self, tx: Transaction, after: Key | None, *columns: Column[Any]) -> list[TableRow]:
        """The rows that follow `after`, each with its primary key and `columns`."""
        key = self.table.primary_key.columns
        query = select(*dict.fromkeys([*key, *columns])).where(self.where)
        if after is not None:
            query = query.where(tuple_(*key) > after)
        return table_rows(self.table, tx.search(query.order_by(*key).limit(BATCH)))

    def only(self, keys: Sequence[Key]) -> "Selection":
        return Selection(self.table, self.where & tuple_(*self.table.primary_key).in_(keys))

    def delete(self, tx: Transaction) -> int:
        return tx.run(delete(self.table).where(self.where)).rowcount
