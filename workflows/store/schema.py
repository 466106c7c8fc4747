"""Creating and upgrading the tables."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine, exc, inspect

from ..language.errors import StepwellError

REVISION = "0001"
VERSION_TABLE = "stepwell_version"
_MIGRATION_LOCK = 0x73746570_77656C6C


def migrate(url: URL) -> None:
    """Upgrade to `REVISION` in one transaction. Several processes may try at once."""
    arguments = {"timeout": 60} if url.drivername == "sqlite" else {"connect_timeout": 5}
    engine = create_engine(
        url, isolation_level="AUTOCOMMIT", poolclass=NullPool, connect_args=arguments
    )
    with engine.connect() as connection:
        if revision(connection) == REVISION:
            return
        # Foreign keys stay off on SQLite, where rebuilding a table would cascade its deletion.
        if url.drivername == "sqlite":
            _use_write_ahead_log(connection)
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.exec_driver_sql("BEGIN ISOLATION LEVEL READ COMMITTED")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        _upgrade(connection)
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


def revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()


def _upgrade(connection: Connection) -> None:
    from alembic import command, config, util  # slow to import, and seldom needed

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "stepwell:migrations")
    try:
        command.upgrade(settings, "head")
    except util.CommandError as error:
        raise StepwellError(
            "schema_too_new", f"a later stepwell has migrated this database ({error})"
        ) from error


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
