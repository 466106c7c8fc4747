"""JSON Schema as stepwell reads it. jsonschema is slow to import, so import this one late."""

import operator
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from .durations import parse_duration
from .errors import StepwellError, did_you_mean
from .jsondata import dotted, printable, shown
from .names import FIELD_PATH, spelled
from .patterns import matcher, pattern_fault
from .schemas import standalone
from .values import Unresolved, as_time

Errors = Iterator[ValidationError]
Keyword = Callable[[Any, Any, Any, Any], Any]

_STANDARD: dict[str, Keyword] = dict(Draft202012Validator.VALIDATORS)
_REFERENCES = ("$ref", "$dynamicRef")
_UNEVALUATED = "unevaluatedProperties"
_formats = FormatChecker(())
_patterns = FormatChecker(())


@_patterns.checks("regex", re.error)
def _is_pattern(value: object) -> bool:
    return not isinstance(value, str) or bool(matcher(value))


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


class DecimalText(str):
    """A Python Decimal in a form's data. It is stored as text, and fits a number's schema too."""


def _is_number(_: object, value: object) -> bool:
    return isinstance(value, int | float | Decimal | DecimalText) and not isinstance(value, bool)


def _is_integer(_: object, value: Any) -> bool:
    return _is_number(_, value) and (number := _exact(value)) == number.to_integral_value()


def _exact(number: Any) -> Decimal:
    """A float is the number that was written, and not the binary fraction that is nearest."""
    return Decimal(repr(number) if isinstance(number, float) else number)


def _type(validator: Any, types: Any, value: Any, schema: Any) -> Errors:
    names = [types] if isinstance(types, str) else types
    if value == [] and "object" in names and "array" not in names:
        yield from validator.descend({}, schema)
    elif isinstance(value, float) and "string" in names and "number" not in names:
        # Text or an integer is an id, and 1e3 or 1.0 was hardly meant as the id 1000 or 1.
        yield ValidationError("is no id")
    else:
        yield from _STANDARD["type"](validator, types, value, schema)


def _pattern(validator: Any, pattern: str, value: Any, _: Any) -> Errors:
    if isinstance(value, str) and not matcher(pattern)(value):
        yield ValidationError("does not match")


def _pattern_properties(validator: Any, parts: dict[str, Any], value: Any, _: Any) -> Errors:
    for pattern, part in parts.items() if isinstance(value, dict) else ():
        for key in filter(matcher(pattern), value):
            yield from validator.descend(value[key], part, path=key, schema_path=pattern)


def _additional(validator: Any, allowed: Any, value: Any, schema: Any) -> Errors:
    others = other_keys(schema, value) if isinstance(value, dict) else []
    if allowed is False and others:
        yield ValidationError("has unknown keys")
    for key in () if allowed is False else others:
        yield from validator.descend(value[key], allowed, path=key)


def other_keys(schema: dict[str, Any], keys: Iterable[str]) -> list[str]:
    """Those that neither `properties` nor `patternProperties` speaks of."""
    named, tests = (
        schema.get("properties", {}),
        [*map(matcher, schema.get("patternProperties", ()))],
    )
    return [key for key in keys if key not in named and not any(test(key) for test in tests)]


def _unevaluated(root: Any, validator: Any, allowed: Any, value: Any, schema: Any) -> Errors:
    """jsonschema's own would match `patternProperties` as Python does."""
    if not isinstance(value, dict):
        return
    left = list(value)
    for part in _applied(root, validator, value, schema):
        if "additionalProperties" in part or (part is not schema and _UNEVALUATED in part):
            return
        left = other_keys(part, left)
    for key in left:
        if allowed is False:
            yield ValidationError(f"unknown key {shown(key)}", validator="key", path=[key])
        else:
            yield from validator.descend(value[key], allowed, path=key)


