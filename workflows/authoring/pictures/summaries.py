"""What a node does, in its type's own words. A draft may hold anything, secrets included."""

from collections.abc import Mapping
from typing import Any

from ...language import words
from ...language.credentials import hidden
from ...language.errors import StepwellError
from ...language.jsondata import shown
from ...steps.catalogue import Catalogue

MALFORMED = (LookupError, TypeError, ValueError, AttributeError, StepwellError)


def of_node(catalogue: Catalogue, type: str, config: Mapping[str, Any]) -> list[str]:
    config = hidden({"type": type, "config": dict(config)})["config"]
    step = catalogue.get(type)
    try:
        return list(step.summary(config) if step else words.listed(type, config))
    except MALFORMED:
        return [type, *(f"{key}: {shown(item)}" for key, item in config.items())]


def of_escalation(catalogue: Catalogue, level: Any, first: bool) -> str:
    try:
        actions = "; ".join(_action(catalogue, config) for config in level["actions"])
        return f"{'after' if first else 'then after'} {words.duration(level['after'])}: {actions}"
    except MALFORMED:
        return "(unfinished)"


def _action(catalogue: Catalogue, config: Mapping[str, Any]) -> str:
    action = catalogue.actions.get(type := str(config["type"]))
    return " ".join(action.summary(config)) if action else type
