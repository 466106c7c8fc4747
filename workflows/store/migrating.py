"""Creating and upgrading the tables."""

import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine, event, exc, inspect

from ..language.errors import StepwellError
from . import drivers, schema
from .connect import DatabaseUnavailable, place_of

SCRIPTS = "stepwell:migrations"
PATIENCE = 60.0  # seconds for which it tries to get its locks

_ONE_AT_A_TIME = 0x73746570_77656C6C  # an advisory lock
_LOCK_WAIT, _PAUSE = 0.2, 0.8  # other queries queue behind it for the first, and run in the second
_NOT_GRANTED = ("55P03", "40P01")  # in time, or without a deadlock
_ALEMBIC = threading.Lock()  # its `op` and `context` are globals


def migrate(url: URL) -> None:
    """Upgrade to `schema.REVISION` in one transaction. Several processes may try at once."""
    sqlite = url.drivername == "sqlite"
    on_server = {**drivers.libpq_arguments(url), "prepare_threshold": None}
    arguments = {"timeout": PATIENCE} if sqlite else on_server
    engine = create_engine(
        url, isolation_level="AUTOCOMMIT", poolclass=NullPool, connect_args=arguments
    )
    if not sqlite:
        event.listen(engine, "connect", drivers.prepare_postgresql)
    with engine.connect() as connection:
        if sqlite:
            _use_write_ahead_log(connection)  # which a restored copy may have lost
        if _is_behind(connection, url):
            (_on_sqlite if sqlite else _on_postgresql)(connection, url)
            connection.commit()


def prepare_embedded(url: URL) -> None:
    folder = Path(url.database or "").parent
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StepwellError(
            "invalid_setting", f"STEPWELL_HOME {folder} cannot be created: {error.strerror}"
        ) from error
    migrate(url)


def _is_behind(connection: Connection, url: URL) -> bool:
    if not inspect(connection).has_table(schema.VERSION_TABLE):
        return True
    found: str = connection.scalar(schema.READ) or ""
    if found > schema.REVISION:
        raise schema.mismatch(found, url)
    return found < schema.REVISION


def _on_sqlite(connection: Connection, url: URL) -> None:
    """Foreign keys stay off, since rebuilding a table would cascade its deletion."""
    connection.exec_driver_sql("BEGIN IMMEDIATE")
    if _is_behind(connection, url):
        _upgrade(connection)


def _on_postgresql(connection: Connection, url: URL) -> None:
    """Every query queues behind a waiting ALTER TABLE, so that waits briefly and tries again."""
    run = connection.exec_driver_sql
    run("BEGIN ISOLATION LEVEL READ COMMITTED")
    run("SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0")
    run(f"SET LOCAL idle_in_transaction_session_timeout = '{PATIENCE}s'")  # should it freeze
    run(f"SELECT pg_advisory_xact_lock({_ONE_AT_A_TIME})")
    if not _is_behind(connection, url):
        return
    give_up = time.monotonic() + PATIENCE
    run("SAVEPOINT untouched")
    while True:
        try:
            _stop_vacuums(connection)
            run(f"SET LOCAL lock_timeout = '{_LOCK_WAIT}s'")
            _upgrade(connection)
            return
        except exc.DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) not in _NOT_GRANTED:
                raise
            if time.monotonic() > give_up:
                raise DatabaseUnavailable(
                    "database_unavailable",
                    f"{place_of(url)}: other transactions have held stepwell's tables for"
                    f" {PATIENCE:g} s, so nothing was migrated; let them end (a backup is one;"
                    " see pg_stat_activity) and run `stepwell migrate` again",
                ) from error
        run("ROLLBACK TO untouched")  # which frees the locks that it did get
        time.sleep(_PAUSE)


def _stop_vacuums(connection: Connection) -> None:
    """Autovacuum yields only to a wait of a second. No read or write queues behind this lock."""
    ours = [name for name in inspect(connection).get_table_names() if name.startswith("stepwell_")]
    if ours:
        tables = ", ".join(map(connection.dialect.identifier_preparer.quote, ours))
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{PATIENCE}s'")
        connection.exec_driver_sql(f"LOCK {tables} IN SHARE UPDATE EXCLUSIVE MODE")


def _upgrade(connection: Connection) -> None:
    from alembic import command, config  # slow to import, and seldom needed

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", SCRIPTS)
    with _ALEMBIC:
        command.upgrade(settings, schema.REVISION)


def _use_write_ahead_log(connection: Connection) -> None:
    """The switch fails at once, without the busy timeout, while another process is making it."""
    for tries_left in reversed(range(100)):
        try:
            with closing(connection.exec_driver_sql("PRAGMA journal_mode=WAL")):
                return
        except exc.OperationalError as error:
            if not tries_left or getattr(error.orig, "sqlite_errorcode", 0) != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(0.05)
