"""The database as the engine sees it: transactions of its own, and joining the caller's."""

import logging
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, exc
from sqlalchemy.orm import Session, scoped_session

from ..language.errors import StepwellError
from . import callers, connect, migrating, schema
from .clock import Clock
from .sessions import HostSession
from .transaction import Action, Transaction, commit_actions, perform

log = logging.getLogger("stepwell")

Caller = Session | scoped_session[Any] | Connection | None

_INHERITED: list[object] = []  # a parent's connections, which must be neither used nor closed
_DATABASES: "weakref.WeakSet[Database]" = weakref.WeakSet()
_WAITS_FOR_LOCKS = ContextVar("stepwell_waits_for_locks", default=True)
_QUIET_SPELL = 600.0  # seconds without a full disk, after which one is news again
_OWN_LOCK = (
    "the call waited for a lock while the transaction that you passed as session= before is still"
    " open, and may hold it; pass that session to this call too, or commit it first"
)
_BRIEFLY = "; SET LOCAL lock_timeout = '25ms'"


@contextmanager
def waiting_for_locks(waits: bool) -> Iterator[None]:
    """Without waiting, an atomic transaction that meets a lock ends in a `conflict`."""
    outer = _WAITS_FOR_LOCKS.set(waits)
    try:
        yield
    finally:
        _WAITS_FOR_LOCKS.reset(outer)


def _before_fork() -> None:
    """SQLite tracks its file locks for each process; a child must not inherit that record."""
    for database in list(_DATABASES):
        if database.url.drivername == "sqlite":
            database.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)


