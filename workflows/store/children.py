"""A parent's children, however many have ended."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import bindparam, case, literal_column, select

from ..db.rows import columns, each
from ..db.sql import among, texts
from ..db.transaction import Transaction
from .rows import Failure
from .tables import index, instances, step_runs

i, r = instances.c, step_runs.c


class Child(NamedTuple):
    id: str
    ended_at: datetime | None


class Standing(NamedTuple):
    id: str
    status: str
    ended_at: datetime | None
    failure: Failure | None
    cancel_reason: str | None
    chain: int
    output: dict[str, Any] | None  # if it has completed


_STILL_AWAITED = i.awaited.is_(literal_column("TRUE")) & i.ended_at.is_(None)
index("instances_awaited", i.parent_id, where=_STILL_AWAITED)

_AWAITED = select(i.id).where(i.parent_id == bindparam("parent"), _STILL_AWAITED)
_OF = select(*columns(Child, instances)).where(among(i.parent_id, texts("parents")))
_result = (
    select(r.output)
    .where(r.instance_id == i.id, r.node == i.node, r.visit == i.visit, r.attempt == i.attempt)
    .scalar_subquery()
)
_output = case((i.status == "completed", _result))
_STANDING = select(*columns(Standing, instances, output=_output)).where(
    among(i.id, texts("children"))
)


def still_awaited(tx: Transaction, parent_id: str) -> list[str]:
    """In the order in which they are locked."""
    return sorted(tx.run(_AWAITED, parent=parent_id).scalars())


def children_of(tx: Transaction, parent_ids: Sequence[str]) -> list[Child]:
    """In the same order."""
    return sorted(each(Child, tx.run(_OF, parents=list(parent_ids))), key=lambda child: child.id)


def standing(tx: Transaction, child_ids: Sequence[str]) -> list[Standing]:
    """How each has ended, if it has. One that was erased is left out."""
    return each(Standing, tx.run(_STANDING, children=list(child_ids))) if child_ids else []
