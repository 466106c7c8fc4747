"""Checking a host step's config: its references, and the parts typed by shared definitions."""

from collections.abc import Mapping
from typing import Any

from ..values import has_reference, is_reference
from .node_check import NodeCheck

_PATHS = ("subject.", "owner.", "input.", "trigger.", "steps.")


def check_host_config(config: dict[str, Any], schema: Mapping[str, Any], check: NodeCheck) -> None:
    """`config` fits `schema`, but for references, which fit anywhere."""
    for key, value in config.items():
        _check(value, _member_schema(schema, key), schema.get("$defs", {}), check.at(key))


def _check(value: Any, schema: Any, own: Mapping[str, Any], check: NodeCheck) -> None:
    name = schema.get("$ref", "").removeprefix("#/$defs/") if isinstance(schema, dict) else ""
    if name in own:
        _check(value, own[name], own, check)
    elif is_reference(value) or (name in ("duration", "party") and has_reference(value)):
        check.value(value)
    elif name == "condition":
        check.condition(value)
    elif name == "duration":
        check.duration(value, signed=True)
    elif name == "field":
        check.field(value)
    elif name == "party":
        check.party(value)
    elif isinstance(value, dict):
        if isinstance(path := value.get("ref", value.get("$ref")), str) and path.startswith(_PATHS):
            message = f'this is a literal; a reference is {{"ref": "{path}"}} with no other key'
            check.warning("literal_reference", message)
        for key, item in value.items():
            _check(item, _member_schema(schema, key), own, check.at(key))
    elif isinstance(value, list):
        items = {"$ref": "#/$defs/party"} if name == "parties" else _item_schema(schema)
        for index, item in enumerate(value):
            _check(item, items, own, check.at(index))


def _member_schema(schema: Any, key: str) -> Any:
    if not isinstance(schema, Mapping):
        return None
    others = None if "patternProperties" in schema else schema.get("additionalProperties")
    return schema.get("properties", {}).get(key, others)


def _item_schema(schema: Any) -> Any:
    return schema.get("items") if isinstance(schema, dict) and "prefixItems" not in schema else None
