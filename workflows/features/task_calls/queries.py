"""Calls of Celery tasks: a row for each, which only its first ending changes."""

from typing import Any

from sqlalchemy import Row, bindparam, insert, null, select, update

from ...db.transaction import Transaction
from .tables import calls

OPEN = "open"

c = calls.c

_INSERT = insert(calls).values(status=OPEN)
_BY_ID = c.id == bindparam("call")
_GET = select(calls).where(_BY_ID)
_LATEST = (
    select(calls)
    .where(c.instance_id == bindparam("instance"))
    .where(c.node == bindparam("node"), c.visit == bindparam("visit"))
    .order_by(c.attempt.desc())
    .limit(1)
)
_UPDATE = update(calls).where(_BY_ID)
_END = _UPDATE.where(c.status == OPEN).values(arguments=null()).returning(c.id)


def add(tx: Transaction, **values: Any) -> None:
    tx.run(_INSERT, **values)


def get(tx: Transaction, call_id: str) -> Row[Any] | None:
    return tx.run(_GET, call=call_id).first()


def latest(tx: Transaction, instance_id: str, node: str, visit: int) -> Row[Any] | None:
    return tx.run(_LATEST, instance=instance_id, node=node, visit=visit).first()


def hand_over(tx: Transaction, call_id: str, attempt: int) -> None:
    tx.run(_UPDATE, call=call_id, attempt=attempt)


def end(tx: Transaction, call_id: str, status: str, ending: dict[str, Any]) -> bool:
    """False if it had ended already."""
    tx.atomic()
    return tx.run(_END, call=call_id, status=status, ending=ending).first() is not None
