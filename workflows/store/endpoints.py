"""Where an owner's outgoing webhooks go. An endpoint is locked before its deliveries."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    Column,
    Dialect,
    Integer,
    Row,
    Table,
    Text,
    TypeDecorator,
    bindparam,
    delete,
    select,
    update,
)

from .sql import NOW, Instant, Json, upsert
from .tables import index, metadata, required
from .transaction import Transaction


class _Unprinted(str):
    def __repr__(self) -> str:
        return "[redacted]"


class Confidential(TypeDecorator[str]):
    """Text that SQLAlchemy's logs and errors do not show, also on the application's own engine."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and _Unprinted(value)


endpoints = Table(
    "stepwell_endpoints",
    metadata,
    Column("id", Text, primary_key=True),
    required("owner"),
    required("name"),
    required("url", Confidential),
    Column("events", Json),  # null: every event
    Column("disabled_reason", Text),  # null: enabled
    required("secret", Confidential),
    Column("old_secret", Confidential),
    Column("overlap_until", Instant),
    required("timeouts", Integer),  # in a row
    Column("timed_out_at", Instant),
    required("created_at", Instant),
)
e = endpoints.c
index("endpoints_name", e.owner, e.name, unique=True)

_OWNED = e.owner == bindparam("of")
_NAMED = _OWNED & (e.name == bindparam("called"))
_THIS = e.id == bindparam("endpoint")
_STILL_THERE = _THIS & (e.url == bindparam("sent_to"))

_ADD = upsert(
    endpoints,
    lambda insert: (
        insert.values(timeouts=0, created_at=NOW).on_conflict_do_nothing().returning(endpoints)
    ),
)
_FIND = select(endpoints).where(_NAMED)
_HOLD = _FIND.with_for_update(read=True, key_share=True)
_PAGE = (select(endpoints).where(_OWNED, e.name > bindparam("after")).order_by(e.name)).limit(
    bindparam("most")
)
_CHANGE = update(endpoints).where(_NAMED).returning(endpoints)
_ROTATE = _CHANGE.values(old_secret=e.secret)
_REMOVE = delete(endpoints).where(_NAMED).returning(e.id)
_GONE = update(endpoints).where(_STILL_THERE).values(disabled_reason="gone")
_TIMED_OUT = update(endpoints).where(_STILL_THERE).values(timeouts=e.timeouts + 1, timed_out_at=NOW)
_FORGET_TIMEOUTS = update(endpoints).where(_THIS, e.timeouts > 0).values(timeouts=0)


def add(tx: Transaction, **values: Any) -> Row[Any] | None:
    """None if the owner has one of that name."""
    return tx.run(_ADD(tx.dialect), **values).first()


def find(tx: Transaction, owner: str, name: str, *, hold: bool = False) -> Row[Any] | None:
    """With `hold`, it cannot be deleted before `tx` ends."""
    return tx.run(_HOLD if hold else _FIND, of=owner, called=name).first()


def page(tx: Transaction, owner: str, after: str, limit: int) -> Sequence[Row[Any]]:
    return tx.run(_PAGE, of=owner, after=after, most=limit).all()


def change(tx: Transaction, owner: str, name: str, **values: Any) -> Row[Any] | None:
    return tx.run(_CHANGE, of=owner, called=name, **values).first()


def rotate(tx: Transaction, owner: str, name: str, **values: Any) -> Row[Any] | None:
    return tx.run(_ROTATE, of=owner, called=name, **values).first()


def remove(tx: Transaction, owner: str, name: str) -> Row[Any] | None:
    return tx.run(_REMOVE, of=owner, called=name).first()


def mark_gone(tx: Transaction, endpoint_id: str, url: str) -> None:
    """Disable it, unless it has had another URL since the request left."""
    tx.run(_GONE, endpoint=endpoint_id, sent_to=url)


def count_timeout(tx: Transaction, endpoint_id: str, url: str) -> None:
    tx.run(_TIMED_OUT, endpoint=endpoint_id, sent_to=url)


def forget_timeouts(tx: Transaction, endpoint_id: str) -> None:
    tx.run(_FORGET_TIMEOUTS, endpoint=endpoint_id)
