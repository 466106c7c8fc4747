"""What graphs may use, and the format's schemas."""

from dataclasses import dataclass

from stepwell.workflows.authoring.definitions.choices import Choices
from stepwell.workflows.steps.appearance import Group, Icon

from ..callers import Viewer
from .bodies import Object
from .routing import api_router

router = api_router("catalogue")


@dataclass(frozen=True)
class ActionType:
    key: str
    label: str
    description: str
    config_schema: Object
    config_help: dict[str, str]


@dataclass(frozen=True)
class StepType(ActionType):
    """With `outcomes_vary`, a node's outcomes depend on its config.

    With `takes_references`, a reference may stand for any value in the config.
    """

    group: Group
    icon: Icon
    takes_references: bool
    output_schema: Object
    outcomes: list[str]
    optional_outcomes: list[str]
    outcomes_vary: bool
    takes_error_edge: bool
    takes_escalations: bool
    side_effects: bool
    available: bool
    missing_adapter: str | None


@dataclass(frozen=True)
class Catalogue:
    types: list[StepType]
    escalation_actions: list[ActionType]


@router.get("/catalogue")
def get_catalogue(caller: Viewer, owner: str | None = None) -> Catalogue:
    return Catalogue(**caller.wf.catalogue.export(owner))


@router.get("/catalogue/choices")
def get_choices(caller: Viewer, owner: str | None = None) -> Choices:
    return caller.wf.catalogue.choices(owner)


@router.get("/schemas/graph")
def get_graph_schema(caller: Viewer) -> Object:
    return caller.wf.schema.graph()


@router.get("/schemas/template")
def get_template_schema(caller: Viewer) -> Object:
    return caller.wf.schema.template()


@router.get("/schemas/definitions")
def get_shared_schemas(caller: Viewer) -> Object:
    return caller.wf.schema.definitions()


@router.get("/schemas/editor")
def get_editor_schema(caller: Viewer, owner: str | None = None) -> Object:
    return caller.wf.schema.editor(owner)
