"""Trying a graph, stored or not: validation, dry runs and pictures."""

from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from stepwell.workflows.authoring.dry_runs.views import DryRun, Exploration
from stepwell.workflows.engine.start.starts import find_definition
from stepwell.workflows.language.validation import Report

from ..callers import Author, Caller, Viewer
from .bodies import Body, Id, Instant, Object, Subject, Which, one_of
from .routing import READS, api_router
from .secrecy import hidden, of_version

router = api_router("graphs")
Format = Literal["mermaid", "dot"]
T = TypeVar("T")


class Validation(Body):
    graph: Object
    subject_type: str | None = None
    portable: bool = False


class Trial(Body):
    """Either `definition`, a key, with its `version`; or `graph`, with its `subject_type`."""

    definition: str | None = None
    version: Which | None = None
    graph: Object | None = None
    subject_type: str | None = None
    subject: Subject | None = None
    fields: Object | None = None
    input: Object | None = None
    event: str | None = None
    payload: Object | None = None
    assume: dict[str, str | list[str]] | None = None
    outputs: dict[str, Object] | None = None
    now: Instant | None = None


class Drawing(Body):
    graph: Object
    format: Format = "mermaid"


@dataclass(frozen=True)
class Picture:
    text: str


@router.post("/graphs/validate", openapi_extra=READS)
def validate(caller: Viewer, body: Validation, owner: str | None = None) -> Report:
    return caller.wf.validate(owner=owner, **dict(body))


@router.post("/graphs/dry-run", openapi_extra=READS)
def dry_run(caller: Author, body: Trial, owner: str | None = None) -> DryRun:
    """Nothing is written, and no handler is called."""
    return _shown(caller, body, caller.wf.dry_run(**_keywords(caller, body, owner)))


@router.post("/graphs/explore", openapi_extra=READS)
def explore(caller: Author, body: Trial, owner: str | None = None) -> Exploration:
    """A dry run for every outcome that has to be assumed."""
    return _shown(caller, body, caller.wf.explore(**_keywords(caller, body, owner)))


@router.post("/graphs/draw", openapi_extra=READS)
def draw_graph(caller: Viewer, body: Drawing) -> Picture:
    return Picture(caller.wf.draw(body.graph, format=body.format))


@router.get("/pictures/{source}")
def draw(
    caller: Viewer,
    source: str,
    version: Which | None = None,
    format: Format = "mermaid",
    owner: str | None = None,
) -> Picture:
    """`source` is a definition's key or an instance's id."""
    return Picture(caller.wf.draw(source, version=version, format=format, owner=owner))


def _shown(caller: Caller, body: Trial, result: T) -> T:
    """An owner's author may try an app-wide definition, and may not edit it."""
    if not (caller.owner and body.definition and body.version is None):
        return result
    with caller.wf.runtime.transaction() as tx:
        definition = find_definition(tx, body.definition, caller.owner)
    secrets = {} if definition.owner else of_version(caller, definition.published_id)
    return hidden(caller, [result], of_graph=secrets)[0] if secrets else result


def _keywords(caller: Caller, body: Trial, owner: Id | None) -> dict[str, Any]:
    given = {name: value for name, value in body if name != "graph"}
    definition = one_of(body, "definition", "graph")
    return given | {"definition": definition, "user": caller.user, "owner": owner}
