"""JSON Schema as stepwell reads it. jsonschema is slow to import, so import this one late."""

import re
from collections.abc import Callable, Hashable, Iterator
from fractions import Fraction
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from .durations import parse_duration
from .errors import StepwellError, did_you_mean
from .jsondata import dotted, printable, shown
from .names import FIELD_PATH, spelled
from .schemas import standalone
from .values import Unresolved, as_time

Errors = Iterator[ValidationError]
Keyword = Callable[[Any, Any, Any, Any], Any]

_STANDARD: dict[str, Keyword] = dict(Draft202012Validator.VALIDATORS)
_FINAL_DOLLAR = re.compile(r"(?<!\\)\$\Z")
_formats = FormatChecker(())


@_formats.checks("duration", StepwellError)
def _is_duration(value: object) -> bool:
    return not isinstance(value, str) or bool(parse_duration(value))


@_formats.checks("date-time", StepwellError)
def _is_date_time(value: object) -> bool:
    if isinstance(value, str) and not hasattr(as_time(value), "hour"):
        message = f'{shown(value)} is not a date and time such as "2030-01-31T09:00:00Z"'
        raise StepwellError("invalid_config", message)
    return True


@_formats.checks("field-path", StepwellError)
def _is_field_path(value: object) -> bool:
    if isinstance(value, str) and not spelled(value, FIELD_PATH):
        message = f'{shown(value)} is not a path such as "subject.due_on" or "steps.a.output.b"'
        raise StepwellError("invalid_config", message)
    return True


def _type(validator: Any, types: Any, value: Any, schema: Any) -> Errors:
    names = [types] if isinstance(types, str) else types
    if value == [] and "object" in names and "array" not in names:
        yield from validator.descend({}, schema)
    else:
        yield from _STANDARD["type"](validator, types, value, schema)


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Errors:
    # JSON Schema's `$` is the very end; Python's also matches before a final newline.
    yield from _STANDARD["pattern"](validator, _FINAL_DOLLAR.sub(r"\\Z", pattern), value, schema)


def _multiple_of(validator: Any, step: float, value: Any, schema: Any) -> Errors:
    # In binary floating point, 19.99 is no multiple of 0.01.
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value} is not a multiple of {step}")


def _unique_items(validator: Any, unique: bool, value: Any, _: Any) -> Errors:
    # jsonschema compares objects pair by pair, which takes seconds for one large input.
    if unique and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield ValidationError("must not hold an item twice")


def _hashable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return "list", tuple(map(_hashable, value))
    return isinstance(value, bool), value


def _passing_references(keyword: Keyword) -> Keyword:
    def check(validator: Any, expected: Any, value: Any, schema: Any) -> Any:
        return None if type(value) is Unresolved else keyword(validator, expected, value, schema)

    return check


_KEYWORDS = {
    **_STANDARD,
    "type": _type,
    "pattern": _pattern,
    "multipleOf": _multiple_of,
    "uniqueItems": _unique_items,
}
Validator = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator,
    {name: _passing_references(keyword) for name, keyword in _KEYWORDS.items()},
    type_checker=Draft202012Validator.TYPE_CHECKER.redefine(
        "integer", lambda _, value: type(value) is int
    ),
)


def validator_for(
    schema: dict[str, Any], kind: Any = Validator, formats: FormatChecker = _formats
) -> Any:
    # With "$schema", a "$ref" to the root would switch to the stock validator. The empty registry
    # stops jsonschema from fetching http: and file: references.
    schema = {key: value for key, value in schema.items() if key != "$schema"}
    return kind(schema, format_checker=formats, registry=Registry())


def schema_fault(schema: dict[str, Any]) -> str | None:
    """Why a host's config schema cannot be used, or None if it can."""
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        return f"{dotted(tuple(error.absolute_path), 'config')}: {printable(error.message, 200)}"
    whole = standalone(schema)
    validator = validator_for(whole)
    for part in subschemas(whole):
        if part is not whole and "$id" in part:
            return 'config may have an "$id" only at its top'
        for ref in (part[key] for key in ("$ref", "$dynamicRef") if key in part):
            if not ref.startswith("#"):
                return f"config refers to {shown(ref)}; only references inside it (#/...) are read"
            try:
                list(validator.descend({}, {"$ref": ref}))
            except Unresolvable:
                near = did_you_mean(ref, (f"#/$defs/{name}" for name in whole["$defs"]))
                return f"config refers to {shown(ref)}, which it does not define{near}"
            except RecursionError:
                return f"config refers to {shown(ref)}, which leads back to itself without end"
    return None


def subschemas(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, dict):
        yield schema
        for part in DRAFT202012.subresources_of(schema):
            yield from subschemas(part)
