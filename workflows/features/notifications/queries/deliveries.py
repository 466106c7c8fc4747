"""How each notification has fared on each channel."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import (
    Executable,
    bindparam,
    case,
    insert,
    null,
    select,
    update,
)

from ....db.rows import columns, each, first
from ....db.sql import NOW
from ....db.transaction import Transaction
from ...delivery.queries.progress import AFRESH, Progress, Queued
from ..tables import UNDELIVERED, deliveries, notifications
from .inbox import n

d = deliveries.c
progress = Progress(deliveries)


class NotificationToSend(Queued, frozen=True):
    """A delivery with its notification."""

    channel: str
    key: str
    shared_title: str | None
    shared_body: str | None
    name: str
    recipient: str
    sender: str | None
    instance_id: str
    title: str
    body: str
    data: dict[str, Any]
    encrypted: str | None


class ListedDelivery(NamedTuple):
    id: str
    notification_id: str
    owner: str
    channel: str
    status: str
    attempts: int
    error: str | None
    next_attempt_at: datetime | None
    updated_at: datetime
    name: str
    recipient: str
    instance_id: str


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


def to_send(tx: Transaction, delivery_id: str, turn: int) -> NotificationToSend | None:
    """The delivery with its notification, unless that turn is over."""
    return first(NotificationToSend, tx.run(_TO_SEND, delivery=delivery_id, in_turn=turn))


def note_attempt(tx: Transaction, delivery: Queued, error: str | None) -> None:
    tx.run(_NOTE, delivery=delivery.id, in_turn=delivery.turn, error=error)


def reopen(tx: Transaction, delivery_id: str, new_key: str) -> int | None:
    """The new turn, or None if it is pending. Only one that was delivered gets the new key."""
    turn: int | None = tx.run(_REOPEN, delivery=delivery_id, new_key=new_key).scalar()
    return turn


def find(tx: Transaction, limit: int, **filters: str) -> list[ListedDelivery]:
    """Newest first. A filter that is "" is not applied."""
    given = {name: value for name, value in filters.items() if value}
    undelivered = given.get("status", "delivered") != "delivered"
    return each(ListedDelivery, tx.search(_find(tuple(given), undelivered), limit=limit, **given))


@cache
def _find(filters: tuple[str, ...], undelivered: bool) -> Executable:
    about = {"name": n.name, "recipient": n.recipient, "instance_id": n.instance_id}
    query = select(*columns(ListedDelivery, deliveries, **about))
    query = query.join_from(deliveries, notifications).where(*(_FILTERS[name] for name in filters))
    query = query.where(UNDELIVERED) if undelivered else query
    return query.order_by(d.id.desc()).limit(bindparam("limit"))
