"""The names that an owner's graphs may use, for an editor to offer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...language.fields import Field


@dataclass(frozen=True, slots=True)
class FieldChoice:
    name: str
    type: str
    label: str | None
    options: list[str | int] | None
    writable: bool


@dataclass(frozen=True, slots=True)
class LifecycleChoice:
    name: str
    field: str | None
    transitions: list[str]


@dataclass(frozen=True, slots=True)
class SubjectType:
    name: str
    has_owner: bool
    fields: list[FieldChoice]
    lifecycles: list[LifecycleChoice]


@dataclass(frozen=True, slots=True)
class Choices:
    """An empty `webhook_events` allows any event. `forms` has each one's JSON Schema."""

    subject_types: list[SubjectType]
    owner_fields: list[FieldChoice]
    definitions: list[str]
    calendars: list[str]
    notifications: list[str]
    forms: dict[str, dict[str, Any]]
    approval_presets: list[str]
    endpoints: list[str]
    webhook_events: list[str]
    tasks: list[str]
    secrets: list[str]
    timezone: str


def field_choices(fields: Mapping[str, Field]) -> list[FieldChoice]:
    return [
        FieldChoice(name, each.type, each.label, list(each.options or ()) or None, each.writable)
        for name, each in fields.items()
    ]
