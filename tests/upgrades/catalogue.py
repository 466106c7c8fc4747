"""A database's own account of its tables, which says more than Alembic compares."""

import re

from sqlalchemy import inspect

_POSTGRESQL = """
SELECT concat_ws(' ', table_name, column_name, data_type, character_maximum_length, collation_name,
    is_nullable, column_default, generation_expression)
FROM information_schema.columns WHERE table_schema = 'public'
UNION ALL SELECT concat_ws(' ', conrelid::regclass, conname, pg_get_constraintdef(oid))
FROM pg_constraint WHERE connamespace = 'public'::regnamespace
UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
"""


def described(connection):
    """A line for each column, constraint and index, but for those of Alembic's own table."""
    if connection.dialect.name == "postgresql":
        lines = connection.exec_driver_sql(_POSTGRESQL).scalars()
    else:
        lines = _sqlite(connection)
    return {line for line in lines if not re.search(r"stepwell_version\b", line)}


def _sqlite(connection):
    """Indexes by the statements that made them, and tables as SQLAlchemy reflects them."""
    tables = inspect(connection)
    query = "SELECT type, name, sql FROM sqlite_master WHERE name LIKE 'stepwell%'"
    for kind, name, sql in connection.exec_driver_sql(query).all():
        if kind != "table":
            yield sql.replace('"', "")
            continue
        yield f"{name} autoincrement={'AUTOINCREMENT' in sql}"
        yield f"{name} primary key {tables.get_pk_constraint(name)['constrained_columns']}"
        for part in (
            *tables.get_columns(name),
            *tables.get_foreign_keys(name),
            *tables.get_unique_constraints(name),
            *tables.get_check_constraints(name),
        ):
            yield f"{name} {part}"
