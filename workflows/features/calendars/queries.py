"""Owners' opening hours."""

from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, select

from ...db.rows import columns, each, first, one
from ...db.sql import NOW, upsert
from ...db.transaction import Transaction
from .tables import calendars

c = calendars.c


class StoredCalendar(NamedTuple):
    owner: str
    name: str
    rules: dict[str, Any]  # the fields of `Rules`
    updated_at: datetime


_COLUMNS = columns(StoredCalendar, calendars)
_NAMED = c.name == bindparam("name")
_VISIBLE = c.owner.in_([bindparam("owner"), ""])
_PUT = upsert(
    calendars,
    lambda insert: (
        insert.values(updated_at=NOW)
        .on_conflict_do_update(
            index_elements=list(calendars.primary_key),
            set_={"rules": insert.excluded.rules, "updated_at": insert.excluded.updated_at},
        )
        .returning(*_COLUMNS)
    ),
)
_IN_EFFECT = select(*_COLUMNS).where(_VISIBLE, _NAMED).order_by(c.owner.desc())
_LISTED = select(*_COLUMNS).where(_VISIBLE).order_by(c.owner)
_ALL_NAMES = select(c.name).distinct()
_VISIBLE_NAMES = _ALL_NAMES.where(_VISIBLE)
_REMOVE = delete(calendars).where(c.owner == bindparam("owner"), _NAMED)


def put(tx: Transaction, name: str, owner: str, rules: object) -> StoredCalendar:
    return one(StoredCalendar, tx.run(_PUT(tx.dialect), name=name, owner=owner, rules=rules))


def in_effect(tx: Transaction, name: str, owner: str) -> StoredCalendar | None:
    """The owner's own, else the app-wide one."""
    return first(StoredCalendar, tx.run(_IN_EFFECT, name=name, owner=owner))


def listed(tx: Transaction, owner: str) -> list[StoredCalendar]:
    """Those in effect for the owner. They are sorted here, since collations differ."""
    found = {row.name: row for row in each(StoredCalendar, tx.run(_LISTED, owner=owner))}
    return [found[name] for name in sorted(found)]


def names(tx: Transaction, owner: str) -> list[str]:
    """Those in effect for the owner; of every owner when `owner` is ""."""
    return sorted(tx.run(_VISIBLE_NAMES if owner else _ALL_NAMES, owner=owner).scalars())


def remove(tx: Transaction, name: str, owner: str) -> bool:
    return bool(tx.run(_REMOVE, name=name, owner=owner).rowcount)
