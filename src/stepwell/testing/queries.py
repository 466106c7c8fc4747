"""What only the test kit asks of a database."""

from sqlalchemy import delete, inspect, literal, select

from stepwell.workflows.db.transaction import Transaction
from stepwell.workflows.features.notifications.queries.inbox import n
from stepwell.workflows.store.tables import metadata


def occupied(tx: Transaction) -> list[str]:
    """The names of stepwell's tables that hold a row. The database need not be migrated."""
    present = inspect(tx.connection).get_table_names()
    return [
        table.name
        for table in metadata.sorted_tables
        if table.name in present and tx.run(select(literal(1)).select_from(table).limit(1)).all()
    ]


def empty(tx: Transaction) -> None:
    """Delete every row of stepwell's tables."""
    tx.atomic()
    for table in reversed(metadata.sorted_tables):
        tx.run(delete(table))


def notified(tx: Transaction, instance_id: str) -> list[str]:
    """The users to whom an instance has sent a notification."""
    query = select(n.recipient).where(n.instance_id == instance_id).distinct()
    return list(tx.run(query).scalars())
