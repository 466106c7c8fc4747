"""How much work the fleet has at this moment. No query reads an instance that has ended."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, func, literal_column, select

from ....db.sql import NOW
from ....db.transaction import Transaction
from ....store.instances import ACTIVE, PAUSED
from ....store.tables import SENT, UNSENT, instances, outbox

i, o = instances.c, outbox.c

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


def backlogs(tx: Transaction) -> Sequence[Row[Any]]:
    """For each `queue`, the `size` and the `oldest` due time of what waits for a worker."""
    return tx.run(_BACKLOGS).all()


def overdue(tx: Transaction) -> Row[Any]:
    """The `size` and the `oldest` of what is due and no sweep has sent."""
    return tx.run(_OVERDUE).one()


def active(tx: Transaction) -> Sequence[Row[Any]]:
    """Each `definition` with its `size`."""
    return tx.run(_ACTIVE).all()


def deliveries(tx: Transaction) -> Row[Any]:
    """The `size` and the `oldest` of what is due in the outbox."""
    return tx.run(_DELIVERIES).one()


def failing_deliveries(tx: Transaction) -> int:
    return int(tx.run(_FAILING).scalar_one())
