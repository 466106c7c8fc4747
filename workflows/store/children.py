"""A parent's children, however many have ended."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, bindparam, case, literal_column, select

from ..db.sql import among, texts
from ..db.transaction import Transaction
from .tables import index, instances, step_runs

i, r = instances.c, step_runs.c

_STILL_AWAITED = i.awaited.is_(literal_column("TRUE")) & i.ended_at.is_(None)
index("instances_awaited", i.parent_id, where=_STILL_AWAITED)

_AWAITED = select(i.id).where(i.parent_id == bindparam("parent"), _STILL_AWAITED)
_OF = select(i.id, i.ended_at).where(among(i.parent_id, texts("parents")))
_result = (
    select(r.output)
    .where(r.instance_id == i.id, r.node == i.node, r.visit == i.visit, r.attempt == i.attempt)
    .scalar_subquery()
)
_STANDING = select(
    i.id,
    i.status,
    i.ended_at,
    i.failure,
    i.cancel_reason,
    i.chain,
    case((i.status == "completed", _result)).label("output"),
).where(among(i.id, texts("children")))


def still_awaited(tx: Transaction, parent_id: str) -> list[str]:
    """In the order in which they are locked."""
    return sorted(tx.run(_AWAITED, parent=parent_id).scalars())


def children_of(tx: Transaction, parent_ids: Sequence[str]) -> list[Row[Any]]:
    """Each with `id` and `ended_at`, in the same order."""
    return sorted(tx.run(_OF, parents=list(parent_ids)), key=lambda row: row.id)


def standing(tx: Transaction, child_ids: Sequence[str]) -> Sequence[Row[Any]]:
    """How each has ended, if it has. One that was erased is left out."""
    return tx.run(_STANDING, children=list(child_ids)).all() if child_ids else ()
