"""Where an owner's outgoing webhooks go. An endpoint is locked before its deliveries."""

from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    bindparam,
    delete,
    select,
    update,
)

from ....db.rows import columns, each, first
from ....db.sql import NOW, upsert
from ....db.transaction import Transaction
from ..tables import endpoints

e = endpoints.c


class StoredEndpoint(NamedTuple):
    """`url` and `secret` are still encrypted."""

    id: str
    owner: str
    name: str
    url: str
    events: list[str] | None
    disabled_reason: str | None
    secret: str
    overlap_until: datetime | None
    created_at: datetime


_COLUMNS = columns(StoredEndpoint, endpoints)
_OWNED = e.owner == bindparam("of")
_NAMED = _OWNED & (e.name == bindparam("called"))
_STILL_THERE = (e.id == bindparam("endpoint")) & (e.url == bindparam("sent_to"))

_ADD = upsert(
    endpoints,
    lambda insert: insert.values(created_at=NOW).on_conflict_do_nothing().returning(*_COLUMNS),
)
_FIND = select(*_COLUMNS).where(_NAMED)
_HOLD = _FIND.with_for_update(read=True, key_share=True)
_PAGE = (select(*_COLUMNS).where(_OWNED, e.name > bindparam("after")).order_by(e.name)).limit(
    bindparam("most")
)
_CHANGE = update(endpoints).where(_NAMED).returning(*_COLUMNS)
_ROTATE = _CHANGE.values(old_secret=e.secret)
_REMOVE = delete(endpoints).where(_NAMED).returning(e.id)
_GONE = update(endpoints).where(_STILL_THERE).values(disabled_reason="gone")


def add(tx: Transaction, **values: Any) -> StoredEndpoint | None:
    """None if the owner has one of that name."""
    return first(StoredEndpoint, tx.run(_ADD(tx.dialect), **values))


def find(tx: Transaction, owner: str, name: str, *, hold: bool = False) -> StoredEndpoint | None:
    """With `hold`, it cannot be deleted before `tx` ends."""
    return first(StoredEndpoint, tx.run(_HOLD if hold else _FIND, of=owner, called=name))


def page(tx: Transaction, owner: str, after: str, limit: int) -> list[StoredEndpoint]:
    return each(StoredEndpoint, tx.run(_PAGE, of=owner, after=after, most=limit))


def change(tx: Transaction, owner: str, name: str, **values: Any) -> StoredEndpoint | None:
    return first(StoredEndpoint, tx.run(_CHANGE, of=owner, called=name, **values))


def rotate(tx: Transaction, owner: str, name: str, **values: Any) -> StoredEndpoint | None:
    return first(StoredEndpoint, tx.run(_ROTATE, of=owner, called=name, **values))


def remove(tx: Transaction, owner: str, name: str) -> bool:
    return tx.run(_REMOVE, of=owner, called=name).first() is not None


def mark_gone(tx: Transaction, endpoint_id: str, url: str) -> None:
    """Disable it, unless it has had another URL since the request left."""
    tx.run(_GONE, endpoint=endpoint_id, sent_to=url)
