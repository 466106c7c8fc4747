"""Forms: registered JSON Schemas that check a manual trigger's input, or a form step's data."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...language.fields import Field
from ...language.graph import Input
from ...language.jsondata import plain, plain_object, shown
from ...language.names import spelled
from ...language.validation.clauses import UNTYPED
from ...language.values import dig
from .form_schema import FormShape, schema_fault

MAX_SCHEMA_BYTES = 256 * 1024
MAX_PATHS = 10_000
_NAME = r"[^\x00-\x1f\ud800-\udfff]{1,100}"
_DEEPEST_PATH = 4
_TYPES = {"integer": "integer", "number": "decimal", "boolean": "boolean", "array": "list"}
_TEXT_TYPES = {"date": "date", "date-time": "datetime"}

Schema = dict[str, Any]


class Form:
    """`inputs` are the paths under `input.` that graphs may read; `typed` those of one type."""

    def __init__(self, schema: Schema, inputs: dict[str, Input]) -> None:
        self._shape = FormShape(schema)
        self.inputs = inputs
        self.typed = {path: each for path, each in inputs.items() if each.field is not UNTYPED}

    def __call__(self, given: dict[str, Any]) -> dict[str, Any]:
        """Gives the input to store, or raises with a message for each faulty field."""
        self._shape.require(given, "input", "invalid_trigger_input")
        stored: dict[str, Any] = plain(given, "input", "invalid_trigger_input")
        return stored


class Forms:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._inputs: dict[str, dict[str, Input]] = {}
        self.schemas: dict[str, Schema] = {}

    def add(self, name: object, written: object) -> None:
        def refusal(reason: str) -> StepwellError:
            return StepwellError("invalid_form", f"form {shown(name)}: {reason}")

        if not spelled(name, _NAME):
            raise refusal("a name is a line of 1 to 100 characters")
        if name in self._inputs:
            raise refusal("it is already registered")
        if not isinstance(written, Mapping):
            raise refusal(f"the schema must be an object, not {shown(written)}")
        schema = plain_object(written, f"form {shown(name)}", "invalid_form", MAX_SCHEMA_BYTES)
        if fault := schema_fault(schema):
            raise refusal(fault)
        inputs: dict[str, Input] = {}
        for path, field in _paths(schema, [schema], 1):
            inputs[path] = Input(field, required=False, rules=())
            if len(inputs) > MAX_PATHS:
                raise refusal(f"it has over {MAX_PATHS} properties, nested ones included")
        self._runtime.forms[name] = Form(schema, inputs)
        self._inputs[name], self.schemas[name] = inputs, schema
        self._runtime.names["form"] = lambda _open, _owner: self._inputs


def _paths(root: Schema, schemas: list[Any], depth: int) -> Iterator[tuple[str, Field]]:
    """The properties of a value that fits one of `schemas`, and theirs in turn."""
    properties: dict[str, list[Any]] = {}
    for part in _applied(root, schemas):
        for name, inner in part.get("properties", {}).items():
            properties.setdefault(name, []).append(inner)
    for name, inner in properties.items():
        if "." in name:  # no path could reach it
            continue
        yield name, _field(_applied(root, inner))
        if depth < _DEEPEST_PATH:
            yield from ((f"{name}.{path}", field) for path, field in _paths(root, inner, depth + 1))


def _applied(root: Schema, schemas: list[Any]) -> list[Schema]:
    """These schemas, with all that they refer to or combine for the same value."""
    found: dict[int, Schema] = {}
    pending = list(schemas)
    for part in pending:
        if not isinstance(part, dict) or id(part) in found:
            continue
        found[id(part)] = part
        if part.get("$ref", "").startswith("#/"):
            pending.append(_referred(root, part["$ref"]))
        pending += [each for key in ("allOf", "anyOf", "oneOf") for each in part.get(key, ())]
        pending += [part.get("then"), part.get("else"), *part.get("dependentSchemas", {}).values()]
    return list(found.values())


def _referred(root: Schema, ref: str) -> Any:
    found: Any = root
    for key in unquote(ref).split("/")[1:]:
        key = key.replace("~1", "/").replace("~0", "~")
        found = found.get(key) if isinstance(found, dict) else dig(found, key)
    return found


def _field(parts: list[Schema]) -> Field:
    kinds: set[str] = set()
    for part in parts:
        written = part.get("type", [])
        kinds |= {written} if isinstance(written, str) else set(written)
        if not written and "enum" in part:
            texts = all(isinstance(option, str | None) for option in part["enum"])
            kinds.add("string" if texts else "mixed")
    kinds.discard("null")
    if len(kinds) != 1:
        return UNTYPED
    (kind,) = kinds
    if kind != "string":
        return Field(_TYPES[kind]) if kind in _TYPES else UNTYPED
    # Only where every kind of text that is allowed has that format.
    formats = {part.get("format", "") for part in parts if "string" in part.get("type", ())}
    return Field(_TEXT_TYPES.get(formats.pop(), "string") if len(formats) == 1 else "string")
