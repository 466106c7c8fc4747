"""Outgoing webhooks and the log of their attempts."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import (
    Executable,
    Row,
    bindparam,
    insert,
    select,
    update,
)

from ....db.sql import NOW, among, texts
from ....db.transaction import Transaction
from ...delivery.queries.progress import AFRESH, Progress
from ..tables import attempts, deliveries, endpoints
from .endpoints import e

d = deliveries.c
progress = Progress(deliveries)

a = attempts.c

_THIS = d.id == bindparam("delivery")

_ADD = insert(deliveries).values(logged=0, turn=0, **AFRESH)
_TO_SEND = (
    select(d.id, d.turn, d.owner, d.endpoint_id, d.body, NOW.label("now"))
    .add_columns(e.url, e.disabled_reason)
    .add_columns(e.secret, e.old_secret, e.overlap_until)
    .join_from(deliveries, endpoints)
    .where(_THIS, d.turn == bindparam("expected"))
)
_CHANGE = update(deliveries).where(_THIS)
_COUNT_ATTEMPT = _CHANGE.values(logged=d.logged + 1).returning(d.logged)
_LOG = insert(attempts)
_RESTART = _CHANGE.values(turn=d.turn + 1, **AFRESH).returning(d.turn)
_LISTED = (
    select(*(column for column in d if column is not d.body))
    .add_columns(e.name.label("endpoint"), e.disabled_reason)
    .join_from(deliveries, endpoints)
)
_BODY = select(d.body).where(_THIS)
_ATTEMPTS = (
    select(attempts).where(among(a.delivery_id, texts("ids"))).order_by(a.delivery_id, a.number)
)


def add(tx: Transaction, **values: Any) -> None:
    tx.run(_ADD, **values)


def to_send(tx: Transaction, delivery_id: str, turn: int) -> Row[Any] | None:
    """The delivery with its endpoint, unless that turn is over."""
    return tx.run(_TO_SEND, delivery=delivery_id, expected=turn).first()


def log_attempt(tx: Transaction, delivery_id: str, **values: Any) -> None:
    """Does nothing if the delivery was deleted."""
    if number := tx.run(_COUNT_ATTEMPT, delivery=delivery_id).scalar():
        tx.run(_LOG, delivery_id=delivery_id, number=number, **values)


def restart(tx: Transaction, delivery_id: str) -> int | None:
    """Make it pending with all its retries ahead, and give its new turn."""
    return tx.run(_RESTART, delivery=delivery_id).scalar()


def find(
    tx: Transaction, equal: Mapping[str, str], before: str | None = None, limit: int = 1
) -> Sequence[Row[Any]]:
    """Newest first, without bodies."""
    query = _search(tuple(equal), before is not None)
    return tx.search(query, **equal, before=before, most=limit).all()


def body(tx: Transaction, delivery_id: str) -> str | None:
    return tx.run(_BODY, delivery=delivery_id).scalar()


def attempts_of(tx: Transaction, delivery_ids: list[str]) -> Sequence[Row[Any]]:
    return tx.run(_ATTEMPTS, ids=delivery_ids).all()


@cache
def _search(columns: tuple[str, ...], paged: bool) -> Executable:
    query = _LISTED.where(*(d[name] == bindparam(name) for name in columns))
    if paged:
        query = query.where(d.id < bindparam("before"))
    return query.order_by(d.id.desc()).limit(bindparam("most"))
