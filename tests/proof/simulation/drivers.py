"""The database drivers, with a turn for others before a statement and a fault at any commit.

SQLite has one writer, so nobody gets a turn while a transaction is open. On PostgreSQL transactions
interleave. A statement that would wait for a lock is undone there, and tried again later,
until the `lock_timeout` that its transaction has set has passed in virtual time.
"""

import hashlib
import sqlite3
from functools import partial

import psycopg
from psycopg.pq import TransactionStatus
from sqlalchemy import event

from tests.proof.simulation.scheduler import Crash

_DEADLOCK = 12  # seconds of waiting for a lock, which is longer than any stall
_NO_WRITE = ("SELECT", "BEGIN", "WITH RECURSIVE")


class Wire:
    """Between one `Database` and its server. It does nothing outside `begin` and `end`."""

    def __init__(self, database):
        self.connections = set()
        self._scheduler = self._faults = None
        self._is_sqlite = database.url.drivername == "sqlite"
        database.close()
        for engine in (database.engine(), database.engine(own=False)):
            event.listen(engine, "do_connect", self._connect)
            event.listen(engine, "handle_error", _keep_the_connection)

    def begin(self, scheduler, faults, trace):
        self._scheduler, self._faults, self._trace = scheduler, faults, trace
        self._digest = hashlib.sha256()

    def end(self):
        """Gives a digest of who sent which statement when."""
        self._scheduler = self._faults = None
        return self._digest.hexdigest()

    def _connect(self, _dialect, _record, arguments, options):
        if self._is_sqlite:
            connection = sqlite3.connect(*arguments, **options, factory=_Sqlite)
        else:
            given = options | {"options": options.get("options", "") + " -c lock_timeout=1"}
            connection = _Postgres.connect(*arguments, **given, cursor_factory=_PostgresCursor)
        connection.wire = self
        self.connections.add(connection)
        return connection

    def statement(self, connection, sql, send):
        scheduler = self._scheduler
        if not (process := scheduler and scheduler.process):
            return send()
        if self._can_wait():
            scheduler.give_way()
        self._note(process, sql)
        self._check_reach(connection, process)
        send = partial(self._without_blocking, connection, send)
        if connection.commits_each and not (connection.is_open or sql.startswith(_NO_WRITE)):
            return self._commit(connection, send)
        return send()

    def commit(self, connection, send):
        process = self._scheduler and self._scheduler.process
        if not (process and connection.is_open):
            return send()
        try:
            if self._can_wait():
                self._scheduler.give_way()
            self._note(process, "COMMIT")
            self._check_reach(connection, process)
            return self._commit(connection, send)
        except Crash:  # SQLAlchemy does not roll back after a commit that raised
            connection.rollback()
            raise

    def _commit(self, connection, send):
        kind = self._faults.at_commit(can_wait=self._can_wait())
        if kind:
            self._note(self._scheduler.process, kind)
        if kind == "crash_before_commit":
            self._scheduler.kill()
        if kind == "commit_cut_off":
            connection.break_off()
        self._faults.befall(kind)
        result = send()
        if kind == "crash_after_commit":
            self._scheduler.kill()
        if kind == "commit_reply_lost":
            connection.break_off()
        return result

    def _check_reach(self, connection, process):
        if not process.alive:
            connection.rollback()
            self._scheduler.check_alive()
        if self._scheduler.now < process.cut_off_until:
            connection.break_off()

    def _can_wait(self):
        return not (self._is_sqlite and any(each.in_transaction for each in self.connections))

    def _without_blocking(self, connection, send):
        if self._is_sqlite:
            return send()
        scheduler, raw = self._scheduler, connection.pgconn.exec_
        began, limit = scheduler.now, None
        while any(each.is_open for each in self.connections if each is not connection):
            if was_open := connection.is_open:
                limit = connection.lock_limit
                raw(b"SAVEPOINT turn" + b"; SET LOCAL lock_timeout = 1" * bool(limit))
            try:
                result = send()
            except psycopg.errors.LockNotAvailable:
                if limit and scheduler.now - began >= limit / 1000:
                    raise
                if was_open or connection.is_open:
                    raw(b"ROLLBACK TO turn" if was_open else b"ROLLBACK")
            else:
                if limit and not connection.lock_limit:  # or else the statement has set another
                    raw(b"SET LOCAL lock_timeout = %d" % limit)
                return result
            self._faults.counts["waited_for_lock"] += scheduler.now == began
            if scheduler.now - began > _DEADLOCK:
                self._faults.counts["deadlock"] += 1
                raise psycopg.errors.DeadlockDetected("simulated")
            scheduler.sleep(0.002 + (scheduler.now - began) / 2)
        return send()

    def _note(self, process, sql):
        line = f"{self._scheduler.now:.6f} {process.name} {sql}"
        self._digest.update(line.encode())
        if self._trace:
            self._trace(" ".join(line.split())[:140])


def _keep_the_connection(context):
    """A crash has rolled it back, and a new one would cost more than the rest of the seed."""
    context.is_disconnect = False


class _SqliteCursor(sqlite3.Cursor):
    """Fetches at once, since a statement commits only when its last row has been read."""

    _rows = iter(())

    def execute(self, sql, parameters=()):
        def send():
            sqlite3.Cursor.execute(self, sql, parameters)
            self._rows = iter(sqlite3.Cursor.fetchall(self))
            return self

        if sql.startswith("PRAGMA"):  # of a new connection
            return (
                sqlite3.Cursor.execute(self, "PRAGMA synchronous=OFF")
                if "synchronous" in sql
                else send()
            )
        return self.connection.wire.statement(self.connection, sql, send)

    def executemany(self, sql, parameters):
        send = partial(super().executemany, sql, parameters)
        return self.connection.wire.statement(self.connection, sql, send)

    def fetchone(self):
        return next(self._rows, None)

    def fetchall(self):
        return list(self._rows)


class _Sqlite(sqlite3.Connection):
    is_open = property(lambda self: self.in_transaction)
    commits_each = property(lambda self: self.isolation_level is None)

    def cursor(self):
        return super().cursor(_SqliteCursor)

    def execute(self, sql, parameters=()):
        return self.cursor().execute(sql, parameters)

    def commit(self):
        self.wire.commit(self, super().commit)

    def close(self):
        self.wire.connections.discard(self)
        super().close()

    def break_off(self):
        self.rollback()
        error = sqlite3.OperationalError("simulated I/O error")
        error.sqlite_errorname = "SQLITE_IOERR"
        raise error


class _PostgresCursor(psycopg.Cursor):
    def execute(self, sql, parameters=None, **options):
        send = partial(super().execute, sql, parameters, **options)
        return self.connection.wire.statement(self.connection, sql, send)

    def executemany(self, sql, parameters, **options):
        send = partial(super().executemany, sql, parameters, **options)
        return self.connection.wire.statement(self.connection, sql, send)


class _Postgres(psycopg.Connection):
    is_open = property(
        lambda self: not self.closed and self.pgconn.transaction_status != TransactionStatus.IDLE
    )
    commits_each = property(lambda self: self.autocommit)

    @property
    def lock_limit(self):
        """In milliseconds, if the transaction has set one in place of the simulation's."""
        asked = b"SELECT extract(epoch FROM current_setting('lock_timeout')::interval) * 1000"
        result = self.pgconn.exec_(asked)
        limit = round(float(result.get_value(0, 0))) if result.ntuples else 1  # or it has failed
        return limit if limit > 1 else None

    def commit(self):
        self.wire.commit(self, super().commit)

    def break_off(self):
        self.rollback()
        raise psycopg.OperationalError("simulated loss of the connection")
