"""The fields that a subject or an owner shows to graphs, and how their values are converted."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, tzinfo
from decimal import Decimal
from enum import Enum
from typing import Any, Protocol
from uuid import UUID

from .errors import StepwellError, did_you_mean
from .jsondata import shown
from .names import IN_WORDS, NAME, spelled
from .values import (
    as_boolean,
    as_day,
    as_decimal,
    as_instant,
    as_integer,
    as_key,
    as_text,
    as_time,
    decimal_text,
    in_utc,
)

# Each type, with the words that a message uses for one of its values.
FIELD_TYPES = {
    "string": "text",
    "text": "text",
    "integer": "a whole number",
    "decimal": 'a number such as 12 or "12.50"',
    "boolean": "true or false",
    "date": 'a date such as "2030-01-31"',
    "datetime": 'a date and time such as "2030-01-31T09:00:00Z"',
    "enum": "text or a whole number",
    "party": "a user's id",
    "list": "a list",
}


@dataclass(frozen=True, slots=True)
class Field:
    """A value that graphs may read and, if `writable`, set.

    `path` is the attribute or dotted relation that holds it, by default the field's name.
    `options` are an enum's values: strings, integers or an Enum class.
    """

    type: str
    label: str | None = None
    options: Iterable[Any] | None = None
    path: str | None = None
    writable: bool = False


class Record(Protocol):
    """A subject or an owner, as a graph sees it."""

    @property
    def fields(self) -> Mapping[str, Field]: ...

    def raw(self, name: str) -> object:
        """The stored value of a declared field; for a party, the id."""


def declare_fields(declared: Mapping[str, str | Field]) -> dict[str, Field]:
    """Check a host's declaration. Raises `invalid_field`."""
    if not isinstance(declared, Mapping):
        raise StepwellError(
            "invalid_field",
            f'fields must map names to types, as in {{"total": "decimal"}}, not {shown(declared)}',
        )
    return {name: _declare(name, field) for name, field in declared.items()}


def _declare(name: str, field: str | Field) -> Field:
    def refusal(reason: str) -> StepwellError:
        return StepwellError("invalid_field", f"field {shown(name)}: {reason}")

    if not spelled(name, NAME):
        raise refusal(f"a name is {IN_WORDS[NAME]}")
    if not isinstance(field, Field):
        field = Field(field)
    if not isinstance(field.type, str) or field.type not in FIELD_TYPES:
        hint = did_you_mean(field.type, FIELD_TYPES) or f"; use one of {', '.join(FIELD_TYPES)}"
        raise refusal(f"{shown(field.type)} is not a type{hint}")
    if field.path is not None and not (isinstance(field.path, str) and all(field.path.split("."))):
        raise refusal(f"path must be an attribute or a dotted relation, not {shown(field.path)}")
    if field.options is None:
        return field
    if isinstance(field.options, Iterable) and not isinstance(field.options, str):
        options = tuple(item.value if isinstance(item, Enum) else item for item in field.options)
        if all(type(option) in (str, int) for option in options):
            return replace(field, options=options)
    raise refusal("options must be a list of strings or integers")


def read_value(field: Field, raw: object, zone: tzinfo) -> Any:
    """A stored value as the field's type, or None where it cannot be converted."""
    if isinstance(raw, Enum):
        raw = raw.value
    match field.type:
        case "integer":
            number = as_decimal(raw)
            return None if number is None else int(number)
        case "decimal":
            number = as_decimal(raw)
            if number is None:
                return None
            return Decimal(decimal_text(number) if isinstance(raw, float) else format(number, "f"))
        case "enum":
            return as_key(raw)
        case "boolean":
            return as_boolean(raw)
        case "date":
            return _stored_day(raw, zone)
        case "datetime":
            return as_instant(raw, UTC if isinstance(raw, str) else zone)
        case "list":
            if not isinstance(raw, list | tuple | set | frozenset):
                return None
            if not any(issubclass(kind, Enum) for kind in set(map(type, raw))):
                return list(raw)  # it may be long, and is read at every visit
            return [item.value if isinstance(item, Enum) else item for item in raw]
        case "party":
            if isinstance(raw, UUID):
                return str(raw)
            return raw if isinstance(raw, int | str) and not isinstance(raw, bool) else None
    return as_text(raw)


def written_value(name: str, field: Field, value: object, zone: tzinfo) -> Any:
    """What `set_field` writes for `value`. None clears the field. Raises `invalid_value`."""
    if value is None:
        return None
    written: object = None
    wanted = FIELD_TYPES[field.type]
    match field.type:
        case "string" | "text":
            written = as_text(value)
        case "integer":
            written = as_integer(value)
        case "decimal":
            written = as_decimal(value)
        case "boolean":
            written = value if isinstance(value, bool) else None
        case "date":
            written = _stored_day(value, zone)
        case "datetime":
            written = in_utc(read_value(field, value, zone))
        case "enum":
            options = list(field.options or ())
            if type(value) in (str, int) and (not options or value in options):
                written = value
            elif options:
                wanted = f"one of {', '.join(map(shown, options))}"
        case _:
            wanted = "only null"
    if written is None:
        message = f"subject.{name} takes {wanted}, not {shown(value)}"
        near = did_you_mean(value, map(str, field.options or ()))
        raise StepwellError("invalid_value", message + near, {"field": f"subject.{name}"})
    return written


def _stored_day(value: object, zone: tzinfo) -> date | None:
    moment = as_time(value)
    if isinstance(moment, datetime) and moment.time() == time():
        return moment.date()
    return as_day(moment, zone)
