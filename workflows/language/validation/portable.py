"""What a valid graph uses beyond `roundly.workflows.graph/v1`."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from ..graph import config_of
from ..jsondata import Place
from ..names import ERROR, OWN_PREFIX
from .lookup import StepCatalogue
from .report import Report

_CODE = "not_portable"
_SETTINGS = ("actor", "timezone", "calendar", "limits", "retry")
_KEYS = {
    "end": ("status", "reason"),
    "trigger": (
        *("trigger", "condition", "inputs", "form", "event", "idempotency", "subject", "endpoint"),
        *("cron", "preset", "timezone", "for_each"),
    ),
}
_TRIGGER_DATA = ("event", "payload", "slot", "timezone", "at")


def check_portable(
    document: Mapping[str, Any], subject_type: str | None, catalogue: StepCatalogue, report: Report
) -> None:
    settings = document.get("settings") or {}
    for key in settings:
        if key not in _SETTINGS:
            report.add(_CODE, f'v1 has no setting "{key}"', ("settings", key))
    for message in _of_zone(settings):
        report.add(_CODE, message, ("settings", "timezone"))
    nodes = {node["id"]: node for node in document["nodes"]}
    for name, node in nodes.items():
        for place, message in _of_node(node["type"], config_of(node), subject_type):
            report.add(_CODE, message, place, node=name)
    for edge in document["edges"]:
        node = nodes[edge["from"]]
        step = catalogue.get(node["type"])
        if edge.get("outcome") == ERROR and step and ERROR not in step.outcomes(config_of(node)):
            report.add(_CODE, "v1 has no error edges", node=node["id"], edge=edge)


def _of_node(
    type: str, config: dict[str, Any], subject_type: str | None
) -> Iterator[tuple[Place, str]]:
    if type.startswith(OWN_PREFIX):
        yield (), f"v1 has no step type {type}"
        return
    if type == "approval" and subject_type is None:
        yield (), "in v1 an approval needs a subject"
    if type == "trigger":
        yield from ((("timezone",), message) for message in _of_zone(config))
    for key, value in config.items():
        if key not in _KEYS.get(type, (key,)):
            yield (key,), f'in v1 {type} has no "{key}"'
        else:
            yield from _of_value(value, (key,), in_filter=(type, key) == ("wait", "where"))


def _of_value(value: object, place: Place, *, in_filter: bool) -> Iterator[tuple[Place, str]]:
    """In a wait's filter, `trigger.*` is the event's payload."""
    if isinstance(value, dict):
        if "field" in value and value.get("op") in ("gte", "lte"):
            yield (*place, "op"), f'v1 has no operator "{value["op"]}"'
        for key in ("field", "ref"):
            root, _, rest = str(value.get(key)).partition(".")
            if root == "trigger" and not in_filter and rest.split(".")[0] not in _TRIGGER_DATA:
                yield (*place, key), f"in v1 this is written trigger.payload.{rest}"
    if isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _of_value(item, (*place, part), in_filter=in_filter)


def _of_zone(holder: Mapping[str, Any]) -> Iterator[str]:
    if (zone := holder.get("timezone", "UTC")) not in _canonical_zones():
        yield f"v1 takes no alias such as {zone}"


@cache
def _canonical_zones() -> set[str]:
    lines = files("tzdata").joinpath("zoneinfo/zone.tab").read_text("utf-8").splitlines()
    return {"UTC", *(line.split("\t")[2] for line in lines if not line.startswith("#"))}
