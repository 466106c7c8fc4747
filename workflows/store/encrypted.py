"""Where encrypted values are kept, and rewriting them a batch at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Row, Table, select, true, union_all, update

from ..db.transaction import Transaction
from .answers import answers
from .endpoints import endpoints
from .hooks import hooks
from .notifications import notifications
from .secrets import secrets
from .shares import Share

PREFIX = "enc1:"

# The links' key comes first: once it is encrypted, no process can store a readable link.
COLUMNS: dict[Table, tuple[str, ...]] = {
    secrets: ("value",),
    endpoints: ("url", "secret", "old_secret"),
    hooks: ("address", "secret", "old_secret"),
    answers: ("body",),
    notifications: ("encrypted",),
}

_ANY = union_all(
    *(
        select(select(column).where(column.startswith(PREFIX)).limit(1).subquery())
        for column in (secrets.c.value, endpoints.c.secret, hooks.c.address)
    )
).limit(1)


def any_value(tx: Transaction) -> str | None:
    """One encrypted value, which shows the key that is in use."""
    return tx.run(_ANY).scalar()


def every_row(table: Table) -> Share:
    return Share(table, true())


def lock(tx: Transaction, table: Table, rows: Sequence[Row[Any]]) -> Sequence[Row[Any]]:
    """Those of `rows` that nobody else has locked, whole and as they are now."""
    tx.atomic()
    query = select(table).where(every_row(table).only(rows).where)
    return tx.search(query.with_for_update(key_share=True, skip_locked=True)).all()


def rewrite(tx: Transaction, table: Table, row: Row[Any], values: Mapping[str, Any] | None) -> None:
    """With None, delete it."""
    this = [column == row._mapping[column] for column in table.primary_key]
    statement = table.delete() if values is None else update(table).values(values)
    tx.run(statement.where(*this))
