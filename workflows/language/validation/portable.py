"""What a valid graph uses beyond `roundly.workflows.graph/v1`."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from ..graph import config_of
from ..jsondata import Place
from ..names import ERROR, OWN_PREFIX
from ..values import has_reference, is_reference
from .catalogue import StepCatalogue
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
_TRIGGER_DATA = {
    "event": ("event", "payload"),
    "schedule": ("slot", "timezone", "at"),
    "webhook": ("payload",),
}
_MAPS = (("start_workflow", "input"), ("notify", "data"), ("webhook", "payload"))

Finding = tuple[Place, str]
Nodes = Mapping[str, Mapping[str, Any]]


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
    (kind,) = (config_of(each)["trigger"] for each in nodes.values() if each["type"] == "trigger")
    configs = _Configs(nodes, kind)
    for name, node in nodes.items():
        for place, message in _of_node(node, subject_type, configs):
            report.add(_CODE, message, place, node=name)
    for edge in document["edges"]:
        node = nodes[edge["from"]]
        step = catalogue.get(node["type"])
        if edge.get("outcome") == ERROR and step and ERROR not in step.outcomes(config_of(node)):
            report.add(_CODE, "v1 has no error edges", node=node["id"], edge=edge)


class _Configs(NamedTuple):
    """Reads the configs of one graph's nodes and escalation actions."""

    nodes: Nodes
    trigger_kind: str

    def findings(self, type: str, config: Mapping[str, Any], place: Place) -> Iterator[Finding]:
        for key, value in config.items():
            if key not in _KEYS.get(type, (key,)):
                yield (*place, key), f'in v1 {type} has no "{key}"'
                continue
            yield from self._of_value(value, (*place, key), (type, key) == ("wait", "where"))
            if (type, key) in _MAPS and isinstance(value, dict):
                for name, item in value.items():
                    if has_reference(item) and not is_reference(item):
                        yield (*place, key, name), "v1 resolves no reference inside a value"

    def _of_value(self, value: object, place: Place, in_filter: bool) -> Iterator[Finding]:
        if isinstance(value, dict):
            if "field" in value and value.get("op") in ("gte", "lte"):
                yield (*place, "op"), f'v1 has no operator "{value["op"]}"'
            for part, item in value.items():
                yield from self._of_value(item, (*place, part), in_filter)
        elif isinstance(value, list):
            for index, item in enumerate(value):
                yield from self._of_value(item, (*place, index), in_filter)
        elif isinstance(value, str) and place[-1] in ("field", "ref", "until_field"):
            yield from ((place, message) for message in self._of_path(value, in_filter))

    def _of_path(self, path: str, in_filter: bool) -> Iterator[str]:
        """In a wait's filter, `trigger.*` is the event's payload."""
        match path.split("."):
            case [root, *_] if in_filter:
                if root not in ("trigger", "now"):
                    yield "in v1 a wait's filter reads only the event's payload and now"
            case ["trigger", key, *_] if key not in _TRIGGER_DATA.get(self.trigger_kind, ()):
                yield f"in v1 this is written {path.replace('trigger.', 'trigger.payload.', 1)}"
            case ["steps", name, "output", "output", *_] if name in self.nodes:
                if self.nodes[name]["type"] == "start_workflow":
                    yield "in v1 a child gives no output"


def _of_node(
    node: Mapping[str, Any], subject_type: str | None, configs: _Configs
) -> Iterator[Finding]:
    type, config = node["type"], config_of(node)
    if type.startswith(OWN_PREFIX):
        yield (), f"v1 has no step type {type}"
        return
    if type == "approval" and subject_type is None:
        yield (), "in v1 an approval needs a subject"
    if type == "trigger":
        yield from ((("timezone",), message) for message in _of_zone(config))
    yield from configs.findings(type, config, ())
    for level, escalation in enumerate(node.get("escalations") or ()):
        for index, action in enumerate(escalation["actions"]):
            place = ("escalations", level, "actions", index)
            yield from configs.findings(action["type"], action, place)


def _of_zone(holder: Mapping[str, Any]) -> Iterator[str]:
    if (zone := holder.get("timezone", "UTC")) not in _canonical_zones():
        yield f"v1 takes no alias such as {zone}"


@cache
def _canonical_zones() -> set[str]:
    lines = files("tzdata").joinpath("zoneinfo/zone.tab").read_text("utf-8").splitlines()
    return {"UTC", *(line.split("\t")[2] for line in lines if not line.startswith("#"))}
