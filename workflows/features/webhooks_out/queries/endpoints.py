"""Where an owner's outgoing webhooks go. An endpoint is locked before its deliveries."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    Row,
    bindparam,
    delete,
    select,
    update,
)

from ....db.sql import NOW, upsert
from ....db.transaction import Transaction
from ..tables import endpoints

e = endpoints.c

_OWNED = e.owner == bindparam("of")
_NAMED = _OWNED & (e.name == bindparam("called"))
_STILL_THERE = (e.id == bindparam("endpoint")) & (e.url == bindparam("sent_to"))

_ADD = upsert(
    endpoints,
    lambda insert: insert.values(created_at=NOW).on_conflict_do_nothing().returning(endpoints),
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
