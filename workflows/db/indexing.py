"""Adding an index to a table that is in use."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, text

_POLL = 0.1  # seconds

_IS_VALID = text("SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(:name)")
# The view hides the table of another role's build, but its lock shows.
_IS_BUILDING = text(
    "SELECT count(*) FROM pg_stat_progress_create_index JOIN pg_locks USING (pid)"
    " WHERE datname = current_database() AND relation = to_regclass(:table)"
)


class Index(NamedTuple):
    """An entry of a revision's `indexes`. `columns` and `where` are SQL."""

    name: str
    table: str
    columns: str
    where: str = ""
    unique: bool = False

    def create(self, connection: Connection, *, concurrently: bool = False) -> None:
        kind = "UNIQUE INDEX" if self.unique else "INDEX"
        how = " CONCURRENTLY" if concurrently else ""
        where = f" WHERE {self.where}" if self.where else ""
        connection.exec_driver_sql(
            f"CREATE {kind}{how} {self.name} ON {self.table} ({self.columns}){where}",
            execution_options={"no_parameters": True},
        )


def build_concurrently(connection: Connection, indexes: Iterable[Index], patience: float) -> None:
    """On PostgreSQL, outside a transaction. Finishes whatever an earlier call has left."""
    _set_time_limits(connection, patience)
    for index in indexes:
        # The server goes on with the build of a client that was killed. To queue for its lock
        # would deadlock, since a build waits for every statement that began before it ends.
        while connection.scalar(_IS_BUILDING, {"table": index.table}):
            time.sleep(_POLL)
        valid = connection.scalar(_IS_VALID, {"name": index.name})
        if valid is False:  # a build that failed leaves this behind
            connection.exec_driver_sql(f"DROP INDEX CONCURRENTLY {index.name}")
        if not valid:
            index.create(connection, concurrently=True)


def _set_time_limits(connection: Connection, patience: float) -> None:
    """Not behind a pooler, which would hand the session and its settings to other clients.

    A pooler shows in that it gives its clients a process id of its own making.
    """
    driver = connection.connection.driver_connection
    if driver and driver.info.backend_pid == connection.scalar(text("SELECT pg_backend_pid()")):
        connection.exec_driver_sql(f"SET statement_timeout = 0; SET lock_timeout = '{patience}s'")
