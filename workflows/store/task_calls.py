"""Calls of Celery tasks: a row for each, which only its first ending changes."""

from typing import Any

from sqlalchemy import Column, Integer, Row, Table, Text, bindparam, insert, null, select, update

from ..db.sql import Instant, Json
from ..db.transaction import Transaction
from .tables import index, instance_column, metadata, required

OPEN = "open"

calls = Table(
    "stepwell_task_calls",
    metadata,
    Column("id", Text, primary_key=True),  # Celery's task id
    instance_column(),
    required("node"),
    required("visit", Integer),
    required("attempt", Integer),  # the one that waits for it
    required("retries", Integer),  # the instance's manual retries before it
    required("number", Integer),  # among the visit's calls since the last manual retry
    required("task"),
    Column("arguments", Json),  # while it is open
    required("timeout_at", Instant),
    required("status"),  # open, succeeded, or the code of its failure
    Column("ending", Json),  # the output, or the failure's message and details
)
c = calls.c
index("task_calls_visit", c.instance_id, c.node, c.visit, c.attempt)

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
