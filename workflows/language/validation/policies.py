"""Checking what surrounds the steps: settings, retries and escalations."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from ..errors import did_you_mean
from ..jsondata import shown
from ..limits import Limits
from ..schemas import array, escalation_schema, retry_schema, settings_schema
from ..shapes import Fault, Shape
from .catalogue import Action, NodeType
from .controls import check_controls
from .node_check import NodeCheck
from .screening import faults_of

MAX_BACKOFF = 10 * 366 * 86_400


@lru_cache(maxsize=8)
def _shapes(limits: Limits) -> dict[str, Shape]:
    settings = settings_schema(limits)
    settings["properties"]["retry"] = {}
    levels = array(escalation_schema({"type": "string"}), 0, limits.max_escalation_levels)
    retry = retry_schema(limits)
    retry["properties"]["backoff"]["items"]["maximum"] = MAX_BACKOFF
    return {"settings": Shape(settings), "retry": Shape(retry), "escalations": Shape(levels)}


def retry_faults(retry: Any, limits: Limits) -> list[Fault]:
    return faults_of(_shapes(limits)["retry"], retry)


def check_settings(settings: Mapping[str, Any], check: NodeCheck, limits: Limits) -> None:
    faults = faults_of(_shapes(limits)["settings"], settings)
    check.fits(faults, "invalid_structure")
    broken = {fault.place[:1] for fault in faults}
    check_controls({name: settings[name] for name in settings if (name,) not in broken}, check)
    if "retry" in settings:
        check_retry(settings["retry"], check, limits)
    if isinstance(timezone := settings.get("timezone"), str):
        check.timezone(timezone, "timezone")
    if isinstance(calendar := settings.get("calendar"), str):
        check.calendar(calendar, "calendar")
    if "one_per_subject" in settings and check.graph.subject_type is None:
        message = "one_per_subject needs a definition with a subject type"
        check.invalid(message, "one_per_subject", keyword="subject_type")


def check_retry(retry: Any, check: NodeCheck, limits: Limits) -> None:
    check.at("retry").fits(retry_faults(retry, limits), "invalid_structure")


def check_escalations(
    levels: list[Any],
    step: NodeType,
    actions: Mapping[str, Action],
    check: NodeCheck,
    limits: Limits,
) -> None:
    check = check.at("escalations")
    if not step.takes_escalations:
        check.invalid(f"a {step.key} node takes no escalations", keyword="maxItems", expected=0)
        return
    faults = faults_of(_shapes(limits)["escalations"], levels)
    check.fits(faults, "invalid_structure")
    broken = {fault.place[:1] for fault in faults}
    for index, level in enumerate(levels):
        if (index,) not in broken:
            check.duration(level["after"], index, "after")
            for position, action in enumerate(level["actions"]):
                _check_action(action, step, actions, check.at(index, "actions", position))


def _check_action(
    config: dict[str, Any], step: NodeType, actions: Mapping[str, Action], check: NodeCheck
) -> None:
    name = config["type"]
    action = actions.get(name)
    if action is None:
        message = f"there is no escalation action {shown(name)}{did_you_mean(name, actions)}"
        check.invalid(message, "type", keyword="enum", expected=list(actions))
    elif action.only_on not in (None, step.key) and name not in step.own_actions:
        message = f"{name} applies only to {action.only_on} nodes, and steps with a {name} hook"
        check.invalid(message, "type", keyword="enum", expected=action.only_on)
    elif check.fits(faults_of(action.shape, config)):
        check.allowed(step.key if action.only_on else name, "type")
        action.check(config, check)
