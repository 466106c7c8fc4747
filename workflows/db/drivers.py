"""What a new connection is told, and what stepwell requires of the database behind it."""

import os
import sqlite3
from typing import Any

from sqlalchemy import URL

from ..language.errors import StepwellError

_OLDEST_SQLITE = (3, 36)
# Linux looks at the last only when a probe is due, which by default is every 75 seconds.
_PATIENCE = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 30_000,
}


def libpq_arguments(url: URL) -> dict[str, Any]:
    """The URL's own parameters win, but for the encoding."""
    defaults: dict[str, Any] = dict(_PATIENCE)
    hosts = url.query.get("host") or url.host or ""
    if isinstance(hosts, tuple) or "," in hosts:  # or a standby would do
        defaults["target_session_attrs"] = "read-write"
    wanted = {key: value for key, value in defaults.items() if key not in url.query}
    return wanted | {"client_encoding": "utf8"}


def given_options(url: URL) -> str:
    """The start-up options that libpq would use if stepwell added none."""
    return str(url.query.get("options") or os.environ.get("PGOPTIONS", ""))


def prepare_postgresql(connection: Any, _record: object) -> None:
    reported = connection.info.parameter_status
    encoding = reported("server_encoding") or "UTF8"
    if encoding not in ("UTF8", "SQL_ASCII"):  # which stores bytes as they come
        raise _refusal(f"its encoding {encoding} cannot hold all text; use a database in UTF8")
    if not (reported("DateStyle") or "ISO").startswith("ISO"):
        # psycopg reads no other. PgBouncer keeps this setting for each client.
        connection.execute("SET DateStyle = ISO")
        connection.commit()


def require_read_committed(connection: Any, _record: object) -> None:
    """Behind a pooler, a statement that commits by itself gets the server's default."""
    (level,) = connection.execute("SHOW default_transaction_isolation").fetchone()
    if level != "read committed":
        raise _refusal(
            f"behind a pooler, stepwell cannot leave the isolation level {level}; give it a role"
            " with `ALTER ROLE ... SET default_transaction_isolation = 'read committed'`"
        )


def prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA foreign_keys=ON")
    connection.execute("PRAGMA synchronous=FULL")


def require_recent_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        found, needed = (
            ".".join(map(str, each)) for each in (sqlite3.sqlite_version_info, _OLDEST_SQLITE)
        )
        raise _refusal(
            f"this Python has SQLite {found}, and stepwell needs {needed};"
            " use another build of Python, or PostgreSQL"
        )


def _refusal(reason: str) -> StepwellError:
    return StepwellError("invalid_setting", f"STEPWELL_DATABASE_URL: {reason}")
