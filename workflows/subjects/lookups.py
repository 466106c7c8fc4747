"""Narrowing the search for a mapped record by the value of a field. The caller tests each one."""

from collections.abc import Sequence
from datetime import datetime
from functools import singledispatch
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, false, inspect, literal, select, true
from sqlalchemy.orm import Mapper, Session

from .mapped import python_type


def mapped_ids(
    session: Session,
    model: type[Any],
    equal: Sequence[tuple[str, object]],
    after: str | None,
    limit: int,
) -> list[str]:
    """In key order. `equal` pairs an attribute, or a dotted path of relations, with its value."""
    return ids_of(model, session, equal, after, limit)


@singledispatch
def ids_of(
    model: Any, session: Session, equal: Sequence[tuple[str, object]], after: str | None, limit: int
) -> list[str]:
    """Another ORM registers its metaclass here."""
    mapper: Mapper[Any] = inspect(model)
    key = getattr(model, mapper.get_property_by_column(mapper.primary_key[0]).key)
    query = select(key).where(*(_equals(mapper, path, value) for path, value in equal))
    if after is not None:
        query = query.where(key > (python_type(key) or str)(after))
    return [str(each) for each in session.scalars(query.order_by(key).limit(limit))]


def _equals(mapper: Mapper[Any], path: str, value: object) -> ColumnElement[bool]:
    """True for all rows where SQL cannot tell, as for a Python property."""
    name, _, rest = path.partition(".")
    relation = mapper.relationships.get(name)
    if relation is not None and not relation.uselist:
        related = relation.mapper
        rest = rest or related.get_property_by_column(related.primary_key[0]).key
        has: ColumnElement[bool] = relation.class_attribute.has(_equals(related, rest, value))
        return has
    column = mapper.columns.get(name)
    kind = None if column is None or rest else python_type(column)
    if column is None or kind is None or kind in (datetime, dict, list, bytes):
        return true()
    if kind is str and type(value) not in (str, int):  # which text can spell in many ways
        return true()
    try:
        converted: Any = value if type(value) is kind else kind(value)
    except (ValueError, ArithmeticError):
        return false()
    except (TypeError, AttributeError):
        return true()
    if kind is str and converted not in getattr(column.type, "enums", [converted]):
        return false()
    if kind is int:  # bound as the column's own type, a large value would overflow
        return column == literal(converted, BigInteger) if abs(converted) < 2**63 else false()
    return column.in_([converted])
