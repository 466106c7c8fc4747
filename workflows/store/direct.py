"""A shorter way to psycopg for the few statements that every step runs.

SQLAlchemy still builds and compiles them and converts their values. Only its execution layer,
which costs as much as the driver itself, is left out.
"""

from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Connection, exc

from . import connect

Convert = Callable[[Any], Any]


class Compiled:
    """For a statement without expanding parameters, that is always given the same keys."""

    def __init__(self, statement: Any, connection: Connection, keys: list[str]) -> None:
        dialect = connection.dialect
        compiled = statement.compile(dialect=dialect, column_keys=keys)
        binds = {name: bind for bind, name in compiled.bind_names.items()}
        self._sql = str(compiled)
        self._constants = {name: bind.value for name, bind in binds.items() if name not in keys}
        self._parameters = [
            (name, binds[name].type.dialect_impl(dialect).bind_processor(dialect))
            for name in keys
            if name in binds
        ]
        self._columns: list[Convert | None] = [
            column.type.dialect_impl(dialect).result_processor(dialect, None)
            for column in statement.exported_columns
        ]

    def rows(self, connection: Connection, values: dict[str, Any]) -> Sequence[Sequence[Any]]:
        parameters = self._constants | {
            name: convert(values[name]) if convert else values[name]
            for name, convert in self._parameters
        }
        driver: Any = connection.connection.dbapi_connection
        failure = connection.dialect.loaded_dbapi.Error
        try:
            found = driver.execute(self._sql, parameters).fetchall()
        except failure as error:
            if driver.closed or connect.is_demoted(error):
                connection.invalidate(error)
            raise exc.DBAPIError.instance(self._sql, None, error, failure) from error
        return [
            [
                convert(value) if convert else value
                for convert, value in zip(self._columns, row, strict=True)
            ]
            for row in found
        ]
