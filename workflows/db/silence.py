"""Giving up PostgreSQL connections that have gone silent.

A proxy that stops forwarding still answers TCP keepalives, and the server's own time limits cannot
reach the client through it. A plain deadline would cut a long statement or a wait for a lock. So
a connection that has heard nothing for a while asks the server, on a new connection, whether its
statement is still being worked on.
"""

import logging
import os
import selectors
import socket
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any, TypeVar
from weakref import WeakSet

import psycopg
from psycopg.abc import PQGen

log = logging.getLogger("stepwell")

T = TypeVar("T")

_ANSWER_TIME = 5.0  # seconds, for the question itself
_REPLY_TIME = 0.2  # for a reply that left the server just before the question came
_SUSPECT_TIME = 1.0  # in place of the timeout, once a connection as old has gone silent
_REFUSED = 30  # timeouts for which a server that is up may refuse to be asked
# Likewise for a pooler that leaves the question unanswered. One whose connections are all silent
# looks just like a full one, and work must resume within a minute.
_UNANSWERED = 3

_SESSIONS = """
FROM pg_stat_activity
WHERE datname = current_database() AND usename = session_user AND pid <> pg_backend_pid()
"""
_AT_WORK = f"SELECT 1 {_SESSIONS} AND wait_event_type IS DISTINCT FROM 'Client'"
_OURS_AT_WORK = f"{_AT_WORK} AND pid = %s"
# A pooler hides which session has the statement, so any that began meanwhile and lasts may be it.
_ANY_AT_WORK = f"""{_AT_WORK}
AND extract(epoch FROM clock_timestamp() - query_start) BETWEEN %s AND %s + 1
"""
# By its age, a session is told from one that has the same pid after a restart or a failover.
_END = f"""
SELECT pg_terminate_backend(pid) {_SESSIONS}
AND pid = %s AND extract(epoch FROM clock_timestamp() - backend_start) > %s - 1
AND (%s OR state = 'idle' AND extract(epoch FROM clock_timestamp() - state_change) > %s)
"""
_GUEST_AT_WORK = f"""
SELECT 1 {_SESSIONS} AND pid = %s AND (
    wait_event_type IS DISTINCT FROM 'Client'
    OR extract(epoch FROM clock_timestamp() - state_change) < %s
)"""


class Silent(psycopg.OperationalError):
    """Like any lost connection, it leaves open whether the statement has committed."""


class Driver:
    """Stands for the psycopg module in the engines of one database."""

    def __init__(self, place: str, timeout: float) -> None:
        self.place, self.timeout = place, timeout
        self.silent_at = float("-inf")  # when a connection was last given up
        self.connections: WeakSet[_Watched] = WeakSet()
        self.guests: WeakSet[Any] = WeakSet()  # Django's wrappers, each with a `connection`

    def __getattr__(self, name: str) -> Any:
        return getattr(psycopg, name)

    def connect(self, *args: Any, **options: Any) -> "_Watched":
        connection = _Watched.connect(*args, **options)
        connection.driver, connection.opened_at = self, time.monotonic()
        connection.open_another = partial(_Timed.connect, *args, **options)
        self.connections.add(connection)
        return connection


class _Timed(psycopg.Connection[Any]):
    def wait(self, gen: PQGen[T], *args: Any, **options: Any) -> T:
        """psycopg sends every statement, fetch and commit through here."""
        try:
            return super().wait(self._timed(gen), *args, **options)
        except Silent:
            self.pgconn.finish()
            raise

    def _timed(self, exchange: PQGen[T]) -> PQGen[T]:
        """psycopg resumes it when the socket is ready, and otherwise ten times a second."""
        began = quiet_since = asked_at = 0.0
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    quiet_since = 0.0
                elif not quiet_since:
                    quiet_since = asked_at = time.monotonic()
                    began = began or quiet_since
                elif self._is_time_to_ask(asked_at):
                    self._ask(began, quiet_since)
                    asked_at = time.monotonic()
                wanted = exchange.send(ready)
        except StopIteration as done:
            result: T = done.value
            return result

    def _is_time_to_ask(self, asked_at: float) -> bool:
        return time.monotonic() - asked_at > _ANSWER_TIME

    def _ask(self, began: float, quiet_since: float) -> None:
        raise Silent(f"no reply for {_ANSWER_TIME:g} s")


