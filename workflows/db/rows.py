"""Turning a statement's result into typed rows, so that mypy checks the names of columns.

A row type is a `NamedTuple` or a msgspec `Struct`. It is filled by name, so a statement whose
columns differ from its fields fails at once.
"""

from collections.abc import Iterable
from inspect import signature
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, FromClause, Result

R = TypeVar("R")


def columns(kind: type, table: FromClause, **others: ColumnElement[Any]) -> list[Any]:
    """What to select for a row type: the table's columns of its fields' names, or `others`."""
    names = signature(kind).parameters
    return [others[name].label(name) if name in others else table.c[name] for name in names]


def each(kind: type[R], result: Iterable[Any]) -> list[R]:
    return [kind(**row._asdict()) for row in result]


def first(kind: type[R], result: Iterable[Any]) -> R | None:
    return next(iter(each(kind, result)), None)


def one(kind: type[R], result: Result[Any]) -> R:
    return kind(**result.one()._asdict())
