"""Calls of Celery tasks: a row for each, which only its first ending changes."""

from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import bindparam, func, insert, literal, null, select, update

from ...db.rows import columns, first
from ...db.transaction import Transaction
from .tables import calls

OPEN = "open"

c = calls.c


class Call(NamedTuple):
    """`tables.py` says what the columns mean. A JSON column that is null reads as {}."""

    id: str
    instance_id: str
    node: str
    visit: int
    attempt: int
    retries: int
    number: int
    task: str
    arguments: dict[str, Any]
    timeout_at: datetime
    status: str
    ending: dict[str, Any]


_json = {
    name: func.coalesce(c[name], literal({}, c[name].type)) for name in ("arguments", "ending")
}
_CALLS = select(*columns(Call, calls, **_json))
_INSERT = insert(calls).values(status=OPEN)
_BY_ID = c.id == bindparam("call")
_GET = _CALLS.where(_BY_ID)
_LATEST = (
    _CALLS.where(c.instance_id == bindparam("instance"))
    .where(c.node == bindparam("node"), c.visit == bindparam("visit"))
    .order_by(c.attempt.desc())
    .limit(1)
)
_UPDATE = update(calls).where(_BY_ID)
_END = _UPDATE.where(c.status == OPEN).values(arguments=null()).returning(c.id)


def add(tx: Transaction, **values: Any) -> None:
    tx.run(_INSERT, **values)


def get(tx: Transaction, call_id: str) -> Call | None:
    return first(Call, tx.run(_GET, call=call_id))


def latest(tx: Transaction, instance_id: str, node: str, visit: int) -> Call | None:
    return first(Call, tx.run(_LATEST, instance=instance_id, node=node, visit=visit))


def hand_over(tx: Transaction, call_id: str, attempt: int) -> None:
    tx.run(_UPDATE, call=call_id, attempt=attempt)


def end(tx: Transaction, call_id: str, status: str, ending: dict[str, Any]) -> bool:
    """False if it had ended already."""
    tx.atomic()
    return tx.run(_END, call=call_id, status=status, ending=ending).first() is not None
