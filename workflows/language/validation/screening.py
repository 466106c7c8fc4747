"""A quick way past jsonschema, which takes most of a large graph's time, for values that fit.

A screen knows only the common keywords. It may fail a value that fits, and never passes one that
does not; jsonschema judges all that it fails, and finds every fault.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ..schemas import standalone
from ..shapes import Fault, Shape
from ..values import is_reference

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
    return [] if passes(shape, value) else shape.faults(value)


def passes(shape: Shape, value: Any) -> bool:
    """A reference may stand for a part of a config, but not for all of it."""
    return not is_reference(value) and _screens(shape).whole(value)


class _Screens:
    def __init__(self, shape: Shape) -> None:
        schema = standalone(shape.schema)
        self._references_fit = shape.references_fit
        self.shared = {f"#/$defs/{name}": self.of(part) for name, part in schema["$defs"].items()}
        self.whole = self.of(schema)

    def of(self, schema: Any) -> Screen:
        if not isinstance(schema, dict):
            return lambda value: schema is True
        screens = [
            _keyword(keyword, schema, self)
            for keyword in schema
            if keyword not in _NOTES and not keyword.startswith("x-")
        ]

        def screen(value: Any) -> bool:
            for each in screens:
                if not each(value):
                    return self._references_fit and is_reference(value)
            return True

        return screen


_screens = lru_cache(maxsize=1024)(_Screens)


def _keyword(keyword: str, schema: dict[str, Any], screens: _Screens) -> Screen:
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
            parts = {key: screens.of(part) for key, part in wanted.items()}
            return lambda value: (
                type(value) is not dict
                or all(parts[key](item) for key, item in value.items() if key in parts)
            )
        case "additionalProperties":
            named, other = schema.get("properties", {}).keys(), screens.of(wanted)
            return lambda value: (
                type(value) is not dict or all(other(value[key]) for key in value.keys() - named)
            )
        case "items":
            item = screens.of(wanted)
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
            forms = [screens.of(form) for form in wanted]
            return lambda value: any(form(value) for form in forms)
        case "$ref":
            return lambda value: wanted in screens.shared and screens.shared[wanted](value)
    return lambda value: False
