"""The node at which an instance ends."""

from ..language.schemas import closed, text
from .context import StepContext
from .contract import StepType
from .results import End, Result


class EndStep(StepType):
    key = "end"
    label = "End"
    description = "Ends the instance as completed, or as failed with a reason."
    pure = True
    all_outcomes = ()
    config_schema = closed(
        {
            "status": {"enum": ["completed", "failed"], "default": "completed"},
            "reason": text(500, 0),
        }
    )

    def handle(self, ctx: StepContext) -> Result:
        config = ctx.graph_node.config
        return End(config.get("status") == "failed", config.get("reason"))
