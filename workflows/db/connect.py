"""Engines for the two databases, and what their errors mean."""

import sqlite3
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event, exc, make_url
from sqlalchemy.engine import ExceptionContext

from ..language.errors import StepwellError
from . import drivers

_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "sqlite": "sqlite",
}
PING_AFTER = 1.0  # seconds
FULL_ADVICE = "Enlarge the disk or free some of it. Work then goes on by itself."
_SQLITE_BUSY_TIMEOUT = 30.0
LOCK_WAIT = 10.0  # seconds for which an effect waits for a lock
# Lost connection, rollback, no resources, shutdown, failed disk, read-only, idle for too long.
_TRANSIENT_STATES = ("08", "40", "53", "57P", "58030", "25006", "25P03")
_TIME_LIMITS = ("55P03", "57014", "25P04")  # the server's, on a lock, a statement, a transaction
_LIMITS = (*_TIME_LIMITS, "53400", "53200")  # and on temporary files and memory
_OTHER_SESSION = ("26000", "42P05")  # a prepared statement is missing, or is there already
# With no SQLSTATE. psycopg calls it internal when a connection breaks within a commit's reply.
_DRIVERS_OWN = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)


class DatabaseUnavailable(StepwellError):
    """The database failed in a way that may pass.

    `conflict` means that only this transaction failed, by a deadlock, a time limit or the like.
    """

    conflict = False


class SchemaMismatch(DatabaseUnavailable):
    """The tables are another release's. Work waits for the upgrade as it does through an outage."""


def place_of(url: URL) -> str:
    return url.set(query={}).render_as_string(hide_password=True)


def parse_url(text: str | URL) -> URL:
    """The URL with stepwell's own driver, whichever one the host uses for the same database."""
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        url = URL.create("")  # the text may hold a password, so it is not repeated
    driver = _DRIVERS.get(url.get_backend_name())
    if driver is None:
        raise StepwellError(
            "invalid_setting",
            "STEPWELL_DATABASE_URL must be postgresql://user:password@host/database"
            " or sqlite:///path/to/file",
        )
    if driver == "sqlite" and url.database in (None, "", ":memory:"):
        raise StepwellError(
            "invalid_setting",
            "STEPWELL_DATABASE_URL must name a file: workers cannot share an in-memory database",
        )
    if "@" in (url.host or "") + (url.database or "") and driver != "sqlite":
        raise StepwellError(
            "invalid_setting",
            "STEPWELL_DATABASE_URL has a second @; in a password, write it as %40",
        )
    return url.set(drivername=driver)


class Tuning(NamedTuple):
    connections: int  # at most, for each engine
    idle_limit: float  # seconds that a transaction of stepwell's own may stand idle
    pgbouncer: bool
    timeout: float  # seconds of silence after which a connection is in doubt

    @property
    def idle_setting(self) -> str:
        return f"idle_in_transaction_session_timeout={round(self.idle_limit * 1000)}"


def begin_statement(url: URL, tuning: Tuning) -> str:
    if url.drivername == "sqlite":
        return "BEGIN IMMEDIATE"  # a deferred one that reads, then writes, ignores the busy timeout
    begin = "BEGIN ISOLATION LEVEL READ COMMITTED"
    return f"{begin}; SET LOCAL {tuning.idle_setting}" if tuning.pgbouncer else begin


def watching_driver(url: URL, timeout: float) -> Any:
    """The `module` for engines that give up a silent connection. SQLite needs none."""
    if url.drivername == "sqlite":
        return None
    from .silence import Driver  # psycopg is slow to import

    return Driver(place_of(url), timeout)


def create(url: URL, tuning: Tuning, driver: Any, *, own: bool) -> Engine:
    """An engine for stepwell's `own` statements, or a plain one for the host's sessions."""
    arguments: dict[str, Any] = {}
    if url.drivername == "sqlite":
        drivers.require_recent_sqlite()
        arguments["timeout"] = _SQLITE_BUSY_TIMEOUT if own else LOCK_WAIT
    else:
        arguments |= drivers.libpq_arguments(url)
        if tuning.pgbouncer:
            arguments["prepare_threshold"] = None
        elif own:
            # A prepared plan made while a table was small would otherwise stay a full scan.
            # Left to itself, PostgreSQL often plans a hot statement anew at every call.
            arguments["options"] = (
                f"{drivers.given_options(url)} -c enable_seqscan=off -c enable_bitmapscan=off"
                " -c plan_cache_mode=force_generic_plan"
                r" -c jit=off -c default_transaction_isolation=read\ committed"
                f" -c {tuning.idle_setting}"
            )
    engine = create_engine(
        url,
        module=driver,
        connect_args=arguments,
        pool_size=tuning.connections,
        max_overflow=0,
        pool_use_lifo=True,
        hide_parameters=True,
        **({"isolation_level": "AUTOCOMMIT"} if own else {}),
    )
    event.listen(engine, "handle_error", _on_error)
    if url.drivername == "sqlite":
        event.listen(engine, "connect", drivers.prepare_sqlite)
    else:
        event.listen(engine, "connect", drivers.prepare_postgresql)
        if own and tuning.pgbouncer:
            event.listen(engine, "connect", drivers.require_read_committed)
        _drop_dead_connections(engine)
        event.listen(engine, "do_execute", _replan)
    return engine


