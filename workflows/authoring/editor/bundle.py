"""Gathering schemas that each stand alone into one document that editors can read."""

import re
from collections.abc import Mapping
from typing import Any

from referencing import Registry
from referencing.jsonschema import DRAFT202012

from ...language.names import OUTCOME
from ...language.schemas import Schema, any_object, shared
from ...steps.contract import Configured
from .parts import FORMATS
from .words import HOVER

OUTCOME_TYPES = ["string", "boolean"]  # the loader reads YAML's `outcome: true` as text

_DROPPED = {"$defs", "definitions", "$id", "$schema", "$anchor", "$dynamicAnchor", "discriminator"}
_BY_NAME = {"properties", "patternProperties", "dependentSchemas"}
_ON_MEMBERS = {
    "properties",
    "patternProperties",
    "additionalProperties",
    "unevaluatedProperties",
    "items",
    "prefixItems",
    "unevaluatedItems",
    "contains",
}
_ON_ITSELF = {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"}
_NOTES = ("title", "description", "default")


class Bundle:
    """Moves what each schema's `$ref`s lead to into one `$defs`, under names that cannot clash."""

    def __init__(self, parts: dict[str, Schema]) -> None:
        self.defs: dict[str, Any] = {}
        self._parts = parts
        self._hover = dict(HOVER)
        self._names: dict[tuple[int, bool], str] = {}
        self._part_names = {id(part): name for name, part in parts.items()}
        self._roots: list[Schema] = []  # kept, so that no id is used twice
        self.add("", {"allOf": [shared(name) for name in parts]})

    def add_config(self, entry: Configured) -> Schema:
        """The config of a step type or an escalation action, with its help."""
        self._hover[entry.key] = {**HOVER.get(entry.key, {}), **entry.config_help}
        return self.add(entry.key, entry.config_schema, references=entry.shape.references_fit)

    def add(self, name: str, schema: Mapping[str, Any], *, references: bool = False) -> Schema:
        """A copy for use in the bundle. With `references`, one may stand for any member."""
        root = {**schema, "$defs": self._parts | schema.get("$defs", {})}
        self._roots.append(root)
        resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(root))
        copy: Schema = self._copy(root, name, resolver, references)
        return copy

    def _copy(self, schema: Any, name: str, resolver: Any, references: bool) -> Any:
        if not isinstance(schema, dict):
            return schema

        def inner(part: Any, keyword: str) -> Any:
            copy = self._copy(part, name, resolver, references)
            return _or_reference(copy) if references and keyword in _ON_MEMBERS else copy

        copy: Schema = {}
        targets = []
        for key, value in schema.items():
            if key in ("$ref", "$dynamicRef"):
                target = resolver.lookup(value).contents
                targets.append(shared(self._moved(target, value, name, resolver, references)))
                if isinstance(target, dict) and "description" in target:
                    copy.setdefault("description", target["description"])
            elif key in _BY_NAME:
                copy[key] = {member: inner(part, key) for member, part in value.items()}
            elif key in _ON_MEMBERS or key in _ON_ITSELF or key == "propertyNames":
                many = isinstance(value, list)
                copy[key] = [inner(part, key) for part in value] if many else inner(value, key)
            elif key == "format" and value in FORMATS:
                copy = FORMATS[value] | copy
            elif key not in _DROPPED:
                copy[key] = value
        if targets:  # in allOf, because editors let a `$ref` overwrite the keywords beside it
            copy["allOf"] = [*targets, *copy.get("allOf", ())]
        for key, part in copy.get("properties", {}).items():
            if words := self._hover.get(name, {}).get(key):
                part["description"] = schema["properties"][key].get("description", words)
        if copy.get("pattern") == OUTCOME:
            copy["type"] = OUTCOME_TYPES
        if copy.get("type") == "object" and not copy.keys() & {"required", "minProperties", "if"}:
            copy |= any_object()
        return copy

    def _moved(self, target: Any, ref: str, name: str, resolver: Any, references: bool) -> str:
        if part := self._part_names.get(id(target)):
            references = references and part in ("duration", "party", "parties")
            name, wanted = part, f"{part}-with-references" if references else part
        else:
            wanted = f"{name}-{re.sub(r'[^A-Za-z0-9]', '', ref.rpartition('/')[2])}"
        key = (id(target), references)
        if key not in self._names:
            unique = wanted if wanted not in self.defs else f"{wanted}-{len(self.defs)}"
            self._names[key] = unique
            self.defs[unique] = {}  # taken, for a definition that refers to itself
            self.defs[unique] = self._copy(target, name, resolver, references)
            if isinstance(target, dict):  # an editor would show it in place of a key's own
                self.defs[unique].pop("description", None)
        return self._names[key]


def _or_reference(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    notes = {key: schema[key] for key in _NOTES if key in schema}
    return {**notes, "anyOf": [schema, shared("reference")]}
