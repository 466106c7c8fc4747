"""A manual trigger's inputs: checked and converted at the start, typed again for handlers."""

import re
from collections.abc import Mapping
from datetime import tzinfo
from decimal import Decimal
from typing import Any

from .errors import StepwellError, did_you_mean
from .fields import FIELD_TYPES, Field, read_value
from .graph import Graph, Input
from .jsondata import clone, plain, printable, shown
from .values import as_decimal, as_integer, as_key, as_text, in_utc

_CODE = "invalid_trigger_input"
_STORED_AS_TEXT = ("decimal", "date", "datetime")
_FORMS = {
    "email": (re.compile(r"[^@\s]+@[^@\s.]+(\.[^@\s.]+)*"), "an e-mail address"),
    "url": (re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://[^\s/?#]+([/?#]\S*)?"), "a URL"),
}


def check_input(graph: Graph, given: Mapping[str, Any]) -> dict[str, Any]:
    """The input to store: plain JSON, converted to the declared types.

    Undeclared inputs are dropped, unless none is declared. Raises `invalid_trigger_input`, whose
    details map each faulty input's name to its message.
    """
    if not isinstance(given, Mapping):
        raise StepwellError(_CODE, f"input must be an object, not {shown(given)}")
    if not graph.inputs:
        undeclared: dict[str, Any] = plain(given, "input", _CODE)
        return undeclared
    stored, faults = {}, {}
    for name, declared in graph.inputs.items():
        where = f"input.{name}"
        try:
            value = plain(given.get(name), where, _CODE)
            if declared.field.type == "decimal" and isinstance(given.get(name), Decimal):
                value = format(given[name], "f")  # also a JSON number that was written 19.90
            if declared.required and _is_blank(value):
                near = did_you_mean(name, (str(key) for key in given if key not in graph.inputs))
                typo = near.replace("; did you mean ", "; is it misspelt as ")
                raise StepwellError(_CODE, f"{where} is required{typo}")
            if name in given:
                stored[name] = _checked(where, declared, value, graph.zone)
        except StepwellError as fault:
            faults[name] = fault.message
    if faults:
        raise StepwellError(_CODE, "; ".join(faults.values()), faults)
    return stored


def scaled_decimals(graph: Graph, given: Mapping[str, Any]) -> dict[str, str]:
    """The decimal inputs that were written with a scale that a float lacks, such as 19.90."""
    written = {
        name: format(value, "f")
        for name, declared in graph.inputs.items()
        if declared.field.type == "decimal" and isinstance(value := given.get(name), Decimal)
    }
    return {name: text for name, text in written.items() if "." in text and text.endswith("0")}


def typed_input(graph: Graph, stored: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of the stored input, with Decimal, date and datetime where they are declared."""
    return {name: clone(typed_value(graph, name, value)) for name, value in stored.items()}


def typed_value(graph: Graph, name: str, stored: Any) -> Any:
    declared = graph.inputs.get(name)
    if declared and declared.field.type == "integer" and isinstance(stored, float):
        return as_integer(stored)  # a form takes 1.0, and stores it as given
    if declared is None or declared.field.type not in _STORED_AS_TEXT:
        return stored
    if declared.field.type == "decimal":
        return as_decimal(stored)
    return read_value(declared.field, stored, graph.zone)


def _is_blank(value: object) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def _checked(where: str, declared: Input, given: Any, zone: tzinfo) -> Any:
    field = declared.field
    if given is None or (isinstance(given, str) and not given.strip()):
        # What an HTML form sends for a field that was left empty.
        return given if field.type in ("string", "text") else None
    value = _converted(field, given, zone)
    if value is None:
        raise StepwellError(_CODE, f"{where} must be {FIELD_TYPES[field.type]}, not {shown(given)}")
    options = [str(option) for option in field.options or ()]
    allowed = set(options)
    if field.type == "decimal":
        allowed = {as_key(as_decimal(option)) or option for option in options}
    for item in value if isinstance(value, list) else [value]:
        if options and as_key(item) not in allowed:
            wanted = f"one of {printable(', '.join(options))}, not {shown(item)}"
            wanted += did_you_mean(item, options)
            raise StepwellError(_CODE, f"{where} must be {wanted}")
    for rule in dict.fromkeys(declared.rules):
        if broken := _broken(rule, field, value):
            raise StepwellError(_CODE, f"{where} must {broken}")
    return plain(value, where, _CODE)


def _converted(field: Field, value: Any, zone: tzinfo) -> Any:
    match field.type:
        case "string" | "text":
            return value if isinstance(value, str) else None
        case "enum":
            return str(value) if type(value) in (str, int) else None
        case "integer":
            return as_integer(value)
        case "decimal":
            return as_decimal(value)
        case "datetime":
            return in_utc(read_value(field, value, zone))
    return read_value(field, value, zone)


def _broken(rule: str, field: Field, value: Any) -> str | None:
    """What `value` would have to do to keep `rule`, or None if it does."""
    if rule in _FORMS:
        pattern, wanted = _FORMS[rule]
        return None if pattern.fullmatch(as_text(value) or "") else f"be {wanted}"
    kind, bound = rule.split(":")
    limit = f"at {'least' if kind == 'min' else 'most'} {int(bound)}"
    size: int | Decimal
    if field.type in ("integer", "decimal"):
        size, wanted = value, f"be {limit}"
    elif field.type == "list":
        size, wanted = len(value), f"have {limit} items"
    else:
        size, wanted = len(as_text(value) or ""), f"have {limit} characters"
    return None if (size >= int(bound) if kind == "min" else size <= int(bound)) else wanted
