"""Creating and upgrading the tables, while other processes use them."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import URL, Connection, NullPool, create_engine, event, exc, inspect, update

from ..language.errors import StepwellError
from . import drivers, indexing, schema
from .clock import Clock
from .connect import DatabaseUnavailable, place_of
from .transaction import Transaction

if TYPE_CHECKING:
    from alembic.config import Config

SCRIPTS = "stepwell:migrations"
PATIENCE = 60.0  # seconds for which it tries to get a lock

_ONE_AT_A_TIME = 0x73746570_77656C6C  # an advisory lock
_LOCK_WAIT, _PAUSE = 0.2, 0.8  # other queries queue behind it for the first, and run in the second
_POLL = 0.1  # seconds
_NOT_GRANTED = ("55P03", "40P01")  # in time, or without a deadlock
_CANCELLED = "57014"
_ALEMBIC = threading.Lock()  # its `op` and `context` are globals


class Revision(NamedTuple):
    """What a module of `migrations/versions` declares beside its `upgrade()`."""

    number: str
    indexes: list[indexing.Index]  # on tables that were there before it
    retires: list[str]  # what code no longer uses from here on, so that a later one may remove it
    oldest: str  # the oldest revision whose code may run after it, if it removes something


def migrate(url: URL, driver: Any = None) -> None:
    """Upgrade to `schema.REVISION`. Several processes may try at once, and any may be killed."""
    sqlite = url.drivername == "sqlite"
    on_server = {**drivers.libpq_arguments(url), "prepare_threshold": None}
    arguments = {"timeout": PATIENCE} if sqlite else on_server
    engine = create_engine(
        url, module=driver, isolation_level="AUTOCOMMIT", poolclass=NullPool, connect_args=arguments
    )
    if not sqlite:
        event.listen(engine, "connect", drivers.prepare_postgresql)
    with engine.connect() as connection:
        if sqlite:
            _use_write_ahead_log(connection)  # which a restored copy may have lost
        while _state(connection, url).is_behind:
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


def revisions() -> list[Revision]:
    """This code's, oldest first."""
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory.from_config(_settings()).walk_revisions(head=schema.REVISION)
    modules = [vars(script.module) for script in scripts]
    return [
        Revision(m["revision"], m.get("indexes", []), m.get("retires", []), m.get("oldest", ""))
        for m in reversed(modules)
    ]


def _state(connection: Connection, url: URL) -> schema.State:
    if not inspect(connection).has_table(schema.VERSION_TABLE):
        return schema.State("")
    state = schema.read(Transaction(connection, Clock(), None, None))
    if state.is_too_new:
        raise schema.mismatch(state, url)
    return state


def _on_sqlite(connection: Connection, url: URL) -> None:
    """Foreign keys stay off, since rebuilding a table would cascade its deletion."""
    connection.exec_driver_sql("BEGIN IMMEDIATE")
    _apply_all(connection, _state(connection, url))


def _on_postgresql(connection: Connection, url: URL) -> None:
    """Takes one step: a revision's transaction, or else the indexes that follow it."""
    _begin_alone(connection)
    state = _state(connection, url)
    if not state.is_behind:
        return
    try:
        if not state.revision:
            _apply_all(connection, state)  # nobody can be using tables that are not there
        elif state.indexing:
            _build(connection, next(r for r in revisions() if r.number == state.revision))
        else:
            _apply_in_use(connection, next(r for r in revisions() if r.number > state.revision))
    except exc.DBAPIError as error:
        if _sqlstate(error) in _NOT_GRANTED:
            cause = (
                "other transactions have kept it waiting for too long; let them end (a backup is"
                " one; see pg_stat_activity)"
            )
        elif _sqlstate(error) == _CANCELLED:
            cause = (
                "its statement was cancelled; if by a statement_timeout behind a pooler, set"
                " STEPWELL_DATABASE_URL to the server's own address"
            )
        else:
            raise
        raise DatabaseUnavailable(
            "database_unavailable",
            f"{place_of(url)}: the migration has stopped at revision {state.revision or 'none'},"
            f" since {cause}, and run `stepwell migrate` again",
        ) from error


