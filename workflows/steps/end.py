"""The node at which an instance ends."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..language import words
from ..language.schemas import any_object, closed, of_type, shared, text
from ..language.validation import NodeCheck
from .context import StepContext
from .contract import StepType
from .results import End, Result


class EndStep(StepType):
    key = "end"
    label = "End"
    description = "Ends the instance as completed, or as failed with a reason."
    group = "ends"
    icon = "flag"
    symbol = "end"
    reads_only_config = True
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
    config_help: Mapping[str, str] = {
        "status": "How the instance ends.",
        "reason": "The message of a failure.",
    }
    output_schema = of_type("object")

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        if config.get("status") == "failed":
            yield f"fails: {config['reason']}" if config.get("reason") else "fails"
        yield from words.optional(config, "output", "gives", ", ".join)

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        check.value(config.get("output", {}), "output")

    def handle(self, ctx: StepContext) -> Result:
        config = ctx.graph_node.config
        output = ctx.config["output"] if "output" in config else None
        return End(config.get("status") == "failed", config.get("reason"), output or {})
