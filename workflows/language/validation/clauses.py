"""Checking a condition against the types of the fields that it names."""

from typing import TYPE_CHECKING, Any

from ..conditions import TRIGGERED_BY
from ..errors import did_you_mean
from ..fields import FIELD_TYPES, Field
from ..grammar import OPERATORS, read_condition
from ..jsondata import shown
from ..values import as_decimal, as_time, is_reference

if TYPE_CHECKING:
    from .node_check import NodeCheck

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


def check_condition(condition: object, check: "NodeCheck") -> None:
    clauses, faults = read_condition(condition)
    for fault in faults:
        if fault.keyword in ("depth", "clauses"):
            params = {"kind": fault.keyword, "limit": fault.expected}
            check.error("condition_too_complex", fault.message, *fault.place, **params)
        else:
            check.fits([fault])
    for place, clause in clauses:
        _check_clause(clause, check.at(*place))


def _check_clause(clause: dict[str, Any], check: "NodeCheck") -> None:
    path, op, value = clause["field"], clause["op"], clause.get("value")

    def refuse(message: str, *place: int) -> None:
        check.error("invalid_value", message, "value", *place, field=path)

    field = check.field(path, "field")
    check.value(value, "value")
    if field is None:
        return
    if op not in _ALLOWED[field.type]:
        message = f'"{op}" does not apply to {path}, of the type {field.type}'
        message += f"; use {', '.join(_ALLOWED[field.type])}"
        check.error("operator_not_allowed", message, "op", field=path, op=op, type=field.type)
    elif op == "empty" or _is_ref(value):
        return
    elif "value" not in clause:
        refuse(f'"{op}" needs a value')
    elif op not in ("in", "between"):
        if fault := _literal_fault(path, field, op, value):
            refuse(fault)
    elif not isinstance(value, list) or not value or (op == "between" and len(value) != 2):
        wanted = "[low, high]" if op == "between" else "a list of one or more values"
        refuse(f'"{op}" needs {wanted}, not {shown(value)}')
    else:
        for index, item in enumerate(value):
            if not _is_ref(item) and (fault := _literal_fault(path, field, op, item)):
                refuse(fault, index)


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
