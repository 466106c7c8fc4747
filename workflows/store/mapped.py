"""Reading, paging and watching the host's mapped classes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from typing import Any

from sqlalchemy import ColumnElement, Connection, DateTime, event, inspect, select
from sqlalchemy.orm import Mapper, Session, object_session

from ..language.errors import StepwellError, did_you_mean
from ..language.fields import Field
from .transaction import Action, commit_actions

# Clauses that SQL decides as the language does, or more loosely, by field and column type.
_EXACT = {"string": str, "text": str, "enum": str, "integer": int, "boolean": bool}
_ORDERED = {"gt": "__ge__", "gte": "__ge__", "lt": "__le__", "lte": "__le__"}


def is_mapped(model: object) -> bool:
    return isinstance(inspect(model, raiseerr=False), Mapper)


def identity(record: object) -> Any:
    """The primary key of a stored, mapped object; otherwise None."""
    key = getattr(inspect(record, raiseerr=False), "identity", None)
    return key[0] if key else None


class MappedModel:
    """A mapped class with a single-column primary key, whose ids travel as text."""

    def __init__(self, model: type[Any]) -> None:
        self.model = model
        self._mapper: Mapper[Any] = inspect(model)
        if len(self._mapper.primary_key) != 1:
            raise StepwellError(
                "invalid_subject_type",
                f"{model.__name__} has a composite primary key; register an adapter for it",
            )
        self._key = self._mapper.primary_key[0]

    def check_attributes(self, names: Iterable[str]) -> None:
        for name in sorted(names):
            if not hasattr(self.model, name):
                hint = did_you_mean(name, self._mapper.columns.keys())
                raise StepwellError(
                    "invalid_field", f'{self.model.__name__} has no attribute "{name}"{hint}'
                )

    def flushed_id(self, record: object) -> Any:
        """Flushes the record's session if that is what gives it an id."""
        state: Any = inspect(record)
        if state.pending:
            state.session.flush()
        return identity(record)

    def set(self, record: object, attribute: str, value: Any) -> None:
        column = self._mapper.columns.get(attribute)
        if isinstance(value, datetime) and column is not None:
            value = value.astimezone(UTC)  # SQLite would drop the offset without converting
            if type(column.type) is DateTime and not column.type.timezone:
                value = value.replace(tzinfo=None)
        elif value is not None and (kind := column is not None and _python_type(column)):
            value = kind(value) if issubclass(kind, Enum) else value
        setattr(record, attribute, value)

    def get(self, session: Session, record_id: str, *, lock: bool = False) -> Any:
        key = _as_column(self._key, record_id)
        if key is None:
            return None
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
        where: Mapping[str, Any] | None,
        fields: Mapping[str, Field],
    ) -> Sequence[Any]:
        """A superset of the records that match, in key order: the caller tests each one."""
        query = select(self.model).where(*self._narrow(where or {}, fields))
        if after is not None:
            query = query.where(self._key > _as_column(self._key, after))
        if owner and (column := self._mapper.columns.get(owner[0])) is not None:
            query = query.where(column == _as_column(column, owner[1]))
        return session.scalars(query.order_by(self._key).limit(limit)).unique().all()

    def _narrow(
        self, where: Mapping[str, Any], fields: Mapping[str, Field]
    ) -> Iterator[ColumnElement[bool]]:
        for part in where.get("all", ()):
            yield from self._narrow(part, fields)
        root, _, name = where.get("field", "").partition(".")
        if root != "subject" or name not in fields:
            return
        field, op, value = fields[name], where["op"], where.get("value")
        column = self._mapper.columns.get(field.path or name)
        kind = None if column is None else _python_type(column)
        if column is None or kind is None:
            return
        values = value if op == "in" and isinstance(value, list) else [value]
        if op in ("equals", "in") and kind is _EXACT.get(field.type):
            if all(type(each) is kind and _as_column(column, each) is not None for each in values):
                yield column.in_(values)
        elif op in _ORDERED and (field.type, kind) in (("integer", int), ("decimal", Decimal)):
            bound = _as_column(column, value) if isinstance(value, int | str) else None
            if bound is not None:
                yield getattr(column, _ORDERED[op])(bound)

    def watch(
        self,
        attributes: Iterable[str],
        changed: Callable[[str], Action],
        deleted: Callable[[str], Action],
    ) -> Action:
        """Run an action after each commit that changes or deletes a record. Gives the undoing."""
        names = set(attributes)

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


def _python_type(column: ColumnElement[Any]) -> type | None:
    try:
        kind = column.type.python_type
    except NotImplementedError:
        return None
    return None if kind is object else kind


def _as_column(column: ColumnElement[Any], value: object) -> Any:
    """`value` as the column's type, or None if no row could hold it."""
    kind: Any = _python_type(column) or str
    try:
        converted = kind(value)
    except (ValueError, TypeError, ArithmeticError):
        return None
    if kind is int:
        return converted if abs(converted) < 2**63 else None
    return converted if converted in getattr(column.type, "enums", [converted]) else None
