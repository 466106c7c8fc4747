"""What a canvas shows of each node, by the engine's own rules."""

from dataclasses import dataclass
from typing import Any

from stepwell.workflows.authoring.pictures import summaries
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.graph import config_of
from stepwell.workflows.language.names import ERROR
from stepwell.workflows.steps.contract import StepType

from ..callers import Viewer
from .bodies import Body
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


@router.post("/outcomes", openapi_extra=READS)
def describe_nodes(caller: Viewer, body: WrittenNodes) -> list[NodeFacts]:
    """Each node's outcomes, with `error` where it may have an error edge, and a summary."""
    allowed = {each["key"] for each in caller.wf.catalogue.export()["types"]}
    catalogue = caller.wf.runtime.catalogue
    return [
        _facts(node, catalogue.get(node.type) if node.type in allowed else None)
        for node in body.nodes
    ]


def _facts(node: WrittenNode, step: StepType | None) -> NodeFacts:
    config = config_of(dict(node)) if isinstance(node.config, dict) else {}
    summary = summaries.of_node(node.type, config)
    if step is None:
        return NodeFacts(node.type, summary, None)
    return NodeFacts(step.label, summary, _outcomes(step, config))


def _outcomes(step: StepType, config: dict[str, Any]) -> list[NodeOutcome] | None:
    try:
        names = [name for name in step.outcomes(config) if name and isinstance(name, str)]
    except (LookupError, TypeError, ValueError, AttributeError, StepwellError):
        return None  # a draft may hold anything
    found = [NodeOutcome(name, name in step.optional_outcomes) for name in names]
    if step.can_fail and ERROR not in names:
        found.append(NodeOutcome(ERROR, optional=True))
    return found
