"""Django's models as subjects and owners."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.exceptions import FieldDoesNotExist, ValidationError
from django.db import connections, models, router
from django.db.models.signals import post_delete, post_save
from django.utils import timezone
from sqlalchemy.orm import Session

from stepwell.workflows.db.sessions import HostSession
from stepwell.workflows.db.transaction import Action
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.subjects import lookups, mapped

from . import commits, tracking

_KINDS = {
    models.CharField: str,
    models.TextField: str,
    models.IntegerField: int,
    models.BooleanField: bool,
    models.DecimalField: Decimal,
    models.UUIDField: UUID,
    models.DateTimeField: None,
    models.DateField: date,
}


def register() -> None:
    mapped.as_model.register(models.base.ModelBase, DjangoModel)
    mapped.identity.register(models.Model, lambda record: record.pk)
    lookups.ids_of.register(models.base.ModelBase, _ids)
    post_save.connect(tracking.note_save)


class DjangoModel:
    """Reads through the default manager, and never from a replica, which may lag."""

    def __init__(self, model: Any) -> None:
        if getattr(model._meta, "is_composite_pk", False):
            raise mapped.composite_key(model)
        self.model = model
        self._paths: list[str] = []

    def declare(self, paths: Iterable[str]) -> None:
        self._paths = list(paths)
        names = {path.partition(".")[0] for path in self._paths}
        mapped.check_attributes(self.model, names, [f.name for f in self.model._meta.fields])

    def flushed_id(self, record: Any) -> Any:
        if record._state.adding:
            return None
        alias = router.db_for_write(self.model)
        if record._state.db != alias:  # a replica's is the same record, and a shard's is not
            ours = self.model.from_db(alias, [self.model._meta.pk.attname], [record.pk])
            if not router.allow_relation(record, ours):
                raise StepwellError(
                    "foreign_session",
                    f'this {self.model.__name__} is of the database "{record._state.db}",'
                    f' and stepwell is on "{alias}"',
                )
        return record.pk

    def set(self, record: Any, attribute: str, value: Any) -> None:
        if isinstance(value, datetime) and not settings.USE_TZ:
            value = timezone.make_naive(value, timezone.get_default_timezone())
        if field := _column(self.model, attribute):
            setattr(record, field.attname, value)
            tracking.save_fields(record, [field.name])
        else:  # a property, which may set any column
            setattr(record, attribute, value)
            record.save()

    def get(self, session: Session, record_id: str, *, lock: bool = False) -> Any:
        key = _as_column(self.model._meta.pk, record_id)
        if key is None:
            return None
        rows = _rows(self.model) if lock else self._with_relations()
        connection = connections[rows.db]
        if lock and connection.in_atomic_block and connection.features.has_select_for_update:
            rows = rows.select_for_update(no_key=True, of=["self"])
        record = next(iter(rows.filter(pk=key)), None)
        if record is not None and isinstance(session, HostSession) and not lock:
            session.guests.append(tracking.Tracked(record))
        return record

    def page(
        self,
        session: Session,
        *,
        after: str | None,
        limit: int,
        owner: tuple[str, str] | None,
        where: Iterable[mapped.Comparison],
    ) -> Sequence[Any]:
        rows = self._with_relations().filter(*self._narrow(where))
        return _page(rows.filter(_equals(self.model, *owner)) if owner else rows, after, limit)

    def _narrow(self, where: Iterable[mapped.Comparison]) -> Iterator[Any]:
        for attribute, kind, op, value in where:
            field = _column(self.model, attribute)
            if field and not field.is_relation and _kind(field) is kind:
                values = [_as_column(field, each) for each in (value if op == "in" else [value])]
                if None not in values:
                    yield models.Q(**{f"{attribute}__{op}": values if op == "in" else values[0]})

    def watch(self, changed: Callable[[str], Action], deleted: Callable[[str], Action]) -> Action:
        alias = router.db_for_write(self.model)
        read = [_column(self.model, path.partition(".")[0]) for path in self._paths]
        names = {name for field in read if field for name in (field.name, field.attname)}

        def on_save(instance: Any, created: bool, using: str, update_fields: Any, **_: Any) -> None:
            # A plain property may be computed from any column.
            matters = update_fields is None or not all(read) or names & update_fields
            if matters and not created and using == alias:
                commits.after_commit(connections[alias], changed(str(instance.pk)))

        def on_delete(instance: Any, using: str, **_: Any) -> None:
            if using == alias:
                commits.after_commit(connections[alias], deleted(str(instance.pk)))

        # A receiver for every sender would cost all other models their fast deletes.
        senders = list(_family(self.model._meta.concrete_model))
        for sender in senders:
            post_save.connect(on_save, sender, weak=False)
            post_delete.connect(on_delete, sender, weak=False)

        def stop() -> None:
            for sender in senders:
                post_save.disconnect(on_save, sender)
                post_delete.disconnect(on_delete, sender)

        return stop

    def _with_relations(self) -> Any:
        """Those on the declared paths, so that an async step may follow them."""
        joins = [
            "__".join(field.name for field in relations)
            for path in self._paths
            if (relations := _walk(self.model, path)[0])
        ]
        rows = _rows(self.model)
        return rows.select_related(*joins) if joins else rows


def _ids(
    model: Any, _: Session, equal: Sequence[tuple[str, object]], after: str | None, limit: int
) -> list[str]:
    rows = _rows(model).filter(*(_equals(model, path, value) for path, value in equal))
    return list(map(str, _page(rows.values_list("pk", flat=True), after, limit)))


def _rows(model: Any) -> Any:
    return model._default_manager.using(router.db_for_write(model))


def _page(rows: Any, after: str | None, limit: int) -> list[Any]:
    # By its column: a key that is a relation would be sorted as the related model is.
    rows = rows.order_by(rows.model._meta.pk.attname)
    return list((rows if after is None else rows.filter(pk__gt=after))[:limit])


def _family(model: Any) -> Iterator[Any]:
    yield model
    for child in model.__subclasses__():
        yield from _family(child)


def _field(model: Any, name: str) -> Any:
    try:
        return model._meta.pk if name == "pk" else model._meta.get_field(name)
    except FieldDoesNotExist:
        return None


def _column(model: Any, name: str) -> Any:
    field = _field(model, name)
    return field if field in model._meta.concrete_fields else None


def _walk(model: Any, path: str) -> tuple[list[Any], Any]:
    """The relations to one record that a path follows, and the column at its end, if it has one."""
    relations: list[Any] = []
    names = path.split(".")
    for name in names:
        field = _field(model, name)
        to_one = field and field.related_model and (field.many_to_one or field.one_to_one)
        if not (to_one and name == field.name):
            return relations, _column(model, name) if len(relations) + 1 == len(names) else None
        relations.append(field)
        model = field.related_model
    return relations, model._meta.pk


def _equals(model: Any, path: str, value: object) -> Any:
    """True for all rows where SQL cannot tell, as for a Python property."""
    relations, column = _walk(model, path)
    kind = column and _kind(column)
    if kind is None or (kind is str and type(value) not in (str, int)):
        return models.Q()
    converted = _as_column(column, value)
    if converted is None:
        return models.Q(pk__in=[])
    return models.Q(**{"__".join([*(each.name for each in relations), column.name]): converted})


def _kind(field: Any) -> type | None:
    """None for a field whose column holds something else than its attribute does."""
    if field.is_relation:
        return _kind(field.target_field)
    kinds = (kind for base, kind in _KINDS.items() if isinstance(field, base))
    return None if hasattr(field, "from_db_value") else next(kinds, None)


def _as_column(field: Any, value: object) -> Any:
    """`value` as the column's type, or None if no row could hold it."""
    try:
        converted = field.to_python(value)
    except (ValidationError, TypeError):
        return None
    if isinstance(converted, int):
        return converted if abs(converted) < 2**63 and mapped.spells(value, converted) else None
    return None if isinstance(converted, str) and "\0" in converted else converted