def _applied(root: Any, validator: Any, value: Any, schema: Any) -> Iterator[dict[str, Any]]:
    """The schema, and those inside it that apply to the same object."""
    if not isinstance(schema, dict):
        return
    yield schema

    def fits(part: Any) -> bool:
        return next(validator.descend(value, part), None) is None

    inner = [root.lookup(schema[key]).contents for key in _REFERENCES if key in schema]
    inner += [part for key, part in schema.get("dependentSchemas", {}).items() if key in value]
    inner += schema.get("allOf", ())
    inner += filter(fits, [*schema.get("anyOf", ()), *schema.get("oneOf", ())])
    if "if" in schema:
        inner += [schema["if"], schema.get("then")] if fits(schema["if"]) else [schema.get("else")]
    for part in inner:
        yield from _applied(root, validator, value, part)


def _bound(holds: Callable[[Decimal, Decimal], bool]) -> Keyword:
    def check(validator: Any, bound: float, value: Any, _: Any) -> Errors:
        if _is_number(_, value) and not holds(_exact(value), _exact(bound)):
            yield ValidationError("is out of range")

    return check


def _multiple_of(validator: Any, step: float, value: Any, _: Any) -> Errors:
    if _is_number(_, value) and Fraction(_exact(value)) % Fraction(_exact(step)):
        yield ValidationError(f"{value} is not a multiple of {step}")


def _enum(validator: Any, options: list[Any], value: Any, _: Any) -> Errors:
    meanings = [value, Decimal(value)] if isinstance(value, DecimalText) else [value]
    if set(map(_hashable, meanings)).isdisjoint(map(_hashable, options)):
        yield ValidationError("is none of the options")


def _unique_items(validator: Any, unique: bool, value: Any, _: Any) -> Errors:
    # jsonschema compares objects pair by pair, which takes seconds for one large input.
    if unique and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield ValidationError("must not hold an item twice")


def _hashable(value: Any) -> Hashable:
    """Equal where JSON Schema calls the values equal: 1 is 1.0, and is not true."""
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return "list", tuple(map(_hashable, value))
    return isinstance(value, bool), _exact(value) if isinstance(value, float) else value


def _passing_references(keyword: Keyword) -> Keyword:
    def check(validator: Any, expected: Any, value: Any, schema: Any) -> Any:
        return None if type(value) is Unresolved else keyword(validator, expected, value, schema)

    return check


_KEYWORDS = {
    **_STANDARD,
    "type": _type,
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional,
    "minimum": _bound(operator.ge),
    "maximum": _bound(operator.le),
    "exclusiveMinimum": _bound(operator.gt),
    "exclusiveMaximum": _bound(operator.lt),
    "multipleOf": _multiple_of,
    "enum": _enum,
    "const": lambda validator, only, value, schema: _enum(validator, [only], value, schema),
    "uniqueItems": _unique_items,
}
Validator = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator,
    {name: _passing_references(keyword) for name, keyword in _KEYWORDS.items()},
    type_checker=Draft202012Validator.TYPE_CHECKER.redefine_many(
        {"integer": _is_integer, "number": _is_number}
    ),
)


def validator_for(
    schema: dict[str, Any], kind: Any = Validator, formats: FormatChecker = _formats
) -> Any:
    # With "$schema", a "$ref" to the root would switch to the stock validator. The empty registry
    # stops jsonschema from fetching http: and file: references.
    schema = {key: value for key, value in schema.items() if key != "$schema"}
    if any(_UNEVALUATED in part for part in subschemas(schema)):
        root = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
        keywords = {_UNEVALUATED: partial(_unevaluated, root)}
        kind = validators.extend(kind, keywords)  # type: ignore[no-untyped-call]
    return kind(schema, format_checker=formats, registry=Registry())


def schema_fault(schema: dict[str, Any]) -> str | None:
    """Why a host's config schema cannot be used, or None if it can."""
    try:
        Draft202012Validator.check_schema(schema, format_checker=_patterns)
    except SchemaError as error:
        why = printable(error.message, 200)
        if error.validator == "format":
            why += f": {pattern_fault(str(error.instance))}"
        return f"{dotted(tuple(error.absolute_path), 'config')}: {why}"
    whole = standalone(schema)
    validator = validator_for(whole)
    for part in subschemas(whole):
        if part is not whole and "$id" in part:
            return 'config may have an "$id" only at its top'
        for ref in (part[key] for key in _REFERENCES if key in part):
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
