"""Going through many rows with no transaction open for long."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import Column, Row

from ...engine.runtime import Runtime
from .queries.shares import Share

T = TypeVar("T")


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def pages(
    runtime: Runtime, share: Share, *columns: Column[Any], after: Sequence[Any] | None = None
) -> Iterator[Sequence[Row[Any]]]:
    while True:
        with runtime.database.open() as tx:
            rows = share.page(tx, after, *columns)
        if not rows:
            return
        yield rows
        after = rows[-1]


def delete(runtime: Runtime, share: Share) -> int:
    with runtime.database.open() as tx:
        deleted = share.delete(tx)
    give_way(runtime)
    return deleted


def give_way(runtime: Runtime) -> None:
    """SQLite's writers poll for its one lock, and would never find it free between two batches."""
    if runtime.database.url.drivername == "sqlite":
        time.sleep(0.01)
