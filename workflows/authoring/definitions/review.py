"""Values that mean something only to one owner, and the flags that an import leaves for them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from ...language.jsondata import Place, pointer
from ...language.templates import child_starters, configs_of
from ...language.validation import Report
from ...language.validation.places import steps_of
from ...language.values import is_reference
from ...steps.catalogue import Catalogue
from ...store.definitions import VersionRow

SETTINGS = "*"  # in the place of a node's id

_ADVICE = {
    "user": "the import cleared a user's id; choose a user",
    "calendar": "the import cleared the name of some opening hours; choose a calendar",
    "definition": "the import cleared a definition that this owner lacks; choose a definition",
    "owner_specific": "the import cleared a value of the other owner's; set one",
    "unknown_type": "the import did not know this step type, so it left the config as it was;"
    " check it for the other owner's values and for old node ids",
}


@dataclass(frozen=True, slots=True)
class Flag:
    """`path` is a JSON pointer from the node or, for the node "*", from the graph."""

    node: str
    path: str
    reason: str


@dataclass(frozen=True, slots=True)
class Spot:
    """A value in a graph, with the parts of its step type's schema that describe it."""

    node: str
    place: Place
    holder: Any
    schemas: list[Mapping[str, Any]]

    @property
    def value(self) -> Any:
        return self.holder[self.place[-1]]

    def put(self, value: Any) -> None:
        self.holder[self.place[-1]] = value

    def flag(self, reason: str) -> Flag:
        return Flag(self.node, pointer(self.place), reason)


def spots(graph: dict[str, Any], catalogue: Catalogue) -> Iterator[Spot]:
    """The calendar setting, and every value in configs and escalations, each before its parts."""
    if "calendar" in (graph.get("settings") or {}):
        yield Spot(SETTINGS, ("settings", "calendar"), graph["settings"], [])
    for node in graph["nodes"]:
        roots = {}
        for place, kind, _ in configs_of(node):
            known = catalogue.get if place == ("config",) else catalogue.actions.get
            if isinstance(kind, str) and (configured := known(kind)):
                roots[place] = configured.config_schema
        for key in ("config", "escalations"):
            if key in node:
                yield from _walk(node["id"], (key,), node, [], {}, roots)


def owners_values(
    graph: dict[str, Any], catalogue: Catalogue, keys: Collection[str]
) -> Iterator[tuple[Spot, str]]:
    """Each value to review, with the reason. `keys` are the definitions that the owner has."""
    lacking = {
        (node["id"], (*place, "definition"))
        for node, place, config in child_starters(graph)
        if config["definition"] not in keys
    }
    found = None
    for spot in spots(graph, catalogue):
        if found and spot.node == found.node and spot.place[: len(found.place)] == found.place:
            continue  # a part of what was just found
        if reason := "definition" if (spot.node, spot.place) in lacking else _reason(spot):
            found = spot
            yield spot, reason


def flags_of(version: VersionRow | None) -> list[Flag]:
    return [Flag(**each) for each in (version and version.review_flags) or ()]


def as_json(flags: Iterable[Flag]) -> list[dict[str, str]]:
    return [asdict(flag) for flag in flags]


def still_open(draft: VersionRow | None, graph: dict[str, Any]) -> list[Flag]:
    """The draft's flags whose node is in `graph` too, with no new value in their place."""
    if draft is None or not draft.review_flags:
        return []
    before, after = (
        {SETTINGS: each} | {node["id"]: node for node in each["nodes"]}
        for each in (draft.graph, graph)
    )
    return [
        flag
        for flag in flags_of(draft)
        if flag.node in after
        and (flag.reason == "unknown_type" or _at(after, flag) in (None, _at(before, flag)))
    ]


def report_open(flags: Iterable[Flag], report: Report) -> None:
    for flag in flags:
        report.add(
            "unresolved_import_reference",
            f"{_ADVICE[flag.reason]}, or resolve the flag",
            steps_of(flag.path, None),
            node=flag.node,
            reason=flag.reason,
        )


def _at(nodes: Mapping[str, Any], flag: Flag) -> Any:
    value = nodes[flag.node]
    for step in steps_of(flag.path, value):
        if isinstance(step, str) and not (isinstance(value, dict) and step in value):
            return None
        value = value[step]
    return value


def _reason(spot: Spot) -> str | None:
    value = spot.value
    if value is None or is_reference(value):
        return None
    if spot.place[-1] == "id" and spot.holder.get("kind") == "user":
        return "user"
    if isinstance(value, str) and value.startswith("opening_hours:"):
        return "calendar"
    marked = any(schema.get("x-workflows-owner-specific") for schema in spot.schemas)
    return "owner_specific" if marked else None


def _walk(
    node: str,
    place: Place,
    holder: Any,
    schemas: list[Any],
    shared: Mapping[str, Any],
    roots: Mapping[Place, Mapping[str, Any]],
) -> Iterator[Spot]:
    if root := roots.get(place):
        schemas, shared = [root], root
    spot = Spot(node, place, holder, _expanded(schemas, shared, holder[place[-1]]))
    yield spot
    value = spot.value
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            parts = [_part(schema, step) for schema in spot.schemas]
            yield from _walk(node, (*place, step), value, parts, shared, roots)


def _expanded(schemas: list[Any], root: Mapping[str, Any], value: Any) -> list[Mapping[str, Any]]:
    """The schemas with all that they refer to in `root` or offer as alternatives for `value`.

    An alternative is dropped only if a tag rules it out, since a doubt must not leak a value.
    """
    found: dict[int, Mapping[str, Any]] = {}
    while schemas:
        schema = schemas.pop()
        if isinstance(schema, Mapping) and id(schema) not in found:
            found[id(schema)] = schema
            schemas += [*schema.get("allOf", ()), schema.get("else"), _target(schema, root)]
            for keyword in ("anyOf", "oneOf"):
                judged = [(each, _tags_fit(each, root, value)) for each in schema.get(keyword, ())]
                chosen = any(fit for _, fit in judged)
                schemas += (each for each, fit in judged if not (chosen and fit is False))
            if _tags_fit(schema.get("if"), root, value) is not False:
                schemas.append(schema.get("then"))
    return list(found.values())


def _target(schema: Any, root: Mapping[str, Any]) -> Any:
    """What its "$ref" leads to, if it has one."""
    if not (isinstance(schema, Mapping) and "$ref" in schema):
        return None
    target: Any = root
    for step in steps_of(schema["$ref"], None):
        target = target.get(step) if isinstance(target, Mapping) else None
    return target


def _tags_fit(schema: Any, root: Mapping[str, Any], value: Any) -> bool | None:
    """Whether the keys that the schema fixes, such as "kind", agree. None if there are none."""
    schema = _target(schema, root) or schema
    if not (isinstance(schema, Mapping) and isinstance(value, dict)):
        return None
    fits = [
        value[key] in tag.get("enum", [tag.get("const")])
        for key, tag in schema.get("properties", {}).items()
        if isinstance(tag, Mapping) and tag.keys() & {"const", "enum"}
        if isinstance(value.get(key), str | int)
    ]
    return all(fits) if fits else None


def _part(schema: Mapping[str, Any], step: str | int) -> Any:
    if isinstance(step, int):
        first = schema.get("prefixItems", ())
        return first[step] if step < len(first) else schema.get("items")
    if step in schema.get("properties", ()):
        return schema["properties"][step]
    patterns = schema.get("patternProperties", {}).items()
    matching = [part for pattern, part in patterns if re.search(pattern, step)]
    return {"allOf": matching} if matching else schema.get("additionalProperties")
