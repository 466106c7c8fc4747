"""How each notification has fared on each channel."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import (
    Executable,
    Row,
    bindparam,
    case,
    insert,
    null,
    select,
    update,
)

from ....db.sql import NOW
from ....db.transaction import Transaction
from ...delivery.queries.progress import AFRESH, Progress
from ..tables import UNDELIVERED, deliveries, notifications
from .inbox import n

d = deliveries.c
progress = Progress(deliveries)

_ADD = insert(deliveries).values(turn=0, updated_at=NOW, **AFRESH)
_ONE = update(deliveries).where(d.id == bindparam("delivery"))
_NOTE = _ONE.where(d.turn == bindparam("in_turn")).values(updated_at=NOW)
_TO_SEND = (
    select(d.id, d.turn, d.owner, d.channel, d.key, d.shared_title, d.shared_body)
    .add_columns(n.name, n.recipient, n.sender, n.instance_id, n.title, n.body, n.data)
    .add_columns(n.encrypted)
    .join_from(deliveries, notifications)
    .where(d.id == bindparam("delivery"), d.turn == bindparam("in_turn"))
)
_REOPEN = (
    _ONE.where(d.status != "pending")
    .values(
        key=case((d.status == "delivered", bindparam("new_key")), else_=d.key),
        turn=d.turn + 1,
        error=null(),
        updated_at=NOW,
        **AFRESH,
    )
    .returning(d.turn)
)
_FILTERS = {
    "id": d.id == bindparam("id"),
    "owner": d.owner == bindparam("owner"),
    "instance": n.instance_id == bindparam("instance"),
    "user": n.recipient == bindparam("user"),
    "status": d.status == bindparam("status"),
    "before": d.id < bindparam("before"),
}


def add(tx: Transaction, rows: Sequence[Mapping[str, Any]]) -> None:
    tx.run_many(_ADD, rows)


def to_send(tx: Transaction, delivery_id: str, turn: int) -> Row[Any] | None:
    """The delivery with its notification, unless that turn is over."""
    return tx.run(_TO_SEND, delivery=delivery_id, in_turn=turn).first()


def note_attempt(tx: Transaction, delivery: Row[Any], error: str | None) -> None:
    tx.run(_NOTE, delivery=delivery.id, in_turn=delivery.turn, error=error)


def reopen(tx: Transaction, delivery_id: str, new_key: str) -> int | None:
    """The new turn, or None if it is pending. Only one that was delivered gets the new key."""
    turn: int | None = tx.run(_REOPEN, delivery=delivery_id, new_key=new_key).scalar()
    return turn


def find(tx: Transaction, limit: int, **filters: str) -> Sequence[Row[Any]]:
    """Newest first. A filter that is "" is not applied."""
    given = {name: value for name, value in filters.items() if value}
    undelivered = given.get("status", "delivered") != "delivered"
    return tx.search(_find(tuple(given), undelivered), limit=limit, **given).all()


@cache
def _find(filters: tuple[str, ...], undelivered: bool) -> Executable:
    logged = (d.id, d.notification_id, d.owner, d.channel, d.status, d.attempts, d.error)
    query = select(*logged, d.next_attempt_at, d.updated_at, n.name, n.recipient, n.instance_id)
    query = query.join_from(deliveries, notifications).where(*(_FILTERS[each] for each in filters))
    query = query.where(UNDELIVERED) if undelivered else query
    return query.order_by(d.id.desc()).limit(bindparam("limit"))
