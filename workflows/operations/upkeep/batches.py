"""Going through many rows with no transaction open for long."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import Column

from ...db.rows import columns
from ...engine.runtime import Runtime
from .queries.shares import Key, Share, TableRow

T = TypeVar("T")


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def pages(
    runtime: Runtime, share: Share, *selected: Column[Any], after: Key | None = None
) -> Iterator[list[TableRow]]:
    while True:
        with runtime.database.open() as tx:
            rows = share.page(tx, after, *selected)
        if not rows:
            return
        yield rows
        after = rows[-1].key


def typed_pages(
    runtime: Runtime, share: Share, kind: type[T], after: Key | None = None
) -> Iterator[list[T]]:
    """`kind` is a row type that has the table's primary key among its fields."""
    for rows in pages(runtime, share, *columns(kind, share.table), after=after):
        yield [kind(**row.values) for row in rows]


def delete(runtime: Runtime, share: Share) -> int:
    with runtime.database.open() as tx:
        deleted = share.delete(tx)
    give_way(runtime)
    return deleted


def give_way(runtime: Runtime) -> None:
    """SQLite's writers poll for its one lock, and would never find it free between two batches."""
    if runtime.database.url.drivername == "sqlite":
        time.sleep(0.01)
