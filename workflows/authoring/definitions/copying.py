"""Definitions that are copied: out to a template, in from one, or for an owner."""

import secrets
from contextlib import nullcontext
from itertools import chain, count
from typing import Any

from ...db.transaction import Transaction
from ...engine.audit import By
from ...engine.runtime import Runtime
from ...language.credentials import literals_in, replaced
from ...language.errors import StepwellError
from ...language.jsondata import checksum, clone, instant_text, pointer
from ...language.schemas import TEMPLATE_SCHEMA
from ...language.templates import child_starters
from ...language.validation import InvalidGraph
from ...steps.catalogue import Catalogue
from ...store import definitions
from ...store.definitions import DefinitionRow, ListedDefinition
from . import editing, files, review
from .lookup import Validator
from .review import Flag
from .views import Imported

_ID_LETTERS = "abcdefghijklmnopqrstuvwxyz234567"
_KEY_STEM = 95


def export(
    runtime: Runtime, tx: Transaction, definition: DefinitionRow, which: object
) -> dict[str, Any]:
    version = editing.version(tx, definition, which)
    found = review.owners_values(version.graph, runtime.catalogue, _keys(tx, definition.owner))
    return {
        "schema": TEMPLATE_SCHEMA,
        "definition": {
            "key": definition.key,
            "name": definition.name,
            "subject_type": definition.subject_type or None,
            "description": definition.description,
        },
        "graph": version.graph,
        "review": review.as_json(spot.flag(reason) for spot, reason in found),
        "exported_at": instant_text(tx.now()),
        "source": {"checksum": checksum(version.graph)},
    }


def import_(
    runtime: Runtime, tx: Transaction, loaded: files.Loaded, owner: str, by: By
) -> Imported:
    template = loaded.require()
    report = loaded.draft_report(Validator(runtime, owner, lambda: nullcontext(tx)))
    if not report.valid:
        raise InvalidGraph(loaded.located(report), loaded.file)
    graph = clone(template.graph)
    node_ids = _rename_nodes(graph, runtime.catalogue)
    flags = _clear(graph, runtime.catalogue, {template.key, *_keys(tx, owner)})
    recursions = [each for *_, each in child_starters(graph) if each["definition"] == template.key]
    about = {name: getattr(template, name) for name in ("name", "description", "subject_type")}
    taken = _keys(tx, owner) | _keys(tx, owner, deleted=True)
    for key in chain([template.key], (_numbered(template.key, n) for n in count(2))):
        if key in taken:
            continue
        for config in recursions:
            config["definition"] = key
        if editing.create(runtime, tx, key, owner, graph=graph, flags=flags, **about):
            break
    definition = editing.find(tx, key, owner)
    origin = {"source": template.key, "checksum": checksum(template.graph)}
    editing.record(tx, by, "imported", definition, **origin, flags=len(flags))
    return Imported.of(definition, review_flags=flags, node_ids=node_ids)


def fork(runtime: Runtime, tx: Transaction, key: str, owner: str, by: By) -> ListedDefinition:
    """The app-wide definition's published graph, as a draft of the owner's."""
    if not owner:
        raise StepwellError("invalid_argument", "a fork needs the owner whom it is for")
    original = editing.find(tx, key, "")
    published = editing.current(tx, original)
    if published is None:
        raise StepwellError("nothing_to_fork", f"the app-wide {key} has never been published")
    about = {"name": original.name, "description": original.description}
    about["subject_type"] = original.subject_type or None
    graph, flags = _without_credentials(published.graph)
    if not editing.create(runtime, tx, key, owner, graph=graph, flags=flags, **about):
        raise editing.key_taken(tx, key, owner)
    definition = editing.find(tx, key, owner)
    editing.record(tx, by, "forked", definition, version=published.number)
    return definition


def _without_credentials(graph: dict[str, Any]) -> tuple[dict[str, Any], list[Flag]]:
    """The application's own, which an owner's authors may not see."""
    found = list(literals_in(graph))
    flags = [
        Flag(node["id"], pointer(each.place), "owner_specific")
        for node in graph["nodes"]
        for each in literals_in(node)
        if each.place[0] in ("config", "escalations")
    ]
    cleared = {each.place: None if each.secrecy else each.shown for each in found}
    return replaced(graph, cleared), flags


def _keys(tx: Transaction, owner: str, *, deleted: bool = False) -> set[str]:
    return {row.key for row in definitions.listed(tx, [owner], deleted=deleted)}


def _numbered(key: str, number: int) -> str:
    return f"{key[: min(_KEY_STEM, 99 - len(str(number)))]}-{number}"


def _rename_nodes(graph: dict[str, Any], catalogue: Catalogue) -> dict[str, str]:
    names = {
        node["id"]: "n_" + "".join(secrets.choice(_ID_LETTERS) for _ in range(10))
        for node in graph["nodes"]
    }
    for spot in review.spots(graph, catalogue):
        if not isinstance(text := spot.value, str):
            continue
        root, *rest = text.split(".")
        if root == "steps" and rest and rest[0] in names:
            spot.put(".".join([root, names[rest[0]], *rest[1:]]))
        elif text in names and any(each.get("format") == "node-id" for each in spot.schemas):
            spot.put(names[text])
    for node in graph["nodes"]:
        node["id"] = names[node["id"]]
    for edge in graph.get("edges", ()):
        edge["from"], edge["to"] = names[edge["from"]], names[edge["to"]]
    return names


def _clear(graph: dict[str, Any], catalogue: Catalogue, keys: set[str]) -> list[Flag]:
    found = list(review.owners_values(graph, catalogue, keys))
    for spot, _ in found:
        spot.put(None)
    unread = [
        Flag(node["id"], "/config", "unknown_type")
        for node in graph["nodes"]
        if node.get("config") and catalogue.get(node["type"]) is None
    ]
    return [spot.flag(reason) for spot, reason in found] + unread
