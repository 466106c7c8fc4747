"""Everything that publishing checks, in the order in which it is reported."""

from collections.abc import Mapping
from typing import Any

from ..credentials import HTTP, literals_in
from ..cycles import reverse
from ..errors import did_you_mean
from ..graph import Input, config_of, declared_inputs
from ..jsondata import Place, shown
from ..limits import Limits
from ..schemas import graph_schema
from ..secret_names import Secrecy
from ..shapes import unknown_key
from .catalogue import Application, StepCatalogue
from .lookup import Lookup
from .node_check import NodeCheck, Surroundings
from .policies import check_escalations, check_retry, check_settings
from .report import Report
from .screening import faults_of
from .structure import check_structure
from .topology import CheckedNode, check_topology, links_of


def validate(
    document: Any,
    *,
    subject_type: str | None,
    lookup: Application,
    limits: Limits,
    key: str | None = None,
    owned: bool = False,
) -> Report:
    """Report every fault of a graph. Never raises, whatever `document` is.

    `key` is the definition's own, and `owned` tells whether it belongs to an owner.
    """
    report = check_structure(document, limits)
    if report.valid:
        with report.bounded():
            _check_meaning(document, subject_type, lookup, limits, key, owned, report)
    return report


def _check_meaning(
    document: dict[str, Any],
    subject_type: str | None,
    lookup: Application,
    limits: Limits,
    key: str | None,
    owned: bool,
    report: Report,
) -> None:
    written = {node["id"]: node for node in document["nodes"]}
    edges = document.get("edges", [])
    settings = document.get("settings") or {}

    known_type = _check_subject_type(subject_type, lookup, report)
    subject_owned = known_type is not None and lookup.subject_has_owner(known_type)
    trigger = _trigger_config(written, lookup.catalogue)
    graph = Surroundings(
        document=document,
        lookup=lookup,
        key=key,
        subject_type=subject_type,
        subject_fields=None if known_type is None else lookup.subject_fields(known_type),
        has_owner=owned or subject_owned,
        inputs=None if trigger is None else _inputs(trigger, lookup),
        sources=reverse(links_of(written, edges)),
    )

    _check_keys(document, limits, report)
    check_settings(settings, NodeCheck(graph, report, None, ("settings",)), limits)
    nodes = {
        name: _check_node(node, lookup.catalogue, NodeCheck(graph, report, name), limits)
        for name, node in written.items()
    }
    check_topology(nodes, edges, report)

    if owned and known_type is not None and not subject_owned:
        message = (
            f"the definition has an owner, but subject type {known_type} cannot name its own; "
            "register the type with owner= or shared=True"
        )
        report.add("subject_owner_unresolvable", message, subject_type=known_type)
    kind = trigger["trigger"] if trigger else None
    if settings.get("actor") == "on_behalf_of" and kind in ("schedule", "webhook"):
        message = f"on_behalf_of needs a user who starts the instance, and a {kind} has none"
        report.add("actor_requires_user", message, ("settings", "actor"), trigger=kind)


def _check_subject_type(name: str | None, lookup: Lookup, report: Report) -> str | None:
    """The subject type, if there is one and it is registered."""
    if name is None:
        return None
    known = lookup.subject_types()
    if isinstance(name, str) and name in known:
        return name
    hint = did_you_mean(name, known) or "; register it with wf.subject()"
    message = f"there is no subject type {shown(name)}{hint}"
    report.add("unknown_subject_type", message, subject_type=name)
    return None


def _trigger_config(nodes: Mapping[str, Any], catalogue: StepCatalogue) -> dict[str, Any] | None:
    """The config of the first trigger, if it fits its schema."""
    step = catalogue.get("trigger")
    config = next((config_of(node) for node in nodes.values() if node["type"] == "trigger"), None)
    return None if step is None or config is None or faults_of(step.shape, config) else config


def _inputs(trigger: dict[str, Any], lookup: Lookup) -> dict[str, Input] | None:
    """The declared inputs, over those of the trigger's form. None if that form is unknown."""
    declared = declared_inputs(trigger)
    if trigger["trigger"] != "manual" or "form" not in trigger:
        return declared
    forms = lookup.names("form")  # maps each name to the form's inputs
    if not isinstance(forms, Mapping) or trigger["form"] not in forms:
        return None
    return {**forms[trigger["form"]], **declared}


def _check_keys(document: dict[str, Any], limits: Limits, report: Report) -> None:
    """Report the keys that a draft may keep and a published graph may not."""

    def check(part: dict[str, Any], known: Mapping[str, Any], *place: Any, **about: Any) -> None:
        for key in part:
            if key not in known:
                where: Place = (*place, key)
                message = unknown_key(key, known)
                report.add("invalid_structure", message, where, expected=list(known), **about)

    top = graph_schema(limits)["properties"]
    check(document, top)
    if "edges" not in document:
        report.add("invalid_structure", '"edges" is required', ("edges",), expected="array")
    for index, node in enumerate(document["nodes"]):
        check(node, top["nodes"]["items"]["properties"], "nodes", index, node=node["id"])
    for index, edge in enumerate(document.get("edges", ())):
        check(edge, top["edges"]["items"]["properties"], "edges", index, edge=edge)


def _check_node(
    node: dict[str, Any], catalogue: StepCatalogue, check: NodeCheck, limits: Limits
) -> CheckedNode:
    kind, config = node["type"], config_of(node)
    step = catalogue.get(kind)
    if step is None:
        check.error("unknown_node_type", _unknown_type(kind, catalogue), type=kind)
        return CheckedNode(node["id"], kind, None, None)
    check.allowed(kind)
    if adapter := step.missing_adapter:
        message = f"a {kind} node needs a {adapter} adapter, and none is registered"
        check.error("adapter_missing", message, type=kind, package=adapter)
    if not check.fits(faults_of(step.shape, config)):
        return CheckedNode(node["id"], kind, step, None)
    step.check(config, check)
    if kind != HTTP:  # which refuses them
        _check_credentials(node, check)
    if "retry" in node:
        check_retry(node["retry"], check, limits)
    if node.get("escalations"):
        check_escalations(node["escalations"], step, catalogue.actions, check, limits)
    return CheckedNode(node["id"], kind, step, config)


def _check_credentials(node: dict[str, Any], check: NodeCheck) -> None:
    """A warning, so that a stored graph can still be rolled back to. It never quotes the value."""
    for found in literals_in(node, in_text=False):
        if found.secrecy is Secrecy.PLAIN and found.place[0] == "config":
            message = (
                "this looks like a credential, which every version would keep; register it with"
                f" wf.secret() and send it from a {HTTP} step, or look it up in a step's own code"
            )
            check.warning("literal_credential", message, *found.place[1:])


def _unknown_type(kind: str, catalogue: StepCatalogue) -> str:
    hint = did_you_mean(kind, (step.key for step in catalogue))
    if not hint and "." in kind:
        hint = "; register it with @wf.step, in the app that --app or STEPWELL_APP names"
    return f"there is no step type {shown(kind)}{hint}"
