"""The config of a `stepwell.http` node, as it is written."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeGuard

from ...language.durations import parse_duration
from ...language.jsondata import Place
from ...language.names import OUTCOME
from ...language.schemas import Schema, any_object, array, closed, shared, text
from ...language.values import is_reference

KEY = "stepwell.http"
DEFAULT_TIMEOUT = 30
MAX_TIMEOUT = 300
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
VALUE_PARTS = ("path", "query", "headers", "body")

_TO_REVIEW = {"x-workflows-owner-specific": True}
_REFERENCE = {**closed({"ref": {"type": "string"}}, "ref"), "description": "a reference"}
_SCALAR = {
    "type": ["string", "number", "boolean", "null", "object"],
    "description": 'Text, a number, a boolean, a reference, or {"secret": name, "prefix": text}.',
    "properties": {"secret": _TO_REVIEW},
}
_FAILING_STATUS = {
    "type": ["integer", "string"],
    "minimum": 400,
    "maximum": 599,
    "pattern": "^[45]([0-9][0-9]|xx)$",
    "description": 'a status from 400 to 599, or a class such as "4xx"',
}


def _map_of(values: Schema) -> Schema:
    return {**any_object(), "maxProperties": 100, "additionalProperties": values}


SCHEMA = {
    **closed(
        {
            "method": {"enum": ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"], "default": "GET"},
            "url": {
                "anyOf": [{"type": "string"}, _REFERENCE],
                "description": "a URL, in which {name} stands for a value of path, or a reference",
                **_TO_REVIEW,
            },
            "path": _map_of(_SCALAR),
            "query": _map_of({"anyOf": [_SCALAR, array(_SCALAR, 0, 100)]}),
            "headers": _map_of(_SCALAR),
            "body": shared("body"),
            "timeout": {
                "anyOf": [{"type": "number"}, {**text(30), "format": "duration"}],
                "description": 'seconds, or text such as "PT10S"',
                "default": DEFAULT_TIMEOUT,
            },
            "outcomes": _map_of({"type": "string", "pattern": OUTCOME}),
            "retry_on": {
                **array(_FAILING_STATUS, 0, 100),
                "description": 'More statuses to retry, such as 423, or the class "4xx".',
            },
        },
        "url",
    ),
    "$defs": {
        "body": {
            "description": "Any JSON, with references and secrets at any depth.",
            "properties": {"secret": {**shared("body"), **_TO_REVIEW}},
            "additionalProperties": shared("body"),
            "items": shared("body"),
        }
    },
}


def names_a_secret(written: object) -> TypeGuard[dict[str, Any]]:
    """Ask this only of what a graph's author wrote, never of a resolved value."""
    return (
        isinstance(written, dict)
        and written.keys() - {"prefix"} == {"secret"}
        and isinstance(written["secret"], str | None)
    )


def values_in(config: Mapping[str, Any]) -> Iterator[tuple[Place, Any]]:
    """Every value in the path, query, headers and body. References and secrets stay whole."""

    def walk(place: Place, value: Any) -> Iterator[tuple[Place, Any]]:
        yield place, value
        if isinstance(value, list):
            for index, item in enumerate(value):
                yield from walk((*place, index), item)
        elif place[0] == "body" and isinstance(value, dict):
            for key, item in () if is_reference(value) or names_a_secret(value) else value.items():
                yield from walk((*place, key), item)

    for part in ("path", "query", "headers"):
        for name, value in (config.get(part) or {}).items():
            yield from walk((part, name), value)
    if "body" in config:
        yield from walk(("body",), config["body"])


def secrets_named(config: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [value for _, value in values_in(config) if names_a_secret(value)]


def timeout_of(config: Mapping[str, Any]) -> float:
    written: float | str = config.get("timeout", DEFAULT_TIMEOUT)
    return parse_duration(written).nominal.total_seconds() if isinstance(written, str) else written


def statuses_of(config: Mapping[str, Any]) -> dict[str, str]:
    """Outcomes by status or class. Success leaves by `next` unless the node speaks of it."""
    written = dict(config.get("outcomes") or {})
    return written if any(key.startswith("2") for key in written) else {"2xx": "next", **written}


def outcome_for(config: Mapping[str, Any], status: int) -> str | None:
    """A status comes before its class, whether `outcomes` or `retry_on` names it."""
    statuses = dict.fromkeys(retry_on(config)) | statuses_of(config)
    return statuses.get(str(status), statuses.get(f"{status // 100}xx"))


def retry_on(config: Mapping[str, Any]) -> list[str]:
    return [str(status) for status in config.get("retry_on", ())]


def is_retried(config: Mapping[str, Any], status: int, *, invited: bool, repeat: bool) -> bool:
    """Of a status without an outcome. `invited` says that the reply has a Retry-After."""
    if status in (408, 429) or 500 <= status < 600 or (invited and status >= 400):
        return True
    if repeat and status in (409, 425):  # the server may still be at work on an earlier attempt
        return True
    return not {str(status), f"{status // 100}xx"}.isdisjoint(retry_on(config))
