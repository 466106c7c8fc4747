"""Conditions, durations, values and parties in a few words. They must be well formed."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .conditions import TRIGGERED_BY
from .durations import parse_duration
from .values import is_reference

_OPERATORS = {
    "equals": "=",
    "gt": ">",
    "gte": "≥",
    "lt": "<",
    "lte": "≤",
    "in": "in",
    "contains": "contains",
    "before": "before",
    "after": "after",
}
_BLANK = "…"  # what a draft has not filled in yet
_JOINTS = {"all": " and ", "any": " or "}


def condition(test: Mapping[str, Any], *, nested: bool = False) -> str:
    for group, joint in _JOINTS.items():
        if group in test:
            text = joint.join(condition(part, nested=True) for part in test[group])
            return f"({text})" if nested and len(test[group]) > 1 else text
    if "not" in test:
        return f"not ({condition(test['not'])})"
    if test["field"] == "":
        return _BLANK
    if test["op"] == "empty":
        return f"{test['field']} is empty"
    if test["op"] == "between":
        return f"{test['field']} within {value(test['value'])}"
    return f"{test['field']} {_OPERATORS[test['op']]} {value(test['value'])}"


def duration(written: Any) -> str:
    parsed = parse_duration(written)
    if isinstance(written, dict):
        text = counted(int(written["amount"]), written["unit"].replace("_", " ").removesuffix("s"))
        return f"{text} ({parsed.calendar})" if parsed.calendar else text
    minutes, seconds = divmod(int(abs(parsed.time).total_seconds()), 60)
    amounts = (parsed.years, parsed.months, parsed.days, *divmod(minutes, 60), seconds)
    units = zip(amounts, ("year", "month", "day", "hour", "minute", "second"), strict=True)
    text = " ".join(counted(abs(amount), unit) for amount, unit in units if amount)
    return ("-" if written.startswith("-") else "") + (text or "0 seconds")


def offset(written: Any) -> str:
    text = duration(written)
    return f"- {text[1:]}" if text.startswith("-") else f"+ {text}"


def value(given: Any) -> str:
    if is_reference(given):
        return str(given["ref"]) if "ref" in given else f"now {offset(given['relative'])}"
    if given == TRIGGERED_BY:
        return "the starter"
    if isinstance(given, list):
        return f"[{', '.join(map(value, given))}]"
    if isinstance(given, dict):
        return f"{{{', '.join(f'{key}: {value(item)}' for key, item in given.items())}}}"
    return json.dumps(given, ensure_ascii=False)


def parties(given: Any) -> str:
    if isinstance(given, list):
        return ", ".join(map(parties, given))
    kind = given["kind"]
    if kind == "triggered_by":
        return "the starter"
    if kind == "field":
        return str(given.get("field", _BLANK))
    return f"{kind} {given.get('id', given.get('role', _BLANK))}"


def counted(amount: int, noun: str) -> str:
    return f"{amount} {noun}{'' if abs(amount) == 1 else 's'}"


def optional(
    config: Mapping[str, Any], key: str, lead: str, spell: Callable[[Any], str] = str
) -> Iterator[str]:
    """A line such as "at most 2 days", if the config has the key."""
    if key in config:
        yield f"{lead} {spell(config[key])}"


def listed(type: str, config: Mapping[str, Any]) -> Iterator[str]:
    """The summary of a node whose type has no words of its own."""
    yield type
    yield from (f"{key}: {value(item)}" for key, item in config.items())
