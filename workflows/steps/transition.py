"""A move in the host's state machine. No graph can use it until a lifecycle is registered."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from ..language.errors import StepwellError
from ..language.schemas import closed, of_type, record, text
from ..language.validation import NodeCheck
from .context import StepContext
from .contract import StepType
from .results import Effect, Fail, Result


class StateMachines(Protocol):
    def find(self, subject_type: str | None, config: dict[str, Any]) -> object:
        """The lifecycle that a node asks. Raises if there is not exactly one."""

    def request(self, ctx: StepContext) -> Effect: ...


class Transition(StepType):
    key = "transition"
    label = "Transition"
    description = "Asks the subject's lifecycle to make a transition."
    group = "action"
    icon = "arrow-right-left"
    missing_adapter: str | None = "lifecycle"
    all_outcomes = ("transitioned", "denied")
    optional_outcomes = ("denied",)
    config_schema = closed(
        {"transition": text(100), "lifecycle": text(100), "reason": text(500, 0)}, "transition"
    )
    config_help: Mapping[str, str] = {
        "transition": "The name of a transition of the subject's lifecycle.",
        "lifecycle": "Needed if several lifecycles have that transition.",
        "reason": "Kept with the transition.",
    }
    output_schema = record(
        {"transition": of_type("string")}, {"code": of_type("string"), "message": of_type("string")}
    )
    _machines: StateMachines | None = None

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        yield f"transition {config['transition']}"

    def connect(self, machines: StateMachines) -> None:
        self._machines, self.missing_adapter = machines, None

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        subject_type = check.graph.subject_type
        if self._machines is None or (subject_type and check.graph.subject_fields is None):
            return  # reported already
        try:
            self._machines.find(subject_type, config)
        except StepwellError as fault:
            place, name = fault.details["key"], config["transition"]
            check.error("unknown_transition", fault.message, place, transition=name)

    def handle(self, ctx: StepContext) -> Result:
        if self._machines is None:
            return Fail("adapter_missing", "a transition needs a lifecycle, and none is registered")
        return self._machines.request(ctx)
