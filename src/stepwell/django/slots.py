"""Django's connections for the slots of `--threads`.

Django keeps connections for each thread, and a process may have hundreds of slots that take turns.
So a slot borrows, for one attempt, those that were used last. Steady work opens none, and those
that a peak has left over are closed.
"""

import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any

from django.db import Error, connections

from stepwell.workflows.db.transaction import Action

from . import threads

IDLE_LIMIT = 5.0  # seconds


class SlotConnections:
    def __init__(self) -> None:
        self._idle: deque[tuple[float, list[Any]]] = deque()  # one for each alias; oldest first
        self._borrowers: set[threading.Thread] = set()
        self._timer: threading.Timer | None = None
        self._lock = threading.Lock()

    def lend(self, timeout: float) -> Action | None:
        """Gives the undoing, or None if this thread is no slot or has its connections already."""
        thread = threading.current_thread()
        if not thread.name.startswith(threads.SLOT) or thread in self._borrowers:
            return None
        with self._lock:
            lent = self._idle.pop()[1] if self._idle else None
        lent = lent or [_shareable(alias) for alias in connections]
        for each in lent:
            threads.drop_if_dead(each, timeout)
        own = connections.all()
        for each in lent:
            connections[each.alias] = each
        self._borrowers.add(thread)

        def give_back() -> None:
            self._borrowers.remove(thread)
            for each in own:
                connections[each.alias] = each
            _close([each for each in own if each.connection])  # opened between two attempts
            self._keep(lent)

        return give_back

    def close(self) -> None:
        self._close_idle(0)

    def _keep(self, lent: list[Any]) -> None:
        if any(each.in_atomic_block or threads.in_transaction(each) for each in lent):
            _close(lent)  # no other step may inherit what a handler left open
            return
        _close([each for each in lent if threads.is_pooled(each) or _is_too_old(each)])
        with self._lock:
            self._idle.append((time.monotonic(), lent))
            self._set_timer()

    def _set_timer(self) -> None:
        if self._idle and not self._timer:
            timer = threading.Timer(IDLE_LIMIT / 2, self._ring)
            timer.name, timer.daemon = "stepwell-idle-connections", True
            with suppress(RuntimeError):  # out of threads, so the next attempt tries again
                timer.start()
                self._timer = timer

    def _ring(self) -> None:
        self._close_idle(IDLE_LIMIT)
        with self._lock:
            self._timer = None
            self._set_timer()

    def _close_idle(self, seconds: float) -> None:
        unused = []
        with self._lock:
            while self._idle and time.monotonic() - self._idle[0][0] >= seconds:
                unused += self._idle.popleft()[1]
        _close(unused)


def _shareable(alias: str) -> Any:
    connection = connections.create_connection(alias)
    connection.inc_thread_sharing()
    return connection


def _is_too_old(connection: Any) -> bool:
    """`CONN_MAX_AGE`'s default of 0 is meant for requests."""
    has_limit = connection.settings_dict["CONN_MAX_AGE"] and connection.close_at
    return bool(has_limit and time.monotonic() >= connection.close_at)


def _close(unused: list[Any]) -> None:
    for each in unused:
        with suppress(Error):
            each.close()
