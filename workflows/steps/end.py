"""The node at which an instance ends."""

from typing import Any

from ..language.schemas import any_object, closed, shared, text
from ..language.validation import NodeCheck
from .context import StepContext
from .contract import StepType
from .results import End, Result


class EndStep(StepType):
    key = "end"
    label = "End"
    description = "Ends the instance as completed, or as failed with a reason."
    pure = True
    can_fail = False
    all_outcomes = ()
    config_schema = closed(
        {
            "status": {"enum": ["completed", "failed"], "default": "completed"},
            "reason": text(500, 0),
            "output": {**any_object(), "additionalProperties": shared("value")},
        }
    )

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        check.value(config.get("output", {}), "output")

    def handle(self, ctx: StepContext) -> Result:
        config = ctx.graph_node.config
        output = ctx.config["output"] if "output" in config else None
        return End(config.get("status") == "failed", config.get("reason"), output or {})
