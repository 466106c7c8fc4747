"""Owners' opening hours."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, bindparam, delete, select

from ...db.sql import NOW, upsert
from ...db.transaction import Transaction
from .tables import calendars

c = calendars.c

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
        .returning(calendars)
    ),
)
_IN_EFFECT = select(calendars).where(_VISIBLE, _NAMED).order_by(c.owner.desc())
_LISTED = select(calendars).where(_VISIBLE).order_by(c.owner)
_ALL_NAMES = select(c.name).distinct()
_VISIBLE_NAMES = _ALL_NAMES.where(_VISIBLE)
_REMOVE = delete(calendars).where(c.owner == bindparam("owner"), _NAMED)


def put(tx: Transaction, name: str, owner: str, rules: object) -> Row[Any]:
    return tx.run(_PUT(tx.dialect), name=name, owner=owner, rules=rules).one()


def in_effect(tx: Transaction, name: str, owner: str) -> Row[Any] | None:
    """The owner's own, else the app-wide one."""
    return tx.run(_IN_EFFECT, name=name, owner=owner).first()


def listed(tx: Transaction, owner: str) -> Sequence[Row[Any]]:
    """Those in effect for the owner. They are sorted here, since collations differ."""
    found = {row.name: row for row in tx.run(_LISTED, owner=owner)}
    return [found[name] for name in sorted(found)]


def names(tx: Transaction, owner: str) -> list[str]:
    """Those in effect for the owner; of every owner when `owner` is ""."""
    return sorted(tx.run(_VISIBLE_NAMES if owner else _ALL_NAMES, owner=owner).scalars())


def remove(tx: Transaction, name: str, owner: str) -> bool:
    return bool(tx.run(_REMOVE, name=name, owner=owner).rowcount)
