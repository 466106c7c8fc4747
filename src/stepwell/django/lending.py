"""Django's connection as SQLAlchemy sees it: cursors, and no say over the transaction."""

from collections.abc import Callable
from datetime import date
from typing import Any

import psycopg
from django.db import Error
from psycopg.types.datetime import TimestamptzLoader


class Lent:
    """Each cursor is on the connection that `current` gives then, and has its own adapters."""

    closed = broken = autocommit = False

    def __init__(self, current: Callable[[], Any]) -> None:
        self._current = current

    @property
    def info(self) -> Any:
        return self._current().connection.info

    def cursor(self) -> Any:
        connection = self._current()
        if connection.connection is None:
            try:
                connection.ensure_connection()
            except Error as error:  # SQLAlchemy knows only the driver's
                raise error.__cause__ or error from None
        if connection.vendor == "sqlite":
            cursor = connection.connection.cursor()
            cursor.row_factory = _as_stored
        else:  # Django's own binds on the client, and drops the offset of a time
            cursor = psycopg.Cursor(connection.connection)
            cursor.adapters.register_loader("timestamptz", TimestamptzLoader)
        return cursor

    def _ignore(self, *_: object, **__: object) -> None:
        pass

    commit = rollback = close = add_notice_handler = create_function = _ignore


def _as_stored(_cursor: object, row: tuple[Any, ...]) -> tuple[Any, ...]:
    """Django has sqlite3 parse times, which SQLAlchemy expects to do itself."""
    return tuple(str(value) if isinstance(value, date) else value for value in row)
