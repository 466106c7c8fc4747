"""Keys that stepwell makes itself when the operator gives none."""

from secrets import token_urlsafe

from sqlalchemy import Column, Table, Text, bindparam, select

from .sql import Confidential, upsert
from .tables import metadata, required
from .transaction import Transaction

secrets = Table(
    "stepwell_secrets",
    metadata,
    Column("name", Text, primary_key=True),
    required("value", Confidential),
)

_FIND = select(secrets.c.value).where(secrets.c.name == bindparam("name"))
_ADD = upsert(secrets, lambda insert: insert.on_conflict_do_nothing())


def find(tx: Transaction, name: str) -> str | None:
    return tx.run(_FIND, name=name).scalar()


def find_or_make(tx: Transaction, name: str) -> str:
    """Of two that make it at once, the second waits and takes the first's.

    Do not remember the result: the transaction that made it may yet roll back.
    """
    while (value := find(tx, name)) is None:
        tx.run(_ADD(tx.dialect), name=name, value=token_urlsafe(32))
    return value
