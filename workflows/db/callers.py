"""The caller's own transactions, which cannot end while the caller waits for something else."""

import weakref
from contextvars import ContextVar

from sqlalchemy import Connection, RootTransaction, text

from .transaction import Transaction

# A thread has its own, and an async task shares its own with the threads of `wf.aio`.
_JOINED: ContextVar[tuple[weakref.ref[RootTransaction], ...]] = ContextVar(
    "stepwell_joined", default=()
)

# The row of `once()` itself is nothing that an instance waits for.
_HIDES_PROGRESS = text("""
SELECT current_setting('transaction_isolation') <> 'read committed' OR EXISTS (
    SELECT FROM pg_locks JOIN pg_class ON pg_class.oid = relation
    WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock' AND relkind = 'r'
    AND starts_with(relname, 'stepwell_') AND relname <> 'stepwell_effects'
)""")


def note(connection: Connection) -> None:
    """Remember that this context has given stepwell the connection's transaction."""
    transaction = connection.get_transaction() or connection.begin()
    _JOINED.set(tuple(map(weakref.ref, {*_open(), transaction})))


def has_open_session() -> bool:
    """Whether a transaction that this context has passed as `session=` is still open."""
    return bool(_JOINED.get()) and any(_is_uncommitted(each.connection) for each in _open())


def _open() -> list[RootTransaction]:
    return [each for known in _JOINED.get() if (each := known()) and each.is_active]


def _is_uncommitted(connection: Connection) -> bool:
    if connection.invalidated:
        return False
    pooled = connection.connection
    if connection.dialect.name == "sqlite":
        return bool(getattr(pooled.driver_connection, "in_transaction", True))
    return not getattr(pooled.dbapi_connection, "autocommit", False)


def hides_progress(tx: Transaction) -> bool:
    """Whether the caller's transaction keeps workers from its writes, or itself from theirs.

    On SQLite it has the write lock, so no worker can do anything.
    """
    return tx.dialect == "sqlite" or bool(tx.run(_HIDES_PROGRESS).scalar())
