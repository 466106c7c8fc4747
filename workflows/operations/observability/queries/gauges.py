"""How much work the fleet has at this moment. No query reads an instance that has ended."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, literal_column, select

from ....db.rows import each, one
from ....db.sql import NOW
from ....db.transaction import Transaction
from ....store.instances import ACTIVE, PAUSED
from ....store.tables import SENT, UNSENT, instances, outbox

i, o = instances.c, outbox.c


class Due(NamedTuple):
    size: int
    oldest: datetime | None  # due time


class QueueBacklog(NamedTuple):
    queue: str
    size: int
    oldest: datetime  # due time


class ActiveCount(NamedTuple):
    definition: str
    size: int


_due = select(func.count().label("size"), func.min(i.due_at).label("oldest")).where(
    i.due_at <= NOW, ~PAUSED
)
_BACKLOGS = _due.add_columns(i.queue).where(SENT).group_by(i.queue)
_OVERDUE = _due.where(UNSENT)
# An expression, or SQLite would read all history in the order of the index by definition.
_definition = i.definition + literal_column("''")
_ACTIVE = (
    select(_definition.label("definition"), func.count().label("size"))
    .where(ACTIVE)
    .group_by(_definition)
)
_DELIVERIES = select(func.count().label("size"), func.min(o.due_at).label("oldest")).where(
    o.due_at <= NOW
)
_FAILING = select(func.count()).where(o.error.is_not(None))


def backlogs(tx: Transaction) -> list[QueueBacklog]:
    """What waits for a worker."""
    return each(QueueBacklog, tx.run(_BACKLOGS))


def overdue(tx: Transaction) -> Due:
    """What is due and no sweep has sent."""
    return one(Due, tx.run(_OVERDUE))


def active(tx: Transaction) -> list[ActiveCount]:
    return each(ActiveCount, tx.run(_ACTIVE))


def deliveries(tx: Transaction) -> Due:
    """What is due in the outbox."""
    return one(Due, tx.run(_DELIVERIES))


def failing_deliveries(tx: Transaction) -> int:
    return int(tx.run(_FAILING).scalar_one())
