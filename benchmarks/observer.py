"""Reads an engine's tables from outside, in the same cheap way for every engine."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import psycopg
from psycopg.pq import ExecStatus

from .workload import BenchmarkError

Ask = Callable[[str], int]
"""Runs a query that gives one number."""

SQLITE = "sqlite:///"


def count_writes(url: str, ask: Ask) -> int:
    """Rises when another connection writes, whichever tables it writes to."""
    if url.startswith(SQLITE):
        return ask("pragma data_version")
    return ask("select pg_snapshot_xmax(pg_current_snapshot())")


@contextmanager
def observing(url: str) -> Iterator[Ask]:
    if url.startswith(SQLITE):
        with closing(sqlite3.connect(url.removeprefix(SQLITE), timeout=30)) as file:
            yield lambda query: int(file.execute(query).fetchall()[0][0])
    else:
        # A plan made while the table is empty would scan all of it at every later poll.
        options = "-c enable_seqscan=off -c enable_bitmapscan=off -c jit=off"
        with psycopg.connect(url, autocommit=True, options=options) as connection:
            yield _prepared(connection)


def _prepared(connection: psycopg.Connection) -> Ask:
    """Goes straight to libpq, which spares the processor a cursor's work at each poll."""
    libpq = connection.pgconn
    names: dict[str, bytes] = {}

    def ask(query: str) -> int:
        if query not in names:
            names[query] = b"q%d" % len(names)
            _check(libpq.prepare(names[query], query.encode()), query)
        result = libpq.exec_prepared(names[query], None)
        _check(result, query)
        return int(result.get_value(0, 0) or b"")

    return ask


def _check(result: psycopg.pq.abc.PGresult, query: str) -> None:
    if result.status not in (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK):
        raise BenchmarkError(f"{query!r} failed: {result.get_error_message()}")
