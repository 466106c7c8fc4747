"""Knowing what a step has changed in a model instance, as a SQLAlchemy session does."""

from copy import deepcopy
from typing import Any
from weakref import WeakValueDictionary

_TRACKED: "WeakValueDictionary[int, Tracked]" = WeakValueDictionary()


class Tracked:
    def __init__(self, record: Any) -> None:
        self._record = record
        self._saved: dict[str, Any] = {}
        self.note_saved(None)
        _TRACKED[id(record)] = self

    def note_saved(self, names: frozenset[str] | None) -> None:
        held = vars(self._record)
        for field in self._record._meta.concrete_fields:
            if field.attname in held and (names is None or {field.name, field.attname} & names):
                self._saved[field.attname] = _copy(held[field.attname])

    def is_changed(self) -> bool:
        return bool(self._unsaved())

    def refresh(self) -> None:
        touched = self._touched()
        for name, value in self._stored().items():
            if name not in touched:
                if vars(self._record).get(name) != value:
                    setattr(self._record, name, value)
                self._saved[name] = _copy(value)

    def save(self) -> None:
        if names := self._unsaved():
            save_fields(self._record, names)

    def discard(self) -> None:
        for name in self._touched():
            setattr(self._record, name, _copy(self._saved[name]))

    def _touched(self) -> list[str]:
        held = vars(self._record)
        return [
            name
            for name, saved in self._saved.items()
            if (value := held.get(name, saved)) is not saved and value != saved
        ]

    def _unsaved(self) -> list[str]:
        """The row has the last word, since `refresh_from_db` and `update` send no signal."""
        touched = self._touched()
        stored = self._stored() if touched else {}
        return [name for name in touched if stored and stored[name] != vars(self._record)[name]]

    def _stored(self) -> dict[str, Any]:
        record = self._record
        rows = type(record)._base_manager.using(record._state.db).filter(pk=record.pk)
        return rows.values(*self._saved).first() or {}


def note_save(instance: Any, update_fields: frozenset[str] | None, **_: object) -> None:
    if tracked := _TRACKED.get(id(instance)):
        tracked.note_saved(update_fields)


def save_fields(record: Any, names: list[str]) -> None:
    stamps = [each.name for each in record._meta.concrete_fields if getattr(each, "auto_now", None)]
    record.save(update_fields=[*names, *stamps])


def _copy(value: Any) -> Any:
    return deepcopy(value) if isinstance(value, dict | list) else value
