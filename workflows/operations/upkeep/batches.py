"""Going through many rows with no transaction open for long."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import Column

from ...db.rows import columns
from ...engine.runtime import Runtime
from .queries.selections import Key, Selection, TableRow

T = TypeVar("T")


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def pages(
    runtime: Runtime, selection: Selection, *selected: Column[Any], after: Key | None = None
) -> Iterator[list[TableRow]]:
    while True:
        with runtime.database.open() as tx:
            rows = selection.page(tx, after, *selected)
        if not rows:
            return
        yield rows
        after = rows[-1].key


def typed_pages(
    runtime: Runtime, selection: Selection, kind: type[T], after: Key | None = None
) -> Iterator[list[T]]:
    """`kind` is a row type that has the table's primary key among its fields."""
    for rows in pages(runtime, selection, *columns(kind, selection.table), after=after):
        yield [kind(**row.values) for row in rows]


def delete(runtime: Runtime, selection: Selection) -> int:
    with runtime.database.open() as tx:
        deleted = selection.delete(tx)
    give_way(runtime)
    return deleted


def give_way(runtime: Runtime) -> None:
    """SQLite's writers poll for its one lock, and would never find it free between two batches."""
    if runtime.database.url.drivername == "sqlite":
        time.sleep(0.01)
