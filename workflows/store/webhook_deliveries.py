"""Outgoing webhooks and the log of their attempts."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import (
    Column,
    Executable,
    ForeignKey,
    Integer,
    PrimaryKeyConstraint,
    Row,
    Table,
    Text,
    bindparam,
    insert,
    select,
    update,
)

from .endpoints import e, endpoints
from .sql import NOW, Instant, among, texts
from .tables import index, metadata, required
from .transaction import Transaction

# `instance_id` has no foreign key: a delivery may be retried long after its instance has ended.
deliveries = Table(
    "stepwell_webhook_deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    required("endpoint_id", Text, ForeignKey(e.id, ondelete="CASCADE")),
    required("owner"),
    required("instance_id"),
    required("node"),
    required("event"),
    required("body"),
    required("status"),
    required("attempts", Integer),
    required("failures", Integer),  # since it was queued or resent
    required("turn", Integer),  # only the outbox entry with this number may send it
    Column("next_attempt_at", Instant),
    required("created_at", Instant),
)
d = deliveries.c
index("webhook_deliveries_endpoint", d.endpoint_id, d.id)
index("webhook_deliveries_owner", d.owner, d.id)
index("webhook_deliveries_instance", d.instance_id, d.id)
index("webhook_deliveries_status", d.status, d.id)

attempts = Table(
    "stepwell_webhook_attempts",
    metadata,
    required("delivery_id", Text, ForeignKey(d.id, ondelete="CASCADE")),
    required("number", Integer),
    required("at", Instant),
    required("duration_ms", Integer),
    Column("status", Integer),
    Column("reply", Text),
    Column("error", Text),
    Column("message", Text),
    PrimaryKeyConstraint("delivery_id", "number"),
)
a = attempts.c

_THIS = d.id == bindparam("delivery")
_AFRESH = {"status": "pending", "failures": 0, "next_attempt_at": NOW}

_ADD = insert(deliveries).values(attempts=0, turn=0, **_AFRESH)
_TO_SEND = (
    select(d.id, d.endpoint_id, d.body, NOW.label("now"))
    .add_columns(e.url, e.disabled_reason, e.timeouts, e.timed_out_at)
    .add_columns(e.secret, e.old_secret, e.overlap_until)
    .join_from(deliveries, endpoints)
    .where(_THIS, d.turn == bindparam("expected"))
)
_CHANGE = update(deliveries).where(_THIS)
_COUNT_ATTEMPT = _CHANGE.values(attempts=d.attempts + 1).returning(d.attempts, d.failures, d.turn)
_LOG = insert(attempts)
_RESTART = _CHANGE.values(turn=d.turn + 1, **_AFRESH).returning(d.turn)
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


def log_attempt(tx: Transaction, delivery_id: str, **values: Any) -> Row[Any] | None:
    """Locks the delivery, and gives its `failures` and `turn`; None if it was deleted."""
    row = tx.run(_COUNT_ATTEMPT, delivery=delivery_id).first()
    if row:
        tx.run(_LOG, delivery_id=delivery_id, number=row.attempts, **values)
    return row


def change(tx: Transaction, delivery_id: str, **values: Any) -> None:
    tx.run(_CHANGE, delivery=delivery_id, **values)


def restart(tx: Transaction, delivery_id: str) -> int | None:
    """Make it pending with all its retries ahead, and give its new turn."""
    return tx.run(_RESTART, delivery=delivery_id).scalar()


def find(
    tx: Transaction, equal: Mapping[str, str], before: str | None = None, limit: int = 1
) -> Sequence[Row[Any]]:
    """Newest first, without bodies."""
    query = _search(tuple(equal), before is not None)
    return tx.run(query, **equal, before=before, most=limit).all()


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