class _Watched(_Timed):
    driver: Driver
    opened_at: float
    open_another: Callable[[], _Timed]
    _excused_at = _seen_at_work = float("-inf")

    @property
    def is_suspect(self) -> bool:
        """Whether it was already open when another went silent."""
        return self.opened_at < self.driver.silent_at

    def _is_time_to_ask(self, asked_at: float) -> bool:
        quiet = time.monotonic() - asked_at
        in_doubt = self.is_suspect and self._excused_at < self.driver.silent_at
        return quiet > self.driver.timeout or (in_doubt and quiet > _SUSPECT_TIME)

    def _ask(self, began: float, quiet_since: float) -> None:
        """Raise, unless there is reason to go on waiting."""
        self._excused_at = time.monotonic()
        quiet = self._excused_at - quiet_since
        try:
            with closing(self.open_another()) as other:
                if self._is_at_work(other, began):
                    self._seen_at_work = time.monotonic()
                    return
            reason = "though the server takes new connections and is not working on it"
        except psycopg.Error as error:
            # A full pooler takes the connection and queues the question. A full server says
            # "too many clients", and psycopg gives no SQLSTATE for a failure to connect.
            allowed = (
                _UNANSWERED if isinstance(error, Silent) else _REFUSED * ("FATAL" in str(error))
            )
            in_doubt = self._excused_at - max(quiet_since, self._seen_at_work)
            if in_doubt < allowed * self.driver.timeout or _has_reply(self):
                return
            reason = "nor does a new one work: " + str(error).partition("\n")[0]
        message = f"a connection has been silent for {quiet:.0f} s, {reason}"
        if not self.is_suspect:
            self.driver.silent_at = time.monotonic()
            log.warning("%s: %s. This process replaces its connections", self.driver.place, message)
        raise Silent(message)

    def _is_at_work(self, other: _Timed, began: float) -> bool:
        """If not, its session is ended, so that its locks hold up nobody."""
        waited = time.monotonic() - began
        other.execute("SET LOCAL ROLE NONE")  # only the role that logged in may see its sessions
        is_direct = other.execute("SELECT pg_backend_pid()").fetchone() == (other.info.backend_pid,)
        if not is_direct:
            return self._may_be_at_work(other, began, min(waited / 2, 1))
        if other.execute(_OURS_AT_WORK, [self.info.backend_pid]).fetchone() or _has_reply(self):
            return True
        self._end_sessions(other, waited)
        for guest in self.driver.guests.copy():
            with suppress(psycopg.OperationalError, OSError):  # it has been closed
                _release_guest(other, guest.connection, waited)
        return False

    def _may_be_at_work(self, other: _Timed, began: float, least_age: float) -> bool:
        """It looks twice, as the statement may have left the pooler's queue only just now."""
        for patience in (least_age, _REPLY_TIME):
            other.execute("SELECT pg_stat_clear_snapshot()")
            found = other.execute(_ANY_AT_WORK, [least_age, time.monotonic() - began])
            if found.fetchone() or _has_reply(self, patience):
                return True
        return False

    def _end_sessions(self, other: _Timed, waited: float) -> None:
        """The pool's unused ones too: the server would never hear that they were closed."""
        for each in [self] if self.is_suspect else self.driver.connections.copy():
            try:
                pid = each.info.backend_pid
            except psycopg.OperationalError:  # it has been closed
                continue
            other.execute(_END, [pid, time.monotonic() - each.opened_at, each is self, waited])


def _release_guest(other: _Timed, guest: psycopg.Connection[Any] | None, waited: float) -> None:
    """Break a connection that stepwell does not time, if it too waits for a reply in vain."""
    if guest is None or guest.info.transaction_status != psycopg.pq.TransactionStatus.ACTIVE:
        return
    pid = guest.info.backend_pid
    if not other.execute(_GUEST_AT_WORK, [pid, waited / 2]).fetchone():
        other.execute(_END, [pid, waited / 2, True, 0])
        with socket.socket(fileno=os.dup(guest.fileno())) as line:
            line.shutdown(socket.SHUT_RDWR)


def answers(connection: psycopg.Connection[Any], patience: float) -> bool:
    """Ping an idle connection of another library's. If it does not answer, it must be closed."""
    try:
        connection.pgconn.send_query(b"")
        connection.pgconn.flush()
        if not _has_reply(connection, patience):
            return False
        results = list(iter(connection.pgconn.get_result, None))
    except psycopg.Error:
        return False
    return [each.status for each in results] == [psycopg.pq.ExecStatus.EMPTY_QUERY]


def _has_reply(connection: psycopg.Connection[Any], patience: float = _REPLY_TIME) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(connection.fileno(), selectors.EVENT_READ)
        return bool(selector.select(patience))
