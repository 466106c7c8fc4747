"""Keys that stepwell makes itself, and finding which key encrypts stored secrets."""

from functools import cache

from sqlalchemy import Column, Executable, Table, Text, bindparam, delete, select, union_all

from ..db.sql import Confidential, upsert
from ..db.transaction import Transaction
from .tables import metadata

PREFIX = "enc1:"  # of an encrypted value
# The `info` of a column in a small table, of any feature, where `any_encrypted` is to look.
SHOWS_KEY = {"shows_key": True}

secrets = Table(
    "stepwell_secrets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Confidential, nullable=False, info=SHOWS_KEY),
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


def any_encrypted(tx: Transaction) -> str | None:
    """One encrypted value, which shows the key that is in use."""
    return tx.run(_any_encrypted()).scalar()


@cache
def _any_encrypted() -> Executable:
    """Built at its first use, when the features have declared their tables."""
    columns = [each for table in metadata.tables.values() for each in table.c]
    firsts = (
        select(select(column).where(column.startswith(PREFIX)).limit(1).subquery())
        for column in columns
        if column.info == SHOWS_KEY
    )
    return union_all(*firsts).limit(1)
