"""A shorter way to the driver for the statements that starts, steps and events run.

SQLAlchemy still builds and compiles them and converts their values. Only its execution layer,
which costs as much as the driver itself, is left out.
"""

from collections import namedtuple
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, exc

from . import connect


class Compiled:
    """For a statement without expanding parameters, that is always given the same keys."""

    def __init__(self, statement: Any, connection: Connection, keys: list[str]) -> None:
        dialect = connection.dialect
        compiled = statement.compile(dialect=dialect, column_keys=keys)
        binds = {name: bind for bind, name in compiled.bind_names.items()}
        converters = {
            name: bind.type.dialect_impl(dialect).bind_processor(dialect)
            for name, bind in binds.items()
        }
        self._sql = str(compiled)
        self._options = {"prepare": True} if dialect.name == "postgresql" else {}
        self._failure = dialect.loaded_dbapi.Error
        self._positions = compiled.positiontup
        self._constants = {name: bind.value for name, bind in binds.items() if name not in keys}
        self._parameters = [(name, convert) for name, convert in converters.items() if convert]
        columns = statement.exported_columns
        self._row: Any = namedtuple("Row", columns.keys(), rename=True)  # type: ignore[misc]
        self._columns = [
            (place, convert)
            for place, column in enumerate(columns)
            if (convert := column.type.dialect_impl(dialect).result_processor(dialect, None))
        ]
        self._gives_rows = bool(len(columns))

    def rows(self, connection: Connection, batch: Sequence[Mapping[str, Any]]) -> list[Any]:
        """Execute once for each item of `batch`. Only a single execution gives rows."""
        parameters = [self._bound(values) for values in batch]
        pooled: Any = connection.connection
        driver = pooled.dbapi_connection
        try:
            cursor = pooled.info.pop(self, None) or driver.cursor()
            if len(parameters) > 1:
                cursor.executemany(self._sql, parameters)
                return []
            cursor.execute(self._sql, parameters[0], **self._options)
            found = cursor.fetchall() if self._gives_rows else ()
        except self._failure as error:
            if getattr(driver, "closed", False) or connect.is_demoted(error):
                connection.invalidate(error)
            connect.mark_as_ours(error)
            raise exc.DBAPIError.instance(self._sql, None, error, self._failure) from error
        if len(found) <= 1:  # psycopg keeps the statement's adapters in it, but also the result
            pooled.info[self] = cursor
        return [self._converted(list(row)) for row in found]

    def _bound(self, values: Mapping[str, Any]) -> object:
        named = {**values, **self._constants}
        for name, convert in self._parameters:
            if named[name] is not None:
                named[name] = convert(named[name])
        return named if self._positions is None else [named[name] for name in self._positions]

    def _converted(self, row: list[Any]) -> Any:
        for place, convert in self._columns:
            if row[place] is not None:
                row[place] = convert(row[place])
        return self._row._make(row)
