"""Outgoing webhooks and the log of their attempts."""

from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import (
    Executable,
    bindparam,
    insert,
    select,
    update,
)

from ....db.rows import columns, each, first
from ....db.sql import NOW, among, texts
from ....db.transaction import Transaction
from ...delivery.queries.progress import AFRESH, Progress, Queued
from ..tables import attempts, deliveries, endpoints
from .endpoints import e

d = deliveries.c
progress = Progress(deliveries)

a = attempts.c


class WebhookToSend(Queued, frozen=True):
    """A delivery with its endpoint, whose URL and secrets are still encrypted."""

    endpoint_id: str
    body: str
    url: str
    disabled_reason: str | None
    secret: str
    old_secret: str | None
    overlap_until: datetime | None
    now: datetime


class ListedDelivery(NamedTuple):
    id: str
    owner: str
    instance_id: str
    node: str
    event: str
    status: str
    next_attempt_at: datetime | None
    created_at: datetime
    endpoint: str  # its name
    disabled_reason: str | None  # the endpoint's


class LoggedAttempt(NamedTuple):
    delivery_id: str
    number: int
    at: datetime
    duration_ms: int
    status: int | None
    reply: str | None
    error: str | None
    message: str | None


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
_LISTED = select(
    *columns(ListedDelivery, deliveries, endpoint=e.name, disabled_reason=e.disabled_reason)
).join_from(deliveries, endpoints)
_BODY = select(d.body).where(_THIS)
_ATTEMPTS = (
    select(*columns(LoggedAttempt, attempts))
    .where(among(a.delivery_id, texts("ids")))
    .order_by(a.delivery_id, a.number)
)


def add(tx: Transaction, **values: Any) -> None:
    tx.run(_ADD, **values)


def to_send(tx: Transaction, delivery_id: str, turn: int) -> WebhookToSend | None:
    """The delivery with its endpoint, unless that turn is over."""
    return first(WebhookToSend, tx.run(_TO_SEND, delivery=delivery_id, expected=turn))


def log_attempt(tx: Transaction, delivery_id: str, **values: Any) -> None:
    """Does nothing if the delivery was deleted."""
    if number := tx.run(_COUNT_ATTEMPT, delivery=delivery_id).scalar():
        tx.run(_LOG, delivery_id=delivery_id, number=number, **values)


def restart(tx: Transaction, delivery_id: str) -> int | None:
    """Make it pending with all its retries ahead, and give its new turn."""
    return tx.run(_RESTART, delivery=delivery_id).scalar()


def find(
    tx: Transaction, equal: Mapping[str, str], before: str | None = None, limit: int = 1
) -> list[ListedDelivery]:
    """Newest first, without bodies."""
    query = _search(tuple(equal), before is not None)
    return each(ListedDelivery, tx.search(query, **equal, before=before, most=limit))


def body(tx: Transaction, delivery_id: str) -> str | None:
    return tx.run(_BODY, delivery=delivery_id).scalar()


def attempts_of(tx: Transaction, delivery_ids: list[str]) -> list[LoggedAttempt]:
    return each(LoggedAttempt, tx.run(_ATTEMPTS, ids=delivery_ids))


@cache
def _search(names: tuple[str, ...], paged: bool) -> Executable:
    query = _LISTED.where(*(d[name] == bindparam(name) for name in names))
    if paged:
        query = query.where(d.id < bindparam("before"))
    return query.order_by(d.id.desc()).limit(bindparam("most"))
