"""Holding a value against a JSON Schema, with faults in words that a graph's author can use."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .errors import did_you_mean
from .jsondata import Place, printable, shown
from .names import IN_WORDS
from .schemas import standalone
from .values import Unresolved, is_reference

if TYPE_CHECKING:
    from jsonschema import ValidationError

MAX_FAULTS = 250

_TYPES = {
    "object": "an object",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "null": "null",
}
_BOUNDS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be more than {}",
    "exclusiveMaximum": "must be less than {}",
    "minLength": "is too short; the fewest characters allowed is {}",
    "maxLength": "is too long; the most characters allowed is {}",
    "minItems": "has too few items; the fewest allowed is {}",
    "maxItems": "has too many items; the most allowed is {}",
}


@dataclass(frozen=True, slots=True)
class Fault:
    place: Place
    message: str
    keyword: str
    expected: Any = None


class Shape:
    """A JSON Schema that may use the shared definitions, compiled when first needed."""

    def __init__(self, schema: Mapping[str, Any], *, references_fit: bool = False) -> None:
        self.schema = schema
        self.references_fit = references_fit

    @cached_property
    def _validator(self) -> Any:
        from .dialect import validator_for  # jsonschema is slow to import; workers never need it

        return validator_for(standalone(self.schema))

    def faults(self, value: Any) -> list[Fault]:
        """The ways in which `value`, which is plain JSON, breaks the schema: the first 250."""
        if self.references_fit:
            value = {key: _masked(item) for key, item in value.items()}
        errors = self._validator.iter_errors(value)
        found: dict[tuple[Place, str], Fault] = {}
        for fault in (fault for error in errors for fault in _faults(error)):
            found[fault.place, fault.message] = fault
            if len(found) == MAX_FAULTS:
                break
        return list(found.values())


def unknown_key(key: str, known: Iterable[str]) -> str:
    names = list(known)
    hint = did_you_mean(key, names) or (f"; known: {', '.join(names)}" if names else "")
    return f"unknown key {shown(key)}{hint}"


def _masked(value: Any) -> Any:
    if is_reference(value):
        return Unresolved()
    if isinstance(value, dict):
        return {key: _masked(item) for key, item in value.items()}
    return [_masked(item) for item in value] if isinstance(value, list) else value


def _faults(error: "ValidationError") -> Iterator[Fault]:
    place: Place = tuple(error.absolute_path)
    keyword = str(error.validator)
    expected: Any = error.validator_value
    value: Any = error.instance
    schema: Any = error.schema
    if error.context:
        # Of the alternatives, the one of the right JSON type is the one that was meant.
        branches = {inner.relative_schema_path[0] for inner in error.context if inner.validator}
        meant = branches - {
            inner.relative_schema_path[0]
            for inner in error.context
            if inner.validator in ("type", "const") and not inner.relative_path
        }
        if len(meant) > 1:  # or else the one whose tag, such as "kind", has the right value
            meant -= {
                inner.relative_schema_path[0]
                for inner in error.context
                if inner.validator == "const" and len(inner.relative_path) == 1
            }
        if len(meant) == 1:
            for inner in error.context:
                if inner.validator and inner.relative_schema_path[0] in meant:
                    yield from _faults(inner)
            return
    if keyword == "additionalProperties":
        from .dialect import other_keys

        known = schema.get("properties", {})
        for key in other_keys(schema, value):
            yield Fault((*place, key), unknown_key(key, known), keyword, list(known))
    elif keyword == "required":
        for key in expected:
            if key not in value:
                yield Fault(place, f"{shown(key)} is required", keyword, key)
    else:
        yield Fault(place, _message(error, keyword, expected, value, schema), keyword, expected)


def _message(error: "ValidationError", keyword: str, expected: Any, value: Any, schema: Any) -> str:
    may_be_an_object = keyword in ("type", "maxItems") and "object" in schema.get("type", ())
    if may_be_an_object and schema.get("maxItems") == 0:
        return f"must be an object, not {shown(value)}"
    if keyword in _BOUNDS:
        return _BOUNDS[keyword].format(expected)
    match keyword:
        case "type":
            names = [expected] if isinstance(expected, str) else expected
            return f"must be {' or '.join(_TYPES[name] for name in names)}, not {shown(value)}"
        case "const":
            return f"must be {shown(expected)}, not {shown(value)}"
        case "enum":
            near = did_you_mean(value, (option for option in expected if isinstance(option, str)))
            return f"must be one of {', '.join(map(shown, expected))}, not {shown(value)}{near}"
        case "pattern":
            wanted = IN_WORDS.get(expected) or schema.get("description") or f"the form {expected}"
            return f"{shown(value)} is not allowed; use {wanted}"
        case "format":
            return str(getattr(error.cause, "message", error.message))
        case "anyOf" | "oneOf" if error.context:
            forms = schema.get("description")
            return f"{shown(value)} has none of the allowed forms" + (f": {forms}" if forms else "")
    return printable(error.message, 200)
