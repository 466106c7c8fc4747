"""Keys that stepwell makes itself."""

from sqlalchemy import Column, Table, Text, bindparam, delete, select

from ..db.sql import Confidential, upsert
from ..db.transaction import Transaction
from .tables import metadata, required

secrets = Table(
    "stepwell_secrets",
    metadata,
    Column("name", Text, primary_key=True),
    required("value", Confidential),
)

_NAMED = secrets.c.name == bindparam("name")
_FIND = select(secrets.c.value).where(_NAMED)
_HOLD = _FIND.with_for_update(read=True)
_ADD = upsert(secrets, lambda insert: insert.on_conflict_do_nothing())
_DROP = delete(secrets).where(_NAMED, secrets.c.value == bindparam("value"))


def find(tx: Transaction, name: str, *, hold: bool = False) -> str | None:
    """With `hold`, it cannot change before `tx` ends."""
    return tx.run(_HOLD if hold else _FIND, name=name).scalar()


def add(tx: Transaction, name: str, value: str) -> None:
    """Of two that add it at once, the second waits and then adds nothing."""
    tx.run(_ADD(tx.dialect), name=name, value=value)


def starting_with(tx: Transaction, prefix: str) -> dict[str, str]:
    query = select(secrets).where(secrets.c.name.startswith(prefix, autoescape=True))
    return {row.name: row.value for row in tx.run(query)}


def drop(tx: Transaction, name: str, value: str) -> None:
    """Unless it has another value by now."""
    tx.run(_DROP, name=name, value=value)


def drop_starting_with(tx: Transaction, prefix: str) -> None:
    tx.run(delete(secrets).where(secrets.c.name.startswith(prefix, autoescape=True)))
