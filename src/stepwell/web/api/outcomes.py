"""What a canvas shows of each node, by the engine's own rules."""

from dataclasses import dataclass
from typing import Any

from stepwell.workflows.authoring.pictures import summaries
from stepwell.workflows.language.graph import config_of
from stepwell.workflows.language.names import ERROR
from stepwell.workflows.steps.appearance import Group, Icon
from stepwell.workflows.steps.catalogue import Catalogue
from stepwell.workflows.steps.contract import StepType

from ..callers import Viewer
from .bodies import Body, Object
from .routing import READS, api_router

router = api_router("graphs")


class WrittenNode(Body):
    type: str
    config: Any = None


class WrittenNodes(Body):
    nodes: list[WrittenNode]


@dataclass(frozen=True)
class NodeOutcome:
    name: str
    optional: bool


@dataclass(frozen=True)
class NodeFacts:
    """`outcomes` is null if the type is unknown, or the config too unfinished to tell."""

    label: str
    summary: list[str]
    outcomes: list[NodeOutcome] | None
    group: Group
    icon: Icon
    output_schema: Object


@router.post("/outcomes", openapi_extra=READS)
def describe_nodes(caller: Viewer, body: WrittenNodes) -> list[NodeFacts]:
    """Each node's outcomes, with `error` where it may have an error edge, summary and output."""
    allowed = {each["key"] for each in caller.wf.catalogue.export()["types"]}
    return [_facts(caller.wf.runtime.catalogue, node, node.type in allowed) for node in body.nodes]


def _facts(catalogue: Catalogue, node: WrittenNode, allowed: bool) -> NodeFacts:
    config = config_of(dict(node)) if isinstance(node.config, dict) else {}
    summary = summaries.of_node(catalogue, node.type, config)
    step = catalogue.get(node.type) if allowed else None
    if step is None:
        anything = dict(StepType.output_schema)
        return NodeFacts(node.type, summary, None, StepType.group, StepType.icon, anything)
    outcomes, output = _outcomes(step, config), _output_schema(step, config)
    return NodeFacts(step.label, summary, outcomes, step.group, step.icon, output)


def _output_schema(step: StepType, config: dict[str, Any]) -> Object:
    try:
        return dict(step.output_schema_for(config))
    except summaries.MALFORMED:
        return dict(step.output_schema)


def _outcomes(step: StepType, config: dict[str, Any]) -> list[NodeOutcome] | None:
    try:
        names = [name for name in step.outcomes(config) if name and isinstance(name, str)]
    except summaries.MALFORMED:
        return None  # a draft may hold anything
    found = [NodeOutcome(name, name in step.optional_outcomes) for name in names]
    if step.can_fail and ERROR not in names:
        found.append(NodeOutcome(ERROR, optional=True))
    return found
