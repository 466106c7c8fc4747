"""Checking a condition against the types of the fields that it names."""

from collections.abc import Iterator
from typing import Any

from ..conditions import TRIGGERED_BY
from ..errors import did_you_mean
from ..fields import FIELD_TYPES, Field
from ..grammar import OPERATORS
from ..jsondata import Place, shown
from ..values import as_decimal, as_time, is_reference

UNTYPED = Field("untyped")
"""The declaration of a path under `trigger` or `steps`, which may hold any JSON."""

_TEXT = ("equals", "in", "contains", "empty")
_NUMBER = ("equals", "in", "gt", "gte", "lt", "lte", "between", "empty")
_TIME = ("equals", "before", "after", "between", "empty")
_ALLOWED = {
    "string": _TEXT,
    "text": _TEXT,
    "integer": _NUMBER,
    "decimal": _NUMBER,
    "boolean": ("equals", "empty"),
    "date": _TIME,
    "datetime": _TIME,
    "enum": ("equals", "in", "empty"),
    "party": ("equals", "in", "empty"),
    "list": ("contains", "empty"),
    UNTYPED.type: OPERATORS,
}


def operator_fault(clause: dict[str, Any], field: Field) -> str | None:
    path, op, allowed = clause["field"], clause["op"], _ALLOWED[field.type]
    if op in allowed:
        return None
    return f'"{op}" does not apply to {path}, of the type {field.type}; use {", ".join(allowed)}'


def value_faults(clause: dict[str, Any], field: Field) -> Iterator[tuple[Place, str]]:
    """Of a clause whose operator applies to its field. Each place is within the value."""
    path, op, value = clause["field"], clause["op"], clause.get("value")
    if op == "empty" or _is_ref(value):
        return
    if "value" not in clause:
        yield (), f'"{op}" needs a value'
    elif op not in ("in", "between"):
        if fault := _literal_fault(path, field, op, value):
            yield (), fault
    elif not isinstance(value, list) or not value or (op == "between" and len(value) != 2):
        wanted = "[low, high]" if op == "between" else "a list of one or more values"
        yield (), f'"{op}" needs {wanted}, not {shown(value)}'
    else:
        for index, item in enumerate(value):
            if not _is_ref(item) and (fault := _literal_fault(path, field, op, item)):
                yield (index,), fault


def _is_ref(value: object) -> bool:
    return is_reference(value) and "ref" in value


def _literal_fault(path: str, field: Field, op: str, value: Any) -> str | None:
    scalar = isinstance(value, str | int | float)
    identifier = type(value) in (str, int)
    wanted, hint = "text, a number, true or false", ""
    if field.type in ("date", "datetime") or op in ("before", "after"):
        fits = is_reference(value) or as_time(value) is not None
        wanted = 'an ISO date or time, or {"relative": duration}'
    elif field is UNTYPED:
        fits = scalar or value is None or value == TRIGGERED_BY or is_reference(value)
    elif field.type in ("integer", "decimal"):
        fits, wanted = as_decimal(value) is not None, FIELD_TYPES["decimal"]
    elif field.type == "boolean":
        fits, wanted = isinstance(value, bool), FIELD_TYPES["boolean"]
    elif field.type == "party":
        fits, wanted = identifier or value == TRIGGERED_BY, f"an id or {shown(TRIGGERED_BY)}"
    elif field.type == "enum":
        fits, wanted = identifier, FIELD_TYPES["enum"]
        options = [str(option) for option in field.options or ()]
        if fits and options and not path.startswith("input.") and str(value) not in options:
            fits, wanted, hint = False, f"one of {', '.join(options)}", did_you_mean(value, options)
    else:
        fits = scalar
    if value is None:
        hint = '; test for null with "empty"'
    return None if fits else f"{path} compares with {wanted}, not {shown(value)}{hint}"