def borrow(url: URL, lend: Callable[[], Any]) -> Engine:
    """An engine over DBAPI connections that another library opens, commits and closes."""
    options = {} if url.drivername == "sqlite" else {"use_native_hstore": False}
    engine = create_engine(
        URL.create(url.drivername),
        creator=lend,
        poolclass=NullPool,
        pool_reset_on_return=None,
        hide_parameters=True,
        **options,
    )
    event.listen(engine, "handle_error", _on_error)
    return engine


def _on_error(context: ExceptionContext) -> None:
    mark_as_ours(context.original_exception)


def mark_as_ours(error: BaseException) -> None:
    vars(error)["_stepwell"] = True


def is_ours(error: exc.SQLAlchemyError) -> bool:
    """Whether an engine made here raised it."""
    return hasattr(getattr(error, "orig", None), "_stepwell")


def _replan(cursor: Any, statement: str, parameters: Any, context: Any) -> bool:
    """With the option `replan` the driver quotes the values in, so that the plan fits them."""
    if wanted := context.execution_options.get("replan", False):
        quoting = context.dialect.loaded_dbapi.ClientCursor(cursor.connection)
        cursor.execute(quoting.mogrify(statement, parameters), prepare=False)
    return bool(wanted)


def _drop_dead_connections(engine: Engine) -> None:
    """Like `pool_pre_ping`, without its round trip for a connection in steady use."""

    @event.listens_for(engine, "checkout")
    def ping(connection: Any, record: Any, _proxy: Any) -> None:
        if _is_suspect(connection):
            raise exc.DisconnectionError
        now = time.monotonic()
        if now - record.info.setdefault("pinged", now) > PING_AFTER:
            record.info["pinged"] = now
            try:
                engine.dialect.do_ping(connection)
            except engine.dialect.loaded_dbapi.Error as error:
                raise exc.InvalidatePoolError from error
            if _is_read_only(connection):  # a process that only reads would never be refused
                raise exc.InvalidatePoolError

    @event.listens_for(engine, "handle_error")
    def leave_demoted_primary(context: ExceptionContext) -> None:
        if is_demoted(context.original_exception):
            context.is_disconnect = True


def is_demoted(error: BaseException) -> bool:
    """Whether the server has turned read-only, so that its address may lead to a new primary."""
    return getattr(error, "sqlstate", None) == "25006"


def is_full(error: BaseException) -> bool:
    cause = getattr(error, "orig", None)
    names = getattr(cause, "sqlstate", None), getattr(cause, "sqlite_errorname", None)
    return "53100" in names or "SQLITE_FULL" in names


def is_lock_timeout(error: BaseException | None) -> bool:
    cause = getattr(error, "orig", None)
    busy = getattr(cause, "sqlite_errorname", "").startswith("SQLITE_BUSY")
    return busy or getattr(cause, "sqlstate", None) == "55P03"


def _is_read_only(driver: Any) -> bool:
    """Likewise, by what PostgreSQL 14 or later has said unasked with its last reply."""
    said = driver.pgconn.parameter_status
    return b"on" in (said(b"default_transaction_read_only"), said(b"in_hot_standby"))


def _is_suspect(driver: Any) -> bool:
    """Whether another connection has gone silent since this one was opened."""
    return getattr(driver, "is_suspect", False)


def is_sound(connection: Connection) -> bool:
    """Whether it may be used again without going through the pool. This asks the server nothing."""
    if connection.invalidated:
        return False
    driver = connection.connection.dbapi_connection
    return isinstance(driver, sqlite3.Connection) or not (
        _is_read_only(driver) or _is_suspect(driver)
    )


def explain(error: exc.SQLAlchemyError, url: URL, *, own: bool = False) -> StepwellError | None:
    """The refusal that a driver's error amounts to, if it is not a fault in a statement.

    Only stepwell's `own` statements wait out a limit: the host's may always exceed it.
    """
    cause = getattr(error, "orig", None) or error
    reason = str(cause).partition("\n")[0]
    state = getattr(cause, "sqlstate", None)
    place = place_of(url)
    if (state == "42P01" or "no such table" in reason) and "stepwell_" in reason:
        return SchemaMismatch(
            "not_migrated", f"{place} has no stepwell tables; run `stepwell migrate`"
        )
    if "invalid connection option" in reason:
        return StepwellError("invalid_setting", f"STEPWELL_DATABASE_URL: {reason}")
    if "unsupported startup parameter" in reason or state in _OTHER_SESSION:
        return StepwellError(
            "invalid_setting", f"{place}: {reason}; behind a pooler, set STEPWELL_PGBOUNCER=true"
        )
    if isinstance(cause, sqlite3.Error):
        name = getattr(cause, "sqlite_errorname", "")
        kinds = ("BUSY", "LOCKED", "CANTOPEN", "IOERR", "FULL", "READONLY", "NOTADB", "PROTOCOL")
        transient = name.removeprefix("SQLITE_").startswith(kinds)
    elif state:
        transient = own if state in _LIMITS else state.startswith(_TRANSIENT_STATES)
    else:
        transient = isinstance(error, _DRIVERS_OWN)
    if not transient:
        return None
    if is_full(error):  # the server names a file, which differs from one time to the next
        reason = "the database's disk is full"
    refusal = DatabaseUnavailable("database_unavailable", f"{place}: {reason}")
    refusal.conflict = bool(state and state.startswith(("40", *_TIME_LIMITS)))
    return refusal
