"""A counter that bounds a cycle."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..language import words
from ..language.limits import Limits
from ..language.schemas import closed, integer, record
from .context import StepContext
from .contract import StepType
from .results import Complete, Result


class Loop(StepType):
    key = "loop"
    label = "Loop"
    description = "Leaves by continue on its first max visits, and by exhausted after them."
    group = "logic"
    icon = "repeat"
    symbol = "choice"
    reads_only_config = True
    pure = True
    can_fail = False
    all_outcomes = ("continue", "exhausted")
    config_help: Mapping[str, str] = {"max": "How many visits leave by continue."}
    output_schema = record({"iteration": integer(1)})

    def __init__(self, limits: Limits) -> None:
        self.config_schema = closed({"max": integer(1, limits.max_loop_iterations)}, "max")

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        yield f"loop up to {words.counted(config['max'], 'time')}"

    def breaks_cycle(self, config: Mapping[str, Any], outcome: str) -> bool:
        return outcome == "continue"

    def handle(self, ctx: StepContext) -> Result:
        outcome = "continue" if ctx.visit <= ctx.graph_node.config["max"] else "exhausted"
        return Complete(outcome, {"iteration": ctx.visit})
