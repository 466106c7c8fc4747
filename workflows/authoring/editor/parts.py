"""The shared definitions, spelled out for an editor, which cannot run validation's own checks."""

from collections.abc import Sequence

from ...language.grammar import OPERATORS
from ...language.names import FIELD_PATH
from ...language.schemas import Schema, array, shared, shared_definitions

# Editors do not know the first two formats, and demand an offset in the third.
FORMATS: dict[str, Schema] = {
    "field-path": {
        "pattern": FIELD_PATH,
        "patternErrorMessage": 'Write a path such as "subject.total" or "steps.a.output.b".',
    },
    "duration": {
        "pattern": r"^-?P(?=.)(\d+Y)?(\d+M)?(\d+W)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+S)?)?$",
        "patternErrorMessage": 'Write ISO 8601 with whole numbers, such as "PT30M" or "P1DT6H".',
        "examples": ["PT30M", "PT4H", "P2D"],
    },
    "date-time": {
        "pattern": r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d",
        "patternErrorMessage": 'Write a date and time such as "2030-01-31T09:00:00Z".',
    },
}


def editor_definitions(paths: Sequence[str]) -> dict[str, Schema]:
    """`paths` are offered wherever a field is named."""
    parts = shared_definitions()
    path = {"type": "string", "examples": list(paths)}
    clause = {
        "field": path,
        "op": {"enum": list(OPERATORS)},
        "value": shared("value"),
        "case": {"enum": ["sensitive", "insensitive"]},
    }
    conditions = array(shared("condition"), 1)
    groups = {"all": conditions, "any": conditions, "not": shared("condition")}
    parts["condition"] |= {
        "properties": clause | groups,
        "additionalProperties": False,
        "if": {"anyOf": [{"required": [group]} for group in groups]},
        "then": {"maxProperties": 1},
        "else": {"required": ["field", "op"]},
    }
    parts["field"]["examples"] = list(paths)
    parts["value"]["properties"] = {"ref": {"examples": list(paths)}, "relative": {}}
    parts["reference"] = {
        "type": "object",
        "properties": {"ref": path, "relative": shared("duration")},
        "additionalProperties": False,
        "minProperties": 1,
        "maxProperties": 1,
    }
    return parts
