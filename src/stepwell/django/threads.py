"""Django's connections in threads where no request ends, so that nothing else tends them."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from asgiref.sync import SyncToAsync
from django.db import connections

from stepwell.workflows.db import silence
from stepwell.workflows.db.connect import PING_AFTER
from stepwell.workflows.db.transaction import Action

SLOT = "stepwell-slot"  # how the names of the threads for plain handlers begin

_pinged: WeakKeyDictionary[Any, float] = WeakKeyDictionary()


def in_transaction(connection: Any) -> bool:
    return connection.connection is not None and not connection.autocommit


def _is_usable(connection: Any, timeout: float) -> bool:
    """Django's own check would wait for ever on a connection that has gone silent."""
    if connection.vendor == "postgresql" and connection.Database.__name__ == "psycopg":
        return silence.answers(connection.connection, timeout)
    return bool(connection.is_usable())


def drop_if_dead(connection: Any, timeout: float) -> None:
    if connection.connection is not None and not in_transaction(connection):
        now = time.monotonic()
        if connection.errors_occurred or now - _pinged.get(connection, 0) > PING_AFTER:
            _pinged[connection] = now
            if not _is_usable(connection, timeout):
                connection.close()


def is_pooled(connection: Any) -> bool:
    """Whether closing it only hands it to Django's own pool."""
    return bool(connection.settings_dict["OPTIONS"].get("pool"))


def visit(connection: Any, timeout: float) -> Action:
    """Drop the connection if it has died. Gives what lets go of one that is opened meanwhile."""
    thread, was_open = threading.current_thread(), connection.connection is not None
    drop_if_dead(connection, timeout)
    if thread.name.startswith("stepwell-async"):  # whose `await Model.objects.aget()` runs there
        SyncToAsync.single_thread_executor.submit(
            lambda: visit(connections[connection.alias], timeout)
        )

    def leave() -> None:
        if thread is not threading.current_thread() or in_transaction(connection):
            return
        if thread.name.startswith(SLOT):
            lent = connections[connection.alias]  # which it keeps for the whole attempt
            if is_pooled(lent) and not in_transaction(lent):
                lent.close()
        elif thread.name.startswith("stepwell-"):  # of which there may be hundreds
            connection.close()
        elif not was_open and thread is not threading.main_thread():
            connection.close_if_unusable_or_obsolete()

    return leave


@contextmanager
def sharing(connection: Any) -> Iterator[None]:
    """Make another thread's connection this one's too."""
    own = connections[connection.alias]
    connection.inc_thread_sharing()
    connections[connection.alias] = connection
    try:
        yield
    finally:
        connections[connection.alias] = own
        connection.dec_thread_sharing()
