"""A schema that is written in a graph. A tenant may have written it, so its cost is bounded."""

import time
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache
from typing import Any

from jsonschema import SchemaError, ValidationError, validators
from referencing.jsonschema import DRAFT202012

from ...language.dialect import Keyword
from ...language.errors import StepwellError, did_you_mean
from ...language.jsondata import dotted, encode, printable, shown
from ...language.shapes import Fault
from ..lifecycles.form_schema import FormShape, schema_fault, validator_class
from . import patterns

MAX_BYTES = 32 * 1024
MAX_PARTS = 1000
MAX_DEPTH = 32
MAX_PATTERNS = 50
MAX_QUOTED = 1000  # characters of a text that each fault may repeat
MAX_SECONDS = 1.0  # of processor time, for one submission

# jsonschema works these out with Python's own regular expressions, or by walks of its own.
_INSTEAD = {
    "patternProperties": '"propertyNames" and "additionalProperties"',
    "unevaluatedProperties": '"additionalProperties"',
    "unevaluatedItems": '"items"',
    "$dynamicRef": '"$ref"',
}
_deadline: ContextVar[float] = ContextVar("deadline")


class InlineShape(FormShape):
    def dialect(self) -> Any:
        return _bounded_class()

    def faults(self, value: Any) -> list[Fault]:
        _deadline.set(time.thread_time() + MAX_SECONDS)
        return super().faults(value)


def inline_fault(schema: dict[str, Any]) -> str | None:
    """Why a graph may not have this schema, or None if it may."""
    if (size := len(encode(schema))) > MAX_BYTES:
        return f"it is {size} bytes, over the limit of {MAX_BYTES}"
    try:
        _check_cost(schema)
    except ValueError as fault:
        return str(fault)
    except (AttributeError, TypeError):
        return _malformed(schema)
    return schema_fault(schema)


def _malformed(schema: dict[str, Any]) -> str:
    """Says where, and neither compiles a pattern nor follows a reference."""
    try:
        validator_class().check_schema(schema, format_checker=None)
    except SchemaError as error:
        return f"{dotted(tuple(error.absolute_path), 'schema')}: {printable(error.message, 200)}"
    return "it is no JSON Schema"


def _check_cost(schema: dict[str, Any]) -> None:
    """Walks the schema as if each reference were written out."""
    # Names with these characters would be read as escapes, and lead elsewhere.
    defined = {
        f"#/$defs/{name}": part
        for name, part in schema.get("$defs", {}).items()
        if not set(name) & set("/~%")
    }
    found: set[str] = set()
    pending: list[tuple[Any, int, tuple[str, ...]]] = [(schema, 1, ())]
    for part, depth, through in pending:
        if len(pending) > MAX_PARTS or depth > MAX_DEPTH:
            limits = f"{MAX_PARTS} parts, nested {MAX_DEPTH} deep"
            raise ValueError(f"with its references written out it may have at most {limits}")
        if isinstance(part, bool):
            continue
        for key in part.keys() & _INSTEAD.keys():
            raise ValueError(f'only a registered form may have "{key}"; use {_INSTEAD[key]}')
        for key in ("pattern", "description"):
            if len(part.get(key, "")) > MAX_QUOTED:
                raise ValueError(f"a {key} may have at most {MAX_QUOTED} characters")
        if "pattern" in part:
            found.add(part["pattern"])
            _check_pattern(part["pattern"], len(found))
        if "$ref" in part:
            ref = part["$ref"]
            if ref not in defined:
                wanted = "which is none of its own #/$defs/<name>"
                raise ValueError(f"it refers to {shown(ref)}, {wanted}{did_you_mean(ref, defined)}")
            if ref in through:
                raise ValueError(f"{shown(ref)} leads back to itself")
            pending.append((defined[ref], depth + 1, (*through, ref)))
        pending += [(each, depth + 1, through) for each in DRAFT202012.subresources_of(part)]


def _check_pattern(pattern: str, number: int) -> None:
    if number > MAX_PATTERNS:
        raise ValueError(f"it has over {MAX_PATTERNS} patterns")
    try:
        patterns.matcher(pattern)
    except ValueError as fault:
        raise ValueError(f"the pattern {shown(pattern)} cannot be used: {fault}") from None


@cache
def _bounded_class() -> Any:
    base = validator_class()
    keywords = base.VALIDATORS | {
        "pattern": _pattern,
        "enum": _enum,
        "required": _required,
        "additionalProperties": _additional,
    }
    timed = {name: _timed(keyword) for name, keyword in keywords.items()}
    return validators.extend(base, timed)  # type: ignore[no-untyped-call]


def _timed(keyword: Keyword) -> Keyword:
    def check(validator: Any, expected: Any, value: Any, schema: Any) -> Any:
        if time.thread_time() > _deadline.get():
            raise _too_costly(f"checking it against the schema takes over {MAX_SECONDS:g} s")
        return keyword(validator, expected, value, schema)

    return check


def _pattern(validator: Any, pattern: str, value: Any, _: Any) -> Iterator[ValidationError]:
    if not isinstance(value, str):
        return
    if len(value) > patterns.MAX_TEXT:  # not a mismatch, which "not" would turn into a match
        raise _too_costly(f"text for a pattern may have at most {patterns.MAX_TEXT} characters")
    if not patterns.matcher(pattern)(value):
        yield ValidationError("does not match")


# Faults are put into words after the deadline's last test. For the next three that would mean a
# search for the nearest name, or a pass over all names, for each fault.


def _enum(validator: Any, options: list[Any], value: Any, schema: Any) -> Iterator[ValidationError]:
    if any(validator_class().VALIDATORS["enum"](validator, options, value, schema)):
        listed = ", ".join(map(shown, options[:10])) + (" and others" if options[10:] else "")
        yield ValidationError(f"must be one of {listed}, not {shown(value)}", validator="option")


def _required(validator: Any, keys: list[str], value: Any, _: Any) -> Iterator[ValidationError]:
    if isinstance(value, dict):
        yield from (ValidationError("", validator_value=[key]) for key in keys if key not in value)


def _additional(validator: Any, allowed: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    if allowed is False and isinstance(value, dict):
        for key in value:
            if key not in schema.get("properties", {}):
                yield ValidationError(f"unknown key {shown(key)}", validator="key", path=[key])
    else:
        standard = validator_class().VALIDATORS["additionalProperties"]
        yield from standard(validator, allowed, value, schema)


def _too_costly(why: str) -> StepwellError:
    return StepwellError("form_data_too_costly", f"the data cannot be checked: {why}")
