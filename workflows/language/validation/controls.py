"""Checking flow control, in a graph's settings and on a step type."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from functools import cache
from typing import Any

from ..controls import BY_OWNER, KINDS, Limit, long_form
from ..durations import parse_duration
from ..errors import StepwellError
from ..jsondata import Place, shown
from ..schemas import closed, control_schemas
from ..shapes import Shape
from .node_check import NodeCheck
from .screening import faults_of

_ROOTS = ("subject", "owner", "input", "trigger")
_LONGEST = timedelta(days=366)

Problem = tuple[Place, str]


@cache
def _step_shape() -> Shape:
    return Shape(closed(control_schemas()))


def step_problems(options: Mapping[str, Any]) -> list[Problem]:
    """Of a step type's `concurrency`, `rate` and `priority`."""
    faults = [(fault.place, fault.message) for fault in faults_of(_step_shape(), options)]
    return faults or list(_problems(options, (*_ROOTS, "config")))


def check_controls(settings: Mapping[str, Any], check: NodeCheck) -> None:
    """`settings` are those that fit their schema."""
    problems = dict(_problems(settings, _ROOTS))
    for place, message in problems.items():
        check.invalid(message, *place, keyword="format")
    for name in (*KINDS, "debounce"):
        key = long_form(settings.get(name), "").get("key", BY_OWNER)
        if key != BY_OWNER and (name, "key") not in problems:
            check.field(key, name, "key")
            if key.startswith("trigger.") and _trigger_kinds(check) == {"manual"}:
                message = f"a manual start has no {key}; use input.* or subject.*"
                check.invalid(message, name, "key", keyword="trigger")
    if "deadline" in settings:
        duration = check.duration(settings["deadline"], "deadline")
        if duration and not duration.nominal:
            check.invalid("must be longer than zero", "deadline", keyword="minimum")
    if "debounce" in settings and _trigger_kinds(check) - {"event"}:
        check.invalid("debounce needs an event trigger", "debounce", keyword="trigger")


def check_step_keys(limits: tuple[Limit, ...], check: NodeCheck) -> None:
    """A graph that lacks what a step type's key reads would put all its instances under one."""
    for key in {limit.key for limit in limits}:
        if key and key != BY_OWNER and not key.startswith("config."):
            check.field(key)


def _trigger_kinds(check: NodeCheck) -> set[str]:
    nodes = [node for node in check.graph.document["nodes"] if node.get("type") == "trigger"]
    return {str((node.get("config") or {}).get("trigger")) for node in nodes}


def _problems(settings: Mapping[str, Any], roots: tuple[str, ...]) -> Iterator[Problem]:
    for name, main in (("concurrency", "limit"), ("rate", "limit"), ("debounce", "period")):
        given = long_form(settings.get(name, {}), main)
        key = given.get("key", BY_OWNER)
        root, _, rest = key.partition(".")
        if key != BY_OWNER and not (root in roots and rest):
            wanted = f'"{BY_OWNER}", or a path that starts with {", ".join(roots)}'
            yield (name, "key"), f"must be {wanted}, not {shown(key)}"
        if given.get("across_owners") and key == BY_OWNER:
            yield (name, "across_owners"), "needs a key that is a path"
        spans = {}
        for part in (each for each in ("per", "period", "max_wait") if each in given):
            try:
                spans[part] = _span(given[part])
            except StepwellError as fault:
                yield (name, part) if given is settings[name] else (name,), fault.message
        if len(spans) == 2 and spans["max_wait"] < spans["period"]:
            yield (name, "max_wait"), "must not be shorter than the period"


def _span(written: str) -> timedelta:
    duration = parse_duration(written)
    if duration.years or duration.months or not timedelta() < duration.nominal <= _LONGEST:
        message = f"must be from a second to 366 days, with no months or years, not {written}"
        raise StepwellError("invalid_duration", message)
    return duration.nominal
