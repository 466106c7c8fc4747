"""A form's JSON Schema: whether it can be used, and how input is held against it."""

from decimal import Decimal
from difflib import get_close_matches
from functools import cache, cached_property
from typing import Any

from jsonschema import Draft202012Validator, validators

from ...language import dialect
from ...language.errors import StepwellError, did_you_mean
from ...language.jsondata import dotted, shown
from ...language.patterns import pattern_fault
from ...language.schemas import DIALECT, standalone
from ...language.shapes import MAX_FAULTS, Shape
from .formats import FORMATS, checker

_FAULTS_IN_MESSAGE = 50


class FormShape(Shape):
    @cached_property
    def _validator(self) -> Any:
        return dialect.validator_for(standalone(self.schema), self.dialect(), checker())

    def dialect(self) -> Any:
        return validator_class()

    def require(self, given: dict[str, Any], name: str, code: str) -> None:
        """Raise `code`, with a message for each faulty field, unless `given` fits."""
        faults: dict[str, str] = {}
        for fault in (found := self.faults(_marked(given))):
            place, message = fault.place, f": {fault.message}"
            if fault.keyword == "required":
                place, message = (*place, fault.expected), " is required"
            faults.setdefault(dotted(place) or name, dotted(place, name) + message)
        messages = list(faults.values())
        if len(messages) > _FAULTS_IN_MESSAGE:
            more = f"{'at least ' * (len(found) == MAX_FAULTS)}{len(messages) - _FAULTS_IN_MESSAGE}"
            messages[_FAULTS_IN_MESSAGE:] = [f"and {more} more"]
        if faults:
            raise StepwellError(code, "; ".join(messages), faults)


def _marked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _marked(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_marked, value))
    return dialect.DecimalText(format(value, "f")) if type(value) is Decimal else value


def schema_fault(schema: dict[str, Any]) -> str | None:
    if fault := dialect.schema_fault(schema):
        return "schema" + fault.removeprefix("config")
    if schema.get("type", "object") != "object":
        return 'an input is an object, so the schema\'s "type" must be "object"'
    for part in dialect.subschemas(schema):
        if "$schema" in part and (part is not schema or part["$schema"].rstrip("#") != DIALECT):
            return f'"$schema" may stand only at the top, and be "{DIALECT}"'
        for pattern in (part.get("pattern", ""), *part.get("patternProperties", ())):
            if fault := pattern_fault(pattern):
                return f"the pattern {shown(pattern)} cannot be used: {fault}"
        if "dependencies" in part:
            return '"dependencies" is "dependentRequired" or "dependentSchemas" in draft 2020-12'
        for key in part.keys() - _keywords():  # a misspelt keyword would check nothing
            if _is_a_stray_field(key, part, at_top=part is schema):
                return f'{shown(key)} is no keyword; fields stand under "properties"'
            if near := get_close_matches(key, _keywords(), n=1, cutoff=0.8):
                return f'{shown(key)} is no keyword; did you mean "{near[0]}"?'
        if "format" in part and part["format"] not in FORMATS:
            hint = did_you_mean(part["format"], FORMATS) or f"; known: {', '.join(FORMATS)}"
            return f"the format {shown(part['format'])} cannot be checked{hint}"
    return None


def _is_a_stray_field(key: str, part: dict[str, Any], *, at_top: bool) -> bool:
    """Whether a schema stands under an unknown key, in that of an object with no properties."""
    if "properties" in part or not (at_top or part.get("type") == "object"):
        return False
    if key == "definitions" or key.startswith("x-") or not isinstance(part[key], dict):
        return False
    return bool(part[key].keys() & Draft202012Validator.VALIDATORS.keys())


@cache
def _keywords() -> frozenset[str]:
    notes = ("title", "description", "default", "examples", "$defs", "$schema", "$id", "$comment")
    more = ("then", "else", "minContains", "maxContains", "readOnly", "writeOnly", "deprecated")
    return frozenset((*Draft202012Validator.VALIDATORS, *notes, *more, "$anchor", "$dynamicAnchor"))


@cache
def validator_class() -> Any:
    """The graphs' dialect, except that `[]` is no object."""
    keywords = {"type": Draft202012Validator.VALIDATORS["type"]}
    return validators.extend(dialect.Validator, keywords)  # type: ignore[no-untyped-call]
