"""Where encrypted values are kept, and rewriting them a batch at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Table, select, true, update

from ....db.transaction import Transaction
from ....features.notifications.tables import notifications
from ....features.webhooks_in.tables import hooks
from ....features.webhooks_out.tables import endpoints
from ....store.answers import answers
from ....store.secrets import secrets
from .selections import Selection, TableRow, table_rows

# The links' key comes first: once it is encrypted, no process can store a readable link.
COLUMNS: dict[Table, tuple[str, ...]] = {
    secrets: ("value",),
    endpoints: ("url", "secret", "old_secret"),
    hooks: ("address", "secret", "old_secret"),
    answers: ("body",),
    notifications: ("encrypted",),
}


def every_row(table: Table) -> Selection:
    return Selection(table, true())


def lock(tx: Transaction, table: Table, rows: Sequence[TableRow]) -> list[TableRow]:
    """Those of `rows` that nobody else has locked, whole and as they are now."""
    tx.atomic()
    query = select(table).where(every_row(table).only([row.key for row in rows]).where)
    return table_rows(table, tx.search(query.with_for_update(key_share=True, skip_locked=True)))


def rewrite(tx: Transaction, table: Table, row: TableRow, values: Mapping[str, Any] | None) -> None:
    """With None, delete it."""
    this = [column == row.values[column.name] for column in table.primary_key]
    statement = table.delete() if values is None else update(table).values(values)
    tx.run(statement.where(*this))