class Database:
    """Connects on first use, and afresh in a forked process."""

    def __init__(self, url: str | URL, tuning: connect.Tuning, *, embedded: bool) -> None:
        self.url = connect.parse_url(url)
        self.clock = Clock()
        self._unprepared = embedded
        self.tuning = tuning
        self._begin = connect.begin_statement(self.url, tuning)
        self._engines: dict[bool, Engine] = {}
        self._driver: Any = None
        self._same: weakref.WeakSet[Engine] = weakref.WeakSet()
        self._spare: list[tuple[Connection, float]] = []
        self._permits = _permits(tuning.connections)
        self._trusted_until = 0.0  # that the tables are at this code's revision
        self._full_at = float("-inf")
        self._pid = os.getpid()
        self._lock = threading.Lock()
        _DATABASES.add(self)

    def engine(self, *, own: bool = True) -> Engine:
        if self._pid != os.getpid():
            self._pid, self._lock = os.getpid(), threading.Lock()
            _INHERITED.extend(self._spare)
            self._spare, self._permits = [], _permits(self.tuning.connections)
            for engine in self._engines.values():
                engine.dispose(close=False)
        if own not in self._engines:
            with self._lock:
                if self._unprepared:
                    migrating.prepare_embedded(self.url)
                    self._unprepared = False
                if own not in self._engines:
                    url, tuning = self.url, self.tuning
                    self._driver = self._driver or connect.watching_driver(url, tuning.timeout)
                    self._engines[own] = connect.create(url, tuning, self._driver, own=own)
        return self._engines[own]

    def admit(self, patience: float) -> Action:
        """Wait until a step's session may take a connection. Gives what to call when it is back.

        Slots far outnumber connections, and the pool itself would fail them after 30 s.
        """
        permits = self._permits
        try:
            permits.get(timeout=patience)
        except queue.Empty:
            raise connect.DatabaseUnavailable(
                "database_unavailable",
                f"other steps held this process's connections for {patience:g} s;"
                " raise STEPWELL_MAX_CONNECTIONS or lower STEPWELL_THREADS",
            ) from None
        return partial(permits.put, None)

    def migrate(self) -> None:
        with self.explaining():
            self.engine()
            migrating.migrate(self.url, self._driver)

    def check(self) -> None:
        """Refuse unless the database answers now, with the tables that this code needs."""
        self._trusted_until = 0.0
        with self.open():
            pass

    def _matching(self, tx: Transaction) -> Transaction:
        """Reads the revision once a second at most, and at every call while it is wrong."""
        if (now := time.monotonic()) >= self._trusted_until:
            schema.require(tx, self.url)
            self._trusted_until = now + schema.TRUSTED_FOR
        return tx

    def close(self) -> None:
        for own in list(self._engines):
            engine = self.engine(own=own)
            while self._spare:
                self._spare.pop()[0].close()
            engine.dispose()

    @contextmanager
    def explaining(self, *, host_code: bool = False) -> Iterator[None]:
        """Turn an outage or the wrong tables into a refusal that says so.

        In `host_code`, an error of some other engine is left as it is.
        """
        try:
            yield
        except exc.SQLAlchemyError as error:
            ours = connect.is_ours(error) or not host_code
            refusal = connect.explain(error, self.url, own=not host_code) if ours else None
            if ours and (refusal is None or isinstance(refusal, connect.SchemaMismatch)):
                refusal = self._mismatch() or refusal
            if refusal is None:
                raise
            if connect.is_full(error):
                self._note_full_disk(refusal, error)
            raise refusal from error

    def _note_full_disk(self, refusal: StepwellError, error: exc.SQLAlchemyError) -> None:
        """Workers wait an outage out without a word, and this one does not end by itself."""
        before, self._full_at = self._full_at, time.monotonic()
        if self._full_at - before > _QUIET_SPELL:
            said = str(getattr(error, "orig", error)).partition("\n")[0]
            log.error("%s (%s). %s", refusal.message, said, connect.FULL_ADVICE)

    def _mismatch(self) -> StepwellError | None:
        """A statement may have failed because the tables changed since the revision was read."""
        try:
            with self.unchecked() as tx:
                schema.require(tx, self.url)
        except connect.SchemaMismatch as mismatch:
            self._trusted_until = 0.0
            return mismatch
        except exc.SQLAlchemyError:
            pass
        return None

    @contextmanager
    def open(self) -> Iterator[Transaction]:
        """A transaction of stepwell's own, committed on leaving the block."""
        actions: list[Action] = []
        begin, beside_session = self._begin, False
        if _WAITS_FOR_LOCKS.get():
            beside_session = callers.has_open_session()
        elif self.url.drivername != "sqlite":
            begin += _BRIEFLY
        with self.explaining():
            connection = self._connect()
            try:
                tx = self._matching(Transaction(connection, self.clock, actions, begin))
                if beside_session:  # whose locks would never end
                    tx.limit_lock_waits(self.tuning.timeout)
                yield tx
                connection.commit()
            except BaseException as error:
                connection.close()
                if beside_session and connect.is_lock_timeout(error):
                    raise StepwellError("open_transaction", _OWN_LOCK) from error
                raise
        if self._spare:
            connection.close()
        else:
            self._spare.append((connection, time.monotonic()))
        perform(actions)

    @contextmanager
    def unchecked(self) -> Iterator[Transaction]:
        """For reading a database whose tables may be missing, or another release's."""
        with self.engine().connect() as connection:
            connection.detach()  # to be closed: Django's test runner could not drop its database
            yield Transaction(connection, self.clock, None, self._begin)

    def _connect(self) -> Connection:
        """The connection last used, if that was just now: the pool costs as much as a statement."""
        engine = self.engine()
        with suppress(IndexError):
            connection, since = self._spare.pop()
            if time.monotonic() - since < connect.PING_AFTER and connect.is_sound(connection):
                return connection
            connection.close()
        return engine.connect()

    def join(self, caller: Caller) -> Transaction:
        """The caller's transaction. Stepwell never commits, rolls back or retries it."""
        if isinstance(caller, scoped_session):
            caller = caller()
        if isinstance(caller, Session):
            tx = Transaction(caller.connection(), self.clock, commit_actions(caller), None)
            tx.session, tx.is_direct = caller, caller.bind is self._engines.get(False)
        elif isinstance(caller, Connection):
            tx = Transaction(caller, self.clock, None, None)
        else:
            raise StepwellError(
                "invalid_session",
                f"session must be a SQLAlchemy Session or Connection, not {type(caller).__name__};"
                " wf.aio takes the async kinds, and Workflows(django=True) joins Django's",
            )
        if not self.holds(tx.connection):
            raise StepwellError(
                "foreign_session",
                "session is on another database than stepwell's, so the two cannot commit"
                " together; point STEPWELL_DATABASE_URL at the application's database",
            )
        if tx.dialect != "sqlite":
            self._matching(tx)
        elif time.monotonic() >= self._trusted_until:
            self.check()  # a read in the caller's would keep its write from waiting for the lock
        if not isinstance(caller, HostSession):
            callers.note(tx.connection)
        return tx

    # For a host framework that keeps connections of its own, one for each thread.

    def open_block(self) -> str | None:
        """What to call the transaction that the framework has open here, if it has one."""
        return None

    def effect(self) -> AbstractContextManager[object]:
        """Surrounds the session of a `once()`, whose commit it may put off until it ends."""
        return nullcontext()

    def lend(self) -> Action:
        """A slot is about to make an attempt in this thread. Gives what to call when it has."""
        return lambda: None

    def visit(self) -> Action:
        """The host's code is about to run in this thread. Gives what to call when it has."""
        return lambda: None

    def in_thread(self, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Run a call that an event loop has handed to this thread."""
        return call(*args, **kwargs)

    def holds(self, connection: Connection) -> bool:
        """Whether a connection reaches these very tables, by whichever driver or address.

        Around a failover the two may be on different servers for a moment, so a no is not kept.
        """
        if connection.engine in self._same or connection.engine is self._engines.get(False):
            return True
        theirs = _identity(connection)
        for _ in range(2):
            with self.open() as tx:
                if _identity(tx.connection) == theirs:
                    self._same.add(connection.engine)
                    return True
            self.close()
        return False


def _permits(connections: int) -> queue.SimpleQueue[None]:
    """One connection is left over, for the calls of a handler that holds another already."""
    permits: queue.SimpleQueue[None] = queue.SimpleQueue()
    for _ in range(max(connections - 1, 1)):
        permits.put(None)
    return permits


def _identity(connection: Connection) -> object:
    if connection.dialect.name == "sqlite":
        return Path(connection.exec_driver_sql("PRAGMA database_list").all()[0].file).resolve()
    if connection.dialect.name == "postgresql":
        return connection.exec_driver_sql(
            "SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()),"
            " current_database(), to_regclass('stepwell_instances')::oid)"
        ).scalar()
    return None
