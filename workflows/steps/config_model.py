"""A host step's config, declared as a pydantic model."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from pydantic import BaseModel, PydanticUserError, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core.core_schema import ErrorType, TaggedUnionSchema

from ..language.errors import StepwellError
from ..language.jsondata import Place, dotted, encode, plain, printable
from ..language.schemas import Schema
from ..language.validation import NodeCheck

_CODE = "invalid_config"
# The errors whose words come from pydantic and the model alone.
_NEVER_QUOTING = set(get_args(ErrorType)) - {"value_error", "assertion_error", "union_tag_invalid"}
_SHORTEST_HIDDEN = 3


class _Generator(GenerateJsonSchema):
    def tagged_union_schema(self, schema: TaggedUnionSchema) -> Schema:
        # A reference in place of the tag fits every member, which oneOf would refuse.
        union = super().tagged_union_schema(schema)
        return {"anyOf" if key == "oneOf" else key: part for key, part in union.items()}


def model_schema(model: type[BaseModel]) -> Schema:
    """The model's JSON Schema, in which an object takes unknown keys only if it allows extras."""
    try:
        schema = model.model_json_schema(schema_generator=_Generator)
    except PydanticUserError as error:
        reason = error.message.partition("\n")[0]
        raise StepwellError(_CODE, f"{model.__name__} has no JSON Schema: {reason}") from None
    defs = schema.get("$defs", {})
    if "$ref" in schema:  # a model that contains itself
        schema = {**defs[schema["$ref"].rpartition("/")[2]], "$defs": defs}
    if schema.get("type") != "object":
        raise StepwellError(_CODE, f"a config is an object, and {model.__name__} is not")
    for part in (schema, *defs.values()):
        if "properties" in part:
            part.setdefault("additionalProperties", False)
    return schema


def read_config(model: type[BaseModel], resolved: dict[str, Any]) -> BaseModel:
    """Raises `invalid_config`, which names the fields and quotes no value."""
    config = plain(resolved, "config", _CODE)
    try:
        return _instance(model, config)
    except ValidationError as error:
        faults = [f"{dotted(place, 'config')}: {why}" for place, why in _faults(error, config)]
    # Outside the handler, so that no traceback leads to pydantic's error, which holds the values.
    raise StepwellError(_CODE, "; ".join(faults))


def check_literal_config(model: type[BaseModel], config: dict[str, Any], check: NodeCheck) -> None:
    try:
        _instance(model, config)
    except ValidationError as error:
        for place, why in _faults(error, config):
            check.invalid(why, *place, keyword="model", expected=model.__name__)
    except Exception as error:  # validation never raises, whatever a validator does
        why = _without_values(f"{type(error).__name__}: {error}", config)
        check.invalid(f"{model.__name__} raised {why}", keyword="model", expected=model.__name__)


def _instance(model: type[BaseModel], config: dict[str, Any]) -> BaseModel:
    # As JSON, in which even a strict model takes text for a decimal or a date.
    return model.model_validate_json(encode(config), by_alias=True)


def _faults(error: ValidationError, config: dict[str, Any]) -> Iterator[tuple[Place, str]]:
    for fault in error.errors(include_url=False):
        place = _place(fault["loc"], config)
        if fault["type"] == "missing":
            place += fault["loc"][-1:]
        why = fault["msg"].removeprefix("Value error, ")
        if fault["type"] not in _NEVER_QUOTING:
            why = _without_values(why, config)
        yield place, why + (", not null" if fault["input"] is None else "")


def _place(location: Place, value: Any) -> Place:
    """Without the steps that name a union's member."""
    place = []
    for step in location:
        members = dict(enumerate(value)) if isinstance(value, list) else value
        if isinstance(members, dict) and step in members:
            place.append(step)
            value = members[step]
    return tuple(place)


def _without_values(message: str, config: dict[str, Any]) -> str:
    """A validator's own words may quote what it was given."""
    for text in sorted(set(_texts(config)), key=len, reverse=True):
        for spelling in (text, repr(text)[1:-1]):
            if len(text) >= _SHORTEST_HIDDEN and spelling in message:
                message = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "[redacted]", message)
    return printable(message, 300)


def _texts(value: Any) -> Iterator[str]:
    if type(value) in (str, int):
        yield str(value)
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
