"""Reading, paging and watching the host's mapped classes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from functools import singledispatch
from typing import Any, NamedTuple, Protocol

from sqlalchemy import ColumnElement, Connection, DateTime, bindparam, event, exc, inspect, select
from sqlalchemy.ext.asyncio import async_session
from sqlalchemy.orm import Mapper, Session, object_session
from sqlalchemy.util.concurrency import in_greenlet

from ..db.transaction import Action, commit_actions
from ..language.errors import StepwellError, did_you_mean
from ..language.fields import Field
from ..language.values import decimal_text

_EXACT = {"string": str, "text": str, "enum": str, "integer": int, "boolean": bool}
_ORDERED = {"integer": int, "decimal": Decimal}
_PADDED = -10
_BOUNDS = {"gt": "gte", "gte": "gte", "lt": "lte", "lte": "lte"}


class Model(Protocol):
    """A class of some ORM with a single-column primary key, whose ids travel as text."""

    model: type[Any]

    def declare(self, paths: Iterable[str]) -> None:
        """Check the attributes, or dotted paths of relations, that graphs will read."""

    def flushed_id(self, record: object) -> Any: ...

    def set(self, record: object, attribute: str, value: Any) -> None: ...

    def get(self, session: Session, record_id: str, *, lock: bool = False) -> Any: ...

    def page(
        self,
        session: Session,
        *,
        after: str | None,
        limit: int,
        owner: tuple[str, str] | None,
        where: Iterable["Comparison"],
    ) -> Sequence[Any]:
        """A superset of the records that match, in key order: the caller tests each one."""

    def watch(self, changed: Callable[[str], Action], deleted: Callable[[str], Action]) -> Action:
        """Run an action after each commit that changes or deletes a record. Gives the undoing."""


class Comparison(NamedTuple):
    """A clause that SQL may decide, if the attribute is a column that holds `kind`."""

    attribute: str
    kind: type
    op: str  # "in", "gte" or "lte"
    value: Any


def comparisons(where: Mapping[str, Any], fields: Mapping[str, Field]) -> Iterator[Comparison]:
    """What SQL decides of a condition as the language does, or more loosely."""
    for part in where.get("all", ()):
        yield from comparisons(part, fields)
    root, _, name = where.get("field", "").partition(".")
    if root != "subject" or name not in fields:
        return
    field, op, value = fields[name], where["op"], where.get("value")
    values = value if op == "in" and isinstance(value, list) else [value]
    if op in ("equals", "in") and (kind := _EXACT.get(field.type)):
        if all(type(each) is kind for each in values):
            yield Comparison(field.path or name, kind, "in", values)
    elif op in _BOUNDS and field.type in _ORDERED and isinstance(value, int | str):
        yield Comparison(field.path or name, _ORDERED[field.type], _BOUNDS[op], value)


def check_attributes(model: type[Any], names: Iterable[str], columns: Iterable[str]) -> None:
    for name in sorted(names):
        if not hasattr(model, name):
            hint = did_you_mean(name, columns)
            raise StepwellError(
                "invalid_field", f'{model.__name__} has no attribute "{name}"{hint}'
            )


def composite_key(model: type[Any]) -> StepwellError:
    return StepwellError(
        "invalid_subject_type",
        f"{model.__name__} has a composite primary key; register an adapter for it",
    )


@singledispatch
def as_model(model: Any) -> Model | None:
    """Another ORM registers its metaclass here, and its base class with `identity`."""
    return MappedModel(model) if isinstance(inspect(model, raiseerr=False), Mapper) else None


@singledispatch
def identity(record: object) -> Any:
    """The primary key of a stored, mapped object; otherwise None."""
    key = getattr(inspect(record, raiseerr=False), "identity", None)
    return key[0] if key else None


def attribute_of(record: object, name: str) -> Any:
    """Also a relation with `lazy="raise"`, as async applications declare them."""
    try:
        value = getattr(record, name, None)
        return _unpadded(record, name, value) if isinstance(value, Decimal) else value
    except exc.InvalidRequestError:
        state: Any = inspect(record, raiseerr=False)
        if not (state and state.persistent and name in state.mapper.relationships):
            raise
    state.session.refresh(record, [name])
    return getattr(record, name)


def _unpadded(record: object, name: str, value: Decimal) -> Decimal:
    """SQLAlchemy pads a float to ten places where the column declares no scale, as on SQLite."""
    if value.as_tuple().exponent != _PADDED:
        return value
    mapper: Any = inspect(type(record), raiseerr=False)
    column = mapper.columns.get(name) if mapper else None
    if mapper is None or (column is not None and getattr(column.type, "scale", None) is not None):
        return value
    return Decimal(decimal_text(value))


class MappedModel:
    """The `Model` for SQLAlchemy."""

    def __init__(self, model: type[Any]) -> None:
        self.model = model
        self._mapper: Mapper[Any] = inspect(model)
        if len(self._mapper.primary_key) != 1:
            raise composite_key(model)
        self._key = self._mapper.primary_key[0]
        self._by_key = select(model).where(self._key == bindparam("key"))
        self._names: set[str] = set()

    def declare(self, paths: Iterable[str]) -> None:
        self._names = {path.partition(".")[0] for path in paths}
        check_attributes(self.model, self._names, self._mapper.columns.keys())

    def flushed_id(self, record: object) -> Any:
        """Flushes the record's session if that is what gives it an id."""
        state: Any = inspect(record)
        if state.pending and (in_greenlet() or async_session(state.session) is None):
            state.session.flush()
        return identity(record)

    def set(self, record: object, attribute: str, value: Any) -> None:
        column = self._mapper.columns.get(attribute)
        if isinstance(value, datetime) and column is not None:
            value = value.astimezone(UTC)  # SQLite would drop the offset without converting
            if type(column.type) is DateTime and not column.type.timezone:
                value = value.replace(tzinfo=None)
        elif value is not None and (kind := column is not None and python_type(column)):
            value = kind(value) if issubclass(kind, Enum) else value
        setattr(record, attribute, value)

    def get(self, session: Session, record_id: str, *, lock: bool = False) -> Any:
        key = _as_column(self._key, record_id)
        if key is None:
            return None
        if not (lock or session.identity_map):  # `get` would build this statement every time
            return session.scalars(self._by_key, {"key": key}).unique().one_or_none()
        return session.get(
            self.model,
            key,
            with_for_update={"key_share": True} if lock else None,
            populate_existing=lock,
        )

    def page(
        self,
        session: Session,
        *,
        after: str | None,
        limit: int,
        owner: tuple[str, str] | None,
        where: Iterable[Comparison],
    ) -> Sequence[Any]:
        query = select(self.model).where(*self._narrow(where))
        if after is not None:
            query = query.where(self._key > _as_column(self._key, after))
        if owner and (column := self._mapper.columns.get(owner[0])) is not None:
            query = query.where(column == _as_column(column, owner[1]))
        return session.scalars(query.order_by(self._key).limit(limit)).unique().all()

    def _narrow(self, where: Iterable[Comparison]) -> Iterator[ColumnElement[bool]]:
        for attribute, kind, op, value in where:
            column = self._mapper.columns.get(attribute)
            if column is None or python_type(column) is not kind:
                continue
            if op == "in":
                if all(_as_column(column, each) is not None for each in value):
                    yield column.in_(value)
            elif (bound := _as_column(column, value)) is not None:
                yield column >= bound if op == "gte" else column <= bound

    def watch(self, changed: Callable[[str], Action], deleted: Callable[[str], Action]) -> Action:
        names = self._names

        def after_commit(record: object, make: Callable[[str], Action]) -> None:
            session, record_id = object_session(record), identity(record)
            actions = commit_actions(session) if session else None
            if actions is not None and record_id is not None:
                actions.append(make(str(record_id)))

        def on_update(mapper: Mapper[Any], _connection: Connection, record: object) -> None:
            state: Any = inspect(record)
            # A plain property may be computed from any column.
            if any(n not in mapper.attrs or state.attrs[n].history.has_changes() for n in names):
                after_commit(record, changed)

        def on_delete(_mapper: Mapper[Any], _connection: Connection, record: object) -> None:
            after_commit(record, deleted)

        def stop() -> None:
            event.remove(self.model, "after_update", on_update)
            event.remove(self.model, "after_delete", on_delete)

        event.listen(self.model, "after_update", on_update, propagate=True)
        event.listen(self.model, "after_delete", on_delete, propagate=True)
        return stop


def python_type(column: Any) -> Any:
    try:
        kind = column.type.python_type
    except NotImplementedError:
        return None
    return None if kind is object else kind


def spells(value: object, number: int) -> bool:
    """`int` also reads "007", "+7" and "0_7" as 7, which would find another id's record."""
    return not isinstance(value, str) or value == str(number)


def _as_column(column: ColumnElement[Any], value: object) -> Any:
    """`value` as the column's type, or None if no row could hold it."""
    kind: Any = python_type(column) or str
    try:
        converted = kind(value)
    except (ValueError, TypeError, ArithmeticError):
        return None
    if kind is int:
        return converted if abs(converted) < 2**63 and spells(value, converted) else None
    return converted if converted in getattr(column.type, "enums", [converted]) else None
