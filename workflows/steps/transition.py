"""A move in the host's state machine. No graph can use it until a lifecycle is registered."""

from ..language.schemas import closed, text
from .context import StepContext
from .contract import StepType
from .results import Fail, Result


class Transition(StepType):
    key = "transition"
    label = "Transition"
    description = "Asks the subject's lifecycle to make a transition."
    missing_adapter = "lifecycle"
    all_outcomes = ("transitioned", "denied")
    optional_outcomes = ("denied",)
    config_schema = closed(
        {"transition": text(100), "lifecycle": text(100), "reason": text(500, 0)}, "transition"
    )

    def handle(self, ctx: StepContext) -> Result:
        return Fail("adapter_missing", "a transition needs a lifecycle, and none is registered")
