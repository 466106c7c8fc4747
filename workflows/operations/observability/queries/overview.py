"""Sums over the active instances, and over those that began or ended in a period.

`equal` may hold an `owner` and a `definition`.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Select, case, func, select, union_all

from ....db.rows import each
from ....db.sql import fixed
from ....db.transaction import Transaction
from ....store import history
from ....store.instances import ACTIVE, PAUSED
from ....store.tables import FAILED, SENT, UNSENT, instances
from .gauges import QueueBacklog

i = instances.c
Equal = Mapping[str, str]
R = TypeVar("R")


class StartedCount(NamedTuple):
    bucket: int
    size: int


class EndedCount(NamedTuple):
    bucket: int
    phase: str
    size: int


class DefinitionCount(NamedTuple):
    definition: str
    phase: str
    size: int


class FailureCount(NamedTuple):
    definition: str
    node: str
    size: int
    latest: datetime
    example: str  # an instance's id


def _within(equal: Equal) -> list[ColumnElement[bool]]:
    """As expressions, so that no plan reads all the history of an owner or a definition."""
    return [i[name] + "" == value for name, value in equal.items()]


def _bucket(time: ColumnElement[datetime], starts: Sequence[datetime], first: int = 0) -> Any:
    """The index of the last start that is not after `time`, by bisection."""
    if len(starts) == 1:
        return fixed(first)
    half = len(starts) // 2
    earlier, later = _bucket(time, starts[:half], first), _bucket(time, starts[half:], first + half)
    return case((time < starts[half], earlier), else_=later)


def _counted(kind: type[R], tx: Transaction, query: Select[*tuple[Any, ...]]) -> list[R]:
    """Each distinct row, with how often it occurs as its `size`."""
    rows = query.subquery()
    return each(kind, tx.search(select(*rows.c, func.count().label("size")).group_by(*rows.c)))


def started(tx: Transaction, equal: Equal, starts: Sequence[datetime]) -> list[StartedCount]:
    ranges = history.matching({**equal, "since": starts[0]})
    times = union_all(*map(select(i.created_at).where, ranges)).subquery()
    return _counted(StartedCount, tx, select(_bucket(times.c.created_at, starts).label("bucket")))


def ended(tx: Transaction, equal: Equal, starts: Sequence[datetime]) -> list[EndedCount]:
    query = select(_bucket(i.ended_at, starts).label("bucket"), i.phase)
    return _counted(EndedCount, tx, query.where(i.ended_at >= starts[0], *_within(equal)))


def by_definition(tx: Transaction, equal: Equal, since: datetime) -> list[DefinitionCount]:
    """Of the active ones and of those that have ended `since`."""
    query = select((i.definition + "").label("definition"), i.phase).where(*_within(equal))
    active = _counted(DefinitionCount, tx, query.where(ACTIVE))
    return active + _counted(DefinitionCount, tx, query.where(i.ended_at >= since))


def failures(tx: Transaction, equal: Equal, since: datetime, limit: int) -> list[FailureCount]:
    """The commonest."""
    size = func.count().label("size")
    query = (
        select(i.definition, i.node, size)
        .add_columns(func.max(i.ended_at).label("latest"), func.max(i.id).label("example"))
        .where(FAILED, i.ended_at >= since, i.status == "failed", *_within(equal))
        .group_by(i.failure_head, i.definition, i.node)
    )
    query = query.order_by(size.desc(), i.definition, i.node).limit(limit)
    return each(FailureCount, tx.search(query))


def _due(equal: Equal, by: datetime) -> list[ColumnElement[bool]]:
    return [i.due_at <= by, ~PAUSED, *_within(equal)]


_AMOUNT = select(func.count().label("size"), func.min(i.due_at).label("oldest"))


def backlog(tx: Transaction, equal: Equal, now: datetime) -> list[QueueBacklog]:
    """What waits for a worker."""
    query = _AMOUNT.add_columns(i.queue).where(SENT, *_due(equal, now))
    return each(QueueBacklog, tx.search(query.group_by(i.queue).order_by(i.queue)))


def overdue(tx: Transaction, equal: Equal, by: datetime) -> int:
    """How many were due by then, whether or not a sweep has sent them."""
    counts = (select(func.count()).where(part, *_due(equal, by)) for part in (SENT, UNSENT))
    return sum(tx.search(union_all(*counts)).scalars())


def longest_overdue(tx: Transaction, equal: Equal, by: datetime, limit: int) -> list[str]:
    query = select(i.id, i.due_at).where(*_due(equal, by)).order_by(i.due_at).limit(limit)
    rows = [row for part in (SENT, UNSENT) for row in tx.search(query.where(part))]
    return [row.id for row in sorted(rows, key=lambda row: row.due_at)[:limit]]
