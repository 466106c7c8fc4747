"""A choice between two edges."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..language import words
from ..language.conditions import holds
from ..language.schemas import closed, record, shared
from ..language.validation import NodeCheck
from .context import StepContext
from .contract import StepType
from .results import Complete, Result


class Condition(StepType):
    key = "condition"
    label = "Condition"
    description = "Leaves by true or false."
    group = "logic"
    icon = "split"
    symbol = "choice"
    reads_only_config = True
    pure = True
    can_fail = False
    all_outcomes = ("true", "false")
    config_schema = closed({"when": shared("condition")}, "when")
    config_help: Mapping[str, str] = {"when": "Leaves by true if this holds."}
    output_schema = record({})

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        yield words.condition(config["when"])

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        check.condition(config["when"], "when")

    def handle(self, ctx: StepContext) -> Result:
        return Complete("true" if holds(ctx.graph_node.config["when"], ctx.scope) else "false")
