"""A quick way past jsonschema, which takes most of a large graph's time, for values that fit.

A screen knows only the common keywords. It may fail a value that fits, and never passes one that
does not; jsonschema judges all that it fails, and finds every fault.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from ..schemas import standalone
from ..shapes import Fault, Shape

Screen = Callable[[Any], bool]

_NOTES = ("$defs", "$comment", "$schema", "title", "description", "default", "examples")
_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
}


def faults_of(shape: Shape, value: Any) -> list[Fault]:
    return [] if screen_of(shape)(value) else shape.faults(value)


@lru_cache(maxsize=1024)
def screen_of(shape: Shape) -> Screen:
    schema = standalone(shape.schema)
    return _screen(schema, {f"#/$defs/{name}": part for name, part in schema["$defs"].items()})


def _screen(schema: Any, known: Mapping[str, Any]) -> Screen:
    if not isinstance(schema, dict):
        return lambda value: schema is True
    screens = [
        _keyword(keyword, schema, known)
        for keyword in schema
        if keyword not in _NOTES and not keyword.startswith("x-")
    ]

    def passes(value: Any) -> bool:
        for screen in screens:  # noqa: SIM110 - all() with a generator takes twice as long
            if not screen(value):
                return False
        return True

    return passes


def _keyword(keyword: str, schema: dict[str, Any], known: Mapping[str, Any]) -> Screen:
    wanted = schema[keyword]
    match keyword:
        case "type":
            names = [wanted] if isinstance(wanted, str) else wanted
            types = {each for name in names for each in _TYPES[name]}
            return lambda value: type(value) in types
        case "enum" | "const":
            options = wanted if keyword == "enum" else [wanted]
            return lambda value: type(value) is str and value in options
        case "required":
            return lambda value: type(value) is not dict or value.keys() >= set(wanted)
        case "properties":
            parts = {key: _screen(part, known) for key, part in wanted.items()}
            return lambda value: (
                type(value) is not dict
                or all(parts[key](item) for key, item in value.items() if key in parts)
            )
        case "additionalProperties":
            named, other = schema.get("properties", {}).keys(), _screen(wanted, known)
            return lambda value: (
                type(value) is not dict or all(other(value[key]) for key in value.keys() - named)
            )
        case "items":
            item = _screen(wanted, known)
            return lambda value: type(value) is not list or all(map(item, value))
        case "minItems" | "maxItems" | "minLength" | "maxLength":
            sized, sign = list if "Items" in keyword else str, 1 if "min" in keyword else -1
            return lambda value: type(value) is not sized or sign * (len(value) - wanted) >= 0
        case "minimum":
            return lambda value: type(value) not in (int, float) or value >= wanted
        case "maximum":
            return lambda value: type(value) not in (int, float) or value <= wanted
        case "pattern" | "format":
            alone = Shape({keyword: wanted})
            return lambda value: not alone.faults(value)
        case "anyOf":
            forms = [_screen(form, known) for form in wanted]
            return lambda value: any(form(value) for form in forms)
        case "$ref" if wanted in known:  # and unknown inside itself, which ends any recursion
            return _screen(known[wanted], {ref: known[ref] for ref in known if ref != wanted})
    return lambda value: False