def _begin_alone(connection: Connection) -> None:
    """Begin a transaction beside which no other migration runs.

    The lock is the transaction's, so it holds behind PgBouncer. It is polled for: a statement that
    waited would keep a snapshot, which the holder's index build would wait for in turn.
    """
    run = connection.exec_driver_sql
    while True:
        run("BEGIN ISOLATION LEVEL READ COMMITTED")
        run("SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0")
        run(f"SET LOCAL idle_in_transaction_session_timeout = '{PATIENCE}s'")  # should it freeze
        if run(f"SELECT pg_try_advisory_xact_lock({_ONE_AT_A_TIME})").scalar():
            return
        connection.rollback()
        time.sleep(_POLL)


def _apply_all(connection: Connection, state: schema.State) -> None:
    for revision in revisions():
        if revision.number > state.revision:
            apply(connection, revision)
            for index in revision.indexes:
                index.create(connection)


def _apply_in_use(connection: Connection, revision: Revision) -> None:
    """Every query queues behind a waiting ALTER TABLE, so that waits briefly and tries again."""
    run = connection.exec_driver_sql
    give_up = time.monotonic() + PATIENCE
    run("SAVEPOINT untouched")
    while True:
        try:
            _stop_vacuums(connection)
            run(f"SET LOCAL lock_timeout = '{_LOCK_WAIT}s'")
            apply(connection, revision)
            break
        except exc.DBAPIError as error:
            if _sqlstate(error) not in _NOT_GRANTED or time.monotonic() > give_up:
                raise
        run("ROLLBACK TO untouched")  # which frees the locks that it did get
        time.sleep(_PAUSE)
    if revision.indexes:
        connection.execute(update(schema.version).values(indexing=True))


def _build(connection: Connection, revision: Revision) -> None:
    """On a second connection, since the first must keep its transaction for the lock."""
    with _kept_alive(connection), connection.engine.connect() as builder:
        indexing.build_concurrently(builder, revision.indexes, PATIENCE)
    connection.execute(update(schema.version).values(indexing=False))


@contextmanager
def _kept_alive(connection: Connection) -> Iterator[None]:
    """Keep an idle transaction from its time limit for as long as this process runs."""
    done = threading.Event()

    def ping() -> None:
        connection.exec_driver_sql("SHOW server_version").close()  # which leaves no snapshot

    def go_on() -> None:
        with suppress(exc.DBAPIError):  # the next statement on it fails too
            while not done.wait(PATIENCE / 10):
                ping()

    ping()
    thread = threading.Thread(target=go_on, name="stepwell-migration", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _sqlstate(error: exc.DBAPIError) -> str | None:
    return getattr(error.orig, "sqlstate", None)


def _stop_vacuums(connection: Connection) -> None:
    """Autovacuum yields only to a wait of a second. No read or write queues behind this lock."""
    ours = [name for name in inspect(connection).get_table_names() if name.startswith("stepwell_")]
    if ours:
        tables = ", ".join(map(connection.dialect.identifier_preparer.quote, ours))
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{PATIENCE}s'")
        connection.exec_driver_sql(f"LOCK {tables} IN SHARE UPDATE EXCLUSIVE MODE")


def apply(connection: Connection, revision: Revision) -> None:
    """All of it but its indexes, in the transaction that is open."""
    from alembic import command

    with _ALEMBIC:
        command.upgrade(_settings(connection), revision.number)
    if revision.oldest:
        connection.execute(update(schema.version).values(oldest=revision.oldest))


def _settings(connection: Connection | None = None) -> "Config":
    from alembic.config import Config  # slow to import, and seldom needed

    settings = Config(attributes={"connection": connection})
    settings.set_main_option("script_location", SCRIPTS)
    return settings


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
