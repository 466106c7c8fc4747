"""Column types and expressions that mean the same on PostgreSQL and SQLite."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import (
    Boolean,
    ColumnElement,
    DateTime,
    Dialect,
    Insert,
    Integer,
    Table,
    Text,
    TypeDecorator,
    bindparam,
    case,
    literal_column,
    tuple_,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

Upsert = postgresql.Insert | sqlite.Insert


class Instant(TypeDecorator[datetime]):
    """An aware datetime, read back in UTC. SQLite alone would drop the offset unconverted."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Json(TypeDecorator[Any]):
    """JSON kept as text, which unlike jsonb preserves key order and the form of every number."""

    impl: Any = Text
    cache_ok = True

    def __init__(self, shape: Any = Any) -> None:
        super().__init__()
        self.shape = shape
        self._decode = msgspec.json.Decoder(shape).decode

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else msgspec.json.encode(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else self._decode(value)


class _Unprinted(str):
    def __repr__(self) -> str:
        return "[redacted]"


class Confidential(TypeDecorator[str]):
    """Text that SQLAlchemy does not show among a statement's parameters, on any engine."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and _Unprinted(value)


class ConfidentialJson(Json):
    impl = Confidential
    cache_ok = True


class _Time(FunctionElement[datetime]):
    type = Instant()
    inherit_cache = True


@compiles(_Time, "postgresql")
def _time_postgresql(element: _Time, compiler: SQLCompiler, **kw: Any) -> str:
    return f"coalesce({compiler.process(element.clauses, **kw)}, statement_timestamp())"


@compiles(_Time)
def _time(element: _Time, compiler: SQLCompiler, **kw: Any) -> str:
    return compiler.process(element.clauses, **kw)


# The one clock: the virtual time if there is one, else the database's. STAMP is the same but
# never repeats on a virtual clock, so it can order starts and events.
NOW = _Time(bindparam("clock_now", type_=Instant()))
STAMP = _Time(bindparam("clock_stamp", type_=Instant()))


def fixed(number: int) -> ColumnElement[int]:
    """Written into the statement. With a parameter for LIMIT, PostgreSQL may plan at every call."""
    return literal_column(str(number), Integer)


def not_past(instant: ColumnElement[Any]) -> ColumnElement[datetime]:
    """For writing a time by which work is found. `store/floors.py` says why."""
    return case((instant < NOW, NOW), else_=instant)


def from_floor(column: ColumnElement[datetime], name: str = "floor") -> ColumnElement[bool]:
    """`column >= parameter`, written as a comparison of rows.

    PostgreSQL takes a plain range between two parameters to be nearly empty, and would sort a
    whole backlog in place of reading the index that has its order.
    """
    return tuple_(column, fixed(0)) >= tuple_(bindparam(name, type_=Instant()), fixed(0))


class _Texts(FunctionElement[str]):
    type = Text()
    inherit_cache = True


@compiles(_Texts, "postgresql")
def _texts_postgresql(element: _Texts, compiler: SQLCompiler, **kw: Any) -> str:
    listed = compiler.process(element.clauses, **kw)
    return f"(SELECT json_array_elements_text(CAST({listed} AS json)))"


@compiles(_Texts)
def _texts(element: _Texts, compiler: SQLCompiler, **kw: Any) -> str:
    return f"(SELECT value FROM json_each({compiler.process(element.clauses, **kw)}))"


def texts(name: str) -> ColumnElement[str]:
    """A parameter holding a list of strings, for `among`: one statement for every length."""
    return _Texts(bindparam(name, type_=Json()))


class among(FunctionElement[bool]):
    """`column IN (subquery)`, with the subquery run once, first, however the tables have grown."""

    type = Boolean()
    inherit_cache = True
    _is_implicitly_boolean = True


@compiles(among, "postgresql")
def _among_postgresql(element: among, compiler: SQLCompiler, **kw: Any) -> str:
    column, values = (compiler.process(clause, **kw) for clause in element.clauses)
    return f"{column} = ANY(ARRAY{values})"


@compiles(among)
def _among(element: among, compiler: SQLCompiler, **kw: Any) -> str:
    column, values = (compiler.process(clause, **kw) for clause in element.clauses)
    return f"{column} IN {values}"


def listed(column: ColumnElement[str], values: Sequence[str]) -> ColumnElement[bool]:
    """`column IN values`, as one statement for every length."""
    return among(column, _Texts(bindparam(None, list(values), type_=Json())))


def upsert(table: Table, build: Callable[[Upsert], Insert]) -> Callable[[str], Insert]:
    """An `ON CONFLICT` insert, built once for each dialect that asks for it."""

    @cache
    def statement(dialect: str) -> Insert:
        return build(postgresql.insert(table) if dialect == "postgresql" else sqlite.insert(table))

    return statement
