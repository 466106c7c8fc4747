"""What this process sends to PostgreSQL, seen at psycopg so that no shortcut to it is missed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

import psycopg
from psycopg import sql

from stepwell.workflows.db import schema


class Statement(NamedTuple):
    sql: str
    parameters: Any  # for an `executemany`, the list of each row's
    many: bool = False


@contextmanager
def statements(*, control: bool = False) -> Iterator[list[Statement]]:
    """Gives a list that fills with the statements of every thread, until the block ends.

    An `executemany` is one statement, as it is one round trip. Periodic statements are left out,
    and so are BEGIN, COMMIT and savepoints unless `control` is set.
    """
    seen: list[Statement] = []
    execute, executemany = psycopg.Cursor.execute, psycopg.Cursor.executemany
    commit = psycopg.Connection.commit

    def note(query: Any, parameters: Any, many: bool = False) -> None:
        text = query.as_string() if isinstance(query, sql.Composable) else query
        text = text.decode() if isinstance(text, bytes) else text
        if not _is_periodic(text) and (control or not text.startswith(_CONTROL)):
            seen.append(Statement(text, parameters, many))

    def one(cursor: Any, query: Any, params: Any = None, **options: Any) -> Any:
        note(query, params)
        return execute(cursor, query, params, **options)

    def many(cursor: Any, query: Any, params_seq: Any, **options: Any) -> None:
        rows = list(params_seq)
        note(query, rows, many=True)
        executemany(cursor, query, rows, **options)

    def committing(connection: Any) -> None:
        if connection.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
            note("COMMIT", None)
        commit(connection)

    with (
        patch.object(psycopg.Cursor, "execute", one),
        patch.object(psycopg.Cursor, "executemany", many),
        patch.object(psycopg.Connection, "commit", committing),
    ):
        yield seen


def _is_periodic(text: str) -> bool:
    """Whether the clock sent it, in which case it may even belong to an earlier test."""
    return text in _PINGS or threading.current_thread().name in _PERIODIC_THREADS


_PERIODIC_THREADS = ("stepwell-metrics", "stepwell-watchdog")
_PINGS = ("SELECT 1", ";", "", str(schema.READ), str(schema.READ_ALL))
_CONTROL = ("BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE")
