"""How each notification has fared on each channel.

An outbox entry names a delivery and its `turn`. Every result and resend raises the turn, so a
repeated entry matches no row.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any

from sqlalchemy import (
    Column,
    Executable,
    ForeignKey,
    Integer,
    Row,
    Table,
    Text,
    bindparam,
    case,
    insert,
    literal_column,
    null,
    select,
    update,
)

from .notifications import n, notifications
from .sql import NOW, Instant
from .tables import index, metadata, required
from .transaction import Transaction

deliveries = Table(
    "stepwell_notification_deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    required("notification_id", Text, ForeignKey(n.id, ondelete="CASCADE")),
    required("owner"),
    required("channel"),
    Column("shared_title", Text),  # the wording for a channel that others read too
    Column("shared_body", Text),
    required("key"),
    required("status"),
    required("turn", Integer),
    required("tries", Integer),
    Column("error", Text),
    Column("due_at", Instant),
    required("updated_at", Instant),
)
d = deliveries.c
_UNSENT = d.status != literal_column("'sent'")
index("notification_deliveries_notification", d.notification_id)
index("notification_deliveries_owner", d.owner, d.id)
index("notification_deliveries_unsent", d.status, d.id, where=_UNSENT)

_ADD = insert(deliveries).values(status="pending", turn=0, tries=0, due_at=NOW, updated_at=NOW)
_ONE = update(deliveries).where(d.id == bindparam("delivery"))
_IN_TURN = _ONE.where(d.turn == bindparam("in_turn"))
_BEGIN = _IN_TURN.values(tries=d.tries + 1).returning(deliveries)
_SETTLE = _IN_TURN.values(turn=d.turn + 1, updated_at=NOW)
_REOPEN = (
    _ONE.where(d.status != "pending")
    .values(
        key=case((d.status == "sent", bindparam("new_key")), else_=d.key),
        status="pending",
        turn=d.turn + 1,
        tries=0,
        error=null(),
        due_at=NOW,
        updated_at=NOW,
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


def begin_try(tx: Transaction, delivery_id: str, turn: int) -> Row[Any] | None:
    """Counted before it is made, so that a try which kills its worker counts too."""
    return tx.run(_BEGIN, delivery=delivery_id, in_turn=turn).first()


def settle(
    tx: Transaction,
    delivery: Row[Any],
    status: str,
    tries: int,
    error: str | None,
    due_at: datetime | None,
) -> bool:
    """False if another worker has settled this turn."""
    values = {"status": status, "tries": tries, "error": error, "due_at": due_at}
    return tx.run(_SETTLE, delivery=delivery.id, in_turn=delivery.turn, **values).rowcount == 1


def reopen(tx: Transaction, delivery_id: str, new_key: str) -> int | None:
    """The new turn, or None if it is pending. Only one that was sent gets the new key."""
    turn: int | None = tx.run(_REOPEN, delivery=delivery_id, new_key=new_key).scalar()
    return turn


def find(tx: Transaction, limit: int, **filters: str) -> Sequence[Row[Any]]:
    """Newest first. A filter that is "" is not applied."""
    given = {name: value for name, value in filters.items() if value}
    unsent = given.get("status", "sent") != "sent"
    return tx.run(_find(tuple(given), unsent), limit=limit, **given).all()


@cache
def _find(filters: tuple[str, ...], unsent: bool) -> Executable:
    logged = (d.id, d.notification_id, d.owner, d.channel, d.status, d.tries, d.error, d.due_at)
    query = select(*logged, d.updated_at, n.name, n.recipient, n.instance_id)
    query = query.join_from(deliveries, notifications).where(*(_FILTERS[each] for each in filters))
    query = query.where(_UNSENT) if unsent else query
    return query.order_by(d.id.desc()).limit(bindparam("limit"))
