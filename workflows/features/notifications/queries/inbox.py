"""Each user's inbox."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Executable,
    Text,
    bindparam,
    func,
    insert,
    select,
    type_coerce,
    update,
)

from ....db.rows import columns, each
from ....db.sql import NOW, among, texts
from ....db.transaction import Transaction
from ..tables import UNREAD, notifications

n = notifications.c


class StoredNotification(NamedTuple):
    """`wording.read` gives its title, body and data."""

    id: str
    instance_id: str
    owner: str
    recipient: str
    sender: str | None
    name: str
    title: str
    body: str
    data: dict[str, Any]
    encrypted: str | None
    created_at: datetime
    read_at: datetime | None


_ADD = insert(notifications).values(created_at=NOW)


def add(tx: Transaction, rows: Sequence[Mapping[str, Any]]) -> None:
    tx.run_many(_ADD, rows)


def page(
    tx: Transaction, user: str, owner: str, *, unread: bool, before: str, limit: int
) -> list[StoredNotification]:
    """Newest first. Here and below, "" stands for every owner."""
    statement = _page(bool(owner), unread, bool(before))
    found = tx.search(statement, user=user, tenant=owner, before=before, limit=limit)
    return each(StoredNotification, found)


def latest_data_with(tx: Transaction, text: str) -> Sequence[dict[str, Any]]:
    """The readable data of the last few whose JSON holds `text`, newest first. No index helps."""
    query = select(n.data).where(type_coerce(n.data, Text).contains(text, autoescape=True))
    return tx.search(query.order_by(n.id.desc()).limit(100)).scalars().all()


def count_unread(tx: Transaction, user: str, owner: str) -> int:
    count: int = tx.run(_count(bool(owner)), user=user, tenant=owner).scalar_one()
    return count


def mark_read(tx: Transaction, user: str, owner: str, ids: list[str] | None) -> int:
    """Mark those of `ids`, or with None all, that are the user's and unread."""
    values: dict[str, Any] = {"user": user} | ({"tenant": owner} if owner else {})
    values |= {} if ids is None else {"ids": ids}
    return tx.run(_mark(bool(owner), ids is not None), **values).rowcount


def _theirs(owned: bool, unread: bool) -> list[ColumnElement[bool]]:
    conditions = [n.recipient == bindparam("user")]
    conditions += [n.owner == bindparam("tenant")] if owned else []
    return [*conditions, UNREAD] if unread else conditions


@cache
def _page(owned: bool, unread: bool, later: bool) -> Executable:
    query = select(*columns(StoredNotification, notifications)).where(*_theirs(owned, unread))
    query = query.where(n.id < bindparam("before")) if later else query
    return query.order_by(n.id.desc()).limit(bindparam("limit"))


@cache
def _count(owned: bool) -> Executable:
    return select(func.count()).where(*_theirs(owned, True))


@cache
def _mark(owned: bool, listed: bool) -> Executable:
    change = update(notifications).where(*_theirs(owned, True)).values(read_at=NOW)
    return change.where(among(n.id, texts("ids"))) if listed else change
