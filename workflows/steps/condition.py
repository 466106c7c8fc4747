"""A choice between two edges."""

from typing import Any

from ..language.conditions import holds
from ..language.schemas import closed, shared
from ..language.validation import NodeCheck
from .context import StepContext
from .contract import StepType
from .results import Complete, Result


class Condition(StepType):
    key = "condition"
    label = "Condition"
    description = "Leaves by true or false."
    pure = True
    can_fail = False
    all_outcomes = ("true", "false")
    config_schema = closed({"when": shared("condition")}, "when")

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        check.condition(config["when"], "when")

    def handle(self, ctx: StepContext) -> Result:
        return Complete("true" if holds(ctx.graph_node.config["when"], ctx.scope) else "false")
